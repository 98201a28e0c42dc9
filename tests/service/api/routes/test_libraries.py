import pytest

from congener import Catalog
from tests.support.servers import DRUGS, get_problem_detail


def test_library_is_created_once_and_dropped(client):
    response = client.put(
        "/v1/libraries/new", json={"fingerprint": "morgan3", "standardize": "none"}
    )
    assert response.status_code == 201
    client.put("/v1/libraries/new/compounds/a", json={"smiles": "CCO"})
    assert "exists already" in get_problem_detail(client.put("/v1/libraries/new"), 409)
    info = client.get("/v1/libraries/new").json()
    assert (info["compounds"], info["fingerprint"], info["standardize"]) == (1, "morgan3", "none")
    assert client.delete("/v1/libraries/new").status_code == 204
    for method in "GET", "DELETE":
        assert "no library named" in get_problem_detail(
            client.request(method, "/v1/libraries/new"), 404
        )
    assert client.put("/v1/libraries/new").json()["fingerprint"] == "morgan2"


def test_invalid_library_name_and_fingerprint_are_rejected(client):
    assert "cannot name a library" in get_problem_detail(client.put("/v1/libraries/.service"), 422)
    assert "ecfp" in get_problem_detail(
        client.put("/v1/libraries/a", json={"fingerprint": "ecfp"}), 422
    )


def test_unreadable_library_is_listed_separately(client, server_data_directory):
    (server_data_directory / "broken").mkdir()
    (server_data_directory / "broken" / "library.sqlite").write_text("not a database " * 100)
    listing = client.get("/v1/libraries").json()
    assert "drugs" in [library["name"] for library in listing["libraries"]]
    assert [library["name"] for library in listing["unreadable"]] == ["broken"]
    assert client.delete("/v1/libraries/broken").status_code == 204


@pytest.mark.parametrize("format", ["csv", "smiles", "sdf", "jsonl"])
def test_export_round_trips_through_load(client, tmp_path, format):
    response = client.get("/v1/libraries/drugs/export", params={"format": format})
    assert response.headers["content-disposition"].startswith('attachment; filename="drugs.')
    (tmp_path / "export").write_bytes(response.content)
    with Catalog(tmp_path) as catalog:
        library = catalog.create("copy")
        library.load(tmp_path / "export")
        actual_compounds = [(compound.id, compound.fields) for compound in library]
    assert actual_compounds == [(drug["id"], drug.get("fields", {})) for drug in DRUGS]


def test_counts_library_supports_add_search_and_export(client):
    library = "/v1/libraries/words"
    client.put(library, json={"fingerprint": "counts"})
    client.post(
        f"{library}/compounds", json={"compounds": [{"id": "a", "counts": {"x": 3, "7": 1}}]}
    )
    [hit] = client.post(f"{library}/search", json={"counts": {"x": 2}}).json()["hits"]
    assert (hit["id"], hit["score"], hit["smiles"]) == ("a", 0.5, None)
    assert client.get(f"{library}/export").json()["counts"] == {"x": 3, "7": 1}
    for response in [
        client.get(f"{library}/export?format=sdf"),
        client.post(f"{library}/search?format=sdf", json={"id": "a"}),
        client.post(f"{library}/search", json={"id": "a", "contains": ["C"]}),
    ]:
        assert "counts library" in get_problem_detail(response, 422)
