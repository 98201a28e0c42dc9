"""Tables as Excel workbooks, with a picture of the structure in each row."""

import json
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import xlsxwriter

from congener.errors import LimitError
from congener.formats.escaping import EXPORT_MARKER, PICTURE_COLUMN
from congener.formats.picture_export import draw_pictures
from congener.formats.readers.xlsx_number_formats import create_padded_format
from congener.formats.records import MAX_COLUMNS
from congener.formats.streams import CHUNK_BYTES
from congener.limits import Limits

if TYPE_CHECKING:
    from congener.formats.tables import Table

MAX_WORKBOOK_ROWS = 100_000  # a spreadsheet holds every picture in memory

_MAX_CELL_LENGTH = 32_767
_MAX_NUMBER_LENGTH = 15  # Excel keeps 15 digits
# Leading zeros, signs and exponents mark codes such as 007 and 1E5, which stay text.
_PLAIN_NUMBER = re.compile(r"(?!-0[.0]*\Z)-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_SCORE_FORMAT = "0.0000"  # for display only: the cell has every digit
_PICTURE_WIDTH, _PICTURE_HEIGHT = 300, 200  # drawn larger than shown, for dense displays
_PICTURE_SCALE = 0.75
_PICTURE_MARGIN = 3
_CHARACTER_PIXELS = 8
_MIN_COLUMN_CHARACTERS, _MAX_COLUMN_CHARACTERS = 8, 32
_ALTERNATIVE = "Filter the rows, or use CSV or Parquet"


def write_workbook(table: "Table", limits: Limits, are_stored: bool) -> Iterator[bytes]:
    """Yield an xlsx file. No cell is a formula, and a field is numeric only if all its values are.

    The rows are spooled first, so that a table over a limit is refused before any drawing.
    """
    deadline = None if are_stored else time.monotonic() + limits.max_request_seconds
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        spool = _RowSpool(table, directory / "rows.jsonl")
        pictures: Iterable[bytes | None] = repeat(None, spool.row_count)
        if "smiles" in table.columns:
            smiles_index = table.columns.index("smiles")
            structures = (cells[smiles_index] for cells in spool.read_rows())
            pictures = draw_pictures(structures, _PICTURE_WIDTH, _PICTURE_HEIGHT, limits, deadline)
        sheet = _SheetWriter(table, spool, directory)
        for cells, picture in zip(spool.read_rows(), pictures, strict=True):
            sheet.append_row(cells, picture)
        with sheet.save_workbook().open("rb") as file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")


class _RowSpool:
    """The rows of a table on disk, and what one pass over them showed about each column."""

    def __init__(self, table: "Table", path: Path) -> None:
        self._path, header = path, table.get_header()
        if len(header) >= MAX_COLUMNS:
            raise LimitError(
                f"an xlsx file has at most {MAX_COLUMNS:,} columns. Use CSV or Parquet"
            )
        self.row_count = 0
        self.max_lengths = [len(name) + 2 for name in header]  # with the filter button
        self.numeric_indices = set(range(len(table.columns), len(header)))
        with path.open("w", encoding="ascii") as file:
            for cells in table.iterate_cells():
                self._observe_row(header, cells)
                file.write(json.dumps(cells) + "\n")

    def read_rows(self) -> Iterator[list[str]]:
        with self._path.open(encoding="ascii") as lines:
            yield from map(json.loads, lines)

    def _observe_row(self, header: Sequence[str], cells: Sequence[str]) -> None:
        self.row_count += 1
        if self.row_count > MAX_WORKBOOK_ROWS:
            raise LimitError(f"an xlsx file has at most {MAX_WORKBOOK_ROWS:,} rows. {_ALTERNATIVE}")
        self.max_lengths = list(map(max, self.max_lengths, map(len, cells)))
        if (length := max(self.max_lengths)) > _MAX_CELL_LENGTH:
            name = header[self.max_lengths.index(length)]
            raise LimitError(
                f"the column {name[:100]!r} has a text of {length:,} characters, and an xlsx cell "
                f"holds {_MAX_CELL_LENGTH:,}. {_ALTERNATIVE}"
            )
        self.numeric_indices = {
            index for index in self.numeric_indices if _is_number_or_empty(cells[index])
        }


class _SheetWriter:
    """A workbook of one sheet, in which the pictures are between the fixed columns and fields."""

    def __init__(self, table: "Table", spool: _RowSpool, directory: Path) -> None:
        self._table, self._spool, self._directory = table, spool, directory
        self._path = directory / "table.xlsx"
        options = {"constant_memory": True, "tmpdir": directory, "use_zip64": True}
        self._workbook = xlsxwriter.Workbook(self._path, options)
        self._sheet = self._workbook.add_worksheet(EXPORT_MARKER)
        self._formats: dict[str, Any] = {}
        self._row = 0
        self._header, self._has_pictures = table.get_header(), "smiles" in table.columns
        self._picture_column = len(table.columns)
        self._sheet_columns = [
            index + (self._has_pictures and index >= self._picture_column)
            for index in range(len(self._header))
        ]
        self._write_header()

    def append_row(self, cells: Sequence[str], picture: bytes | None) -> None:
        self._row += 1
        if picture:
            self._insert_picture(picture)
        for index, text in enumerate(cells):
            if text:
                self._write_cell(index, text)

    def save_workbook(self) -> Path:
        self._workbook.close()
        return self._path

    def _write_header(self) -> None:
        sheet, bold = self._sheet, self._workbook.add_format({"bold": True, "num_format": "@"})
        columns = zip(self._sheet_columns, self._header, self._spool.max_lengths, strict=True)
        for column, name, length in columns:
            length = min(max(length + 1, _MIN_COLUMN_CHARACTERS), _MAX_COLUMN_CHARACTERS)
            sheet.set_column_pixels(column, column, length * _CHARACTER_PIXELS)
            sheet.write_string(0, column, name, bold)
        if self._has_pictures:
            width = _PICTURE_WIDTH * _PICTURE_SCALE + 2 * _PICTURE_MARGIN
            sheet.set_column_pixels(self._picture_column, self._picture_column, width)
            sheet.write_string(0, self._picture_column, PICTURE_COLUMN, bold)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, self._spool.row_count, len(self._header) + self._has_pictures - 1)

    def _write_cell(self, index: int, text: str) -> None:
        position = self._row, self._sheet_columns[index]
        value = self._table.parse_cell(self._header[index], text)
        if index in self._spool.numeric_indices:
            number_format = create_padded_format(len(text.partition(".")[2]))
            self._sheet.write_number(*position, float(text), self._get_format(number_format))
        elif isinstance(value, str):
            self._sheet.write_string(*position, value, self._get_format("@"))
        else:
            number_format = _SCORE_FORMAT if isinstance(value, float) else "General"
            self._sheet.write(*position, value, self._get_format(number_format))

    def _insert_picture(self, picture: bytes) -> None:
        path = self._directory / f"{self._row}.png"  # XlsxWriter keeps only the path in memory
        path.write_bytes(picture)
        self._sheet.set_row_pixels(
            self._row, _PICTURE_HEIGHT * _PICTURE_SCALE + 2 * _PICTURE_MARGIN
        )
        options = {
            "x_scale": _PICTURE_SCALE,
            "y_scale": _PICTURE_SCALE,
            "x_offset": _PICTURE_MARGIN,
            "y_offset": _PICTURE_MARGIN,
            "object_position": 1,  # follows its row when the sheet is sorted or filtered
            "description": "structure",
        }
        self._sheet.insert_image(self._row, self._picture_column, path, options)

    def _get_format(self, number_format: str) -> Any:
        if number_format not in self._formats:
            properties = {
                "num_format": number_format,
                "valign": "vcenter",
                "indent": int(number_format == "@"),  # separates text from a number to its left
                "text_wrap": self._has_pictures,  # a long SMILES would run under the picture
            }
            self._formats[number_format] = self._workbook.add_format(properties)
        return self._formats[number_format]


def _is_number_or_empty(text: str) -> bool:
    return not text or (len(text) <= _MAX_NUMBER_LENGTH and bool(_PLAIN_NUMBER.fullmatch(text)))
