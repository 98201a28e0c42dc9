"""Cooperative cancellation through a token in a context variable."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from congener.errors import CancelledError


class CancellationToken:
    """A flag that any thread may set to stop the work in the token's scope."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._callbacks: list[Callable[[], object]] = []
        self._lock = threading.Lock()  # no callback runs after its block has exited

    def cancel(self) -> None:
        """Set `is_cancelled`, and call the registered callbacks in this thread."""
        with self._lock:
            self.is_cancelled = True
            for callback in self._callbacks:
                callback()

    @contextmanager
    def register_callback(self, callback: Callable[[], object]) -> Iterator[None]:
        """Call `callback` if the token is cancelled before or during the block."""
        with self._lock:
            if self.is_cancelled:
                callback()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)


_current_token: ContextVar[CancellationToken | None] = ContextVar("token", default=None)


@contextmanager
def use_cancellation_token(token: CancellationToken | None) -> Iterator[None]:
    """Make `token` current in the block. Do not yield from a generator inside it."""
    previous = _current_token.set(token)
    try:
        yield
    finally:
        _current_token.reset(previous)


def shield_from_cancellation() -> AbstractContextManager[None]:
    """Ignore the current token in the block, for work whose result other callers share."""
    return use_cancellation_token(None)


def raise_if_cancelled() -> None:
    """Raise `CancelledError` if the current token is cancelled."""
    token = _current_token.get()
    if token and token.is_cancelled:
        raise CancelledError("the operation was cancelled")


def call_on_cancel(callback: Callable[[], object]) -> AbstractContextManager[None]:
    """Call `callback` if the current token is cancelled before or during the block."""
    token = _current_token.get()
    return token.register_callback(callback) if token else nullcontext()
