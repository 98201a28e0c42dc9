import json

import numpy as np
import pytest
from fastapi.testclient import TestClient

import congener
from congener_service.api.app import create_app
from congener_service.settings import Settings

ETHANOL = {"smiles": "CCO"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = Settings(data=tmp_path_factory.mktemp("data"), no_auth=True)
    with TestClient(create_app(settings), base_url="http://localhost") as client:
        yield client


@pytest.mark.parametrize("kind", ["tanimoto", "sqrt"])
def test_sketches_equal_python_results_and_invalid_item_is_null(client, kind):
    items = [ETHANOL, {"smiles": "C1C"}, {"counts": {"7": 2, "word": 1}}]
    settings = {"kind": kind, "dim": 30, "num_blocks": 3, "seed": -1}
    result = client.post("/v1/sketches", json={"items": items, **settings}).json()
    first, invalid, last = result["sketches"]
    expected = congener.sketch(["CCO", {7: 2, "word": 1}], **settings)
    np.testing.assert_array_equal([first, last], expected)
    assert (invalid, [error["index"] for error in result["errors"]]) == (None, [1])
    defaults = {"scale": True, "fingerprint": "morgan2", "standardize": "parent"}
    assert result["settings"] == settings | defaults


def test_compare_returns_exact_and_estimated_similarities(client):
    body = {"a": {"counts": {"x": 1, "y": 3}}, "b": {"counts": {"x": 1}}, "confidence": 0.9}
    result = client.post("/v1/compare", json=body).json()
    expected = {
        "tanimoto": 0.25,
        "bhattacharyya": 0.5,
        "hellinger": 0.5**0.5,
        "kl_divergence": None,
    }
    assert result["exact"] == pytest.approx(expected)
    low, high = result["estimated"]["confidence_interval"]
    assert 0.45 < low < 0.5 < high < 0.55


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("sketches", {"items": [{"counts": {"a": -1}}]}, "negative"),
        ("sketches", {"items": [{"counts": {"a": 0.5}}]}, "fractional"),
        ("sketches", {"items": [{"counts": {"a": float("nan")}}], "kind": "sqrt"}, "NaN"),
        ("sketches", {"items": [{"counts": {"a": 10**9}}]}, "max_profile_tokens"),
        ("sketches", {"items": [ETHANOL] * 10, "dim": 2**20}, "max_sketch_values"),
        ("sketches", {"items": [ETHANOL | {"counts": {}}]}, "exactly one"),
        ("sketches", {"items": [ETHANOL], "width": 8}, "width"),
        ("sketches", {"items": [ETHANOL], "fingerprint": "ecfp"}, "unknown fingerprint"),
        ("sketches", {"items": [ETHANOL], "fingerprint": "counts", "kind": "sqrt"}, "structure"),
        ("compare", {"a": ETHANOL, "b": {"counts": {}}}, "b has no features"),
        ("compare", {"a": ETHANOL, "b": ETHANOL, "confidence": 1}, "confidence"),
    ],
)
def test_invalid_request_error_names_cause(client, route, body, cause):
    response = client.post(f"/v1/{route}", content=json.dumps(body))
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_sketches_accept_feature_weights(client):
    body = {"items": [{"counts": {"7": 2, "a": 1}}], "dim": 8, "feature_weights": {"7": 0.5}}
    expected = congener.sketch([{7: 2, "a": 1}], 8, feature_weights={7: 0.5})
    assert client.post("/v1/sketches", json=body).json()["sketches"] == expected.tolist()


def test_tokens_lists_the_frequencies_of_several_libraries(client):
    for name, structures in ("first", ["C", "C.C"]), ("second", ["C", "O"]):
        url = f"/v1/libraries/{name}"
        client.put(url, json={"standardize": "none"}).raise_for_status()
        compounds = [{"id": smiles, "smiles": smiles} for smiles in structures]
        client.post(f"{url}/compounds", json={"compounds": compounds}).raise_for_status()
    result = client.get("/v1/libraries/first,second/tokens?limit=1").json()
    assert (result["occurrences"], result["frequencies"], result["token_count"]) == ([0], [3], 5)
    assert client.get("/v1/libraries/first/tokens?limit=0").status_code == 422
