import threading
from concurrent.futures import ThreadPoolExecutor

from congener_service.api.build_progress import BuildProgressTracker
from tests.support.servers import ASPIRIN, add_drugs, run_server_thread, wait_until


def test_property_build_reports_progress_and_blocks_only_dependent_searches(tmp_path, monkeypatch):
    add_drugs(tmp_path)
    add_drugs(tmp_path, "other")
    resume_event, report_progress = threading.Event(), BuildProgressTracker.report_progress

    def report_and_block(self, stage, fraction):
        report_progress(self, stage, fraction)
        resume_event.wait(60)

    monkeypatch.setattr(BuildProgressTracker, "report_progress", report_and_block)
    # So that a search waits for the build, and the build reports progress.
    monkeypatch.setattr("congener.search.filters._MAX_CANDIDATE_EVALUATIONS", 0)
    monkeypatch.setattr("congener.search.property_columns.CHUNK_ROWS", 1)
    with run_server_thread(tmp_path) as client, ThreadPoolExecutor(50) as pool:

        def post_search(name, **options):
            return client.post(f"/v1/libraries/{name}/search", json={"smiles": ASPIRIN, **options})

        def get_progress(name):
            return client.get(f"/v1/libraries/{name}").json()["preparing"]

        futures = [
            pool.submit(post_search, "drugs", properties={"logp": {"max": 1.2}}) for _ in range(50)
        ]
        try:
            assert "computing" in wait_until(lambda: get_progress("drugs"))["stage"]
            assert get_progress("other") is None
            assert post_search("drugs").status_code == post_search("other").status_code == 200
            assert not any(future.done() for future in futures)
        finally:
            resume_event.set()
        assert {future.result().json()["hits"][0]["id"] for future in futures} == {"salicylic"}
        wait_until(lambda: get_progress("drugs") is None)
