import json
import os
import pickle
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import congener
from congener.library.export import write_results
from congener.storage import deferred_reads, id_column
from congener.storage.deferred_reads import complete_deferred_reads
from tests.support.servers import wait_until

QUERIES = ["CCCO", "Oc1ccccc1C(=O)O", "CC(N)C(=O)O", "[He]", "C1"]
ALANINES = [("D-é", "C[C@@H](N)C(=O)O"), ("salt", "CC(N)C(=O)O.Cl"), ("racemate", "CC(N)C(=O)O")]


@pytest.fixture
def library(make_library, molecules, monkeypatch):
    """A segment that has an id column and deleted rows, and a small one that has neither."""
    monkeypatch.setattr(id_column, "MIN_ID_COLUMN_ROWS", 128)
    monkeypatch.setattr(deferred_reads, "_TIMEOUT_SECONDS", 3600)
    complete_deferred_reads()
    library = make_library([])
    rows = [{"id": id, "smiles": smiles, "stock": id} for id, smiles, _ in molecules[:150]]
    library.load([*rows, {"id": "broken", "smiles": "C1"}, {"id": "é", "smiles": "CCCCO"}])
    library.delete(rows[3]["id"])
    library.add(ALANINES)
    yield library
    complete_deferred_reads()


def can_truncate_log(library):
    with closing(sqlite3.connect(library.path / "library.sqlite", timeout=0)) as connection:
        return connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0


@pytest.mark.parametrize("options", [{"k": 1}, {"k": 100}, {"threshold": 0.1, "contains": ["O"]}])
def test_arrays_and_hits_equal_those_read_at_once(library, monkeypatch, options):
    results = [*library.search_many(QUERIES, **options), library.search(QUERIES[0], **options)]
    arrays = [(result.ids.tolist(), result.scores.tolist()) for result in results]
    monkeypatch.setattr(id_column, "MIN_ID_COLUMN_ROWS", 10**9)
    expected = [*library.search_many(QUERIES, **options), library.search(QUERIES[0], **options)]
    assert arrays == [([h.id for h in r.hits], [h.score for h in r.hits]) for r in expected]
    assert arrays == [(result.ids.tolist(), result.scores.tolist()) for result in expected]
    assert [result.to_dict() for result in results] == [result.to_dict() for result in expected]
    assert expected[2].ids[0] == "racemate"


def test_ids_and_scores_read_no_row(library, monkeypatch):
    monkeypatch.setattr(id_column, "read_rows", None)
    monkeypatch.setattr("congener.search.searcher.read_rows", None)
    result = library.search("CCCCCO", k=1)
    assert result.to_dict(["id", "score"])["hits"] == [{"id": "é", "score": result.scores[0]}]


@pytest.mark.parametrize("change", ["update", "delete", "drop"])
def test_hits_are_those_of_the_version_that_was_searched(library, change):
    expected, result = library.search("CCCO", k=30).to_dict(), library.search("CCCO", k=30)
    ids = [hit["id"] for hit in expected["hits"]]
    if change == "update":
        library.add([{"id": id, "fields": {"stock": "none"}} for id in ids], "update")
    else:
        library.delete(*ids) if change == "delete" else library.drop()
    assert result.ids.tolist() == ids
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict() == expected


def test_column_of_a_later_version_loses_no_id(library):
    result = library.search("CCCCCO", k=1)
    library.delete("é")
    [column_path] = library.path.glob("segments/*.ids.npy")
    os.utime(column_path)
    column_path.unlink()
    with congener.Library.open(library.path) as other:
        other._get_state().store.build_id_columns()
        assert (column_path.exists(), result.ids.tolist()) == (True, ["é"])


@pytest.mark.parametrize("trigger", ["read", "garbage", "timeout", "fork", "later queries"])
def test_transaction_ends(library, monkeypatch, trigger):
    library.add([("new", "CCN")])
    if trigger == "timeout":
        monkeypatch.setattr(deferred_reads, "_TIMEOUT_SECONDS", 0.01)
    result = library.search("CCCCCO", k=1)
    assert trigger == "timeout" or not can_truncate_log(library)
    if trigger == "read":
        assert result.hits[0].id == "é"
    elif trigger == "garbage":
        del result
    elif trigger == "fork":
        if not (child_id := os.fork()):
            try:
                os._exit(result.hits != library.search("CCCCCO", k=1).hits)
            finally:
                os._exit(2)
        assert os.waitpid(child_id, 0)[1] == 0
    elif trigger == "later queries":
        assert all(library.search("CCCCCO").hits for _ in range(deferred_reads._MAX_OPEN_GROUPS))
    wait_until(lambda: can_truncate_log(library))


def test_other_threads_read_hits_during_a_batch(library):
    expected = [result.to_dict() for result in library.search_many(QUERIES)] * 30
    with ThreadPoolExecutor(3) as executor:
        results = library.search_each(QUERIES * 30)
        assert list(executor.map(congener.SearchResult.to_dict, results)) == expected


def test_corrupt_row_is_an_error_on_each_access(library):
    with closing(sqlite3.connect(library.path / "library.sqlite")) as connection, connection:
        connection.execute("UPDATE compounds SET smiles = 'CCCCN' WHERE id = 'é'")
    result = library.search("CCCCCO", k=1)
    for _ in range(2):
        with pytest.raises(congener.StorageError, match="checksum"):
            _ = result.hits


def test_prefetch_keeps_to_its_memory_budget(library):
    byte_count = library.prefetch_pages(10**9)
    assert byte_count > max(path.stat().st_size for path in library.path.glob("segments/*"))
    assert library.prefetch_pages(byte_count - 1) == 0


def test_json_in_blocks_equals_the_dictionary(library):
    results = library.search_many(QUERIES, k=150)
    assert results[0].hit_count > 64
    text = "".join(write_results(results, [], "json", library.limits))
    assert json.loads(text) == results.to_dict()
