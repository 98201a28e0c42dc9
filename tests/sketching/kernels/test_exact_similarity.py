import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from congener.fingerprints import Fingerprints
from congener.sketching.kernels.exact_similarity import (
    compute_exact_metrics,
    compute_exact_tanimoto,
    fold_fingerprints,
)
from congener.sketching.kernels.sparse_weights import SparseWeights

FEATURES = st.sampled_from([0, 1, 2, 3, 2**40, 2**64 - 1])


def create_weights(counts):
    features = np.array(list(counts), np.uint64)
    return SparseWeights(
        np.array([0, len(counts)]), features, np.array(list(counts.values()), float)
    )


def compute_reference_tanimoto(a, b):
    overlap = sum(min(count, b.get(feature, 0)) for feature, count in a.items())
    return overlap and overlap / (sum(a.values()) + sum(b.values()) - overlap)


@given(st.lists(st.dictionaries(FEATURES, st.integers(1, 100_000)), min_size=1, max_size=6))
def test_exact_tanimoto_matches_reference_implementation(fingerprints):
    expected = [[compute_reference_tanimoto(a, b) for b in fingerprints] for a in fingerprints]
    assert compute_exact_tanimoto(Fingerprints.from_counts(fingerprints)).tolist() == expected


def test_exact_metrics_match_known_values():
    metrics = compute_exact_metrics(create_weights({9: 1, 2: 1}), create_weights({2: 3, 9: 1}))
    coefficient = math.sqrt(3 / 8) + math.sqrt(1 / 8)
    assert metrics == pytest.approx(
        (0.5, coefficient, math.sqrt(1 - coefficient), math.log(4 / 3) / 2)
    )


def test_kl_divergence_is_infinite_outside_support():
    subset, superset = create_weights({1: 1, 3: 0}), create_weights({1: 1, 2: 1})
    assert compute_exact_metrics(subset, superset).kl_divergence == pytest.approx(math.log(2))
    assert compute_exact_metrics(superset, subset).kl_divergence == math.inf


@pytest.mark.parametrize(("binary", "counts"), [(False, [5, 1, 7]), (True, [1, 1, 1])])
def test_folding_merges_features_within_a_compound(binary, counts):
    folded = fold_fingerprints(
        Fingerprints.from_counts([{1: 2, 2**64 - 1: 1, 5: 3}, {}, {9: 7}]), 4, binary=binary
    )
    assert [array.tolist() for array in folded] == [[0, 2, 2, 3], [1, 3, 1], counts]
