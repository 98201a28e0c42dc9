"""Compounds given as Python objects: structures, molecules, pairs, mappings and profiles."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Number
from typing import Any, TypeGuard

from congener.chemistry.consistency import check_same_compound
from congener.chemistry.feature_counts import serialize_feature_counts
from congener.chemistry.molecule import Molecule
from congener.chemistry.parsing import compute_stored_smiles
from congener.errors import InvalidInputError
from congener.formats.collection_files import is_missing_value
from congener.formats.detection.id_column import (
    TITLE,
    detect_id_column,
    is_default_title,
    is_placeholder_title,
)
from congener.formats.detection.structure_column import (
    UNAMBIGUOUS_NAME_RANK,
    Column,
    detect_structure_column,
    find_column,
    rank_structure_header,
)
from congener.formats.detection.update_columns import (
    detect_ignored_column,
    detect_update_id_column,
    is_id_name,
)
from congener.formats.missing_ids import is_missing_id
from congener.formats.molecule_items import MOLECULE_KEY, get_molecule_items
from congener.formats.records import ReadOptions, Source, build_unique_fields, read_sample
from congener.models.records import DetectedSchema, Record

_KEY = "(key)"
_NOTATION_KEYS = ("smiles", "molfile", "inchi")
_STRUCTURE_KEYS = (MOLECULE_KEY, *_NOTATION_KEYS, "counts", "structure")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class _ColumnKeys:
    """The keys of a mapping's structure and id, or None for the default keys."""

    structure: str | None
    id: str | None


def is_molecule(value: object) -> TypeGuard[Molecule]:
    """Whether `value` is an RDKit molecule."""
    return isinstance(value, Molecule)  # type: ignore[misc]  # RDKit is not type-checked


def has_structure_key(mapping: Mapping[Any, object], options: ReadOptions) -> bool:
    """Return whether `mapping` has a structure column or, in an update, an id column."""
    if options.is_update:
        return any(is_id_name(str(key), options) for key in mapping)
    requested_key = (options.structure_column or "smiles").casefold()
    return any(
        key in _STRUCTURE_KEYS
        or key.casefold() == requested_key
        or rank_structure_header(key) >= UNAMBIGUOUS_NAME_RANK
        for key in map(str, mapping)
    )


def convert_keyed_entry(key: object, value: object) -> dict[str, Any]:
    """Return the mapping for one entry of `{id: compound}`. An explicit `id` overrides `key`."""
    if not isinstance(value, Mapping):
        return {"id": key, "structure": value}
    mapping = {str(name): item for name, item in value.items()}
    if not _has_value(mapping.get("id")):
        mapping["id"] = key
    elif _format_value_or_empty(mapping["id"]) != _format_value_or_empty(key):
        mapping[_KEY] = key
    return mapping


def read_objects(items: Iterable[object], options: ReadOptions) -> Source:
    """Read structures, molecules, `(id, structure)` pairs, mappings or profiles."""
    return read_numbered_objects(enumerate(items, 1), options, "python")


def read_numbered_objects(
    items: Iterator[tuple[int, object]], options: ReadOptions, format: str
) -> Source:
    """Read `(row, item)` pairs. An item that is already a `Record` is yielded unchanged."""
    mappings = ((row, _convert_to_mapping(row, item, options)) for row, item in items)
    sample = read_sample(mappings, lambda pair: 20_000 if options.profiles else 2_000)
    valid_mappings = [mapping for _, mapping in sample if not isinstance(mapping, Record)]
    names = list(dict.fromkeys(chain.from_iterable(valid_mappings)))
    keys = _detect_keys(names, valid_mappings, options)
    records = (
        mapping if isinstance(mapping, Record) else _create_record(row, mapping, keys, options)
        for row, mapping in chain(sample, mappings)
    )
    sample_records = [next(records) for _ in sample]
    default_key = next((key for key in _get_structure_keys(options) if key in names), "structure")
    fields = list(dict.fromkeys(chain.from_iterable(record.fields for record in sample_records)))
    id_column = keys.id or next((key for key in ("id", TITLE) if key in names), None)
    structure_column = keys.structure or (None if options.is_update else default_key)
    schema = DetectedSchema(options.file, format, structure_column, id_column, fields)
    return Source(schema, chain(sample_records, records))


