"""Exact top-k retrieval with dynamic pruning.

Blocks of rows are visited in descending order of their score upper bound, outward from the query's
size, until that bound is below the minimum competitive score.
"""

import numpy as np

from congener.inverted_index.arrays import TokenIndex, find_lower_bound
from congener.inverted_index.bit_sliced_counters import Words, get_count, select_rows_with_min_count
from congener.inverted_index.bitmap_scan import collect_candidates, count_bitmaps, initialize_block
from congener.inverted_index.posting_scan import count_postings, seek_postings
from congener.inverted_index.query_weights import QueryWeights
from congener.inverted_index.rerank import rerank_candidates
from congener.inverted_index.scan_state import (
    BLOCK_STRIPES,
    RERANK_BATCH_SIZE,
    ScanState,
    create_scan_state,
)
from congener.inverted_index.simd import (
    STRIPE_ROWS,
    STRIPE_WORDS,
    count_trailing_zeros,
    load_stripe,
    store_stripe,
)
from congener.inverted_index.similarity import (
    Measure,
    compute_min_overlap,
    compute_score,
    compute_score_upper_bound,
    is_competitive,
)
from congener.inverted_index.top_k import TopKCollector, collect_hit, get_min_score
from congener.runtime.jit import compile_inline, compile_kernel, to_int64


@compile_kernel
def scan_with_pruning(
    index: TokenIndex,
    query: QueryWeights,
    measure: Measure,
    unscored_rows: Words,
    collector: TopKCollector,
) -> None:
    """Add every competitive row of the bitmap `unscored_rows` to `collector`."""
    stripe_count = len(index.stripe_sizes)
    upper = lower = find_lower_bound(
        index.stripe_sizes[:, 1], 0, stripe_count, len(query.scan_tokens)
    )
    state = create_scan_state(index, query, measure)
    seek_postings(index, query, state, upper * STRIPE_ROWS)
    candidate_count = 0  # candidates that are not yet reranked
    while upper < stripe_count or lower > 0:
        next_upper, next_lower = (
            min(stripe_count, upper + BLOCK_STRIPES),
            max(0, lower - BLOCK_STRIPES),
        )
        upper_max_score = _compute_block_max_score(index, query, measure, upper, next_upper)
        lower_max_score = _compute_block_max_score(index, query, measure, next_lower, lower)
        if not is_competitive(max(upper_max_score, lower_max_score), get_min_score(collector)):
            break  # the bound only decreases with distance from the query's size
        is_descending = lower_max_score > upper_max_score
        first_stripe, end_stripe = (next_lower, lower) if is_descending else (upper, next_upper)
        upper, lower = (upper, next_lower) if is_descending else (next_upper, lower)

        count_postings(
            index, query, state, first_stripe * STRIPE_ROWS, end_stripe * STRIPE_ROWS, is_descending
        )
        active_stripes = initialize_block(
            index,
            query,
            measure,
            state,
            get_min_score(collector),
            unscored_rows,
            first_stripe,
            end_stripe,
        )
        active_stripes, remaining_token_count = count_bitmaps(
            index, query, state, first_stripe, active_stripes
        )
        if remaining_token_count or measure.bhattacharyya:
            candidate_count = collect_candidates(
                state, first_stripe, active_stripes, candidate_count
            )
        else:
            _collect_hits_from_counters(
                index,
                query,
                measure,
                state,
                first_stripe,
                active_stripes,
                candidate_count,
                collector,
            )
        if candidate_count >= RERANK_BATCH_SIZE:
            rerank_candidates(index, query, measure, state.candidates[:candidate_count], collector)
            candidate_count = 0
    rerank_candidates(index, query, measure, state.candidates[:candidate_count], collector)


@compile_inline
def _compute_block_max_score(
    index: TokenIndex, query: QueryWeights, measure: Measure, first_stripe: int, end_stripe: int
) -> float:
    """Return the stripes' score upper bound from row sizes alone, or -1 if no row can match."""
    if first_stripe == end_stripe:
        return -1.0
    min_size, max_size = index.stripe_sizes[first_stripe, 0], index.stripe_sizes[end_stripe - 1, 1]
    max_overlap = (
        len(query.scan_tokens) if measure.bhattacharyya else min(len(query.scan_tokens), max_size)
    )
    return (
        compute_score_upper_bound(measure, max_overlap, query.size, max(max_overlap, min_size))
        if max_overlap
        else -1.0
    )


@compile_inline
def _collect_hits_from_counters(
    index: TokenIndex,
    query: QueryWeights,
    measure: Measure,
    state: ScanState,
    first_stripe: int,
    active_stripes: np.uint64,
    candidate_count: int,
    collector: TopKCollector,
) -> None:
    """Score candidates from their counters, which are exact once every token is counted."""
    while active_stripes:
        stripe = count_trailing_zeros(active_stripes)
        active_stripes &= active_stripes - np.uint64(1)
        offset, min_size = (
            stripe * state.plane_count * STRIPE_WORDS,
            index.stripe_sizes[first_stripe + stripe, 0],
        )
        min_overlap = compute_min_overlap(
            measure, get_min_score(collector), len(query.scan_tokens), query.size, min_size
        )
        if min_overlap > len(query.scan_tokens):  # min_score has increased since initialize_block
            continue
        row_mask = load_stripe(state.candidate_mask, stripe * STRIPE_WORDS)
        row_mask = row_mask & select_rows_with_min_count(
            state.counters, offset, state.plane_count, min_overlap
        )
        store_stripe(state.candidate_mask, stripe * STRIPE_WORDS, row_mask)
        candidate_end = collect_candidates(
            state, first_stripe, np.uint64(1) << np.uint64(stripe), candidate_count
        )
        for position in state.candidates[candidate_count:candidate_end]:
            has_uniform_size = min_size == index.stripe_sizes[first_stripe + stripe, 1]
            size = min_size if has_uniform_size else to_int64(index.sizes[position])
            overlap = get_count(state.counters, offset, state.plane_count, position % STRIPE_ROWS)
            score = compute_score(measure, float(overlap), query.size, size)
            if score >= get_min_score(collector):
                collect_hit(collector, score, index.rows[position], position)
