import numpy as np
import pytest
from scipy.sparse import diags_array

from congener.errors import InvalidInputError
from congener.sketching.fitted import FittedSketcher
from congener.sketching.linear_operator import sketch_operator
from congener.sketching.pairwise import tanimoto_matrix
from congener.sketching.persistence import Sketches
from congener.sketching.sketcher import sketch

ITEMS = ["CCCCO", {}, {"word": 3, 2**64 - 1: 700, 5: 0}, "c1ccccc1O"]


def test_tokens_are_the_unary_counts():
    operator = sketch_operator([{9: 1, 4: 2}, {4: 1}], dim=8)
    assert (operator.features.tolist(), operator.occurrences.tolist()) == ([4, 4, 9], [0, 1, 0])
    assert operator.tokens.toarray().tolist() == [[1, 1, 1], [1, 0, 0]]
    assert sketch_operator([], dim=8).projection.shape == (0, 8)


@pytest.mark.parametrize(
    "settings",
    [{}, {"dim": 31, "num_blocks": 3, "seed": 5, "scale": False}, {"dim": 64, "kind": "sqrt"}],
)
def test_product_equals_plain_and_weighted_sketches(settings):
    operator = sketch_operator(ITEMS, **settings)
    plain = (operator.tokens @ operator.projection).toarray()
    np.testing.assert_allclose(plain, sketch(ITEMS, **settings), atol=1e-12)
    generator = np.random.default_rng(0)
    feature_weights = {feature: generator.normal() for feature in operator.features[::2]}
    weights = [feature_weights.get(feature, 1.0) for feature in operator.features]
    weighted = (operator.tokens @ diags_array(weights) @ operator.projection).toarray()
    expected = sketch(ITEMS, feature_weights=feature_weights, **settings)
    np.testing.assert_allclose(weighted, expected, atol=1e-9)


def test_product_equals_fitted_sketch():
    sketcher = FittedSketcher.fit(ITEMS[:1] * 9, 50, feature_weights={"word": 2})
    assert len(sketcher.exact_features) > 0
    operator = sketcher.sketch_operator(ITEMS)
    np.testing.assert_allclose(
        (operator.tokens @ operator.projection).toarray(), sketcher.sketch(ITEMS)
    )


def test_feature_adds_its_squared_weight_to_an_inner_product():
    first, second = sketch([{"a": 2, 1: 1}, {"a": 3, 1: 1}], 2**16, feature_weights={"a": -3})
    assert first @ second == 2 * 9 + 1


def test_sketches_with_different_weights_are_not_comparable():
    plain, unit, weighted = (
        Sketches.of(["CCO"], feature_weights=weights) for weights in (None, {7: 1}, {7: 2})
    )
    assert tanimoto_matrix(plain, unit)[0, 0] == 1
    with pytest.raises(InvalidInputError, match="weights_digest"):
        tanimoto_matrix(plain, weighted)


@pytest.mark.parametrize("weights", [[1], {1: np.nan}, {1: np.inf}, {1: 10**400}, {1: "2"}])
def test_invalid_feature_weights_are_rejected(weights):
    with pytest.raises(InvalidInputError, match="feature_weights"):
        sketch(ITEMS, feature_weights=weights)
