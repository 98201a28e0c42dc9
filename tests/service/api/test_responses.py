import sqlite3
import time
from contextlib import closing
from threading import Event
from types import SimpleNamespace

import httpx
import pytest

from congener import Catalog, Library
from congener.runtime.process_pool import get_shared_pool
from congener_service.api import responses, spooling
from tests.support.servers import ASPIRIN, add_drugs, run_server_thread, wait_until

EXPORT = "/v1/libraries/wide/export"


@pytest.fixture(scope="module")
def expected_export(server_data_directory):
    """The CSV of the library `wide`, which is larger than the socket buffers."""
    with Catalog(server_data_directory) as catalog:
        library = catalog.create("wide")
        fields = {"note": "x" * 10_000}
        library.add({"id": str(row), "smiles": "CCO", "fields": fields} for row in range(3_000))
        return "".join(library.export()).encode()


def test_stalled_export_releases_wal_and_still_completes(
    client, server_data_directory, expected_export
):
    with client.stream("GET", EXPORT) as response:
        client.put("/v1/libraries/wide/compounds/new", json={"smiles": "CCN"})
        with closing(
            sqlite3.connect(server_data_directory / "wide" / "library.sqlite", timeout=0)
        ) as database:
            wait_until(
                lambda: database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
            )
        client.delete("/v1/libraries/wide/compounds/new")
        assert response.read() == expected_export


def test_export_completes_without_free_disk_space(client, expected_export, monkeypatch):
    monkeypatch.setattr(spooling.shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert client.get(EXPORT).content == expected_export


@pytest.mark.usefixtures("expected_export")
def test_download_aborted_by_send_timeout_is_incomplete(client, monkeypatch, caplog):
    monkeypatch.setattr(responses, "_SEND_TIMEOUT_SECONDS", 0.1)
    # A reused connection's receive buffer may have grown enough to hold the whole export.
    client.get("/healthz", headers={"Connection": "close"})
    with client.stream("GET", EXPORT) as response:
        wait_until(lambda: "aborted a download" in caplog.text)
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()


def test_export_that_fails_midway_is_incomplete(client, monkeypatch):
    def export_and_fail(*_):
        yield "id,smiles\n"
        raise OSError

    monkeypatch.setattr(Library, "export", export_and_fail)
    with pytest.raises(httpx.RemoteProtocolError):
        client.get("/v1/libraries/drugs/export")


def test_disconnect_midway_stops_export(client, monkeypatch):
    stopped = Event()

    def export_and_hang(*_):
        try:
            yield "id,smiles\n"
            get_shared_pool().run_task(time.sleep, 600)
        finally:
            stopped.set()

    monkeypatch.setattr(Library, "export", export_and_hang)
    with client.stream("GET", "/v1/libraries/drugs/export") as response:
        assert next(response.iter_raw()) == b"id,smiles\n"
    assert stopped.wait(60)


def test_file_truncated_at_max_k_has_header_and_file_name(tmp_path):
    add_drugs(tmp_path)
    search, aspirin, water = "/v1/libraries/drugs/search", {"smiles": ASPIRIN}, {"smiles": "O"}
    with run_server_thread(tmp_path, max_k=2) as client:
        for format in "csv", "sdf":
            for path, payload, count, stem in [
                (search, aspirin, "1", "hits-truncated"),
                (search, aspirin | {"k": 2}, "0", "hits"),
                (f"{search}/batch", {"queries": [aspirin, water, aspirin]}, "2", "hits-truncated"),
            ]:
                response = client.post(f"{path}?format={format}", json=payload | {"threshold": 0.1})
                assert response.headers["Congener-Truncated-Queries"] == count
                assert response.headers["Content-Disposition"].endswith(f'"{stem}.{format}"')
