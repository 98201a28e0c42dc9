"""Reads the parts of a container, the sheets of a workbook or members of a zip, as one source."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from congener.errors import InvalidInputError
from congener.formats.records import NoStructuresError, SkippedPart, Source
from congener.models.records import Record

_MAX_POSSIBLE_ID_BYTES = 200_000_000  # for all the skipped parts of one file
_SET_ENTRY_BYTES = 100
_DELIMITERS = re.compile(r"""[\s,;|"']+""")


class ContainerPart(NamedTuple):
    """A lazily opened sheet or archive member."""

    name: str
    open_source: Callable[[], Source]  # raises `NoStructuresError` if the part is to be skipped
    # Called for a skipped part. It yields None, or raises, if the part may contain any id.
    iterate_possible_ids: Callable[[], Iterable[str | None]]


class _AllPartsSkippedError(NoStructuresError):
    """No part was read. An enclosing archive inherits `skipped_parts`."""

    skipped_parts: Sequence[SkippedPart] = ()


def read_parts(parts: Sequence[ContainerPart]) -> Source:
    """Read every part that contains structures. The schema is that of the first."""
    reader = _PartReader(parts)
    sources = reader.open_sources()
    first_source = next(sources)

    def iterate_records() -> Iterator[Record]:
        yield from first_source.records
        for source in sources:
            yield from source.records

    return replace(
        first_source,
        records=iterate_records(),
        notes=reader.notes,
        skipped_parts=reader.skipped_parts,
    )


def iterate_record_ids(source: Source) -> Iterator[str | None]:
    """Yield every id that a load of `source` could refer to, and None if that is unknown."""
    for record in source.records:
        yield record.id
        if record.error and record.has_generated_id:
            yield from _DELIMITERS.split(record.structure)
    for part in source.skipped_parts:
        yield from _get_possible_ids(part)


def _get_possible_ids(part: SkippedPart) -> Iterable[str | None]:
    return [None] if part.possible_ids is None else part.possible_ids


class _PartReader:
    """Opens parts in turn, and records each as read or skipped."""

    def __init__(self, parts: Sequence[ContainerPart]) -> None:
        self.notes: list[str] = []
        self.skipped_parts: list[SkippedPart] = []
        self._parts = parts
        self._remaining_bytes = _MAX_POSSIBLE_ID_BYTES

    def open_sources(self) -> Iterator[Source]:
        """Yield each readable part. The caller consumes its records before advancing."""
        skip_reasons: list[str] = []
        for part in self._parts:
            try:
                source = part.open_source()
            except NoStructuresError as error:
                skip_reasons.append(f"{part.name}: {error}")
                self.notes.append(f"skipped {skip_reasons[-1]}")
                if isinstance(error, _AllPartsSkippedError):
                    self._add_nested_parts(part, error.skipped_parts)
                else:
                    self._add_skipped_part(part.name, part.iterate_possible_ids())
                continue
            if len(self._parts) > 1:
                self.notes.append(f"read {part.name}: {source.schema.describe_columns()}")
            yield source
            self.notes.extend(f"{note} (in {part.name})" for note in source.notes)
            self._add_nested_parts(part, source.skipped_parts)
        if len(skip_reasons) == len(self._parts):
            all_skipped_error = _AllPartsSkippedError(
                "; ".join(skip_reasons[:5]) or "the file is empty"
            )
            all_skipped_error.skipped_parts = self.skipped_parts
            raise all_skipped_error

    def _add_nested_parts(self, parent: ContainerPart, nested_parts: Iterable[SkippedPart]) -> None:
        for part in nested_parts:
            self._add_skipped_part(f"{parent.name}: {part.name}", _get_possible_ids(part))

    def _add_skipped_part(self, name: str, texts: Iterable[str | None]) -> None:
        possible_ids = self._collect_ids(texts)
        if possible_ids is None or possible_ids:
            self.skipped_parts.append(SkippedPart(name, possible_ids))

    def _collect_ids(self, texts: Iterable[str | None]) -> frozenset[str] | None:
        """Return the distinct `texts`, or None if they are unknown or exceed the memory bound."""
        ids: set[str] = set()
        try:
            for text in texts:
                if text is None:
                    return None
                # Repeats count too, which bounds the time spent on a part that is not loaded.
                self._remaining_bytes -= len(text) + (1 if text in ids else _SET_ENTRY_BYTES)
                if self._remaining_bytes < 0:
                    return None
                ids.add(text)
        except InvalidInputError:
            return None
        ids.discard("")
        return frozenset(ids)
