import numpy as np
import pytest

from congener.inverted_index.bitset import Bitset


@pytest.mark.parametrize("size", [0, 1, 64, 700])
def test_position_operations_equal_boolean_indexing(size):
    random = np.random.default_rng(size)
    mask, order = random.random(size) < 0.4, random.permutation(size)
    expected = np.flatnonzero(mask)
    bitset = Bitset.from_positions(np.tile(expected, 2), size)
    assert bitset.row_count == len(expected)
    assert bitset.words.tolist() == Bitset.from_mask(mask).words.tolist()
    assert bitset.test_positions(order).tolist() == mask[order].tolist()
    assert bitset.permute(order).list_positions().tolist() == np.flatnonzero(mask[order]).tolist()
    for start, stop in (0, size), (3, 3), (5, 64), (63, 130), (128, 9999):
        in_range = expected[(expected >= start) & (expected < stop)]
        assert bitset.list_positions(start, stop).tolist() == in_range.tolist()