def _convert_to_mapping(row: int, item: object, options: ReadOptions) -> dict[str, Any] | Record:
    if isinstance(item, str):
        return {"structure": item}
    if isinstance(item, Record):
        return item
    if isinstance(item, Mapping):
        if options.profiles and not any(
            isinstance(value, Mapping | str) for value in item.values()
        ):
            return {"counts": item}
        return {str(key): value for key, value in item.items()}
    if is_molecule(item):
        return _convert_molecule_to_mapping(row, item, options)
    if isinstance(item, tuple | list) and len(item) == 2:
        key, value = item
        if isinstance(value, Mapping) and (
            options.profiles or not (options.is_update or has_structure_key(value, options))
        ):
            return {"id": key, "structure": value}
        return convert_keyed_entry(key, value)
    if is_missing_value(item):
        return options.create_rejected_record(row, "", f"there is no structure, only {item}")
    reason = (
        f"expected a structure, an (id, structure) pair or a mapping, not {type(item).__name__}"
    )
    return options.create_rejected_record(row, str(item)[:200], reason)


def _convert_molecule_to_mapping(
    row: int, molecule: Molecule, options: ReadOptions
) -> dict[str, Any] | Record:
    try:
        return get_molecule_items(molecule)
    except UnicodeDecodeError:
        return options.create_rejected_record(
            row, "", "a property of the molecule is not UTF-8: load its file instead"
        )


def _detect_keys(
    names: list[str], sample: Sequence[dict[str, Any]], options: ReadOptions
) -> _ColumnKeys:
    has_default_keys = "id" in names and any(key in names for key in _STRUCTURE_KEYS)
    has_requests = options.structure_column is not None or options.id_column is not None
    if not names or (has_default_keys and not has_requests and not options.is_update):
        return _ColumnKeys(None, None)
    columns = [
        Column(name, [_format_value_or_empty(mapping.get(name)) for mapping in sample])
        for name in names[:1000]
    ]
    if options.is_update:
        return _detect_update_keys(columns, options)
    structure_key = id_key = None
    if options.structure_column is not None:
        structure_key = names[find_column(options.structure_column, names)]
    elif not any(key in names for key in _STRUCTURE_KEYS):
        index = detect_structure_column(columns)
        structure_key = None if index is None else names[index]
    if options.id_column is not None:
        id_key = names[find_column(options.id_column, names)]
    elif "id" not in names and all(
        is_placeholder_title(str(mapping.get(TITLE, ""))) for mapping in sample
    ):
        other_columns = [
            column for column in columns if column.name not in (structure_key, *_STRUCTURE_KEYS)
        ]
        row_numbers = Column("", [str(row) for row in range(len(sample))])
        index = detect_id_column([row_numbers, *other_columns], 0)
        id_key = None if index is None else other_columns[index - 1].name
    return _ColumnKeys(structure_key, id_key)


def _detect_update_keys(columns: Sequence[Column], options: ReadOptions) -> _ColumnKeys:
    names = [column.name for column in columns]
    structure_index = detect_ignored_column(columns, options)
    structure_key = None if structure_index is None else names[structure_index]
    if options.id_column is None and "id" in names:
        return _ColumnKeys(structure_key, None)
    return _ColumnKeys(
        structure_key, names[detect_update_id_column(columns, structure_index, options)]
    )


