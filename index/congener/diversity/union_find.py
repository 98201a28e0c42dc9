"""A disjoint-set forest, as an array of parents. A root is the lowest index of its tree."""

import numpy as np

from congener.diversity.match_matrix import MatchMatrix
from congener.diversity.query_block import LANE_COUNT
from congener.diversity.token_sets import Indices
from congener.inverted_index.simd import count_trailing_zeros
from congener.runtime.jit import compile_inline, compile_kernel


@compile_inline
def _find_root(parents: Indices, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@compile_inline
def _merge_trees(parents: Indices, first: int, second: int) -> None:
    if parents[first] != parents[second]:
        first, second = _find_root(parents, first), _find_root(parents, second)
        parents[max(first, second)] = min(first, second)


@compile_kernel
def merge_pairs(parents: Indices, firsts: Indices, seconds: Indices) -> None:
    """Merge the tree of each of `firsts` with that of the same entry of `seconds`."""
    for i in range(len(firsts)):
        _merge_trees(parents, firsts[i], seconds[i])


@compile_kernel
def merge_matches(
    parents: Indices, matrix: MatchMatrix, first_query: int, first_target: int
) -> None:
    """Merge the trees of each match, among consecutive queries and consecutive targets."""
    for block_index in range(len(matrix)):
        for column in range(matrix.shape[1]):
            mask = matrix[block_index, column]
            while mask:
                query = first_query + block_index * LANE_COUNT + count_trailing_zeros(mask)
                _merge_trees(parents, query, first_target + column)
                mask &= mask - np.uint64(1)


@compile_kernel
def compress_paths(parents: Indices) -> None:
    """Replace each parent with its root."""
    for index in range(len(parents)):
        parents[index] = parents[parents[index]]
