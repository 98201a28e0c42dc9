import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import pytest

from congener.errors import CancelledError
from congener.runtime.cancellation import (
    CancellationToken,
    use_cancellation_token,
)
from congener.runtime.process_pool import ProcessPool, WorkerCrashedError, WorkerTimeoutError


@pytest.fixture(scope="module")
def pool():
    with ProcessPool(1) as pool:
        yield pool


def test_worker_is_reused_after_exception_and_stdout_write(pool):
    pid = pool.run_task(os.getpid)
    with pytest.raises(ZeroDivisionError):
        pool.run_task(divmod, 1, 0)
    assert pool.run_task(os.write, 1, b"stray") == 5
    assert pool.run_task(os.getpid) == pid != os.getpid()


def test_crash_and_timeout_raise_distinct_errors_and_replace_worker(pool):
    with pytest.raises(WorkerCrashedError, match="crashed"):
        pool.run_task(os._exit, 1)
    with pytest.raises(WorkerTimeoutError):
        pool.run_task(time.sleep, 600, timeout_seconds=0.05)
    assert pool.run_task(sum, [1, 2]) == 3


def test_killed_idle_worker_does_not_reject_items(pool):
    os.kill(pool.run_task(os.getpid), signal.SIGKILL)
    assert sum(pool.run_with_crash_isolation(sum, [1, 2, 3], lambda *_: 0)) == 6


def sum_or_crash(numbers):
    return os._exit(1) if min(numbers) < 0 else sum(numbers)


def test_map_chunks_preserves_order_and_isolates_crashing_item(pool):
    items = list(enumerate([1, 2, 3, -1, 5]))
    results = pool.map_chunks(
        sum_or_crash,
        items,
        get_input=itemgetter(1),
        on_crash=lambda _, error: type(error),
        get_size=abs,
        max_items=2,
    )
    assert list(results) == [
        (items[:2], 3),
        (items[2:3], 3),
        (items[3:4], WorkerCrashedError),
        (items[4:], 5),
    ]


def test_close_kills_busy_worker_and_rejects_new_tasks():
    with ThreadPoolExecutor(1) as executor, ProcessPool(1) as pool:
        pid = pool.run_task(os.getpid)
        future = executor.submit(pool.run_task, time.sleep, 600)
        while not pool._busy:
            time.sleep(0.01)
    with pytest.raises(CancelledError):
        future.result()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    with pytest.raises(CancelledError):
        pool.run_task(os.getpid)


def test_cancellation_kills_busy_worker_and_ends_wait_for_slot():
    def sleep_in_worker(token):
        with use_cancellation_token(token):
            return pool.run_with_crash_isolation(time.sleep, 600, None)

    running_token, waiting_token = CancellationToken(), CancellationToken()
    with ThreadPoolExecutor(2) as executor, ProcessPool(1) as pool:
        pid = pool.run_task(os.getpid)
        running_future = executor.submit(sleep_in_worker, running_token)
        while not pool._busy:
            time.sleep(0.01)
        waiting_future = executor.submit(sleep_in_worker, waiting_token)
        waiting_token.cancel()
        assert isinstance(waiting_future.exception(60), CancelledError)
        assert not running_future.done()
        running_token.cancel()
        assert isinstance(running_future.exception(60), CancelledError)
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
        assert pool.run_task(sum, [1, 2]) == 3


FORK_SCRIPT = """
import os, sys
from congener.runtime.process_pool import get_shared_pool

workers = get_shared_pool()
worker_pid = workers.run_task(os.getpid)
[process] = workers._idle
descriptors = process.stdin.fileno(), process.stdout.fileno()
if os.fork() == 0:
    assert not any(os.path.exists(f"/dev/fd/{descriptor}") for descriptor in descriptors)
    assert get_shared_pool().run_task(os.getppid) == workers.run_task(os.getppid) == os.getpid()
    sys.exit()  # runs the exit handlers
assert os.wait()[1] == 0
assert workers.run_task(os.getpid) == worker_pid
"""


def test_forked_child_starts_new_workers_and_preserves_parent_workers():
    subprocess.run([sys.executable, "-W", "error", "-c", FORK_SCRIPT], check=True, timeout=120)
