import json
import operator
from contextlib import closing

import distributed
import pytest
from fastapi.testclient import TestClient

import congener
from congener.search import similarity
from congener.sharding import executors
from congener_service.api.app import create_app
from congener_service.cli import main
from congener_service.settings import Settings
from tests.sharding.sample_compounds import OPTIONS, SMILES, collect_search_results
from tests.support.local_cluster import run_local_cluster


def test_cluster_matches_unsharded_library_until_last_worker_exits(
    loaded_catalog, tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr(similarity, "_SHARDED_BATCH_SIZE", 20)
    monkeypatch.setattr(executors, "_NO_WORKER_TIMEOUT_SECONDS", 0.5)
    unsharded = loaded_catalog.catalog.open("whole")
    with run_local_cluster(worker_count=2) as (address, workers):
        common_options = ["--data", str(tmp_path), "--scheduler", address]
        assert (
            main.run_command(
                [
                    "load",
                    "split",
                    str(loaded_catalog.file),
                    "--shards",
                    "3",
                    "--json",
                    *common_options,
                ]
            )
            == 0
        )
        assert json.loads(capfd.readouterr().out) == loaded_catalog.reports[0].model_dump(
            mode="json"
        )
        assert (
            main.run_command(
                ["search", "split", "CCCCCCO", "-k", "1", "--format", "json", *common_options]
            )
            == 0
        )
        assert json.loads(capfd.readouterr().out)["hits"][0]["id"] == "N600"

        with congener.Catalog(tmp_path, scheduler=address) as catalog:
            sharded = catalog.open("split")
            for options in OPTIONS:
                assert collect_search_results(sharded, options) == collect_search_results(
                    unsharded, options
                )
            with pytest.raises(congener.InvalidInputError, match=r"C\("):
                sharded.search("CCO", contains="C(")

            assert sharded.cluster(0.4) == unsharded.cluster(0.4)
            assert sharded.split(0.4) == unsharded.split(0.4)
            picks = [library.pick(30).to_pandas() for library in (sharded, unsharded)]
            assert picks[0].drop(columns="library").equals(picks[1].drop(columns="library"))

            def generate_queries_and_kill_worker():
                yield from SMILES[:200]
                workers[0].kill()
                yield from SMILES[200:]

            results = sharded.search_many(generate_queries_and_kill_worker())
            for actual, expected in zip(results, unsharded.search_many(SMILES), strict=True):
                assert [(hit.id, hit.score) for hit in actual.hits] == [
                    (hit.id, hit.score) for hit in expected.hits
                ]

        app = create_app(Settings(data=tmp_path, scheduler=address, no_auth=True))
        with TestClient(app, base_url="http://localhost") as client:
            route, query = "/v1/libraries/split", {"smiles": "CCCCCCO"}
            assert client.post(f"{route}/search", json=query).json()["hits"][0]["id"] == "N600"
            assert client.delete(f"{route}/compounds/N600").status_code == 409
            workers[1].kill()
            response = client.post(f"{route}/search", json=query)
            assert (response.status_code, "hits" in response.json()) == (503, False)


def test_unreachable_scheduler_raises_unavailable_error(loaded_catalog, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with run_local_cluster(worker_count=0) as (address, _):
        pass
    with (
        congener.Catalog(loaded_catalog.catalog.path, scheduler=address) as catalog,
        pytest.raises(congener.UnavailableError, match="scheduler"),
    ):
        catalog.open("split").search("CCO")


def test_task_pool_recovers_shared_value_and_propagates_callback_error():
    def raise_error():
        raise KeyError

    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    options |= {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        closing(executors.DaskExecutor(cluster.scheduler_address)) as executor,
    ):
        pool = executor.create_task_pool(10, thread_count=1)
        cluster.sync(cluster.workers[0].close)
        cluster.scale(2)
        assert list(pool.map_tasks(operator.add, zip(range(6)))) == list(range(10, 16))
        with pytest.raises(KeyError):
            list(pool.map_tasks(operator.add, [(1,)], raise_error))
