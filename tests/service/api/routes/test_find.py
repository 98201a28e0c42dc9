import csv
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from congener import Catalog
from congener.library.base import BaseLibrary
from congener.runtime.cancellation import call_on_cancel
from congener.runtime.process_pool import get_background_pool, get_shared_pool
from tests.support.servers import (
    DRUGS,
    get_problem_detail,
    open_raw_request,
    run_server_thread,
    wait_until,
)

ACID_IDS = ["aspirin", "sodium salt", "salicylic"]


@pytest.fixture(scope="module", autouse=True)
def add_sharded_library(server_data_directory):
    with Catalog(server_data_directory) as catalog:
        catalog.load("sharded", DRUGS, shards=2)


def post_find(client, names="drugs", format=None, **options):
    parameters = {"format": format} if format else {}
    return client.post(f"/v1/libraries/{names}/find", params=parameters, json=options)


@pytest.mark.parametrize("names", ["drugs", "sharded", "sharded,drugs"])
def test_json_and_csv_pages_share_total_and_cursor(client, server_data_directory, names):
    options = {"contains": ["C(=O)[O-]"], "limit": 2}
    expected_ids = ACID_IDS * len(names.split(","))
    page = post_find(client, names, **options).json()
    with Catalog(server_data_directory) as catalog:
        assert page == catalog.open_libraries(names).find(**options).to_dict()
    assert [hit["id"] for hit in page["hits"]] == expected_ids[:2]
    headers = post_find(client, names, "csv", **options).headers
    assert headers["congener-total"] == str(len(expected_ids))
    assert headers["congener-next"] == page["next"]

    options |= {"limit": 100, "after": page["next"], "count": False}
    last_page = post_find(client, names, "csv", **options)
    assert [row["id"] for row in csv.DictReader(io.StringIO(last_page.text))] == expected_ids[2:]
    assert not {"congener-total", "congener-next"} & last_page.headers.keys()


@pytest.mark.parametrize(
    ("format", "separator"), [("sdf", "$$$$\n"), ("smiles", "\tAcme\t"), ("jsonl", "\n")]
)
def test_file_has_one_record_for_each_hit(client, format, separator):
    response = post_find(client, format=format, fields={"Vendor": {"substring": "acm"}})
    assert response.text.count(separator) == int(response.headers["congener-total"]) == 2


def test_request_takes_1000_patterns(client):
    lacks = [f"[{mass}C]" for mass in range(1, 999)] + ["N"]
    response = post_find(client, contains=["c1ccccc1"], lacks=lacks)
    assert [hit["id"] for hit in response.json()["hits"]] == ACID_IDS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contains": ["c1ccccc1C("]}, "position"),
        ({"k": 3}, "k"),
        ({"after": "page2"}, "not a cursor"),
        ({"format": "pdf"}, "format"),
    ],
)
def test_invalid_request_is_rejected(client, options, message):
    assert message in get_problem_detail(post_find(client, **options), 422)


def test_slow_patterns_do_not_block_other_patterns(client, monkeypatch):
    resume_event, find, blocked_options = threading.Event(), BaseLibrary.find, []

    def block_and_find(library, options):
        if options.lacks:
            blocked_options.append(options)
            resume_event.wait(60)
        return find(library, options)

    monkeypatch.setattr(BaseLibrary, "find", block_and_find)
    monkeypatch.setattr("congener_service.api.queries._INTERACTIVE_CONCURRENCY", 2)
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(post_find, client, lacks=["N"]) for _ in range(4)]
        try:
            wait_until(lambda: len(blocked_options) == 2)
            assert post_find(client, contains=["c1ccccc1"]).json()["total"] == 4
            assert not any(future.done() for future in futures)
        finally:
            resume_event.set()


def test_disconnect_cancels_find(client, monkeypatch):
    start_event, cancel_event, find = threading.Event(), threading.Event(), BaseLibrary.find

    def wait_for_cancellation(library, options):
        with call_on_cancel(cancel_event.set):
            start_event.set()
            cancel_event.wait(60)
        return find(library, options)

    monkeypatch.setattr(BaseLibrary, "find", wait_for_cancellation)
    body = json.dumps({"contains": ["N"]})
    head = f"POST /v1/libraries/drugs/find HTTP/1.1\r\nContent-Length: {len(body)}"
    with open_raw_request(client, head) as connection:
        connection.sendall(body.encode())
        assert start_event.wait(60)
    assert cancel_event.wait(60)


def test_pathological_patterns_leave_shared_workers_available(tmp_path):
    with Catalog(tmp_path) as catalog:
        catalog.create("chain").add([{"id": "C40", "smiles": "C" * 40 + "N"}])
    request_count = get_shared_pool().worker_count
    with run_server_thread(tmp_path) as client, ExitStack() as connections:
        for index in range(request_count):
            body = json.dumps({"contains": ["smarts:" + "C." * (30 - index) + "C" * (11 + index)]})
            head = f"POST /v1/libraries/chain/find HTTP/1.1\r\nContent-Length: {len(body)}"
            connections.enter_context(open_raw_request(client, head)).sendall(body.encode())
        wait_until(lambda: get_background_pool()._busy and not get_shared_pool()._busy)
        assert post_find(client, "chain", contains=["CN"]).json()["total"] == 1
        connections.close()
        wait_until(lambda: not get_background_pool()._busy)
