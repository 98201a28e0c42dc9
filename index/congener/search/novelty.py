"""The filter `not_in`: the rows of which other libraries have neither the parent nor a tautomer."""

import time
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.bitset import Bitset
from congener.limits import STORED_LIMITS
from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.thread_pool import CHUNK_ROWS
from congener.search.identity_cache import get_identity_cache, get_sorted_hashes
from congener.search.lookup import Lookup
from congener.search.searcher import FilteredSegment, Searchable, Searcher
from congener.storage.compounds import read_rows
from congener.storage.segments import Segment

_UNDECIDED, _NOVEL, _KNOWN = range(3)
_BLOCK_ROWS = 4 * CHUNK_ROWS


class NoveltyFilter:
    """Compares rows of `searcher` with `libraries` on demand, and caches each row's result."""

    def __init__(self, searcher: Searcher, libraries: Sequence[Searchable]) -> None:
        self._other = other = searcher.open_dependent(libraries, STORED_LIMITS)
        self._searcher, self._lookup = searcher, Lookup(other)
        searcher.has_unreadable_rows |= other.has_unreadable_rows
        # A segment's rows are only ever deleted, so their count identifies its live rows.
        self._state_key: Hashable = (
            *[
                (get_identity_cache(segment).token, rows.row_count)
                for *_, segment, rows in other.list_segments()
            ],
            *[reader.generation for reader in other.sharded_readers.values()],
        )

    def match_positions(
        self, filtered: FilteredSegment, positions: NDArray[np.integer]
    ) -> NDArray[np.bool_]:
        """Return which of the live rows at `positions` pass."""
        states = self._get_states(filtered.segment)
        undecided = positions[states[positions] == _UNDECIDED]
        for start in range(0, len(undecided), _BLOCK_ROWS):
            raise_if_cancelled()
            started = time.monotonic()
            block = undecided[start : start + _BLOCK_ROWS]
            states[block] = self._compute_states(filtered, block)
            if len(undecided) > _BLOCK_ROWS:  # as long as the build of a column
                self._searcher.build_seconds += time.monotonic() - started
                fraction = (start + len(block)) / len(undecided)
                filtered.reader.progress(f"comparing {filtered.reader.name}", fraction)
        is_novel: NDArray[np.bool_] = states[positions] == _NOVEL
        return is_novel

    def select_rows(self, filtered: FilteredSegment) -> FilteredSegment:
        """Return `filtered` with only the rows that pass."""
        positions = filtered.rows.list_positions()
        passing = positions[self.match_positions(filtered, positions)]
        return filtered._replace(rows=Bitset.from_positions(passing, filtered.segment.index.size))

    def _get_states(self, segment: Segment) -> NDArray[np.uint8]:
        return get_identity_cache(segment).novelty_columns.get(
            self._state_key, lambda: np.zeros(segment.index.size, np.uint8)
        )

    def _compute_states(
        self, filtered: FilteredSegment, positions: NDArray[np.integer]
    ) -> NDArray[np.uint8]:
        _, reader, segment, _ = filtered
        states, hashes = (
            np.full(len(positions), _NOVEL, np.uint8),
            segment.skeleton_hashes[positions],
        )
        if len(indices := self._find_shared_skeletons(hashes)):
            rows = segment.index.tokens.rows[positions[indices]].tolist()
            smiles = list(map(str, read_rows(reader.transaction.connection, rows).smiles))
            states[indices[self._lookup.match_stored(smiles, hashes[indices].tolist())]] = _KNOWN
        return states

    def _find_shared_skeletons(self, hashes: NDArray[np.uint32]) -> NDArray[np.int64]:
        """Return the indices of the `hashes` that the other libraries may have."""
        is_shared = _match_hashes(self._other, hashes)
        for is_in_shard in self._other.run_on_shards(_match_hashes, hashes):
            is_shared |= is_in_shard
        return is_shared.nonzero()[0]


def _match_hashes(searcher: Searcher, hashes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    is_found = np.zeros(len(hashes), bool)
    for filtered in searcher.list_segments():
        if len(sorted_hashes := get_sorted_hashes(filtered.segment)):
            is_found |= (
                sorted_hashes.take(sorted_hashes.searchsorted(hashes), mode="clip") == hashes
            )
    return is_found
