import os
import sqlite3
from contextlib import closing

import pytest
from rdkit import Chem, rdBase

import congener
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.search import property_columns
from congener.storage.state import read_state, write_state

ROWS = [
    {"id": "VENDOR-1", "smiles": "CCCCCCCO", "Price": "1007.25"},
    {"id": "VENDOR-2", "smiles": "CCN", "Price": "3"},
]


def flip_bit(path, pattern, offset=0, mask=0x08):
    """Corrupt each occurrence of `pattern` as a failing disk would: without a new mtime."""
    contents, status = path.read_bytes(), path.stat()
    corrupt = bytearray(pattern)
    corrupt[offset] ^= mask
    assert pattern in contents
    with path.open("r+b") as file:
        file.write(contents.replace(pattern, corrupt))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def execute_sql(library, script):
    library.close()
    with closing(sqlite3.connect(library.path / "library.sqlite")) as connection:
        connection.executescript(script)


def flip_page_bit(library, name, offset, mask):
    """Corrupt the root page of the table or index `name`. A negative `offset` is from its end."""
    path = library.path / "library.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,))
    contents = bytearray(path.read_bytes())
    contents[(page - 1) * 4096 + offset % 4096] ^= mask
    path.write_bytes(contents)


@pytest.fixture
def priced_library(tmp_path):
    with congener.Library.create(tmp_path / "priced") as library:
        library.add(ROWS)
        library.close()
        yield library


@pytest.mark.parametrize(
    ("pattern", "mask"),
    [(b"1007.25", 0x08), (b"1007.25", 0x80), (b"CCCCCCCO", 0x10), (b'Price":"1', 0x02)],
)
def test_corrupt_row_is_never_returned(priced_library, pattern, mask):
    flip_bit(priced_library.path / "library.sqlite", pattern, mask=mask)
    for read in (
        lambda: priced_library.search("CCCCCCCO"),
        lambda: priced_library.search("CCN", fields={"Price": {"max": 5}}),
        lambda: priced_library.get("VENDOR-1"),
        lambda: list(priced_library.export()),
    ):
        with pytest.raises(congener.StorageError, match="checksum"):
            read()
    assert "VENDOR-1" in priced_library.check().faults[0]
    priced_library.delete("VENDOR-1")
    assert priced_library.check() == ([], [])


@pytest.mark.parametrize("pattern", [b"m17", b"c1ccccc1CCCCCl"])
def test_corrupt_hit_of_a_written_segment_is_never_returned(library, pattern):
    library.close()
    flip_bit(library.path / "library.sqlite", pattern, offset=1, mask=0x02)
    with pytest.raises(congener.StorageError, match="checksum"):
        library.search("CCO", k=48, threshold=0)


@pytest.mark.parametrize("mask", [0x08, 0x80])
@pytest.mark.parametrize("method", ["load", "add"])
def test_reload_repairs_corrupt_row(priced_library, method, mask):
    flip_bit(priced_library.path / "library.sqlite", b"1007.25", mask=mask)
    assert getattr(priced_library, method)(ROWS, mode="replace").changed == 1
    assert priced_library.get("VENDOR-1")[0].fields == {"Price": "1007.25"}
    assert priced_library.check() == ([], [])


@pytest.mark.parametrize("method", ["load", "add"])
def test_reload_repairs_corrupt_original(priced_library, method):
    rows = [{"id": "M", "molfile": Chem.MolToMolBlock(Chem.MolFromSmiles("CCCl"))}]
    priced_library.add(rows)
    execute_sql(priced_library, "UPDATE compounds SET original = x'7801ff' WHERE id = 'M'")
    assert getattr(priced_library, method)(rows, mode="replace").changed == 1
    assert priced_library.check() == ([], [])


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE state SET last_load = 0",
        "UPDATE state SET pending_load = 1",
        "UPDATE state SET compounds = 3",
        "UPDATE state SET compounds = '\xe9'",
        "UPDATE state SET version = CAST(x'ff' AS TEXT)",
        "DELETE FROM state",
        "INSERT INTO state SELECT * FROM state",
    ],
)
def test_corrupt_state_is_detected(priced_library, statement):
    execute_sql(priced_library, statement)
    for operation in (
        lambda: len(priced_library),
        lambda: priced_library.get("VENDOR-1"),
        lambda: priced_library.search("CCO"),
        lambda: priced_library.load([("new", "CO")]),
    ):
        with pytest.raises(congener.StorageError):
            operation()
    assert priced_library.check().faults


@pytest.mark.parametrize("change", [{"last_load": 0}, {"pending_load": 1}])
def test_load_number_of_committed_rows_is_never_reused(priced_library, change):
    with closing(sqlite3.connect(priced_library.path / "library.sqlite")) as connection:
        with connection:  # a valid checksum, as if migrated from a corrupt database of format 1
            write_state(connection, read_state(connection)._replace(**change))
        with pytest.raises(congener.StorageError, match="load numbers overlap"):
            priced_library.load([("new", "CO")])
        assert priced_library.check().faults
        assert connection.execute("SELECT count(*) FROM compounds").fetchall() == [(2,)]


