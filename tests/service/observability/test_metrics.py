import errno

import pytest

from congener import Library
from congener.storage.errors import translate_storage_errors
from tests.support.servers import get_problem_detail, wait_until

SECRET = "CC(C)Cc1ccc(C(C)C(=O)O)cc1"
SEARCH = "/v1/libraries/drugs/search"


def test_logs_and_metrics_contain_route_templates_and_no_client_input(client, caplog):
    caplog.set_level("INFO", "congener_service")
    client.post(SEARCH, json={"smiles": SECRET})
    client.post(f"{SEARCH}?note={SECRET}", json={"smiles": SECRET})
    client.post(SEARCH, json={"smiles": f"{SECRET}("})
    client.get(f"/v1/libraries/drugs/compounds/{SECRET}")
    client.get(f"/{SECRET}")
    metrics = client.get("/metrics").text
    log = caplog.text
    records = [record for record in caplog.records if record.name.endswith("access_log")]
    lines = [record.getMessage().split()[1:4] for record in records]
    assert lines[:5] == [
        ["POST", "/v1/libraries/{name}/search", "200"],
        ["POST", "/v1/libraries/{name}/search", "422"],
        ["POST", "/v1/libraries/{name}/search", "422"],
        ["GET", "/v1/libraries/{name}/compounds/{id}", "404"],
        ["GET", "(unknown)", "404"],
    ]
    assert 'requests_total{method="GET",route="(unknown)",status="404"} 1.0' in metrics
    assert 'congener_compounds{library="drugs"} 6.0' in metrics
    for secret in SECRET, client.headers["authorization"].split()[1]:
        assert secret not in log + metrics


@pytest.mark.parametrize("query", ["", "?format=csv"])
def test_unexpected_error_is_logged_without_its_message(client, caplog, monkeypatch, query):
    def raise_error(*_):
        raise KeyError(SECRET)

    monkeypatch.setattr(Library, "search", raise_error)
    assert SECRET not in get_problem_detail(
        client.post(SEARCH + query, json={"smiles": SECRET}), 500
    )
    wait_until(lambda: "unexpected KeyError" in caplog.text)
    assert SECRET not in caplog.text


@pytest.mark.parametrize(("error_number", "status"), [(errno.ENOSPC, 507), (errno.EIO, 503)])
def test_disk_errors_map_to_503_and_507(client, monkeypatch, error_number, status):
    def raise_error(*_):
        with translate_storage_errors():
            raise OSError(error_number, "simulated disk error")

    monkeypatch.setattr(Library, "delete", raise_error)
    assert "simulated disk error" in get_problem_detail(
        client.delete("/v1/libraries/drugs/compounds/a"), status
    )
