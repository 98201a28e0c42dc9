"""Confidence intervals for a Bhattacharyya estimate, computed from the two sketches alone."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

_ROUNDING_MARGIN = 1e-12


def compute_bhattacharyya_interval(
    first: NDArray[np.float64],
    second: NDArray[np.float64],
    num_blocks: int,
    tail_probability: float,
) -> tuple[float, float]:
    """Return (low, high) for two sketches of shape (dim,).

    Each bound fails with probability at most `tail_probability`. The interval is symmetric in
    atanh(cosine), the Fisher transform, whose variance does not depend on the similarity.
    """
    block_starts = np.arange(num_blocks) * (len(first) // num_blocks)
    block_sums = np.add.reduceat(
        [first * second, first * first, second * second], block_starts, axis=1
    )
    total_sums = block_sums.sum(axis=1, keepdims=True)
    standard_error = math.sqrt(2 / len(first))
    if num_blocks == 1:
        # One block gives no variance estimate, so only Chebyshev's inequality applies.
        margin = standard_error / math.sqrt(2 * tail_probability)
    else:
        # A hash collision of two heavy features gives a non-normal error that is confined to one
        # block, which the jackknife over blocks detects.
        jackknife_error = math.sqrt(
            (num_blocks - 1) * _compute_fisher_transform(total_sums - block_sums).var()
        )
        margin = -NormalDist().inv_cdf(tail_probability) * max(standard_error, jackknife_error)
    center = _compute_fisher_transform(total_sums).item()
    low = math.tanh(center - margin) - 2 * _ROUNDING_MARGIN
    # The coefficient is nonnegative, so a negative estimate is treated as 0.
    high = math.tanh(max(center, 0) + margin) + 2 * _ROUNDING_MARGIN
    return max(low, 0.0), min(high, 1.0)


def compute_merge_angle_bound(part_count: int) -> float:
    """Bound the angle in radians between a sum of square-root vectors and sqrt(summed weights).

    In each feature, the sum is 1 to sqrt(`part_count`) times too large. Kantorovich's inequality
    converts that range to an angle.
    """
    return math.acos(2 * part_count**0.25 / (1 + math.sqrt(part_count)))


def widen_interval(interval: tuple[float, float], angle: float) -> tuple[float, float]:
    """Widen an interval for a cosine, to allow for a rotation by up to `angle` radians."""
    low, high = map(math.acos, interval)
    return max(math.cos(min(low + angle, math.pi)), 0.0), math.cos(max(high - angle, 0))


def _compute_fisher_transform(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return atanh(cosine) for each column of (inner product, squared norm, squared norm)."""
    norm_products = np.sqrt(sums[1] * sums[2])
    cosines = np.divide(
        sums[0], norm_products, out=np.zeros_like(norm_products), where=norm_products > 0
    )
    return np.asarray(np.arctanh(cosines.clip(_ROUNDING_MARGIN - 1, 1 - _ROUNDING_MARGIN)))
