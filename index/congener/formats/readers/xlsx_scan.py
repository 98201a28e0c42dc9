"""A streaming pass over a workbook's XML for what calamine does not report.

That is the memory that a sheet will need, its number formats, and its uncalculated formulas.
"""

import posixpath
import re
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import Literal, NamedTuple
from xml.parsers import expat
from zipfile import ZipFile

from congener.formats.readers.xlsx_number_formats import (
    IntegerFormat,
    parse_integer_format,
    parse_padded_format,
)
from congener.formats.streams import CHUNK_BYTES

_CELL_BYTES = 32  # calamine allocates this for every cell up to the furthest value, used or not
_ANNOTATION_BYTES = 400
_ADDRESS = re.compile(r"\$?([A-Za-z]{1,7})\$?(\d{1,12})")
_MAX_EXACT_INTEGER = 2**53

_Attributes = dict[str, str]


class CellAnnotation(NamedTuple):
    """A cell whose stored value alone would be misleading."""

    # A code and a quantity are formatted numbers. Only an id takes the text of a quantity.
    kind: Literal["code", "quantity", "formula", "error"]
    text: str
    error: str | None = None


@dataclass(slots=True)
class SheetScan:
    """The extent and the annotated cells of one sheet."""

    row_count: int = 0
    column_count: int = 0
    unpacked_size: int = 0  # bytes of XML, and of a copy of each shared string where it is used
    max_row_size: int = 0  # bytes of shared strings in one row
    # By row number from 1, then by column index from 0.
    annotations: dict[int, dict[int, CellAnnotation]] = field(default_factory=dict)


