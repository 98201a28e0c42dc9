"""Query planning: which stages a search runs in one index, and how many candidates each gets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from congener.fingerprints import Fingerprints
from congener.inverted_index.ann_candidates import MIN_ANN_ROWS, AnnIndex
from congener.inverted_index.arrays import TokenIndex
from congener.inverted_index.bitset import Bitset
from congener.inverted_index.plan_executor import SearchPlan
from congener.inverted_index.rare_token_candidates import EMPTY_CANDIDATE_BUDGET, CandidateBudget
from congener.inverted_index.similarity import Measure
from congener.inverted_index.top_k import BatchCollector

_SKIP_ANN_MIN_SCORE = 0.3  # ANN candidates would give about this minimum score
_SELECTIVE_FILTER_RATIO = 512  # rerank all allowed rows if at most 1 in this many
_MAX_RARE_TOKEN_K = 256  # above this, too few rows share a rare token to raise min_score
# With a larger k or fewer tokens, an exact scan costs no more than a high-recall ANN search.
_MAX_APPROXIMATE_K, _MIN_APPROXIMATE_TOKENS = 50, 50_000_000
_POSTINGS_PER_PROBE = 2000
_TOKENS_PER_PROBE = 4000  # total size of the rare-token candidates to rerank
_MAX_ANN_SEEDS = 10  # ANN candidates added to the rare-token candidates
_NO_POSITIONS = np.empty((1, 0), np.int64)
_EXACT_SCAN_PLAN = SearchPlan(_NO_POSITIONS, EMPTY_CANDIDATE_BUDGET, run_exact_scan=True)


class SearchParameters(NamedTuple):
    """The similarity measure, and the settings of approximate search."""

    measure: Measure
    approximate: bool = False
    probes: int | None = None


def choose_plan(
    index: TokenIndex,
    get_ann_index: Callable[[bool], AnnIndex],
    queries: Fingerprints,
    parameters: SearchParameters,
    allowed: Bitset,
    collector: BatchCollector,
) -> SearchPlan:
    """Return the cheapest plan for `queries`, with its ANN candidates already retrieved."""
    row_count, k = len(index.rows), collector.heaps.shape[1]
    if allowed.row_count * _SELECTIVE_FILTER_RATIO <= row_count:
        return SearchPlan(
            allowed.list_positions()[np.newaxis], EMPTY_CANDIDATE_BUDGET, run_exact_scan=False
        )
    if row_count < MIN_ANN_ROWS or 2 * allowed.row_count < row_count:
        return _EXACT_SCAN_PLAN
    if parameters.approximate and _can_skip_exact_scan(index, parameters, k):
        ann_index = get_ann_index(parameters.measure.bhattacharyya)
        return _create_approximate_plan(index, ann_index, queries, parameters.probes, k)
    # The candidates only provide the initial minimum competitive score for the exact scan.
    budget = (
        CandidateBudget(700 + 30 * k, 15 + 3 * k // 2)
        if k <= _MAX_RARE_TOKEN_K
        else EMPTY_CANDIDATE_BUDGET
    )
    if min(collector.min_scores.tolist()) >= _SKIP_ANN_MIN_SCORE:
        return SearchPlan(_NO_POSITIONS, budget, run_exact_scan=True)
    ann_index, candidate_count = (
        get_ann_index(False),
        min(k, _MAX_ANN_SEEDS) if budget.max_candidates else k,
    )
    candidates = ann_index.find_nearest(
        queries, candidate_count, 1 + 4 * candidate_count // ann_index.list_count
    )
    return SearchPlan(candidates, budget, run_exact_scan=True)


def _can_skip_exact_scan(index: TokenIndex, parameters: SearchParameters, k: int) -> bool:
    if parameters.probes:
        return k <= _MAX_RARE_TOKEN_K
    return k <= _MAX_APPROXIMATE_K and len(index.row_tokens) >= _MIN_APPROXIMATE_TOKENS


def _create_approximate_plan(
    index: TokenIndex, ann_index: AnnIndex, queries: Fingerprints, probes: int | None, k: int
) -> SearchPlan:
    row_count = len(index.rows)
    probes = min(probes or ann_index.default_probes * max(1, k // 10), ann_index.list_count)
    max_candidates = 2 * k + _TOKENS_PER_PROBE * probes * row_count // (1 + len(index.row_tokens))
    budget = CandidateBudget(
        min(_POSTINGS_PER_PROBE * probes, row_count), min(max_candidates, row_count)
    )
    return SearchPlan(
        ann_index.find_nearest(queries, 2 * k + 10 * probes, probes), budget, run_exact_scan=False
    )
