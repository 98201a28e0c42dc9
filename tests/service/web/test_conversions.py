import gzip

import pytest
from rdkit import Chem

from tests.support.servers import ASPIRIN, get_problem_detail

SEARCH_PATH = "/v1/libraries/drugs/search"


@pytest.mark.parametrize("format", ["csv", "sdf"])
def test_hits_export_matches_search_export(service, format):
    query = {"smiles": ASPIRIN, "name": "=mine"}
    hits = service.post(SEARCH_PATH, json=query).json()["hits"]
    response = service.post(f"/v1/hits?format={format}", json={"query_id": "=mine", "hits": hits})
    assert response.text == service.post(f"{SEARCH_PATH}?format={format}", json=query).text


def test_hits_export_matches_batch_and_find_exports(service):
    batch = {"queries": [{"smiles": ASPIRIN}, {"smiles": "CCCO"}], "k": 1}
    hits = [
        result["hits"][0]
        for result in service.post(f"{SEARCH_PATH}/batch", json=batch).json()["results"]
    ]
    request = {"hits": hits, "query_ids": ["1", "2"], "fields": ["Vendor", "Price"]}
    expected_text = service.post(f"{SEARCH_PATH}/batch?format=csv", json=batch).text
    assert service.post("/v1/hits", json=request).text == expected_text
    response = service.post("/v1/hits", json=request | {"query_ids": ["1"]})
    assert "query_ids has 1" in get_problem_detail(response, 422)

    hits = service.post("/v1/libraries/drugs/find", json={}).json()["hits"]
    expected_text = service.post("/v1/libraries/drugs/find?format=csv", json={}).text
    assert service.post("/v1/hits", json={"hits": hits}).text == expected_text


def test_hits_export_rejects_invalid_or_oversized_input(service):
    hit = {"library": "a", "id": "b", "score": 1, "smiles": "C(", "match": None, "fields": {}}
    assert "SMILES" in get_problem_detail(
        service.post("/v1/hits?format=sdf", json={"hits": [hit]}), 422
    )
    assert "max_k" in get_problem_detail(
        service.post("/v1/hits", json={"hits": [hit] * 10_001}), 422
    )
    sparse_hits = [hit | {"fields": {str(number): "x"}} for number in range(6_000)]
    assert "cells" in get_problem_detail(service.post("/v1/hits", json={"hits": sparse_hits}), 422)


def test_queries_route_parses_file_into_named_queries(service):
    table = gzip.compress(b"Catalog No;SMILES\n007;CCO\n008;InChI=1S/CH4/h1H4\n")
    assert service.post("/v1/queries", content=table).json()["queries"] == [
        {"name": "007", "smiles": "CCO"},
        {"name": "008", "smiles": "C"},
    ]
    sdf = Chem.MolToMolBlock(Chem.MolFromSmiles(ASPIRIN)) + "$$$$\n"
    queries = service.post("/v1/queries?name=a.sdf", content=sdf).json()
    [result] = service.post(f"{SEARCH_PATH}/batch", json=queries).json()["results"]
    assert (result["name"], result["hits"][0]["id"]) == ("a.sdf:1", "aspirin")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "list"),
        (b"%PDF-1.7", "PDF"),
        (b"CCO\n" * 10_001, "max_batch_queries"),
        (gzip.compress((b"CCO " + b"x" * 100_000 + b"\n") * 330), "max_request_bytes = 32,000,000"),
    ],
    ids=["empty", "document", "long", "large"],
)
def test_queries_route_rejects_invalid_or_oversized_file(service, contents, message):
    assert message in get_problem_detail(service.post("/v1/queries", content=contents), 422)
