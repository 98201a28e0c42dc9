"""Validation and serialization of user-supplied `{feature: count}` and weight mappings."""

import json
import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from xxhash import xxh3_64_intdigest

from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS, Limits

FeatureCounts = Mapping[Any, Any]
"""Integer or text features with their counts, not yet validated."""

_FEATURE_ID_LIMIT = 2**64
_MAX_COUNT = 2**32 - 1
_INTEGER = re.compile(r"0|[1-9][0-9]{0,19}")  # "007" is hashed as text, not read as 7

MAX_WEIGHT_SUM = 1e300  # so that the sum of several vectors stays finite
_MAX_FEATURE_WEIGHT = 1e12  # so that the inner products of float32 sketches stay finite


class _JsonObject(list[tuple[str, object]]):
    """A JSON object's members, of which a `dict` would drop the repeated ones."""


def get_feature_id(key: object) -> int:
    """Return `key` itself if it is an integer in [0, 2**64), or else its 64-bit XXH3 hash."""
    name = key if type(key) is str else _get_feature_name(key)
    if name.isdigit() and _INTEGER.fullmatch(name) and (number := int(name)) < _FEATURE_ID_LIMIT:
        return number
    return xxh3_64_intdigest(name.encode("utf-8", "surrogatepass"))


def parse_feature_counts(
    feature_counts: FeatureCounts | str, limits: Limits = DEFAULT_LIMITS
) -> dict[int, int]:
    """Return the positive counts of a mapping, or of its JSON text, by feature id."""
    if isinstance(feature_counts, Mapping) and _is_normalized(feature_counts):
        counts = dict(feature_counts)
    else:
        counts = {}
        for key, count in _list_positive_counts(feature_counts):
            feature = get_feature_id(key)
            counts[feature] = counts.get(feature, 0) + count
    limits.check_limit(
        "max_profile_tokens", sum(counts.values()), "the sum of the profile's counts"
    )
    return counts


def serialize_feature_counts(feature_counts: FeatureCounts | str) -> str:
    """Return canonical JSON for `feature_counts`, preserving the feature names."""
    counts: dict[str, int] = {}
    for key, count in _list_positive_counts(feature_counts):
        name = _get_feature_name(key)
        counts[name] = counts.get(name, 0) + count
    return json.dumps(counts, sort_keys=True, separators=(",", ":"))


def _is_normalized(feature_counts: FeatureCounts) -> bool:
    """Whether all keys are feature ids and all counts valid. Avoids a Python-level loop."""
    return (
        {*map(type, feature_counts), *map(type, feature_counts.values())} == {int}
        and 0 <= min(feature_counts) <= max(feature_counts) < _FEATURE_ID_LIMIT
        and 0 < min(feature_counts.values()) <= max(feature_counts.values()) <= _MAX_COUNT
    )


def _get_feature_name(key: object) -> str:
    if isinstance(key, str):
        return key
    if isinstance(key, bool) or not isinstance(key, Integral):
        raise InvalidInputError(f"a feature must be an integer or text, not {type(key).__name__}")
    if int(key).bit_length() > 1024:
        raise InvalidInputError("an integer feature has over 1,024 bits: pass it as a string")
    return str(int(key))


def _list_positive_counts(feature_counts: object) -> list[tuple[object, int]]:
    return [
        (key, count)
        for key, value in _get_items(feature_counts)
        if (count := _validate_count(key, value))
    ]


def _get_items(feature_counts: object) -> Iterable[tuple[object, object]]:
    if isinstance(feature_counts, str):
        try:
            feature_counts = json.loads(feature_counts, object_pairs_hook=_JsonObject)
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"the profile is not valid JSON: {error}") from None
    if isinstance(feature_counts, _JsonObject):
        return feature_counts
    if isinstance(feature_counts, Mapping):
        return feature_counts.items()
    raise InvalidInputError('a profile must map features to counts, as in {"GATT": 2, "7": 1}')


def _validate_count(key: object, value: Any) -> int:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number:
        reason = f"{type(value).__name__}, not a number"
    elif value < 0:
        reason = "negative"
    elif value > _MAX_COUNT:
        reason = f"above {_MAX_COUNT:,}"
    elif value != value:
        reason = "NaN"
    elif value % 1:
        reason = f"fractional ({value})"
    else:
        return int(float(value))
    raise InvalidInputError(
        f"the count of feature {_get_feature_name(key)[:40]!r} is {reason}: "
        "counts must be non-negative integers"
    )


def validate_weights(pairs: Iterable[tuple[Any, Any]]) -> dict[int, float]:
    """Return the weights by feature id, summing those of a repeated feature."""
    weights: dict[int, float] = {}
    for key, weight in pairs:
        feature = get_feature_id(key)
        if type(weight) not in (int, float) or not 0 <= weight <= MAX_WEIGHT_SUM:
            weight = _validate_weight(key, weight)
        weights[feature] = weights.get(feature, 0.0) + weight
    if sum(weights.values()) > MAX_WEIGHT_SUM:
        raise InvalidInputError(f"the sum of the weights exceeds {MAX_WEIGHT_SUM}: rescale them")
    return weights


def parse_json_weights(text: str) -> dict[int, float]:
    """Return the weights of the JSON object in `text` by feature id."""
    try:
        pairs = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"the weights are not valid JSON: {error}") from None
    if not isinstance(pairs, tuple):
        raise InvalidInputError('expected features and their weights, as in {"the": 0.7, "a": 0.3}')
    return validate_weights(pairs)


def parse_feature_weights(feature_weights: Mapping[Any, Any]) -> dict[int, float]:
    """Return the multipliers of a sketch's features by feature id. They may be negative."""
    if not hasattr(feature_weights, "items"):
        raise InvalidInputError(
            f"feature_weights must map features to numbers, not be {type(feature_weights).__name__}"
        )
    weights: dict[int, float] = {}
    for key, weight in feature_weights.items():
        is_number = isinstance(weight, Real) and not isinstance(weight, bool)
        number = float(weight) if is_number and not isinstance(weight, int) else weight
        if not (is_number and abs(number) <= _MAX_FEATURE_WEIGHT):
            raise InvalidInputError(
                f"feature_weights: the weight of feature {_get_feature_name(key)[:40]!r} must be "
                f"a number from {-_MAX_FEATURE_WEIGHT:g} to {_MAX_FEATURE_WEIGHT:g}"
            )
        weights[get_feature_id(key)] = float(number)
    return weights


def _validate_weight(key: object, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        reason = f"{type(value).__name__}, not a number"
    elif 0 <= (number := value if isinstance(value, int) else float(value)) <= MAX_WEIGHT_SUM:
        return float(number)
    else:
        reason = "negative" if number < 0 else "too large" if number > 0 else "NaN"
    raise InvalidInputError(
        f"the weight of feature {str(key)[:40]!r} is {reason}: "
        f"weights must be numbers from 0 to {MAX_WEIGHT_SUM}"
    )
