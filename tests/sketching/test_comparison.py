import math

import pytest

from congener.errors import InvalidInputError
from congener.sketching.comparison import compare


def test_compare_returns_exact_metrics_and_estimates():
    result = compare("CCCCCCCCO", "CCCCCCCCCCCCO")
    assert result.exact.tanimoto == 25 / 37
    assert result.estimated.tanimoto == pytest.approx(25 / 37, abs=0.02)
    low, high = result.estimated.confidence_interval
    assert low < result.exact.bhattacharyya < high
    assert 0 < result.estimated.kl_lower_bound < result.exact.kl_divergence


def test_compare_returns_none_for_infinite_kl_and_fractional_tanimoto():
    result = compare({"a": 0.25, "b": 0.75}, {"a": 1})
    assert result.exact.bhattacharyya == 0.5
    assert result.estimated.bhattacharyya == pytest.approx(0.5)
    assert result.exact.hellinger == pytest.approx(math.sqrt(0.5))
    assert (result.exact.kl_divergence, result.estimated.tanimoto) == (None, None)


@pytest.mark.parametrize(
    ("a", "b", "error_pattern"),
    [("C1C", "CC", "^a: "), ("CC", {1: -1}, "^b: .*negative"), ("CC", {1: 0}, "^b has no")],
)
def test_compare_error_names_invalid_operand(a, b, error_pattern):
    with pytest.raises(InvalidInputError, match=error_pattern):
        compare(a, b)
