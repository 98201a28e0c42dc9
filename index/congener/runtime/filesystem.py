"""Atomic writes, private directories and file locks."""

import fcntl
import os
import secrets
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_LOCK_POLL_INTERVAL_SECONDS = 0.02

_lock_descriptors: set[int] = set()


def create_private_directory(directory: Path) -> Path:
    """Create `directory` and its parent with mode 0700, unless they exist. Return `directory`."""
    directory.parent.mkdir(0o700, parents=True, exist_ok=True)
    directory.mkdir(0o700, exist_ok=True)
    return directory


def create_user_temp_directory(prefix: str) -> Path:
    """Return `prefix`-UID in the temporary directory, creating it with mode 0700 if it is missing.

    Raise `PermissionError` if another user could write to it or replace it.
    """
    user_id = os.geteuid()
    directory = Path(tempfile.gettempdir()).resolve() / f"{prefix}-{user_id}"
    for parent in directory.parents:
        status = parent.lstat()
        is_shared = status.st_mode & 0o022 and not status.st_mode & stat.S_ISVTX
        if is_shared or status.st_uid not in (0, user_id):
            raise PermissionError(f"other users can replace the entries of {parent}")
    directory.mkdir(0o700, exist_ok=True)
    status = directory.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != user_id or status.st_mode & 0o077:
        raise PermissionError(f"{directory} is not a directory of user {user_id} with mode 0700")
    return directory


def sync_path(path: Path) -> None:
    """Flush a file's contents, or a directory's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def write_atomically(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` unless the block raises.

    With `durable`, the replacement also survives a power failure.
    """
    temporary_path = path.with_name(f"{path.name}.{secrets.token_hex(4)}.draft")
    try:
        yield temporary_path
        if durable:
            sync_path(temporary_path)
        temporary_path.replace(path)
        if durable:
            sync_path(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_private_text(path: Path, text: str, *, durable: bool = True) -> None:
    """Atomically replace `path` with a UTF-8 file of mode 0600."""
    with write_atomically(path, durable=durable) as temporary_path:
        temporary_path.touch(0o600, exist_ok=False)
        temporary_path.write_text(text, encoding="utf-8")


@contextmanager
def acquire_lock(path: Path, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Hold an exclusive lock on the file `path`, which is created if it is missing.

    The lock excludes threads and processes, and is released if the process dies. Its holder may
    unlink the file. `on_wait` is called repeatedly while the lock is busy, and may raise.
    """
    with _hold_flock(path, os.O_WRONLY | os.O_CREAT, fcntl.LOCK_EX, on_wait):
        yield


@contextmanager
def acquire_directory_lock(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock, as `acquire_lock` does, on an existing directory."""
    with _hold_flock(directory, os.O_RDONLY, fcntl.LOCK_EX):
        yield


def is_locked(path: Path) -> bool:
    """Return whether any thread or process holds the lock on a file or a directory."""
    try:
        with _hold_flock(path, os.O_RDONLY, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False


@contextmanager
def _hold_flock(
    path: Path, open_flags: int, operation: int, on_wait: Callable[[], None] | None = None
) -> Iterator[None]:
    while True:
        with _open_lock_descriptor(path, open_flags) as descriptor:
            _wait_for_flock(descriptor, operation, on_wait)
            # If the previous holder unlinked the file, a lock on its inode excludes nobody.
            if _is_linked(descriptor, path):
                yield
                return


@contextmanager
def _open_lock_descriptor(path: Path, open_flags: int) -> Iterator[int]:
    process_id = os.getpid()
    descriptor = os.open(path, open_flags, 0o666)
    _lock_descriptors.add(descriptor)
    try:
        yield descriptor
    finally:
        if os.getpid() == process_id:  # a forked child has already closed its copy
            # Closing alone keeps the lock while a new child still has a copy of the descriptor.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            _lock_descriptors.remove(descriptor)
            os.close(descriptor)


def _wait_for_flock(descriptor: int, operation: int, on_wait: Callable[[], None] | None) -> None:
    if on_wait is None:
        fcntl.flock(descriptor, operation)
        return
    while True:
        try:
            fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            on_wait()
            time.sleep(_LOCK_POLL_INTERVAL_SECONDS)


def _is_linked(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _close_inherited_descriptors() -> None:
    """Close a forked child's copies, which would keep the locks held if the parent were killed."""
    while _lock_descriptors:
        os.close(_lock_descriptors.pop())


os.register_at_fork(after_in_child=_close_inherited_descriptors)
