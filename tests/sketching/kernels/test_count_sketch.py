from hashlib import shake_256

import numpy as np
import pytest

from congener.fingerprints import Fingerprints
from congener.sketching.kernels.count_sketch import add_count_sketches, estimate_tanimoto
from congener.sketching.kernels.hashing import TOKEN_BATCH_SIZE, derive_block_keys

GAMMA = 0x9E3779B97F4A7C15


def mix_bits(value):
    value = (value + GAMMA) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def compute_reference_sketch(counts, dim, num_blocks, seed):
    digest = shake_256(seed.to_bytes(8, "little", signed=True)).digest(16 * num_blocks)
    block_keys = [
        int.from_bytes(digest[offset : offset + 8], "little") for offset in range(0, len(digest), 8)
    ]
    vector = [0] * dim
    for block in range(num_blocks):
        block_start = block * (dim // num_blocks)
        width = dim - block_start if block == num_blocks - 1 else dim // num_blocks
        for feature, count in counts.items():
            for occurrence in range(count):
                token = (mix_bits(feature) + GAMMA * occurrence) % 2**64
                sign = 1 if mix_bits(token ^ block_keys[2 * block + 1]) >> 63 else -1
                vector[block_start + mix_bits(token ^ block_keys[2 * block]) % width] += sign
    return vector


@pytest.mark.parametrize(("dim", "num_blocks", "seed"), [(256, 4, 0), (101, 3, -7), (1, 1, 2**62)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_count_sketch_matches_reference_implementation(dim, num_blocks, seed, dtype):
    fingerprints = [
        {},
        {0: 1, 2**64 - 1: 3},
        {5: TOKEN_BATCH_SIZE},
        {5: 2 * TOKEN_BATCH_SIZE + 1, 6: 2},
        {},
    ]
    out = np.zeros((len(fingerprints), dim), dtype)
    add_count_sketches(
        Fingerprints.from_counts(fingerprints), derive_block_keys(seed, num_blocks), out
    )
    assert out.tolist() == [
        compute_reference_sketch(counts, dim, num_blocks, seed) for counts in fingerprints
    ]


def test_estimate_tanimoto_handles_zero_and_nan_rows():
    first = np.array([[1.0, 1, 0], [0, 0, 0], [np.nan] * 3])
    second = np.array([[1.0, 0, 1], [-1, -1, 0], [0, 0, 0]])
    expected = [[1 / 3, -1 / 3, 0], [0, 0, 0], [np.nan] * 3]
    np.testing.assert_allclose(estimate_tanimoto(first, second), expected)
