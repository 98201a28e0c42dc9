"""Test servers on the loopback interface, in a thread or in a subprocess."""

import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import psutil
import uvicorn

from congener import Catalog
from congener.warmup import compile_kernels
from congener_service.api.app import create_app
from congener_service.api.http_protocol import UpgradeIgnoringProtocol
from congener_service.auth.api_keys import ApiKeyStore
from congener_service.settings import Settings

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"
DRUGS = [
    {"id": "aspirin", "smiles": ASPIRIN, "fields": {"Vendor": "Acme", "Price": "7"}},
    {"id": "sodium salt", "smiles": "CC(=O)Oc1ccccc1C(=O)[O-].[Na+]", "fields": {"Vendor": "=1+1"}},
    {"id": "salicylic", "smiles": "Oc1ccccc1C(=O)O", "fields": {"Vendor": "Acme", "Price": "3"}},
    {"id": "paracetamol", "smiles": "CC(=O)Nc1ccc(O)cc1"},
    {"id": "twice", "smiles": "CCCCCCCCO"},
    {"id": "twice", "smiles": "CCCCCCCCCCCCO"},
]


def add_drugs(data_directory, name="drugs"):
    with Catalog(data_directory) as catalog:
        catalog.create(name).add(DRUGS)


def wait_until(condition, timeout_seconds=60):
    """Return the first truthy value of `condition`."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition not met in {timeout_seconds} seconds"
        time.sleep(0.02)
    return value


def wait_for_job(client, job):
    path = f"/v1/jobs/{job['id']}"
    wait_until(lambda: client.get(path).json()["state"] not in ("queued", "running"))
    return client.get(path).json()


def upload_files(client, name, *files, **form):
    parts = [("file", file) for file in files]
    return client.post(f"/v1/libraries/{name}/loads", files=parts, data=form)


def get_problem_detail(response, status):
    """Assert that `response` has problem details with `status`, and return its `detail`."""
    assert (response.status_code, response.json()["status"]) == (status, status), response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


def open_raw_request(client, head):
    """Send the request line and headers in `head` with the client's key, and return the socket."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)
    key = client.headers.get("authorization", "")
    connection.sendall(f"{head}\r\nHost: localhost\r\nAuthorization: {key}\r\n\r\n".encode())
    return connection


def create_client(port, data_directory):
    key = ApiKeyStore(data_directory).add_key(f"test {time.time_ns()}", "write")
    return httpx.Client(
        base_url=f"http://127.0.0.1:{port}",
        headers={"Authorization": f"Bearer {key}"},
        timeout=60,
        trust_env=False,
        verify=False,  # there is no TLS here, and loading certificates is slow
    )


@contextmanager
def run_server_thread(data_directory, **settings):
    """Serve `data_directory` from a thread, and yield a client with a write key."""
    compile_kernels()
    app = create_app(Settings(data=data_directory, **settings))
    config = uvicorn.Config(
        app, log_config=None, access_log=False, http=UpgradeIgnoringProtocol, ws="none"
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        wait_until(lambda: server.started)
        try:
            with create_client(port, data_directory) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


_SERVER_SCRIPT = (
    "from congener_service import server, settings; server.run_server(settings.Settings())"
)


@contextmanager
def run_server_process(data_directory, log_path, **settings):
    """Serve `data_directory` from a subprocess, and yield the process and a client."""
    settings = {"workers": 1, "port": 0} | settings | {"data": data_directory}
    variables = {f"CONGENER_{name.upper()}": str(value) for name, value in settings.items()}
    with log_path.open("w") as stream:
        process = psutil.Popen(
            [sys.executable, "-c", _SERVER_SCRIPT],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stderr=stream,
        )

    def find_port():
        assert process.poll() is None, log_path.read_text()
        text = log_path.read_text()
        is_ready = text.count("startup complete") == settings["workers"]
        return is_ready and re.search(r"127\.0\.0\.1:(\d+)", text)

    try:
        with create_client(wait_until(find_port, 300)[1], data_directory) as client:
            yield process, client
    finally:
        if process.poll() is None:
            process.terminate()
        process.wait()
