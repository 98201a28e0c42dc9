import math

import numpy as np
import pytest

from congener.sketching.kernels.confidence_intervals import (
    compute_bhattacharyya_interval,
    compute_merge_angle_bound,
    widen_interval,
)
from congener.sketching.kernels.hashing import derive_block_keys
from congener.sketching.kernels.sparse_weights import SparseWeights
from congener.sketching.kernels.sqrt_sketch import add_sqrt_sketches

TRIAL_COUNT = 300


@pytest.mark.parametrize(("dim", "num_blocks"), [(256, 4), (256, 1), (257, 2), (2048, 4)])
@pytest.mark.parametrize(
    ("peak_count", "coefficient"), [(1, 0.05), (3, 0.5), (8, 0.98), (200, 0.3)]
)
def test_interval_has_nominal_coverage_for_concentrated_weights(
    dim, num_blocks, peak_count, coefficient
):
    size = 3 * peak_count
    features = np.random.default_rng(0).integers(2**62, size=TRIAL_COUNT * size, dtype=np.uint64)
    sketches = np.zeros((2, TRIAL_COUNT, dim))
    for out, fractions in zip(
        sketches,
        [(coefficient, 1 - coefficient, 0), (coefficient, 0, 1 - coefficient)],
        strict=True,
    ):
        weights = np.tile(np.repeat(fractions, peak_count) / peak_count, TRIAL_COUNT)
        rows = SparseWeights(np.arange(TRIAL_COUNT + 1) * size, features, weights)
        add_sqrt_sketches(rows, derive_block_keys(0, num_blocks), out)
    low, high = np.transpose(
        [
            compute_bhattacharyya_interval(a, b, num_blocks, 0.025)
            for a, b in zip(*sketches, strict=True)
        ]
    )
    assert np.mean((low <= coefficient) & (coefficient <= high)) >= 0.95
    assert np.median(high - low) < (13 if num_blocks == 1 else 6) / math.sqrt(dim)


def test_merge_angle_bound_holds_for_random_weights():
    generator = np.random.default_rng(0)
    assert compute_merge_angle_bound(1) == 0
    for part_count in (2, 3, 10):
        for _ in range(200):
            counts = generator.random((part_count, 4)) ** 8
            summed, pooled = np.sqrt(counts).sum(axis=0), np.sqrt(counts.sum(axis=0))
            cosine = summed @ pooled / np.linalg.norm(summed) / np.linalg.norm(pooled)
            assert cosine >= math.cos(compute_merge_angle_bound(part_count))


def test_widen_interval_rotates_bounds_and_clips_to_unit_interval():
    assert widen_interval((0.5, 0.5), math.pi / 12) == pytest.approx((0.258819, 0.707107), abs=1e-6)
    assert widen_interval((0.1, 0.99), 1.0) == (0, 1)
