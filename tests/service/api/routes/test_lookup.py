import csv
import io

import pytest

from congener import Catalog
from tests.support.servers import DRUGS, get_problem_detail, upload_files, wait_for_job

QUERIES = [
    {"inchikey": "RZVAJINKPMORJF-UHFFFAOYSA-N", "name": "key"},
    {"smiles": "CC(O)=Nc1ccc(O)cc1"},
    {"smiles": "CCN", "name": "new"},
    {"inchikey": "RZVAJINKPMORJF-UHFF", "name": "bad"},
]


@pytest.fixture(scope="module", autouse=True)
def add_sharded_library(server_data_directory):
    with Catalog(server_data_directory) as catalog:
        catalog.load("sharded", DRUGS, shards=2)


@pytest.mark.parametrize("names", ["drugs", "sharded", "sharded,drugs"])
def test_response_equals_library_results(client, server_data_directory, names):
    response = client.post(f"/v1/libraries/{names}/lookup", json={"queries": QUERIES}).json()
    with Catalog(server_data_directory) as catalog:
        assert response == catalog.open_libraries(names).lookup_many(QUERIES).to_dict()
    key, imidic_acid, new, bad = response["results"]
    assert [hit["library"] for hit in key["hits"]] == names.split(",")
    assert (key["match"], key["hits"][0]["id"]) == ("identical", "paracetamol")
    assert (imidic_acid["duplicate_of"], imidic_acid["hits"][0]["id"]) == ("key", "paracetamol")
    assert new == {"name": "new", "match": None, "duplicate_of": None, "hits": []}
    assert "malformed InChIKey" in bad["error"]


def test_csv_has_row_for_every_query(client):
    response = client.post("/v1/libraries/drugs/lookup?format=csv", json={"queries": QUERIES})
    rows = csv.DictReader(io.StringIO(response.text))
    assert [(row["query_id"], row["id"], bool(row["error"])) for row in rows] == [
        ("key", "paracetamol", False),
        ("2", "paracetamol", False),
        ("new", "", False),
        ("bad", "", True),
    ]
    assert response.headers["congener-failed-queries"] == "1"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"queries": "CCO"}, "queries"),
        ({"queries": [{"smile": "CCO"}]}, "smile"),
        ({"queries": [{}] * 10_001}, "max_batch_queries"),
    ],
)
def test_invalid_request_is_rejected(client, body, message):
    assert message in get_problem_detail(client.post("/v1/libraries/drugs/lookup", json=body), 422)


def test_upload_skips_known_rows(client):
    file, form = (
        ("new.smi", "OCCCCCCCC N-1\nCCN N-2\n"),
        {"skip_known": ["sharded, drugs", "drugs"]},
    )
    assert upload_files(client, "new", file, dry_run=True, **form).json()["report"]["skipped"] == 1
    assert "sync" in get_problem_detail(upload_files(client, "new", file, mode="sync", **form), 422)
    report = wait_for_job(client, upload_files(client, "new", file, **form).json())["report"]
    assert (report["rows"], report["added"], report["skipped"]) == (2, 1, 1)
    [skip] = report["skips"]
    assert (skip["id"], skip["library"], skip["matched_id"]) == ("N-1", "sharded", "twice")


def test_drop_deletes_skipped_rows(client):
    response = upload_files(client, "gone", ("a.smi", "OCCCCCCCC N-1\n"), skip_known="drugs")
    job = wait_for_job(client, response.json())
    assert job["report"]["skips"]
    client.delete("/v1/libraries/gone")
    assert client.get(f"/v1/jobs/{job['id']}").json()["report"]["skips"] == []