def _create_record(
    row: int, mapping: dict[str, Any], keys: _ColumnKeys, options: ReadOptions
) -> Record:
    record = Record(row, options.generate_id(row), "", {}, has_generated_id=True)
    present_keys = (key for key in _get_structure_keys(options) if _has_value(mapping.get(key)))
    structure_key = keys.structure or next(present_keys, "structure")
    if options.is_update and structure_key not in mapping:  # an export mixes notations
        structure_key = next(present_keys, structure_key)
    notations = {key: text for key in _NOTATION_KEYS if isinstance(text := mapping.get(key), str)}
    # In an update, `counts` is a profile only if it is a mapping. A number is an assay result.
    is_field = options.is_update and isinstance(mapping.get(structure_key), Number)
    structure = None if is_field else mapping.pop(structure_key, mapping.get("smiles"))
    title = mapping.pop(TITLE, None)
    try:
        if compound_id := _pop_id(mapping, keys.id or "id", title):
            record.id, record.has_generated_id = compound_id, False
        if isinstance(title, str) and title != record.id and not is_placeholder_title(title):
            mapping[TITLE] = title
        record.fields = _format_fields(mapping)
        if not options.is_update:
            record.structure = _format_structure(structure, options)
            is_detected = structure_key in notations and options.structure_column is None
            if len(notations) > 1 and is_detected:
                check_same_compound(notations, options.limits)
        else:
            record.structure = _format_value_or_empty(structure)
    except InvalidInputError as error:
        record.error = str(error)
        record.structure = _format_value_or_empty(structure)
    size = len(record.id) + len(record.structure) + sum(map(len, record.fields.values()))
    if size > options.limits.max_record_bytes and not options.profiles:
        return options.create_oversized_record(
            row, "\t".join([record.id, record.structure, *record.fields.values()])
        )
    return record


def _pop_id(mapping: dict[str, Any], key: str, title: object) -> str:
    """Return the id under `key`, or else `title`. Return "" for a missing-value marker."""
    is_title = key not in mapping
    text = _format_value(mapping.pop(key, title))
    if key == "id" and not is_title:
        return text  # exports and PUT requests use this key, so `NA` is a literal id
    return "" if is_missing_id(text.strip()) or (is_title and is_default_title(text)) else text


def _get_structure_keys(options: ReadOptions) -> Sequence[str]:
    """Return the keys that may contain the structure, in order of precedence."""
    return ("counts", "structure") if options.profiles else _STRUCTURE_KEYS


def _has_value(value: object) -> bool:
    return bool(value) if isinstance(value, str) else value is not None


def _format_value_or_empty(value: object) -> str:
    try:
        return "" if is_molecule(value) else _format_value(value)
    except InvalidInputError:
        return ""


def _format_structure(structure: object, options: ReadOptions) -> str:
    if options.profiles:
        if not isinstance(structure, Mapping) and not _format_value_or_empty(structure).startswith(
            "{"
        ):
            raise InvalidInputError(
                'this library holds profiles: pass "counts" as {feature: count}'
            )
        profile = structure if isinstance(structure, Mapping) else str(structure)
        return _serialize_value(profile) if options.weights else serialize_feature_counts(profile)
    if is_molecule(structure):
        return compute_stored_smiles(structure, options.limits, None)
    if isinstance(structure, Mapping):
        raise InvalidInputError('a profile needs a library whose fingerprint is "counts"')
    if not isinstance(structure, str):
        raise InvalidInputError(
            'there is no structure: pass "smiles", "molfile" or "inchi" as a string'
        )
    return _format_value(structure)


def _format_fields(mapping: dict[str, Any]) -> dict[str, str]:
    nested = mapping.pop("fields") if isinstance(mapping.get("fields"), Mapping) else {}
    return build_unique_fields(
        (_format_value(name) or "(unnamed)", text)
        for name, value in chain(nested.items(), mapping.items())
        if (text := _format_value(value))
    )


def _format_value(value: object) -> str:
    text = _serialize_value(value)
    if not text.isascii() and _SURROGATE.search(text):
        raise InvalidInputError("a value contains an unpaired Unicode surrogate")
    return text


def _serialize_value(value: object) -> str:
    if type(value) is str:
        return value
    if is_missing_value(value):
        return ""
    try:
        is_nested = isinstance(value, dict | list | bool)
        return json.dumps(value, ensure_ascii=False, default=str) if is_nested else str(value)
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(f"a value cannot be written as text: {error}") from None
