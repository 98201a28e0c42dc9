"""Blocking calls in threads, with a separate concurrency limit and queue for each workload."""

import asyncio
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from anyio import CancelScope, CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect
from starlette.types import Receive

from congener.errors import CancelledError, create_overloaded_error
from congener.runtime.cancellation import CancellationToken, call_on_cancel, use_cancellation_token

Result = TypeVar("Result")

cancellable_receive: ContextVar[Receive | None] = ContextVar("cancellable_receive", default=None)
"""The request's ASGI `receive`, if its body is consumed and a disconnect should stop its work."""


class ConcurrencyLimit(NamedTuple):
    """The maximum number of concurrent calls among those that share `key`."""

    key: Hashable
    max_concurrency: int


class ConcurrencyLimiter:
    """One anyio limiter for each active `ConcurrencyLimit`. Use only from the event loop."""

    def __init__(self, max_waiting: int) -> None:
        self._max_waiting = max_waiting
        self._limiters: WeakValueDictionary[ConcurrencyLimit, CapacityLimiter] = (
            WeakValueDictionary()
        )

    async def run_in_thread(
        self, limit: ConcurrencyLimit, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Call `function(*arguments)` in a thread once `limit` has capacity.

        Raises `ClientDisconnect` if the request is cancellable and its client disconnects.
        """
        limiter = self._limiters.setdefault(limit, CapacityLimiter(limit.max_concurrency))
        if not limiter.available_tokens and limiter.statistics().tasks_waiting >= self._max_waiting:
            raise create_overloaded_error(
                "too many requests of this type are queued", "max_waiting", self._max_waiting
            )
        with _cancel_on_disconnect():
            with CancelScope() as wait_scope, call_on_cancel(wait_scope.cancel):
                await limiter.acquire()
            if wait_scope.cancelled_caught:
                raise ClientDisconnect
            try:
                # Only a server shutdown abandons the thread. A disconnect waits for it to stop.
                return await to_thread.run_sync(
                    function, *arguments, abandon_on_cancel=True, limiter=CapacityLimiter(inf)
                )
            finally:
                limiter.release()


@contextmanager
def _cancel_on_disconnect() -> Iterator[None]:
    receive = cancellable_receive.get()
    if receive is None:
        yield
        return
    token = CancellationToken()

    async def wait_for_disconnect() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        token.cancel()

    listener = asyncio.create_task(wait_for_disconnect())
    try:
        with use_cancellation_token(token):
            yield
    except CancelledError:
        if token.is_cancelled:
            raise ClientDisconnect from None
        raise
    finally:
        listener.cancel()
