import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from congener.errors import NotFoundError
from congener.runtime.filesystem import acquire_lock, is_locked
from congener.storage.library_directory import (
    LOAD_LOCK,
    acquire_library_lock,
    create_locked_directory,
    remove_library,
)


def acquire_lock_during_drop(directory, acquire):
    """Return whether the lock's path is locked once a waiter has outlasted a drop."""
    directory.mkdir()
    is_waiting = threading.Event()

    def acquire_and_check_lock():
        with acquire(directory, LOAD_LOCK, is_waiting.set):
            return is_locked(directory / LOAD_LOCK)

    with ThreadPoolExecutor(1) as executor:
        with acquire_lock(directory / LOAD_LOCK):
            future = executor.submit(acquire_and_check_lock)
            assert is_waiting.wait(60)
            remove_library(directory)
        return future.result(60)


def test_waiter_raises_not_found_after_drop(tmp_path):
    with pytest.raises(NotFoundError, match="no library named 'stock'"):
        acquire_lock_during_drop(tmp_path / "stock", acquire_library_lock)
    assert list(tmp_path.iterdir()) == []


def test_creator_recreates_directory_after_drop(tmp_path):
    assert acquire_lock_during_drop(tmp_path / "stock", create_locked_directory)
