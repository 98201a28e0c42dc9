"""Candidate generation from the posting lists of the query's rarest tokens.

It complements ANN search: a sketch approximates the whole fingerprint, while a rare token matches
one substructure exactly. Each retrieves neighbors that the other misses.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.arrays import TokenIndex, get_posting
from congener.inverted_index.bit_sliced_counters import MatchCounts
from congener.inverted_index.query_weights import QueryWeights
from congener.inverted_index.simd import STRIPE_ROWS, prefetch_cache_line
from congener.inverted_index.similarity import Measure, compute_score
from congener.runtime.jit import compile_inline, compile_kernel, to_int64

_MAX_LISTS = 255  # a match count must fit a uint8
_SCORE_BUCKET_COUNT = 256
# Assumed overlap fractions of a row's frequent and other tokens when match_fraction is 0.
_FREQUENT_OVERLAP_PRIOR, _INFREQUENT_OVERLAP_PRIOR = 0.8, 0.15


class CandidateBudget(NamedTuple):
    """Limits on the postings read and the candidates returned, per query."""

    max_postings: int
    max_candidates: int


EMPTY_CANDIDATE_BUDGET = CandidateBudget(0, 0)


@compile_kernel
def select_candidates(
    index: TokenIndex,
    query: QueryWeights,
    measure: Measure,
    budget: CandidateBudget,
    match_counts: MatchCounts,
) -> NDArray[np.int64]:
    """Return the positions with the highest estimated scores, in no particular order.

    `match_counts` has one entry per position, and is all zero before and after the call.
    """
    candidates = np.empty(budget.max_postings + 1, np.int64)
    list_count, matched_row_count = _count_matches(
        index, query, budget.max_postings, match_counts, candidates
    )
    fraction_per_match = 1 / list_count
    score_buckets, bucket_sizes = (
        np.empty(matched_row_count, np.uint8),
        np.zeros(_SCORE_BUCKET_COUNT, np.int64),
    )
    for i in range(matched_row_count):
        position = np.uint64(candidates[i])
        estimated_score = _estimate_score(
            index, query, measure, position, match_counts[position] * fraction_per_match
        )
        score_buckets[i], match_counts[position] = estimated_score * (_SCORE_BUCKET_COUNT - 1), 0
        bucket_sizes[score_buckets[i]] += 1

    min_bucket, remaining_capacity = _SCORE_BUCKET_COUNT - 1, budget.max_candidates
    while min_bucket and bucket_sizes[min_bucket] < remaining_capacity:
        min_bucket, remaining_capacity = (
            min_bucket - 1,
            remaining_capacity - bucket_sizes[min_bucket],
        )
    selected_count = 0
    for i in range(matched_row_count):
        if score_buckets[i] > min_bucket or (score_buckets[i] == min_bucket and remaining_capacity):
            remaining_capacity -= score_buckets[i] == min_bucket
            candidates[selected_count] = candidates[i]
            selected_count += 1
    return candidates[:selected_count]


@compile_inline
def _estimate_score(
    index: TokenIndex,
    query: QueryWeights,
    measure: Measure,
    position: np.uint64,
    match_fraction: float,
) -> float:
    """Estimate a row's score from its stripe's statistics, without reading the row's tokens.

    `match_fraction` is the fraction of the posting lists read that contain the row.
    """
    stripe = position // np.uint64(STRIPE_ROWS)
    size, frequent_token_count = (
        index.stripe_sizes[stripe, 1],
        index.stripe_max_frequent_tokens[stripe],
    )
    overlap = min(frequent_token_count, query.frequent_token_count) * (
        _FREQUENT_OVERLAP_PRIOR + (1 - _FREQUENT_OVERLAP_PRIOR) * match_fraction
    )
    infrequent_token_count = min(
        size - frequent_token_count, query.size - query.frequent_token_count
    )
    overlap += infrequent_token_count * (
        _INFREQUENT_OVERLAP_PRIOR + (1 - _INFREQUENT_OVERLAP_PRIOR) * match_fraction
    )
    return compute_score(measure, overlap, query.size, size)


@compile_inline
def _count_matches(
    index: TokenIndex,
    query: QueryWeights,
    remaining_postings: int,
    match_counts: MatchCounts,
    candidates: NDArray[np.int64],
) -> tuple[int, int]:
    """Count the shortest posting lists. Return the numbers of lists and of distinct rows."""
    list_count = matched_row_count = 0
    for token in query.scan_tokens[:_MAX_LISTS]:
        start, end = (
            to_int64(index.posting_starts[token]),
            to_int64(index.posting_starts[token + 1]),
        )
        remaining_postings -= end - start
        if start == end or remaining_postings < 0:
            break
        prefetch_cache_line(index.postings, start)
        list_count += 1
    for token in query.scan_tokens[:list_count]:
        for offset in range(index.posting_starts[token], index.posting_starts[token + 1]):
            candidates[np.uint64(matched_row_count)] = position = get_posting(index, offset)
            matched_row_count += not match_counts[np.uint64(position)]
            match_counts[np.uint64(position)] += 1
    return list_count, matched_row_count
