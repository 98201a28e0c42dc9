"""Translating a query fingerprint to the token ids and weights of one index."""

import math
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.arrays import (
    TOKEN_16BIT_LIMIT,
    TokenIndex,
    compute_bucket,
    find_lower_bound,
    get_first_token_offset,
)
from congener.inverted_index.simd import prefetch_cache_line
from congener.inverted_index.similarity import Measure
from congener.runtime.jit import compile_inline, compile_kernel, to_int64


class QueryWeights(NamedTuple):
    """A row's overlap with the query is the sum of its tokens' weights, times `weight_unit`."""

    size: int
    scan_tokens: NDArray[np.int64]  # token ids that the exact scan counts, rarest first
    weighted_tokens: NDArray[np.int64]  # token ids that have a weight, ascending
    weights: NDArray[np.int64]  # parallel to weighted_tokens
    weights_16bit: NDArray[np.int64]  # (TOKEN_16BIT_LIMIT,): the weights by token id
    # (TOKEN_16BIT_LIMIT,), by a 32-bit id's low half: its index in weighted_tokens + 1, 0 if
    # absent, or -1 on a collision
    slots_32bit: NDArray[np.int32]
    weight_unit: float
    frequent_token_count: int  # among scan_tokens


class ScratchBuffers(NamedTuple):
    """Per-thread arrays that are too large to allocate per query. All zero between queries."""

    weights_16bit: NDArray[np.int64]  # (TOKEN_16BIT_LIMIT,)
    slots_32bit: NDArray[np.int32]  # (TOKEN_16BIT_LIMIT,)
    match_counts: NDArray[np.uint8]  # (row_count,): by position


class _ThreadBuffers(threading.local):
    def __init__(self) -> None:
        self.buffers = ScratchBuffers(
            np.zeros(TOKEN_16BIT_LIMIT, np.int64),
            np.zeros(TOKEN_16BIT_LIMIT, np.int32),
            np.zeros(0, np.uint8),
        )


_thread_local = _ThreadBuffers()


def get_scratch_buffers(row_count: int) -> ScratchBuffers:
    """Return the calling thread's buffers, sized for at least `row_count` rows."""
    if len(_thread_local.buffers.match_counts) < row_count:
        _thread_local.buffers = _thread_local.buffers._replace(
            match_counts=np.zeros(row_count, np.uint8)
        )
    return _thread_local.buffers


@compile_inline
def _find_token_ranges(
    index: TokenIndex,
    features: NDArray[np.uint64],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
) -> None:
    """Write each feature's range in `occurrence_tokens`, which is empty for an unknown feature."""
    # Each lookup step runs for all features before the next, so that cache misses overlap.
    for i in range(len(features)):
        starts[i] = compute_bucket(features[i], len(index.bucket_starts) - 1)
        prefetch_cache_line(index.bucket_starts, starts[i])
    for i in range(len(features)):
        bucket = starts[i]
        starts[i], ends[i] = index.bucket_starts[bucket], index.bucket_starts[bucket + 1]
        prefetch_cache_line(index.features, starts[i])
        prefetch_cache_line(index.occurrence_starts, starts[i])
    for i in range(len(features)):
        start = end = 0
        for offset in range(starts[i], ends[i]):
            if index.features[offset] == features[i]:
                start, end = (
                    get_first_token_offset(index, offset),
                    get_first_token_offset(index, offset + 1),
                )
        starts[i], ends[i] = start, end
        prefetch_cache_line(index.occurrence_tokens, start)


