import numpy as np
import pytest

from congener.chemistry.feature_counts import (
    get_feature_id,
    parse_feature_counts,
    serialize_feature_counts,
)
from congener.errors import InvalidInputError, LimitError


def test_integer_keys_are_used_as_feature_ids():
    assert [get_feature_id(key) for key in (7, "7", np.uint8(7))] == [7, 7, 7]
    assert get_feature_id(2**64 - 1) == 2**64 - 1


def test_non_integer_keys_hash_to_stable_distinct_ids():
    assert get_feature_id("a") == 16629034431890738719  # XXH3 of "a"
    feature_ids = {
        get_feature_id(key) for key in (7, "007", "7.0", " 7", "٧", -7, 2**64, "", "\ud800")
    }
    assert len(feature_ids) == 9
    assert all(0 <= feature_id < 2**64 for feature_id in feature_ids)


def test_repeated_features_are_summed_and_zeros_dropped():
    assert parse_feature_counts({7: 1, "7": 2.0, 8: 0, 9: np.int32(4)}) == {7: 3, 9: 4}
    assert parse_feature_counts('{"7": 1, "7": 2}') == {7: 3}
    assert parse_feature_counts({}) == {}


def test_serialization_is_canonical_and_round_trips():
    feature_counts = {"b": 1.0, 7: 1, "7": 1, -3: 5, "a": 0}
    assert serialize_feature_counts(feature_counts) == '{"-3":5,"7":2,"b":1}'
    assert parse_feature_counts(serialize_feature_counts(feature_counts)) == parse_feature_counts(
        feature_counts
    )


@pytest.mark.parametrize(
    ("feature_counts", "message"),
    [
        ({1: -1}, "negative"),
        ({1: 0.5}, "fractional"),
        ('{"a": NaN}', "NaN"),
        ({1: float("inf")}, "above"),
        ({1: 2**32}, "above"),
        ({1: True}, "bool, not a number"),
        ({1: "2"}, "str, not a number"),
        ({1.5: 1}, "integer or text"),
        ({True: 1}, "integer or text"),
        ("[[1, 2]]", "must map features to counts"),
        ('{"a": 1', "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_rejects_invalid_counts_with_reason(feature_counts, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_feature_counts(feature_counts)


def test_max_profile_tokens_limits_sum_of_counts():
    with pytest.raises(LimitError, match="max_profile_tokens"):
        parse_feature_counts({1: 6_000_000, 2: 6_000_000})
