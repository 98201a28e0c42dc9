"""Snapshots: the segments and deletions of one committed version of a library."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from congener.compound_batch import IndexedRows
from congener.errors import create_corruption_error
from congener.inverted_index.bitset import Bitset
from congener.storage.array_file import InvalidArrayFileError
from congener.storage.compounds import read_existing_ids, read_structures
from congener.storage.segment_metadata import (
    SegmentMetadata,
    list_segments,
    read_deleted_rows,
    read_last_deletion,
)
from congener.storage.segments import Segment, SegmentFiles
from congener.storage.state import read_state

_READ_BATCH_ROWS = 16_384  # bounds the temporary arrays of a merge

RowFingerprinter = Callable[[Iterable[tuple[int, str]]], IndexedRows]
"""Computes the indexed data of (row number, stored structure) pairs."""


class InvalidSegmentError(Exception):
    """The file of the segment `metadata` cannot be opened."""

    def __init__(self, metadata: SegmentMetadata, reason: str) -> None:
        super().__init__(reason)
        self.metadata = metadata


class SegmentReader(NamedTuple):
    """A segment and the bitset of its positions that are not deleted."""

    segment: Segment
    live_rows: Bitset

    def read_live_rows(self) -> Iterator[IndexedRows]:
        """Yield the compounds that are not deleted, in row order and in batches."""
        segment = self.segment
        live_ordinals = np.flatnonzero(self.live_rows.test_positions(segment.positions))
        for start in range(0, len(live_ordinals), _READ_BATCH_ROWS):
            ordinals = live_ordinals[start : start + _READ_BATCH_ROWS]
            rows = segment.sorted_rows[ordinals]
            unreadable_rows = np.intersect1d(segment.unreadable_rows, rows)
            yield IndexedRows(segment.read_compounds(ordinals), rows, unreadable_rows)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The segment readers for one database version."""

    version: int = -1
    fields_version: int = -1
    last_deletion: int = 0
    segment_readers: tuple[SegmentReader, ...] = ()  # in row order
    has_unreadable_rows: bool = False  # RDKit cannot parse them, so no search finds them

    @property
    def token_count(self) -> int:
        """The total number of tokens in the segments."""
        return sum([reader.segment.metadata.token_count for reader in self.segment_readers])

    def is_unmodified(self) -> bool:
        """Return whether every mapped file is unchanged since it was opened."""
        for reader in self.segment_readers:  # noqa: SIM110  every search calls this; all() is slower
            if not reader.segment.is_unmodified():
                return False
        return True


def read_snapshot(
    connection: sqlite3.Connection,
    files: SegmentFiles,
    fingerprint_rows: RowFingerprinter,
    previous: Snapshot,
) -> Snapshot:
    """Return the snapshot that `connection` sees, reusing the unchanged parts of `previous`."""
    state, last_deletion = read_state(connection), read_last_deletion(connection)
    reusable_readers = {
        (reader.segment.metadata.first_row, reader.segment.metadata.file_name): reader
        for reader in previous.segment_readers
        if reader.segment.is_unmodified()
    }
    readers = []
    for metadata in list_segments(connection):
        reader = reusable_readers.get((metadata.first_row, metadata.file_name))
        applied_deletion = previous.last_deletion
        if reader is None or reader.segment.metadata != metadata:
            if metadata.file_name:
                segment = _open_segment(files, metadata, state.version)
            else:
                segment = _build_in_memory_segment(connection, metadata, fingerprint_rows, reader)
            reader = SegmentReader(segment, Bitset.from_mask(np.ones(segment.index.size, bool)))
            applied_deletion = 0
        readers.append(_apply_deletions(connection, reader, applied_deletion))
    if sum(reader.live_rows.row_count for reader in readers) != state.compound_count:
        raise create_corruption_error("its segment list, deletions and compound count disagree")
    unreadable_rows = [row for reader in readers for row in reader.segment.unreadable_rows.tolist()]
    has_unreadable_rows = bool(unreadable_rows and read_existing_ids(connection, unreadable_rows))
    return Snapshot(
        state.version, state.fields_version, last_deletion, tuple(readers), has_unreadable_rows
    )


def _open_segment(files: SegmentFiles, metadata: SegmentMetadata, version: int) -> Segment:
    try:
        return files.open_segment(metadata, version)
    except InvalidArrayFileError as error:
        raise InvalidSegmentError(metadata, str(error)) from None


def _build_in_memory_segment(
    connection: sqlite3.Connection,
    metadata: SegmentMetadata,
    fingerprint_rows: RowFingerprinter,
    prefix: SegmentReader | None,
) -> Segment:
    """Index a row range, reusing the fingerprints of `prefix`, which covers its first rows."""
    first_new_row = prefix.segment.metadata.last_row + 1 if prefix else metadata.first_row
    contents = fingerprint_rows(read_structures(connection, first_new_row, metadata.last_row))
    if prefix:
        contents = IndexedRows.concatenate([*prefix.read_live_rows(), contents])
    return Segment.build_in_memory(metadata, contents)


def _apply_deletions(
    connection: sqlite3.Connection, reader: SegmentReader, after_deletion: int
) -> SegmentReader:
    segment = reader.segment
    rows = read_deleted_rows(connection, segment.metadata, after_deletion)
    if not rows:
        return reader
    positions = segment.index.find_positions(np.array(rows))
    return SegmentReader(segment, reader.live_rows.clear_positions(positions[positions >= 0]))
