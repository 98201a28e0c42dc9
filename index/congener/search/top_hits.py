"""Collecting the top k hits across segments, and merging those of threads and shards."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.inverted_index.planner import SearchParameters
from congener.inverted_index.similarity import BHATTACHARYYA, DICE, TANIMOTO, Measure
from congener.inverted_index.top_k import BatchCollector, TopHits, pop_sorted_hits
from congener.models.search import SearchOptions
from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.thread_pool import get_core_count
from congener.search.searcher import FilteredSegment, Searcher
from congener.storage.compounds import StoredFields

_MIN_ROWS_PER_THREAD = 750_000  # on fewer, waking a thread costs more than it saves
_MEASURES = {"tanimoto": TANIMOTO, "dice": DICE, "bhattacharyya": BHATTACHARYYA}

_active_threads: set[int] = set()  # the threads that are inside `collect_top_hits`


class ShardHits(NamedTuple):
    """One shard's top hits. Row numbers are comparable across the shards of a library."""

    top_hits: TopHits
    stored: StoredFields
    has_unreadable_rows: bool

    @classmethod
    def from_searcher(cls, searcher: Searcher, top_hits: TopHits) -> Self:
        """Read the stored fields of `top_hits` in the shard of `searcher`."""
        stored = searcher.read_stored_fields(top_hits.hits)
        return cls(top_hits, stored, searcher.has_unreadable_rows)


def create_search_parameters(options: SearchOptions) -> SearchParameters:
    """Return the part of `options` that the inverted index needs."""
    measure = _MEASURES.get(options.measure) or Measure(
        0.9 if options.alpha is None else float(options.alpha),
        0.1 if options.beta is None else float(options.beta),
    )
    # ANN candidates ignore filters, so a filtered search without the exact scan would lose hits.
    return SearchParameters(
        measure, options.approximate and not options.has_filters, options.probes
    )


def collect_top_hits(
    segments: Sequence[FilteredSegment],
    queries: Fingerprints,
    parameters: SearchParameters,
    k: int,
    threshold: float,
    thread_count: int = 1,
) -> TopHits:
    """Return each query's `k` best rows at or above `threshold`, using idle cores if any.

    All segments and threads share each query's minimum competitive score.
    """
    row_count = sum([segment.rows.row_count for segment in segments])
    collector = BatchCollector.create_empty(
        queries.compound_count, max(1, min(k, row_count)), threshold
    )
    if len(segments) > 1:  # the largest raises the minimum competitive score the most
        segments = sorted(segments, key=lambda segment: -segment.rows.row_count)
    remaining_segments = iter(segments if queries.compound_count else ())

    def search_segments(thread_collector: BatchCollector) -> TopHits:
        for library_index, _, segment, rows in remaining_segments:
            raise_if_cancelled()
            if rows.row_count:
                segment.index.search(queries, parameters, rows, thread_collector, library_index)
        return pop_sorted_hits(thread_collector)

    _active_threads.add(threading.get_ident())
    try:
        extra_thread_count = min(
            thread_count - len(_active_threads),
            len(segments) - 1,
            row_count // _MIN_ROWS_PER_THREAD - 1,
        )
        futures = [
            _get_thread_pool().submit(search_segments, collector.create_thread_collector())
            for _ in range(extra_thread_count)
        ]
        top_hits = search_segments(collector)
        others = [future.result() for future in futures if not future.cancel()]
    finally:
        _active_threads.discard(threading.get_ident())
    return merge_top_hits([top_hits, *others], k)[0] if others else top_hits


def fetch_merged_hits(
    searcher: Searcher, local_hits: TopHits, shards: Sequence[ShardHits], k: int
) -> tuple[TopHits, StoredFields]:
    """Return each query's `k` best of the local and the shards' hits, with their stored fields."""
    stored = searcher.read_stored_fields(local_hits.hits)
    if not shards:
        return local_hits, stored
    searcher.has_unreadable_rows |= any(shard.has_unreadable_rows for shard in shards)
    top_hits, indices = merge_top_hits([local_hits, *(shard.top_hits for shard in shards)], k)
    stored = StoredFields.concatenate([stored, *(shard.stored for shard in shards)])
    return top_hits, stored.select_rows(indices.tolist())


def merge_top_hits(parts: Sequence[TopHits], k: int) -> tuple[TopHits, NDArray[np.int64]]:
    """Return each query's `k` best hits in `parts`, and their indices among all hits of `parts`."""
    hit_counts = np.array([np.diff(part.offsets) for part in parts])  # (part_count, query_count)
    queries = np.repeat(np.tile(np.arange(hit_counts.shape[1]), len(parts)), hit_counts.ravel())
    hits = np.concatenate([part.hits for part in parts])
    order = np.lexsort((hits["row"], hits["library_index"], -hits["score"], queries))
    totals = hit_counts.sum(axis=0)
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(totals) - totals, totals)
    indices = order[ranks < k]
    return TopHits(np.append(0, np.cumsum(np.minimum(totals, k))), hits[indices]), indices


@cache
def _get_thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(get_core_count(), thread_name_prefix="search")


# A forked child has none of the parent's threads.
os.register_at_fork(after_in_child=_get_thread_pool.cache_clear)
os.register_at_fork(after_in_child=_active_threads.clear)
