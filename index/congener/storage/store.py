"""An open library directory: its database, segment files, current snapshot and write locks."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from congener.errors import StorageError
from congener.runtime.thread_locks import create_thread_lock
from congener.storage import id_column
from congener.storage.array_file import InvalidArrayFileError
from congener.storage.column_cache import remove_corrupt_columns
from congener.storage.compounds import prefetch_rows, read_existing_ids, read_structures
from congener.storage.database import Database
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import (
    LOAD_LOCK,
    MERGE_LOCK,
    SEGMENTS_DIRECTORY_NAME,
    acquire_library_lock,
)
from congener.storage.segment_metadata import SegmentMetadata, list_segments
from congener.storage.segments import SegmentFiles
from congener.storage.snapshot import InvalidSegmentError, RowFingerprinter, Snapshot, read_snapshot
from congener.storage.state import is_current_version, read_state

_log = logging.getLogger(__name__)


class ReadTransaction(NamedTuple):
    """A connection in a read transaction, and the snapshot of the version that it sees."""

    connection: sqlite3.Connection
    snapshot: Snapshot
    database: Database

    def close(self) -> None:
        """End the transaction and release the connection."""
        self.database.release_connection(self.connection)


class Store:
    """An open library directory, shared by all threads of a process."""

    def __init__(
        self,
        database: Database,
        get_signature: Callable[[], str],
        fingerprint_rows: RowFingerprinter,
    ) -> None:
        self.database = database
        self.directory = database.path.parent
        self.files = SegmentFiles(self.directory / SEGMENTS_DIRECTORY_NAME, get_signature)
        self._fingerprint_rows = fingerprint_rows
        self._snapshot = Snapshot()
        self._snapshot_lock = create_thread_lock()
        self._thread_state = threading.local()

    def close(self) -> None:
        """Close the database and unmap the segments."""
        self.database.close()
        self._snapshot = Snapshot()

    def begin_read_transaction(self) -> ReadTransaction:
        """Begin reading the latest committed version, after rebuilding any invalid segment."""
        while True:
            connection = self.database.acquire_connection()
            try:
                connection.execute("BEGIN")
                return ReadTransaction(connection, self._get_snapshot(connection), self.database)
            except InvalidSegmentError as error:
                self.database.release_connection(connection)
                self._rebuild_if_invalid(error.metadata)
            except BaseException:
                self.database.release_connection(connection)
                raise

    @contextmanager
    def open_read_transaction(self) -> Iterator[ReadTransaction]:
        """Run `begin_read_transaction` as a context manager that translates storage errors."""
        with translate_storage_errors():
            transaction = self.begin_read_transaction()
            try:
                yield transaction
            finally:
                transaction.close()

    def get_ready_token_count(self) -> int | None:
        """Return the snapshot's token count, or None if a read would first have to refresh it."""
        snapshot, connection = self._snapshot, self.database.acquire_connection()
        try:
            return snapshot.token_count if _is_current(snapshot, connection) else None
        finally:
            self.database.release_connection(connection)

    def acquire_load_lock(self, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
        """Hold the lock that serializes bulk loads. `on_wait` is called before blocking."""
        return acquire_library_lock(self.directory, LOAD_LOCK, on_wait)

    @contextmanager
    def acquire_merge_lock(self) -> Iterator[None]:
        """Hold the lock that is required to rewrite or remove segments. It is reentrant."""
        if getattr(self._thread_state, "has_merge_lock", False):
            yield
            return
        with acquire_library_lock(self.directory, MERGE_LOCK):
            self._thread_state.has_merge_lock = True
            try:
                yield
            finally:
                self._thread_state.has_merge_lock = False

    def repair_segments(self, expected: bool = False) -> list[str]:
        """Verify all segment and column files, repair the invalid ones, and describe each repair.

        Each rebuild is logged as a warning unless `expected` is true.
        """
        with self.database.begin_read_transaction() as connection:
            segments = list_segments(connection)
        with translate_storage_errors():
            repairs = [
                f"segment {metadata.file_name} was {reason}"
                for metadata in segments
                if metadata.file_name and (reason := self._rebuild_if_invalid(metadata, expected))
            ]
            if column_names := remove_corrupt_columns(self.files.directory):
                self._invalidate_snapshot()
        return repairs + [f"column {name} was corrupt" for name in column_names]

    def build_id_columns(self) -> None:
        """Build the id column of each large segment that lacks one."""
        with self.database.begin_read_transaction() as connection:
            sizes = [metadata.compound_count for metadata in list_segments(connection)]
        if max(sizes, default=0) >= id_column.MIN_ID_COLUMN_ROWS and not self.database.is_read_only:
            with self.open_read_transaction() as (connection, snapshot, _):
                for reader in snapshot.segment_readers:
                    id_column.build_id_column(connection, reader)

    def prefetch_pages(self, max_bytes: int) -> int:
        """Read the pages that searches read, unless they exceed `max_bytes`. Return the bytes."""
        with self.open_read_transaction() as (connection, snapshot, _):
            segments = [reader.segment for reader in snapshot.segment_readers]
            files = [segment.array_file for segment in segments if segment.array_file]
            byte_count = self.database.path.stat().st_size + sum(file.size for file in files)
            if byte_count > max_bytes:
                return 0
            for segment in segments:
                segment.prefetch_files()
            prefetch_rows(connection)
            return byte_count

    def find_unreadable_ids(self) -> list[str] | None:
        """Return the ids that this RDKit cannot parse, or None until the segments are rebuilt."""
        with self.database.begin_read_transaction() as connection:
            open_segments = {
                reader.segment.metadata: reader.segment for reader in self._snapshot.segment_readers
            }
            rows: list[int] = []
            for metadata in list_segments(connection):
                if metadata in open_segments:
                    unreadable_rows = open_segments[metadata].unreadable_rows
                elif metadata.file_name is None:
                    structures = read_structures(connection, metadata.first_row, metadata.last_row)
                    unreadable_rows = self._fingerprint_rows(structures).unreadable_rows
                else:
                    try:
                        unreadable_rows = self.files.read_unreadable_rows(metadata.file_name)
                    except InvalidArrayFileError:
                        return None
                rows += unreadable_rows.tolist()
            return read_existing_ids(connection, rows)

    def _rebuild_if_invalid(self, metadata: SegmentMetadata, expected: bool = False) -> str | None:
        """Rebuild an invalid segment from the database. Return why it was invalid, or None."""
        with self.acquire_merge_lock(), self.database.begin_read_transaction() as connection:
            # Before the lock was acquired, a merge may have replaced it or a reader rebuilt it.
            if metadata not in list_segments(connection):
                return None
            version = read_state(connection).version
            if not (reason := self._find_segment_error(metadata, version)):
                return None
            if not expected:
                _log.warning("%s: rebuilding a segment that is %s", self.directory.name, reason)
            structures = read_structures(connection, metadata.first_row, metadata.last_row)
            self.files.write_segment(metadata, self._fingerprint_rows(structures), version)
            if self._find_segment_error(metadata, version):
                raise StorageError("a newly written segment is corrupt: check the disk")
            self._invalidate_snapshot()
            return reason

    def _find_segment_error(self, metadata: SegmentMetadata, version: int) -> str | None:
        try:
            self.files.open_segment(metadata, version)
        except InvalidArrayFileError as error:
            return str(error)
        return None

    def _get_snapshot(self, connection: sqlite3.Connection) -> Snapshot:
        if _is_current(snapshot := self._snapshot, connection):
            return snapshot
        with self._snapshot_lock:
            # Restart the transaction, so that its version is not older than `self._snapshot`.
            connection.rollback()
            connection.execute("BEGIN")
            snapshot = read_snapshot(connection, self.files, self._fingerprint_rows, self._snapshot)
            self._snapshot = snapshot
            return snapshot

    def _invalidate_snapshot(self) -> None:
        with self._snapshot_lock:
            self._snapshot = Snapshot()


def _is_current(snapshot: Snapshot, connection: sqlite3.Connection) -> bool:
    return is_current_version(connection, snapshot.version) and snapshot.is_unmodified()
