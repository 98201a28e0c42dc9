"""Selection of the tokenizer that best separates the structures in a sample of lines."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from congener.formats.detection.header import (
    Rows,
    find_header,
    find_named_header,
    get_modal_column_count,
    is_comment,
)
from congener.formats.detection.stray_spaces import create_detector
from congener.formats.detection.structure_column import (
    count_structures,
    detect_structure_column,
    extract_columns,
    has_structure_syntax,
    sample_evenly,
)
from congener.formats.detection.tokenizer import CsvTokenizer, WhitespaceTokenizer
from congener.formats.escaping import detect_export_columns
from congener.formats.records import (
    MAX_COLUMNS,
    ReadOptions,
    filter_nonempty_rows,
)

CXSMILES_BLOCK = re.compile(r"\S \|[^\s|][^|]*\|(?!\S)")
DELIMITERS = "\t,;| "  # in order of preference
_MAX_WORDS = 1_000


def detect_dialect(
    sample: Sequence[str], options: ReadOptions
) -> CsvTokenizer | WhitespaceTokenizer:
    """Return the tokenizer for a file whose first lines are `sample`."""
    if options.is_update:
        return _detect_update_tokenizer(sample, options)
    return _detect_csv_tokenizer(sample, options) or _detect_whitespace_tokenizer(sample, options)


def _detect_update_tokenizer(
    sample: Sequence[str], options: ReadOptions
) -> CsvTokenizer | WhitespaceTokenizer:
    """Return the tokenizer under which the most rows have as many cells as the header."""

    def count_aligned_rows(tokenizer: CsvTokenizer | WhitespaceTokenizer) -> tuple[int, int]:
        """Return that number, and the number of columns."""
        rows = _split_sample(tokenizer, sample, options)
        column_count = len(rows[find_header(rows, options) or 0]) if rows else 0
        return sum(len(row) == column_count > 1 for row in rows), column_count

    # A comma loses a tie, since it is also the decimal separator of files with semicolons.
    delimiters = sorted(_list_candidate_delimiters("".join(sample)), key=",".__eq__)
    tokenizers = [
        CsvTokenizer(delimiter, _is_padded(sample, delimiter)) for delimiter in delimiters
    ]
    aligned_counts = [count_aligned_rows(tokenizer)[0] for tokenizer in tokenizers]
    if any(aligned_counts):
        return tokenizers[aligned_counts.index(max(aligned_counts))]
    return WhitespaceTokenizer(max(1, count_aligned_rows(WhitespaceTokenizer(_MAX_WORDS))[1]))


def _detect_csv_tokenizer(sample: Sequence[str], options: ReadOptions) -> CsvTokenizer | None:
    word_rows = _split_sample(WhitespaceTokenizer(_MAX_WORDS), sample, options)
    whitespace_structure_count = _count_rows_with_structures(word_rows)
    text = "".join(sample)
    best_tokenizer, best_score = None, (False, False, 0.0)
    for delimiter in _list_candidate_delimiters(text):
        if detect_export_columns(sample[0].rstrip("\r\n").split(delimiter)):
            return CsvTokenizer(delimiter)
        tokenizer = CsvTokenizer(delimiter, _is_padded(sample, delimiter))
        rows = _split_sample(tokenizer, sample, options)
        if get_modal_column_count(rows) < 2:
            continue
        header_index = find_named_header(rows, options)
        has_header = header_index is not None and len(rows[header_index]) > 1
        structure_count = _count_rows_with_structures([row for row in rows if len(row) > 1])
        if (
            not has_header
            and whitespace_structure_count
            and _is_whitespace_list(rows, structure_count, whitespace_structure_count)
        ):
            continue
        # Half suffices: splitting at whitespace also counts a structure in the invalid `CC O`.
        score = (structure_count >= whitespace_structure_count / 2, has_header, structure_count)
        if (score[0] or has_header) and (best_tokenizer is None or score > best_score):
            best_tokenizer, best_score = tokenizer, score
    return best_tokenizer or (
        CsvTokenizer(",") if _is_one_column(sample, word_rows, options) else None
    )


def _list_candidate_delimiters(text: str) -> list[str]:
    is_possible = {"|": not CXSMILES_BLOCK.search(text), " ": '" "' in text}
    return [
        delimiter
        for delimiter in DELIMITERS
        if delimiter in text and is_possible.get(delimiter, True)
    ]


def _is_whitespace_list(
    rows: Rows, structure_count: float, whitespace_structure_count: float
) -> bool:
    """Whether the delimiter is inside unquoted InChIs, or the list mixes tabs and spaces."""
    if structure_count <= whitespace_structure_count and any(_is_split_inchi(row) for row in rows):
        return True
    unsplit_rows = [row[0].split() for row in rows if len(row) == 1]
    named_rows = [row for row in unsplit_rows if not all(map(has_structure_syntax, row))]
    return _count_rows_with_structures(named_rows) > structure_count / 10


def _is_split_inchi(row: Sequence[str]) -> bool:
    pairs = pairwise(row)
    return any(
        "InChI=" in cell and "," not in cell and re.match(r"\d+(-\d+)?[H,)/-]", next_cell)
        for cell, next_cell in pairs
    )


def _is_one_column(sample: Sequence[str], word_rows: Rows, options: ReadOptions) -> bool:
    """Whether each line is one cell, so that `CC O` is an invalid SMILES and not ethane."""
    if get_modal_column_count(word_rows) != 1:
        return False
    is_quoted = any(line.startswith('"') for line in sample)
    is_csv = ".csv" in options.file.lower() and not any("," in line for line in sample)
    return is_quoted or is_csv


def _is_padded(sample: Sequence[str], delimiter: str) -> bool:
    lines = [line for line in sample if delimiter in line and line[0] != "#"]
    if not lines or delimiter == " ":
        return False
    unquoted = [re.sub(r'"[^"]*"', "q", line.rstrip()) for line in sample_evenly(lines, 50)]
    padded_count = sum(line.count(delimiter + " ") for line in unquoted)
    return padded_count > 0.9 * sum(line.rstrip(delimiter).count(delimiter) for line in unquoted)


def _detect_whitespace_tokenizer(
    sample: Sequence[str], options: ReadOptions
) -> WhitespaceTokenizer:
    rows = _split_sample(WhitespaceTokenizer(_MAX_WORDS), sample, options)
    header_index = find_header(rows, options)
    data = [
        row
        for row in rows[0 if header_index is None else header_index + 1 :]
        if not is_comment(row)
    ]
    is_name_first = count_structures([row[-1] for row in data if len(row) > 1]) > 2 * (
        count_structures([row[0] for row in data])
    )
    names = [] if header_index is None else rows[header_index]
    fixed_column_count = _count_columns(names, data)
    column_count = fixed_column_count or 2
    if is_name_first:
        structure_index = column_count - 1
    elif column_count > 2:
        structure_index = detect_structure_column(extract_columns(names, data, column_count)) or 0
    else:
        structure_index = 0
    return WhitespaceTokenizer(
        column_count, is_name_first, create_detector(data, structure_index, fixed_column_count)
    )


def _count_columns(names: Sequence[str], data: Rows) -> int | None:
    """Return the number of columns, or None if a row's name is the rest of its line."""
    if len(names) > 1 or (names and get_modal_column_count(data) < 2):
        return len(names)
    column_count, row_count = Counter(map(len, data)).most_common(1)[0] if data else (2, 0)
    are_aligned = column_count > 2 and row_count > 0.9 * len(data)
    return column_count if are_aligned and _has_id_word(data, column_count) else None


def _has_id_word(data: Rows, column_count: int) -> bool:
    """Distinguish `CCO Z12 46.07` from `CCO ethyl alcohol` and `CCO Compound 1`."""
    rows = [row for row in sample_evenly(data, 50) if len(row) == column_count]
    id_index = 1 if count_structures([row[0] for row in rows]) else 0
    return all(re.search(r"\d[A-Z]?$", row[id_index]) for row in rows)


def _split_sample(
    tokenizer: CsvTokenizer | WhitespaceTokenizer, sample: Sequence[str], options: ReadOptions
) -> list[list[str]]:
    return [
        cells[:MAX_COLUMNS]
        for _, cells in filter_nonempty_rows(tokenizer.split_rows(sample, options))
    ]


def _count_rows_with_structures(rows: Rows) -> float:
    candidates = (max(filter(has_structure_syntax, row), key=len, default="") for row in rows)
    return count_structures(list(candidates))
