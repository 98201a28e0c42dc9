"""Chunking, and an ordered map over a thread pool."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.cgroups import read_cpu_quota

Item = TypeVar("Item")
Result = TypeVar("Result")
CHUNK_ROWS = 1_000
_MAX_CHUNK_SIZE = 4_000_000
POLL_INTERVAL_SECONDS = 0.2


def get_core_count() -> int:
    """Return the number of cores that this process may use, by its affinity and CPU quota."""
    cpu_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cpu_count, read_cpu_quota() or cpu_count)


def split_into_chunks(
    items: Iterable[Item], get_size: Callable[[Item], int], max_items: int | None = None
) -> Iterator[list[Item]]:
    """Group `items` into lists of at most `max_items`, which defaults to CHUNK_ROWS.

    A chunk also ends once the sum of `get_size(item)`, in characters, exceeds _MAX_CHUNK_SIZE.
    """
    chunk: list[Item] = []
    chunk_size = 0
    for item in items:
        chunk.append(item)
        chunk_size += get_size(item)
        if len(chunk) == (max_items or CHUNK_ROWS) or chunk_size > _MAX_CHUNK_SIZE:
            yield chunk
            chunk, chunk_size = [], 0
    if chunk:
        yield chunk


def map_ordered(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    thread_count: int,
    heartbeat: Callable[[], None] | None = None,
) -> Iterator[Result]:
    """Yield `task(item)` for each item in order, from a thread pool with bounded read-ahead.

    `heartbeat` is called before each result, and every POLL_INTERVAL_SECONDS while waiting for one.
    If it raises, pending tasks are cancelled. Tasks run under the caller's cancellation token.
    """
    pending: deque[Future[Result]] = deque()

    def wait_for_next_result() -> Result:
        raise_if_cancelled()
        future = pending.popleft()
        while heartbeat:
            heartbeat()
            if wait([future], POLL_INTERVAL_SECONDS).done:
                break
        return future.result()

    executor = ThreadPoolExecutor(thread_count)
    try:
        for item in items:
            raise_if_cancelled()
            pending.append(executor.submit(copy_context().run, task, item))
            # Yield at most one result per submission, so the queue stays full while the caller
            # runs.
            if len(pending) > 3 * thread_count or pending[0].done():
                yield wait_for_next_result()
        while pending:
            yield wait_for_next_result()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
