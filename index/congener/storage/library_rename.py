"""Moving a library's directory to a new name. One rename(2) commits it."""

import errno
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from congener.errors import ConflictError, NotFoundError
from congener.progress import ProgressCallback
from congener.runtime.filesystem import is_locked, sync_path, write_private_text
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import (
    FIRST_LOAD_LOCK,
    JOB_REJECTS,
    LOAD_LOCK,
    MERGE_LOCK,
    acquire_creation_lock,
    acquire_library_lock,
    complete_restore,
    create_name_conflict_error,
    detach_database,
    is_library_directory,
    remove_library_files,
)
from congener.storage.library_id import get_id_path, read_library_id
from congener.storage.shard_generations import remove_generations

_LOAD_TIMEOUT_SECONDS = 30
_POLL_INTERVAL_SECONDS = 0.02


def rename_library(source: Path, target: Path, progress: ProgressCallback) -> None:
    """Move the library in `source` to `target`, after any running load or merge has ended."""
    deadline = time.monotonic() + _LOAD_TIMEOUT_SECONDS

    def report_waiting() -> None:
        progress("waiting for a load", None)
        if time.monotonic() > deadline:
            raise ConflictError(
                f"the library {source.name!r} is still being loaded or copied after "
                f"{_LOAD_TIMEOUT_SECONDS} seconds. Rename it when that has ended"
            )

    with translate_storage_errors():
        _clear_target(target)
        with (
            _exclude_loads(source, report_waiting),
            acquire_library_lock(source, MERGE_LOCK, lambda: progress("waiting for a merge", None)),
            acquire_creation_lock(source),
        ):
            if not is_library_directory(source):
                raise NotFoundError(f"there is no library named {source.name!r}")
            # Until the move has committed, the id must be valid under both names.
            get_id_path(source, target.name).unlink(missing_ok=True)
            if library_id := read_library_id(source):
                write_private_text(get_id_path(source, target.name), library_id)
            directory, unused_name = source, target.name
            try:
                detach_database(source)
                move_library_directory(source, target)
                directory, unused_name = target, source.name
            finally:
                complete_restore(directory)
                get_id_path(directory, unused_name).unlink(missing_ok=True)


def move_library_directory(source: Path, target: Path) -> None:
    """Rename the directory `source`, which has no open WAL database, unless `target` is in use."""
    _clear_target(target)
    try:
        source.rename(target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR, errno.EISDIR):
            raise
        raise ConflictError(
            f"the data directory already has an entry named {target.name!r}. Choose another name"
        ) from None
    sync_path(target.parent)


@contextmanager
def _exclude_loads(directory: Path, on_wait: Callable[[], None]) -> Iterator[None]:
    while True:
        with acquire_library_lock(directory, LOAD_LOCK, on_wait):
            if not _has_unfinished_load(directory):
                yield
                return
        on_wait()
        time.sleep(_POLL_INTERVAL_SECONDS)


def _has_unfinished_load(directory: Path) -> bool:
    """Return whether a first load or a job of the service still depends on the name."""
    return any(map(is_locked, [directory / FIRST_LOAD_LOCK, *directory.glob(f"{JOB_REJECTS}/*")]))


def _clear_target(target: Path) -> None:
    """Remove the files that a failed load or drop left in `target`. Raise if it is in use."""

    def raise_conflict() -> None:
        raise create_name_conflict_error(target.name)

    if is_library_directory(target):
        raise_conflict()
    if not target.is_dir():
        return
    with (
        suppress(NotFoundError),
        acquire_library_lock(target, LOAD_LOCK, raise_conflict),
        acquire_creation_lock(target),
    ):
        if is_library_directory(target) or _has_unfinished_load(target):
            raise_conflict()
        remove_generations(target)
        remove_library_files(target)
