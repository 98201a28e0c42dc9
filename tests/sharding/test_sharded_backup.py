import pytest

from congener import Catalog, ConflictError, InvalidInputError, StorageError
from tests.support.servers import ASPIRIN, DRUGS


@pytest.fixture
def catalog(tmp_path):
    with Catalog(tmp_path / "data") as catalog:
        catalog.load("split", DRUGS, shards=3)
        yield catalog


def read_contents(library):
    hits = [(hit.id, hit.score) for hit in library.search(ASPIRIN).hits]
    return list(library), hits, library.info().shards


def test_restore_creates_or_replaces_sharded_library(catalog, tmp_path):
    expected, backup = read_contents(catalog.open("split")), tmp_path / "backup"
    for _ in range(2):
        catalog.open("split").backup(backup)
    assert backup.stat().st_mode & 0o077 == 0
    assert read_contents(catalog.restore("new", backup)) == expected
    catalog.load("split", DRUGS[:1], shards=1, mode="sync", force=True)
    with pytest.raises(ConflictError, match="exists already"):
        catalog.restore("split", backup)
    assert read_contents(catalog.restore("split", backup, replace=True)) == expected
    assert catalog.open("split").check() == ([], [])


def test_restore_rejects_corrupt_backup_and_preserves_library(catalog, tmp_path):
    expected, backup = read_contents(catalog.open("split")), tmp_path / "backup"
    catalog.open("split").backup(backup)
    contents = backup.read_bytes()
    for corrupt_contents in contents.replace(b"paracetamol", b"paracetamal"), contents[:-100]:
        backup.write_bytes(corrupt_contents)
        with pytest.raises(InvalidInputError, match="not a valid backup"):
            catalog.restore("split", backup, replace=True)
    assert read_contents(catalog.open("split")) == expected
    assert [path.name for path in catalog.path.iterdir()] == ["split"]


def test_backup_all_continues_after_corrupt_library(catalog, tmp_path):
    catalog.create("plain").add(DRUGS)
    (catalog.path / "corrupt").mkdir()
    (catalog.path / "corrupt" / "library.sqlite").write_text("not a database")
    with pytest.raises(StorageError, match=r"only 2 of 3 .* corrupt: "):
        catalog.backup_all(tmp_path / "nightly")
    paths = sorted((tmp_path / "nightly").iterdir())
    assert [path.name for path in paths] == ["plain.backup", "split.backup"]
    assert [len(catalog.restore(f"{path.stem}2", path)) for path in paths] == [6, 6]
