import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from congener.errors import StorageError
from congener.library.local import Library
from congener.storage import compounds, database, schema
from tests.support.history_model import assert_search_matches_rdkit

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("version", range(1, schema.FORMAT_VERSION + 1))
def test_sample_database_opens_and_is_searchable(tmp_path, version):
    shutil.copyfile(FORMATS / f"{version}.sqlite", tmp_path / "library.sqlite")
    with Library(tmp_path) as library:
        assert (len(library), library.get_field_names()) == (9, ["Vendor", "Price €"])
        hits = library.search("CC(=O)Oc1ccccc1C(=O)O", k=2).hits
        assert [(hit.id, hit.score, hit.match, hit.fields) for hit in hits] == [
            ("007", 1.0, "identical", {"Vendor": "North", "Price €": "1,50"}),
            ("007", 1.0, "same parent", {"Vendor": "South"}),
        ]
        octanol, dodecanol = library.search("CCCCCCCCO", k=2).hits
        assert (octanol.id, dodecanol.id, dodecanol.score) == ("octanol", "dodecanol", 25 / 37)
        assert library.get("ethanol")[0].original.rstrip().endswith("M  END")
        assert library.search("OCC", k=1).hits[0].id == "ethanol"
        assert library.get("phenol") == []
        assert library.search("Oc1ccccc1", threshold=0.9).hits == []
        assert library.add([("benzene", "c1ccccc1")]).added == 1
        assert library.check() == ([], [])


def test_every_format_has_a_sample_database():
    assert {int(path.stem) for path in FORMATS.glob("*.sqlite")} == set(
        range(1, schema.FORMAT_VERSION + 1)
    )


def test_newer_format_is_rejected(library, tmp_path):
    library.backup(tmp_path / "backup")
    library.close()
    for path in library.path / "library.sqlite", tmp_path / "backup":
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(f"PRAGMA user_version = {schema.FORMAT_VERSION + 1}")
    with pytest.raises(StorageError, match="Upgrade Congener"):
        Library(library.path)
    with pytest.raises(StorageError, match="Upgrade Congener"):
        Library.restore(tmp_path / "copy", tmp_path / "backup")


def test_old_sqlite_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StorageError, match=r"needs SQLite 3\.35 or later"):
        Library.create(tmp_path / "new")
    assert not (tmp_path / "new" / "library.sqlite").exists()


def test_unfinished_scan_does_not_pin_an_old_version(library):
    with library._get_state().store.database.begin_read_transaction() as connection:
        unfinished_scan = compounds.read_structures(
            connection, 0, 2**62
        )  # a traceback could retain it
        next(unfinished_scan)
    with Library(library.path) as other:
        other.delete("m0")
    assert len(library) == 47
    assert_search_matches_rdkit(library)


def test_edit_cost_is_independent_of_library_size(tmp_path, monkeypatch):
    steps, connect = [], database.connect_to_database

    def connect_with_step_counter(path):
        connection = connect(path)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    def count_edit_steps(size):
        with Library.create(tmp_path / str(size), "counts") as library:
            library.add([(f"m{n}", {n: 1}) for n in range(size)])
            library.delete(*(f"m{n}" for n in range(size // 5)))
            library.close()
            with monkeypatch.context() as patch:
                patch.setattr(database, "connect_to_database", connect_with_step_counter)
                steps.clear()
                for mode in "add", "append", "replace":
                    library.add([("x", {mode: 1})], mode)
                library.delete("x", f"m{size - 1}")
                assert library.get("x") == []
            return len(steps)

    assert count_edit_steps(1000) == pytest.approx(count_edit_steps(200), abs=50)
