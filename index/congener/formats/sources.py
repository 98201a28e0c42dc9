"""The entry point to all readers. Formats are detected from content, not from file extensions."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from congener.errors import InvalidInputError
from congener.formats.collection_files import ValueTable, normalize_collection
from congener.formats.detection.structure_column import accept_inchikeys
from congener.formats.input_files import open_input_file
from congener.formats.readers.archive import ZIP_SIGNATURES, buffer_zip, read_zip
from congener.formats.readers.dataframe import read_dataframe
from congener.formats.readers.delimited import read_delimited
from congener.formats.readers.iterables import read_objects
from congener.formats.readers.json_array import CHUNK_BOUNDARIES, is_json_array, read_json_array
from congener.formats.readers.jsonl import is_json, read_json_lines
from congener.formats.readers.sdf import is_sdf, read_sdf
from congener.formats.records import Loadable, NoStructuresError, ReadOptions, Source
from congener.formats.streams import (
    Decompressor,
    UnsupportedFormatError,
    decode_blocks,
    split_lines,
)
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.records import Record

_PARQUET_SIGNATURES = b"PAR1\x15", b"PAR1\0"
_UNSUPPORTED_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    rb"(?s).{257}ustar[\0 ]": "a tar archive. Extract it, or convert it to zip",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or rar archive. Extract it, or convert it to zip",
    rb"SQLite format 3\0": "an SQLite database. Export its table as CSV",
    rb"(?:\xef\xbb\xbf)?<datawarrior-fileinfo>": "a DataWarrior file. Save it as SDF",
    rb"ARROW1\0": "an Arrow or Feather file. Save it as Parquet",
    rb"%PDF-": "a PDF document",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or XML, possibly from a failed download",
}


@contextmanager
def open_source(
    source: Loadable,
    *,
    name: str | None = None,
    structure_column: str | None = None,
    id_column: str | None = None,
    profiles: bool = False,
    weights: bool = False,
    accepts_inchikeys: bool = False,
    is_update: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> Iterator[Source]:
    """Open a file or a collection, detect its columns, and stream its records.

    Args:
        source: A path, a DataFrame or an iterable of compounds.
        name: The name used in error messages and generated ids. Defaults to the file name.
        structure_column: A column name (case-insensitive) or a 1-based column number.
        id_column: The id column, in the same form.
        profiles: Whether the compounds are `{feature: count}` mappings.
        weights: Whether their values may be fractional. The caller then validates them.
        accepts_inchikeys: Whether a file may have InChIKeys in place of structures.
        is_update: Whether rows need an id, and no structure.
        limits: Supplies `max_record_bytes` and `max_unpacked_bytes`.

    Raises:
        InvalidInputError: On entry or during iteration, if the entire input is unusable.
    """
    options = ReadOptions(
        name or "input", structure_column, id_column, profiles, limits, weights, is_update=is_update
    )
    if not isinstance(source, str | os.PathLike):
        yield _read_collection(source, options)
        return
    path = Path(source)
    # A name that is not valid Unicode could not be stored in an id.
    name = (name or path.name or str(path)).encode(errors="replace").decode()
    options = replace(options, file=name, accepts_inchikeys=accepts_inchikeys)
    with open_input_file(path, name) as file:
        with _prefix_errors(name):
            file_source = _read_stream(file, options, Decompressor(limits))
        records = _iterate_with_error_prefix(file_source.records, name)
        yield replace(file_source, records=records, get_progress=partial(_get_fraction_read, file))


def _read_collection(source: Any, options: ReadOptions) -> Source:
    collection = normalize_collection(
        source, profiles=options.profiles, is_update=options.is_update
    )
    if isinstance(collection, ValueTable):
        return read_dataframe(collection, options)
    return read_objects(collection, options)


def _get_fraction_read(file: IO[bytes]) -> float | None:
    if file.closed or not file.seekable():
        return None
    return min(1.0, file.tell() / (os.fstat(file.fileno()).st_size or 1))


@contextmanager
def _prefix_errors(file_name: str) -> Iterator[None]:
    """Prefix `file_name` to the message of an `InvalidInputError`: a load may read many files."""
    try:
        yield
    except InvalidInputError as error:
        error.args = (f"{file_name}: {error}",)
        raise


def _iterate_with_error_prefix(records: Iterator[Record], file_name: str) -> Iterator[Record]:
    with _prefix_errors(file_name):
        yield from records


def _read_stream(
    stream: IO[bytes], options: ReadOptions, decompressor: Decompressor, *, is_member: bool = False
) -> Source:
    compression, blocks = decompressor.open_stream(stream)
    start = next(blocks, b"")
    blocks = chain([start], blocks)
    for signature, description in _UNSUPPORTED_FORMATS.items():
        if re.match(signature, start):
            raise UnsupportedFormatError(f"cannot read {description}")
    with accept_inchikeys(options.accepts_inchikeys):
        if start.startswith(ZIP_SIGNATURES):
            if is_member or compression or not stream.seekable():
                stream = buffer_zip(blocks, options.limits)
            else:  # the zip is read again from its start, so the first block is not counted
                decompressor = Decompressor(options.limits)
            read_member = partial(_read_stream, is_member=True)
            source = read_zip(stream, options, decompressor, read_member, is_member=is_member)
        elif start.startswith(_PARQUET_SIGNATURES):
            from congener.formats.readers.parquet import read_parquet

            if is_member or compression or not stream.seekable():
                stream = _spool_blocks(blocks)
            source = read_parquet(stream, options, Decompressor(options.limits))
        elif is_json_array(start):
            source = read_json_array(
                decode_blocks(blocks, options.limits, CHUNK_BOUNDARIES), options
            )
        else:
            source = _read_text(decode_blocks(blocks, options.limits), options)
    return source.add_compression(compression) if compression else source


def _spool_blocks(blocks: Iterable[bytes]) -> IO[bytes]:
    """Return a seekable copy of `blocks` on disk, which is deleted with its last reference."""
    file = TemporaryFile()  # noqa: SIM115  the reader outlives this call
    file.writelines(blocks)
    return file


def _read_text(chunks: Iterator[str], options: ReadOptions) -> Source:
    start = next(chunks, "")
    chunks = chain([start], chunks)
    if is_json(start) or (options.profiles and "{" in start):
        return read_json_lines(split_lines(chunks), options)
    if options.profiles and start.strip():
        raise NoStructuresError('a counts library loads JSON Lines: {"id": ..., "counts": {...}}')
    if is_sdf(start):
        return read_sdf(chunks, options)
    return read_delimited(split_lines(chunks), options)
