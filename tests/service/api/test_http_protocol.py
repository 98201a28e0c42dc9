import json
import re
import socket

import pytest

from tests.support.servers import ASPIRIN, open_raw_request, wait_for_job

H2C = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize(
    "headers",
    [
        H2C,
        {"Connection": "upgrade", "Upgrade": "websocket"},
        {"Connection": "close, upgrade", "Upgrade": "TLS/1.2"},
        {"Upgrade": "h2c"},
    ],
)
def test_upgrade_request_keeps_its_body(client, headers, is_chunked):
    chunks = [b'{"fingerprint":', b' "morgan3"}']
    content = iter(chunks) if is_chunked else b"".join(chunks)
    response = client.put("/v1/libraries/upgraded", content=content, headers=headers)
    assert client.delete("/v1/libraries/upgraded", headers=headers).status_code == 204
    assert response.json()["fingerprint"] == "morgan3"


def test_upgrade_upload_keeps_its_file(client):
    table = "id,smiles,note\n" + "".join(f"{n},CCO,{'x' * 10_000}\n" for n in range(50))
    response = client.post("/v1/libraries/big/loads", files={"file": ("a.csv", table)}, headers=H2C)
    assert wait_for_job(client, response.json())["report"]["added"] == 50


@pytest.mark.parametrize("write_size", [1, 10_000])
def test_pipelined_upgrade_requests_share_one_connection(client, write_size):
    def format_request(k, headers):
        body = json.dumps({"smiles": ASPIRIN, "k": k})
        return (
            f"POST /v1/libraries/drugs/search HTTP/1.1\r\nHost: localhost\r\n{headers}"
            f"Authorization: {client.headers['authorization']}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        )

    upgrade = "Connection: Upgrade\r\nUpgrade: h2c\r\n"
    request_headers = [upgrade, "", upgrade, "Connection: close\r\n"]
    data = "".join(format_request(*pair) for pair in enumerate(request_headers, 1)).encode()
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as stream:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for offset in range(0, len(data), write_size):
            stream.sendall(data[offset : offset + write_size])
        responses = re.split(rb"HTTP/1.1 200 OK", stream.makefile("rb").read())[1:]
    assert [response.count(b'"score"') for response in responses] == [1, 2, 3, 4]


def test_connect_request_is_rejected(client):
    head = "CONNECT /healthz HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c"
    with open_raw_request(client, head) as stream:
        assert stream.recv(12) == b"HTTP/1.1 405"
