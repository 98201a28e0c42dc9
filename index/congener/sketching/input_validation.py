"""Conversion of structures, mappings, vectors and matrices to validated sparse rows."""

import struct
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from congener.chemistry.feature_counts import (
    MAX_WEIGHT_SUM,
    FeatureCounts,
    parse_feature_counts,
    validate_weights,
)
from congener.chemistry.molecule import Molecule
from congener.errors import InvalidInputError
from congener.fingerprints import Fingerprints
from congener.limits import Limits
from congener.sketching.kernels.kmers import KmerCounts
from congener.sketching.kernels.sparse_weights import (
    SparseWeights,
    clear_rows,
    convert_dense_rows,
    find_invalid_rows,
    sum_duplicate_features,
)

Item: TypeAlias = Any
"""A structure's text, an RDKit molecule, `{feature: count}`, `KmerCounts` or a count vector."""
Items: TypeAlias = Any
"""An iterable of items, or a dense or SciPy sparse matrix with a row for each."""
ItemErrors: TypeAlias = dict[int, str]
"""Error messages by item index."""
ErrorMode: TypeAlias = Literal["raise", "nan"]
Fingerprinter: TypeAlias = Callable[[Item, Limits], FeatureCounts]
Validator: TypeAlias = Callable[[FeatureCounts, Limits], Mapping[int, float]]

_MAX_COUNT = 2**32 - 1


def create_item_errors(errors: ErrorMode) -> ItemErrors | None:
    """Return the `item_errors` argument that implements the mode `errors`."""
    if errors not in ("raise", "nan"):
        raise InvalidInputError(f"errors must be 'raise' or 'nan', not {errors!r}")
    return {} if errors == "nan" else None


def read_counts(
    items: Items,
    compute_counts: Fingerprinter,
    limits: Limits,
    item_errors: ItemErrors | None = None,
) -> Fingerprints:
    """Convert `items` to rows of non-negative integer counts.

    An invalid item raises `InvalidInputError`. If `item_errors` is given, the message is recorded
    there instead, and the item's row is empty.
    """
    rows = _pack_items(items, compute_counts, parse_feature_counts, limits, item_errors)
    max_sum = float(min(limits.max_profile_tokens, _MAX_COUNT))
    invalid_rows = find_invalid_rows(rows.offsets, rows.weights, max_sum, True)
    if invalid_rows:
        rows = _reject_rows(rows, invalid_rows, max_sum, parse_feature_counts, limits, item_errors)
    return Fingerprints(rows.offsets, rows.features, rows.weights.astype(np.uint32))


def read_weights(
    items: Items,
    compute_counts: Fingerprinter,
    limits: Limits,
    item_errors: ItemErrors | None = None,
) -> SparseWeights:
    """Convert `items` to rows of non-negative real weights. Errors are as in `read_counts`."""
    rows = _pack_items(items, compute_counts, _validate_weight_mapping, limits, item_errors)
    invalid_rows = find_invalid_rows(rows.offsets, rows.weights, MAX_WEIGHT_SUM, False)
    if invalid_rows:
        rows = _reject_rows(
            rows, invalid_rows, MAX_WEIGHT_SUM, _validate_weight_mapping, limits, item_errors
        )
    return rows


def read_pairs(features: ArrayLike, weights: ArrayLike) -> SparseWeights:
    """Convert parallel 1-D arrays of integer `features` and `weights` to a single row."""
    feature_ids, weight_values = np.asarray(features), np.asarray(weights)
    if feature_ids.ndim != 1 or feature_ids.shape != weight_values.shape or not feature_ids.size:
        raise InvalidInputError("features and counts must be non-empty 1-D arrays of equal length")
    if feature_ids.dtype.kind != "u" and (feature_ids.dtype.kind != "i" or feature_ids.min() < 0):
        raise InvalidInputError(
            "features must be non-negative integers, of dtype uint64 if any is >= 2**63. "
            "Pass other features as a mapping"
        )
    if weight_values.dtype.kind not in "biuf":
        raise InvalidInputError(f"counts must be numbers, not {weight_values.dtype}")
    feature_ids = np.ascontiguousarray(feature_ids, np.uint64)
    weight_values = np.ascontiguousarray(weight_values, np.float64)
    if find_invalid_rows(np.array([0, len(weight_values)]), weight_values, MAX_WEIGHT_SUM, False):
        validate_weights(zip(feature_ids.tolist(), weight_values.tolist(), strict=True))
    return sum_duplicate_features(feature_ids, weight_values)


