"""The tokenizers that dialect detection selects from: delimiter-separated and whitespace."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from congener.formats.detection.stray_spaces import StraySpaceDetector
from congener.formats.escaping import unescape_formula
from congener.formats.records import ReadOptions, Row
from congener.formats.streams import check_partial_record_size
from congener.models.records import Record

# A CXSMILES block belongs to its SMILES, and `NO DATA` is not hydroxylamine named DATA.
_WORD = re.compile(r"(?:NO +(?:DATA|STRUCTURE|SMILES)\b\S*|(?:^# +)?\S+)(?:\s+\|[^|]*\|(?!\S))?")

# The csv module's limit is process-wide, and by default far below `max_record_bytes`.
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True, slots=True)
class WhitespaceTokenizer:
    """Splits at whitespace. Only the name cell, first or last, may contain whitespace."""

    column_count: int
    is_name_first: bool = False
    detector: StraySpaceDetector | None = None  # keeps `CC O` in one cell, to be rejected

    def split_rows(self, lines: Iterable[str], options: ReadOptions) -> Iterator[Row | Record]:
        """Yield each line's cells, or a rejected record."""
        max_length, max_splits = options.limits.max_record_bytes, self.column_count - 1
        split_words = str.rsplit if self.is_name_first else str.split
        prefilter = self.detector.compile_prefilter() if self.detector else None
        for row_number, line in enumerate(lines, 1):
            if len(line) > max_length:
                yield options.create_oversized_record(row_number, line)
            elif (
                "|" in line
                or "NO " in line
                or line[0] == "#"
                or (prefilter and prefilter.match(line))
            ):
                yield row_number, self._split_irregular_line(line)
            else:
                yield row_number, split_words(line.strip(), None, max_splits)

    def _split_irregular_line(self, line: str) -> list[str]:
        line = line.strip()
        spans = [word.span() for word in _WORD.finditer(line)]
        if self.detector:
            index = self.detector.structure_index
            word_count = self.detector.count_structure_words(
                [line[start:end] for start, end in spans]
            )
            if word_count > 1:
                spans[index : index + word_count] = [
                    (spans[index][0], spans[index + word_count - 1][1])
                ]
        if (extra_count := len(spans) - self.column_count) > 0:
            index = 0 if self.is_name_first else self.column_count - 1
            spans[index : index + extra_count + 1] = [
                (spans[index][0], spans[index + extra_count][1])
            ]
        return [line[start:end] for start, end in spans]


@dataclass(frozen=True, slots=True)
class CsvTokenizer:
    """Splits at `delimiter`. Quoted cells may contain delimiters and line breaks."""

    delimiter: str
    is_padded: bool = False  # if true, spaces around each cell are stripped

    def split_rows(self, lines: Iterable[str], options: ReadOptions) -> Iterator[Row | Record]:
        """Yield each row's cells with the number of its first line, or a rejected record."""
        delimiter, max_length = self.delimiter, options.limits.max_record_bytes
        numbered_lines = enumerate(lines, 1)
        quoted_reader = _QuotedRowReader(self, numbered_lines, options)
        for row_number, line in numbered_lines:
            if '"' in line:
                yield from quoted_reader.read_rows(row_number, line)
            elif len(line) > max_length:
                yield options.create_oversized_record(row_number, line)
            elif self.is_padded or "'" in line:
                yield row_number, self.normalize_cells(line.rstrip("\r\n").split(delimiter))
            else:
                yield row_number, line.rstrip("\r\n").split(delimiter)

    def normalize_cells(self, cells: list[str]) -> list[str]:
        """Remove padding and formula escapes from `cells`."""
        return [unescape_formula(cell.strip(" ") if self.is_padded else cell) for cell in cells]


class _QuotedRowReader:
    """Reads rows that contain quotes. An unmatched quote does not consume the following rows."""

    def __init__(
        self, tokenizer: CsvTokenizer, lines: Iterator[tuple[int, str]], options: ReadOptions
    ) -> None:
        self._tokenizer, self._lines, self._options = tokenizer, lines, options
        self._consumed_lines: list[tuple[int, str]] = []
        self._pending_lines: deque[tuple[int, str]] = deque()
        self._size = 0
        self._reader = csv.reader(
            self, delimiter=tokenizer.delimiter, skipinitialspace=tokenizer.is_padded, strict=True
        )
        delimiter = re.escape(tokenizer.delimiter)
        self._cell_pattern = re.compile(
            rf'(?: *+"((?:[^"]|"")*+)" *(?={delimiter})|([^{delimiter}]*+)){delimiter}'
        )

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        numbered_line = self._pending_lines.pop() if self._pending_lines else next(self._lines)
        self._consumed_lines.append(numbered_line)
        self._size += len(numbered_line[1])
        if len(self._consumed_lines) > 1:
            check_partial_record_size(self._size, self._options.limits)
        return numbered_line[1]

    def read_rows(self, row_number: int, line: str) -> Iterator[Row | Record]:
        """Yield the row that starts at `line`, and any rows consumed while seeking its end."""
        self._pending_lines.append((row_number, line))
        while self._pending_lines:
            self._consumed_lines, self._size = [], 0
            try:
                cells = next(self._reader)
            except csv.Error:
                if len(self._consumed_lines) > 1:
                    self._pending_lines.append(self._consumed_lines.pop())
                yield from (
                    self._split_malformed_line(*numbered_line)
                    for numbered_line in self._consumed_lines
                )
                continue
            row_number, line = self._consumed_lines[0]
            if len(self._consumed_lines) > 1:
                line = "".join(text for _, text in self._consumed_lines)
            if self._size > self._options.limits.max_record_bytes:
                yield self._options.create_oversized_record(row_number, line)
            elif self._tokenizer.is_padded or "'" in line:
                yield row_number, self._tokenizer.normalize_cells(cells)
            else:
                yield row_number, cells

    def _split_malformed_line(self, row_number: int, line: str) -> Row | Record:
        """Split one line, keeping as text any quote that does not enclose its cell."""
        if len(line) > self._options.limits.max_record_bytes:
            return self._options.create_oversized_record(row_number, line)
        cells = self._cell_pattern.findall(line.rstrip("\r\n") + self._tokenizer.delimiter)
        return row_number, self._tokenizer.normalize_cells(
            [unquoted or quoted.replace('""', '"') for quoted, unquoted in cells]
        )
