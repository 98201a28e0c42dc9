"""Decompression and decoding: from a file's bytes to text chunks that end at line boundaries."""

import bz2
import codecs
import io
import lzma
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any

from charset_normalizer import from_bytes
from xopen import xopen

from congener.errors import CongenerError, InvalidInputError
from congener.limits import Limits

CHUNK_BYTES = 1 << 20
_COMPRESSIONS = {
    rb"\x1f\x8b": "gz",
    rb"BZh": "bz2",
    rb"\xfd7zXZ\0": "xz",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zst",  # a data frame or a skippable frame
}
_UTF16_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class UnsupportedFormatError(InvalidInputError):
    """The content is in a format or an encoding for which there is no reader."""


@contextmanager
def translate_decompression_errors() -> Iterator[None]:
    """Translate the library-specific exceptions of decompressors to `InvalidInputError`."""
    try:
        yield
    except (CongenerError, MemoryError):
        raise
    except Exception as error:
        raise InvalidInputError(
            f"the file is truncated or corrupt ({error}). Download or save it again"
        ) from error


class Decompressor:
    """Decompresses the streams of one file, which share the `max_unpacked_bytes` budget."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._decompressed_size = 0

    def open_stream(self, stream: IO[bytes]) -> tuple[str | None, Iterator[bytes]]:
        """Return the compression, detected by magic number, and the decompressed blocks."""
        with translate_decompression_errors():
            start = stream.peek(8)  # type: ignore[attr-defined]
        compression = next(
            (name for magic, name in _COMPRESSIONS.items() if re.match(magic, start)), None
        )
        return compression, self._iterate_blocks(stream, compression)

    def count_bytes(self, byte_count: int) -> None:
        """Add `byte_count` to the total, and raise if that exceeds `max_unpacked_bytes`."""
        self._decompressed_size += byte_count
        self._limits.check_limit(
            "max_unpacked_bytes", self._decompressed_size, "the decompressed size"
        )

    def _iterate_blocks(self, stream: Any, compression: str | None) -> Iterator[bytes]:
        with translate_decompression_errors():
            if compression in ("bz2", "xz"):
                blocks = _decompress_streams(stream, is_xz=compression == "xz")
            else:
                file = xopen(stream, "rb", threads=0, format=compression) if compression else stream
                blocks = iter(partial(file.read, CHUNK_BYTES), b"")
            # Format detection needs a full first block, however short the first stream is.
            buffer = b""
            for block in blocks:
                self.count_bytes(len(block))
                buffer += block
                if len(buffer) >= CHUNK_BYTES:
                    yield buffer[:CHUNK_BYTES]
                    buffer = buffer[CHUNK_BYTES:]
            if buffer:
                yield buffer


def _decompress_streams(file: IO[bytes], *, is_xz: bool) -> Iterator[bytes]:
    """Decompress concatenated bz2 or xz streams.

    `bz2.open` and `lzma.open` treat a corrupt later stream, or xz padding, as the end of the file.
    """
    read_chunk = partial(file.read, io.DEFAULT_BUFFER_SIZE)
    chunk = read_chunk()
    while chunk:
        decompressor = lzma.LZMADecompressor(lzma.FORMAT_XZ) if is_xz else bz2.BZ2Decompressor()
        while not decompressor.eof:
            if decompressor.needs_input and not (chunk := chunk or read_chunk()):
                raise EOFError("a stream ends before its end-of-stream marker")
            yield decompressor.decompress(chunk, CHUNK_BYTES)
            chunk = b""
        chunk = decompressor.unused_data or read_chunk()
        padding_size = 0
        while is_xz and chunk.startswith(b"\0"):
            unpadded = chunk.lstrip(b"\0")
            padding_size += len(chunk) - len(unpadded)
            chunk = unpadded or read_chunk()
        if padding_size % 4:
            raise lzma.LZMAError(f"stream padding of {padding_size} bytes is not a multiple of 4")


def compute_max_buffer_size(limits: Limits) -> int:
    """Return the size above which one record fails its whole file, rather than being rejected."""
    return 4 * limits.max_record_bytes + CHUNK_BYTES


def check_partial_record_size(size: int, limits: Limits) -> None:
    """Raise if an unterminated record of `size` bytes exceeds the maximum buffer size."""
    if size > compute_max_buffer_size(limits):
        raise limits.create_error(
            "max_record_bytes", f"a record has not ended after {size:,} bytes"
        )


def decode_blocks(
    blocks: Iterable[bytes], limits: Limits, boundaries: str = "\n\r"
) -> Iterator[str]:
    """Yield decoded chunks, split after one of the two `boundaries`, so that no character is."""
    byte_order_mark, remainder = None, b""
    for block in blocks:
        if byte_order_mark is None:
            # UTF-16 is detected only by its byte order mark, so each chunk is prefixed with it.
            byte_order_mark = block[:2] if block[:2] in _UTF16_ENCODINGS else b""
            block = block[len(byte_order_mark) :]
        encoding = _UTF16_ENCODINGS.get(byte_order_mark, "ascii")
        primary, secondary = (boundary.encode(encoding) for boundary in boundaries)
        data = remainder + block
        # A final CR may be half of a CRLF.
        end = max(data.rfind(primary), data.rfind(secondary, 0, -len(primary)))
        split_offset = end + len(primary) if end >= 0 else 0
        if split_offset:
            yield _decode_text(byte_order_mark + data[:split_offset])
        remainder = data[split_offset:]
        check_partial_record_size(len(remainder), limits)
    if remainder:
        yield _decode_text((byte_order_mark or b"") + remainder)


def split_lines(chunks: Iterable[str]) -> Iterator[str]:
    """Return the lines with their line endings, which quoted cells preserve."""
    return chain.from_iterable(io.StringIO(chunk, newline="") for chunk in chunks)


def _decode_text(data: bytes) -> str:
    # Language scoring is disabled, because it rejects valid SMILES text.
    match = from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise UnsupportedFormatError(
            "the file is not text in UTF-8, UTF-16 or Windows-1252. If it is text, save it as UTF-8"
        )
    return str(match)
