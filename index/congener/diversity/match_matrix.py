"""Which pairs of queries and targets reach a threshold, as a bit matrix, and reductions of it.

The sets are those of `sort_for_join`, so ascending indices have ascending sizes.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from congener.diversity.byte_vectors import add_bytes
from congener.diversity.query_block import (
    LANE_COUNT,
    QueryBlock,
    allocate_block,
    clear_block,
    compute_block_scores,
    fill_block,
    sum_vectors,
)
from congener.diversity.token_sets import Indices, TokenSets
from congener.inverted_index.simd import (
    broadcast_word,
    count_set_bits,
    count_trailing_zeros,
    has_set_bit,
    prefetch_cache_line,
)
from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.jit import compile_inline, compile_kernel, to_int64

MatchMatrix = NDArray[np.uint64]
"""Of shape (block_count, target_count). Bit i of row b is for the query b * LANE_COUNT + i."""

MAX_TILE_TARGETS = 8_192  # their tokens stay in the CPU cache while each block passes over them

# The prefix filter reads this many tokens beyond those that a match may lack.
_PREFIX_EXTENSION = 8
_HIGH_BIT = 128
_BYTE_ONES = 0x0101010101010101
_BYTE_HIGH_BITS = _HIGH_BIT * _BYTE_ONES - 2**64
# Bounds are multiplied by this, so that rounding cannot prune a match.
_ROUNDING_MARGIN = 1 - 1e-12
_PREFETCH_DISTANCE = 8  # in targets
_TOKENS_PER_CACHE_LINE = 16


def iterate_match_tiles(
    sets: TokenSets, queries: Indices, targets: Indices, threshold: float
) -> Iterator[tuple[slice, MatchMatrix]]:
    """Yield each slice of `targets` with its matches among `queries`."""
    # The copies are writable, unlike some unpickled arrays, so one compiled kernel suffices.
    sets, queries, targets = sets.create_readonly_view(), np.array(queries), np.array(targets)
    block, block_count = allocate_block(sets, queries), -(-len(queries) // LANE_COUNT)
    for start in range(0, len(targets), MAX_TILE_TARGETS):
        raise_if_cancelled()
        tile = slice(start, start + MAX_TILE_TARGETS)
        matrix = np.zeros((block_count, len(targets[tile])), np.uint64)
        _match_tile(sets, block, queries, targets[tile], threshold, matrix)
        yield tile, matrix


@compile_kernel
def _match_tile(
    sets: TokenSets,
    block: QueryBlock,
    queries: Indices,
    targets: Indices,
    threshold: float,
    matrix: MatchMatrix,
) -> None:
    offsets, ratio = sets.offsets, _ROUNDING_MARGIN * threshold
    sizes = offsets[targets + 1] - offsets[targets]
    for block_index in range(len(matrix)):
        first = block_index * LANE_COUNT
        smallest, largest = queries[first], queries[min(first + LANE_COUNT, len(queries)) - 1]
        min_size = offsets[smallest + 1] - offsets[smallest]
        max_size = offsets[largest + 1] - offsets[largest]
        # A score is at most the ratio of the two sizes.
        start = np.searchsorted(sizes, to_int64(np.ceil(ratio * min_size)))
        stop = np.searchsorted(sizes, to_int64(min(max_size / ratio, sizes[-1])) + 1)
        if start >= stop:
            continue
        fill_block(block, sets, queries, first)
        size = max_miss_count = -1
        for column in range(np.uint64(start), np.uint64(stop)):
            upcoming = offsets[targets[min(to_int64(column) + _PREFETCH_DISTANCE, len(sizes) - 1)]]
            for line in range(3):
                prefetch_cache_line(sets.tokens, upcoming + line * _TOKENS_PER_CACHE_LINE)
            if sizes[column] != size:
                size = sizes[column]
                min_overlap = ratio * max(size, (size + min_size) / (1 + threshold))
                max_miss_count = size - to_int64(np.ceil(min_overlap))
            if _passes_prefix_filter(block, sets, offsets[targets[column]], size, max_miss_count):
                matrix[block_index, column] = _match_lanes(block, sets, targets[column], threshold)
        clear_block(block, sets, queries, first)


@compile_inline
def _passes_prefix_filter(
    block: QueryBlock, sets: TokenSets, start: int, size: int, max_miss_count: int
) -> bool:
    """Return whether some lane may lack at most `max_miss_count` of a set's rarest tokens."""
    prefix_length = max_miss_count + _PREFIX_EXTENSION
    if prefix_length >= min(_HIGH_BIT, size):
        return True
    # With this bias, a byte's high bit means that its lane has _PREFIX_EXTENSION of the tokens.
    bias = broadcast_word((_HIGH_BIT - _PREFIX_EXTENSION) * _BYTE_ONES)
    total = add_bytes(sum_vectors(block, sets, start, start + prefix_length), bias)
    return has_set_bit(total & broadcast_word(_BYTE_HIGH_BITS))  # type: ignore[no-any-return]


@compile_inline
def _match_lanes(block: QueryBlock, sets: TokenSets, target: int, threshold: float) -> np.uint64:
    compute_block_scores(block, sets, target)
    mask = np.uint64(0)
    for lane in range(len(block.scores)):
        mask |= np.uint64(block.scores[lane] >= threshold) << np.uint64(lane)
    return mask


@compile_kernel
def add_match_counts(
    matrix: MatchMatrix, query_counts: NDArray[np.int64], target_counts: NDArray[np.int64]
) -> None:
    """Add each target's matches to `target_counts`, and each query's to any `query_counts`."""
    for block_index in range(len(matrix)):
        for column in range(matrix.shape[1]):
            mask = matrix[block_index, column]
            if mask:
                target_counts[column] += count_set_bits(mask)
                for lane in range(min(LANE_COUNT, len(query_counts) - block_index * LANE_COUNT)):
                    is_match = to_int64(mask >> np.uint64(lane)) & 1
                    query_counts[np.uint64(block_index * LANE_COUNT + lane)] += is_match


@compile_kernel
def lower_to_matched_ranks(
    matrix: MatchMatrix, query_ranks: Indices, target_ranks: Indices
) -> None:
    """Lower each of `target_ranks` to the lowest of `query_ranks` among its matches."""
    for block_index in range(len(matrix)):
        for column in range(matrix.shape[1]):
            mask = matrix[block_index, column]
            while mask:
                query = block_index * LANE_COUNT + count_trailing_zeros(mask)
                target_ranks[column] = min(target_ranks[column], query_ranks[query])
                mask &= mask - np.uint64(1)


@compile_kernel
def select_independent_set(matrix: MatchMatrix, order: Indices) -> NDArray[np.bool_]:
    """Select each index, in `order`, that matches no selected one. `matrix` is a self-join."""
    is_selected, selected_bits = np.zeros(len(order), np.bool_), np.zeros(len(matrix), np.uint64)
    for index in order:
        matches = np.uint64(0)
        for block_index in range(len(matrix)):
            matches |= matrix[block_index, index] & selected_bits[block_index]
        if not matches:
            is_selected[index] = True
            selected_bits[index // LANE_COUNT] |= np.uint64(1) << np.uint64(index % LANE_COUNT)
    return is_selected
