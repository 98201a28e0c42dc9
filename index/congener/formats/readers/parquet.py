"""Parquet files, streamed in batches. A value becomes the text that a DataFrame's would."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from congener.errors import InvalidInputError
from congener.formats.detection.update_columns import is_id_name
from congener.formats.escaping import EXPORT_MARKER
from congener.formats.readers.iterables import read_numbered_objects
from congener.formats.readers.table import read_table
from congener.formats.readers.xlsx import format_cell
from congener.formats.records import SAMPLE_ROWS, ReadOptions, Row, Source
from congener.formats.streams import CHUNK_BYTES, Decompressor, translate_decompression_errors
from congener.models.records import Record

_MAX_BATCH_BYTES = 16_000_000
_READ_BUFFER_BYTES = CHUNK_BYTES // 16  # for each column, in place of a whole row group
_PANDAS_INDEX_PREFIX = "__index_level_"
_ZERO_FRACTION = re.compile(r"\.0+\Z")


def read_parquet(stream: IO[bytes], options: ReadOptions, decompressor: Decompressor) -> Source:
    """Read the seekable `stream` as a table, or for a counts library as objects."""
    with translate_decompression_errors():
        file = pq.ParquetFile(
            stream,
            buffer_size=_READ_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        schema, batches = file.schema_arrow, _iterate_batches(file, decompressor)
        if range_index := _find_range_index(file):
            name, values = range_index
            schema = schema.append(pa.field(name, pa.int64()))
            batches = _append_column(batches, name, values)
    _reject_period_columns(schema)
    if options.profiles:
        objects = chain.from_iterable(batch.to_pylist(maps_as_pydicts="lossy") for batch in batches)
        return read_numbered_objects(enumerate(objects, 1), options, "parquet")
    names = {
        index: "" if field.name.startswith(_PANDAS_INDEX_PREFIX) else field.name
        for index, field in enumerate(schema)
        if not (field.name.startswith(_PANDAS_INDEX_PREFIX) and pa.types.is_integer(field.type))
    }
    # One missing value makes pandas store a column of integers as floats.
    integer_names = _find_nullable_columns(file)
    integer_names.update(name for name in schema.names if is_id_name(name, options))
    return read_table(
        _iterate_rows(batches, list(names), integer_names, options),
        options,
        "parquet",
        header=list(names.values()),
        has_literal_ids=EXPORT_MARKER.encode() in (schema.metadata or {}),
    )


def _reject_period_columns(schema: Any) -> None:
    """Raise for a column of pandas periods, whose stored integers only pandas can interpret."""
    for column in (schema.pandas_metadata or {}).get("columns", ()):
        if column["numpy_type"].startswith("period[") and column["field_name"] in schema.names:
            raise InvalidInputError(
                f"the column {column['field_name'][:100]!r} has pandas periods, which Parquet "
                "stores as ordinal numbers. Convert it with astype(str), and save the file again"
            )


def _find_range_index(file: Any) -> tuple[str, range] | None:
    """Return a named index of evenly spaced integers, which pandas stores only as metadata."""
    match (file.schema_arrow.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "name": str(name), "start": start, "stop": stop, "step": step}]:
            values = range(start, stop, step)
            if len(values) == file.metadata.num_rows:  # another tool may have filtered the rows
                return name, values
    return None


def _append_column(batches: Iterator[Any], name: str, values: range) -> Iterator[Any]:
    for batch in batches:
        yield batch.append_column(name, pa.array(values[: batch.num_rows], pa.int64()))
        values = values[batch.num_rows :]


def _list_row_groups(file: Any) -> list[Any]:
    return list(map(file.metadata.row_group, range(file.metadata.num_row_groups)))


def _find_nullable_columns(file: Any) -> set[str]:
    """Return the names of the columns that have a null, or whose statistics do not exclude one."""
    return {
        column.path_in_schema
        for group in _list_row_groups(file)
        for column in map(group.column, range(group.num_columns))
        if column.physical_type in ("FLOAT", "DOUBLE")
        and (column.statistics is None or column.statistics.null_count != 0)
    }


def _iterate_batches(file: Any, decompressor: Decompressor) -> Iterator[Any]:
    with translate_decompression_errors():
        for index, group in enumerate(_list_row_groups(file)):
            max_row_count = _MAX_BATCH_BYTES * group.num_rows // (group.total_byte_size or 1)
            batch_size = max(1, min(SAMPLE_ROWS, max_row_count))
            for batch in file.iter_batches(batch_size, [index], use_threads=False):
                decompressor.count_bytes(batch.nbytes)
                yield batch


def _iterate_rows(
    batches: Iterator[Any], indices: list[int], integer_names: set[str], options: ReadOptions
) -> Iterator[Row | Record]:
    row_number, max_size = 0, options.limits.max_record_bytes
    for batch in batches:
        with translate_decompression_errors():
            columns = [
                _format_column(batch.column(index), batch.schema[index].name, integer_names)
                for index in indices
            ]
        may_be_oversized = batch.nbytes > max_size
        for cells in map(list, zip(*columns, strict=True)):
            row_number += 1
            if may_be_oversized and sum(map(len, cells)) > max_size:
                yield options.create_oversized_record(row_number, "\t".join(cells))
            else:
                yield row_number, cells


def _format_column(array: Any, name: str, integer_names: set[str]) -> list[str]:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_timestamp(array.type) and array.type.unit == "ns":
        # Converting nanoseconds requires pandas, which is optional.
        array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
    if pa.types.is_floating(array.type):
        return _format_floats(array, name, integer_names)
    if pa.types.is_decimal(array.type) and name in integer_names:
        return [_ZERO_FRACTION.sub("", _format_value(value)) for value in array.to_pylist()]
    if pa.types.is_nested(array.type):
        return list(map(_format_value, array.to_pylist(maps_as_pydicts="lossy")))
    is_text = pa.types.is_string(array.type) or pa.types.is_large_string(array.type)
    if is_text and not array.null_count:
        texts: list[str] = array.to_pylist()
        return texts
    format_value = str if is_text or pa.types.is_integer(array.type) else _format_value
    return ["" if value is None else format_value(value) for value in array.to_pylist()]


def _format_floats(array: Any, name: str, integer_names: set[str]) -> list[str]:
    """Return `array` as text. `name` leaves `integer_names` once a value has a fraction."""
    if array.type == pa.float64():
        numbers = array.to_pylist()
    else:  # widening 0.1 directly would give 0.10000000149011612
        numbers = [text and float(text) for text in array.cast(pa.string()).to_pylist()]
    if name in integer_names and any(number % 1 > 0 for number in filter(None, numbers)):
        integer_names.remove(name)
    format_number = format_cell if name in integer_names else repr
    return [
        "" if number is None or number != number else format_number(number) for number in numbers
    ]


def _format_value(value: object) -> str:
    match value:
        case None:
            return ""
        case int():
            return str(value)
        case Decimal():
            return f"{value:f}"  # `str` writes a zero with 8 decimal places as 0E-8
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=_format_value)
        case bytes():  # some writers store text without declaring it
            try:
                return value.decode()
            except UnicodeDecodeError:
                return value.hex()
    return format_cell(value)
