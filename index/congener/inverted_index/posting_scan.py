"""The first phase of a block's scan: counting the query's rare tokens from their posting lists.

The accumulators are bytes. In bit-sliced counters adjacent rows share a word, so consecutive
increments would depend on each other.
"""

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.arrays import TokenIndex, get_posting
from congener.inverted_index.bit_sliced_counters import (
    PLANES_PER_BYTE,
    MatchCounts,
    increment_counter,
)
from congener.inverted_index.query_weights import QueryWeights
from congener.inverted_index.scan_state import BLOCK_STRIPES, ScanState
from congener.inverted_index.simd import (
    STRIPE_ROWS,
    STRIPE_WORDS,
    broadcast_word,
    prefetch_cache_line,
    store_stripe,
)
from congener.runtime.jit import compile_inline, to_int64

_POSTINGS_PER_CACHE_LINE = 16
_MAX_PREFETCH_LINES = 8


@compile_inline
def seek_postings(index: TokenIndex, query: QueryWeights, state: ScanState, position: int) -> None:
    """Set each list's ascending cursor to its first posting >= `position`, the other before it."""
    # The binary searches are interleaved, so that their cache misses overlap.
    tokens, lows, highs = query.scan_tokens, state.cursors[0], state.cursors[1]
    for i in range(len(lows)):
        lows[i] = index.posting_starts[tokens[i]]
        highs[i] = index.posting_starts[tokens[i] + 1]
    is_searching = True
    while is_searching:
        is_searching = False
        for i in range(len(lows)):
            prefetch_cache_line(index.postings, (lows[i] + highs[i]) >> 1)
        for i in range(len(lows)):
            low, high = lows[i], highs[i]
            if low < high:
                is_searching, middle = True, (low + high) >> 1
                less_mask = get_posting(index, middle) - position >> 63  # -1 or 0
                lows[i] = low + (middle + 1 - low & less_mask)
                highs[i] = middle + (high - middle & less_mask)
    for i in range(len(lows)):
        highs[i] -= 1


@compile_inline
def count_postings(
    index: TokenIndex,
    query: QueryWeights,
    state: ScanState,
    first_position: int,
    end_position: int,
    is_descending: bool,
) -> None:
    """Fill `state.match_counts` for [first_position, end_position), and advance the cursors."""
    match_counts, (step, direction) = state.match_counts, (-1, 1) if is_descending else (1, 0)
    for stripe in range(BLOCK_STRIPES):
        for word in range(stripe * STRIPE_ROWS, (stripe + 1) * STRIPE_ROWS, 8 * STRIPE_WORDS):
            store_stripe(match_counts, word, broadcast_word(0))
        for plane in range(PLANES_PER_BYTE, state.plane_count):
            store_stripe(
                state.counters,
                (stripe * state.plane_count + plane) * STRIPE_WORDS,
                broadcast_word(0),
            )
    for i in range(state.rare_token_count):
        token, offset = query.scan_tokens[i], state.cursors[direction, i]
        start, stop = offset, to_int64(index.posting_starts[token + 1 - direction]) - direction
        if len(index.postings):
            offset = _count_posting_list(
                index.postings, offset, stop, step, first_position, end_position, match_counts
            )
        else:
            offset = _count_posting_list(
                index.postings_16bit, offset, stop, step, first_position, end_position, match_counts
            )
        if (i + 1) >> PLANES_PER_BYTE:  # from the 256th list on, a byte can overflow
            for posting_offset in range(start, offset, step):
                row = get_posting(index, posting_offset) - first_position
                if not match_counts[row]:
                    high_plane_offset = (
                        row // STRIPE_ROWS * state.plane_count + PLANES_PER_BYTE
                    ) * STRIPE_WORDS
                    increment_counter(state.counters, high_plane_offset, row % STRIPE_ROWS)
        state.cursors[direction, i] = offset
        for line in range(
            1, 3 + min(abs(offset - start) // _POSTINGS_PER_CACHE_LINE, _MAX_PREFETCH_LINES)
        ):
            prefetch_cache_line(index.postings, offset + _POSTINGS_PER_CACHE_LINE * line * step)


@compile_inline
def _count_posting_list(
    postings: NDArray[np.integer],
    offset: int,
    stop: int,
    step: int,
    first_position: int,
    end_position: int,
    match_counts: MatchCounts,
) -> int:
    """Count postings from `offset` while they are in the block, and return the next offset."""
    while offset != stop:
        row = np.uint64(to_int64(postings[np.uint64(offset)]) - first_position)
        if row >= np.uint64(end_position - first_position):
            break
        match_counts[row] += 1
        offset += step
    return offset
