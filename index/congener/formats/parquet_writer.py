"""Tables as Parquet, written and yielded one row group at a time."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from congener.formats.escaping import EXPORT_MARKER
from congener.runtime.thread_pool import split_into_chunks

if TYPE_CHECKING:
    from congener.formats.tables import Table

_MAX_ROW_GROUP_ROWS = 65_536
_ARROW_TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_()}


def write_parquet(table: "Table") -> Iterator[bytes]:
    """Yield a Parquet file. Ids and fields are strings, exactly as they are stored."""
    header = table.get_header()
    schema = pa.schema(
        [(name, _ARROW_TYPES[table.column_types.get(name, str)]) for name in header],
        metadata={EXPORT_MARKER: ""},
    )
    row_groups = split_into_chunks(
        table.iterate_cells(), lambda cells: len(cells) + sum(map(len, cells)), _MAX_ROW_GROUP_ROWS
    )
    buffer = io.BytesIO()  # pyarrow counts the file offsets itself, so this can be emptied
    with pq.ParquetWriter(buffer, schema) as writer:
        for rows in row_groups:
            columns = [
                [table.parse_cell(name, text) for text in texts]
                for name, texts in zip(header, zip(*rows, strict=True), strict=True)
            ]
            writer.write_table(pa.table(columns, schema=schema))
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()
