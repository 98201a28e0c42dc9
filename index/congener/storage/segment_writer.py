"""Collecting a load's compounds into segments of bounded size."""

import numpy as np
from numpy.typing import NDArray

from congener.compound_batch import CompoundBatch, IndexedRows, IndexedRowsBuilder
from congener.storage import segments
from congener.storage.segment_metadata import SegmentMetadata
from congener.storage.segments import SegmentFiles, can_stay_in_memory

_NO_ROWS = np.empty(0, np.int64)


class SegmentWriter:
    """Buffers rows in ascending order, and writes a segment whenever the buffer is full."""

    def __init__(self, files: SegmentFiles) -> None:
        self._files = files
        self._written_segments: list[SegmentMetadata] = []
        self._reset_buffer()

    def add_rows(
        self,
        compounds: CompoundBatch,
        rows: NDArray[np.int64],
        unreadable_rows: NDArray[np.int64] = _NO_ROWS,
    ) -> None:
        """Buffer `compounds`, whose row numbers are `rows`, which include `unreadable_rows`."""
        while len(rows):
            sizes = compounds.fingerprints.compute_sizes()
            token_offsets = np.append(0, np.cumsum(sizes, dtype=np.int64))
            free_tokens = segments.MAX_SEGMENT_TOKENS - self._token_count
            row_count = int(np.searchsorted(token_offsets[1:], free_tokens, "right"))
            row_count = min(row_count, segments.MAX_SEGMENT_ROWS - self._compound_count)
            row_count = max(row_count, not self._compound_count)  # an empty buffer takes any row
            is_complete = row_count == len(rows)
            prefix = compounds if is_complete else compounds.select_rows(np.arange(row_count))
            is_in_prefix = np.isin(unreadable_rows, rows[:row_count])
            self._builder.add_rows(
                IndexedRows(prefix, rows[:row_count], unreadable_rows[is_in_prefix])
            )
            self._compound_count += row_count
            self._token_count += int(token_offsets[row_count])
            if is_complete:
                return
            self._flush_buffer(is_last=False)
            compounds = compounds.select_rows(np.arange(row_count, len(rows)))
            rows = rows[row_count:]

    def finish_segments(self) -> list[SegmentMetadata]:
        """Flush the buffer, and return all segments for the caller to commit."""
        if self._compound_count:
            self._flush_buffer(is_last=True)
        return self._written_segments

    def _reset_buffer(self) -> None:
        self._builder = IndexedRowsBuilder()
        self._compound_count = self._token_count = 0

    def _flush_buffer(self, *, is_last: bool) -> None:
        contents = self._builder.build_batch()
        rows = contents.rows
        metadata = SegmentMetadata(
            int(rows[0]), int(rows[-1]), None, self._compound_count, self._token_count
        )
        self._reset_buffer()
        if not (is_last and can_stay_in_memory(metadata)):
            metadata = self._files.write_segment(metadata, contents)
        self._written_segments.append(metadata)
