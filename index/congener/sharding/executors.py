"""Running a task for each shard, in this process or on a Dask cluster."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from typing_extensions import override

from congener.errors import CongenerError, InvalidInputError, UnavailableError
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.task_pool import Shared, TaskPool
from congener.runtime.thread_locks import create_thread_lock
from congener.runtime.thread_pool import map_ordered

Result = TypeVar("Result")

_CONNECT_TIMEOUT_SECONDS = 5
_POLL_INTERVAL_SECONDS = 0.5
_PENDING_TASKS_PER_WORKER = 3
# Raise UnavailableError if the scheduler reports zero workers for this long.
_NO_WORKER_TIMEOUT_SECONDS = 5


class Executor:
    """Runs tasks in this process."""

    def run_tasks(
        self,
        task: Callable[..., Result],
        shards: Sequence[Path],
        *arguments: Any,
        threads: int = 1,
        progress: ProgressCallback = ignore_progress,
    ) -> list[Result]:
        """Return `task(shard, *arguments)` for every shard, or raise: never a partial result."""

        def run_task(shard: Path) -> Result:
            return task(shard, *arguments)

        results: list[Result] = []
        progress("shards", 0.0)
        for result in (
            map_ordered(run_task, shards, threads) if threads > 1 else map(run_task, shards)
        ):
            results.append(result)
            progress("shards", len(results) / len(shards))
        return results

    def create_task_pool(self, shared: Shared, thread_count: int) -> TaskPool[Shared]:
        """Return a pool whose tasks run where the shards' tasks do."""
        return TaskPool(shared, thread_count)

    def close(self) -> None:
        """Disconnect from the cluster, if there is one."""


