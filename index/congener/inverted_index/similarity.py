"""Similarity scores, and the upper bounds that dynamic pruning uses."""

import math
from typing import NamedTuple

from congener.runtime.jit import compile_inline

# Bounds are compared with min_score times this, so that rounding cannot prune a hit.
_ROUNDING_MARGIN = 1 - 1e-12


class Measure(NamedTuple):
    """The Tversky index with weights `alpha` and `beta`, or the Bhattacharyya coefficient."""

    alpha: float
    beta: float
    bhattacharyya: bool = False


TANIMOTO = Measure(1.0, 1.0)
DICE = Measure(0.5, 0.5)
BHATTACHARYYA = Measure(0.0, 0.0, bhattacharyya=True)


@compile_inline
def compute_score(measure: Measure, overlap: float, query_size: int, row_size: int) -> float:
    """Return the score. `overlap` is the shared token count, or Σ sqrt(x y) for Bhattacharyya."""
    if measure.bhattacharyya:
        return min(1.0, overlap / math.sqrt(float(query_size) * row_size))
    query_only, row_only = query_size - overlap, row_size - overlap
    return overlap / (overlap + measure.alpha * query_only + measure.beta * row_only)


@compile_inline
def compute_score_upper_bound(
    measure: Measure, match_count: int, query_size: int, row_size: int
) -> float:
    """Return the highest score of a row that contains `match_count` of the query's scan tokens.

    For Bhattacharyya, `match_count` is the sum of the query's counts over shared features, and the
    bound follows from Cauchy-Schwarz. Otherwise it is the overlap, and the bound is the score.
    """
    if measure.bhattacharyya:
        return math.sqrt(match_count / query_size)
    return compute_score(measure, match_count, query_size, row_size)


@compile_inline
def is_competitive(upper_bound: float, min_score: float) -> bool:
    """Return whether a score of `upper_bound` could reach `min_score`."""
    return upper_bound >= min_score * _ROUNDING_MARGIN


@compile_inline
def compute_min_overlap(
    measure: Measure, min_score: float, max_overlap: int, query_size: int, row_size: int
) -> int:
    """Return the lowest competitive overlap for sizes >= `row_size`, or `max_overlap` + 1."""
    # Binary search on the score itself: an inverted formula could round differently.
    low, high = 1, max_overlap + 1
    while low < high:
        middle = (low + high) >> 1
        if is_competitive(
            compute_score_upper_bound(measure, middle, query_size, max(row_size, middle)), min_score
        ):
            high = middle
        else:
            low = middle + 1
    return low
