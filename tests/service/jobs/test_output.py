import json
import os

import pytest

from congener import Catalog, Library, NotFoundError
from congener.formats.spool import RejectSpool
from congener_service.jobs.history import JobHistory
from congener_service.jobs.output import OutputDirectory
from congener_service.settings import Settings
from tests.support.jobs import run_jobs_inline
from tests.support.servers import add_drugs, get_problem_detail, upload_files, wait_for_job

SECRET = "confidential-7"
TABLE = f"id,smiles\ngood,CCO\n{SECRET},C(\n"


def find_files_with_secret(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() and "sqlite" not in path.name]
    return [path for path in paths if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("interface", ["http", "catalog", "library"])
@run_jobs_inline()
def test_drop_deletes_rejected_rows(client, server_data_directory, interface):
    job = wait_for_job(client, upload_files(client, "dropped", ("a.csv", TABLE)).json())
    url = f"/v1/jobs/{job['id']}"
    assert [reject["id"] for reject in job["report"]["rejects"]] == [SECRET]
    assert SECRET in client.get(f"{url}/rejects").text

    if interface == "http":
        client.delete("/v1/libraries/dropped")
    elif interface == "catalog":
        with Catalog(server_data_directory) as catalog:
            catalog.drop("dropped")
    else:
        Library.open(server_data_directory / "dropped").drop()
    assert not find_files_with_secret(server_data_directory)
    assert not (server_data_directory / "dropped").exists()

    assert client.put("/v1/libraries/dropped").status_code == 201
    assert "dropped" in get_problem_detail(client.get(f"{url}/rejects"), 404)
    for method in "GET", "DELETE":
        report = client.request(method, url).json()["report"]
        assert (report["rejected"], report["rejects"]) == (1, [])
    client.delete("/v1/libraries/dropped")


@run_jobs_inline()
def test_failed_first_load_keeps_rejects_until_its_name_is_dropped(client, server_data_directory):
    file = "a.csv", f"id,smiles\n{SECRET},C(\n"
    job = wait_for_job(
        client, upload_files(client, "failed", file, structure_column="smiles").json()
    )
    url = f"/v1/jobs/{job['id']}/rejects"
    assert job["state"] == "failed"
    assert client.get("/v1/libraries/failed").status_code == 404
    assert SECRET in client.get(url).text
    assert client.put("/v1/libraries/failed").status_code == 201
    client.delete("/v1/libraries/failed")
    assert client.get(url).status_code == 404
    assert not find_files_with_secret(server_data_directory)


@run_jobs_inline()
def test_drop_deletes_error_that_quotes_an_id(client, server_data_directory):
    client.put("/v1/libraries/quoted")
    client.put(f"/v1/libraries/quoted/compounds/{SECRET}", json={"smiles": "CCO"})
    job = wait_for_job(client, upload_files(client, "quoted", ("a.smi", f"CCN {SECRET}")).json())
    assert SECRET in job["error"]
    assert SECRET in get_problem_detail(client.get(f"/v1/jobs/{job['id']}/result"), 409)
    client.delete("/v1/libraries/quoted")
    assert "dropped" in client.get(f"/v1/jobs/{job['id']}").json()["error"]
    assert not find_files_with_secret(server_data_directory)


def test_load_that_ends_after_a_drop_stores_no_rejects(tmp_path):
    add_drugs(tmp_path)
    directory = OutputDirectory(tmp_path / "drugs", "1" * 24)
    directory.create_directory()
    with Catalog(tmp_path) as catalog:
        catalog.drop("drugs")
        catalog.create("drugs")
    with RejectSpool() as rejects, pytest.raises(FileNotFoundError):
        directory.write_rejects(rejects)


def write_old_job(data_directory, job_id, library):
    """Write a finished job as release 0.2.0 did, and return the path of its record."""
    directory = data_directory / ".service" / "jobs" / job_id
    directory.mkdir(parents=True)
    reject = {"file": "a.csv", "row": 2, "id": SECRET, "text": "C(", "reason": "invalid"}
    layout = {"file": "a.csv", "format": "csv", "structure_column": "smiles", "id_column": "id"}
    report = {"rows": 1, "rejected": 1, "rejects": [reject], "files": [layout | {"fields": []}]}
    job = {"id": job_id, "library": library, "state": "done", "report": report}
    (directory / "job.json").write_text(json.dumps(job))
    (directory / "rejects.csv").write_text(f"id,structure\n{SECRET},C(\n")
    return directory / "job.json"


def test_old_jobs_are_migrated_and_their_rejects_expire(tmp_path):
    add_drugs(tmp_path)
    live_id, dropped_id = "1" * 24, "2" * 24
    record_path = write_old_job(tmp_path, live_id, "drugs")
    write_old_job(tmp_path, dropped_id, "dropped")
    jobs = JobHistory(Settings(data=tmp_path))
    jobs.delete_expired_jobs()
    assert not find_files_with_secret(tmp_path / ".service")
    assert jobs.get_job(live_id).report.rejects[0].id == SECRET
    assert SECRET in jobs.get_rejects_path(live_id).read_text()
    assert jobs.get_job(dropped_id).report.rejects == []
    with pytest.raises(NotFoundError):
        jobs.get_rejects_path(dropped_id)

    with Catalog(tmp_path) as catalog:
        catalog.rename("drugs", "renamed")
    assert [(job.kind, job.library) for job in jobs.list_jobs("renamed")] == [("load", "renamed")]
    assert SECRET in jobs.get_rejects_path(live_id).read_text()

    os.utime(record_path, (0, 0))
    jobs.delete_expired_jobs()
    assert not find_files_with_secret(tmp_path)
    with Catalog(tmp_path) as catalog:
        assert len(catalog.open("renamed")) == 6
