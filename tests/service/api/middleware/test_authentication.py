import re
from datetime import UTC, datetime

import pytest

from congener_service.auth.api_keys import ApiKeyStore
from tests.support.servers import (
    ASPIRIN,
    add_drugs,
    get_problem_detail,
    open_raw_request,
    run_server_thread,
)

NO_KEY = {"Authorization": ""}


def iterate_operations(client):
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            yield method, re.sub(r"{\w+}", "absent", path)


def test_only_health_check_and_documentation_are_public(client):
    for method, path in [*iterate_operations(client), ("get", "/unknown")]:
        response = client.request(method, path, headers=NO_KEY)
        if path != "/healthz":
            assert "Bearer KEY" in get_problem_detail(response, 401)
            assert response.headers.get_list("www-authenticate")[-1] == "Bearer"
    for path in "/healthz", "/docs", "/openapi.json", "/docs/static/swagger-ui.css":
        assert client.get(path, headers=NO_KEY).status_code == 200


def test_key_is_rejected_after_revocation(client, server_data_directory):
    reader = {
        "Authorization": f"bearer {ApiKeyStore(server_data_directory).add_key('reader', 'read')}"
    }
    assert client.get("/v1/me", headers=reader).json() == {"role": "read", "auth": True}
    ApiKeyStore(server_data_directory).revoke_key("reader")
    assert "revoked" in get_problem_detail(client.get("/v1/me", headers=reader), 401)


def test_only_get_accepts_key_as_basic_password(client):
    credentials = "any user", client.headers["authorization"].removeprefix("Bearer ")
    for method, path in iterate_operations(client):
        response = client.request(method, path, auth=credentials)
        if method == "get":
            assert response.status_code != 401
        else:
            assert "only GET accepts Basic" in get_problem_detail(response, 401)
    for authorization in "Basic", "Basic a", "Basic YTpi":
        response = client.get("/v1/me", headers={"Authorization": authorization})
        assert "the password is" in get_problem_detail(response, 401)


@pytest.mark.parametrize(
    ("method", "path", "headers", "has_basic_challenge"),
    [
        ("GET", "/v1/me", {}, True),
        ("GET", "/v1/me", {"Sec-Fetch-Dest": "document"}, True),
        ("GET", "/v1/me", {"Authorization": "Basic YTpi"}, True),
        ("GET", "/v1/me", {"Sec-Fetch-Dest": "empty"}, False),
        ("GET", "/v1/me", {"X-Requested-With": "Congener"}, False),
        ("GET", "/v1/me", {"Authorization": "Bearer wrong"}, False),
        ("GET", "/favicon.ico", {}, False),
        ("POST", "/v1/hits", {}, False),
    ],
)
def test_basic_challenge_is_not_sent_to_web_pages(
    client, method, path, headers, has_basic_challenge
):
    response = client.request(method, path, headers=NO_KEY | headers)
    schemes = [text.split()[0] for text in response.headers.get_list("www-authenticate")]
    assert schemes == ["Basic"] * has_basic_challenge + ["Bearer"]


def test_expired_key_gets_its_expiry_time(client, server_data_directory):
    store = ApiKeyStore(server_data_directory)
    valid_key = store.add_key("valid", "read", expires=datetime(9000, 1, 1, tzinfo=UTC))
    expired_key = store.add_key("expired", "read", expires=datetime(2020, 1, 2, tzinfo=UTC))
    assert client.get("/v1/me", auth=("", valid_key)).status_code == 200
    response = client.get("/v1/me", auth=("", expired_key))
    assert "expired on 2020-01-02 at 00:00 UTC" in get_problem_detail(response, 401)


@pytest.mark.parametrize("route", ["search", "loads"])
def test_authentication_precedes_reading_the_body(client, route, monkeypatch):
    monkeypatch.setitem(client.headers, "authorization", "Bearer wrong")
    head = f"POST /v1/libraries/drugs/{route} HTTP/1.1\r\nContent-Length: 1000000"
    with open_raw_request(client, head) as connection:
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_no_auth_mode_rejects_untrusted_host_and_origin(tmp_path):
    cases = {
        ("localhost:8000", None): 200,
        ("[::1]:8000", "http://[::1]:8000"): 200,
        ("Chem.Lab:8080", "http://chem.lab:8080"): 200,
        ("127.0.0.1:8000", "https://chem.lab"): 200,
        ("elsewhere.example", None): 403,
        ("localhost.elsewhere.example", None): 403,
        ("0.0.0.0:8000", None): 403,
        ("localhost:8000", "http://elsewhere.example"): 403,
        ("localhost:8000", "http://localhost:3000"): 403,
        ("localhost:8000", "null"): 403,
    }
    with run_server_thread(
        tmp_path, no_auth=True, allowed_hosts="chem.lab", host="0.0.0.0"
    ) as client:
        assert client.get("/v1/me", headers=NO_KEY).json() == {"role": "write", "auth": False}
        for (host, origin), status in cases.items():
            headers = {"Host": host} | ({"Origin": origin} if origin else {})
            assert client.get("/v1/libraries", headers=headers).status_code == status, headers


def test_root_path_is_accepted_stripped_or_unstripped(tmp_path):
    add_drugs(tmp_path)
    with run_server_thread(tmp_path, root_path="/chem") as client:
        for prefix in "", "/chem":
            path = f"{prefix}/v1/libraries/drugs/search"
            assert client.post(path, json={"smiles": ASPIRIN}).json()["hits"][0]["id"] == "aspirin"
            assert client.get(f"{prefix}/v1/libraries", headers=NO_KEY).status_code == 401
            assert client.get(f"{prefix}/docs/static/swagger-ui.css").status_code == 200
            assert "/chem/openapi.json" in client.get(f"{prefix}/docs").text
        assert client.get("/openapi.json").json()["servers"] == [{"url": "/chem"}]
        assert client.get("/chem").headers["location"] == "/chem/"