class WorkbookScanner:
    """Scans the sheets of `archive`, and calls `check_size` with the bytes that each needs."""

    def __init__(self, archive: ZipFile, check_size: Callable[[int], None]) -> None:
        self._archive, self._check_size = archive, check_size
        self._members = {_normalize_path(member.filename): member for member in archive.infolist()}
        if len(self._members) < len(archive.infolist()):
            raise ValueError("two members have the same name")
        self._sheet_paths: dict[str, str] = {}
        self._has_placeholder_results = False
        self._string_sizes = array("q")
        self._cell_formats: list[IntegerFormat | int | None] = []  # an int is a decimal count
        self._scan_workbook()
        self._scan_styles()
        self._scan_shared_strings()

    def scan_sheet(self, name: str) -> SheetScan:
        """Return the scan of the sheet called `name`."""
        path = self._sheet_paths[name]
        scan = SheetScan(unpacked_size=self._members[path].file_size)
        row = column = row_size = annotation_count = 0
        cell: _Attributes = {}
        children: dict[str, str] = {}

        def start_element(tag: str, attributes: _Attributes) -> None:
            nonlocal row, column, cell
            if tag == "c":
                cell = attributes
                children.clear()
                row, column = _parse_address(cell["r"]) if "r" in cell else (row, column + 1)
            elif tag == "row":
                row, column = int(attributes.get("r", row + 1)), 0

        def end_element(tag: str, text: str) -> None:
            nonlocal row_size, annotation_count
            if tag in ("v", "f", "is"):
                children[tag] = text
            elif tag == "c" and children:
                scan.row_count = max(scan.row_count, row)
                scan.column_count = max(scan.column_count, column)
                if cell.get("t") == "s" and children.get("v"):
                    row_size += self._string_sizes[int(children["v"])]
                elif annotation := self._annotate_cell(cell, children, row, column):
                    scan.annotations.setdefault(row, {})[column - 1] = annotation
                    annotation_count += 1
            elif tag in ("row", "worksheet"):
                scan.unpacked_size += row_size
                scan.max_row_size, row_size = max(scan.max_row_size, row_size), 0
                self._check_size(
                    scan.unpacked_size
                    + scan.row_count * scan.column_count * _CELL_BYTES
                    + annotation_count * _ANNOTATION_BYTES
                )

        self._parse_member(path, start_element, end_element)
        return scan

    def _annotate_cell(
        self, cell: _Attributes, children: dict[str, str], row: int, column: int
    ) -> CellAnnotation | None:
        cell_type, value = cell.get("t", "n"), children.get("v")
        if "f" in children and "is" not in children:
            is_missing = value is None or (not value and cell_type != "str")
            if is_missing or (value == "0" and self._has_placeholder_results):
                error = (
                    f"the formula in cell {cell.get('r', f'R{row}C{column}')} has no cached "
                    "value: recalculate the workbook in a spreadsheet program and save it"
                )
                return CellAnnotation("formula", f"={children['f']}", error)
        if value and cell_type == "e":
            return CellAnnotation("error", value, f"the id is the error value {value[:20]}")
        style_index = int(cell.get("s") or 0)
        if value and cell_type == "n" and style_index < len(self._cell_formats):
            number_format = self._cell_formats[style_index]
            return _annotate_number(float(value), number_format) if number_format else None
        return None

    def _scan_workbook(self) -> None:
        paths: dict[str, str] = {}

        def add_relationship(tag: str, attributes: _Attributes) -> None:
            if tag == "Relationship":
                target = attributes["Target"]
                path = target if target.startswith(("/", "xl/")) else f"xl/{target}"
                paths[attributes["Id"]] = _normalize_path(path)

        def start_element(tag: str, attributes: _Attributes) -> None:
            if tag == "sheet":
                key = next(key for key in attributes if key.rpartition(":")[2] == "id")
                self._sheet_paths.setdefault(attributes["name"], paths[attributes[key]])
            elif tag == "calcPr":
                # XlsxWriter stores 0 for every formula, and requests a recalculation.
                self._has_placeholder_results = attributes.get("fullCalcOnLoad") in ("1", "true")

        self._parse_member("xl/_rels/workbook.xml.rels", add_relationship)
        self._parse_member("xl/workbook.xml", start_element)

    def _scan_styles(self) -> None:
        formats: dict[str, IntegerFormat | int | None] = {}
        section = ""

        def start_element(tag: str, attributes: _Attributes) -> None:
            nonlocal section
            if tag in ("numFmts", "cellXfs", "cellStyleXfs", "dxfs"):
                section = tag
            elif (section, tag) == ("numFmts", "numFmt"):
                format_code = attributes.get("formatCode", "")
                formats[attributes["numFmtId"]] = parse_padded_format(
                    format_code
                ) or parse_integer_format(format_code)
            elif (section, tag) == ("cellXfs", "xf"):
                self._cell_formats.append(formats.get(attributes.get("numFmtId", "0")))

        self._parse_member("xl/styles.xml", start_element)

    def _scan_shared_strings(self) -> None:
        size = 0

        def start_element(tag: str, attributes: _Attributes) -> None:
            if tag == "sst" and attributes.get("uniqueCount", "").isdecimal():
                self._check_size(int(attributes["uniqueCount"]) * _CELL_BYTES)

        def end_element(tag: str, text: str) -> None:
            nonlocal size
            if tag == "t":
                size += len(text.encode())
            elif tag == "si":
                self._string_sizes.append(size)
                size = 0

        self._parse_member("xl/sharedstrings.xml", start_element, end_element)

    def _parse_member(
        self,
        path: str,
        start_element: Callable[[str, _Attributes], None],
        end_element: Callable[[str, str], None] | None = None,
    ) -> None:
        """Pass each element of the member at `path`, if it exists, to the handlers.

        Tags have no namespace prefix. `end_element` receives the text since the previous tag.
        """
        if path not in self._members:
            return
        chunks: list[str] = []

        def handle_start(tag: str, attributes: _Attributes) -> None:
            chunks.clear()
            start_element(tag.rpartition(":")[2], attributes)

        def reject_entity(*_: object) -> None:
            raise ValueError(f"{path} declares an XML entity")

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.EntityDeclHandler = reject_entity
        parser.StartElementHandler = handle_start
        if end_element:
            parser.CharacterDataHandler = chunks.append
            parser.EndElementHandler = lambda tag: end_element(
                tag.rpartition(":")[2], "".join(chunks)
            )
        with self._archive.open(self._members[path]) as stream:
            while block := stream.read(CHUNK_BYTES):
                parser.Parse(block)
        parser.Parse(b"", True)


def _annotate_number(number: float, number_format: IntegerFormat | int) -> CellAnnotation | None:
    if isinstance(number_format, int):
        text = f"{number:.{number_format}f}"
        is_padded = float(text) == number and (text.endswith("0") or text != repr(number))
        return CellAnnotation("code", text) if is_padded else None
    if not (0 <= number < _MAX_EXACT_INTEGER and number.is_integer()):
        return None
    text = number_format.format_integer(int(number))
    return CellAnnotation("code" if number_format.is_code else "quantity", text)


def _normalize_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/")).lstrip("/").lower()


def _parse_address(address: str) -> tuple[int, int]:
    """Return the row and the column number of an address such as `AB12`."""
    match = _ADDRESS.fullmatch(address)
    if match is None:
        raise ValueError(f"invalid cell address {address[:20]!r}")
    return int(match[2]), _parse_column_number(match[1])


@lru_cache(maxsize=1024)
def _parse_column_number(letters: str) -> int:
    return reduce(lambda number, letter: number * 26 + letter - 64, letters.upper().encode(), 0)
