"""The options, result type and sampling that all readers share."""

import os
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

from congener.errors import InvalidInputError
from congener.limits import Limits
from congener.models.records import DetectedSchema, Record

SAMPLE_ROWS = 2_000
"""The number of non-empty rows that a reader samples to detect the columns."""
MAX_COLUMNS = 16_384
"""The column limit of a spreadsheet."""
_MAX_SAMPLE_CHARACTERS = 2_000_000

_T = TypeVar("_T")

Loadable: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A path, a pandas DataFrame, or an iterable of structures, molecules, pairs or mappings."""

Row = tuple[int, list[str]]
"""A 1-based row number and the row's cells."""


@dataclass(frozen=True)
class SkippedPart:
    """An archive member or sheet that was not loaded, and that may refer to stored compounds."""

    name: str
    possible_ids: frozenset[str] | None  # None if the part may contain any id


@dataclass(frozen=True)
class Source:
    """An open input."""

    schema: DetectedSchema
    records: Iterator[Record]
    get_progress: Callable[[], float | None] = lambda: None  # the fraction read, if known
    # One note for each sheet or archive member, read or skipped. Grows as `records` is consumed.
    notes: list[str] = field(default_factory=list)
    skipped_parts: list[SkippedPart] = field(default_factory=list)  # grows like `notes`

    def add_compression(self, compression: str) -> "Source":
        """Return a copy whose schema has `compression` appended to its format name."""
        schema = replace(self.schema, format=f"{self.schema.format} + {compression}")
        return replace(self, schema=schema)


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """The caller's options for reading one input."""

    file: str
    structure_column: str | None
    id_column: str | None
    profiles: bool
    limits: Limits
    weights: bool = False  # values may be fractional, and the caller validates them
    accepts_inchikeys: bool = False  # as structures
    is_update: bool = False  # rows need an id, and no structure

    def create_oversized_record(self, row: int, text: str) -> Record:
        """Return the rejected record for a row that exceeds `max_record_bytes`."""
        error = self.limits.create_error("max_record_bytes", f"the record's size is {len(text):,}")
        return self.create_rejected_record(row, f"{text[:200]}...", str(error))

    def generate_id(self, row: int) -> str:
        """Return the id of a row that has none in the input."""
        return f"{self.file}:{row}"

    def create_rejected_record(self, row: int, text: str, reason: str) -> Record:
        """Return a rejected record with a generated id, for a row that cannot be parsed."""
        return Record(row, self.generate_id(row), text, {}, reason, has_generated_id=True)


class NoStructuresError(InvalidInputError):
    """The input is valid but contains no compounds, like the cover sheet of a workbook."""


class NameDeduplicator:
    """Makes repeated names unique: `pIC50`, `pIC50 (2)`, `pIC50 (3)`."""

    def __init__(self) -> None:
        self._last_suffixes: dict[str, int] = {}

    def make_unique_name(self, name: str, existing_names: Container[str]) -> str:
        """Return `name`, with a numeric suffix if it is in `existing_names`."""
        unique_name = name
        while unique_name in existing_names:
            self._last_suffixes[name] = self._last_suffixes.get(name, 1) + 1
            unique_name = f"{name} ({self._last_suffixes[name]})"
        return unique_name


def build_unique_fields(items: Iterable[tuple[str, _T]]) -> dict[str, _T]:
    """Return `items` as a dictionary, with a numeric suffix on each repeated name."""
    fields: dict[str, _T] = {}
    deduplicator = NameDeduplicator()
    for name, value in items:
        fields[deduplicator.make_unique_name(name, fields)] = value
    return fields


def filter_nonempty_rows(rows: Iterable[Row | Record]) -> list[Row]:
    """Return the rows that are neither empty nor rejected."""
    return [row for row in rows if isinstance(row, tuple) and "".join(row[1]).strip()]


def read_sample(items: Iterator[_T], get_size: Callable[[_T], int]) -> list[_T]:
    """Consume up to `SAMPLE_ROWS` non-empty items, or `_MAX_SAMPLE_CHARACTERS` in total size."""
    sample, nonempty_count, total_size = [], 0, 0
    for item in items:
        sample.append(item)
        size = get_size(item)
        nonempty_count += size > 2  # an empty line may consist of CRLF
        total_size += size or 1
        if nonempty_count == SAMPLE_ROWS or total_size > _MAX_SAMPLE_CHARACTERS:
            break
    return sample
