"""A process pool for RDKit calls, which hold the GIL and can crash or hang on one molecule."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Self, TypeVar
from weakref import WeakSet

from congener.errors import CancelledError, CongenerError, InvalidInputError, LimitError
from congener.runtime.cancellation import call_on_cancel, raise_if_cancelled
from congener.runtime.thread_pool import (
    POLL_INTERVAL_SECONDS,
    get_core_count,
    map_ordered,
    split_into_chunks,
)

Item = TypeVar("Item")
Result = TypeVar("Result")

_BACKGROUND_NICENESS = 10  # so that bulk work does not delay searches
# RDKit frees hundreds of small blocks per molecule; a larger glibc tcache makes it 10% faster.
_MALLOC_SETTINGS = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=40"}


class WorkerCrashedError(InvalidInputError):
    """The worker crashed on its input."""


class WorkerTimeoutError(WorkerCrashedError, LimitError):
    """The worker was killed because its task exceeded the timeout."""


def set_worker_timeout(timeout_seconds: float) -> None:
    """In a worker, arm a SIGALRM timer that kills the process. A timeout of 0 disarms it."""
    if _is_worker:
        signal.setitimer(signal.ITIMER_REAL, timeout_seconds)


class ProcessPool:
    """A thread-safe pool of processes that start on demand and run picklable functions.

    Workers are new interpreters that import only what a task needs, so a caller's script needs no
    `__main__` guard, and no process is forked after OpenMP has started threads.
    """

    def __init__(self, worker_count: int | None = None, normal_priority: bool = False) -> None:
        # One extra worker keeps all cores busy while a result is being read.
        self.worker_count = worker_count or get_core_count() + 1
        self._is_closed = False
        self._niceness = 0 if normal_priority else _BACKGROUND_NICENESS
        self._reset_processes()
        _pools.add(self)

    def _reset_processes(self) -> None:
        self._slots = threading.BoundedSemaphore(self.worker_count)
        self._idle: deque[subprocess.Popen[bytes]] = deque()
        self._busy: set[subprocess.Popen[bytes]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill all workers, busy or idle. Later tasks raise `CancelledError`."""
        self._is_closed = True
        for process in list(self._busy):
            process.kill()
        with suppress(IndexError):
            while True:
                _terminate_process(self._idle.pop())

    def run_task(
        self, function: Callable[..., Result], *arguments: Any, timeout_seconds: float = 0
    ) -> Result:
        """Run `function(*arguments)` in a worker. Raise `WorkerCrashedError` if the worker dies.

        Cancelling the current token kills the worker, and raises `CancelledError`.
        """
        task = pickle.dumps((function, arguments, timeout_seconds), pickle.HIGHEST_PROTOCOL)
        with self._acquire_slot():
            process = self._acquire_process()
            assert process.stdin and process.stdout  # noqa: PT018
            self._busy.add(process)
            try:
                self._raise_if_closed()  # a later `close` finds the process in `_busy`
                with call_on_cancel(process.kill):
                    process.stdin.write(task)
                    process.stdin.flush()
                    result, error = pickle.load(process.stdout)
                raise_if_cancelled()  # a worker that was killed after it replied is not reused
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                process.wait()
                exit_status = _terminate_process(process)
                self._raise_if_closed()
                raise_if_cancelled()
                if exit_status == -signal.SIGALRM:
                    raise WorkerTimeoutError("RDKit took too long and was stopped") from None
                raise WorkerCrashedError("RDKit crashed on this structure") from None
            except BaseException:
                _terminate_process(process)
                raise
            finally:
                self._busy.discard(process)
            self._idle.append(process)
            if self._is_closed:
                self.close()
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def map_ordered(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        heartbeat: Callable[[], None] | None = None,
    ) -> Iterator[Result]:
        """Yield `task(item)` in order. Tasks run in threads, and use workers by `run_task`."""
        return map_ordered(task, items, self.worker_count + 1, heartbeat)

    def map_chunks(
        self,
        function: Callable[[Sequence[Any]], Result],
        items: Iterable[Item],
        *,
        on_crash: Callable[[Any, WorkerCrashedError], Result],
        get_input: Callable[[Item], Any] = lambda item: item,
        get_size: Callable[[Any], int] = len,
        max_items: int | None = None,
        heartbeat: Callable[[], None] | None = None,
    ) -> Iterator[tuple[list[Item], Result]]:
        """Split `items` into chunks, and yield each chunk with its worker's result, in order.

        A worker runs `function` on the chunk's inputs, `get_input(item)` for each item. `get_size`
        measures an input in characters. A chunk that crashes is yielded as single-item chunks, as
        in `run_with_crash_isolation`.
        """

        def run_chunk(chunk: list[Item]) -> Iterator[tuple[list[Item], Result]]:
            results = self.run_with_crash_isolation(function, list(map(get_input, chunk)), on_crash)
            subchunks = [chunk] if len(results) == 1 else [[item] for item in chunk]
            return zip(subchunks, results, strict=True)

        chunks = split_into_chunks(items, lambda item: get_size(get_input(item)), max_items)
        for pairs in self.map_ordered(run_chunk, chunks, heartbeat):
            yield from pairs

    def run_with_crash_isolation(
        self,
        function: Callable[[Sequence[Item]], Result],
        items: Sequence[Item],
        on_crash: Callable[[Item, WorkerCrashedError], Result],
    ) -> list[Result]:
        """Return `[function(items)]`, or after a crash one result for each item, run separately.

        The result for an item that crashes its worker again is `on_crash(item, error)`.
        """
        try:
            return [self.run_task(function, items)]
        except WorkerCrashedError:  # the retry also recovers from an external kill
            results = []
            for item in items:
                try:
                    results.append(self.run_task(function, [item]))
                except WorkerCrashedError as error:
                    results.append(on_crash(item, error))
            return results

    @contextmanager
    def _acquire_slot(self) -> Iterator[None]:
        while not self._slots.acquire(timeout=POLL_INTERVAL_SECONDS):
            raise_if_cancelled()
        try:
            raise_if_cancelled()
            yield
        finally:
            self._slots.release()

    def _raise_if_closed(self) -> None:
        if self._is_closed:
            raise CancelledError("the process pool was closed")

    def _acquire_process(self) -> subprocess.Popen[bytes]:
        self._raise_if_closed()
        with suppress(IndexError):
            while (process := self._idle.pop()).poll() is not None:
                _terminate_process(process)
            return process
        with _spawn_lock:
            process = subprocess.Popen(
                [sys.executable, "-c", _WORKER_SCRIPT, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=_MALLOC_SETTINGS | os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
            _processes.add(process)
        with suppress(OSError):  # it has exited, or our niceness is already higher
            os.setpriority(os.PRIO_PROCESS, process.pid, self._niceness or os.nice(0))
        assert process.stdout
        if not process.stdout.read(1):
            _terminate_process(process)
            raise CongenerError("a worker process could not start; see the message above")
        return process


@cache
def get_shared_pool() -> ProcessPool:
    """Return the process-wide pool for short tasks, such as substructure matching and depiction."""
    # The extra workers keep one slow task from blocking the others.
    pool = ProcessPool(get_core_count() + 2, normal_priority=True)
    atexit.register(pool.close)
    return pool


@cache
def get_background_pool() -> ProcessPool:
    """Return the process-wide, low-priority pool for tasks that are too slow for the shared one."""
    pool = ProcessPool(get_core_count())
    atexit.register(pool.close)
    return pool


def _terminate_process(process: subprocess.Popen[bytes]) -> int:
    with suppress(BrokenPipeError), process:
        process.kill()
    return process.wait()


def _detach_inherited_workers() -> None:
    """In a forked child, close the pipes to the parent's workers and empty every pool."""
    _spawn_lock.release()
    for process in _processes:
        process.returncode = 0  # so that this process neither signals it nor waits for it
        for pipe in process.stdin, process.stdout:
            # Closing the buffered object would flush it, under a lock that may be held.
            pipe.raw.close()  # type: ignore[union-attr]
    _processes.clear()
    for pool in _pools:
        pool._reset_processes()


_pools: WeakSet[ProcessPool] = WeakSet()
_processes: WeakSet[subprocess.Popen[bytes]] = WeakSet()
_spawn_lock = threading.Lock()  # a fork must not copy pipes that are not yet in `_processes`
os.register_at_fork(
    before=_spawn_lock.acquire,
    after_in_parent=_spawn_lock.release,
    after_in_child=_detach_inherited_workers,
)

_is_worker = False
_WORKER_SCRIPT = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    f"from {__name__} import _run_worker_loop; _run_worker_loop()"
)


def _run_worker_loop() -> None:
    """Run tasks from stdin until the parent closes the pipe or exits."""
    global _is_worker
    _is_worker = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # it may have been inherited as ignored
    result_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # output to stdout must not corrupt a result
    result_pipe.write(b"!")
    result_pipe.flush()
    task_pipe = os.fdopen(0, "rb")
    response: tuple[object, Exception | None]
    while task_pipe.peek(1):
        function, arguments, timeout_seconds = pickle.load(task_pipe)
        set_worker_timeout(timeout_seconds)
        try:
            response = function(*arguments), None
        except Exception as error:
            response = None, error
        set_worker_timeout(0)
        pickle.dump(response, result_pipe, pickle.HIGHEST_PROTOCOL)
        result_pipe.flush()
