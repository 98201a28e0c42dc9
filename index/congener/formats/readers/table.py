"""Conversion of rows of cells to records, shared by all tabular formats."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile

from congener.errors import InvalidInputError
from congener.formats.detection.header import find_header, get_modal_column_count, is_comment
from congener.formats.detection.id_column import detect_id_column, is_id_header, is_row_counter
from congener.formats.detection.structure_column import (
    Column,
    detect_structure_column,
    extract_columns,
    find_column,
    format_column_names,
    get_column_label,
    has_structure_syntax,
    is_structure,
)
from congener.formats.detection.update_columns import (
    detect_ignored_column,
    detect_update_id_column,
)
from congener.formats.escaping import REJECT_COLUMNS, detect_export_columns
from congener.formats.missing_ids import is_missing_id, parse_id
from congener.formats.records import (
    MAX_COLUMNS,
    NameDeduplicator,
    NoStructuresError,
    ReadOptions,
    Row,
    Source,
    build_unique_fields,
    filter_nonempty_rows,
    read_sample,
)
from congener.models.records import DetectedSchema, Record
from congener.models.results import unescape_field_name

_MAX_SAMPLED_CELLS = 400_000


@dataclass(frozen=True, slots=True)
class _ColumnMapping:
    """The indices of a row's structure, id and fields."""

    column_count: int
    structure_index: int | None  # None only in an update
    id_index: int | None
    fields: list[tuple[int, str]]
    strips_ids: bool
    delimiter: str | None  # if set, a row with extra cells is rejected as misaligned


