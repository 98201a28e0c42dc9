"""The second phase of a block's scan: adding the query's bitmap tokens to the match counts.

Tokens are counted in ascending order of frequency. A row is pruned once its count plus the
remaining tokens is below the minimum overlap, and a stripe without candidates becomes inactive. The
frequent tokens come last, and can add at most `stripe_max_frequent_tokens` to a row.

`active_stripes` is a uint64 with one bit for each stripe of the block.
"""

import numpy as np

from congener.inverted_index.arrays import TokenIndex
from congener.inverted_index.bit_sliced_counters import (
    PLANES_PER_BYTE,
    Words,
    add_eight_bitmaps,
    compute_plane_count,
    select_rows_with_min_count,
    set_counters_from_bytes,
)
from congener.inverted_index.query_weights import QueryWeights
from congener.inverted_index.scan_state import BITMAPS_PER_PASS, ScanState
from congener.inverted_index.simd import (
    STRIPE_ROWS,
    STRIPE_WORDS,
    count_set_bits,
    count_trailing_zeros,
    get_max_byte,
    has_set_bit,
    load_stripe,
    prefetch_cache_line,
    store_stripe,
)
from congener.inverted_index.similarity import Measure, compute_min_overlap
from congener.runtime.jit import compile_inline, to_int64

_RERANK_ROW_THRESHOLD = 4  # reranking this many rows is faster than another pass
_ONE = np.uint64(1)


@compile_inline
def initialize_block(
    index: TokenIndex,
    query: QueryWeights,
    measure: Measure,
    state: ScanState,
    min_score: float,
    unscored_rows: Words,
    first_stripe: int,
    end_stripe: int,
) -> np.uint64:
    """Initialize the counters from `state.match_counts`, and return the active stripes."""
    active_stripes, min_overlap, previous_min_size = np.uint64(0), 0, -1
    for stripe in range(end_stripe - first_stripe):
        index_stripe = np.uint64(first_stripe + stripe)
        min_size, max_size = (
            index.stripe_sizes[index_stripe, 0],
            index.stripe_sizes[index_stripe, 1],
        )
        if min_size != previous_min_size:
            min_overlap = compute_min_overlap(
                measure, min_score, len(query.scan_tokens), query.size, min_size
            )
            previous_min_size = min_size
        may_overflow = state.rare_token_count >> PLANES_PER_BYTE
        max_match_count = (
            state.rare_token_count
            if may_overflow
            else get_max_byte(state.match_counts, stripe * STRIPE_ROWS)
        )
        state.min_overlaps[stripe], state.max_match_counts[stripe] = min_overlap, max_match_count
        max_overlap = max_match_count + _compute_max_remaining_overlap(
            index, state, first_stripe + stripe, len(query.scan_tokens) - state.rare_token_count
        )
        row_mask = load_stripe(unscored_rows, (first_stripe + stripe) * STRIPE_WORDS)
        store_stripe(state.candidate_mask, stripe * STRIPE_WORDS, row_mask)
        is_active = (
            (min_overlap <= max_overlap)
            & ((min_overlap <= max_size) | measure.bhattacharyya)
            & has_set_bit(row_mask)
        )
        active_stripes |= np.uint64(is_active) << np.uint64(stripe)
    pending_stripes, starts = active_stripes, _get_pass_starts(state, 0)
    while pending_stripes:
        stripe = count_trailing_zeros(pending_stripes)
        pending_stripes &= pending_stripes - _ONE
        _prefetch_pass(state, starts, (first_stripe + stripe) * STRIPE_WORDS)
        set_counters_from_bytes(
            state.counters,
            stripe * state.plane_count * STRIPE_WORDS,
            state.plane_count,
            state.match_counts,
            stripe * STRIPE_ROWS,
            state.max_match_counts[stripe],
        )
    return active_stripes


@compile_inline
def _compute_max_remaining_overlap(
    index: TokenIndex, state: ScanState, stripe: int, remaining_token_count: int
) -> int:
    """Return an upper bound on a row's overlap with the query's remaining tokens."""
    infrequent_token_count = max(0, remaining_token_count - state.frequent_token_count)
    return min(
        remaining_token_count,
        infrequent_token_count + to_int64(index.stripe_max_frequent_tokens[np.uint64(stripe)]),
    )


