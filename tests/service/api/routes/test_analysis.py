import csv
import io
import json

import pytest

from congener import Catalog
from congener_service.auth.api_keys import ApiKeyStore
from congener_service.jobs.store import JobDirectory
from congener_service.settings import Settings
from tests.support.jobs import occupy_queue, run_jobs_inline
from tests.support.servers import (
    add_drugs,
    get_problem_detail,
    upload_files,
    wait_for_job,
)


@pytest.fixture(scope="module")
def catalog(server_data_directory):
    with Catalog(server_data_directory) as catalog:
        catalog.create("other").add([("ethanol", "CCO"), ("acid", "Oc1ccccc1C(=O)O")])
        catalog.create("torsions", "torsion")
        yield catalog


@pytest.fixture(scope="module")
def read_keys(server_data_directory):
    store = ApiKeyStore(server_data_directory)
    return [{"Authorization": f"Bearer {store.add_key(label, 'read')}"} for label in "ab"]


def start_job(client, path, options, headers=None):
    response = client.post(f"/v1/libraries/{path}", json=options, headers=headers)
    assert response.status_code == 202, response.text
    assert response.headers["location"] == f"/v1/jobs/{response.json()['id']}"
    return response.json()


def download_result(client, job, format="json"):
    job = wait_for_job(client, job)
    assert (job["state"], job["progress"]) == ("done", 1), job
    return client.get(f"/v1/jobs/{job['id']}/result", params={"format": format})


def read_csv_rows(response):
    return list(csv.DictReader(io.StringIO(response.text)))


def test_cluster_runs_in_a_subprocess_for_a_read_key(client, catalog, read_keys):
    job = start_job(client, "drugs/cluster", {"threshold": 0.4}, read_keys[0])
    assert (job["kind"], job["library"]) == ("cluster", "drugs")
    expected = catalog.open("drugs").cluster(threshold=0.4)
    assert download_result(client, job).json() == expected.to_dict()
    rows = read_csv_rows(download_result(client, job, "csv"))
    assert [int(row["cluster"]) for row in rows] == expected.labels.tolist()
    assert "format=sdf" in get_problem_detail(download_result(client, job, "sdf"), 422)
    assert "/result" in get_problem_detail(client.get(f"/v1/jobs/{job['id']}/rejects"), 404)


@pytest.mark.parametrize(
    ("names", "kind", "options"),
    [
        ("drugs", "pick", {"n": 3, "avoid": ["other"]}),
        ("drugs", "pick", {"n": 2, "fields": {"Vendor": {"in": ["Acme"]}}}),
        ("drugs,other", "split", {"threshold": 0.5, "seed": 3}),
        ("drugs", "cluster", {"threshold": 0.3, "not_in": ["other"], "method": "leader"}),
    ],
)
@run_jobs_inline()
def test_result_equals_that_of_the_library_method(client, catalog, names, kind, options):
    job = start_job(client, f"{names}/{kind}", options)
    expected = getattr(catalog.open_libraries(names), kind)(**options)
    assert download_result(client, job).json() == expected.to_dict()


@run_jobs_inline()
def test_neighbors_have_the_formats_of_a_batch_search(client, catalog):
    job = start_job(client, "drugs/neighbors", {"k": 2})
    expected = [result.to_dict() for result in catalog.open("drugs").neighbors(k=2)]
    assert download_result(client, job).json() == {"results": expected}
    assert list(map(json.loads, download_result(client, job, "jsonl").iter_lines())) == expected
    rows = read_csv_rows(download_result(client, job, "csv"))
    assert [(row["query_id"], row["id"], row["Price"]) for row in rows] == [
        (result["name"], hit["id"], hit["fields"].get("Price", ""))
        for result in expected
        for hit in result["hits"]
    ]


@run_jobs_inline()
def test_neighbor_matrix_is_returned_in_csr_format(client, catalog):
    job = start_job(client, "drugs/neighbors", {"threshold": 0.2, "matrix": True})
    expected = catalog.open("drugs").neighbor_matrix(threshold=0.2)
    assert download_result(client, job).json() == {
        "offsets": expected.indptr.tolist(),
        "columns": expected.indices.tolist(),
        "scores": expected.data.tolist(),
    }
    assert "is JSON" in get_problem_detail(download_result(client, job, "csv"), 422)


@run_jobs_inline()
def test_copy_creates_a_library_and_is_listed_under_both_names(client, read_keys):
    options = {"name": "bits", "fingerprint": "ecfp4"}
    response = client.post("/v1/libraries/drugs/copy", json=options, headers=read_keys[0])
    assert response.status_code == 403
    job = start_job(client, "drugs/copy", options)
    result = download_result(client, job).json()
    assert (result["name"], result["compounds"], result["fingerprint"]) == ("bits", 6, "ecfp4")
    for query in "", "?library=drugs", "?library=bits":
        assert client.get(f"/v1/jobs{query}").json()["jobs"][0]["id"] == job["id"]
    assert client.get("/v1/jobs?library=absent").json() == {"jobs": []}


