import os
import shutil

import pytest

from congener.chemistry import fingerprinter
from congener.library.local import Library
from congener.storage import segments
from tests.support.history_model import MOLECULES, assert_search_matches_rdkit


def flip_bit(path, offset):
    with path.open("r+b") as file:
        file.seek(offset, os.SEEK_END if offset < 0 else os.SEEK_SET)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 0x40]))


def flip_bit_preserving_mtime(path):
    """Flip a bit as a failing disk would, without changing the mtime."""
    status = path.stat()
    flip_bit(path, 135)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


CORRUPTIONS = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: os.truncate(path, 0),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "flipped in an array": lambda path: flip_bit(path, 135),
    "flipped in the manifest": lambda path: flip_bit(path, -30),
    "flipped in the footer": lambda path: flip_bit(path, -6),
}


def find_low_weight_ids(library):
    properties = {"mw": {"max": 62}, "logp": {"max": 9}}  # logp is a cached column
    return [hit.id for hit in library.search("CCO", k=99, properties=properties).hits]


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_segment_is_rebuilt(library, segment_files, corruption, is_open):
    library.delete("m3")
    assert_search_matches_rdkit(library)
    if not is_open:
        library.close()
    CORRUPTIONS[corruption](segment_files()[0])
    assert_search_matches_rdkit(library)
    library.close()
    assert_search_matches_rdkit(library)
    assert library.check() == ([], [])


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("corruption", ["missing", "truncated", "flipped in an array"])
def test_corrupt_column_is_recomputed(library, segment_files, corruption, is_open):
    assert sorted(find_low_weight_ids(library)) == ["m0", "m1", "m4", "m5"]
    if not is_open:
        library.close()
    assert segment_files("*.logp.npy")
    for path in segment_files("*.logp.npy"):
        CORRUPTIONS[corruption](path)
    assert sorted(find_low_weight_ids(library)) == ["m0", "m1", "m4", "m5"]


def test_segment_directory_can_be_removed_while_open(library):
    assert_search_matches_rdkit(library)
    shutil.rmtree(library.path / "segments")
    assert len(find_low_weight_ids(library)) == 4
    library.add([{"id": "new", "smiles": "CCCCCCO"}])
    assert_search_matches_rdkit(library)


def test_segment_file_with_another_name_is_rebuilt(library, segment_files):
    first, second = segment_files()
    shutil.copy2(first, second)
    assert_search_matches_rdkit(library)


def test_fully_deleted_segment_is_rebuilt_empty(library, segment_files, monkeypatch):
    monkeypatch.setattr("congener.storage.merge.SegmentMerger.schedule_merge", lambda _: None)
    library.delete(*(f"m{n}" for n in range(24)))
    segment_files()[0].unlink()
    library.close()
    assert_search_matches_rdkit(library)
    assert library.check() == ([], [])
    assert library.info().segments == 1


def test_check_repairs_corruption_with_unchanged_mtime(library, segment_files, monkeypatch):
    expected = find_low_weight_ids(library)
    segment, column = segment_files("*-????????.npy")[0], segment_files("*.logp.npy")[1]
    flip_bit_preserving_mtime(segment)
    flip_bit_preserving_mtime(column)
    assert library.check().repairs == [
        f"segment {segment.name} was corrupt",
        f"column {column.name} was corrupt",
    ]
    assert_search_matches_rdkit(library)
    assert find_low_weight_ids(library) == expected


@pytest.mark.parametrize(
    "change",
    [
        (fingerprinter, "_compute_signature", lambda _: "other"),
        (segments, "SEGMENT_FORMAT_VERSION", -1),
    ],
)
def test_changed_signature_or_format_version_triggers_rebuild(library, monkeypatch, caplog, change):
    monkeypatch.setattr(*change)
    with Library(library.path) as reopened:
        assert_search_matches_rdkit(reopened)
    assert caplog.text.count("written by another version") == 2
    assert not any(smiles in caplog.text for smiles in MOLECULES)


def test_search_is_fast_only_with_current_snapshot(library, segment_files):
    library.close()
    for change in library.close, lambda: library.add(["CCO"]), lambda: segment_files()[0].touch():
        change()
        assert not library.is_search_fast()
        library.search("CCO")
        assert library.is_search_fast()
    library.drop()
    assert not library.is_search_fast()


def test_opening_verifies_a_segment_whose_mtime_is_unchanged(library, segment_files, caplog):
    flip_bit_preserving_mtime(segment_files("*.npy")[0])
    with Library(library.path) as reopened:
        assert_search_matches_rdkit(reopened)
    assert "rebuilding a segment that is corrupt" in caplog.text
