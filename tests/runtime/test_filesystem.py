import multiprocessing
import os
import signal
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from congener.runtime.filesystem import (
    acquire_directory_lock,
    acquire_lock,
    is_locked,
    write_atomically,
    write_private_text,
)


def test_failed_write_preserves_file_and_removes_temporary_file(tmp_path):
    path = tmp_path / "record.json"
    write_private_text(path, "old")
    with pytest.raises(KeyError), write_atomically(path) as temporary_path:  # noqa: PT012
        temporary_path.write_text("new")
        raise KeyError
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_directory_lock_is_reported_and_creates_nothing(tmp_path):
    with acquire_directory_lock(tmp_path):
        assert is_locked(tmp_path)
    assert not is_locked(tmp_path)
    assert not is_locked(tmp_path / "missing")
    assert list(tmp_path.iterdir()) == []


def test_waiter_locks_new_file_after_holder_unlinks_lock(tmp_path):
    path, is_waiting = tmp_path / "load.lock", threading.Event()

    def acquire_and_check_lock():
        with acquire_lock(path, is_waiting.set):
            return is_locked(path)

    with ThreadPoolExecutor(1) as executor:
        with acquire_lock(path):
            future = executor.submit(acquire_and_check_lock)
            assert is_waiting.wait(60)
            path.unlink()
        assert future.result(60)


def test_forked_child_does_not_release_parent_lock(tmp_path):
    path = tmp_path / "load.lock"
    with ExitStack() as stack:
        stack.enter_context(acquire_lock(path))
        child = multiprocessing.get_context("fork").Process(target=stack.close)
        child.start()
        child.join()
        assert child.exitcode == 0
        assert is_locked(path)


def test_forked_child_does_not_keep_lock_of_killed_parent(tmp_path):
    path, context = tmp_path / "load.lock", multiprocessing.get_context("fork")
    test_pipe, child_pipe = context.Pipe()

    def acquire_lock_fork_and_kill_self():
        with acquire_lock(path):
            if os.fork() == 0:
                test_pipe.close()
                child_pipe.send("started")
                child_pipe.poll(60)
                os._exit(0)
            os.kill(os.getpid(), signal.SIGKILL)

    parent = context.Process(target=acquire_lock_fork_and_kill_self)
    parent.start()
    with test_pipe, child_pipe:
        assert test_pipe.recv() == "started"
        parent.join()
        assert not is_locked(path)
