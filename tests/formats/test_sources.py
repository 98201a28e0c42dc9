import gzip
import random

import pytest

from congener.errors import InvalidInputError
from congener.formats.sources import open_source
from tests.formats.file_builders import TEXT, build_workbook, build_zip


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (gzip.compress(b""), "empty"),
        (build_zip({}), "empty"),
        (random.Random(0).randbytes(5000), "not text"),
        (bytes(5000), "binary"),
        (b"<!DOCTYPE html><p>404", "web page"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as xlsx"),
        (b"Dear colleague,\nplease find the list attached.\n", "no structure column"),
        (build_zip({"a.zip": build_zip({"a.smi": TEXT})}), "inside an archive"),
        (build_zip({"xl/workbook.xml": "<"}), "workbook is corrupt"),
        (build_workbook(a={"A1": ["smiles"], "XFD1048576": ["x"]}), "max_unpacked_bytes"),
    ],
    ids=range(12),
)
def test_unusable_file_is_rejected_with_reason(read_file, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read_file(content)


def test_rejects_missing_file_and_directory(tmp_path):
    for path, message in ((tmp_path / "absent", "No such file"), (tmp_path, "directory")):
        with pytest.raises(InvalidInputError, match=message), open_source(path):
            pass


def test_file_is_read_lazily(tmp_path):
    (tmp_path / "big").write_bytes(TEXT * 100)
    with open_source(tmp_path / "big") as source:
        assert 0 < source.get_progress() < 0.5
        assert sum(1 for _ in source.records) == 300_000
        assert source.get_progress() == 1
