"""Predicates on property and field columns, evaluated to a bitset of a segment's positions."""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.bitset import Bitset
from congener.models.filters import FieldPredicate, Range
from congener.search.field_columns import AmbiguousValues, FieldColumn, get_field_columns
from congener.search.property_columns import get_property_column
from congener.search.searcher import FilteredSegment

_COMPARISONS = {"min": operator.ge, "max": operator.le, "above": operator.gt, "below": operator.lt}


class _FilterResult(NamedTuple):
    matching: Bitset
    ambiguous: list[AmbiguousValues]


def apply_column_filters(
    filtered: FilteredSegment, properties: Mapping[str, Range], fields: Mapping[str, FieldPredicate]
) -> FilteredSegment:
    """Return `filtered` without the rows that fail a predicate. The bitset is cached."""
    _, reader, segment, rows = filtered

    def evaluate_predicates() -> _FilterResult:
        mask, ambiguous = np.ones(segment.index.size, bool), []
        for name, bounds in properties.items():
            mask &= match_range(get_property_column(reader, segment, name), bounds)
        for column in get_field_columns(reader, segment, list(fields)):
            is_match, is_ambiguous = _match_field_values(column, fields[column.name])
            mask &= np.append(is_match, False)[column.codes]
            if is_ambiguous.any():
                ambiguous.append(AmbiguousValues(column, is_ambiguous))
        return _FilterResult(Bitset.from_mask(mask), ambiguous)

    fields_version = reader.transaction.snapshot.fields_version
    key = tuple(properties.items()), tuple(fields.items()), fields_version
    matching, ambiguous = segment.filter_bitsets.get(key, evaluate_predicates)
    for values in ambiguous:
        values.raise_if_live(rows)
    has_all_rows = rows.row_count == segment.index.size
    return filtered._replace(
        rows=matching if has_all_rows else rows.intersect_bitset(matching.words)
    )


def match_range(numbers: NDArray[Any], bounds: Range) -> NDArray[np.bool_]:
    """Return which `numbers` are within `bounds`. NaN fails every bound."""
    mask = np.ones(len(numbers), bool)
    for name, compare in _COMPARISONS.items():
        if (bound := getattr(bounds, name)) is not None:
            mask &= compare(numbers, np.float64(bound))
    return mask


def _match_field_values(
    column: FieldColumn, predicate: FieldPredicate
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return, for each distinct value, whether it passes and whether that is undecidable."""
    is_match, is_ambiguous = np.ones(column.value_count, bool), np.zeros(column.value_count, bool)
    if any(getattr(predicate, name) is not None for name in _COMPARISONS):
        numbers, is_ambiguous = column.parse_numbers()
        is_match = match_range(numbers, predicate)
    if predicate.among is not None:
        is_equal, may_be_equal = column.match_values(predicate.among)
        is_match &= is_equal
        is_ambiguous = (is_ambiguous & is_equal) | may_be_equal
    if predicate.substring is not None:
        has_substring = column.match_substring(predicate.substring)
        is_match &= has_substring
        is_ambiguous = is_ambiguous & has_substring
    return is_match, is_ambiguous
