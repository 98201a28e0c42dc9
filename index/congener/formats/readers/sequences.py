"""Nucleotide sequences from FASTA and FASTQ files, plain or compressed."""

import codecs
import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, BinaryIO

import dnaio

from congener.errors import InvalidInputError
from congener.formats.streams import CHUNK_BYTES, Decompressor
from congener.limits import Limits

_SEPARATOR = "N"  # between two sequences, so that no k-mer spans both
_NUCLEOTIDE_CODES = b"ACGTURYSWKMBDHVNX-.*"  # IUPAC, masks, gaps and padding
_WHITESPACE = b" \t"
_UPPER_CASE = bytes(range(256)).upper()


class _BlockReader(io.RawIOBase):
    """A binary file that reads from an iterable of blocks."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        unread = self._unread or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(unread))
        buffer[:size], self._unread = unread[:size], unread[size:]
        return size


def read_base_batches(file: IO[bytes], batch_size: int, limits: Limits) -> Iterator[bytes]:
    """Yield whole upper-case sequences, joined by N into batches of about `batch_size` bases.

    Raises:
        InvalidInputError: If the file is empty, truncated, or not nucleotide FASTA or FASTQ.
    """
    _, blocks = Decompressor(limits).open_stream(file)
    batch: list[dnaio.SequenceRecord] = []
    base_count = 0
    try:
        for record in _open_reader(_normalize_text(blocks)):
            batch.append(record)
            base_count += len(record) + 1
            if base_count >= batch_size:
                yield _join_sequences(batch)
                batch, base_count = [], 0
    except dnaio.FileFormatError as error:
        raise InvalidInputError(f"the file is truncated or malformed. {error}") from None
    yield _join_sequences(batch)


def _open_blocks(blocks: Iterable[bytes]) -> BinaryIO:
    return io.BufferedReader(_BlockReader(blocks))


def _open_reader(blocks: Iterator[bytes]) -> Iterable[dnaio.SequenceRecord]:
    start = next(filter(None, map(bytes.lstrip, blocks)), b"")
    blocks = chain([start], blocks)
    if start.startswith(b"@"):
        blocks = _strip_final_blank_lines(block.translate(None, _WHITESPACE) for block in blocks)
        return dnaio.FastqReader(_open_blocks(blocks))
    if start.startswith((b">", b"#")):
        return dnaio.FastaReader(_open_blocks(_check_final_header(blocks)))
    cause = "its first line starts with neither > nor @" if start else "it is empty"
    raise InvalidInputError(f"the file is not FASTA or FASTQ: {cause}")


def _normalize_text(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Convert to the only text that dnaio reads: ASCII, without byte order marks."""
    start = next(blocks, b"")
    is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    stream = _open_blocks(chain([start], blocks))
    with io.TextIOWrapper(stream, "utf-16" if is_utf16 else "utf-8", "replace") as text:
        for chunk in iter(partial(text.read, CHUNK_BYTES), ""):
            yield chunk.replace("\ufeff", "").encode("ascii", "replace")


def _strip_final_blank_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Drop the blank lines after the last FASTQ record, except its own empty quality line."""
    whitespace, line_count = b"", 1
    for block in blocks:
        if text := block.rstrip():
            line_count += whitespace.count(b"\n") + text.count(b"\n")
            yield whitespace + text
            whitespace = b""
        whitespace += block[len(text) :]
    yield b"\n" * min(whitespace.count(b"\n"), 2 if line_count % 4 == 3 else 1)


def _check_final_header(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Raise if a FASTA file ends inside a header, which is the only truncation that shows."""
    line_start = b""
    for block in blocks:
        yield block
        _, line_feed, last_line = block.rpartition(b"\n")
        line_start = (last_line if line_feed else line_start + last_line)[:1]
    if line_start == b">":
        raise InvalidInputError("the file is truncated: it ends inside a FASTA header")


def _join_sequences(records: list[dnaio.SequenceRecord]) -> bytes:
    bases = _normalize_bases(_SEPARATOR.join([record.sequence for record in records]))
    if b"U" not in bases and not bases.translate(None, _NUCLEOTIDE_CODES):
        return bases
    return _SEPARATOR.encode().join(map(_convert_to_dna, records))


def _convert_to_dna(record: dnaio.SequenceRecord) -> bytes:
    """Validate a sequence. If it has no T, it is RNA, and each U becomes a T."""
    bases = _normalize_bases(record.sequence)
    if invalid := bases.translate(None, _NUCLEOTIDE_CODES):
        raise InvalidInputError(
            f"the sequence {record.id[:60]!r} contains {chr(invalid[0])!r}, which is not a "
            "nucleotide code. k-mers need DNA or RNA"
        )
    return bases if b"T" in bases else bases.replace(b"U", b"T")


def _normalize_bases(sequence: str) -> bytes:
    return sequence.encode("ascii").translate(_UPPER_CASE, _WHITESPACE)
