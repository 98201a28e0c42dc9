import shutil

import pytest

from congener.catalog import Catalog
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import ConflictError, InvalidInputError, NotFoundError
from congener.library.local import Library


@pytest.fixture
def catalog(tmp_path):
    with Catalog(tmp_path / "data") as catalog:
        catalog.create("old", "morgan3").add([("a", "CCO")])
        yield catalog


def test_catalog_creates_lists_searches_and_drops_libraries(catalog):
    catalog.create("new", "morgan3").add([("b", "CCO")])
    assert catalog.list_names() == ["new", "old"]
    assert catalog.open("old") is catalog.open("old")
    hits = catalog.open_libraries("old, new").search("CCO").hits
    assert [(hit.library, hit.id) for hit in hits] == [("old", "a"), ("new", "b")]
    with pytest.raises(ConflictError, match="exists already"):
        catalog.create("old")
    catalog.drop("new")
    assert [path.name for path in catalog.path.iterdir()] == ["old"]
    for operation in catalog.open, catalog.drop:
        with pytest.raises(NotFoundError, match="The libraries are: old"):
            operation("new")


@pytest.mark.parametrize("name", ["", "..", "../old", "Old", "a/b", "old\n", "a" * 65, ".service"])
def test_invalid_library_name_is_rejected(catalog, name):
    with pytest.raises(InvalidInputError, match="cannot name a library"):
        catalog.create(name)
    with pytest.raises(NotFoundError):
        catalog.drop(name)


def test_failed_load_removes_only_newly_created_library(catalog):
    for name in "new", "old":
        with pytest.raises(InvalidInputError):
            catalog.load(name, catalog.path / "absent.smi")
    with pytest.raises(NotFoundError):
        catalog.open("new")
    assert catalog.list_names() == ["old"]


def test_failed_load_preserves_concurrently_edited_new_library(catalog):
    def add_compound_and_interrupt(*_):
        catalog.open("new").add([("a", "CCO")])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        catalog.load("new", ["CCN"], progress=add_compound_and_interrupt)
    assert len(catalog.open("new")) == 1


@pytest.fixture
def interrupted_directory(catalog):
    """The directory that a first load leaves if its process exits just before the commit."""

    def copy_library_directory(stage, _):
        if stage == "publishing":
            assert "new" in catalog.list_names()  # while the load is running
            shutil.copytree(catalog.path / "new", catalog.path / "interrupted")

    catalog.load("new", [("a", "CCO")], progress=copy_library_directory)
    return catalog.path / "interrupted"


def test_interrupted_first_load_leaves_no_library(catalog, interrupted_directory):
    assert catalog.list_names() == ["new", "old"]
    assert not interrupted_directory.exists()


def test_interrupted_first_load_does_not_persist_fingerprint_config(interrupted_directory):
    with Library.create(interrupted_directory, "atompair") as library:
        assert library.fingerprint_config == FingerprintConfig("atompair")


def test_load_after_interrupted_first_load_is_persisted(catalog, interrupted_directory):
    def assert_library_is_listed(*_):
        assert "interrupted" in catalog.list_names()

    with Library.open(interrupted_directory) as library:
        library.load([("b", "CCN")], progress=assert_library_is_listed)
    assert [compound.id for compound in catalog.open("interrupted")] == ["b"]


def test_explicitly_created_empty_library_survives_failed_load(catalog):
    catalog.create("empty", "atompair")
    with pytest.raises(InvalidInputError):
        catalog.load("empty", ["C1CC"])
    assert catalog.resolve_fingerprint_config("empty") == FingerprintConfig("atompair")


def test_load_cannot_change_fingerprint_config(catalog):
    assert catalog.resolve_fingerprint_config("old") == FingerprintConfig("morgan3")
    assert catalog.resolve_fingerprint_config("new", standardize="none") == FingerprintConfig(
        "morgan2", "none"
    )
    with pytest.raises(ConflictError, match="cannot change"):
        catalog.load("old", ["CCO"], fingerprint="morgan2")


def test_preview_returns_first_rows(catalog):
    rows = catalog.preview_source([("a", "CCO"), ("b", "C1C")] * 9, FingerprintConfig()).rows
    assert len(rows) == 5
    assert [(row.id, row.smiles, bool(row.reason)) for row in rows[:2]] == [
        ("a", "CCO", False),
        ("b", None, True),
    ]


def test_restore_and_drop_by_other_catalog_are_visible(catalog, tmp_path):
    catalog.open("old").backup(tmp_path / "backup")
    catalog.open("old").delete("a")
    with Catalog(catalog.path) as other:
        other.restore("old", tmp_path / "backup", replace=True)
        assert len(catalog.open("old")) == 1
        other.drop("old")
    assert catalog.list_names() == []
    with pytest.raises(NotFoundError):
        catalog.open("old")


def test_corrupt_library_can_be_dropped(catalog):
    catalog.close()
    (catalog.path / "old" / "library.sqlite").write_bytes(b"x" * 9000)
    catalog.drop("old")
    assert list(catalog.path.iterdir()) == []
