"""JSON Lines with one object on each line, and JSON objects that are keyed by compound id."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from congener.formats.detection.structure_column import has_structure_syntax
from congener.formats.readers.iterables import (
    convert_keyed_entry,
    has_structure_key,
    read_numbered_objects,
)
from congener.formats.records import NoStructuresError, ReadOptions, Source
from congener.formats.streams import UnsupportedFormatError, compute_max_buffer_size

_START = re.compile(r'\s*+(?:\{\s*["}]|(?:.*\n){1,2}\{"[^"\n].*\}\s*$)', re.MULTILINE)


class _Decimal(float):
    """A JSON number that preserves its source text: `1.50`, `1e5`."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


class _RepeatedKeyObject(dict[str, object]):
    """A JSON object that repeats a key. `pairs` includes the values that `dict` discards."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _create_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    return mapping if len(mapping) == len(pairs) else _RepeatedKeyObject(pairs)


DECODER = json.JSONDecoder(parse_float=_Decimal, object_pairs_hook=_create_object)


def is_json(start: str) -> bool:
    """Whether `start` begins like JSON Lines, after at most two other lines."""
    return _START.match(start) is not None


def read_json_lines(lines: Iterable[str], options: ReadOptions) -> Source:
    """Read one JSON object from each line, or one object that spans the whole file."""
    numbered_lines = ((row, line) for row, line in enumerate(lines, 1) if line.strip())
    buffered_lines, document = _read_document(numbered_lines, options)
    if document is None:
        items = _parse_lines(chain(buffered_lines, numbered_lines), options)
    elif (entries := _find_entries(document, options)) is not None:
        items = (
            (row, check_repeated_keys(row, item, options)) for row, item in enumerate(entries, 1)
        )
    else:
        _check_single_record(document, options)
        row = buffered_lines[0][0]
        items = _parse_lines([(row, "".join(line for _, line in buffered_lines))], options)
    return read_numbered_objects(items, options, "jsonl")


def _read_document(
    lines: Iterator[tuple[int, str]], options: ReadOptions
) -> tuple[list[tuple[int, str]], dict[str, object] | None]:
    """Return the lines consumed and, if the whole file is one JSON object, that object."""
    buffered_lines = list(islice(lines, 2))
    if len(buffered_lines) > 1 and _parse_object(buffered_lines[0][1]) is not None:
        return buffered_lines, None
    size = sum(len(line) for _, line in buffered_lines)
    for numbered_line in lines:
        buffered_lines.append(numbered_line)
        size += len(numbered_line[1])
        if size > compute_max_buffer_size(options.limits):
            if buffered_lines[0][1].strip() == "{":
                raise options.limits.create_error(
                    "max_record_bytes",
                    f"write one object on each line: the JSON object exceeds {size:,} bytes",
                )
            return buffered_lines, None
    return buffered_lines, _parse_object("".join(line for _, line in buffered_lines))


def _parse_object(text: str) -> dict[str, object] | None:
    try:
        value = DECODER.decode(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _parse_lines(
    lines: Iterable[tuple[int, str]], options: ReadOptions
) -> Iterator[tuple[int, object]]:
    for row, line in lines:
        if len(line) > options.limits.max_record_bytes:
            yield row, options.create_oversized_record(row, line)
            continue
        try:
            value = DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            reason = f"the line is not valid JSON: {error}"
            yield row, options.create_rejected_record(row, line.strip(), reason)
            continue
        if not isinstance(value, dict):
            reason = "the line is not a JSON object"
            yield row, options.create_rejected_record(row, line.strip(), reason)
            continue
        for item in _iterate_entries(value) if _is_keyed(value, options) else [value]:
            yield row, check_repeated_keys(row, item, options)


def _find_entries(document: dict[str, object], options: ReadOptions) -> Iterable[object] | None:
    """Return the compounds of a whole-file object, or None if the object is one record."""
    if _is_keyed(document, options) or _is_id_to_structure_mapping(document, options):
        return _iterate_entries(document)
    if options.profiles or isinstance(document, _RepeatedKeyObject):
        return None
    if has_structure_key(document, options):
        return _transpose_columns(document)
    collections = [
        entries
        for value in document.values()
        if (entries := _find_nested_entries(value, options)) is not None
    ]
    return chain.from_iterable(collections) if collections else None


def _check_single_record(document: dict[str, object], options: ReadOptions) -> None:
    """Raise if a whole-file object has no structure, so that an archive reports it as skipped."""
    values = document.values()
    if options.profiles or has_structure_key(document, options):
        return
    if any(isinstance(value, str) and has_structure_syntax(value) for value in values):
        return
    if any(isinstance(value, dict | list) for value in values):  # it may still contain compounds
        raise UnsupportedFormatError(
            'cannot read this JSON layout. Write one {"id": ..., "smiles": ...} on each line'
        )
    raise NoStructuresError('the JSON object has no "smiles", "molfile" or "inchi" key')


def _find_nested_entries(value: object, options: ReadOptions) -> Iterable[object] | None:
    """Return the compounds of `value` in `{"compounds": value}`: an array or a keyed object."""
    if isinstance(value, dict):
        return _iterate_entries(value) if _is_keyed(value, options) else None
    if isinstance(value, list) and any(
        isinstance(item, dict) and has_structure_key(item, options) for item in value
    ):
        return value
    return None


def _transpose_columns(document: dict[str, object]) -> Iterable[object] | None:
    """Return the rows of `{column: {index: value}}`, the default of `DataFrame.to_json`."""
    rows: dict[str, dict[str, object]] = {}
    for name, column in document.items():
        if not isinstance(column, dict) or isinstance(column, _RepeatedKeyObject):
            return None
        for index, value in column.items():
            rows.setdefault(index, {})[name] = value
    if all(map(str.isdecimal, rows)):  # row numbers, not ids
        return rows.values()
    return (convert_keyed_entry(index, row) for index, row in rows.items())


def _is_keyed(mapping: dict[str, object], options: ReadOptions) -> bool:
    """Return whether `mapping` has the form `{id: {"smiles": ...}}`."""
    if "id" in mapping or "smiles" in mapping:
        return False
    compound_count = sum(
        isinstance(value, dict) and (options.is_update or has_structure_key(value, options))
        for value in mapping.values()
    )
    return 2 * compound_count > len(mapping) and not has_structure_key(mapping, options)


def _is_id_to_structure_mapping(mapping: dict[str, object], options: ReadOptions) -> bool:
    """Return whether `mapping` has the form `{id: "CCO"}`."""
    if "id" in mapping or options.profiles or has_structure_key(mapping, options):
        return False
    structure_count = sum(
        isinstance(value, str) and has_structure_syntax(value) for value in mapping.values()
    )
    return 2 * structure_count > len(mapping)


def _iterate_entries(mapping: dict[str, object]) -> Iterator[object]:
    for key, value in mapping.pairs if isinstance(mapping, _RepeatedKeyObject) else mapping.items():
        entry = convert_keyed_entry(key, value)
        if isinstance(value, _RepeatedKeyObject):
            entry = _RepeatedKeyObject([*entry.items(), *value.pairs])
        yield entry


def check_repeated_keys(row: int, item: object, options: ReadOptions) -> object:
    """Return `item`, or a rejected record if one of its keys has two different values."""
    if not isinstance(item, _RepeatedKeyObject):
        return item
    for key, value in item.pairs:
        if item[key] != value:
            reason = f"the key {json.dumps(key[:60])} occurs twice with different values"
            return options.create_rejected_record(row, json.dumps(item), reason)
    return item
