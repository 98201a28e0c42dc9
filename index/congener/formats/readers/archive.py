"""Zip archives: which members are loaded, and which ids a skipped member may contain.

Every member is opened. Its name only determines how content other than compounds is handled.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import IO
from zipfile import ZipFile, ZipInfo

from congener.errors import InvalidInputError
from congener.formats.detection.dialect import DELIMITERS
from congener.formats.detection.structure_column import has_structure_syntax
from congener.formats.readers.container import ContainerPart, iterate_record_ids, read_parts
from congener.formats.readers.xlsx import check_workbook_size, is_workbook, list_sheets
from congener.formats.records import NoStructuresError, ReadOptions, Source, read_sample
from congener.formats.streams import (
    Decompressor,
    UnsupportedFormatError,
    decode_blocks,
    split_lines,
    translate_decompression_errors,
)
from congener.limits import Limits
from congener.models.records import Record

ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")

StreamReader = Callable[[IO[bytes], ReadOptions, Decompressor], Source]
"""Detects the format of an archive member and reads it."""

_DOCUMENT_NAME = re.compile(
    r"(?i)(?:^|/)(?:__MACOSX/|(?:\._|~\$|\.~lock\.)[^/]*$|(?:\.DS_Store|Thumbs\.db|desktop\.ini)$"
    r"|(?:read_?me|licen[cs]e|copying|notice|changelog)(?:\.(?:txt|rst))?$)"
    r"|\.(?:pdf|docx?|pptx?|od[tp]|rtf|html?|md|png|jpe?g|gif|svg|tiff?|bmp|webp|ico)$"
)
_README_VARIANT_NAME = re.compile(
    r"(?i)(?<![a-z])(?:read[ _-]?me|licen[cs]es?|copying|copyright|terms|disclaimer|about|notes"
    r"|info(?:rmation)?|instructions|description|citation)(?![a-z])[^/]*(?<!\.[ct]sv|\.smi|\.sdf)$"
)
_DOCUMENT_SIGNATURE = re.compile(rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a|\{\\rtf|\0\x05\x16\x07")
_LOADABLE_NAME = re.compile(
    r"(?i)\.(?:[ct]sv|txt|(?:cx)?smi(?:les)?|sdf?|mol|jsonl|xlsx|parquet)(?:\.(?:gz|bz2|xz|zst))?$"
)
_OPAQUE_NAME = re.compile(r"(?i)\.(?:dwar|db|sqlite3?|xlsb?|ods|parquet|mdb|accdb|cdx|mol2)$")
_BACKUP_DIRECTORY = re.compile(r"(?:^|/)(\.ipynb_checkpoints|\.svn|\.Trash[^/]*)/")
_MIN_COMPOUND_FRACTION = 0.9
_PROSE_SAMPLE_BYTES = 20_000
_MIN_PROSE_WORD_FRACTION = 0.6
_PROSE_WORD = re.compile(rb"""[("']?[A-Za-z]+[)"'.,:;]*""")


def read_zip(
    stream: IO[bytes],
    options: ReadOptions,
    decompressor: Decompressor,
    read_stream: StreamReader,
    *,
    is_member: bool,
) -> Source:
    """Read a workbook, or each member of an archive with `read_stream`.

    If `is_member`, `stream` is itself inside an archive, and must be a workbook.
    """
    with translate_decompression_errors():
        archive = ZipFile(stream)
    members = archive.infolist()
    uncompressed_size = sum(member.file_size for member in members)
    options.limits.check_limit("max_unpacked_bytes", uncompressed_size, "the decompressed size")
    if any(member.flag_bits & 1 for member in members):
        raise InvalidInputError("the archive is password-protected. Extract it first")
    if members and min(member.header_offset for member in members) > 0:
        # `ZipFile` lists only the last of several concatenated archives.
        raise InvalidInputError(
            "the zip directory omits the first member: the archive is corrupt, or is several "
            "archives concatenated. Download or save it again"
        )
    if is_workbook(archive):
        return read_parts(list_sheets(archive, stream, options, decompressor))
    if is_member and "mimetype" not in archive.namelist():
        raise InvalidInputError("cannot read an archive inside an archive. Extract it first")
    if is_member:
        raise UnsupportedFormatError("cannot read an OpenDocument file. Save it as xlsx or CSV")
    parts = [
        _create_member_part(
            archive,
            member,
            options,
            partial(_read_member, archive, member, options, decompressor, read_stream),
        )
        for member in members
        if member.file_size or not member.is_dir()
    ]
    return read_parts(parts).add_compression("zip")


def buffer_zip(blocks: Iterable[bytes], limits: Limits) -> IO[bytes]:
    """Buffer a zip that is not seekable, such as a workbook inside an archive, in memory."""
    buffer = io.BytesIO()
    for block in blocks:
        buffer.write(block)
        check_workbook_size(buffer.tell(), limits)
    return buffer


def _read_member(
    archive: ZipFile,
    member: ZipInfo,
    options: ReadOptions,
    decompressor: Decompressor,
    read_stream: StreamReader,
) -> Source:
    with translate_decompression_errors():
        stream = archive.open(member)
    options = replace(options, file=str(PurePosixPath(member.filename)))
    source = read_stream(stream, options, decompressor)

    def iterate_records() -> Iterator[Record]:
        for record in source.records:
            record.file = options.file
            yield record

    return replace(source, records=iterate_records())


def _create_member_part(
    archive: ZipFile, member: ZipInfo, options: ReadOptions, read_member: Callable[[], Source]
) -> ContainerPart:
    """Return the `ContainerPart` for `member`, whose content `read_member` parses."""
    return ContainerPart(
        member.filename,
        partial(_open_member, archive, member, read_member),
        partial(_iterate_possible_ids, archive, member, options, read_member),
    )


def _open_member(archive: ZipFile, member: ZipInfo, read_member: Callable[[], Source]) -> Source:
    if backup_directory := _BACKUP_DIRECTORY.search(member.filename):
        raise NoStructuresError(f"it is a backup copy in {backup_directory[1]}")
    if _is_possible_document(archive, member):
        return _open_document(read_member)
    try:
        return read_member()
    except UnsupportedFormatError as error:
        if _LOADABLE_NAME.search(member.filename):
            raise UnsupportedFormatError(f"{member.filename}: {error}") from None
        raise NoStructuresError(str(error)) from None


def _is_possible_document(archive: ZipFile, member: ZipInfo) -> bool:
    """Return whether `member` is named or starts like a document, an image or file metadata."""
    name = member.filename
    if _DOCUMENT_NAME.search(name):
        return True
    with translate_decompression_errors(), archive.open(member) as stream:
        start = stream.read(_PROSE_SAMPLE_BYTES)
    if _DOCUMENT_SIGNATURE.match(start):
        return not _LOADABLE_NAME.search(name)
    words = start.split()
    return _README_VARIANT_NAME.search(name) is not None and (
        sum(_PROSE_WORD.fullmatch(word) is not None for word in words)
        > _MIN_PROSE_WORD_FRACTION * len(words)
    )


def _open_document(read_member: Callable[[], Source]) -> Source:
    """Return the source only if most sampled records are compounds. Prose can start with `CO`."""
    try:
        source = read_member()
        sample = read_sample(source.records, lambda record: len(record.structure))
    except InvalidInputError:
        pass
    else:
        if sum(map(_is_compound, sample)) > _MIN_COMPOUND_FRACTION * len(sample):
            return replace(source, records=chain(sample, source.records))
    raise NoStructuresError("it is a document, an image or file metadata")


def _is_compound(record: Record) -> bool:
    is_sentence = " " in record.id and len(record.structure) < 4
    return not record.error and not is_sentence and has_structure_syntax(record.structure)


def _iterate_possible_ids(
    archive: ZipFile, member: ZipInfo, options: ReadOptions, read_member: Callable[[], Source]
) -> Iterator[str | None]:
    is_document = _is_possible_document(archive, member)
    try:
        source = read_member()
    except InvalidInputError as error:
        if is_document:
            return
        if isinstance(error, NoStructuresError) and not _OPAQUE_NAME.search(member.filename):
            yield from _iterate_cell_texts(archive, member, options)
        else:
            yield None
        return
    if is_document:
        yield from (
            record.id for record in source.records if has_structure_syntax(record.structure)
        )
    else:
        yield from iterate_record_ids(source)


def _iterate_cell_texts(
    archive: ZipFile, member: ZipInfo, options: ReadOptions
) -> Iterator[str | None]:
    """Yield the cells of each line under every delimiter, since the dialect is unknown."""
    name = PurePosixPath(member.filename)
    with translate_decompression_errors(), archive.open(member) as stream:
        _, blocks = Decompressor(options.limits).open_stream(stream)
        for row, line in enumerate(split_lines(decode_blocks(blocks, options.limits)), 1):
            if "\0" in line:
                yield None
            yield f"{name}:{row}"
            line = line.strip()
            delimiters = [delimiter for delimiter in DELIMITERS if delimiter in line]
            for delimiter in delimiters or ",":
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                yield from map(str.strip, cells)
            if delimiters == [" "]:
                yield from (line, *line.split(None, 1), *line.rsplit(None, 1))
