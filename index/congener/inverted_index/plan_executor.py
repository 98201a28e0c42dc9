"""Running a search plan for a batch of queries, in one kernel call that releases the GIL."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.inverted_index.arrays import TokenIndex
from congener.inverted_index.bit_sliced_counters import Words
from congener.inverted_index.pruned_scan import scan_with_pruning
from congener.inverted_index.query_weights import ScratchBuffers, begin_query, end_query
from congener.inverted_index.rare_token_candidates import CandidateBudget, select_candidates
from congener.inverted_index.rerank import rerank_candidates
from congener.inverted_index.similarity import Measure
from congener.inverted_index.top_k import BatchCollector, get_query_collector
from congener.runtime.jit import compile_inline, compile_kernel


class SearchPlan(NamedTuple):
    """The candidates to rerank, and whether an exact scan of the other rows follows."""

    candidates: NDArray[np.int64]  # (query_count or 1, n): positions, padded with -1
    budget: CandidateBudget
    run_exact_scan: bool


@compile_kernel
def execute_plan(
    index: TokenIndex,
    queries: Fingerprints,
    measure: Measure,
    plan: SearchPlan,
    allowed_rows: Words,
    batch_collector: BatchCollector,
    library_index: int,
    payloads: NDArray[np.uint32],
    buffers: ScratchBuffers,
) -> None:
    """Rerank each query's candidates among `allowed_rows`, then scan the rest if planned."""
    unscored_rows = allowed_rows.copy()
    candidates = np.empty(plan.candidates.shape[1] + plan.budget.max_candidates, np.int64)
    for query_index in range(len(queries.offsets) - 1):
        entries = slice(queries.offsets[query_index], queries.offsets[query_index + 1])
        features, counts = queries.features[entries], queries.counts[entries]
        query = begin_query(index, features, counts, measure, buffers)
        collector = get_query_collector(batch_collector, query_index, library_index, payloads)
        candidate_count = _add_candidates(
            plan.candidates[query_index % len(plan.candidates)], unscored_rows, candidates, 0
        )
        if len(query.scan_tokens):
            if plan.budget.max_candidates:
                selected = select_candidates(
                    index, query, measure, plan.budget, buffers.match_counts
                )
                candidate_count = _add_candidates(
                    selected, unscored_rows, candidates, candidate_count
                )
            rerank_candidates(index, query, measure, candidates[:candidate_count], collector)
            if plan.run_exact_scan:
                scan_with_pruning(index, query, measure, unscored_rows, collector)
        for position in candidates[:candidate_count]:
            unscored_rows[position >> 6] = allowed_rows[position >> 6]
        end_query(query)


@compile_inline
def _add_candidates(
    positions: NDArray[np.int64],
    unscored_rows: Words,
    candidates: NDArray[np.int64],
    candidate_count: int,
) -> int:
    """Move `positions` from `unscored_rows` to `candidates`, and return the new candidate count."""
    for position in positions:
        bit = np.uint64(1) << np.uint64(position & 63)
        if position >= 0 and unscored_rows[position >> 6] & bit:
            unscored_rows[position >> 6] ^= bit
            candidates[candidate_count] = position
            candidate_count += 1
    return candidate_count
