import csv
import io

import pytest
from rdkit import Chem

from congener import Catalog
from congener.models.search import BatchResponse, SearchResponse
from tests.support.servers import ASPIRIN, add_drugs, get_problem_detail

SEARCH = "/v1/libraries/drugs/search"
BATCH = f"{SEARCH}/batch"
QUERIES = [{"smiles": "CCCCCCCCO", "name": "first"}, {"smiles": "C("}, {"id": "salicylic"}]


def test_response_matches_documented_schema(client):
    body = client.post(SEARCH, json={"smiles": f"{ASPIRIN}.Cl", "k": 1}).json()
    hit = {"library": "drugs", "id": "aspirin", "score": 1.0, "smiles": ASPIRIN}
    hit |= {"match": "same parent", "fields": {"Vendor": "Acme", "Price": "7"}}
    assert body == {
        "query": {"smiles": ASPIRIN},
        "exact": True,
        "truncated": False,
        "hits": [hit],
    }
    assert SearchResponse(**body).model_dump(exclude_unset=True) == body


@pytest.mark.parametrize(
    "payload",
    [
        {"smiles": ASPIRIN, "threshold": 0.4},
        {"id": "paracetamol", "measure": "tversky", "alpha": 1, "beta": 0},
        {"inchi": "InChI=1S/C2H6O/c1-2-3/h3H,2H2,1H3", "approximate": True},
        {"smiles": ASPIRIN, "fields": {"Vendor": {"in": ["Acme"]}, "Price": {"max": 5}}},
        {"smiles": ASPIRIN, "contains": ["c1ccccc1"], "lacks": ["N"]},
    ],
)
def test_http_results_equal_python_results(client, server_data_directory, payload):
    with Catalog(server_data_directory) as catalog:
        expected = catalog.open("drugs").search(**payload).to_dict()
    assert expected["hits"]
    for route in SEARCH, f"{SEARCH}?format=json":
        assert client.post(route, json=payload).json() == expected


def test_multiple_libraries_break_ties_in_request_order(client, server_data_directory):
    add_drugs(server_data_directory, "copy")
    response = client.post("/v1/libraries/drugs,copy/search", json={"id": "salicylic", "k": 2})
    assert [hit["library"] for hit in response.json()["hits"]] == ["drugs", "copy"]


@pytest.mark.parametrize(
    ("route", "payload", "status", "cause"),
    [
        (SEARCH, {"smiles": "c1ccccc1C(=O"}, 422, "bracket"),
        (SEARCH, {}, 422, "exactly one of"),
        (SEARCH, {"smiles": "C" * 20_000}, 422, "max_smiles_length"),
        (SEARCH, {"smiles": "C", "k": 10**30}, 422, "max_k"),
        (SEARCH, {"id": "absent"}, 404, "no compound"),
        (SEARCH, {"id": "twice"}, 409, "different structures"),
        (f"{SEARCH}?format=xml", {"smiles": "C"}, 422, "format: input should be 'json'"),
        ("/v1/libraries/absent/search", {"smiles": "C"}, 404, "drugs"),
        (BATCH, {"queries": [{}] * 10_001}, 422, "max_batch_queries = 10,000"),
        (BATCH, {"queries": [{}] * 101, "k": 10_000}, 422, "max_batch_hits"),
        (BATCH, {"queries": [{"smile": "C"}]}, 422, "queries.0.smile"),
        (BATCH, {"queries": "C"}, 422, "queries"),
    ],
)
def test_error_response_names_cause(client, route, payload, status, cause):
    assert cause in get_problem_detail(client.post(route, json=payload), status)


def test_batch_preserves_order_names_and_errors(client):
    body = client.post(BATCH, json={"queries": QUERIES, "k": 2}).json()
    first, failed, last = body["results"]
    assert first["name"] == "first"
    assert [round(hit["score"], 4) for hit in first["hits"]] == [1.0, 0.6757]
    assert "not valid SMILES" in failed["error"]
    assert last["hits"][0]["id"] == "salicylic"
    assert BatchResponse(**body).model_dump(exclude_unset=True) == body
    assert client.post(BATCH, json={"queries": []}).json() == {"results": []}


def test_response_larger_than_spool_buffer_is_complete(client):
    queries = [{"smiles": "CCO", "name": f"{number:01000}"} for number in range(1_000)]
    results = client.post(BATCH, json={"queries": queries}).json()["results"]
    assert [result["name"] for result in results] == [query["name"] for query in queries]


def test_csv_escapes_formulas(client):
    response = client.post(f"{SEARCH}?format=csv", json={"smiles": ASPIRIN, "k": 2})
    header, first, second = csv.reader(io.StringIO(response.text))
    assert header[:4] == ["query_id", "id", "score", "smiles"]
    assert first[:4] == ["1", "aspirin", "1.0", ASPIRIN]
    assert second[header.index("Vendor")] == "'=1+1"


def test_sdf_contains_hits_and_header_counts_failed_queries(client):
    response = client.post(f"{BATCH}?format=sdf", json={"queries": QUERIES, "k": 1})
    molecules = Chem.ForwardSDMolSupplier(io.BytesIO(response.content))
    actual_hits = [
        (molecule.GetProp("query_id"), Chem.MolToSmiles(molecule)) for molecule in molecules
    ]
    assert actual_hits == [("first", "CCCCCCCCO"), ("salicylic", "O=C(O)c1ccccc1O")]
    assert response.headers["congener-failed-queries"] == "1"


def test_query_file_sent_as_form_is_rejected(client):
    response = client.post("/v1/queries", files={"file": ("a.smi", "CCO a\n")})
    assert "the file itself" in get_problem_detail(response, 415)


def test_hit_keys_select_the_keys_of_each_hit(client):
    options = {"k": 2, "hit_keys": ["score", "id"]}
    full_hits = client.post(SEARCH, json={"smiles": ASPIRIN, "k": 2}).json()["hits"]
    expected = [{"score": hit["score"], "id": hit["id"]} for hit in full_hits]
    batch = client.post(BATCH, json={"queries": [{"smiles": ASPIRIN}], **options})
    assert batch.json()["results"][0]["hits"] == expected
    assert client.post(SEARCH, json={"smiles": ASPIRIN, **options}).json()["hits"] == expected
    assert client.get(SEARCH, params={"smiles": ASPIRIN, **options}).json()["hits"] == expected
    as_csv = client.post(f"{SEARCH}?format=csv", json={"smiles": ASPIRIN, **options})
    assert "hit_keys" in get_problem_detail(as_csv, 422)
    unknown_key = client.post(SEARCH, json={"smiles": ASPIRIN, "hit_keys": ["name"]})
    assert "'smiles'" in get_problem_detail(unknown_key, 422)
