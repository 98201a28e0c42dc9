import re

import pytest

from tests.support.servers import wait_until


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/v1/jobs/secret", "GET /v1/jobs/{id} 401"),
        ("/static/secret", "GET /static/{path} 404"),
        ("/docs/static/swagger-ui.css", "GET /docs/static/{path} 200"),
        ("/secret", "GET (unknown) 401"),
    ],
)
def test_unauthenticated_request_is_logged_with_route_template(client, caplog, path, expected):
    caplog.set_level("INFO", "congener_service")
    client.get(path, headers={"Authorization": ""})
    wait_until(lambda: f"127.0.0.1 {expected} " in caplog.text, 10)
    assert "secret" not in caplog.text


@pytest.mark.parametrize(("names", "status"), [("drugs", 200), ("drugs,c1ccccc1", 404)])
def test_log_has_key_label_and_only_names_of_libraries(client, caplog, names, status):
    caplog.set_level("INFO", "congener_service")
    client.post(f"/v1/libraries/{names}/search", json={"smiles": "CCO"})
    pattern = rf'/search {status} \S+ ms key="test \d+" library=drugs$'
    wait_until(lambda: re.search(pattern, caplog.text, re.MULTILINE), 10)
