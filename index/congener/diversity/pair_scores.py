"""Scoring one token set against others, one at a time."""

import numpy as np
from numpy.typing import NDArray

from congener.diversity.token_sets import Indices, TokenSets
from congener.runtime.jit import compile_inline, compile_kernel


@compile_inline
def mark_tokens(sets: TokenSets, query: int, marks: NDArray[np.uint8], value: int) -> None:
    """Set `marks[token]` to `value` for each token of the set `query`."""
    for offset in range(np.uint64(sets.offsets[query]), np.uint64(sets.offsets[query + 1])):
        marks[sets.tokens[offset]] = value


@compile_inline
def compute_pair_score(sets: TokenSets, query: int, marks: NDArray[np.uint8], target: int) -> float:
    """Return the score of `target` against `query`, whose tokens have the mark 1."""
    start, stop, overlap = sets.offsets[target], sets.offsets[target + 1], 0
    for offset in range(np.uint64(start), np.uint64(stop)):
        overlap += marks[sets.tokens[offset]]
    union_size = sets.offsets[query + 1] - sets.offsets[query] + stop - start - overlap
    return overlap / union_size if overlap else 0.0


@compile_kernel
def score_pairs(sets: TokenSets, queries: Indices, targets: Indices) -> NDArray[np.float64]:
    """Return the score of each of `queries` against the target at the same index."""
    marks, scores = np.zeros(sets.vocabulary_size, np.uint8), np.ones(len(queries))
    for i, query in enumerate(queries):
        if query != targets[i]:
            mark_tokens(sets, query, marks, 1)
            scores[i] = compute_pair_score(sets, query, marks, targets[i])
            mark_tokens(sets, query, marks, 0)
    return scores
