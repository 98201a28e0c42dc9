import gc
from pathlib import Path

import pytest

from congener.errors import InvalidInputError, NotFoundError, StorageError
from congener.library.local import Library
from tests.support.history_model import MOLECULES, assert_search_matches_rdkit, patch_small_sizes


@pytest.fixture
def library(tmp_path):
    with Library.create(tmp_path / "shelf") as library:
        library.add([{"id": "007", "smiles": "CCO", "fields": {"n": "1e5"}}, ("b", "CCN.Cl")])
        yield library


def test_info_describes_library_and_stored_text_is_unchanged(library):
    info = library.info()
    assert (info.name, info.compounds, info.fields, info.segments) == ("shelf", 2, ["n"], 1)
    assert [(compound.id, compound.smiles, compound.fields) for compound in library] == [
        ("007", "CCO", {"n": "1e5"}),
        ("b", "CCN.Cl", {}),
    ]
    assert library.get("7") == []
    assert library.path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("id", ["a\0b", "'; --", "µ/#+%", " b"])
def test_id_accepts_arbitrary_text(library, id):
    library.add([(id, "CCCl"), (id, "CCBr")])
    assert library.search("CCCl").hits[0].id == id
    assert len(library.get(id)) == library.delete(id) == 2
    assert len(library) == 2


def test_delete_with_unknown_id_deletes_nothing(library):
    with pytest.raises(NotFoundError, match="'c'"):
        library.delete("b", "c")
    assert library.delete("b", "b") == 1


def test_add_accepts_single_record_empty_list_and_long_smiles(library):
    assert library.add({"id": "c", "smiles": "CCC"}).added == 1
    assert library.add([]).rows == 0
    assert library.add([(f"long{n}", "CCO" * 100) for n in range(70)]).added == 70


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda library: library.add("CCO"),
        lambda library: library.add(7),
        lambda library: library.add(["CCO"], "sync"),
        lambda library: library.add(["CCO"], "merge"),
        lambda library: library.load(),
        lambda library: library.load(["CCO"], color="red"),
        lambda library: library.get(7),
        lambda library: library.delete("\ud800"),
        lambda library: Library.create(library.path / "other", "ecfp"),
    ],
)
def test_invalid_arguments_are_rejected(library, invalid_call):
    with pytest.raises(InvalidInputError):
        invalid_call(library)
    assert len(library) == 2


@pytest.mark.parametrize("format", ["smiles", "csv", "sdf", "jsonl"])
def test_export_round_trips_through_load(library, tmp_path, format):
    (tmp_path / "export").write_text("".join(library.export(format)))
    with patch_small_sizes():
        assert library.load(tmp_path / "export", mode="sync").unchanged == 2


def test_feature_counts_are_searchable_after_reopening(tmp_path):
    with Library.create(tmp_path, "counts") as library:
        library.add([{"id": "p", "counts": {"GATT": 3, 7: 1}}, {"id": "q", "counts": {7: 2}}])
    hits = library.search({"GATT": 1, "7": 1}).hits
    assert [(hit.id, hit.score) for hit in hits] == [("p", 2 / 4), ("q", 1 / 3)]
    assert library.check() == ([], [])
    library.close()


def test_open_handle_detects_drop_and_recreation(library):
    library.search("CCO")
    Library(library.path).drop()
    for operation in len, Library.drop, lambda library: library.add(["CCO"]):
        with pytest.raises(NotFoundError):
            operation(library)
    with Library.create(library.path, "morgan1") as replacement:
        library.add([("z", "CCO")])
        assert library.fingerprint_config.fingerprint == "morgan1"
        assert [hit.id for hit in replacement.search("CCO").hits] == ["z"]


def test_load_into_dropped_library_fails_and_preserves_replacement(library):
    def recreate_library(stage, _):
        if stage == "publishing":
            Library(library.path).drop()
            Library.create(library.path).close()

    with patch_small_sizes(), pytest.raises(NotFoundError, match="concurrently"):
        library.load(MOLECULES, progress=recreate_library)
    assert len(library) == 0
    assert library.check() == ([], [])


def test_open_rejects_missing_or_invalid_library(tmp_path):
    with pytest.raises(NotFoundError):
        Library(tmp_path / "absent")
    (tmp_path / "library.sqlite").touch()
    with pytest.raises(StorageError, match="not a Congener library"):
        Library(tmp_path)


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="needs /proc")
def test_close_releases_files_without_garbage_collection(tmp_path):
    gc.disable()
    try:
        with patch_small_sizes(), Library.create(tmp_path / "busy", standardize="none") as library:
            for smiles in MOLECULES:
                library.add([smiles])
                assert_search_matches_rdkit(library)
        open_paths = [path.resolve() for path in Path("/proc/self/fd").iterdir()]
    finally:
        gc.enable()
    assert [path for path in open_paths if path.is_relative_to(tmp_path)] == []


@pytest.mark.parametrize("settings", [{"thread": 2}, {"threads": "2"}, {"limits": {}}])
def test_failed_create_leaves_no_library(tmp_path, settings):
    with pytest.raises((TypeError, InvalidInputError)):
        Library.create(tmp_path / "new", **settings)
    assert not (tmp_path / "new").exists()
