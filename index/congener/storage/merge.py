"""Segment maintenance: flushing in-memory segments, merging, and removing orphaned files."""

import logging
import sqlite3
import threading
from contextlib import suppress
from itertools import pairwise

from congener.compound_batch import IndexedRows
from congener.errors import CongenerError, NotFoundError
from congener.runtime.thread_locks import create_thread_lock
from congener.storage import segments
from congener.storage.errors import translate_storage_errors
from congener.storage.pending_load import discard_pending_load
from congener.storage.segment_metadata import (
    SegmentMetadata,
    delete_segments,
    list_segments,
    read_deleted_counts,
    upsert_segment,
)
from congener.storage.state import increment_version, read_state
from congener.storage.store import Store

_log = logging.getLogger(__name__)

# Adjacent segments are merged if their sizes are within this ratio, which bounds write
# amplification, or if their total token count is so low that the merge is cheap.
_MAX_SIZE_RATIO = 8
_SMALL_MERGE_TOKENS = 1_500_000
_MAX_DELETED_FRACTION = 0.25  # a segment is rewritten when this fraction of its rows is deleted


class _LoadLockBusyError(Exception):
    pass


class SegmentMerger:
    """Merges the segments of one library, synchronously or in a background thread."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = create_thread_lock()
        self._thread: threading.Thread | None = None
        self._is_requested = False

    def schedule_merge(self) -> None:
        """Run `merge_segments` in a background thread if it has work to do."""
        is_needed = False
        # The caller's write is already committed, so a failure here must not propagate.
        with suppress(CongenerError), self._store.database.begin_read_transaction() as connection:
            is_needed = bool(_select_merge(connection) or read_state(connection).pending_rows)
        if not is_needed:
            return
        with self._lock:
            self._is_requested = True
            if self._thread is None or not self._thread.is_alive():  # not alive after a fork
                self._thread = threading.Thread(target=self._run_merge_loop, name="merge")
                self._thread.start()

    def wait_for_merge(self) -> None:
        """Block until the background thread has finished."""
        if thread := self._thread:
            thread.join()

    def merge_segments(self) -> None:
        """Run all due merges. A failure is logged and loses no data; the next write retries."""
        if self._store.database.is_read_only:
            return
        try:
            with translate_storage_errors(), self._store.acquire_merge_lock():
                try:
                    self._discard_interrupted_load()
                    while self._run_next_merge():
                        pass
                    self._store.build_id_columns()
                finally:  # frees space if the disk is full
                    self._remove_orphaned_files(can_load_be_running=True)
        except NotFoundError:
            pass
        except CongenerError as error:
            if self._store.database.is_current():
                _log.warning("%s: segments were not merged: %s", self._store.directory.name, error)

    def _run_merge_loop(self) -> None:
        try:
            while self._consume_request():
                self.merge_segments()
        except BaseException:
            self._thread = None
            raise

    def _consume_request(self) -> bool:
        with self._lock:
            was_requested, self._is_requested = self._is_requested, False
            if not was_requested:
                self._thread = None
            return was_requested

    def _discard_interrupted_load(self) -> None:
        def raise_busy_error() -> None:
            raise _LoadLockBusyError

        with suppress(_LoadLockBusyError), self._store.acquire_load_lock(raise_busy_error):
            self._remove_orphaned_files(can_load_be_running=False)
            discard_pending_load(self._store.database)

    def _run_next_merge(self) -> bool:
        """Run one merge. Return False if none is due."""
        with self._store.open_read_transaction() as (connection, snapshot, _):
            sources = _select_merge(connection)
        if not sources:
            return False
        contents = IndexedRows.concatenate(
            batch
            for reader in snapshot.segment_readers
            if reader.segment.metadata in sources
            for batch in reader.read_live_rows()
        )
        merged = SegmentMetadata(sources[0].first_row, sources[-1].last_row, None, 0, 0)
        if len(contents.rows):
            merged = self._store.files.write_segment(merged, contents)
        with self._store.database.begin_write_transaction() as connection:
            _commit_merge(connection, sources[-1], merged, snapshot.last_deletion)
        return True

    def _remove_orphaned_files(self, *, can_load_be_running: bool) -> None:
        # A small write creates its segment file under the write lock, so none is uncommitted here.
        with self._store.database.begin_write_transaction() as connection:
            pending_rows = read_state(connection).pending_rows if can_load_be_running else range(0)
            paths = self._store.files.find_orphaned_files(list_segments(connection), pending_rows)
        for path in paths:
            path.unlink(missing_ok=True)


def _select_merge(connection: sqlite3.Connection) -> list[SegmentMetadata]:
    """Return the adjacent segments to rewrite as one, or an empty list."""
    candidates, deleted_counts = list_segments(connection), read_deleted_counts(connection)
    for segment in candidates:
        if segment.file_name is None:
            if segment is not candidates[-1] or not segments.can_stay_in_memory(segment):
                return [segment]
        elif deleted_counts[segment.first_row] >= _MAX_DELETED_FRACTION * segment.compound_count:
            return [segment]
    pending_rows = read_state(connection).pending_rows
    pairs = [pair for pair in pairwise(candidates) if _can_merge(*pair, pending_rows)]
    return list(min(pairs, key=lambda pair: pair[0].token_count + pair[1].token_count, default=()))


def _can_merge(left: SegmentMetadata, right: SegmentMetadata, pending_rows: range) -> bool:
    min_tokens, max_tokens = sorted([left.token_count, right.token_count])
    total_tokens = min_tokens + max_tokens
    return (
        right.file_name is not None
        and not left.last_row < pending_rows.start < right.first_row
        and left.compound_count + right.compound_count <= segments.MAX_SEGMENT_ROWS
        and total_tokens <= segments.MAX_SEGMENT_TOKENS
        and (max_tokens <= _MAX_SIZE_RATIO * min_tokens or total_tokens <= _SMALL_MERGE_TOKENS)
    )


def _commit_merge(
    connection: sqlite3.Connection,
    last_source: SegmentMetadata,
    merged: SegmentMetadata,
    last_deletion: int,
) -> None:
    """Replace the source segments with `merged`. Deletions after `last_deletion` apply to it."""
    current = next(
        segment
        for segment in list_segments(connection)
        if segment.first_row == last_source.first_row
    )
    delete_segments(connection, merged.first_row, merged.last_row, last_deletion)
    if current != last_source:  # concurrent writes extended the in-memory segment
        remainder = SegmentMetadata(
            first_row=merged.last_row + 1,
            last_row=current.last_row,
            file_name=None,
            compound_count=current.compound_count - last_source.compound_count,
            token_count=current.token_count - last_source.token_count,
        )
        upsert_segment(connection, remainder)
    if merged.file_name:
        upsert_segment(connection, merged)
    increment_version(connection)