@compile_inline
def _get_pass_starts(state: ScanState, processed_count: int) -> tuple[int, ...]:
    starts = state.bitmap_starts[processed_count:]
    return starts[0], starts[1], starts[2], starts[3], starts[4], starts[5], starts[6], starts[7]


@compile_inline
def _prefetch_pass(state: ScanState, starts: tuple[int, ...], word: int) -> None:
    for i in range(BITMAPS_PER_PASS):
        prefetch_cache_line(state.bitmaps, starts[i] + word)


@compile_inline
def count_bitmaps(
    index: TokenIndex,
    query: QueryWeights,
    state: ScanState,
    first_stripe: int,
    active_stripes: np.uint64,
) -> tuple[np.uint64, int]:
    """Count bitmap tokens until none remain or few candidates do.

    Return the active stripes and the number of tokens that were not counted.
    """
    bitmap_token_count, processed_count = len(query.scan_tokens) - state.rare_token_count, 0
    while True:
        starts, next_starts = (
            _get_pass_starts(state, processed_count),
            _get_pass_starts(state, processed_count + BITMAPS_PER_PASS),
        )
        processed_count += BITMAPS_PER_PASS
        remaining_token_count = max(0, bitmap_token_count - processed_count)
        plane_count = compute_plane_count(len(query.scan_tokens) - remaining_token_count)
        pending_stripes, active_stripes = active_stripes, np.uint64(0)
        while pending_stripes:
            stripe = count_trailing_zeros(pending_stripes)
            pending_stripes &= pending_stripes - _ONE
            offset, word = (
                stripe * state.plane_count * STRIPE_WORDS,
                (first_stripe + stripe) * STRIPE_WORDS,
            )
            add_eight_bitmaps(state.counters, offset, plane_count, state.bitmaps, starts, word)
            max_remaining = _compute_max_remaining_overlap(
                index, state, first_stripe + stripe, remaining_token_count
            )
            min_count = max(0, state.min_overlaps[np.uint64(stripe)] - max_remaining)
            row_mask = load_stripe(
                state.candidate_mask, stripe * STRIPE_WORDS
            ) & select_rows_with_min_count(state.counters, offset, plane_count, min_count)
            store_stripe(state.candidate_mask, stripe * STRIPE_WORDS, row_mask)
            is_active = has_set_bit(row_mask)  # used arithmetically: a branch would mispredict
            active_stripes |= np.uint64(is_active) << np.uint64(stripe)
            _prefetch_pass(state, next_starts, word * is_active)
        if not remaining_token_count or _has_few_candidates(state, active_stripes):
            return active_stripes, remaining_token_count


@compile_inline
def _has_few_candidates(state: ScanState, active_stripes: np.uint64) -> bool:
    row_count: int = count_set_bits(active_stripes)
    while active_stripes and row_count <= _RERANK_ROW_THRESHOLD:
        row_count -= 1
        for word in range(STRIPE_WORDS):
            row_count += count_set_bits(
                state.candidate_mask[count_trailing_zeros(active_stripes) * STRIPE_WORDS + word]
            )
        active_stripes &= active_stripes - _ONE
    return row_count <= _RERANK_ROW_THRESHOLD


@compile_inline
def collect_candidates(
    state: ScanState, first_stripe: int, active_stripes: np.uint64, candidate_count: int
) -> int:
    """Append the active stripes' candidates to `state.candidates`, and return the new count."""
    while active_stripes:
        stripe = count_trailing_zeros(active_stripes)
        active_stripes &= active_stripes - _ONE
        for word in range(stripe * STRIPE_WORDS, (stripe + 1) * STRIPE_WORDS):
            bits = state.candidate_mask[word]
            while bits:
                state.candidates[candidate_count] = (
                    first_stripe * STRIPE_ROWS + word * 64 + count_trailing_zeros(bits)
                )
                bits &= bits - _ONE
                candidate_count += 1
    return candidate_count
