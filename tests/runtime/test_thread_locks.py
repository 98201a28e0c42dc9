import multiprocessing
import sys

from congener.runtime.thread_locks import create_thread_lock


def test_held_lock_is_released_only_in_forked_child():
    lock = create_thread_lock()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(0 if lock.acquire(blocking=False) else 1)
    )
    with lock:
        child.start()
        child.join()
        assert lock.locked()
    assert child.exitcode == 0
