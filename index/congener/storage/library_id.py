"""A library's id: a random token that follows a rename, and that no later library shares.

The id is assigned on first use, and stored in the library's directory as `NAME.id`. A directory
that is duplicated under another name therefore has no id. A drop by an earlier release leaves that
file, but deletes the creation lock, so the id is valid only while the lock file is not empty.
"""

import secrets
from pathlib import Path

from congener.errors import NotFoundError
from congener.runtime.filesystem import sync_path, write_private_text
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import (
    CREATE_LOCK,
    ID_SUFFIX,
    acquire_creation_lock,
    is_library_directory,
)


def get_id_path(directory: Path, name: str | None = None) -> Path:
    """Return the file that holds the id of the library in `directory` while it is named `name`."""
    return directory / f"{name or directory.name}{ID_SUFFIX}"


def read_library_id(directory: Path) -> str | None:
    """Return the id of the library in `directory`, or None if it has none."""
    try:
        library_id = get_id_path(directory).read_bytes().decode(errors="replace")
        return library_id if library_id and (directory / CREATE_LOCK).stat().st_size else None
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def assign_library_id(directory: Path) -> str:
    """Return the id of the library in `directory`, after generating one if it has none."""
    with translate_storage_errors(), acquire_creation_lock(directory):
        if not is_library_directory(directory):
            raise NotFoundError(f"there is no library named {directory.name!r}")
        if (library_id := read_library_id(directory)) is None:
            library_id = secrets.token_hex(16)
            write_private_text(get_id_path(directory), library_id)
            (directory / CREATE_LOCK).write_text("This library has an id.\n", encoding="utf-8")
            sync_path(directory / CREATE_LOCK)
        return library_id
