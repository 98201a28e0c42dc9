import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from congener.catalog import Catalog
from congener.errors import ConflictError, InvalidInputError, StorageError
from congener.library.local import Library
from tests.support.history_model import MOLECULES, assert_search_matches_rdkit, read_library_rows


def test_backup_excludes_uncommitted_load(library, tmp_path, caplog):
    def write_backup_before_commit(stage, _):
        if stage == "publishing":
            library.backup(tmp_path / "backup")

    library.delete("m1")
    before = read_library_rows(library)
    library.load(MOLECULES, progress=write_backup_before_commit)
    with Library.restore(tmp_path / "copy", tmp_path / "backup") as copy:
        assert read_library_rows(copy) == before
        assert_search_matches_rdkit(copy)
        assert copy.check() == ([], [])
    assert not caplog.records
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0


def test_open_handle_reopens_after_restore(library, tmp_path, segment_files):
    before = read_library_rows(library)
    library.backup(tmp_path / "backup")
    library.delete("m1")
    segment_files()[0].unlink()
    assert_search_matches_rdkit(library)  # rebuilds it without m1
    with pytest.raises(ConflictError, match="exists already"):
        Library.restore(library.path, tmp_path / "backup")
    with Library.restore(library.path, tmp_path / "backup", replace=True) as restored:
        restored.add([{"id": "new", "smiles": "CCO", "batch": "b"}])
        assert read_library_rows(library) == before | {("new", "CCO", "b")}
        assert_search_matches_rdkit(library)
        library.delete("new")
    library.close()
    assert read_library_rows(library) == before
    assert len(segment_files()) == 2


def test_interrupted_restore_leaves_old_or_new_library(library, tmp_path, monkeypatch):
    new, crash_states = read_library_rows(library), tmp_path / "crash_states"
    library.backup(tmp_path / "backup")
    library.delete("m1")  # stored only in the old database's WAL file
    old, steps = read_library_rows(library), []

    def copy_directory_before(step):
        def run_step(*arguments, **options):
            steps.append(f"step{len(steps)}")
            shutil.copytree(library.path, crash_states / steps[-1])
            return step(*arguments, **options)

        return run_step

    with monkeypatch.context() as patch:
        for name in "unlink", "replace":
            patch.setattr(Path, name, copy_directory_before(getattr(Path, name)))
        Library.restore(library.path, tmp_path / "backup", replace=True).close()
    shutil.copytree(crash_states, tmp_path / "dropped")
    with Catalog(crash_states) as catalog:
        assert catalog.list_names() == sorted(steps)
        contents = [read_library_rows(catalog.open(step)) for step in steps]
        commit_index = contents.index(new)
        assert commit_index > 0
        assert contents == [old] * commit_index + [new] * (len(steps) - commit_index)
        for step in steps[commit_index - 1 : commit_index + 1]:
            assert_search_matches_rdkit(catalog.open(step))
            assert catalog.open(step).check().faults == []
    with Catalog(tmp_path / "dropped") as catalog:
        for step in steps:
            catalog.drop(step)
        assert list(catalog.path.iterdir()) == []


def test_restore_does_not_wait_for_readers(library, tmp_path):
    library.backup(tmp_path / "backup")
    reader = iter(library)
    next(reader)
    library.delete("m1")
    Library.restore(library.path, tmp_path / "backup", replace=True).close()
    assert len(list(reader)) == 47
    assert len(library) == 48


@pytest.mark.parametrize(
    "corrupt_file",
    [
        lambda path: os.truncate(path, path.stat().st_size // 2),
        lambda path: path.write_text("not a database, though long enough to be taken for one" * 9),
        lambda path: path.write_bytes(path.read_bytes().replace(b"CCCCCCl", b"CCCCCBr")),
        lambda path: path.write_bytes(path.read_bytes().replace(b'{"batch"', b'["batch"')),
        lambda path: path.unlink(),
    ],
)
def test_restore_rejects_corrupt_backup_and_preserves_library(library, tmp_path, corrupt_file):
    library.backup(tmp_path / "backup")
    corrupt_file(tmp_path / "backup")
    with pytest.raises(InvalidInputError, match=r"not a valid backup|no file"):
        Library.restore(library.path, tmp_path / "backup", replace=True)
    assert len(library) == 48


def test_backup_does_not_overwrite_other_files(library, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for target in tmp_path / "notes", library.path / "library.sqlite", tmp_path:
        with pytest.raises(ConflictError, match="not a backup"):
            library.backup(target)
    with pytest.raises(InvalidInputError, match="no directory"):
        library.backup(tmp_path / "absent" / "backup")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("statement", "expected_error"),
    [
        ("DELETE FROM compounds WHERE id = 'm1'", "48 compounds are recorded, 47 stored"),
        ("UPDATE compounds SET smiles = 'N' WHERE id = 'm1'", "1 compounds do not match their"),
    ],
)
def test_check_reports_modified_database(library, statement, expected_error):
    with closing(sqlite3.connect(library.path / "library.sqlite")) as connection, connection:
        connection.execute(statement)
    assert expected_error in library.check().faults[0]


def test_corrupt_database_raises_and_can_be_restored(library, tmp_path):
    library.backup(tmp_path / "backup")
    library.close()
    (library.path / "library.sqlite").write_bytes(b"x" * 9000)
    with pytest.raises(StorageError, match="restore it from a backup"):
        library.search("CCO")
    Library.restore(library.path, tmp_path / "backup", replace=True).close()
    assert len(library) == 48
