from itertools import combinations
from urllib.parse import quote

import pytest

from tests.support.servers import get_problem_detail

LIBRARY = "/v1/libraries/edited"


@pytest.fixture(autouse=True)
def empty_library(client):
    client.put(LIBRARY)
    yield
    client.delete(LIBRARY)


def find_exact_hit_ids(client, smiles):
    hits = client.post(f"{LIBRARY}/search", json={"smiles": smiles}).json()["hits"]
    return [hit["id"] for hit in hits if hit["score"] == 1]


@pytest.mark.parametrize("id", ["a/b#c+d%2Fe?f", "/x//search", "007", "µ g", "two\nlines"])
def test_special_character_ids_round_trip_and_edits_are_visible_to_search(client, id):
    path = f"{LIBRARY}/compounds/{quote(id, safe='')}"
    assert client.put(path, json={"smiles": "CCO", "fields": {"Lot": "007"}}).json()["added"] == 1
    [stored] = client.get(path).json()
    assert (stored["id"], stored["smiles"], stored["fields"]) == (id, "CCO", {"Lot": "007"})
    assert client.put(path, json={"smiles": "CCN"}).json()["removed"] == 1
    assert (find_exact_hit_ids(client, "CCO"), find_exact_hit_ids(client, "CCN")) == ([], [id])
    assert client.delete(path).json() == {"removed": 1}
    assert find_exact_hit_ids(client, "CCN") == []
    for method in "GET", "DELETE":
        assert "no compound" in get_problem_detail(client.request(method, path), 404)


def test_add_report_counts_added_and_rejected_compounds(client):
    compounds = [{"id": "a", "smiles": "CCO"}, {"id": "b", "smiles": "C("}, {"id": "c"}]
    report = client.post(f"{LIBRARY}/compounds", json={"compounds": compounds}).json()
    assert (report["rows"], report["added"], report["rejected"]) == (3, 1, 2)
    changed = {"compounds": [{"id": "a", "smiles": "CCN"}]}
    assert "replace" in get_problem_detail(client.post(f"{LIBRARY}/compounds", json=changed), 409)
    client.post(f"{LIBRARY}/compounds", json=changed | {"mode": "append"})
    assert [compound["smiles"] for compound in client.get(f"{LIBRARY}/compounds/a").json()] == [
        "CCO",
        "CCN",
    ]


def test_rejected_replacement_preserves_existing_compound(client):
    path = f"{LIBRARY}/compounds/a"
    client.put(path, json={"smiles": "CCO"})
    assert "not valid SMILES" in get_problem_detail(client.put(path, json={"smiles": "C("}), 422)
    assert "differs" in get_problem_detail(client.put(path, json={"id": "b", "smiles": "C"}), 422)
    assert find_exact_hit_ids(client, "CCO") == ["a"]


@pytest.mark.parametrize(
    ("first_key", "second_key"), list(combinations(["smiles", "molfile", "inchi", "counts"], 2))
)
def test_compound_with_two_structures_is_rejected(client, first_key, second_key):
    structures = {"smiles": "CCO", "molfile": "", "inchi": "InChI=1S/CH4/h1H4", "counts": {"a": 1}}
    compound = {key: structures[key] for key in (first_key, second_key)}
    expected = f"the compound has {first_key} and {second_key}"
    assert expected in get_problem_detail(client.put(f"{LIBRARY}/compounds/a", json=compound), 422)
    body = {"compounds": [{"id": "b", "smiles": "CCN", "inchi": None}, compound]}
    assert f"compounds.1: {expected}" in get_problem_detail(
        client.post(f"{LIBRARY}/compounds", json=body), 422
    )
    assert client.get(LIBRARY).json()["compounds"] == 0


def test_patch_merges_fields(client):
    path = f"{LIBRARY}/compounds/a%2Fb"
    body = {"fields": {"pIC50": 7.5}}
    assert "no compound" in get_problem_detail(client.patch(path, json=body), 404)
    client.put(path, json={"smiles": "CCO", "fields": {"Lot": "007"}})
    assert [client.patch(path, json=body).json()["changed"] for _ in range(2)] == [1, 0]
    assert client.get(path).json()[0]["fields"] == {"Lot": "007", "pIC50": "7.5"}
    assert "smiles" in get_problem_detail(client.patch(path, json=body | {"smiles": "C"}), 422)
