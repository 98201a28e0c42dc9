"""Detection of a table's header row, which may have title rows above it."""

import re
from collections.abc import Sequence

from congener.formats.detection.id_column import is_id_header
from congener.formats.detection.structure_column import (
    UNAMBIGUOUS_NAME_RANK,
    count_structures,
    detect_structure_column,
    extract_columns,
    rank_structure_header,
)
from congener.formats.detection.update_columns import is_id_name
from congener.formats.escaping import detect_export_columns
from congener.formats.records import ReadOptions

Rows = Sequence[Sequence[str]]

_MAX_HEADER_INDEX = 200
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NV|[A-Z/0]+[!?])")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_WORDS = re.compile(r"[^\W\d][\w ./-]*|")
_PLACEHOLDER = re.compile(r"(?i)n/a|.*(?:\b|_)(?:not?|bad|invalid|broken)(?:\b|_).*")


def find_header(rows: Rows, options: ReadOptions) -> int | None:
    """Return the index of the header in the sampled, non-empty `rows`, or None."""
    if options.is_update:
        return _find_update_header(rows, options)
    named_index = find_named_header(rows, options)
    return named_index if named_index is not None else _infer_header_from_data(rows)


def find_named_header(rows: Rows, options: ReadOptions) -> int | None:
    """Return the index of a row that names a structure column or a requested column."""
    if rows and detect_export_columns(rows[0]):
        return 0
    requested_names = {
        name.strip().casefold()
        for name in (options.structure_column, options.id_column)
        if name and not name.isdecimal()
    }
    column_count = get_modal_column_count(rows)
    best_index, best_score, compound_count = None, (False, False, False, 0), 0
    for row_index, row in enumerate(rows[:_MAX_HEADER_INDEX]):
        is_requested = any(cell.strip().casefold() in requested_names for cell in row)
        rank = UNAMBIGUOUS_NAME_RANK if is_requested else max(map(rank_structure_header, row))
        has_data = count_structures([cell for cell in row if len(cell.strip()) > 4]) > 0
        compound_count += has_data and len(row) == column_count
        if has_data and compound_count > (2 if best_index is None else 0):
            break
        if not rank or has_data or (is_comment(row) and len(row) != column_count):
            continue
        if rank < UNAMBIGUOUS_NAME_RANK and any(map(_PLACEHOLDER.fullmatch, row)):
            continue
        nonempty_count = min(column_count, sum(map(bool, row)))
        score = (
            len(row) == column_count,
            _has_structures_below(rows, row_index),
            rank >= UNAMBIGUOUS_NAME_RANK,
            nonempty_count,
        )
        if score >= best_score and (
            best_index is None or not _is_preceded_by_data(rows, row_index)
        ):
            best_index, best_score = row_index, score
    return None if best_index is not None and _is_preceded_by_data(rows, best_index) else best_index


def is_comment(row: Sequence[str]) -> bool:
    """Whether `row` starts with `#` and is not a spreadsheet error value such as `#N/A`."""
    return row[0].startswith("#") and not _SPREADSHEET_ERROR.match(row[0])


def get_modal_column_count(rows: Rows) -> int:
    """Return the most common number of cells in a row. Later rows break ties."""
    column_counts = [len(row) for row in reversed(rows) if not is_comment(row)]
    return max(dict.fromkeys(column_counts), key=column_counts.count, default=0)


def _find_update_header(rows: Rows, options: ReadOptions) -> int | None:
    """Return the index of the first full row, and preferably of one that names an id column."""
    if rows and detect_export_columns(rows[0]):
        return 0
    cell_counts = [sum(map(bool, row)) for row in rows[:_MAX_HEADER_INDEX]]
    # The header of a row index is empty, and a row with an unquoted delimiter has extra cells.
    column_count = min(max(cell_counts, default=0), get_modal_column_count(rows))
    full_count = max(2, column_count - 1)

    def score_row(index: int) -> tuple[bool, bool, int, bool]:
        id_names = [cell for cell in rows[index] if is_id_name(cell, options)]
        # A preamble such as `Name,Bob` is narrower, and an id such as `CID 5` has a digit.
        is_wide_header = any(rows[index][column_count - 1 :]) and not all(
            any(map(str.isdigit, name)) for name in id_names
        )
        cell_count = cell_counts[index]
        return cell_count > 1, bool(id_names), min(cell_count, full_count), is_wide_header

    return max(range(len(cell_counts)), key=score_row, default=None)


def _find_best_ranked_column(header: Sequence[str]) -> int:
    return max(range(len(header)), key=lambda index: rank_structure_header(header[index]))


def _has_structures_below(rows: Rows, row_index: int) -> bool:
    column, rows_below = (
        _find_best_ranked_column(rows[row_index]),
        rows[row_index + 1 : row_index + 50],
    )
    return count_structures([row[column] for row in rows_below if len(row) > column]) > 0


def _is_preceded_by_data(rows: Rows, row_index: int) -> bool:
    """Whether a row up to `row_index` has a compound, which must not be skipped as a title."""
    header = rows[row_index]
    if not _has_structures_below(rows, row_index) and count_structures(header):
        return True  # a compound whose name is `mol` or `Molecule`
    column = _find_best_ranked_column(header)
    cells_above = [row[column] for row in rows[:row_index] if len(row) == len(header)]
    # The acronym in a title such as `CNS library` is valid SMILES, but occurs only once.
    is_acronym = len(cells_above) == 1 and cells_above[0].isalpha() and cells_above[0].isupper()
    return not is_acronym and count_structures([cell for cell in cells_above if len(cell) > 2]) > 0


def _infer_header_from_data(rows: Rows) -> int | None:
    """Find a header without a known column name. An ambiguous row is treated as data."""
    column_count = get_modal_column_count(rows)
    columns = extract_columns([], rows, column_count)
    structure_index = detect_structure_column(columns)
    candidates = [
        row_index
        for row_index, row in enumerate(rows[:_MAX_HEADER_INDEX])
        if len(row) == column_count and not is_comment(row)
    ]
    if structure_index is None:
        return max(candidates, key=lambda row_index: sum(map(bool, rows[row_index])), default=None)
    for row_index in candidates:
        row = rows[row_index]
        if count_structures([row[structure_index]]):
            break
        rows_below = rows[row_index + 1 : row_index + 20]
        if row[structure_index] and _is_header_row(row, structure_index, rows_below):
            return row_index
    return None


def _is_header_row(row: Sequence[str], structure_index: int, rows_below: Rows) -> bool:
    name = row[structure_index].strip()
    # With only two columns, an invalid first data row resembles a header.
    has_two_columns = len(row) == 2
    if not _WORDS.fullmatch(name) or _PLACEHOLDER.fullmatch(name):
        return False
    if has_two_columns and _NUMBER.search(name):
        return False
    match_number = _NUMBER.fullmatch if has_two_columns else _NUMBER.search
    for index, column in enumerate(extract_columns(row, rows_below, len(row))):
        if index == structure_index or re.search(r"\d$", column.name.strip()):
            continue
        is_numeric = column.values and all(map(match_number, column.values))
        if is_id_header(column.name) or (
            column.name and not match_number(column.name) and is_numeric
        ):
            return True
    return False
