from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from congener.sketching.kernels.sparse_weights import (
    clear_rows,
    convert_dense_rows,
    find_invalid_rows,
    sum_duplicate_features,
)

MATRIX = np.array([[0, 0], [1, 3], [0, 0.5], [-1, 2], [np.nan, 0], [4, 1], [0, 0]])


def test_convert_dense_rows_keeps_nonzero_entries():
    rows = convert_dense_rows(MATRIX)
    assert rows.offsets.tolist() == [0, 0, 2, 3, 5, 6, 8, 8]
    assert rows.features.tolist() == [0, 1, 1, 0, 1, 0, 0, 1]
    np.testing.assert_array_equal(rows.compute_totals(), MATRIX.sum(axis=1))


def test_invalid_rows_are_detected_and_cleared():
    rows = convert_dense_rows(MATRIX)
    assert find_invalid_rows(rows.offsets, rows.weights, 4.0, True) == [2, 3, 4, 5]
    invalid_rows = find_invalid_rows(rows.offsets, rows.weights, 5.0, False)
    assert clear_rows(rows, invalid_rows).compute_totals().tolist() == [0, 4, 0.5, 0, 0, 5, 0]


@given(st.lists(st.integers(0, 300) | st.integers(0, 2**64 - 1), max_size=60))
def test_duplicate_features_are_summed(features):
    row = sum_duplicate_features(np.array(features, np.uint64), np.ones(len(features)))
    pairs = zip(row.features.tolist(), row.weights.tolist(), strict=True)
    assert sorted(pairs) == sorted(Counter(features).items())
