"""Reads that may follow the end of a query, and still see the version that the query saw.

Their transactions stay open until each value is read or garbage. An open transaction makes the
write-ahead log grow and cannot cross a fork, so the remaining values are read after a timeout.
"""

import os
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakSet, ref

from congener.errors import CongenerError
from congener.storage.errors import create_storage_error
from congener.storage.store import ReadTransaction

Value = TypeVar("Value")
Value_co = TypeVar("Value_co", covariant=True)

_TIMEOUT_SECONDS = 0.5
_MAX_OPEN_GROUPS = 4  # each has a connection to every library of its query


class ValueReader(Protocol[Value_co]):
    """Reads one value from open transactions."""

    def read_value(self) -> Value_co:
        """Return the value."""


Reader_co = TypeVar("Reader_co", bound=ValueReader[Any], covariant=True)


class DeferredRead(Generic[Reader_co]):
    """The value of `reader`, which is read at most once, in the transactions of `group`."""

    __slots__ = ("__weakref__", "_group", "_lock", "_outcome", "_reader")

    def __init__(self, group: "DeferredReadGroup", reader: Reader_co) -> None:
        self._group: DeferredReadGroup | None = group
        self._reader: Reader_co | None = reader
        self._lock = group.lock
        self._outcome: Any = None
        group.reads.add(self)

    def get_value(self: "DeferredRead[ValueReader[Value]]") -> Value:
        """Return the value, or raise the error that reading it caused."""
        self.complete_read()
        if isinstance(self._outcome, CongenerError):
            raise self._outcome
        return self._outcome  # type: ignore[no-any-return]

    def run_if_pending(self, read_other: Callable[[Reader_co], Value]) -> Value | None:
        """Return `read_other(reader)` while the transactions are open, and otherwise None."""
        with self._lock:
            try:
                return None if self._reader is None else read_other(self._reader)
            except (OSError, sqlite3.DatabaseError) as error:
                raise create_storage_error(error) from error

    def complete_read(self) -> None:
        """Read the value unless it is read, and release the transactions."""
        with self._lock:
            if self._reader is None:
                return
            try:
                self._outcome = self._reader.read_value()
            except CongenerError as error:
                self._outcome = error.with_traceback(None)
            except (OSError, sqlite3.DatabaseError) as error:
                self._outcome = create_storage_error(error)
            self._reader = self._group = None


class DeferredReadGroup:
    """The deferred reads of one query or batch."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.reads: WeakSet[DeferredRead[Any]] = WeakSet()
        self._transactions: Sequence[ReadTransaction] = ()

    def adopt_transactions(self, transactions: Sequence[ReadTransaction]) -> None:
        """End `transactions` once neither the caller nor a pending read refers to this group."""
        self._transactions = transactions
        _scheduler.add_group(self)

    def __del__(self) -> None:
        for transaction in self._transactions:
            transaction.close()


class _Scheduler:
    """Completes the reads of the oldest groups when there are too many, and all on a timeout."""

    def __init__(self) -> None:
        self.lock = threading.RLock()  # held across a fork, so that no timer is reading
        self.has_timer = False
        self._groups: deque[ref[DeferredReadGroup]] = deque()

    def add_group(self, group: DeferredReadGroup) -> None:
        self._groups.append(ref(group))
        self.complete_groups(_MAX_OPEN_GROUPS)
        if not self.has_timer:
            self.has_timer = True
            timer = threading.Timer(_TIMEOUT_SECONDS, complete_deferred_reads)
            timer.daemon = True
            timer.start()

    def complete_groups(self, remaining_count: int) -> None:
        with suppress(IndexError):  # another thread took the last one
            while len(self._groups) > remaining_count:
                if group := self._groups.popleft()():
                    for read in list(group.reads):
                        read.complete_read()


_scheduler = _Scheduler()


def complete_deferred_reads() -> None:
    """Read every pending value of the queries that have ended, and so end their transactions."""
    with _scheduler.lock:
        _scheduler.has_timer = False
        _scheduler.complete_groups(0)


def _complete_reads_before_fork() -> None:
    _scheduler.lock.acquire()
    complete_deferred_reads()


def _reset_scheduler_in_child() -> None:
    global _scheduler
    _scheduler = _Scheduler()


# This runs before the handler in `connections`, which was registered earlier.
os.register_at_fork(
    before=_complete_reads_before_fork,
    after_in_parent=lambda: _scheduler.lock.release(),
    after_in_child=_reset_scheduler_in_child,
)