def convert_to_collection(items: Items) -> Any:
    """Return a 2-D matrix or an iterable of items. A single item becomes a list of length 1."""
    if hasattr(items, "tocsr"):
        if items.ndim > 2 or items.dtype.kind not in "biuf":
            raise InvalidInputError("a sparse array must have two dimensions and hold real numbers")
        # The cast copies, so sum_duplicates neither overflows nor mutates the caller's array.
        matrix = (items.reshape(1, -1) if items.ndim == 1 else items).astype(np.float64).tocsr()
        matrix.sum_duplicates()
        return matrix
    if isinstance(items, str | bytes | Mapping | KmerCounts) or not isinstance(items, Iterable):
        return [items]
    if not hasattr(items, "__array__"):
        return items
    array = np.asarray(items)
    if array.dtype.kind in "biuf" and array.ndim in (1, 2):
        return np.atleast_2d(array)
    if array.shape[1:] not in ((), (1,)):
        raise InvalidInputError(
            f"the table has shape {array.shape}: expected one column of structures, or numbers"
        )
    return array.ravel().tolist()


def _pack_items(
    items: Items,
    compute_counts: Fingerprinter,
    validate: Validator,
    limits: Limits,
    item_errors: ItemErrors | None,
) -> SparseWeights:
    """Convert `items` to CSR format. The caller validates all values in one vectorized pass."""
    if type(items) is not list:
        items = convert_to_collection(items)
        if isinstance(items, np.ndarray):
            return convert_dense_rows(np.ascontiguousarray(items, np.float64))
        if hasattr(items, "tocsr"):
            row_starts, columns = items.indptr.astype(np.int64), items.indices.astype(np.uint64)
            return SparseWeights(row_starts, columns, items.data)
    offsets, features, weights = [0], bytearray(), bytearray()
    for index, item in enumerate(items):
        try:
            packed = _pack_item(item, compute_counts, validate, limits)
            features += packed[0]
            weights += packed[1]
        except InvalidInputError as error:
            _record_item_error(index, error, item_errors)
        offsets.append(len(features) // 8)
    return SparseWeights(
        np.array(offsets), np.frombuffer(features, np.uint64), np.frombuffer(weights)
    )


def _pack_item(
    item: Item, compute_counts: Fingerprinter, validate: Validator, limits: Limits
) -> tuple[bytes, bytes]:
    if type(item) is KmerCounts:
        return item.features.tobytes(), item.counts.astype(np.float64).tobytes()
    counts = item if type(item) is dict else _convert_to_mapping(item, compute_counts, limits)
    try:
        return _pack_mapping(counts)
    except (struct.error, TypeError, ValueError, OverflowError):
        return _pack_mapping(validate(counts, limits))


def _pack_mapping(feature_counts: FeatureCounts) -> tuple[bytes, bytes]:
    """Return uint64 features and float64 values as bytes. Raise for any other types."""
    pack_features, pack_weights = _get_pack_functions(len(feature_counts))
    return pack_features(*feature_counts), pack_weights(*feature_counts.values())


@lru_cache(maxsize=4096)
def _get_pack_functions(length: int) -> tuple[Callable[..., bytes], Callable[..., bytes]]:
    # "L" packs large integers several times faster than "Q", so it is used where it is 64-bit.
    integer_format = "L" if struct.calcsize("L") == 8 else "Q"
    return struct.Struct(f"{length}{integer_format}").pack, struct.Struct(f"{length}d").pack


def _convert_to_mapping(item: Item, compute_counts: Fingerprinter, limits: Limits) -> FeatureCounts:
    if isinstance(item, Mapping):
        return item
    if isinstance(item, str | Molecule):
        try:
            return compute_counts(item, limits)
        except InvalidInputError:
            raise
        except (ValueError, RuntimeError):  # RDKit's exception types
            raise InvalidInputError("RDKit failed on this structure") from None
    if hasattr(item, "GetNonzeroElements"):
        return dict(item.GetNonzeroElements())
    if isinstance(item, list) or (isinstance(item, np.ndarray) and item.ndim == 1):
        return dict(enumerate(item if isinstance(item, list) else item.tolist()))
    raise InvalidInputError(
        f"{type(item).__name__} is not a structure, a {{feature: count}} mapping or a vector"
    )


def _reject_rows(
    rows: SparseWeights,
    invalid_rows: list[int],
    max_sum: float,
    validate: Validator,
    limits: Limits,
    item_errors: ItemErrors | None,
) -> SparseWeights:
    """Obtain each invalid row's error message from `validate`, and clear those rows."""
    for index in invalid_rows:
        entries = slice(*rows.offsets[index : index + 2])
        features, weights = rows.features[entries].tolist(), rows.weights[entries].tolist()
        try:
            validate(dict(zip(features, weights, strict=True)), limits)
            raise InvalidInputError(
                f"the sum of weights {sum(weights):g} exceeds {max_sum:g}; scale them down"
            )
        except InvalidInputError as error:
            _record_item_error(index, error, item_errors)
    return clear_rows(rows, invalid_rows)


def _validate_weight_mapping(feature_counts: FeatureCounts, _: Limits) -> dict[int, float]:
    return validate_weights(feature_counts.items())


def _record_item_error(
    index: int, error: InvalidInputError, item_errors: ItemErrors | None
) -> None:
    if item_errors is None:
        raise type(error)(f"item {index}: {error}") from None
    item_errors[index] = str(error)
