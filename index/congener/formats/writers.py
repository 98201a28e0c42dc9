"""Streaming export of compounds, hits and rejected rows as chunks of a file.

Every search imports this module, so column detection is imported where it is used.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Literal, TypeAlias

from congener.chemistry.notation import detect_notation
from congener.errors import InvalidInputError
from congener.formats.escaping import (
    COMPOUND_COLUMNS,
    NUMBERED_COLUMNS,
    REJECT_COLUMNS,
    SDF_ID_NOTE,
    format_csv_line,
    format_sdf_item,
)
from congener.formats.missing_ids import escape_id
from congener.formats.molfile_export import ExportStructure, MolfileExporter
from congener.formats.molfile_text import normalize_line_endings, normalize_molfile_header
from congener.formats.records import SAMPLE_ROWS
from congener.formats.tables import (
    Table,
    TableFormat,
    format_table_lines,
    join_into_chunks,
    write_table,
)
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.compounds import Compound
from congener.models.hits import Hit
from congener.models.lookup import LOOKUP_COLUMNS, LookupResult, iterate_lookup_rows
from congener.models.records import Record
from congener.models.results import HIT_COLUMNS, escape_field_name
from congener.models.search import HitResponse

ResultFileFormat: TypeAlias = Literal[TableFormat, "sdf"]
ExportFormat: TypeAlias = Literal[ResultFileFormat, "smiles", "jsonl"]
_SdfItems: TypeAlias = tuple[Mapping[str, str], Mapping[str, str]]  # fixed items, and fields

_EMPTY_MOLFILE = "\n\n\n  0  0  0  0  0  0  0  0  0  0999 V2000\nM  END\n"
_CODE_ID = re.compile(r"(?!\d*\.\d)\w[\w.:/-]*")
_SAFE_TITLE = re.compile(r'(?!M  END)[^\s$>{\[<#%"][^"]{0,79}')


def export_compounds(
    compounds: Iterable[Compound],
    fields: Sequence[str],
    format: ExportFormat | None,
    has_structures: bool,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[str | bytes]:
    """Yield a library's compounds in `format`: by default CSV, or JSON Lines for counts."""
    format = format or ("csv" if has_structures else "jsonl")
    if not has_structures and format != "jsonl":
        raise InvalidInputError("a counts library has no structures: export it as jsonl")
    yield from write_compounds(compounds, fields, format, limits)


def write_compounds(
    compounds: Iterable[Compound],
    fields: Sequence[str],
    format: ExportFormat,
    limits: Limits = DEFAULT_LIMITS,
    *,
    are_stored: bool = True,
) -> Iterator[str | bytes]:
    """Yield a file that round-trips ids, structures and fields with default load options.

    `are_stored` is as in `write_hits`.
    """
    if format == "jsonl":
        return join_into_chunks(map(_format_json_line, compounds))
    if format == "sdf":
        records = (
            (_get_export_structure(compound), ({"id": compound.id}, compound.fields))
            for compound in compounds
        )
        return _write_sdf(records, MolfileExporter(limits, are_stored))
    return _write_compound_table(iter(compounds), fields, format, limits, are_stored)


def write_hits(
    rows: Iterable[tuple[str, Hit | HitResponse]],
    fields: Sequence[str],
    format: ResultFileFormat,
    limits: Limits = DEFAULT_LIMITS,
    *,
    are_stored: bool = True,
) -> Iterator[str | bytes]:
    """Yield a file of hits, given as `(query_id, hit)` pairs.

    For hits that a client sent, pass `are_stored=False`, so that `limits` bound the layouts.
    """
    if format == "sdf":
        records = (
            (ExportStructure(_require_smiles(hit)), (_get_hit_items(query_id, hit), hit.fields))
            for query_id, hit in rows
        )
        return _write_sdf(records, MolfileExporter(limits, are_stored))
    cells = (([*_get_hit_items(query_id, hit).values()], hit.fields) for query_id, hit in rows)
    table = Table(HIT_COLUMNS, fields, cells, {"score": float})
    return write_table(table, format, limits, are_stored=are_stored)


def write_lookup_rows(
    results: Iterable[LookupResult],
    fields: Sequence[str],
    format: ResultFileFormat,
    limits: Limits,
) -> Iterator[str | bytes]:
    """Yield a file with each hit, and each query without hits. In SDF, the latter has no atoms."""
    rows = (
        ({name: cell or "" for name, cell in zip(LOOKUP_COLUMNS, cells, strict=True)}, values)
        for cells, values in iterate_lookup_rows(results)
    )
    if format == "sdf":
        records = (
            (
                ExportStructure(items["smiles"], None if items["smiles"] else _EMPTY_MOLFILE),
                (items, values),
            )
            for items, values in rows
        )
        return _write_sdf(records, MolfileExporter(limits, are_stored=True))
    cells = (([*items.values()], values) for items, values in rows)
    return write_table(Table(LOOKUP_COLUMNS, fields, cells, escapes_ids=False), format, limits)


