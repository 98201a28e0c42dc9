"""Tables of results, and their serialization as CSV, xlsx or Parquet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Literal, TypeAlias

from congener.formats.escaping import ID_COLUMNS, format_csv_line
from congener.formats.missing_ids import escape_id
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.results import escape_field_name

TableFormat: TypeAlias = Literal["csv", "csv-bom", "xlsx", "parquet"]
"""`csv-bom` starts with a byte order mark, without which Excel does not decode UTF-8."""

BYTE_ORDER_MARK = "\ufeff"

_ROWS_PER_CHUNK = 256


@dataclass(frozen=True)
class Table:
    """Fixed `columns`, followed by one for each of `field_names`. An empty cell is null."""

    columns: Sequence[str]
    field_names: Sequence[str]
    rows: Iterable[tuple[Sequence[str], Mapping[str, str]]]  # the fixed cells, and the fields
    column_types: Mapping[str, type] = field(default_factory=dict)  # float, int or bool; else text
    escapes_ids: bool = True  # in CSV, so that a load does not read the id `NA` as missing

    def get_header(self) -> list[str]:
        """Return the names of all columns."""
        return [
            *self.columns,
            *(escape_field_name(name, self.columns) for name in self.field_names),
        ]

    def iterate_cells(self) -> Iterator[list[str]]:
        """Yield the cells of each row, in the order of the header."""
        for cells, fields in self.rows:
            yield [*cells, *(fields.get(name, "") for name in self.field_names)]

    def parse_cell(self, column: str, text: str) -> str | float | bool | None:
        """Return `text` as a value of the type of `column`."""
        if not text:
            return None
        column_type = self.column_types.get(column, str)
        return text.lower() in ("true", "1") if column_type is bool else column_type(text)


def write_table(
    table: Table, format: TableFormat, limits: Limits = DEFAULT_LIMITS, *, are_stored: bool = True
) -> Iterator[str | bytes]:
    """Yield the chunks of a file: text for CSV, and otherwise bytes.

    For structures that a client sent, pass `are_stored=False`, so that `limits` bound the work.
    """
    if format == "xlsx":
        from congener.formats.xlsx_writer import write_workbook

        return write_workbook(table, limits, are_stored)
    if format == "parquet":
        from congener.formats.parquet_writer import write_parquet

        return write_parquet(table)
    prefix = [BYTE_ORDER_MARK] if format == "csv-bom" else []
    return join_into_chunks(chain(prefix, format_table_lines(table)))


def format_table_lines(table: Table, delimiter: str = ",") -> Iterator[str]:
    """Yield the header and the rows as CSV lines."""
    id_indices = [
        index
        for index, name in enumerate(table.columns)
        if name in ID_COLUMNS and table.escapes_ids
    ]
    yield format_csv_line(table.get_header(), delimiter)
    for cells in table.iterate_cells():
        for index in id_indices:
            cells[index] = escape_id(cells[index])
        yield format_csv_line(cells, delimiter)


def join_into_chunks(texts: Iterator[str]) -> Iterator[str]:
    """Concatenate `texts` into fewer and larger strings."""
    while chunk := "".join(islice(texts, _ROWS_PER_CHUNK)):
        yield chunk
