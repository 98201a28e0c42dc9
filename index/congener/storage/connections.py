"""SQLite connections that are safe in a process that forks.

SQLite records in process memory which locks it holds on each inode. A forked child inherits the
records but not the locks, so even its new connections would write to a log that another process
may delete. Idle connections are therefore closed before a fork, and a child refuses to use a
database whose connection was still in use.
"""

import ctypes
import os
import sqlite3
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NoReturn
from weakref import WeakSet

from congener.errors import StorageError

FileIdentity = tuple[int, int]
"""A file's device and inode numbers."""

_BUSY_TIMEOUT_SECONDS = 600  # the longest commit, a sync that removes millions, is well within this
_MAX_IDLE_CONNECTIONS = 16
_FORK_TIMEOUT_SECONDS = 2.0  # for other threads to end their transactions
_FORK_POLL_INTERVAL_SECONDS = 0.002


class Connection(sqlite3.Connection):
    """A connection with the state that the fork handlers need."""

    file_identity: FileIdentity | None = None
    thread_id = 0  # of the last thread to open, acquire or close it
    state: Literal["open", "pinned", "closing", "closed"] = "open"
    is_reusable = True

    def close(self) -> None:
        """Close the connection."""
        self.thread_id, self.state = threading.get_ident(), "closing"
        super().close()
        self.state = "closed"

    def __exit__(self, error_type: Any, error: Any, traceback: Any) -> Literal[False]:
        # A `with` block binds this method on entry, so a fork inside it cannot override it.
        if not isinstance(self, _InheritedConnection):
            return super().__exit__(error_type, error, traceback)
        if error_type is None:
            raise create_fork_error()
        return False


class _InheritedConnection(Connection):
    """A parent's connection in a forked child, where no call may reach SQLite."""

    def _raise_fork_error(self, *_: Any, **__: Any) -> NoReturn:
        raise create_fork_error()

    commit = cursor = execute = executemany = executescript = _raise_fork_error

    def close(self) -> None:
        """Do nothing: closing could checkpoint and delete the parent's log."""

    def rollback(self) -> None:
        """Do nothing: the transaction is the parent's."""


class ConnectionPool:
    """The idle connections to one database, for any number of threads."""

    def __init__(self) -> None:
        self._idle_connections: deque[sqlite3.Connection] = deque()
        with _fork_lock:
            _pools.add(self)

    def acquire_connection(self) -> sqlite3.Connection | None:
        """Return an idle connection, or None if there is none."""
        try:
            connection = self._idle_connections.pop()
        except IndexError:
            return None
        connection.thread_id = threading.get_ident()  # type: ignore[attr-defined]
        return connection

    def release_connection(self, connection: sqlite3.Connection) -> None:
        """Keep or close a connection from `open_connection` that has no open transaction."""
        if connection.is_reusable and len(self._idle_connections) < _MAX_IDLE_CONNECTIONS:  # type: ignore[attr-defined]
            self._idle_connections.append(connection)
        else:
            connection.close()

    def close_idle_connections(self) -> None:
        """Close every idle connection. The pool stays usable."""
        while connection := self.acquire_connection():
            connection.close()


_fork_lock = threading.RLock()  # held throughout a fork, so that no thread opens a connection
_connections: WeakSet[Connection] = WeakSet()
_pools: WeakSet[ConnectionPool] = WeakSet()
_inherited_files: set[FileIdentity | None] = set()
_may_have_locked_mutex = False


def open_connection(path: Path) -> Connection:
    """Connect in autocommit mode to an existing database."""
    file_identity = None
    with suppress(OSError):  # SQLite reports it
        status = path.stat()
        file_identity = status.st_dev, status.st_ino
    if _may_have_locked_mutex or file_identity in _inherited_files:
        raise create_fork_error()
    with _fork_lock:
        connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=rw",
            uri=True,
            timeout=_BUSY_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=Connection,
        )
        connection.file_identity, connection.thread_id = file_identity, threading.get_ident()
        _connections.add(connection)
    return connection


def pin_inode(path: Path) -> sqlite3.Connection:
    """Keep a database's inode number from being reused, until the result is closed.

    The connection must run no statement. It then holds no lock, and may stay open across a fork.
    A plain descriptor cannot do this: closing it would drop the process's POSIX locks on the file.
    """
    connection = open_connection(path)
    connection.state = "pinned"
    return connection


def create_fork_error() -> StorageError:
    """Return the error for a child that inherited a connection in use."""
    return StorageError(
        "this process was forked while its parent was using a library (in another thread, a load "
        "or an unfinished iterator), and SQLite connections cannot cross a fork. Use the 'spawn' "
        "start method, as in multiprocessing.get_context('spawn'), or fork while libraries are idle"
    )


def is_fork_error(error: BaseException) -> bool:
    """Return whether `error` came from reading a cursor that this process inherited."""
    is_interrupt = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT
    return is_interrupt and bool(_inherited_files)


def _list_active_connections() -> list[Connection]:
    return [connection for connection in _connections if connection.state in ("open", "closing")]


def _is_used_by_other_thread() -> bool:
    thread_id = threading.get_ident()
    return any(connection.thread_id != thread_id for connection in _list_active_connections())


def _close_connections_before_fork() -> None:
    _fork_lock.acquire()
    connections = _list_active_connections()
    # A transaction that outlasted one fork's timeout must not delay every later fork.
    should_wait = all(connection.is_reusable for connection in connections)
    deadline = time.monotonic() + (_FORK_TIMEOUT_SECONDS if should_wait else 0)
    for connection in connections:
        connection.is_reusable = False
    while True:
        for pool in _pools:
            pool.close_idle_connections()
        if not _is_used_by_other_thread() or time.monotonic() >= deadline:
            return
        time.sleep(_FORK_POLL_INTERVAL_SECONDS)


def _disable_inherited_connections() -> None:
    global _may_have_locked_mutex
    _fork_lock.release()
    # Another thread may have held one of SQLite's global mutexes, which every database needs.
    _may_have_locked_mutex |= _is_used_by_other_thread()
    _inherited_files.update(connection.file_identity for connection in _list_active_connections())
    for connection in list(_connections):
        is_affected = _may_have_locked_mutex or connection.file_identity in _inherited_files
        if is_affected and connection.state != "closed":
            if connection.state == "open":
                connection.interrupt()  # an inherited cursor would read without a lock
            connection.__class__ = _InheritedConnection
            # Leaked, because garbage collection and interpreter shutdown would close it.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(connection))
            _connections.remove(connection)


os.register_at_fork(
    before=_close_connections_before_fork,
    after_in_parent=_fork_lock.release,
    after_in_child=_disable_inherited_connections,
)
