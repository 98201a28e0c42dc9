import json
import time
from contextlib import contextmanager
from threading import Event

import psutil
import pytest

from congener import Library
from congener.runtime.process_pool import get_background_pool, get_shared_pool
from tests.support.servers import ASPIRIN, open_raw_request, wait_until

SEARCH = "/v1/libraries/drugs/search"
PATTERN_SEARCH = {"contains": ["c1ccccc1"], "k": 1}


@contextmanager
def send_request(client, method, path, payload):
    body = json.dumps(payload).encode()
    with open_raw_request(
        client, f"{method} {path} HTTP/1.1\r\nContent-Length: {len(body)}"
    ) as socket:
        socket.sendall(body)
        yield


@pytest.fixture
def hang_workers(client, monkeypatch):
    """Make every worker call hang, and return a function that returns the busy workers' ids."""
    client.post("/v1/pictures", json={"structures": ["C"]})
    workers = get_shared_pool()
    wait_until(lambda: not workers._busy)
    call = workers.run_task
    monkeypatch.setattr(workers, "run_task", lambda *_, **__: call(time.sleep, 600))
    return lambda: [process.pid for process in list(workers._busy)]


@pytest.mark.parametrize(
    ("method", "path", "payload"),
    [
        ("POST", SEARCH, {"smiles": ASPIRIN, "contains": ["C" * 600]}),
        ("POST", SEARCH, {"smiles": "C" * 999}),
        ("POST", f"{SEARCH}?format=sdf", {"smiles": ASPIRIN}),
        ("POST", f"{SEARCH}/batch", {"queries": [{"smiles": "C" * 999}] * 3}),
        ("POST", "/v1/pictures", {"structures": [ASPIRIN] * 20}),
        ("POST", "/v1/compare", {"a": {"smiles": ASPIRIN}, "b": {"smiles": "CCO"}}),
        ("GET", "/v1/libraries/drugs/export?format=sdf", {}),
    ],
)
def test_disconnect_kills_workers_of_request(client, hang_workers, method, path, payload):
    with send_request(client, method, path, payload):
        pids = wait_until(hang_workers)
        assert client.get("/healthz").status_code == 200
    wait_until(lambda: not any(map(psutil.pid_exists, pids)) and not hang_workers())


def test_disconnected_pattern_searches_do_not_block_next_search(client):
    library = "/v1/libraries/chains"
    client.put(library)
    client.post(f"{library}/compounds", json={"compounds": [{"smiles": "C" * 40 + "c1ccccc1"}]})
    query = {"smiles": "CCCC", "contains": ["smarts:" + "C." * 30 + "C" * 11]}
    for _ in range(3):
        with send_request(client, "POST", f"{library}/search", query):
            wait_until(lambda: get_shared_pool()._busy)
    wait_until(lambda: not (get_shared_pool()._busy or get_background_pool()._busy), 30)
    response = client.post(f"{library}/search", json={"smiles": "CCCC", **PATTERN_SEARCH})
    assert len(response.json()["hits"]) == 1


def test_write_is_applied_after_its_client_disconnects(client, monkeypatch):
    library, started, disconnected = "/v1/libraries/written", Event(), Event()
    client.put(library)
    add = Library.add

    def add_after_disconnect(*arguments):
        started.set()
        disconnected.wait(60)
        get_shared_pool().run_task(time.sleep, 0.1)
        return add(*arguments)

    monkeypatch.setattr(Library, "add", add_after_disconnect)
    with send_request(client, "PUT", f"{library}/compounds/a", {"smiles": "CCO"}):
        assert started.wait(60)
    disconnected.set()
    wait_until(lambda: client.get(f"{library}/compounds/a").status_code == 200)