class DaskExecutor(Executor):
    """Runs each shard's tasks on the same worker while it lives, so that the shard stays open."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InvalidInputError(
                'a scheduler needs Dask: install the extra, with pip install ".[cluster]"'
            ) from None
        self._dask, self._address = distributed, address
        self._client: Any = None
        self._client_process_id = 0
        self._connect_lock = create_thread_lock()
        self._workers: list[str] = []
        self._workers_refreshed_at = 0.0

    @override
    def run_tasks(
        self,
        task: Callable[..., Result],
        shards: Sequence[Path],
        *arguments: Any,
        threads: int = 1,
        progress: ProgressCallback = ignore_progress,
    ) -> list[Result]:
        with self._translate_errors():
            client = self._get_client()
            workers = self._list_workers(client)
            futures = [
                client.submit(
                    _run_opaque_task,
                    _Opaque(partial(task, shard, *arguments)),
                    pure=False,
                    workers=[workers[index % len(workers)]] if workers else None,
                    allow_other_workers=bool(workers),
                )
                for index, shard in enumerate(shards)
            ]
            for done_count, future in enumerate(futures):
                self._wait_for_task(future, partial(progress, "shards", done_count / len(futures)))
            return list(map(_unwrap_outcome, client.gather(futures)))

    @override
    def create_task_pool(self, shared: Shared, thread_count: int) -> TaskPool[Shared]:
        with self._translate_errors():
            worker_count = max(1, sum(self._get_client().nthreads().values()))
        return _DaskTaskPool(self, shared, worker_count)

    def scatter_value(self, value: Any) -> Any:
        """Send `value` to a worker, from which the others fetch it. Return its future."""
        with self._translate_errors():
            return self._get_client().scatter(
                _Opaque(value), hash=False, timeout=_NO_WORKER_TIMEOUT_SECONDS
            )

    def submit_task(self, task: Callable[..., Any], value: Any, arguments: tuple[Any, ...]) -> Any:
        """Return the future of `task(value, *arguments)`. `value` is from `scatter_value`."""
        with self._translate_errors():
            call = _Opaque(partial(_call_with_value, task, arguments))
            return self._get_client().submit(_run_opaque_task, call, value, pure=False)

    def get_result(self, future: Any, heartbeat: Callable[[], None]) -> Any:
        """Return the result of a task, and call `heartbeat` while it runs."""
        with self._translate_errors():
            self._wait_for_task(future, heartbeat)
            return _unwrap_outcome(future.result())

    @override
    def close(self) -> None:
        with self._connect_lock:
            if self._client and self._client_process_id == os.getpid():
                self._client.close(timeout=_CONNECT_TIMEOUT_SECONDS)
            self._client = None

    def _get_client(self) -> Any:
        if self._client and self._client_process_id != os.getpid():
            raise UnavailableError(
                "a Dask connection cannot cross a fork: use the 'spawn' start method"
            )
        if self._client and self._client.status != "running":
            self.close()
        with self._connect_lock:
            self._client = self._client or self._dask.Client(
                self._address,
                timeout=_CONNECT_TIMEOUT_SECONDS,
                set_as_default=False,
                direct_to_workers=False,
            )
            self._client_process_id = os.getpid()
            return self._client

    def _list_workers(self, client: Any) -> list[str]:
        if time.monotonic() - self._workers_refreshed_at > _POLL_INTERVAL_SECONDS:
            self._workers, self._workers_refreshed_at = sorted(client.nthreads()), time.monotonic()
        return self._workers

    def _wait_for_task(self, future: Any, heartbeat: Callable[[], None]) -> None:
        """Wait while any worker is alive, because Dask reassigns the tasks of one that dies."""
        worker_seen_at = time.monotonic()
        while not future.done():
            raise_if_cancelled()
            try:
                heartbeat()
            except Exception as error:
                raise _CallbackError(error) from None
            with suppress(TimeoutError):
                future.exception(timeout=_POLL_INTERVAL_SECONDS)
            if future.done() or self._list_workers(future.client):
                worker_seen_at = time.monotonic()
            elif time.monotonic() - worker_seen_at > _NO_WORKER_TIMEOUT_SECONDS:
                raise UnavailableError("the cluster has no workers, so there is no result")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except _CallbackError as wrapper:
            raise wrapper.args[0] from None
        except CongenerError:
            raise
        except (Exception, self._dask.CancelledError) as error:
            # Only the type is reported, because Dask's messages can quote a task's arguments.
            raise UnavailableError(
                f"the cluster could not run a shard ({type(error).__name__}), so there is no "
                "result. Check that the scheduler and its workers are running"
            ) from None


class _DaskTaskPool(TaskPool[Shared]):
    """Each worker receives `shared` once. Dask frees it when this pool is garbage collected."""

    def __init__(self, executor: DaskExecutor, shared: Shared, worker_count: int) -> None:
        super().__init__(shared, worker_count)
        self._executor, self._scattered = executor, executor.scatter_value(shared)

    @override
    def map_tasks(
        self,
        task: Callable[..., Result],
        argument_tuples: Iterable[tuple[Any, ...]],
        heartbeat: Callable[[], None] | None = None,
    ) -> Iterator[Result]:
        pending: deque[_PendingTask] = deque()
        try:
            for arguments in argument_tuples:
                pending.append(self._submit_task(task, arguments))
                if len(pending) > _PENDING_TASKS_PER_WORKER * self.worker_count:
                    yield self._get_result(task, pending.popleft(), heartbeat or raise_if_cancelled)
            while pending:
                yield self._get_result(task, pending.popleft(), heartbeat or raise_if_cancelled)
        finally:
            for abandoned in pending:
                abandoned.future.release()

    def _submit_task(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> "_PendingTask":
        future = self._executor.submit_task(task, self._scattered, arguments)
        return _PendingTask(future, self._scattered, arguments)

    def _get_result(
        self, task: Callable[..., Any], pending: "_PendingTask", heartbeat: Callable[[], None]
    ) -> Any:
        raise_if_cancelled()
        heartbeat()
        try:
            return self._executor.get_result(pending.future, heartbeat)
        except UnavailableError:
            # Unlike a task's result, a scattered value is lost with the workers that held it.
            if pending.scattered is self._scattered:
                self._scattered = self._executor.scatter_value(self.shared)
            retry = self._submit_task(task, pending.arguments)
            return self._executor.get_result(retry.future, heartbeat)


class _PendingTask(NamedTuple):
    future: Any
    scattered: Any  # the future of the shared value on which the task depends
    arguments: tuple[Any, ...]


class _CallbackError(Exception):
    """Carries an error of the caller's callback past the translation of Dask's errors."""


class _Opaque:
    """A task or a value that Dask neither inspects nor logs, because it contains user data."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run_opaque_task(task: _Opaque, *arguments: _Opaque) -> Any:
    try:
        return task.value(*(argument.value for argument in arguments))
    except CongenerError as error:  # returned, so that the worker does not log it
        return error


def _call_with_value(task: Callable[..., Any], arguments: tuple[Any, ...], value: Any) -> Any:
    return task(value, *arguments)


def _unwrap_outcome(outcome: Any) -> Any:
    if isinstance(outcome, CongenerError):
        raise outcome
    return outcome
