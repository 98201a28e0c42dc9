import signal
import socket
from contextlib import ExitStack

import psutil
import pytest

from congener import Catalog
from congener.runtime.filesystem import acquire_lock
from congener_service import server
from tests.support.servers import (
    ASPIRIN,
    add_drugs,
    get_problem_detail,
    run_server_process,
    run_server_thread,
    upload_files,
    wait_until,
)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def count_connected_workers(server_process, port):
    """Open 32 connections at once, and return the number of processes that accept any."""

    def count_connections():
        return [
            sum(
                connection.laddr.port == port and getattr(connection.raddr, "port", 0) in ports
                for connection in process.net_connections("tcp")
            )
            for process in [server_process, *server_process.children()]
        ]

    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(32)
        ]
        ports = {client_socket.getsockname()[1] for client_socket in sockets}
        wait_until(lambda: sum(count_connections()) == len(sockets))
        return sum(map(bool, count_connections()))


@pytest.mark.parametrize(
    ("core_count", "gibibytes", "expected"), [(2, 24, 2), (64, 512, 8), (16, 6, 3), (4, 1, 1)]
)
def test_default_worker_count_fits_cores_and_memory(monkeypatch, core_count, gibibytes, expected):
    monkeypatch.setattr(server, "get_core_count", lambda: core_count)
    monkeypatch.setattr(server, "read_memory_limit", lambda: gibibytes * 2**30)
    assert server.choose_worker_count() == expected


def test_demo_is_read_only_and_serves_only_the_demo_library(tmp_path):
    add_drugs(tmp_path)
    with run_server_process(tmp_path, tmp_path / "log", demo=True) as (process, client):
        del client.headers["authorization"]
        [library] = client.get("/v1/libraries").json()["libraries"]
        assert (library["name"], library["compounds"] > 4900) == ("demo", True)
        upgrade = {"Connection": "Upgrade", "Upgrade": "h2c"}
        result = client.post("/v1/libraries/demo/search", json={"id": "1"}, headers=upgrade).json()
        assert result["hits"][0]["match"] == "identical"
        assert "read-only" in get_problem_detail(client.delete("/v1/libraries/demo"), 403)
        assert client.get("/v1/libraries", headers={"Host": "elsewhere.example"}).status_code == 403
        process.terminate()
        assert process.wait() == 0


@pytest.mark.parametrize(("workers", "stop_signal"), [(1, signal.SIGKILL), (2, signal.SIGTERM)])
def test_workers_share_state_and_shutdown_leaves_no_process(tmp_path, workers, stop_signal):
    add_drugs(tmp_path)
    log_path, no_keep_alive = tmp_path / "log", {"Connection": "close"}
    with (
        run_server_process(tmp_path, log_path, workers=workers) as (process, client),
        acquire_lock(tmp_path / "drugs" / "load.lock"),  # as another load would hold it
    ):
        assert "congener keys add" in log_path.read_text()
        job = upload_files(client, "drugs", ("a.smi", "CCN new")).json()
        for _ in range(20):
            client.post(
                "/v1/libraries/drugs/search", json={"smiles": ASPIRIN}, headers=no_keep_alive
            )
        assert client.get("/v1/libraries/drugs/compounds/SECRET-1").status_code == 404
        expected_metric = 'route="/v1/libraries/{name}/search",status="200"} 20.0'
        wait_until(lambda: expected_metric in client.get("/metrics", headers=no_keep_alive).text)
        wait_until(
            lambda: (
                "another load" in client.get(f"/v1/jobs/{job['id']}", headers=no_keep_alive).text
            )
        )
        assert count_connected_workers(process, client.base_url.port) == workers
        descendants = process.children(recursive=True)
        process.send_signal(stop_signal)
        assert process.wait() == (0 if stop_signal == signal.SIGTERM else -stop_signal)
        wait_until(lambda: all(map(has_exited, descendants)))
    assert ASPIRIN not in log_path.read_text()
    assert "SECRET-1" not in log_path.read_text()
    with run_server_thread(tmp_path) as client, Catalog(tmp_path) as catalog:
        restarted_job = client.get(f"/v1/jobs/{job['id']}").json()
        assert (restarted_job["state"], catalog.open("drugs").get("new")) == ("failed", [])
        assert "interrupted" in restarted_job["error"]
        wait_until(lambda: not list(tmp_path.rglob("a.smi")))
