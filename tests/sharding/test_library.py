import shutil
import sqlite3
from contextlib import closing

import psutil
import pytest

import congener
from congener.sharding.manifest import ShardManifest
from tests.sharding.sample_compounds import OPTIONS, QUERIES, collect_search_results


def test_sharded_load_report_equals_unsharded_report(loaded_catalog):
    unsharded, sharded = (report.model_dump() for report in loaded_catalog.reports)
    assert unsharded == sharded
    assert min(sharded["unchanged"], sharded["rejected"]) > 0


@pytest.mark.parametrize("options", OPTIONS)
def test_sharded_hits_equal_unsharded_hits(loaded_catalog, options):
    assert collect_search_results(
        loaded_catalog.catalog.open("split"), options
    ) == collect_search_results(loaded_catalog.catalog.open("whole"), options)


def test_shards_store_same_compounds_in_load_order(loaded_catalog):
    unsharded, sharded = loaded_catalog.catalog.open("whole"), loaded_catalog.catalog.open("split")
    assert "".join(sharded.export()) == "".join(unsharded.export())
    assert sharded.get("N7") == unsharded.get("N7") != []
    assert sharded.search(id="N7", k=1).hits[0].score == 1
    assert (sharded.info().compounds, sharded.info().shards) == (len(unsharded), 3)
    assert sharded.check() == ([], [])


def test_group_searches_sharded_and_unsharded_libraries(loaded_catalog):
    hits = loaded_catalog.catalog.open_libraries("split,whole").search("CCCCCCO", k=12).hits
    separate_hits = [
        loaded_catalog.catalog.open(name).search("CCCCCCO", k=12).hits
        for name in ("split", "whole")
    ]
    assert hits == sorted(separate_hits[0] + separate_hits[1], key=lambda hit: -hit.score)[:12]


def test_shard_is_read_only_library_without_write_ahead_log(loaded_catalog):
    directory = loaded_catalog.catalog.path / "split"
    shard = ShardManifest.from_directory(directory).get_shard_directories(directory)[0]
    with closing(sqlite3.connect(shard / "library.sqlite")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)
    with congener.Library.open(shard) as library:
        assert library.search(QUERIES[0]).hits
        with pytest.raises(congener.ConflictError, match="read-only"):
            library.add(["CCO"])


def test_edit_is_rejected_with_reload_command(loaded_catalog):
    sharded = loaded_catalog.catalog.open("split")
    for edit in (
        lambda: sharded.add(["CCO"]),
        lambda: sharded.delete("N7"),
        lambda: loaded_catalog.catalog.load("split", ["CCO"]),
    ):
        with pytest.raises(congener.ConflictError, match="reload all of it with `mode=sync`"):
            edit()
    with pytest.raises(congener.ConflictError, match="not sharded"):
        loaded_catalog.catalog.load_sharded("whole", ["CCO"], shards=2)
    with pytest.raises(congener.ConflictError, match="exists already"):
        loaded_catalog.catalog.create("split")


def test_reload_commits_atomically(tmp_path):
    with congener.Catalog(tmp_path) as catalog:
        catalog.load_sharded("big", [("old", "CCO")], shards=2)
        library, visible_ids = catalog.open("big"), set()

        def record_visible_ids(*_):
            visible_ids.add(tuple(hit.id for hit in library.search("CCO").hits))

        with pytest.raises(congener.InvalidInputError, match="no readable structure: row 1"):
            catalog.load_sharded(
                "big", [("bad", "C(")], shards=1, progress=record_visible_ids, force=True
            )
        report = catalog.load_sharded(
            "big", [("a", "CCO"), ("b", "OCC")], shards=2, progress=record_visible_ids, force=True
        )
        assert (visible_ids, report.removed) == ({("old",)}, 1)
        assert [hit.id for hit in library.search("CCO").hits] == ["a", "b"]
        catalog.drop("big")
        assert (catalog.list_names(), list(tmp_path.iterdir())) == ([], [])


def test_missing_shard_raises_instead_of_returning_partial_result(loaded_catalog, tmp_path):
    directory = shutil.copytree(loaded_catalog.catalog.path / "split", tmp_path / "split")
    shutil.rmtree(ShardManifest.from_directory(directory).get_shard_directories(directory)[1])
    library = congener.Catalog(tmp_path).open("split")
    with pytest.raises(congener.UnavailableError, match="shard of 'split' is missing"):
        library.search_many(QUERIES)
    assert library.check().faults[0].startswith("shard 1")


def test_drop_unmaps_shards(tmp_path):
    def list_mapped_files():
        return [
            mapping for mapping in psutil.Process().memory_maps() if str(tmp_path) in mapping.path
        ]

    with congener.Catalog(tmp_path) as catalog:
        catalog.load_sharded("big", [(str(n), "C" * (1 + n % 40)) for n in range(400)], shards=1)
        assert catalog.open("big").search("CCC").hits
        assert list_mapped_files()
        catalog.drop("big")
        assert not list_mapped_files()


def test_closing_catalog_unmaps_shards(tmp_path):
    with congener.Catalog(tmp_path) as catalog:
        catalog.load_sharded("big", [(str(n), "C" * (1 + n % 40)) for n in range(400)], shards=1)
        assert catalog.open("big").search("CCC").hits
    process = psutil.Process()
    paths = [file.path for file in [*process.memory_maps(), *process.open_files()]]
    assert not [path for path in paths if str(tmp_path) in path]
