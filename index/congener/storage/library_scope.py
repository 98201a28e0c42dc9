"""Restricting the current context to some libraries, so that the others appear not to exist.

`DataDirectory` applies the scope to every name that it resolves. Worker threads inherit the scope
with their context. A subprocess must enter it again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from congener.errors import NotFoundError
from congener.storage.library_id import read_library_id


class LibraryScope(NamedTuple):
    """The ids of the accessible libraries of the absolute `data_directory`."""

    data_directory: Path
    library_ids: frozenset[str]


current_scope: ContextVar[LibraryScope | None] = ContextVar("library_scope", default=None)
"""None if every library is accessible."""


@contextmanager
def use_library_scope(scope: LibraryScope | None) -> Iterator[None]:
    """Run the block with `scope` as the current scope."""
    token = current_scope.set(scope)
    try:
        yield
    finally:
        current_scope.reset(token)


def is_in_scope(directory: Path) -> bool:
    """Return whether the library in `directory` is accessible. Shards and temporary ones are."""
    scope = current_scope.get()
    return (
        scope is None
        or directory.parent != scope.data_directory
        or read_library_id(directory) in scope.library_ids
    )


def require_in_scope(directory: Path) -> None:
    """Raise `NotFoundError` if another library has taken the name since it was resolved."""
    if not is_in_scope(directory):
        raise NotFoundError(f"there is no library named {directory.name!r}")
