import threading
from types import SimpleNamespace

import pytest

from congener import Catalog, StorageError
from congener_service.api.build_progress import BuildProgressTracker
from congener_service.api.column_builds import ColumnBuilder
from tests.support.servers import run_server_thread, wait_until


@pytest.mark.parametrize("shards", [None, 2])
def test_request_starts_background_build_that_shows_as_preparing(tmp_path, monkeypatch, shards):
    compounds = [{"id": f"C{i}", "smiles": "C" * (i % 9 + 1) + "O"} for i in range(2_400)]
    with Catalog(tmp_path) as catalog:
        catalog.load("chains", compounds, shards=shards)
    resume_event, report_progress = threading.Event(), BuildProgressTracker.report_progress

    def report_and_block(self, stage, fraction):
        report_progress(self, stage, fraction)
        resume_event.wait(60)

    monkeypatch.setattr(BuildProgressTracker, "report_progress", report_and_block)
    with run_server_thread(tmp_path) as client:

        def search_chains():
            request = {"smiles": "CCO", "k": 1, "properties": {"logp": {"min": 0}}}
            return client.post("/v1/libraries/chains/search", json=request).json()["hits"]

        def get_progress():
            return client.get("/v1/libraries/chains").json()["preparing"]

        try:
            hits = search_chains()
            assert [hit["smiles"] for hit in hits] == ["CCCO"]
            assert "logp" in wait_until(get_progress)["stage"]
            assert search_chains() == hits
        finally:
            resume_event.set()
        wait_until(lambda: len(list(tmp_path.rglob("*.logp.npy"))) == (shards or 1))
        wait_until(lambda: get_progress() is None)
        assert search_chains() == hits


def test_builds_run_once_in_order_and_stop_on_shutdown(tmp_path):
    tracker, builds = BuildProgressTracker(tmp_path), []

    def record_build(names):
        builds.extend(names)
        if names == ["qed"]:
            raise StorageError("the library is corrupt")
        if names == ["pains"]:
            wait_until(lambda: tracker.report_progress("computing pains", 0.5))

    catalog = SimpleNamespace(open=lambda _: SimpleNamespace(precompute=record_build))
    builder = ColumnBuilder(catalog, tracker, tmp_path / "build.lock")
    builder.schedule_builds("a,b", ["logp"])
    builder.schedule_builds("a", ["logp", "qed", "nih"])
    builder.start_thread()
    wait_until(lambda: "nih" in builds)
    builder.schedule_builds("a", ["qed", "logp", "pains", "brenk"])
    wait_until(lambda: tracker.get_progress("a"))
    tracker.cancel_builds()
    builder.stop_thread()
    wait_until(lambda: tracker.get_progress("a") is None)
    assert builds == ["logp", "logp", "qed", "nih", "logp", "pains"]
