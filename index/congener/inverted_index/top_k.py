"""Top-k collectors: a min-heap for each query, with the worst hit at the root."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from congener.runtime.jit import compile_inline, compile_kernel

# Ties are broken by the library's index in the search, then by `row`, which is load order.
HIT_DTYPE = np.dtype([("score", "f8"), ("row", "i8"), ("library_index", "i4"), ("payload", "u4")])


class TopKCollector(NamedTuple):
    """A view of one query's heap in a `BatchCollector`, for the search of one index."""

    heap: NDArray[np.void]
    hit_count: NDArray[np.int64]  # (1,)
    min_score: NDArray[np.float64]  # (1,)
    library_index: int
    payloads: NDArray[np.uint32]  # by position, or empty; each hit carries its own


class TopHits(NamedTuple):
    """The hits of a batch of queries in CSR format, in rank order for each query."""

    offsets: NDArray[np.int64]  # (query_count + 1,)
    hits: NDArray[np.void]  # of HIT_DTYPE


class BatchCollector(NamedTuple):
    """A heap for each query of a batch."""

    heaps: NDArray[np.void]  # (query_count, k), of HIT_DTYPE
    hit_counts: NDArray[np.int64]  # (query_count,)
    min_scores: NDArray[np.float64]  # (query_count,): minimum competitive scores, inclusive

    @classmethod
    def create_empty(cls, query_count: int, k: int, threshold: float = 0.0) -> Self:
        """Return a collector for the top `k` hits of each query with score >= `threshold`."""
        min_scores = np.array([threshold] * query_count, np.float64)
        return cls(
            np.empty((query_count, k), HIT_DTYPE), np.zeros(query_count, np.int64), min_scores
        )

    def create_thread_collector(self) -> Self:
        """Return empty heaps for another thread that share `min_scores` with these.

        No lock is needed: any value that either thread writes is a score that k hits reach.
        """
        return type(self)(
            np.empty_like(self.heaps), np.zeros_like(self.hit_counts), self.min_scores
        )


@compile_inline
def get_min_score(collector: TopKCollector) -> float:
    """Return the minimum competitive score."""
    return collector.min_score[0]  # type: ignore[no-any-return]


@compile_inline
def _is_worse(hit: np.void, score: float, library_index: int, row: int) -> bool:
    if hit["score"] != score:
        return bool(hit["score"] < score)
    return bool(
        hit["library_index"] > library_index
        or (hit["library_index"] == library_index and hit["row"] > row)
    )


@compile_inline
def _sift_down(
    heap: NDArray[np.void], hit_count: int, score: float, library_index: int, row: int
) -> int:
    """Remove the root, and return the slot at which the given hit restores the heap order."""
    slot = 0
    while 2 * slot + 1 < hit_count:
        child = 2 * slot + 1
        left_hit = heap[child]
        if child + 1 < hit_count:
            child += _is_worse(
                heap[child + 1], left_hit["score"], left_hit["library_index"], left_hit["row"]
            )
        if not _is_worse(heap[child], score, library_index, row):
            break
        heap[slot] = heap[child]
        slot = child
    return slot


@compile_inline
def collect_hit(collector: TopKCollector, score: float, row: int, position: int) -> None:
    """Insert a hit if it is in the current top k, and update `min_score`."""
    heap, hit_count, library_index = collector.heap, collector.hit_count[0], collector.library_index
    if not score > 0:
        return
    if hit_count < len(heap):
        collector.hit_count[0] += 1
        slot = hit_count
        while slot and not _is_worse(heap[(slot - 1) >> 1], score, library_index, row):
            heap[slot] = heap[(slot - 1) >> 1]
            slot = (slot - 1) >> 1
    elif _is_worse(heap[0], score, library_index, row):
        slot = _sift_down(heap, hit_count, score, library_index, row)
    else:
        return
    hit = heap[slot]
    hit["score"], hit["row"], hit["library_index"] = score, row, library_index
    hit["payload"] = collector.payloads[position] if len(collector.payloads) else 0
    if collector.hit_count[0] == len(heap) and heap[0]["score"] > collector.min_score[0]:
        collector.min_score[0] = heap[0]["score"]


@compile_kernel
def get_query_collector(
    batch_collector: BatchCollector,
    query_index: int,
    library_index: int,
    payloads: NDArray[np.uint32],
) -> TopKCollector:
    """Return the collector of one query, for hits from the library `library_index`."""
    query_slice = slice(query_index, query_index + 1)
    return TopKCollector(
        batch_collector.heaps[query_index],
        batch_collector.hit_counts[query_slice],
        batch_collector.min_scores[query_slice],
        library_index,
        payloads,
    )


def pop_sorted_hits(batch_collector: BatchCollector) -> TopHits:
    """Empty the heaps. Hits are sorted by descending score, then library index, then row."""
    hit_counts = batch_collector.hit_counts.tolist()
    top_hits = TopHits(
        np.zeros(len(hit_counts) + 1, np.int64), np.empty(sum(hit_counts), HIT_DTYPE)
    )
    _pop_heaps(batch_collector, top_hits)
    return top_hits


@compile_kernel
def _pop_heaps(batch_collector: BatchCollector, out: TopHits) -> None:
    for query_index, heap in enumerate(batch_collector.heaps):
        start = out.offsets[query_index]
        for remaining_count in range(batch_collector.hit_counts[query_index] - 1, -1, -1):
            out.hits[start + remaining_count], last_hit = heap[0], heap[remaining_count]
            heap[
                _sift_down(
                    heap,
                    remaining_count,
                    last_hit["score"],
                    last_hit["library_index"],
                    last_hit["row"],
                )
            ] = last_hit
        out.offsets[query_index + 1] = start + batch_collector.hit_counts[query_index]
