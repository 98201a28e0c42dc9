"""Pandas DataFrames, read as tables. Pandas itself is never imported."""

from collections.abc import Sequence

from congener.chemistry.parsing import compute_stored_smiles
from congener.errors import InvalidInputError
from congener.formats.collection_files import ValueTable
from congener.formats.readers.iterables import is_molecule
from congener.formats.readers.table import read_table
from congener.formats.records import ReadOptions, Row, Source
from congener.models.records import Record


def read_dataframe(table: ValueTable, options: ReadOptions) -> Source:
    """Read the values of a DataFrame."""
    rows = (_convert_row(number, values, options) for number, values in enumerate(table.rows, 1))
    return read_table(rows, options, "DataFrame", header=table.header)


def _convert_row(row_number: int, values: Sequence[object], options: ReadOptions) -> Row | Record:
    try:
        cells = [
            compute_stored_smiles(value, options.limits, None) if is_molecule(value) else str(value)
            for value in values
        ]
        text = "\t".join(cells)
        size = len(text.encode())
    except (InvalidInputError, UnicodeEncodeError) as error:
        return options.create_rejected_record(row_number, "", str(error))
    if size > options.limits.max_record_bytes:
        return options.create_oversized_record(row_number, text)
    if not text.strip():
        return options.create_rejected_record(row_number, "", "the row is empty")
    return row_number, cells
