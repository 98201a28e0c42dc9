import re

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.support.servers import add_drugs, get_problem_detail, run_server_thread


def test_docs_use_local_assets_and_declare_bearer_scheme(client):
    links = re.findall(r'(?:src|href)="([^"]*)"', client.get("/docs").text)
    assert len(links) == 3
    assert all(link.startswith("/") and client.get(link).status_code == 200 for link in links)
    document = client.get("/openapi.json").json()
    assert document["components"]["securitySchemes"]["key"]["scheme"] == "bearer"
    assert document["security"] == [{"key": []}]


def test_unknown_route_or_method_returns_problem_details(client):
    assert "no such route" in get_problem_detail(client.get("/v2"), 404)
    assert "method" in get_problem_detail(client.put("/v1/libraries/drugs/search"), 405)


def test_generated_requests_conform_to_openapi_schema(tmp_path):
    add_drugs(tmp_path)
    checks = [not_a_server_error, content_type_conformance, response_schema_conformance]
    with run_server_thread(tmp_path) as client:
        schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
        operations = [result.ok() for result in schema.get_all_operations()]
        for operation in sorted(operations, key=lambda entry: entry.method.lower() == "delete"):
            overrides = {"path_parameters": {"name": "drugs"}} if "search" in operation.path else {}

            @settings(max_examples=4, phases=[Phase.generate], suppress_health_check=HealthCheck)
            @given(operation.as_strategy(GenerationMode.POSITIVE, **overrides))
            def validate_response(case):
                key = {"Authorization": client.headers["authorization"]}
                case.call_and_validate(str(client.base_url), headers=key, checks=checks)

            validate_response()
