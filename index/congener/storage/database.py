"""A library's SQLite database: its format, connections and transactions."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from congener.errors import ConflictError, NotFoundError, StorageError
from congener.storage.connections import ConnectionPool, FileIdentity, open_connection, pin_inode
from congener.storage.errors import translate_storage_errors
from congener.storage.queries import translate_schema_errors
from congener.storage.schema import create_schema, open_schema, write_settings

DATABASE_FILE_NAME = "library.sqlite"

_MIN_SQLITE_VERSION = (3, 35)
_BULK_CACHE_KIB = 128_000


def connect_to_database(path: Path) -> sqlite3.Connection:
    """Connect to a database that exists. The caller begins and ends transactions."""
    if sqlite3.sqlite_version_info < _MIN_SQLITE_VERSION:
        min_version = ".".join(map(str, _MIN_SQLITE_VERSION))
        raise StorageError(
            f"Congener needs SQLite {min_version} or later, and this Python "
            f"has {sqlite3.sqlite_version}. Use a newer Python, such as one from uv or conda-forge"
        )
    return open_connection(path)


def configure_bulk_writes(connection: sqlite3.Connection) -> None:
    """Give a load's private `connection` a large page cache, in place of a memory map."""
    connection.execute(f"PRAGMA cache_size = -{_BULK_CACHE_KIB}")
    connection.execute(f"PRAGMA temp.cache_size = -{_BULK_CACHE_KIB}")
    connection.execute("PRAGMA mmap_size = 0")


def create_database(path: Path, settings: Mapping[str, str]) -> None:
    """Write an empty library's database."""
    path.touch()
    with closing(connect_to_database(path)) as connection:
        connection.execute("PRAGMA synchronous = OFF")  # the caller syncs the whole file
        create_schema(connection, settings)
        connection.execute("PRAGMA journal_mode = WAL")


def make_database_read_only(path: Path) -> None:
    """Make a closed database read-only. It leaves WAL mode, which requires shared memory."""
    with closing(connect_to_database(path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
        write_settings(connection, {"sealed": "yes"})


class Database:
    """Connections to one database file, for any number of threads."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._path_text = str(path)
        self._pool = ConnectionPool()
        self._is_closed = False
        self._identity = self._read_file_identity()
        if self._identity is None:
            raise NotFoundError(f"there is no library named {path.parent.name!r}")
        with translate_storage_errors(), ExitStack() as cleanup:
            self._inode_pin = cleanup.enter_context(closing(pin_inode(path)))
            connection = cleanup.enter_context(closing(self.create_connection()))
            self.settings = open_schema(connection, f"the library {path.parent.name!r}")
            self.release_connection(connection)
            cleanup.pop_all()
        self.is_read_only = "sealed" in self.settings

    def is_current(self) -> bool:
        """Return whether the database is open, and no drop or restore has replaced its file."""
        return self._read_file_identity() == self._identity and not self._is_closed

    def close(self) -> None:
        """Close the idle connections. Connections in use close when they are released."""
        self._is_closed = True
        self._pool.close_idle_connections()
        self._inode_pin.close()

    def acquire_connection(self) -> sqlite3.Connection:
        """Return an idle pooled connection, or open one. Pass it to `release_connection`."""
        return self._pool.acquire_connection() or self.create_connection()

    def release_connection(self, connection: sqlite3.Connection) -> None:
        """Roll back any open transaction, and return `connection` to the pool.

        All its cursors must be exhausted: an open one would pin an old database version.
        """
        connection.rollback()
        if self._is_closed:
            connection.close()
        else:
            self._pool.release_connection(connection)

    def create_connection(self) -> sqlite3.Connection:
        """Return a connection for the caller to close."""
        self._raise_if_replaced()
        connection = connect_to_database(self.path)
        try:
            with translate_schema_errors():  # the first statement parses the schema
                connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA journal_size_limit = 4000000")
            connection.execute(f"PRAGMA mmap_size = {2**40}")
            self._raise_if_replaced()  # the WAL file is opened by name, at the first statement
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def begin_read_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a pooled connection in a read transaction."""
        with self._use_pooled_connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def begin_write_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a pooled connection in a write transaction, which commits if the block succeeds."""
        with (
            self._use_pooled_connection() as connection,
            self.begin_write_transaction_on(connection),
        ):
            yield connection

    @contextmanager
    def begin_write_transaction_on(self, connection: sqlite3.Connection) -> Iterator[None]:
        """Run the block in a write transaction on `connection`, or join its open transaction."""
        if connection.in_transaction:
            yield
            return
        if self.is_read_only:
            raise ConflictError("a shard is read-only: to change it, reload its library")
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            self._raise_if_replaced()  # a drop takes the write lock too, so none can intervene
            yield

    @contextmanager
    def _use_pooled_connection(self) -> Iterator[sqlite3.Connection]:
        with translate_storage_errors():
            connection = self.acquire_connection()
            try:
                yield connection
            finally:
                self.release_connection(connection)

    def _read_file_identity(self) -> FileIdentity | None:
        try:
            status = os.stat(self._path_text)  # noqa: PTH116  every search calls this; Path is slower
        except (FileNotFoundError, NotADirectoryError):
            return None
        except PermissionError as error:
            raise StorageError(
                f"no permission to read the library {self.path.parent.name!r}"
            ) from error
        return status.st_dev, status.st_ino

    def _raise_if_replaced(self) -> None:
        if self._read_file_identity() != self._identity:
            raise NotFoundError(
                f"the library {self.path.parent.name!r} was dropped or restored concurrently"
            )
