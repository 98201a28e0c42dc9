import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from congener_service.api.middleware.body_limit import count_json_values
from tests.support.servers import (
    ASPIRIN,
    add_drugs,
    get_problem_detail,
    open_raw_request,
    run_server_thread,
    wait_until,
)

SEARCH = "/v1/libraries/drugs/search"
ROUTES = [SEARCH, f"{SEARCH}?format=json"]  # with and without the fast path


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("content_type", ["", "application/x-www-form-urlencoded", "text/plain"])
def test_json_body_is_parsed_for_any_content_type(client, route, content_type):
    body = f'\ufeff{{"smiles": "{ASPIRIN}"}}'.encode()
    response = client.post(route, content=body, headers={"Content-Type": content_type})
    assert response.json()["hits"][0]["id"] == "aspirin"


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"smiles=CCO", 400, "not valid JSON"),
        (b'{"smiles": "\\ud800"}', 400, "not valid JSON"),
        (b'{"smiles": "\xff"}', 400, "not valid JSON"),
        (b"[" * 5000, 400, "not valid JSON"),
        (b'["CCO"]', 422, "JSON object"),
        (b'{"smiles": "CCO", "threshold": NaN}', 422, "threshold"),
        (b'{"smiles": "CCO", "topk": 3}', 422, "unknown option 'topk'"),
        (b'{"smiles": ["CCO"]}', 422, "smiles: input should be a valid string"),
    ],
    ids=range(8),
)
def test_invalid_body_error_names_cause_and_quotes_no_value(client, route, body, status, cause):
    message = get_problem_detail(client.post(route, content=body), status)
    assert cause in message
    assert "CCO" not in message


def count_expected_values(value):
    if not isinstance(value, list | dict):
        return 0
    if isinstance(value, dict):
        return count_expected_values(list(value.values())) + len(value) + 7
    return max(len(value), 1) + sum(map(count_expected_values, value))


_TEXT = st.text('\\",:[{a')


@given(st.recursive(_TEXT, lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner)))
def test_value_count_ignores_characters_inside_strings(value):
    assert count_json_values(json.dumps(value).encode(), block_bytes=5) == count_expected_values(
        value
    )


def send_request_headers(client, size, status=100):
    """Send headers with `Expect: 100-continue`, assert the response status, and send no body."""
    head = f"POST {SEARCH} HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {size}"
    connection = open_raw_request(client, head)
    assert connection.recv(12) == b"HTTP/1.1 %d" % status
    return connection


def test_size_memory_and_request_count_limits_are_enforced(tmp_path):
    add_drugs(tmp_path)
    limits = {"max_request_bytes": 100_000, "max_buffered_bytes": 200_000, "max_requests": 3}
    large_body = {"smiles": ASPIRIN, "name": "x" * 50_000}
    with run_server_thread(tmp_path, **limits, max_request_values=10_000) as client:
        send_request_headers(client, 100_001, status=413).close()
        chunked_response = client.post(SEARCH, content=iter([b" " * 60_000] * 2))
        assert "max_request_bytes = 100,000" in get_problem_detail(chunked_response, 413)
        assert "max_request_values" in get_problem_detail(
            client.post(SEARCH, json=[0] * 10_001), 413
        )

        with send_request_headers(client, 90_000):
            rejection = client.post(SEARCH, json=large_body)
            assert "max_buffered_bytes" in get_problem_detail(rejection, 429)
            assert rejection.headers["retry-after"] == "1"
            assert client.post(SEARCH, json={"smiles": ASPIRIN}).status_code == 200
            with send_request_headers(client, 9), send_request_headers(client, 9):
                assert "max_requests = 3" in get_problem_detail(client.get("/v1/me"), 429)
                assert client.get("/healthz").status_code == 200
        wait_until(lambda: client.post(SEARCH, json=large_body).status_code == 200)


@pytest.mark.parametrize("route", ["search", "loads"])
def test_stalled_body_times_out(tmp_path, route):
    head = f"POST /v1/libraries/a/{route} HTTP/1.1\r\nContent-Length: 9\r\n"
    head += "Content-Type: multipart/form-data; boundary=b"
    with (
        run_server_thread(tmp_path, max_request_seconds=0.05) as client,
        open_raw_request(client, head) as connection,
    ):
        assert connection.recv(12) == b"HTTP/1.1 408"
