"""Running many tasks on one large, read-only value."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from congener.runtime.cancellation import (
    CancellationToken,
    call_on_cancel,
    raise_if_cancelled,
    use_cancellation_token,
)
from congener.runtime.thread_pool import map_ordered

Shared = TypeVar("Shared")
Result = TypeVar("Result")


class TaskPool(Generic[Shared]):
    """Runs tasks on `worker_count` threads of this process. A subclass may run them elsewhere."""

    def __init__(self, shared: Shared, worker_count: int) -> None:
        self.shared, self.worker_count = shared, worker_count

    def map_tasks(
        self,
        task: Callable[..., Result],
        argument_tuples: Iterable[tuple[Any, ...]],
        heartbeat: Callable[[], None] | None = None,
    ) -> Iterator[Result]:
        """Yield `task(shared, *arguments)` for each of `argument_tuples`, in order.

        `heartbeat` is called periodically, and may raise. Running tasks are then cancelled.
        """
        if self.worker_count == 1 and heartbeat is None:
            yield from (task(self.shared, *arguments) for arguments in argument_tuples)
            return
        token = CancellationToken()

        def run_task(arguments: tuple[Any, ...]) -> Result:
            with use_cancellation_token(token):
                raise_if_cancelled()
                return task(self.shared, *arguments)

        try:
            with call_on_cancel(token.cancel):
                yield from map_ordered(run_task, argument_tuples, self.worker_count, heartbeat)
        finally:
            token.cancel()