def write_rejects(rejects: Iterable[tuple[Record, str]], fields: Sequence[str]) -> Iterator[str]:
    """Yield a CSV of rejected rows. A load ignores its `row` and `reason` columns."""
    cells = (
        ((record.id, record.structure, str(record.row), reason), record.fields)
        for record, reason in rejects
    )
    return join_into_chunks(format_table_lines(Table(REJECT_COLUMNS, fields, cells)))


def _write_compound_table(
    compounds: Iterator[Compound],
    fields: Sequence[str],
    format: Literal[TableFormat, "smiles"],
    limits: Limits,
    are_stored: bool,
) -> Iterator[str | bytes]:
    sample = list(islice(compounds, SAMPLE_ROWS))
    ids = [compound.id for compound in sample]
    may_be_row_counter = ids[:1] in (["0"], ["1"])
    columns = NUMBERED_COLUMNS if may_be_row_counter and _has_id_field(fields) else COMPOUND_COLUMNS
    all_compounds = chain(sample, compounds)
    rows = (
        ((compound.id, _require_smiles(compound)), compound.fields) for compound in all_compounds
    )
    if format != "smiles":
        yield from write_table(Table(columns, fields, rows), format, limits, are_stored=are_stored)
    elif fields or not _can_omit_header(ids):
        table = Table(columns[::-1], fields, ((cells[::-1], values) for cells, values in rows))
        yield from join_into_chunks(format_table_lines(table, "\t"))
    else:
        yield from join_into_chunks(map(_format_list_line, all_compounds))


def _has_id_field(fields: Sequence[str]) -> bool:
    """Return whether id detection would prefer one of `fields` to a row counter."""
    from congener.formats.detection.id_column import is_id_header

    return any(is_id_header(escape_field_name(name, COMPOUND_COLUMNS)) for name in fields)


def _can_omit_header(ids: Sequence[str]) -> bool:
    """Whether id detection would recognize `ids` in a list without a header."""
    from congener.formats.detection.structure_column import count_structures

    are_codes = all(
        _CODE_ID.fullmatch(compound_id) and re.search(r"\d", compound_id) for compound_id in ids
    )
    are_distinct = len(set(ids)) > len(ids) / 2 and set(ids) != {"0", "1"}
    return are_codes and are_distinct and not count_structures(ids)


def _format_list_line(compound: Compound) -> str:
    if compound.id != compound.id.strip():
        raise InvalidInputError(
            f"a SMILES list cannot preserve the spaces around the id {compound.id!r}. Export as CSV"
        )
    return format_csv_line((_require_smiles(compound), escape_id(compound.id)), "\t")


def _require_smiles(compound: Compound | Hit | HitResponse) -> str:
    if not compound.smiles:
        raise InvalidInputError("a counts library has no structures to write. Use JSON instead")
    return compound.smiles


def _get_export_structure(compound: Compound) -> ExportStructure:
    original = compound.original or ""
    is_reusable = detect_notation(original) == "molfile" and "$$$$" not in original
    return ExportStructure(_require_smiles(compound), original if is_reusable else None)


def _get_hit_items(query_id: str, hit: Hit | HitResponse) -> dict[str, str]:
    cells = query_id, hit.id, repr(float(hit.score)), hit.smiles or "", hit.library, hit.match or ""
    return dict(zip(HIT_COLUMNS, cells, strict=True))


def _write_sdf(
    records: Iterable[tuple[ExportStructure, _SdfItems]], exporter: MolfileExporter
) -> Iterator[str]:
    rows = ((structure, (structure.smiles, items)) for structure, items in records)
    return join_into_chunks(
        _format_sdf_record(molfile, fixed_items, fields)
        if molfile
        else _format_sdf_record(_EMPTY_MOLFILE, {**fixed_items, "smiles": smiles}, fields)
        for molfile, (smiles, (fixed_items, fields)) in exporter.generate_molfiles(rows)
    )


def _format_sdf_record(
    molfile: str, fixed_items: Mapping[str, str], fields: Mapping[str, str]
) -> str:
    compound_id = fixed_items["id"]
    title = compound_id if compound_id.isprintable() and _SAFE_TITLE.fullmatch(compound_id) else ""
    molblock_body = (
        normalize_molfile_header(normalize_line_endings(molfile))
        .partition("\n")[2]
        .partition("\nM  END")[0]
    )
    items = chain(
        (
            format_sdf_item(name, value, SDF_ID_NOTE if name == "id" else "")
            for name, value in fixed_items.items()
            if value
        ),
        (
            format_sdf_item(escape_field_name(name, fixed_items), value)
            for name, value in fields.items()
            if value
        ),
    )
    return f"{title}\n{molblock_body}\nM  END\n{''.join(items)}$$$$\n"


def _format_json_line(compound: Compound) -> str:
    entry: dict[str, object] = {"id": compound.id}
    if not compound.smiles:
        entry["counts"] = json.loads(compound.original or "{}")
    elif compound.original:
        entry[detect_notation(compound.original)] = compound.original
    else:
        entry["smiles"] = compound.smiles
    entry["fields"] = dict(compound.fields)
    return json.dumps(entry, ensure_ascii=False) + "\n"
