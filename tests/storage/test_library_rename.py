import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from congener import Catalog, ConflictError, InvalidInputError, NotFoundError
from congener.storage import library_rename
from congener.storage.data_directory import DataDirectory
from congener.storage.library_id import assign_library_id
from congener.storage.library_scope import LibraryScope, use_library_scope

ROWS = [("a", "CCO"), ("b", "CCN")]


@pytest.fixture
def catalog(tmp_path):
    with Catalog(tmp_path / "data") as catalog:
        yield catalog


@pytest.fixture(params=[None, 2], ids=["unsharded", "sharded"])
def library_id(request, catalog):
    """The id of the library `old`."""
    catalog.load("old", ROWS, shards=request.param)
    return assign_library_id(catalog.path / "old")


@pytest.fixture
def kill_states(catalog, tmp_path, monkeypatch):
    """Return a function that calls `action`, and returns the data directory at each fsync."""

    def record_states(action):
        directories = []

        def copy_state(_):
            directories.append(shutil.copytree(catalog.path, tmp_path / str(len(directories))))

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", copy_state)
            action()
        return directories

    return record_states


def list_ids(catalog, name):
    return [compound.id for compound in catalog.open(name)]


def find_names(data_path, library_id):
    return DataDirectory(data_path).find_names({library_id})


def test_killed_rename_leaves_one_complete_library_with_its_id(catalog, library_id, kill_states):
    observed_names = set()
    for directory in kill_states(lambda: catalog.rename("old", "new")):
        with Catalog(directory) as recovered:
            [name] = recovered.list_names()
            assert (list_ids(recovered, name), recovered.open(name).check().faults) == (
                ["a", "b"],
                [],
            )
            assert find_names(directory, library_id) == [name]
            observed_names.add(name)
    assert observed_names == {"old", "new"}
    catalog.create("old")
    assert find_names(catalog.path, library_id) == ["new"]


@pytest.mark.parametrize("shards", [None, 1])
def test_library_created_after_killed_drop_has_no_id(catalog, library_id, kill_states, shards):
    for directory in [*kill_states(lambda: catalog.drop("old"))[:1], catalog.path]:
        with Catalog(directory) as recovered:
            assert recovered.list_names() == []
            recovered.load("old", ROWS, shards=shards)
            assert find_names(directory, library_id) == []


def test_id_is_not_inherited_by_copies_or_after_drop_by_earlier_release(catalog):
    catalog.create("old").backup(catalog.path / "backup")
    library_id = assign_library_id(catalog.path / "old")
    catalog.copy("old", "copied")
    catalog.restore("restored", catalog.path / "backup")
    catalog.restore("old", catalog.path / "backup", replace=True)
    shutil.copytree(catalog.path / "old", catalog.path / "duplicated")
    assert find_names(catalog.path, library_id) == ["old"]
    (catalog.path / "old" / "create.lock").unlink()
    (catalog.path / "old" / "create.lock").touch()
    assert find_names(catalog.path, library_id) == []


def test_open_handle_cannot_leave_its_scope_when_name_is_reused(catalog, library_id):
    library = catalog.open("old")
    catalog.rename("old", "new")
    catalog.load("old", ROWS, shards=catalog.open("new").info().shards)
    with use_library_scope(LibraryScope(catalog.path, frozenset({library_id}))):
        assert catalog.list_names() == ["new"]
        with pytest.raises(NotFoundError):
            library.search("CCO")


def test_swapped_names_keep_edits_and_unfinished_readers(catalog):
    with Catalog(catalog.path) as server:
        server.create("live").add(ROWS)
        server.create("next").add([("c", "CCC")])
        reader = iter(server.open("live"))
        assert next(reader).id == "a"
        catalog.rename("live", "previous")
        catalog.rename("next", "live")
        server.open("previous").add([("d", "CCCl")])
        server.open("live").add([("e", "CCBr")])
        assert [compound.id for compound in reader] == ["b"]
    assert (list_ids(catalog, "previous"), list_ids(catalog, "live")) == (
        ["a", "b", "d"],
        ["c", "e"],
    )


def test_rename_waits_for_load_until_timeout(catalog, monkeypatch):
    has_started, may_finish = Event(), Event()

    def block_load(*_):
        has_started.set()
        may_finish.wait(60)

    with ThreadPoolExecutor(1) as executor:
        load = executor.submit(catalog.load, "old", ROWS, progress=block_load)
        has_started.wait(60)
        with monkeypatch.context() as patch:
            patch.setattr(library_rename, "_LOAD_TIMEOUT_SECONDS", 0)
            with pytest.raises(ConflictError, match="being loaded"):
                catalog.rename("old", "new")
        catalog.rename("old", "new", progress=lambda *_: may_finish.set())
    assert (load.result().added, list_ids(catalog, "new")) == (2, ["a", "b"])
    assert catalog.list_names() == ["new"]


def test_rename_replaces_only_files_of_failed_load(catalog):
    catalog.create("old").add(ROWS)
    catalog.create("other")
    (catalog.path / "notes").mkdir()
    (catalog.path / "notes" / "todo.txt").write_text("keep")
    (catalog.path / "failed" / "job-rejects" / "1").mkdir(parents=True)
    for name, error_type in {
        "old": ConflictError,
        "other": ConflictError,
        "notes": ConflictError,
        "a/b": InvalidInputError,
    }.items():
        with pytest.raises(error_type, match=name):
            catalog.rename("old", name)
    assert (catalog.path / "notes" / "todo.txt").read_text() == "keep"
    assert catalog.rename("old", "failed").search("CCO").hits[0].library == "failed"
    with pytest.raises(NotFoundError):
        catalog.rename("old", "new")