@compile_kernel
def begin_query(
    index: TokenIndex,
    features: NDArray[np.uint64],
    counts: NDArray[np.uint32],
    measure: Measure,
    buffers: ScratchBuffers,
) -> QueryWeights:
    """Look up the query's tokens and write their weights to `buffers`. Call `end_query` after."""
    starts, ends = np.empty(len(features), np.int64), np.empty(len(features), np.int64)
    _find_token_ranges(index, features, starts, ends)
    size = known_token_count = token_count = 0
    for i in range(len(features)):
        if not measure.bhattacharyya:
            ends[i] = min(ends[i], starts[i] + counts[i])
        size += counts[i]
        token_count += ends[i] - starts[i]
        known_token_count += counts[i] * (ends[i] > starts[i])

    weighted_tokens = np.empty(token_count, np.int64)
    offset = 0
    for i in range(len(features)):
        for occurrence in range(starts[i], ends[i]):
            weighted_tokens[offset] = index.occurrence_tokens[occurrence]
            prefetch_cache_line(index.posting_starts, weighted_tokens[offset])
            offset += 1
    weights, weight_unit = np.ones(token_count, np.int64), 1.0
    if measure.bhattacharyya:
        # Fixed point makes a sum independent of its order, so equal compounds tie exactly.
        weight_unit = 2.0 ** (math.frexp(size)[1] // 2 - 46)
        scan_tokens = np.empty(known_token_count, np.int64)
        _compute_sqrt_weights(index, counts, starts, ends, weight_unit, weights, scan_tokens)
        scan_tokens.sort()
        order = np.argsort(weighted_tokens)
        weighted_tokens, weights = weighted_tokens[order], weights[order]
    else:
        weighted_tokens.sort()
        scan_tokens = weighted_tokens
    weights_16bit, slots_32bit, _ = buffers
    for offset, token in enumerate(weighted_tokens):
        if token < TOKEN_16BIT_LIMIT:
            weights_16bit[token] = weights[offset]
        else:
            low_half = token % TOKEN_16BIT_LIMIT
            slots_32bit[low_half] = -1 if slots_32bit[low_half] else offset + 1
    frequent_token_count = find_lower_bound(
        scan_tokens, 0, len(scan_tokens), index.frequent_token_count[0]
    )
    return QueryWeights(
        size,
        scan_tokens[::-1].copy(),
        weighted_tokens,
        weights,
        weights_16bit,
        slots_32bit,
        weight_unit,
        frequent_token_count,
    )


@compile_inline
def get_32bit_token_weight(query: QueryWeights, token: int) -> int:
    """Return the weight of a 32-bit token id, or 0 if the query does not contain it."""
    slot = to_int64(query.slots_32bit[np.uint64(token) % np.uint64(TOKEN_16BIT_LIMIT)])
    if not slot:
        return 0
    offset = slot - 1
    if slot < 0:
        offset = find_lower_bound(query.weighted_tokens, 0, len(query.weighted_tokens) - 1, token)
    return to_int64(query.weights[offset]) if query.weighted_tokens[offset] == token else 0


@compile_inline
def _compute_sqrt_weights(
    index: TokenIndex,
    counts: NDArray[np.uint32],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    weight_unit: float,
    weights: NDArray[np.int64],
    scan_tokens: NDArray[np.int64],
) -> None:
    """Weight a feature's tokens so that the first y sum to sqrt(x * y), for query count x."""
    weight_count = scan_token_count = 0
    for i in range(len(counts)):
        previous_sum = 0
        for occurrence in range(ends[i] - starts[i]):
            prefix_sum = round(math.sqrt(float(counts[i]) * (occurrence + 1)) / weight_unit)
            weights[weight_count] = prefix_sum - previous_sum
            previous_sum = prefix_sum
            weight_count += 1
        for _ in range(counts[i] * (ends[i] > starts[i])):
            scan_tokens[scan_token_count] = index.occurrence_tokens[starts[i]]
            scan_token_count += 1


@compile_inline
def end_query(query: QueryWeights) -> None:
    """Reset the buffer entries that `begin_query` wrote."""
    for token in query.weighted_tokens:
        if token < TOKEN_16BIT_LIMIT:
            query.weights_16bit[token] = 0
        else:
            query.slots_32bit[token % TOKEN_16BIT_LIMIT] = 0
