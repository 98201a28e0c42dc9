"""With a key for the library `drugs`, no route reveals that the library `secret` exists."""

import re
from itertools import product

from congener_service.auth.api_keys import ApiKeyStore
from tests.support.servers import (
    ASPIRIN,
    add_drugs,
    get_problem_detail,
    upload_files,
    wait_for_job,
)

LIBRARY_OPTIONS = {"not_in", "avoid", "skip_known", "library"}
# With these, a route whose schema has the option accepts the rest of the request.
VALID_OPTIONS = {
    "smiles": ASPIRIN,
    "queries": [{"smiles": ASPIRIN}],
    "threshold": 0.5,
    "n": 1,
}
FILE = "more.smi", b"CCO new\n"


def create_headers(data_directory, label, role, *library_names):
    key = ApiKeyStore(data_directory).add_key(label, role, library_names)
    return {"Authorization": f"Bearer {key}"}


def list_option_names(document, schema):
    """Return the properties of a request body's schema, which may be optional or a reference."""
    if "$ref" in schema:
        return list_option_names(
            document, document["components"]["schemas"][schema["$ref"].split("/")[-1]]
        )
    alternatives = schema.get("anyOf", [])
    nested = [name for entry in alternatives for name in list_option_names(document, entry)]
    return [*schema.get("properties", ()), *nested]


def iterate_requests(document, path, method, operation, job_ids):
    """Yield requests that name `secret` or its jobs in each possible position, one at a time."""
    content = operation.get("requestBody", {}).get("content", {})
    is_form = "multipart/form-data" in content
    body_names = [
        name for entry in content.values() for name in list_option_names(document, entry["schema"])
    ]
    url_names = [
        entry["name"] for entry in operation.get("parameters", ()) if entry["in"] == "query"
    ]

    def create_request(library_names, id, options):
        options = VALID_OPTIONS | options
        body = {name: options[name] for name in body_names if name in options}
        parameters = {name: options[name] for name in url_names if name in options}
        if "smiles" in parameters:  # a URL may not end in a structure
            parameters["format"] = "json"
        request = {
            "method": method,
            "url": path.format(name=library_names, id=id),
            "params": parameters,
        }
        if is_form:
            return request | {"data": body, "files": {"file": FILE}}
        return request | ({"json": body} if body_names else {})

    library_names = ["secret", "drugs,secret"] if "{name}" in path else [None]
    ids = job_ids if path.startswith("/v1/jobs/") else ["aspirin"]
    for name, id in product(library_names, ids):
        yield create_request(name, id, {}), "{" in path
    for name in LIBRARY_OPTIONS.intersection(body_names + url_names):
        yield create_request("drugs", "aspirin", {name: ["secret"]}), name != "library"
    if operation["operationId"] in ("copy_library", "rename_library"):
        yield create_request("drugs", None, {"name": "secret"}), False


def test_no_route_depends_on_existence_of_other_library(client, server_data_directory):
    add_drugs(server_data_directory, "secret")
    jobs = [
        upload_files(client, "secret", FILE),
        client.post("/v1/libraries/drugs/pick", json={"n": 1, "avoid": ["secret"]}),
    ]
    job_ids = [wait_for_job(client, job.json())["id"] for job in jobs]
    document = client.get("/openapi.json").json()
    requests = [
        request
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
        for request in iterate_requests(document, path, method, operation, job_ids)
    ]
    headers = create_headers(server_data_directory, "partner", "write", "drugs")

    def send_requests():
        responses = [client.request(**request, headers=headers) for request, _ in requests]
        return [(response.status_code, response.text) for response in responses]

    responses = send_requests()
    for (request, is_hidden), (status, text) in zip(requests, responses, strict=True):
        assert status == 404 or not is_hidden, (request, text)
        assert not re.search("|".join(["(?<!named ')secret", *job_ids]), text), request
    assert client.delete("/v1/libraries/secret").status_code == 204
    assert send_requests() == responses


def test_scoped_key_uses_its_library_under_any_name_until_drop(client, server_data_directory):
    add_drugs(server_data_directory, "first")
    headers = create_headers(server_data_directory, "owner", "write", "first")

    def search_library(name):
        path = f"/v1/libraries/{name}/search"
        return client.post(path, json={"smiles": ASPIRIN}, headers=headers).status_code

    job = client.post("/v1/libraries/first/loads", files={"file": FILE}, headers=headers).json()
    assert wait_for_job(client, job)["report"]["added"] == 1
    for route in "copy", "rename":
        response = client.post(f"/v1/libraries/first/{route}", json={"name": "x"}, headers=headers)
        assert "cannot create, copy or rename" in get_problem_detail(response, 403)

    assert (
        client.post("/v1/libraries/first/rename", json={"name": "second"}).json()["compounds"] == 7
    )
    assert client.put("/v1/libraries/first").status_code == 201
    assert (search_library("first"), search_library("second")) == (404, 200)
    assert client.get(f"/v1/jobs/{job['id']}", headers=headers).json()["library"] == "second"
    assert 'congener_compounds{library="second"} 7' in client.get("/metrics", headers=headers).text

    assert client.delete("/v1/libraries/second", headers=headers).status_code == 204
    assert client.put("/v1/libraries/second").status_code == 201
    assert search_library("second") == 404
    assert client.get("/v1/libraries", headers=headers).json()["libraries"] == []
