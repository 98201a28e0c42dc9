"""The ids of a large segment as a cached column, so that a result's ids need no SQLite read."""

import sqlite3

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.text_column import join_texts
from congener.runtime.jit import create_readonly_view
from congener.storage.array_file import Arrays
from congener.storage.compounds import read_rows
from congener.storage.segments import Segment
from congener.storage.snapshot import SegmentReader

MIN_ID_COLUMN_ROWS = 32_768  # a smaller segment's rows stay in the processor's caches

_COLUMN_NAME = "ids"
_READ_BATCH_ROWS = 4_096


def build_id_column(connection: sqlite3.Connection, reader: SegmentReader) -> None:
    """Store the ids of a large segment by ordinal, if missing. A deleted row's id is empty."""
    segment, live_rows = reader

    def compute_column() -> Arrays:
        text, lengths = bytearray(), np.zeros(segment.index.size + 1, np.int64)
        live_ordinals = np.flatnonzero(live_rows.test_positions(segment.positions))
        for start in range(0, len(live_ordinals), _READ_BATCH_ROWS):
            ordinals = live_ordinals[start : start + _READ_BATCH_ROWS]
            stored = read_rows(connection, segment.sorted_rows[ordinals].tolist())
            encoded_ids = list(map(str.encode, stored.ids))
            text += b"".join(encoded_ids)
            lengths[ordinals + 1] = list(map(len, encoded_ids))
        if len(text) > np.iinfo(np.uint32).max:  # every id is then read from the database
            text, lengths[:] = bytearray(), 0
        offsets = np.cumsum(lengths, dtype=np.uint32)
        return {
            "text": np.frombuffer(bytes(text), np.uint8),
            "offsets": create_readonly_view(offsets),
        }

    if segment.index.size >= MIN_ID_COLUMN_ROWS:
        segment.get_column(_COLUMN_NAME, compute_column)


def read_ids(
    connection: sqlite3.Connection, segment: Segment, rows: NDArray[np.int64]
) -> list[str]:
    """Return the id of each of `rows`, which are in `segment`."""
    if segment.index.size >= MIN_ID_COLUMN_ROWS and (column := segment.find_column(_COLUMN_NAME)):
        joined = join_texts(column["text"], column["offsets"], segment.find_ordinals(rows))
        ids = str(joined.data, "utf-8").split("\0")
        # An id may contain the separator, or be deleted in the later version that the column has.
        if len(ids) == len(rows) and all(ids):
            return ids
    return read_rows(connection, rows.tolist()).ids
