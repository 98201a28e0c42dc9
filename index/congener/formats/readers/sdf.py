"""SDF and molfiles, split into records with whole-string operations."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from congener.formats.detection.id_column import (
    TITLE,
    detect_id_column,
    is_default_title,
    is_placeholder_title,
)
from congener.formats.detection.structure_column import Column, detect_structure_column, find_column
from congener.formats.missing_ids import is_missing_id
from congener.formats.molfile_text import (
    COUNTS_LINE,
    normalize_line_endings,
    normalize_molfile_header,
)
from congener.formats.readers.sdf_items import NAMED_HEADER, parse_items
from congener.formats.records import (
    NoStructuresError,
    ReadOptions,
    Source,
    build_unique_fields,
    read_sample,
)
from congener.formats.streams import check_partial_record_size
from congener.models.records import DetectedSchema, Record
from congener.models.results import unescape_field_name

_MOLBLOCK = "molblock"
_END = "\nM  END"
_NO_ATOMS = re.compile(r"\n  0  0.*V2000|\nM  V30 COUNTS 0 ")
_QUOTED_CELL_START = re.compile(r'(?:^|[,;\t|]) ?"', re.MULTILINE)
_END_AND_FOURTH_LINE = re.compile(r"\nM  END.*(?=(?:\n(?!>).*){3}\n(.*))")
_SEPARATOR = re.compile(r"\n\$\$\$\$[ \t]*(?=\n|\Z)")
_COORDINATE = re.compile(r" {0,9}+-?\d{1,9}+\.\d+")


class _ParsedRecord(NamedTuple):
    molblock: str
    title: str
    items: dict[str, str]
    marked_id_name: str | None  # the name of the item that an export marked as the id
    error: str | None


def is_sdf(start: str) -> bool:
    """Whether `start` begins with a molfile that is not inside a quoted CSV cell."""
    start = normalize_line_endings(start)
    counts_line = (
        COUNTS_LINE.search(start) if _END in start or "V2000" in start or "V3000" in start else None
    )
    end = counts_line.start() if counts_line else start.find(_END)
    preceding_text = start[:end]
    return end >= 0 and not (
        preceding_text.count('"') % 2 and _QUOTED_CELL_START.search(preceding_text)
    )


def read_sdf(chunks: Iterable[str], options: ReadOptions) -> Source:
    """Read an SDF, a molfile, or concatenated molfiles."""
    texts = _iterate_record_texts(chunks, options)
    sample = read_sample(texts, len)
    entries = [_parse_record(text) for text in sample[:500]]
    if not entries:
        raise NoStructuresError("the file is empty")
    names = [
        _MOLBLOCK,
        TITLE,
        *dict.fromkeys(chain.from_iterable(entry.items for entry in entries)),
    ]
    structure_name, id_name = _detect_columns(names, entries, options)
    version = "V3000" if "V3000" in entries[0].molblock else "V2000"
    is_molfile = len(sample) == 1 and ".sd" not in options.file.lower()
    fields = [name for name in names[2:] if name not in (structure_name, id_name)]
    is_export = entries[0].marked_id_name is not None
    if TITLE not in (structure_name, id_name) and any(
        _is_informative_title(entry.title, entry.items) for entry in entries
    ):
        fields.append(TITLE)
    schema = DetectedSchema(
        options.file,
        "mol" if is_molfile else f"sdf {version}",
        structure_name,
        id_name,
        list(map(unescape_field_name, fields)) if is_export else fields,
    )
    return Source(schema, _iterate_records(chain(sample, texts), structure_name, id_name, options))


def _detect_columns(
    names: list[str], entries: Sequence[_ParsedRecord], options: ReadOptions
) -> tuple[str, str | None]:
    columns = [
        Column(_MOLBLOCK, [_get_connection_table(entry.molblock) for entry in entries]),
        Column(TITLE, [entry.title for entry in entries]),
        *(Column(name, [entry.items.get(name, "") for entry in entries]) for name in names[2:1000]),
    ]
    structure_index = 0
    if options.structure_column is not None:
        structure_index = find_column(options.structure_column, names)
    elif all(_NO_ATOMS.search(entry.molblock) for entry in entries):
        structure_index = detect_structure_column([Column("", []), *columns[1:]]) or 0
    if options.id_column is not None:
        is_title = options.id_column.casefold() in ("title", "_name") and not any(
            name.casefold() == options.id_column.casefold() for name in names
        )
        return names[structure_index], TITLE if is_title else names[
            find_column(options.id_column, names)
        ]
    if entries[0].marked_id_name is not None:
        return names[structure_index], entries[0].marked_id_name
    id_index = detect_id_column(columns, structure_index if structure_index < len(columns) else 0)
    return names[structure_index], None if id_index is None else names[id_index]


def _get_connection_table(molblock: str) -> str:
    """Return `molblock` without its header and coordinates, so that poses of a ligand are equal."""
    return _COORDINATE.sub("", molblock.split("\n", 3)[-1])


def _iterate_records(
    texts: Iterable[str], structure_name: str, id_name: str | None, options: ReadOptions
) -> Iterator[Record]:
    keeps_titles = TITLE not in (structure_name, id_name)
    for row, text in enumerate(texts, 1):
        if len(text) > options.limits.max_record_bytes:
            yield options.create_oversized_record(row, text)
            continue
        molblock, title, items, marked_id_name, error = _parse_record(text)
        if structure_name != _MOLBLOCK:
            molblock = title if structure_name == TITLE else items.pop(structure_name, "")
        compound_id = title if id_name == TITLE else items.pop(id_name, "") if id_name else ""
        if marked_id_name is None:
            compound_id = compound_id.strip()
            if is_missing_id(compound_id) or (id_name == TITLE and is_default_title(compound_id)):
                compound_id = ""
            if keeps_titles and title != compound_id and _is_informative_title(title, items):
                items.setdefault(TITLE, title)
        else:
            items = _unescape_item_names(items)
        record_id = compound_id or options.generate_id(row)
        yield Record(row, record_id, molblock, items, error, has_generated_id=not compound_id)


def _is_informative_title(title: str, items: dict[str, str]) -> bool:
    """Whether a `title` that is not the id should be stored as a field."""
    return bool(title) and title not in items.values() and not is_placeholder_title(title)


def _unescape_item_names(items: dict[str, str]) -> dict[str, str]:
    return build_unique_fields((unescape_field_name(name), value) for name, value in items.items())


def _iterate_record_texts(chunks: Iterable[str], options: ReadOptions) -> Iterator[str]:
    """Yield the text of each record, with the line break before it."""
    remainder = "\n"
    for chunk in chunks:
        *texts, remainder = _SEPARATOR.split(remainder + normalize_line_endings(chunk))
        yield from _iterate_molfile_texts(texts)
        if len(remainder) > options.limits.max_record_bytes:
            *texts, remainder = _split_concatenated_molfiles(remainder)
            yield from texts
            check_partial_record_size(len(remainder), options.limits)
    yield from _iterate_molfile_texts([remainder])


def _iterate_molfile_texts(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        if text.find(_END, text.find(_END) + 1) > 0:
            yield from _split_concatenated_molfiles(text)
        elif text.strip(" \t\n\x1a"):
            yield text


def _split_concatenated_molfiles(text: str) -> list[str]:
    """Split molfiles that have no `$$$$` between them. One in a data item is not split off."""
    offsets = [
        0,
        *(end.end() for end in _END_AND_FOURTH_LINE.finditer(text) if COUNTS_LINE.match(end[1])),
    ]
    return [text[start:end] for start, end in zip(offsets, [*offsets[1:], None], strict=True)]


def _parse_record(text: str) -> _ParsedRecord:
    end = text.find(_END)
    if end < 0:
        tag = NAMED_HEADER.search(text)
        end = tag.start() if tag else len(text)
        molblock, data = text[1:end], text[end:]
        error = 'the record has no "M  END" line, so it is truncated or is not a molfile'
    else:
        end += len(_END)
        molblock, data, error = normalize_molfile_header(text[1:end]) + "\n", text[end:], None
    items, marked_id_name = parse_items(data)
    if _END in data and not error and COUNTS_LINE.search(data) and _has_embedded_record(items):
        error = 'the record contains the next record: insert a "$$$$" line between them'
    return _ParsedRecord(
        molblock, molblock.partition("\n")[0].strip(), items, marked_id_name, error
    )


def _has_embedded_record(items: dict[str, str]) -> bool:
    """Whether a value is followed by a second molfile, rather than being a molfile itself."""
    matches = (COUNTS_LINE.search(value) for value in items.values() if _END in value)
    return any(
        counts_line and counts_line.string.count("\n", 0, counts_line.start()) > 3
        for counts_line in matches
    )
