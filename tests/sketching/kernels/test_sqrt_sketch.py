import numpy as np
import pytest

from congener.fingerprints import Fingerprints
from congener.sketching.kernels.count_sketch import add_count_sketches
from congener.sketching.kernels.hashing import TOKEN_BATCH_SIZE, derive_block_keys
from congener.sketching.kernels.sqrt_sketch import add_sqrt_sketches, estimate_bhattacharyya


@pytest.mark.parametrize(("dim", "num_blocks"), [(64, 4), (101, 3)])
def test_sqrt_sketch_equals_sqrt_weighted_sum_of_feature_sketches(dim, num_blocks):
    block_keys = derive_block_keys(3, num_blocks)
    counts = {2**64 - 1 - feature: feature % 9 + 1 for feature in range(2 * TOKEN_BATCH_SIZE + 5)}
    feature_sketches = np.zeros((len(counts), dim))
    add_count_sketches(
        Fingerprints.from_counts([{feature: 1} for feature in counts]), block_keys, feature_sketches
    )
    out = np.zeros((2, dim))
    add_sqrt_sketches(Fingerprints.from_counts([{}, counts]), block_keys, out)
    assert not out[0].any()
    np.testing.assert_allclose(out[1], np.sqrt(list(counts.values())) @ feature_sketches, atol=1e-9)


def test_estimate_bhattacharyya_returns_cosine():
    first = np.array([[3.0, 4], [0, 0], [np.nan, np.nan]])
    scores = estimate_bhattacharyya(first, np.array([[2.0, 0]]))
    np.testing.assert_allclose(scores, [[0.6], [0], [np.nan]])