def read_table(
    rows: Iterator[Row | Record],
    options: ReadOptions,
    table_format: str,
    *,
    list_format: str | None = None,
    delimiter: str | None = None,
    header: list[str] | None = None,
    has_literal_ids: bool = False,
) -> Source:
    """Detect the header and the columns from a sample of `rows`, and stream the records.

    Args:
        rows: All rows, including title rows and empty rows.
        options: The caller's read options.
        table_format: The format name for the schema.
        list_format: The format name if the input has no header and is thus a SMILES list.
        delimiter: The delimiter, if it commonly occurs unquoted in values and misaligns cells.
        header: The column names, if they are not in `rows`.
        has_literal_ids: Whether ids such as `NA` are neither escaped nor missing values.
    """
    sample = read_sample(rows, _get_row_size)
    nonempty_rows = filter_nonempty_rows(sample)
    if any(len(cells) > MAX_COLUMNS for _, cells in nonempty_rows):
        raise InvalidInputError(f"the table has over {MAX_COLUMNS:,} columns. Remove some columns")
    if header is None:
        header, nonempty_rows, first_data_row = _split_off_header(nonempty_rows, options)
        sample = [row for row in sample if not isinstance(row, tuple) or row[0] >= first_data_row]
    export_columns = detect_export_columns(header)
    header = header if export_columns else [name.strip() for name in header]
    data = [cells for _, cells in nonempty_rows]
    if not header and not data:
        raise _create_empty_input_error(sample)
    is_list = list_format is not None and (not header or list_format == table_format)
    column_count = _count_columns(header, data, is_list)
    columns = extract_columns(header, data[: _MAX_SAMPLED_CELLS // column_count + 1], column_count)
    if not has_literal_ids and (
        _has_counter_ids(columns, export_columns) or _has_missing_ids(columns, export_columns)
    ):
        export_columns = ()  # the header only resembles that of an export
    mapping = _create_column_mapping(
        columns, export_columns, options, is_list, delimiter if header else None
    )
    labels = [get_column_label(column.name.strip(), index) for index, column in enumerate(columns)]
    has_ids = mapping.id_index is not None and (header or any(columns[mapping.id_index].values))
    schema = DetectedSchema(
        options.file,
        list_format if list_format and is_list else table_format,
        None if mapping.structure_index is None else labels[mapping.structure_index],
        labels[mapping.id_index] if mapping.id_index is not None and has_ids else None,
        [
            name
            for index, name in mapping.fields
            if columns[index].name or any(columns[index].values)
        ],
    )
    return Source(schema, _iterate_records(chain(sample, rows), mapping, options, has_literal_ids))


def _resolve_structure_column(columns: Sequence[Column], options: ReadOptions) -> int:
    """Return the index of the requested structure column, or else of the detected one."""
    names = [column.name for column in columns]
    detected_index = detect_structure_column(columns)
    if options.structure_column is None and detected_index is not None:
        return detected_index
    if options.structure_column is not None:
        try:
            return find_column(options.structure_column, names)
        except InvalidInputError as error:
            if detected_index is not None:
                raise
            raise NoStructuresError(str(error)) from None
    if "\0" in "".join(names):
        raise NoStructuresError("the file is binary, not a SMILES list, a table or an SDF")
    raise NoStructuresError(
        f"no structure column among: {format_column_names(names)}. Set `structure_column`"
    )


def _get_row_size(row: Row | Record) -> int:
    return sum(map(len, row[1])) + len(row[1]) if isinstance(row, tuple) else 1_000


def _split_off_header(
    nonempty_rows: list[Row], options: ReadOptions
) -> tuple[list[str], list[Row], int]:
    """Return the header, the rows below it, and the number of the first row that may be data."""
    header_index = find_header([cells for _, cells in nonempty_rows], options)
    if header_index is not None:
        row_number, header = nonempty_rows[header_index]
        return header, nonempty_rows[header_index + 1 :], row_number + 1
    column_count = get_modal_column_count([cells for _, cells in nonempty_rows])
    data = list(
        dropwhile(lambda row: is_comment(row[1]) and len(row[1]) != column_count, nonempty_rows)
    )
    return (
        [],
        data,
        nonempty_rows[len(nonempty_rows) - len(data) - 1][0] + 1
        if len(data) < len(nonempty_rows)
        else 0,
    )


def _create_empty_input_error(sample: Sequence[Row | Record]) -> NoStructuresError:
    errors = (f"row {row.row}: {row.error}" for row in sample if isinstance(row, Record))
    return NoStructuresError(next(errors, "the file is empty"))


def _count_columns(header: Sequence[str], data: Sequence[Sequence[str]], is_list: bool) -> int:
    modal_count = get_modal_column_count(data)
    if not header:
        return max(modal_count, 2 if is_list else 1)
    has_unnamed_columns = len(data) > 1 and all(len(row) == modal_count for row in data)
    return max(len(header), modal_count if has_unnamed_columns else 0)


def _create_column_mapping(
    columns: list[Column],
    export_columns: tuple[str, ...],
    options: ReadOptions,
    is_list: bool,
    delimiter: str | None,
) -> _ColumnMapping:
    names = [column.name for column in columns]
    exported_index = next(
        (export_columns.index(name) for name in ("smiles", "structure") if name in export_columns),
        None,
    )
    has_values = exported_index is not None and (
        export_columns == REJECT_COLUMNS or any(columns[exported_index].values)
    )
    if has_values and options.structure_column is None:
        structure_index = exported_index
    elif options.is_update:
        structure_index = detect_ignored_column(columns, options)
    else:
        structure_index = _resolve_structure_column(columns, options)
    if export_columns and options.id_column is None:
        id_index: int | None = export_columns.index(
            "id" if "id" in export_columns else "congener_id"
        )
    elif options.is_update or structure_index is None:
        id_index = detect_update_id_column(columns, structure_index, options)
    elif options.id_column is not None:
        id_index = find_column(options.id_column, names)
    elif is_list and not any(names) and structure_index == 0 and not any(columns[1].values):
        id_index = 1  # ids may first appear after the sample
    else:
        id_index = detect_id_column(columns, structure_index, is_list=is_list)
    excluded_indices = {
        structure_index,
        id_index,
        *((2, 3) if export_columns == REJECT_COLUMNS else ()),
    }
    fields = build_unique_fields(
        (get_column_label(unescape_field_name(name) if export_columns else name, index), index)
        for index, name in enumerate(names)
        if index not in excluded_indices
    )
    indexed_fields = [(index, name) for name, index in fields.items()]
    return _ColumnMapping(
        len(columns), structure_index, id_index, indexed_fields, not export_columns, delimiter
    )


def _has_counter_ids(columns: Sequence[Column], export_columns: tuple[str, ...]) -> bool:
    """Whether `id` is a row counter beside another id. An export would use `congener_id`."""
    return (
        len(export_columns) == 2
        and "id" in export_columns
        and is_row_counter(columns[export_columns.index("id")].values)
        and any(is_id_header(column.name) for column in columns[2:])
    )


def _has_missing_ids(columns: Sequence[Column], export_columns: tuple[str, ...]) -> bool:
    """Return whether an `id,smiles` table has ids such as `NA`, which an export would escape."""
    has_two_columns = len(export_columns) == 2 and "id" in export_columns
    return has_two_columns and any(map(is_missing_id, columns[export_columns.index("id")].values))


def _iterate_records(
    rows: Iterable[Row | Record],
    mapping: _ColumnMapping,
    options: ReadOptions,
    has_literal_ids: bool,
) -> Iterator[Record]:
    column_count, structure_index, id_index, indexed_fields = (
        mapping.column_count,
        mapping.structure_index,
        mapping.id_index,
        mapping.fields,
    )
    for row in rows:
        if isinstance(row, Record):
            yield row
            continue
        row_number, cells = row
        if len(cells) < column_count:
            cells += [""] * (column_count - len(cells))
        structure = "" if structure_index is None else cells[structure_index]
        if structure < "$" and _is_blank_or_comment(cells, structure_index):
            continue
        name = (
            ""
            if id_index is None
            else cells[id_index].strip()
            if mapping.strips_ids
            else cells[id_index]
        )
        name = name if has_literal_ids else parse_id(name)
        fields = (
            {key: cells[index] for index, key in indexed_fields if cells[index]}
            if indexed_fields
            else {}
        )
        compound_id = name or options.generate_id(row_number)
        record = Record(row_number, compound_id, structure, fields, has_generated_id=not name)
        if len(cells) == column_count:
            yield record
        elif mapping.delimiter and _is_misaligned(cells, mapping):
            yield _reject_misaligned_row(record, cells, mapping, options)
        else:
            yield _add_extra_cells(record, cells, column_count)


def _is_blank_or_comment(cells: Sequence[str], structure_index: int | None) -> bool:
    """Whether a row whose structure cell sorts before `$` is blank or a comment."""
    if is_comment(cells):
        return structure_index == 0 or not "".join(cells[1:]).strip()
    return not "".join(cells).strip()


def _add_extra_cells(record: Record, cells: Sequence[str], column_count: int) -> Record:
    for index in range(column_count, len(cells)):
        if cells[index].strip():
            name = NameDeduplicator().make_unique_name(get_column_label("", index), record.fields)
            record.fields[name] = cells[index]
    return record


def _is_misaligned(cells: Sequence[str], mapping: _ColumnMapping) -> bool:
    """Return whether extra `cells` are the result of an unquoted delimiter, not trailing ones."""
    if "".join(cells[mapping.column_count :]).strip():
        return True
    if (index := mapping.structure_index) is None or has_structure_syntax(cells[index]):
        return False
    shifted_cells = cells[index + 1 : index + 1 + len(cells) - mapping.column_count]
    return any(map(has_structure_syntax, shifted_cells))


def _reject_misaligned_row(
    record: Record, cells: Sequence[str], mapping: _ColumnMapping, options: ReadOptions
) -> Record:
    """Return a rejected record with the whole row as its text, since cells may have shifted."""
    assert mapping.delimiter
    line = io.StringIO()
    csv.writer(line, delimiter=mapping.delimiter).writerow(cells)
    reason = (
        f"the row has {len(cells)} cells but the header has {mapping.column_count}: "
        f'quote each value that contains "{mapping.delimiter}"'
    )
    rejected = options.create_rejected_record(record.row, line.getvalue()[:-2], reason)
    # Empty values give the file of rejected rows a column for each field, to be filled in.
    rejected.fields = {name: "" for _, name in mapping.fields}
    if _is_id_aligned(cells, mapping):
        rejected.id, rejected.has_generated_id = record.id, record.has_generated_id
    return rejected


def _is_id_aligned(cells: Sequence[str], mapping: _ColumnMapping) -> bool:
    """Return whether the id is the first cell, or at most one cell after an unshifted SMILES."""
    id_index, structure_index = mapping.id_index, mapping.structure_index
    if not id_index or structure_index is None:
        return id_index == 0
    structure = cells[structure_index]
    is_smiles = is_structure(structure) and not structure.startswith("InChI=")
    return is_smiles and id_index <= structure_index + 1
