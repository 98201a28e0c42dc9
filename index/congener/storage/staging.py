"""Temporary directories inside a data directory, in which a library is built before it is named."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import mkdtemp

from congener.runtime.filesystem import acquire_directory_lock, is_locked
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import create_library_directory

_PREFIX = ".staging-"  # not a valid library name


@contextmanager
def create_staging_directory(data_directory: Path) -> Iterator[Path]:
    """Yield an empty directory, which is removed unless the block moves it."""
    with translate_storage_errors(), ExitStack() as stack:
        create_library_directory(data_directory)
        remove_orphaned_staging_directories(data_directory)
        with acquire_directory_lock(data_directory):
            directory = Path(mkdtemp(prefix=_PREFIX, dir=data_directory))
            stack.enter_context(acquire_directory_lock(directory))
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        yield directory


def remove_orphaned_staging_directories(data_directory: Path) -> None:
    """Remove the staging directories of killed processes."""
    with translate_storage_errors(), acquire_directory_lock(data_directory):
        for directory in data_directory.glob(f"{_PREFIX}*"):
            if not is_locked(directory):
                shutil.rmtree(directory, ignore_errors=True)
