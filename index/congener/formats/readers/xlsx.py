"""Excel workbooks. Calamine loads an entire sheet into memory, so its size is checked first."""

import datetime
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, repeat
from typing import IO, Any
from zipfile import ZipFile

from congener.errors import CongenerError, InvalidInputError, LimitError
from congener.formats.detection.structure_column import get_column_label
from congener.formats.escaping import EXPORT_MARKER, PICTURE_COLUMN
from congener.formats.readers.container import ContainerPart, iterate_record_ids
from congener.formats.readers.table import read_table
from congener.formats.readers.xlsx_scan import SheetScan, WorkbookScanner
from congener.formats.records import NoStructuresError, ReadOptions, Row, SkippedPart, Source
from congener.formats.streams import (
    Decompressor,
    compute_max_buffer_size,
    translate_decompression_errors,
)
from congener.limits import Limits
from congener.models.records import Record

# Other formats are streamed, so a large `max_unpacked_bytes` does not reflect available memory.
_MEMORY_LIMIT_DIVISOR = 100
_UNDIVIDED_LIMIT_BYTES = 256_000_000


def is_workbook(archive: ZipFile) -> bool:
    """Whether `archive` is an xlsx workbook."""
    return "xl/workbook.xml" in archive.namelist()


def check_workbook_size(size: int, limits: Limits) -> None:
    """Raise if a workbook that needs `size` bytes of memory exceeds what `limits` allow."""
    cause = f"the workbook needs at least {size:,} bytes of memory"
    if size > limits.max_unpacked_bytes:
        raise limits.create_error("max_unpacked_bytes", cause)
    max_size = max(_UNDIVIDED_LIMIT_BYTES, limits.max_unpacked_bytes // _MEMORY_LIMIT_DIVISOR)
    if size > max_size:
        raise LimitError(
            f"{cause}, over the limit of {max_size:,} for a workbook (the greater of "
            f"{_UNDIVIDED_LIMIT_BYTES:,} and max_unpacked_bytes / {_MEMORY_LIMIT_DIVISOR}). "
            "Save it as CSV, which is streamed"
        )


def list_sheets(
    archive: ZipFile, stream: IO[bytes], options: ReadOptions, decompressor: Decompressor
) -> list[ContainerPart]:
    """Return the sheets of the workbook that `archive` reads from `stream`."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    check_size = partial(check_workbook_size, limits=options.limits)
    check_size(sum(member.file_size for member in archive.infolist()))
    scanner = _call_calamine(WorkbookScanner, archive, check_size)
    stream.seek(0)
    workbook = _call_calamine(CalamineWorkbook.from_filelike, stream)

    # At most one entry: a skipped sheet is inspected for ids right after it was opened.
    loaded_sheets: dict[str, tuple[Any, SheetScan]] = {}

    def load_sheet(name: str) -> tuple[Any, SheetScan]:
        if name not in loaded_sheets:
            loaded_sheets.clear()
            with translate_decompression_errors():
                scan = scanner.scan_sheet(name)
            if scan.max_row_size > compute_max_buffer_size(options.limits):
                raise options.limits.create_error(
                    "max_record_bytes", f'a row of sheet "{name}" has {scan.max_row_size:,} bytes'
                )
            decompressor.count_bytes(scan.unpacked_size)
            sheet = _call_calamine(workbook.get_sheet_by_name, name, load_merged_cells=False)
            loaded_sheets[name] = sheet, scan
        return loaded_sheets[name]

    def open_sheet(name: str, is_visible: bool) -> Source:
        if not is_visible:
            raise NoStructuresError("the sheet is hidden. Unhide it to load it")
        return _read_sheet(name, *load_sheet(name), options)

    def iterate_possible_ids(name: str) -> Iterator[str | None]:
        sheet, scan = load_sheet(name)
        try:
            source = _read_sheet(name, sheet, scan, options)
        except InvalidInputError:
            yield from _iterate_cell_texts(sheet, scan)
        else:
            yield from iterate_record_ids(source)

    return [
        ContainerPart(
            f'sheet "{sheet.name}"',
            partial(open_sheet, sheet.name, sheet.visible == SheetVisibleEnum.Visible),
            partial(iterate_possible_ids, sheet.name),
        )
        for sheet in workbook.sheets_metadata
    ]


def format_cell(value: object) -> str:
    """Return a cell as a spreadsheet shows it by default."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def _read_sheet(name: str, sheet: Any, scan: SheetScan, options: ReadOptions) -> Source:
    rows = _iterate_rows(sheet, scan, options)
    source = read_table(rows, options, "xlsx", has_literal_ids=name == EXPORT_MARKER)
    field_names = [field for field in source.schema.fields if field != PICTURE_COLUMN]
    id_index = _find_column_index(source.schema.id_column, sheet, scan)

    def iterate_records() -> Iterator[Record]:
        for record in source.records:
            annotations = scan.annotations.get(record.row, {})
            for index, cell in annotations.items():
                if cell.error and (index == id_index or cell.kind == "formula"):
                    record.error = record.error or cell.error
            id_cell = None if id_index is None else annotations.get(id_index)
            if id_cell and id_cell.error:
                record.id, record.has_generated_id = options.generate_id(record.row), True
                if not source.skipped_parts:
                    source.skipped_parts.append(SkippedPart(f'an id in sheet "{name}"', None))
            elif id_cell:
                record.id = id_cell.text
            yield record

    return replace(
        source, schema=replace(source.schema, fields=field_names), records=iterate_records()
    )


def _find_column_index(column_label: str | None, sheet: Any, scan: SheetScan) -> int | None:
    """Return the index of the column that `DetectedSchema` labels `column_label`."""
    if column_label is None or not scan.annotations:
        return None
    for _, cells in _iterate_cells(sheet, scan):
        for index, cell in enumerate(cells):
            if column_label in (cell.strip(), get_column_label("", index)):
                return index
    return None


def _iterate_cells(sheet: Any, scan: SheetScan) -> Iterator[Row]:
    rows: Iterator[list[Any]] = iter(())
    left_padding: list[str] = []
    if sheet.start is not None:
        left_padding = [""] * sheet.start[1]
        sheet_rows = _call_calamine(sheet.iter_rows, preserve_errors=True)
        rows = iter(partial(_call_calamine, next, sheet_rows, None), None)
    # Formulas without a cached value may lie outside the range that calamine returns.
    for row_number, values in enumerate(islice(chain(rows, repeat([])), scan.row_count), 1):
        if row_number not in scan.annotations and values.count("") == len(values):
            continue
        texts = [
            value if isinstance(value, str) else format_cell(getattr(value, "value", value))
            for value in values
        ]
        cells = left_padding + texts
        for index, cell in scan.annotations.get(row_number, {}).items():
            if cell.kind != "quantity":
                cells += [""] * (index + 1 - len(cells))
                cells[index] = cell.text
        yield row_number, cells


def _iterate_rows(sheet: Any, scan: SheetScan, options: ReadOptions) -> Iterator[Row | Record]:
    for row_number, cells in _iterate_cells(sheet, scan):
        size = sum(map(len, cells))
        if size > options.limits.max_record_bytes:
            yield options.create_oversized_record(row_number, "\t".join(cells))
        else:
            yield row_number, cells


def _iterate_cell_texts(sheet: Any, scan: SheetScan) -> Iterator[str]:
    for row_number, cells in _iterate_cells(sheet, scan):
        yield from filter(None, map(str.strip, cells))
        yield from (cell.text for cell in scan.annotations.get(row_number, {}).values())


def _call_calamine(function: Any, *arguments: Any, **keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except (KeyboardInterrupt, SystemExit, CongenerError):
        raise
    except BaseException as error:  # a panic in its Rust code is not an `Exception`
        raise InvalidInputError(f"the workbook is corrupt ({error}). Save it again") from error
