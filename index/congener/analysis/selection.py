"""The compounds that an analysis covers: their fingerprints and their ids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from congener.diversity.token_sets import (
    IndexSelection,
    TokenSets,
    extract_token_sets,
    merge_selections,
)
from congener.inverted_index.top_k import HIT_DTYPE
from congener.models.filters import FilterOptions
from congener.progress import ProgressCallback
from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.task_pool import TaskPool
from congener.search.filters import RowFilter, validate_filters
from congener.search.row_keys import RowKeys, create_keys, read_stored_fields, sort_keys
from congener.search.searcher import Searcher

_PAGE_SIZE = 20_000


class SelectedSegment(NamedTuple):
    """The rows of one segment that pass the filters, in load order."""

    keys: RowKeys
    fingerprints: IndexSelection
    has_unreadable_rows: bool


class Selection(NamedTuple):
    """Compounds by library and then in load order."""

    keys: RowKeys
    sets: TokenSets  # one for each of `keys`, and then one for each avoided compound
    is_exact: bool  # false if compounds that RDKit cannot parse were omitted

    def get_library_names(self, searcher: Searcher) -> list[str] | None:
        """Return the name of each compound's library, or None if there is only one library."""
        if len(searcher.readers) == 1:
            return None
        return [searcher.readers[index].name for index in self.keys["library_index"].tolist()]


def select_compounds(
    searcher: Searcher,
    options: FilterOptions,
    progress: ProgressCallback,
    avoided: Sequence[SelectedSegment] = (),
) -> Selection:
    """Return the compounds that pass the filters of `options`."""
    segments = select_segments(searcher, options, progress)
    keys = np.concatenate([np.empty(0, HIT_DTYPE), *(segment.keys for segment in segments)])
    sets = merge_selections([segment.fingerprints for segment in (*segments, *avoided)])
    is_exact = not any(segment.has_unreadable_rows for segment in (*segments, *avoided))
    if searcher.sharded_readers:  # the rows of shards are interleaved
        del segments
        order = sort_keys(keys)
        keys = keys[order]
        sets = sets.select_sets(np.append(order, np.arange(len(keys), sets.set_count)))
    return Selection(keys, sets, is_exact)


def select_segments(
    searcher: Searcher, options: FilterOptions, progress: ProgressCallback
) -> list[SelectedSegment]:
    """Return the compounds that pass the filters, for each local segment and each of a shard."""
    searcher.get_fingerprint_config()
    validate_filters(searcher, options)
    progress("reading", None)
    local_segments = _select_local_segments(searcher, options)
    shards = searcher.run_on_shards(_select_local_segments, options)
    return [segment for segments in (local_segments, *shards) for segment in segments]


def create_task_pool(searcher: Searcher, sets: TokenSets) -> TaskPool[TokenSets]:
    """Return a pool on the cluster of the sharded libraries if there is one, else on threads."""
    for reader in searcher.sharded_readers.values():
        return reader.create_task_pool(sets, searcher.thread_count)
    return TaskPool(sets, searcher.thread_count)


def read_ids(searcher: Searcher, keys: RowKeys, progress: ProgressCallback) -> list[str]:
    """Return the id of each of `keys`."""
    ids: list[str] = []
    for start in range(0, len(keys), _PAGE_SIZE):
        raise_if_cancelled()
        progress("reading ids", start / len(keys))
        ids += read_stored_fields(searcher, keys[start : start + _PAGE_SIZE]).ids
    return ids


def _select_local_segments(searcher: Searcher, options: FilterOptions) -> list[SelectedSegment]:
    row_filter, selected = RowFilter(searcher, options), []
    for filtered in row_filter.segments:
        raise_if_cancelled()
        segment = filtered.segment
        ordinals = np.concatenate([np.empty(0, int), *row_filter.scan_segment(filtered, 0, None)])
        if len(segment.unreadable_rows):
            ordinals = ordinals[~np.isin(segment.sorted_rows[ordinals], segment.unreadable_rows)]
        positions = segment.positions[ordinals]
        fingerprints = extract_token_sets(segment.index.tokens, positions)
        keys = create_keys(filtered, positions)
        selected.append(SelectedSegment(keys, fingerprints, searcher.has_unreadable_rows))
    return selected
