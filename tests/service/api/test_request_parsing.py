import re

import pytest

from tests.support.servers import ASPIRIN, get_problem_detail

SEARCH = "/v1/libraries/drugs/search"
BODIES = {
    "/v1/libraries/{name}/search/batch": {"queries": []},
    "/v1/libraries/{name}/compounds": {"compounds": []},
    "/v1/hits": {"hits": []},
    "/v1/pictures": {"structures": []},
    "/v1/sketches": {"items": [{"smiles": "C"}]},
    "/v1/compare": {"a": {"smiles": "C"}, "b": {"smiles": "C"}},
}


def test_api_routes_reject_unknown_parameters(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert SEARCH.replace("drugs", "{name}") in paths
    del paths["/healthz"], paths["/metrics"]
    for template, operations in paths.items():
        url = re.sub(r"\{\w+\}", "drugs", template) + "?top=3&verbose"
        for method in operations:
            response = client.request(method, url, json=BODIES.get(template, {}))
            assert "unknown URL parameter 'top', 'verbose'" in get_problem_detail(response, 422), (
                template
            )
    assert client.get("/v1/libraries/drugs").json()["compounds"] == 6


@pytest.mark.parametrize(
    ("query_string", "expected"),
    [
        ("format=csv&k=1", "unknown URL parameter 'k': this route accepts only 'format'"),
        ("Format=csv", "unknown URL parameter 'Format'"),
        ("name=other", "unknown URL parameter 'name'"),
        ("format=csv&format=sdf", "repeated URL parameter 'format'"),
    ],
)
def test_error_names_the_parameter(client, query_string, expected):
    response = client.post(f"{SEARCH}?{query_string}", json={"smiles": ASPIRIN})
    assert expected in get_problem_detail(response, 422)


@pytest.mark.parametrize("path", ["/", "/healthz", "/metrics"])
def test_web_page_and_probes_ignore_unknown_parameters(client, path):
    assert client.get(f"{path}?_=1700000000&a=1&a=2").status_code == 200
