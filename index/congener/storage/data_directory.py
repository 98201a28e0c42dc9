"""Library names and paths in a data directory. No library is opened, so it imports quickly."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from congener.errors import InvalidInputError, NotFoundError
from congener.progress import ProgressCallback
from congener.storage.library_directory import is_library_directory, remove_if_incomplete
from congener.storage.library_id import read_library_id
from congener.storage.library_rename import rename_library
from congener.storage.library_scope import current_scope, is_in_scope

_NAME = re.compile("[a-z0-9][a-z0-9_-]{0,63}")


class DataDirectory:
    """Library directories by name, within the current `LibraryScope`.

    A lookup removes a library whose first load was interrupted.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.abspath(path))  # noqa: PTH100  normalized as `Library.path` is

    def list_names(self) -> list[str]:
        """Return the libraries' names, sorted."""
        return sorted(path.name for path in self.path.glob("*") if self.has_library(path.name))

    def find_names(self, library_ids: Collection[str]) -> list[str]:
        """Return the current names of the libraries with `library_ids`, sorted."""
        names = self.list_names()
        return [name for name in names if read_library_id(self.path / name) in library_ids]

    def get_library_path(self, name: str) -> Path:
        """Return the directory for the library `name`, which must exist only within a scope."""
        validate_library_name(name)
        if current_scope.get() is not None:
            return self.find_library(name)
        remove_if_incomplete(self.path / name)
        return self.path / name

    def find_library(self, name: str) -> Path:
        """Return the directory of the library `name`, which must exist."""
        if not self.has_library(name):
            if names := ", ".join(self.list_names()):
                hint = f"The libraries are: {names}"
            else:
                hint = "None is accessible" if current_scope.get() else "None has been loaded yet"
            raise NotFoundError(f"there is no library named {name[:100]!r}. {hint}")
        return self.path / name

    def rename_library(self, old: str, new: str, progress: ProgressCallback) -> None:
        """Rename the library `old` atomically to `new`, which no library may have."""
        rename_library(self.find_library(old), self.get_library_path(new), progress)

    def has_library(self, name: str) -> bool:
        """Return whether the library `name` exists."""
        directory = self.path / name
        if not (_NAME.fullmatch(name) and is_in_scope(directory)):
            return False
        try:
            remove_if_incomplete(directory)
            return is_library_directory(directory)
        except PermissionError:  # another user's library: opening it reports the error
            return True


def validate_library_name(name: str) -> None:
    """Raise `InvalidInputError` unless a library may have `name`."""
    if not _NAME.fullmatch(name):
        raise InvalidInputError(
            f"{name[:100]!r} cannot name a library: use up to 64 lower-case letters, digits, "
            "_ and -, starting with a letter or a digit"
        )
