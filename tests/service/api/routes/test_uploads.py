import csv
import gzip
import io
from contextlib import suppress

import httpx
import psutil

from congener.runtime.filesystem import acquire_lock
from tests.support.jobs import run_jobs_inline
from tests.support.servers import (
    get_problem_detail,
    open_raw_request,
    upload_files,
    wait_for_job,
    wait_until,
)

TABLE = "Code,Mol,Other,Note\nA-1,CCO,CCCl,fine\nA-2,C(,CCBr,=bad\n"


def test_multiple_files_load_as_one_job_with_report_and_rejects(client, server_data_directory):
    files = ("vendor.csv.gz", gzip.compress(TABLE.encode())), ("../../more.csv", "Mol\nCCN\n")
    options = {"structure-column": "Mol", "fingerprint": "morgan3", "id_column": ""}
    response = upload_files(client, "vendor", *files, **options)
    assert response.status_code == 202
    assert response.headers["location"] == f"/v1/jobs/{response.json()['id']}"
    job = wait_for_job(client, response.json())
    report = job["report"]
    assert (job["state"], job["progress"]) == ("done", 1)
    assert (report["rows"], report["added"], report["rejected"]) == (3, 2, 1)
    assert [layout["file"] for layout in report["files"]] == ["vendor.csv.gz", "more.csv"]
    assert client.get("/v1/libraries/vendor").json()["fingerprint"] == "morgan3"

    [reject] = csv.DictReader(io.StringIO(client.get(f"/v1/jobs/{job['id']}/rejects").text))
    assert (reject["id"], reject["structure"], reject["Note"]) == ("A-2", "C(", "'=bad")
    for_excel = client.get(f"/v1/jobs/{job['id']}/rejects?format=csv-bom")
    assert for_excel.content.startswith(b"\xef\xbb\xbfid,")
    assert client.delete(f"/v1/jobs/{job['id']}").json() == job
    assert not list(server_data_directory.rglob("more.csv"))


@run_jobs_inline()
def test_failed_first_load_reports_error_and_creates_no_library(client):
    job = wait_for_job(
        client, upload_files(client, "junk", ("a.gz", gzip.compress(b"CCO a\n")[:-9])).json()
    )
    assert job["state"] == "failed"
    assert job["error"].startswith("a.gz: ")
    assert client.get("/v1/libraries/junk").status_code == 404


@run_jobs_inline()
def test_all_skipped_rows_are_downloadable(client):
    file = "a.smi", "CC(=O)Nc1ccc(O)cc1 known\nCCN new\n"
    job = wait_for_job(client, upload_files(client, "skips", file, skip_known="drugs").json())
    [skip] = job["report"]["skips"]
    assert (skip["id"], skip["matched_id"]) == ("known", "paracetamol")
    assert client.get(f"/v1/jobs/{job['id']}/skips").json() == skip


def test_dry_run_returns_preview_and_stores_nothing(client, server_data_directory):
    job_directories = set(server_data_directory.glob(".service/jobs/*"))
    preview = upload_files(
        client, "dry", ("a.csv", TABLE), dry_run="true", structure_column="Other"
    ).json()
    assert (preview["layout"]["structure_column"], preview["layout"]["id_column"]) == (
        "Other",
        "Code",
    )
    assert [row["smiles"] for row in preview["rows"]] == ["CCCl", "CCBr"]
    assert preview["report"] is None
    assert client.get("/v1/libraries/dry").status_code == 404
    assert set(server_data_directory.glob(".service/jobs/*")) == job_directories


def test_dry_run_with_a_mode_reports_the_changes(client):
    file = "a.csv", "id,smiles\naspirin,CCO\nnew,CCN\nparacetamol,CC(=O)Nc1ccc(O)cc1\n"
    report = upload_files(client, "drugs", file, dry_run="true", mode="sync").json()["report"]
    counts = [report[key] for key in ("added", "changed", "unchanged", "removed")]
    assert counts == [2, 1, 1, 5]
    assert "force" in report["refusal"]
    assert client.get("/v1/libraries/drugs").json()["compounds"] == 6

    report = upload_files(client, "absent", file, dry_run="true", mode="add").json()["report"]
    assert (report["added"], report["refusal"]) == (3, None)
    assert client.get("/v1/libraries/absent").status_code == 404


