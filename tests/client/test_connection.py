"""Retries and errors, against a stub server on the loopback interface."""

import json
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import congener
from congener.client import connection
from congener_service.auth.api_keys import ApiKeyStore

DISCONNECT = None
EMPTY_LISTING = 200, {}, {"libraries": [], "unreadable": []}
PROBLEM = {"Content-Type": "application/problem+json"}


class StubHandler(BaseHTTPRequestHandler):
    def send_next_response(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.methods.append(self.command)
        if response := self.server.responses.pop(0):
            status, headers, body = response
            content = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(content)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_DELETE = send_next_response  # noqa: N815


@contextmanager
def serve_responses(*responses, ssl_context=None):
    """Yield a server's URL, and the list of the methods that it receives."""
    with HTTPServer(("127.0.0.1", 0), StubHandler) as server:
        server.responses, server.methods = list(responses), []
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http{'s' * bool(ssl_context)}://127.0.0.1:{server.server_port}", server.methods
        finally:
            server.shutdown()


@pytest.fixture
def delays(monkeypatch):
    """The seconds that the client would have slept."""
    recorded = []
    monkeypatch.setattr(connection, "sleep", recorded.append)
    return recorded


def test_read_waits_for_retry_after(delays):
    responses = [
        (429, {"Retry-After": 2}, ""),
        (503, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, ""),
        DISCONNECT,
        EMPTY_LISTING,
    ]
    with serve_responses(*responses) as (url, _):
        assert congener.connect(url).list_names() == []
    assert delays == [2, 0.1]


def test_retries_stop_at_retry_seconds(delays):
    with (
        serve_responses(*[(429, {"Retry-After": 2}, "")] * 3) as (url, _),
        pytest.raises(congener.OverloadedError),
    ):
        congener.connect(url, retry_seconds=5).list_names()
    assert delays == [2, 2]


def test_refused_write_is_repeated(delays):
    with serve_responses((429, {"Retry-After": 3}, ""), (204, {}, "")) as (url, methods):
        congener.connect(url).drop("a")
    assert (delays, methods) == ([3], ["DELETE", "DELETE"])


@pytest.mark.parametrize("response", [DISCONNECT, (503, {"Retry-After": 1}, ""), (504, {}, "")])
def test_write_with_unknown_outcome_is_not_repeated(response):
    with (
        serve_responses(response) as (url, methods),
        pytest.raises(congener.UnavailableError, match="may or may not have been applied"),
    ):
        congener.connect(url).drop("a")
    assert methods == ["DELETE"]


@pytest.mark.parametrize(
    ("response", "error_type", "message"),
    [
        ((200, {"Content-Type": "text/html"}, "<html>"), "UnavailableError", "text/html instead"),
        ((200, {}, {"status": "ok"}), "UnavailableError", "not the URL of a Congener"),
        ((404, {}, "<html>"), "UnavailableError", "not the URL of a Congener"),
        ((308, {"Location": "/new/v1/libraries"}, ""), "UnavailableError", "redirects to /new:"),
        (
            (503, PROBLEM | {"Retry-After": 30}, {"detail": "x", "error_type": "StorageError"}),
            "StorageError",
            "x",
        ),
    ],
)
def test_error_names_its_cause(response, error_type, message):
    with (
        serve_responses(response) as (url, _),
        pytest.raises(getattr(congener, error_type), match=message),
    ):
        congener.connect(url).list_names()


def test_truncated_download_raises():
    with serve_responses((200, {"Content-Length": 99}, "id,smiles\n")) as (url, _):
        library = congener.RemoteLibrary(congener.connect(url).connection, "a")
        with pytest.raises(congener.UnavailableError, match="before a complete response"):
            list(library.export())


@pytest.mark.parametrize(
    ("state", "notes"),
    [("cancelled", []), ("done", ["the copy job 1 is not cancelled: it is done"])],
)
def test_raising_progress_cancels_job(state, notes):
    job = {"id": "1", "library": "a", "kind": "copy", "state": "running"}

    def interrupt_job(*_):
        raise KeyboardInterrupt

    with (
        serve_responses((202, {}, job), (200, {}, job | {"state": state})) as (url, methods),
        pytest.raises(KeyboardInterrupt) as raised,
    ):
        congener.connect(url).copy("a", "b", progress=interrupt_job)
    assert (methods, getattr(raised.value, "__notes__", [])) == (["POST", "DELETE"], notes)


def test_closed_port_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(congener.UnavailableError, match=f"cannot connect to {url}"):
            congener.connect(url).drop("a")


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("chem.example.org", None),
        ("https://user:secret@chem.example.org", None),
        ("http://chem.example.org:port", None),
        ("http://chem.example.org", "secret\nsecret"),
    ],
)
def test_invalid_arguments_are_not_quoted(url, key):
    with pytest.raises(congener.InvalidInputError) as raised:
        congener.connect(url, key)
    assert "secret" not in str(raised.value)


def test_private_certificate_needs_ca_bundle(tmp_path):
    certificate, key = tmp_path / "ca.pem", tmp_path / "key.pem"
    arguments = (
        "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    command = ["openssl", *arguments.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serve_responses(EMPTY_LISTING, ssl_context=context) as (url, _):
        with pytest.raises(congener.UnavailableError, match=r"not trusted: self.signed.*ca_bundle"):
            congener.connect(url).list_names()
        with pytest.raises(congener.UnavailableError, match=r"mismatch.*Use the host name"):
            congener.connect(url.replace("127.0.0.1", "localhost"), ca_bundle=certificate).open("a")
        with pytest.raises(congener.UnavailableError, match="use https://"):
            congener.connect(url.replace("https", "http")).list_names()
        assert congener.connect(url, ca_bundle=certificate).list_names() == []
    with pytest.raises(congener.InvalidInputError, match="CA bundle"):
        congener.connect(url, ca_bundle=key)


def test_service_errors_name_key_and_url(service):
    store = ApiKeyStore(service.local.path)
    expired_key = store.add_key("expired", "read", expires=datetime(2020, 1, 1, tzinfo=UTC))
    for key, message in (None, "pass key="), ("wrong", "unknown"), (expired_key, "expired"):
        with pytest.raises(congener.AuthenticationError, match=message):
            congener.connect(service.url, key).open("main")
    with pytest.raises(congener.PermissionDeniedError, match="may only read"):
        congener.connect(service.url, store.add_key("reader", "read")).drop("main")
    with pytest.raises(congener.UnavailableError, match="without /v1"):
        congener.connect(f"{service.url}/v1", service.key).open("main")


def test_forked_child_gets_own_connections(service, monkeypatch):
    remote = congener.connect(service.url, service.key)
    inherited = remote.connection._get_transport()
    monkeypatch.setattr(connection, "getpid", lambda: -1)
    assert "main" in remote.list_names()
    assert remote.connection._get_transport() is not inherited
