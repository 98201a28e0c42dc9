"""The working memory of one query's exact scan, which processes one block of rows at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.arrays import TokenIndex
from congener.inverted_index.bit_sliced_counters import MatchCounts, Words, compute_plane_count
from congener.inverted_index.query_weights import QueryWeights
from congener.inverted_index.simd import STRIPE_ROWS, STRIPE_WORDS
from congener.inverted_index.similarity import Measure
from congener.runtime.jit import compile_kernel, to_int64

BLOCK_STRIPES = 64  # a uint64 holds one bit for each stripe of a block
BITMAPS_PER_PASS = 8
RERANK_BATCH_SIZE = 16  # rows are reranked in batches so that cache misses overlap


class ScanState(NamedTuple):
    """One query's scan state. Stripes are numbered within the current block."""

    plane_count: int
    rare_token_count: int  # query tokens that have posting lists
    frequent_token_count: int
    bitmaps: Words  # TokenIndex.bitmaps, flattened
    bitmap_starts: NDArray[np.int64]  # offsets of the query's bitmaps, padded to whole passes
    cursors: NDArray[np.int64]  # (2, rare_token_count): ascending and descending cursors
    match_counts: MatchCounts  # (block rows,): rare-token matches, modulo 256
    max_match_counts: NDArray[np.int64]  # (BLOCK_STRIPES,)
    counters: Words  # (BLOCK_STRIPES, plane_count, STRIPE_WORDS), flattened
    min_overlaps: NDArray[np.int64]  # (BLOCK_STRIPES,): the overlap that a hit needs
    candidate_mask: Words  # (BLOCK_STRIPES, STRIPE_WORDS), flattened: rows not yet pruned
    candidates: NDArray[np.int64]  # positions queued for reranking


@compile_kernel
def create_scan_state(index: TokenIndex, query: QueryWeights, measure: Measure) -> ScanState:
    """Allocate the scan state for `query`."""
    tokens, zero_bitmap = query.scan_tokens, len(index.bitmaps) - 1
    plane_count, rare_token_count = compute_plane_count(len(tokens)), 0
    while rare_token_count < len(tokens) and tokens[rare_token_count] >= zero_bitmap:
        rare_token_count += 1
    # For Bhattacharyya scan_tokens has repeats, so the frequent-token bound does not apply.
    frequent_token_count = 0 if measure.bhattacharyya else query.frequent_token_count
    bitmap_starts = np.full(
        len(tokens) - rare_token_count + 2 * BITMAPS_PER_PASS, zero_bitmap * index.bitmaps.shape[1]
    )
    for i in range(rare_token_count, len(tokens)):
        bitmap_starts[i - rare_token_count] = tokens[i] * index.bitmaps.shape[1]
    return ScanState(
        plane_count,
        rare_token_count,
        frequent_token_count,
        index.bitmaps.reshape(-1),
        bitmap_starts,
        np.empty((2, rare_token_count), np.int64),
        _allocate_aligned_words(BLOCK_STRIPES * STRIPE_ROWS // 8).view(np.uint8),
        np.empty(BLOCK_STRIPES, np.int64),
        _allocate_aligned_words(BLOCK_STRIPES * plane_count * STRIPE_WORDS),
        np.empty(BLOCK_STRIPES, np.int64),
        _allocate_aligned_words(BLOCK_STRIPES * STRIPE_WORDS),
        np.empty(BLOCK_STRIPES * STRIPE_ROWS + RERANK_BATCH_SIZE, np.int64),
    )


@compile_kernel
def _allocate_aligned_words(word_count: int) -> Words:
    """Allocate at least `word_count` uninitialized words, aligned to a 64-byte cache line."""
    buffer = np.empty(word_count + STRIPE_WORDS, np.uint64)
    return buffer[-to_int64(buffer.ctypes.data) // 8 % STRIPE_WORDS :]