def test_dry_run_stops_when_its_client_disconnects(client, server_data_directory):
    def list_lock_waiters():
        processes = []
        for process in psutil.Process().children():
            with suppress(psutil.Error):
                if any("/drugs/" in file.path for file in process.open_files()):
                    processes.append(process)
        return processes

    url, form = "/v1/libraries/drugs/loads", {"dry_run": "true", "mode": "sync"}
    request = httpx.Request("POST", url, files={"file": ("a.smi", "CCN new")}, data=form)
    head = f"POST {url} HTTP/1.1" + "".join(
        f"\r\n{name}: {request.headers[name]}" for name in ("Content-Type", "Content-Length")
    )
    job_directories = set(server_data_directory.glob(".service/jobs/*"))
    with acquire_lock(
        server_data_directory / "drugs" / "load.lock"
    ):  # the dry run waits for this lock
        with open_raw_request(client, head) as stream:
            stream.sendall(request.read())
            [process] = wait_until(list_lock_waiters)
        wait_until(lambda: not process.is_running())
        wait_until(lambda: set(server_data_directory.glob(".service/jobs/*")) == job_directories)


@run_jobs_inline()
def test_upload_reloads_a_sharded_library_with_mode_sync(client, server_data_directory):
    wait_for_job(
        client, upload_files(client, "sharded", ("a.smi", "CCO a\nCCN b"), shards=2).json()
    )
    file = "a.csv", "id,smiles\na,CCO\nb,CCN\nc,CCC\nd,C(\n"
    job = wait_for_job(client, upload_files(client, "sharded", file, mode="sync").json())
    assert [reject["id"] for reject in job["report"]["rejects"]] == ["d"]
    library = client.get("/v1/libraries/sharded").json()
    assert (library["compounds"], library["shards"]) == (3, 2)
    client.delete("/v1/libraries/sharded")
    assert not (server_data_directory / "sharded").exists()


def test_invalid_upload_is_rejected_and_leaves_no_job_directory(client, server_data_directory):
    job_directories = set(server_data_directory.glob(".service/jobs/*"))
    file, loads = ("a.smi", "CCO a"), "/v1/libraries/a/loads"
    multipart = {"Content-Type": "multipart/form-data; boundary=b"}
    truncated_body = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nCCO'
    for response, status, cause in [
        (upload_files(client, "a", file, mode="merge"), 422, "mode"),
        (upload_files(client, "a", file, color="red"), 422, "unknown option 'color'"),
        (upload_files(client, "a", file, mode=["add", "sync"]), 422, "repeated form field 'mode'"),
        (upload_files(client, "a", file, fingerprint="ecfp"), 422, "ecfp"),
        (upload_files(client, "a", file, mode="x" * 100_000), 422, "too long"),
        (upload_files(client, "A!", file), 422, "cannot name a library"),
        (upload_files(client, "drugs", file, fingerprint="torsion"), 409, "cannot change"),
        (client.post(f"{loads}?mode=sync", files={"file": file}), 422, "form fields"),
        (client.post(loads, files={"mode": (None, "add")}), 422, "has no file"),
        (client.post(loads, content=b"CCO a"), 415, "curl -F"),
        (client.post(loads, content=b"CCO a", headers=multipart), 400, "upload"),
        (client.post(loads, content=truncated_body, headers=multipart), 400, "truncated"),
        (upload_files(client, "a", file, mode="update"), 404, "no library named 'a'"),
        (upload_files(client, "a", file, skip_known="absent"), 404, "no library named 'absent'"),
        (client.get("/v1/jobs/absent"), 404, "no such job"),
    ]:
        assert cause in get_problem_detail(response, status)
    with open_raw_request(
        client, f"POST {loads} HTTP/1.1\r\nContent-Length: 16000000001"
    ) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert set(server_data_directory.glob(".service/jobs/*")) == job_directories


def test_precompute_builds_columns_before_job_is_done(client, server_data_directory):
    file = "chains.smi", "".join(f"{'C' * (i % 9 + 1)}O C{i}\n" for i in range(1_200))
    dry_run = upload_files(client, "chains", file, precompute=True, dry_run=True, mode="add")
    assert dry_run.json()["report"]["added"] == 1_200
    job = wait_for_job(client, upload_files(client, "chains", file, precompute=True).json())
    assert (job["state"], job["report"]["added"], job["report"]["notes"]) == ("done", 1_200, [])
    assert list((server_data_directory / "chains").rglob("*.qed.npy"))
