"""Creating and removing a library directory. A crash leaves the old state or the new one."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

from congener.errors import ConflictError, NotFoundError
from congener.runtime.filesystem import acquire_lock, is_locked, sync_path
from congener.storage.database import DATABASE_FILE_NAME, Database, connect_to_database
from congener.storage.errors import translate_storage_errors
from congener.storage.state import is_current_version

SEGMENTS_DIRECTORY_NAME = "segments"
JOB_REJECTS = "job-rejects"  # the rejected rows or the result of each of the service's jobs
SHARD_MANIFEST_FILE_NAME = "shards.json"  # in a sharded library, in place of the database
ID_SUFFIX = ".id"  # see `library_id`
CREATE_LOCK, LOAD_LOCK, MERGE_LOCK = "create.lock", "load.lock", "merge.lock"
FIRST_LOAD_LOCK = "first-load.lock"  # exists until the load that created the library has ended

_TEMPORARY_FILE_NAME = f"{DATABASE_FILE_NAME}.draft"
# A complete temporary database, which takes effect as soon as the old database is unlinked.
_REPLACEMENT_FILE_NAME = f"{DATABASE_FILE_NAME}.next"


def open_database(directory: Path) -> Database:
    """Open a library's database, after waiting for or completing any restore."""
    try:
        return Database(directory / DATABASE_FILE_NAME)
    except NotFoundError:
        if is_sharded(directory):
            raise ConflictError(
                f"the library {directory.name!r} is sharded: open it through congener.Catalog"
            ) from None
        if not os.path.exists(directory / CREATE_LOCK):  # noqa: PTH110  unlike Path.exists, it never raises
            raise
    with translate_storage_errors(), acquire_creation_lock(directory):
        complete_restore(directory)
        return Database(directory / DATABASE_FILE_NAME)


def is_sharded(directory: Path) -> bool:
    """Return whether `directory` is a sharded library."""
    return os.path.exists(directory / SHARD_MANIFEST_FILE_NAME)  # noqa: PTH110  unlike Path.exists, it never raises


def is_library_directory(directory: Path) -> bool:
    """Return whether `directory` is a library, sharded or not."""
    return has_database(directory) or is_sharded(directory)


def has_database(directory: Path) -> bool:
    """Return whether `directory` has a database or a pending replacement."""
    # The replacement may be renamed between the first two tests, hence the third.
    return any(
        (directory / name).exists()
        for name in (DATABASE_FILE_NAME, _REPLACEMENT_FILE_NAME, DATABASE_FILE_NAME)
    )


def create_library_directory(directory: Path) -> None:
    """Create `directory` with mode 0700, since structures are confidential."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)


def acquire_creation_lock(directory: Path) -> AbstractContextManager[None]:
    """Hold the lock that is required to create, restore or drop the library in `directory`."""
    return acquire_library_lock(directory, CREATE_LOCK)


@contextmanager
def acquire_library_lock(
    directory: Path, lock_name: str, on_wait: Callable[[], None] | None = None
) -> Iterator[None]:
    """Hold one of a library's locks. Raise `NotFoundError` if a drop removed `directory`."""
    with ExitStack() as stack:
        try:
            stack.enter_context(acquire_lock(directory / lock_name, on_wait))
        except FileNotFoundError:
            raise NotFoundError(f"there is no library named {directory.name!r}") from None
        yield


@contextmanager
def create_locked_directory(
    directory: Path, lock_name: str, on_wait: Callable[[], None] | None = None
) -> Iterator[None]:
    """Create a library's directory if it is missing, and hold one of its locks."""
    with ExitStack() as stack:
        while True:
            create_library_directory(directory)
            try:
                stack.enter_context(acquire_lock(directory / lock_name, on_wait))
                break
            except FileNotFoundError:
                if (directory / lock_name).is_symlink():  # dangling, so a retry cannot succeed
                    raise
        yield


@contextmanager
def create_library_atomically(directory: Path, replace: bool = False) -> Iterator[Path]:
    """Yield the path of a temporary database, which then becomes the library in `directory`."""
    remove_if_incomplete(directory)
    with translate_storage_errors():
        database, temporary_path = directory / DATABASE_FILE_NAME, directory / _TEMPORARY_FILE_NAME
        with create_locked_directory(directory, CREATE_LOCK):
            complete_restore(directory)
            if (database.exists() and not replace) or is_sharded(directory):
                raise create_name_conflict_error(directory.name)
            remove_stale_ids(directory)
            _remove_database(temporary_path)
            try:
                yield temporary_path
                (directory / FIRST_LOAD_LOCK).unlink(missing_ok=True)
                _stage_replacement(temporary_path)
                with _acquire_write_lock(database):
                    database.unlink(missing_ok=True)  # commits the replacement
            finally:
                _remove_database(temporary_path)
                complete_restore(directory)
            sync_path(directory.absolute().parent)


def detach_database(directory: Path) -> None:
    """Replace the database by a pending copy. Hold the creation lock until `complete_restore`.

    SQLite opens and deletes a database's -wal and -shm files by path. Connections that outlived
    a move of `directory` could thus corrupt the library that takes its name, unless their own
    file is unlinked. A database that is too corrupt to open has no connections, and is left as is.
    """
    complete_restore(directory)
    database, temporary_path = directory / DATABASE_FILE_NAME, directory / _TEMPORARY_FILE_NAME
    with _acquire_write_lock(database) as connection:
        if connection is None:
            return
        _remove_database(temporary_path)
        try:
            temporary_path.touch()
            with (
                closing(connect_to_database(database)) as source,
                closing(connect_to_database(temporary_path)) as copy,
            ):
                source.backup(copy)
            _stage_replacement(temporary_path)
            database.unlink()
        finally:
            _remove_database(temporary_path)


