"""Translation of disk and database failures into `StorageError`."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from congener.errors import StorageError, create_corruption_error
from congener.storage.connections import create_fork_error, is_fork_error


def create_storage_error(error: OSError | sqlite3.Error) -> StorageError:
    """Describe a failure of the disk or the database without naming the server's paths."""
    if is_fork_error(error):
        return create_fork_error()
    cause = getattr(error, "strerror", None) or error
    if type(error) is sqlite3.DatabaseError:  # SQLite's other failures have narrower types
        return create_corruption_error(cause)
    return StorageError(f"the library's storage failed, and nothing was changed: {cause}")


@contextmanager
def translate_storage_errors() -> Iterator[None]:
    """Convert `OSError` and SQLite errors to `StorageError`."""
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        raise create_storage_error(error) from error