@pytest.mark.usefixtures("catalog")
def test_invalid_request_starts_no_job(client, server_data_directory):
    job_directories = set(server_data_directory.glob(".service/jobs/*"))
    for path, options, status, cause in [
        ("drugs/cluster", {}, 422, "threshold"),
        ("drugs/split", {"threshold": 2}, 422, "threshold"),
        ("drugs/pick", {"n": 1, "k": 1}, 422, "unknown option 'k'"),
        ("drugs/pick", {"n": 1, "contains": ["C("]}, 422, "C("),
        ("drugs/pick", {"n": 1, "fields": {"Color": {"min": 1}}}, 422, "unknown field"),
        ("drugs/pick", {"n": 1, "avoid": ["torsions"]}, 422, "needs comparable scores"),
        ("drugs,torsions/cluster", {"threshold": 0.5}, 422, "cannot be compared"),
        ("drugs/neighbors", {"k": 10**9}, 422, "max_k"),
        ("drugs/pick", {"n": 1, "avoid": ["absent"]}, 404, "absent"),
        ("drugs/neighbors", {"not_in": ["absent"]}, 404, "absent"),
        ("absent/neighbors", {}, 404, "absent"),
        ("absent/copy", {"name": "new"}, 404, "absent"),
        ("drugs/copy", {"name": "other"}, 409, "exists"),
        ("drugs/copy", {"name": "A!"}, 422, "cannot name a library"),
        ("drugs/copy", {"name": "new", "fingerprint": "ecfp"}, 422, "ecfp"),
    ]:
        response = client.post(f"/v1/libraries/{path}", json=options)
        assert cause in get_problem_detail(response, status), (path, options)
    assert set(server_data_directory.glob(".service/jobs/*")) == job_directories


@run_jobs_inline()
def test_full_analysis_queue_does_not_delay_a_load(client, server_data_directory):
    with occupy_queue(server_data_directory, "analyses", Settings().max_queued_analyses):
        response = client.post("/v1/libraries/drugs/pick", json={"n": 1})
        assert "max_queued_analyses" in get_problem_detail(response, 429)
        load = upload_files(client, "loaded", ("a.smi", "CCN a")).json()
        assert wait_for_job(client, load)["report"]["added"] == 1


def test_read_key_cancels_only_its_own_analyses(client, server_data_directory, read_keys):
    owner, other = read_keys
    with (
        occupy_queue(server_data_directory, "analyses", Settings().max_running_analyses),
        occupy_queue(server_data_directory, "loads", 1),
    ):
        url = f"/v1/jobs/{start_job(client, 'drugs/pick', {'n': 1}, owner)['id']}"
        load_url = upload_files(client, "drugs", ("a.smi", "CCN a")).headers["location"]
        assert "not finished" in get_problem_detail(client.get(f"{url}/result"), 409)
        assert client.delete(url, headers=other).status_code == 403
        assert client.delete(load_url, headers=owner).status_code == 403
        assert client.delete(url, headers=owner).json()["state"] == "cancelled"
        assert client.delete(load_url).json()["state"] == "cancelled"
    assert "cancelled" in get_problem_detail(client.get(f"{url}/result"), 409)


@run_jobs_inline()
def test_jobs_follow_a_rename_and_a_drop_deletes_results(client, catalog, server_data_directory):
    add_drugs(server_data_directory, "first")
    catalog.create("second").add([("confidential-7", "CCCl")])
    finished = start_job(client, "first,second/pick", {"n": 7})
    download_result(client, finished)
    with occupy_queue(server_data_directory, "analyses", Settings().max_running_analyses):
        queued = start_job(client, "first/pick", {"n": 1, "avoid": ["second"]})
        catalog.rename("first", "third")
        catalog.rename("second", "first")
    assert download_result(client, queued).json() == (
        catalog.open("third").pick(1, avoid=["first"]).to_dict()
    )
    assert download_result(client, finished).json() == (
        catalog.open_libraries("third,first").pick(7).to_dict()
    )
    jobs = client.get("/v1/jobs?library=third").json()["jobs"]
    assert [job["library"] for job in jobs] == ["third", "third,first"]

    catalog.drop("first")
    assert "dropped" in get_problem_detail(download_result(client, finished), 404)
    results = server_data_directory.rglob("result*")
    assert not [path for path in results if b"confidential-7" in path.read_bytes()]
    catalog.drop("third")
    assert "dropped" in get_problem_detail(download_result(client, queued), 404)
    assert not (server_data_directory / "third").exists()


@run_jobs_inline()
def test_queued_load_does_not_recreate_a_dropped_library(client, catalog, server_data_directory):
    catalog.create("dropped")
    with occupy_queue(server_data_directory, "loads", 1):
        job = upload_files(client, "dropped", ("a.smi", "CCN a")).json()
        catalog.drop("dropped")
    job = wait_for_job(client, job)
    assert (job["state"], job["error_type"]) == ("failed", "NotFoundError")
    assert not (server_data_directory / "dropped").exists()


def test_result_over_max_result_bytes_fails_and_leaves_no_file(client, server_data_directory):
    with run_jobs_inline(max_result_bytes=500):
        job = wait_for_job(client, start_job(client, "drugs/neighbors", {"threshold": 0.0}))
    assert (job["state"], job["error_type"]) == ("failed", "LimitError")
    assert "max_result_bytes = 500" in job["error"]
    directory = JobDirectory(server_data_directory / ".service" / "jobs" / job["id"])
    assert not directory.result_draft_path.exists()
