import codecs
import lzma

import pytest

from congener.errors import InvalidInputError
from congener.formats import streams
from congener.limits import Limits
from tests.formats.file_builders import COMPRESSORS, TEXT, compress_zstd

STREAM_COMPRESSIONS = ["gz", "bz2", "xz", "zst"]
SKIPPABLE_FRAME = b"\x5e\x2a\x4d\x18\x04\0\0\0meta"


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_compression_is_detected_from_content(read_file, compression):
    schema, records = read_file(COMPRESSORS[compression](TEXT), name="list.csv")
    assert (schema.format, len(records), records[1].id) == (
        f"smiles + {compression}",
        3000,
        "Z7919",
    )


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_truncated_archive_is_rejected_during_streaming(read_file, compression, monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 1000)
    with pytest.raises(InvalidInputError, match=r"^f: the file is truncated or corrupt"):
        read_file(COMPRESSORS[compression](TEXT)[:-9])


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_decompression_enforces_max_unpacked_bytes(read_file, compression):
    with pytest.raises(InvalidInputError, match="max_unpacked_bytes = 10,000"):
        read_file(COMPRESSORS[compression](TEXT), limits=Limits(max_unpacked_bytes=10_000))


@pytest.mark.parametrize(
    ("byte_order_mark", "encoding"),
    [(b"", "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_chunking_preserves_characters_and_line_endings(
    read_file, monkeypatch, byte_order_mark, encoding, line_end
):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 10)
    names = [f"µ上🧪{'x' * n}" for n in range(12)]
    records = read_file(
        byte_order_mark + "".join(f"CCO {n}{line_end}" for n in names).encode(encoding)
    )[1]
    assert [(record.row, record.id) for record in records] == list(enumerate(names, 1))


@pytest.mark.parametrize("compression", STREAM_COMPRESSIONS)
def test_concatenated_streams_are_read_as_one_text(read_compounds, compression):
    content = b"".join(map(COMPRESSORS[compression], [b"", b"{", b'"id": "a", "smiles": "C"}\n']))
    assert read_compounds(content) == [("a", "C", {})]


@pytest.mark.parametrize("compression", STREAM_COMPRESSIONS)
@pytest.mark.parametrize("offset", [0, 1, 2])
def test_corrupt_later_stream_fails_the_file(read_file, compression, offset):
    stream = COMPRESSORS[compression](TEXT)
    corrupt_stream = bytearray(stream)
    corrupt_stream[offset] ^= 1
    with pytest.raises(InvalidInputError, match="truncated or corrupt"):
        read_file(stream + stream + corrupt_stream)


@pytest.mark.parametrize("compression", STREAM_COMPRESSIONS)
@pytest.mark.parametrize("suffix", [b"x", b"CCN B1\n" * 9, b"\0\0\0\0CCN B1\n"], ids=range(3))
def test_trailing_garbage_fails_the_file(read_file, compression, suffix):
    with pytest.raises(InvalidInputError, match="truncated or corrupt"):
        read_file(COMPRESSORS[compression](b"CCO A1\n") + suffix)


@pytest.mark.parametrize("padding_size", [4, 20_000])
def test_xz_stream_padding_is_skipped(read_source, padding_size):
    padded = [lzma.compress(line) + bytes(padding_size) for line in (b"CCO A1\n", b"CCN B1\n")]
    assert read_source(b"".join(padded))[0] == ["A1", "B1"]
    with pytest.raises(InvalidInputError, match="multiple of 4"):
        read_source(b"\0".join(padded))


def test_zstd_skippable_frames_are_skipped(read_source):
    content = SKIPPABLE_FRAME.join(
        [b"", compress_zstd(b"CCO A1\n"), compress_zstd(b"CCN B1\n"), b""]
    )
    assert read_source(content)[0] == ["A1", "B1"]
