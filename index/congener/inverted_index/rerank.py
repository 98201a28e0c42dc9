"""Exact scoring of candidates from the forward index."""

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.arrays import TokenIndex, get_32bit_token, get_32bit_tokens_offset
from congener.inverted_index.query_weights import QueryWeights, get_32bit_token_weight
from congener.inverted_index.simd import prefetch_cache_line
from congener.inverted_index.similarity import Measure, compute_score
from congener.inverted_index.top_k import TopKCollector, collect_hit, get_min_score
from congener.runtime.jit import compile_inline, compile_kernel, to_int64

_PREFETCH_DISTANCE = 8  # in rows
_TOKENS_PER_CACHE_LINE = 32


@compile_inline
def _compute_overlap(index: TokenIndex, query: QueryWeights, position: int) -> int:
    overlap, offset_32bit = 0, get_32bit_tokens_offset(index, position)
    for offset in range(np.uint64(index.row_starts[position]), np.uint64(offset_32bit)):
        overlap += query.weights_16bit[index.row_tokens[offset]]
    for offset in range(offset_32bit, index.row_starts[position + 1], 2):
        overlap += get_32bit_token_weight(query, get_32bit_token(index, offset))
    return overlap


@compile_kernel
def rerank_candidates(
    index: TokenIndex,
    query: QueryWeights,
    measure: Measure,
    positions: NDArray[np.int64],
    collector: TopKCollector,
) -> None:
    """Score the rows at `positions`, and add the competitive ones to `collector`."""
    for i in range(-2 * _PREFETCH_DISTANCE, len(positions)):
        if i + 2 * _PREFETCH_DISTANCE < len(positions):
            prefetch_cache_line(index.row_starts, positions[i + 2 * _PREFETCH_DISTANCE])
            prefetch_cache_line(index.sizes, positions[i + 2 * _PREFETCH_DISTANCE])
        if 0 <= i + _PREFETCH_DISTANCE < len(positions):
            start = index.row_starts[positions[i + _PREFETCH_DISTANCE]]
            for line in range(4):
                prefetch_cache_line(index.row_tokens, start + line * _TOKENS_PER_CACHE_LINE)
        if i >= 0:
            position = positions[i]
            size = to_int64(index.sizes[position])
            overlap = _compute_overlap(index, query, position)
            score = compute_score(measure, overlap * query.weight_unit, query.size, size)
            if overlap and score >= get_min_score(collector):
                collect_hit(collector, score, index.rows[position], position)
