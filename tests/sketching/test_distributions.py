import math

import numpy as np
import pytest
import sqsketch
import sqsketch.baselines

from congener.errors import InvalidInputError
from congener.sketching.distributions import SqrtSketch, tail_mass

DIM = 256
TRIAL_COUNT = 300


def generate_distribution_pair(size, skew=2):
    first, second = np.random.default_rng(0).random((2, size)) ** skew
    return first / first.sum(), second / second.sum()


@pytest.mark.parametrize("alphabet_size", [1_000, 10**6, 4**31])
@pytest.mark.parametrize("skew", [1, 6, 100])
def test_estimates_are_unbiased_and_intervals_cover_for_any_alphabet_size(alphabet_size, skew):
    p, q = generate_distribution_pair(1_000, skew)
    coefficient = np.sqrt(p * q).sum()
    features = np.random.default_rng(1).choice(alphabet_size, 1_000, replace=False)
    pairs = [
        [SqrtSketch.from_counts(features, weights, dim=DIM, seed=seed) for weights in (p, q)]
        for seed in range(TRIAL_COUNT)
    ]
    for estimate in (SqrtSketch.inner_product, SqrtSketch.similarity):
        errors = np.array([estimate(a, b) for a, b in pairs]) - coefficient
        assert abs(errors.mean()) < 4 * errors.std() / math.sqrt(TRIAL_COUNT)
        assert errors.std() < math.sqrt(2 / DIM) * (1 + 2 / math.sqrt(2 * TRIAL_COUNT))
    low, high = np.transpose([a.confidence_interval(b) for a, b in pairs])
    assert np.mean((low <= coefficient) & (coefficient <= high)) >= 0.95
    # KL divergence is at least -2 ln(coefficient), so this implies coverage of the true value.
    bounds = np.array([a.kl_lower_bound(b) for a, b in pairs])
    assert np.mean(bounds <= -2 * math.log(coefficient)) >= 0.95
    assert np.median(bounds) > -0.5 * math.log(coefficient)


def test_estimates_match_sqsketch():
    p, q = generate_distribution_pair(5_000)
    a, b = (SqrtSketch.of(weights, dim=16_384) for weights in (p, q))
    reference_a, reference_b = (sqsketch.Sketch.from_dense(weights, D=16_384) for weights in (p, q))
    assert a.similarity(b) == pytest.approx(reference_a.similarity(reference_b), abs=0.02)
    assert a.hellinger(b) == pytest.approx(reference_a.hellinger(reference_b), abs=0.02)
    np.testing.assert_allclose(tail_mass([p, q], 64), sqsketch.baselines.tail_mass([p, q], 64))


@pytest.mark.parametrize("scale", [True, False])
def test_self_similarity_is_one_and_distances_are_zero(scale):
    a = SqrtSketch.of({"apple": 12, "pear": 3}, scale=scale)
    assert (a.similarity(a), a.hellinger(a), a.kl_lower_bound(a)) == (1, 0, 0)
    assert a.inner_product(a) == pytest.approx(1)
    assert a.confidence_interval(a) == (pytest.approx(1), 1)


def test_merging_is_exact_for_disjoint_and_for_proportional_profiles():
    a = SqrtSketch.of({"a": 1, "b": 4})
    merged = a.merge(SqrtSketch.of({"c": 20}))
    np.testing.assert_allclose(merged.vector, SqrtSketch.of({"a": 1, "b": 4, "c": 20}).vector)
    assert merged.total == 25
    assert a.merge(SqrtSketch.of({"a": 3, "b": 12})).similarity(a) == pytest.approx(1)


def test_confidence_interval_covers_merge_error():
    merged = SqrtSketch.of({"a": 1, "b": 4}).merge(SqrtSketch.of({"a": 1}))
    pooled = SqrtSketch.of({"a": 2, "b": 4})
    assert merged.similarity(pooled) == pytest.approx(0.9856, abs=1e-4)
    assert merged.confidence_interval(pooled)[1] == 1
    assert merged.kl_lower_bound(pooled) == 0


def test_tail_mass_returns_weight_fraction_outside_top_k():
    profiles = [{"a": 5, "b": 3, "c": 2}, {}, [0.1, 0.9]]
    assert tail_mass(profiles, 1) == pytest.approx([0.5, 0, 0.1])
    assert tail_mass(profiles, 0) == pytest.approx([1, 0, 1])
    assert tail_mass(profiles, 9).tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("invalid_call", "error_pattern"),
    [
        (lambda a: SqrtSketch.of({}), "empty"),
        (lambda a: SqrtSketch.of(np.eye(2)), "one profile"),
        (lambda a: SqrtSketch.of([1], kind="tanimoto"), "kind"),
        (lambda a: a.similarity(SqrtSketch.of([1], seed=1)), "different settings"),
        (lambda a: a.merge(SqrtSketch.of([1], dim=64)), "different settings"),
        (lambda a: a.merge(a).inner_product(a), "merged"),
        (lambda a: a.confidence_interval(a, 95), "confidence"),
        (lambda a: tail_mass([[1]], -1), "k must"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(invalid_call, error_pattern):
    with pytest.raises(InvalidInputError, match=error_pattern):
        invalid_call(SqrtSketch.of([0.5, 0.5]))
