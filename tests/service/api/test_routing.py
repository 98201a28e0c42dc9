import re

import pytest
from fastapi import FastAPI

from congener_service.api.app import create_app
from congener_service.api.routing import PolicyRoute, create_router, validate_route_policies
from congener_service.auth.api_keys import ApiKeyStore
from congener_service.settings import Settings
from tests.support.servers import ASPIRIN, get_problem_detail, open_raw_request

MUTATING_OPERATIONS = {
    "add_compounds",
    "check_library",
    "copy_library",
    "create_library",
    "delete_compounds",
    "delete_ids",
    "drop_library",
    "rename_library",
    "replace_compounds",
    "update_compounds",
    "upload",
}
SEARCH = "/v1/libraries/drugs/search"


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    return create_app(Settings(data=tmp_path_factory.mktemp("data"))).routes


def test_endpoint_without_policy_fails_at_registration():
    with pytest.raises(TypeError, match="/v1/new declares no permission"):
        create_router("new").post("/v1/new")(lambda: None)


def test_route_outside_policy_router_fails_validation():
    app = FastAPI(redoc_url=None)
    validate_route_policies(app.routes)
    app.post("/v1/new")(lambda: None)
    with pytest.raises(TypeError, match=r"/v1/new.*declares no permission"):
        validate_route_policies(app.routes)


def test_search_is_first_route_and_has_fast_path(routes):
    assert (routes[0].operation_id, routes[0].policy.has_fast_path) == ("search", True)


def test_mutating_routes_reject_read_key_before_reading_the_body(
    client, server_data_directory, routes, monkeypatch
):
    read_key = ApiKeyStore(server_data_directory).add_key("reader", "read")
    monkeypatch.setitem(client.headers, "authorization", f"Bearer {read_key}")
    write_routes = [
        route for route in routes if isinstance(route, PolicyRoute) and route.policy.role == "write"
    ]
    assert {route.operation_id for route in write_routes} == MUTATING_OPERATIONS
    for route in write_routes:
        [method], path = route.methods, re.sub(r"{\w+}", "drugs", route.path_format)
        head = f"{method} {path} HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1000"
        with open_raw_request(client, head) as connection:
            assert connection.recv(12) == b"HTTP/1.1 403", route.path
    assert "method" in get_problem_detail(client.get("/v1/libraries/drugs/loads"), 405)
    assert client.get("/v1/libraries/drugs").json()["compounds"] == 6


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("PUT", "a%2Fb"),
        ("POST", "a%2fb/loads"),
        ("GET", "drugs%2Fexport"),
        ("DELETE", "drugs%2Fcompounds%2Faspirin"),
    ],
)
def test_library_name_with_encoded_slash_is_invalid(client, method, path):
    detail = get_problem_detail(client.request(method, f"/v1/libraries/{path}"), 422)
    assert "cannot name a library" in detail


def test_unknown_library_route_mentions_slash_in_name(client):
    assert "contains '/'" in get_problem_detail(client.put("/v1/libraries/a/b"), 404)


def test_every_response_has_one_nosniff_header(client):
    for response in [
        client.post(SEARCH, json={"smiles": ASPIRIN}),
        client.post(SEARCH, headers={"Authorization": ""}),
        client.get("/"),
    ]:
        assert response.headers.get_list("x-content-type-options") == ["nosniff"]
