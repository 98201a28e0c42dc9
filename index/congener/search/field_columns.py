"""User fields of a segment, dictionary-encoded for filtering."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.errors import ConflictError
from congener.inverted_index.bitset import Bitset
from congener.search.searcher import LibraryReader
from congener.storage.field_values import FieldPage, PageDigests, read_field_pages
from congener.storage.numeric_fields import (
    PROVISIONAL_SUFFIX,
    get_ambiguous_separator,
    normalize_number,
    resolve_separator,
)
from congener.storage.segments import Segment

_Value = str | tuple[str, str]  # a text, or a text and the decimal separator stored with it

# A leading zero or an exponent marks a code such as 007 or 1E5, which equals only its own text.
_CODE = re.compile(r"^[+-]?0\d|[eE]")
_PLAIN_NUMBER = re.compile(r"[0-9]+\.?[0-9]*")


class FieldColumn:
    """The distinct values of a field, and the index of each row's value among them."""

    def __init__(self, name: str, values: Sequence[_Value], codes: NDArray[np.int32]) -> None:
        self.name = name
        self.codes = codes  # (row_count,), by position; -1 for a row without the field
        self.values, self.value_count = values, len(values)
        self.texts = [value if isinstance(value, str) else value[0] for value in values]
        self._separators = {
            code: value[1].removesuffix(PROVISIONAL_SUFFIX)
            for code, value in enumerate(values)
            if not isinstance(value, str)
        }
        self._numbers: tuple[NDArray[np.float64], NDArray[np.bool_]] | None = None

    def parse_numbers(self) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return each value as a number or NaN, and whether it is ambiguous, as 1,200 may be."""
        if self._numbers is None:
            is_plain = _PLAIN_NUMBER.fullmatch
            numbers = np.array([float(text) if is_plain(text) else math.nan for text in self.texts])
            is_ambiguous = np.zeros(self.value_count, bool)
            for code in [*np.flatnonzero(np.isnan(numbers)).tolist(), *self._separators]:
                separator = self._get_separator(code)
                numbers[code] = normalize_number(self.texts[code], separator or ".") or math.nan
                is_ambiguous[code] = separator is None
            self._numbers = numbers, is_ambiguous
        return self._numbers

    def match_substring(self, substring: str) -> NDArray[np.bool_]:
        """Return which values contain `substring`, ignoring letter case."""
        substring = substring.casefold()
        return np.array([substring in text.casefold() for text in self.texts], bool)

    def match_values(self, texts: Iterable[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return which values equal one of `texts`, and which ambiguous values might."""
        accepted = set(texts)
        is_equal = np.fromiter(map(accepted.__contains__, self.texts), bool, self.value_count)
        may_be_equal = np.zeros(self.value_count, bool)
        unambiguous = (text for text in accepted if get_ambiguous_separator(text) != ",")
        if quantities := {_parse_quantity(text, ".") for text in unambiguous} - {None}:
            numbers, is_ambiguous = self.parse_numbers()
            # Floats select the candidates, and decimals decide: long integers may be identifiers.
            is_candidate = np.isin(numbers, np.array(list(quantities), float)) | is_ambiguous
            for code in np.flatnonzero(is_candidate & ~is_equal).tolist():
                separator = self._get_separator(code)
                readings = {_parse_quantity(self.texts[code], mark) for mark in separator or ".,"}
                (is_equal if separator else may_be_equal)[code] = bool(readings & quantities)
        return is_equal, may_be_equal

    def _get_separator(self, code: int) -> str | None:
        return resolve_separator(self.texts[code], self._separators.get(code))


class AmbiguousValues:
    """The rows of a column for which a filter cannot be decided."""

    def __init__(self, column: FieldColumn, is_ambiguous: NDArray[np.bool_]) -> None:
        self._column = column
        self._rows = Bitset.from_mask(np.append(is_ambiguous, False)[column.codes])

    def raise_if_live(self, live_rows: Bitset) -> None:
        """Raise `ConflictError` unless all such rows have been deleted."""
        if (rows := self._rows.intersect_bitset(live_rows.words)).row_count:
            text = self._column.texts[self._column.codes[rows.list_positions()[0]]]
            raise ConflictError(
                f"the field {self._column.name[:100]!r} has the value {text!r}, in which the comma "
                "could separate thousands or decimals, and its file's column did not show which. "
                "Load that file again with `decimal_separator` set to '.' or "
                "',', or store the value unambiguously"
            )


class _CachedColumn(NamedTuple):
    column: FieldColumn
    fields_version: int
    page_digests: PageDigests


class _ColumnBuilder:
    """Builds a column, or revises `cached` from the pages of rows that have changed since."""

    def __init__(self, name: str, row_count: int, cached: _CachedColumn | None) -> None:
        self._name = name
        self._codes_by_value: dict[_Value | None, int] = {None: -1}
        self._codes = np.full(row_count, -1, np.int32)
        self.page_digests: dict[int, tuple[float, float]] = {}
        # Overwritten values stay in a revised column, so one with many is built again.
        if cached and cached.column.value_count <= 2 * row_count:
            self._codes_by_value.update(zip(cached.column.values, count(), strict=False))
            self._codes = cached.column.codes.copy()
            self.page_digests.update(cached.page_digests)

    def add_page(self, page: FieldPage, positions: NDArray[np.integer]) -> None:
        self.page_digests.update(page.digests)
        name, codes_by_value = self._name, self._codes_by_value
        values: list[_Value | None] = [fields.get(name) for fields in page.fields]
        for index, separators in enumerate(page.separators or ()):
            if name in separators:
                values[index] = page.fields[index][name], separators[name]
        self._codes[positions] = [
            codes_by_value.setdefault(value, len(codes_by_value) - 1) for value in values
        ]

    def build_column(self) -> FieldColumn:
        values = [value for value in self._codes_by_value if value is not None]
        return FieldColumn(self._name, values, self._codes)


def get_field_columns(
    reader: LibraryReader, segment: Segment, names: Sequence[str]
) -> list[FieldColumn]:
    """Return the fields `names` of `segment`. Those that are not cached are read in one pass."""
    version, cache = reader.transaction.snapshot.fields_version, segment.field_columns
    entries = {name: cache.get_if_cached(name) for name in names}
    if builders := {
        name: _ColumnBuilder(name, segment.index.size, entry)
        for name, entry in entries.items()
        if not entry or entry.fields_version != version
    }:
        digests = [dict(builder.page_digests) for builder in builders.values()]
        for page in read_field_pages(reader.transaction.connection, segment.sorted_rows, digests):
            positions = segment.positions[np.searchsorted(segment.sorted_rows, page.rows)]
            for builder in builders.values():
                builder.add_page(page, positions)
        for name, builder in builders.items():
            entries[name] = _CachedColumn(builder.build_column(), version, builder.page_digests)
            cache.set_value(name, entries[name])
    return [entries[name].column for name in names]


def _parse_quantity(text: str, decimal_separator: str) -> Decimal | None:
    normalized = normalize_number(text, decimal_separator)
    return None if normalized is None or _CODE.search(normalized) else Decimal(normalized)