@pytest.mark.parametrize(("pattern", "mask"), [(b"32 IS NOT", 0x01), (b"fields_version", 0x80)])
def test_corrupt_schema_is_detected(priced_library, pattern, mask):
    flip_bit(priced_library.path / "library.sqlite", pattern, mask=mask)
    with pytest.raises(congener.StorageError, match="schema"):
        congener.Library.open(priced_library.path)


def test_corrupt_id_index_is_not_trusted_and_backup_rebuilds_it(priced_library, tmp_path):
    flip_page_bit(priced_library, "compounds_by_id", -1, 0x01)  # the row of VENDOR-1
    for operation in priced_library.get, priced_library.delete:
        with pytest.raises(congener.StorageError):
            operation("VENDOR-1")
    priced_library.backup(tmp_path / "backup")
    with congener.Library.restore(tmp_path / "copy", tmp_path / "backup") as copy:
        assert [compound.smiles for compound in copy.get("VENDOR-1")] == ["CCCCCCCO"]


@pytest.mark.parametrize(
    ("table", "mask"), [("compounds", 3), ("compounds", 1), ("field_names", 1)]
)
def test_export_detects_corrupt_cell_count(priced_library, table, mask):
    flip_page_bit(priced_library, table, 4, mask)
    with pytest.raises(congener.StorageError):
        list(priced_library.export())


def test_corrupt_segment_entry_is_detected(library):
    execute_sql(library, "UPDATE segments SET file = CAST(file AS BLOB)")
    with pytest.raises(congener.StorageError, match="segment list"):
        library.search("CCO")


def test_corrupt_setting_is_detected(priced_library):
    flip_bit(priced_library.path / "library.sqlite", b"morgan2", offset=6, mask=0x01)
    with pytest.raises(congener.StorageError, match="settings do not match"):
        congener.Library.open(priced_library.path)


def test_corrupt_manifest_is_detected(tmp_path):
    with congener.Catalog(tmp_path) as catalog:
        catalog.load_sharded("sharded", ROWS, shards=1)
        flip_bit(tmp_path / "sharded" / "shards.json", b"morgan2", offset=6, mask=0x01)
        with pytest.raises(congener.StorageError, match="corrupt"):
            catalog.open("sharded").search("CCO")


def test_corrupt_deletion_is_detected(library):
    library.delete("m1")
    with closing(sqlite3.connect(library.path / "library.sqlite")) as connection, connection:
        connection.execute("UPDATE deletions SET row = row + (1 << 20)")
    with pytest.raises(congener.StorageError, match="disagree"):
        library.search("CCO")


def test_backup_of_corrupt_library_preserves_previous_backup(priced_library, tmp_path):
    backup = tmp_path / "backup"
    priced_library.backup(backup)
    priced_library.close()
    expected = backup.read_bytes()
    flip_bit(priced_library.path / "library.sqlite", b"1007.25")
    with pytest.raises(congener.StorageError, match="no backup was written"):
        priced_library.backup(backup)
    assert backup.read_bytes() == expected


def test_cached_columns_are_recomputed_by_another_rdkit(tmp_path, monkeypatch):
    with congener.Library.create(tmp_path / "library", standardize="none") as library:
        library.add([(f"m{count}", "C" * count) for count in range(1, 131)])
        library.search("CCC", properties={"logp": {"max": 50}})
    monkeypatch.setattr(rdBase, "rdkitVersion", "2099.03.1")
    monkeypatch.setattr(
        property_columns, "_map_structures", lambda *_: iter(())
    )  # leaves every value NaN
    assert library.search("CCC", properties={"logp": {"max": 50}}).hits == []


@pytest.mark.parametrize("other_count", [1, 130])
def test_unreadable_compound_is_counted_and_makes_search_inexact(
    tmp_path, monkeypatch, other_count
):
    compute_fingerprint = FingerprintConfig.compute_fingerprint

    def reject_selenium(fingerprint_config, structure, *arguments):
        if structure == "C[Se]C":
            raise congener.InvalidInputError("not supported by this version")
        return compute_fingerprint(fingerprint_config, structure, *arguments)

    with congener.Library.create(tmp_path / "library") as library:
        library.add([("selenide", "C[Se]C"), *((f"m{n}", "CCO") for n in range(other_count))])
        assert library.info().unreadable_compounds == 0
    for segment in library.path.glob("segments/*"):
        segment.unlink()
    monkeypatch.setattr(FingerprintConfig, "compute_fingerprint", reject_selenium)
    assert not library.search("CCO").exact
    assert library.info().unreadable_compounds == 1
    assert "'selenide'" in library.check().faults[0]
    library.delete("selenide")
    assert (library.search("CCO").exact, library.info().unreadable_compounds) == (True, 0)