def create_name_conflict_error(name: str) -> ConflictError:
    """Return the error for a new library whose name is in use."""
    return ConflictError(f"a library named {name!r} exists already")


@contextmanager
def guard_first_load(directory: Path) -> Iterator[None]:
    """Remove a new library if the block fails, unless another writer has stored compounds."""
    with ExitStack() as stack:
        stack.callback(remove_if_incomplete, directory)
        with translate_storage_errors(), acquire_creation_lock(directory):
            stack.enter_context(acquire_lock(directory / FIRST_LOAD_LOCK))
        yield
        (directory / FIRST_LOAD_LOCK).unlink(missing_ok=True)


def remove_if_incomplete(directory: Path) -> None:
    """Remove a library that is empty because its first load failed or was killed."""
    marker_path = directory / FIRST_LOAD_LOCK
    # While a load runs, or without permission, the next caller retries.
    with suppress(OSError, NotFoundError, sqlite3.DatabaseError), ExitStack() as stack:
        if not marker_path.exists():
            return
        stack.enter_context(acquire_creation_lock(directory))
        # A load unlinks the file before unlocking it, so the lock is tested first.
        if is_locked(marker_path) or not marker_path.exists():
            return
        stack.enter_context(acquire_lock(directory / LOAD_LOCK, _raise_blocking_error))
        connection = stack.enter_context(_acquire_write_lock(directory / DATABASE_FILE_NAME))
        if connection and is_current_version(connection, 0):
            _remove_files(directory)
        else:
            marker_path.unlink()


def remove_library(directory: Path) -> None:
    """Remove a library's files, and then `directory` if it is empty."""
    if not directory.is_dir():
        raise NotFoundError(f"there is no library named {directory.name!r}")
    with (
        translate_storage_errors(),
        acquire_creation_lock(directory),
        _acquire_write_lock(directory / DATABASE_FILE_NAME),
    ):
        remove_library_files(directory)


def remove_library_files(directory: Path) -> None:
    """Do the work of `remove_library`, for a caller that holds the creation lock."""
    # The result of a job on several libraries is stored in the first, with a marker in the others.
    for marker in directory.glob(f"{JOB_REJECTS}/*.member"):
        for output_directory in directory.parent.glob(f"*/{JOB_REJECTS}/{marker.stem}"):
            shutil.rmtree(output_directory, ignore_errors=True)
    with suppress(FileNotFoundError):
        shutil.rmtree(directory / JOB_REJECTS)
    _remove_files(directory)


def remove_stale_ids(directory: Path) -> None:
    """Remove the id that a dropped library left in `directory`. Hold the creation lock."""
    if not is_library_directory(directory):
        for path in directory.glob(f"*{ID_SUFFIX}"):
            path.unlink()
            sync_path(directory)


def compute_disk_bytes(directory: Path) -> int:
    """Return the size of a library's files."""
    byte_count = 0
    for path in [
        *directory.glob(f"{DATABASE_FILE_NAME}*"),
        *directory.glob(f"{SEGMENTS_DIRECTORY_NAME}/*"),
    ]:
        with suppress(FileNotFoundError):  # removed by a concurrent merge
            byte_count += path.stat().st_size
    return byte_count


def complete_restore(directory: Path) -> None:
    """Install a pending replacement if the old database is unlinked, and otherwise discard it."""
    database, replacement = directory / DATABASE_FILE_NAME, directory / _REPLACEMENT_FILE_NAME
    if database.exists():
        replacement.unlink(missing_ok=True)
    elif replacement.exists():
        _remove_database(database)  # a stale WAL file would corrupt the replacement
        sync_path(directory)
        replacement.replace(database)
        sync_path(directory)


def _stage_replacement(temporary_path: Path) -> None:
    sync_path(temporary_path)
    temporary_path.replace(temporary_path.with_name(_REPLACEMENT_FILE_NAME))
    sync_path(temporary_path.parent)


def _remove_files(directory: Path) -> None:
    # The replacement goes first: without the database, it would become the library.
    for name in _TEMPORARY_FILE_NAME, _REPLACEMENT_FILE_NAME, DATABASE_FILE_NAME:
        _remove_database(directory / name)
    sync_path(directory)
    remove_stale_ids(directory)
    shutil.rmtree(directory / SEGMENTS_DIRECTORY_NAME, ignore_errors=True)
    for name in FIRST_LOAD_LOCK, LOAD_LOCK, MERGE_LOCK, CREATE_LOCK:
        (directory / name).unlink(missing_ok=True)
    with suppress(OSError):
        directory.rmdir()


def _raise_blocking_error() -> None:
    raise BlockingIOError


@contextmanager
def _acquire_write_lock(database: Path) -> Iterator[sqlite3.Connection | None]:
    """Hold the write lock of `database`. Yield None if it is missing or corrupt."""
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(closing(connect_to_database(database)))
            connection.execute("BEGIN IMMEDIATE")
        except (
            sqlite3.DatabaseError,
            UnicodeDecodeError,
        ):  # the message may quote a corrupt schema
            connection = None
        yield connection


def _remove_database(path: Path) -> None:
    for suffix in "", "-wal", "-shm", "-journal":
        path.with_name(path.name + suffix).unlink(missing_ok=True)
