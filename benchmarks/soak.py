"""A load test of the service, on loopback: searches during edits and a load, and throughput.

python -m benchmarks.soak library.smi.gz queries.smi WORK_DIRECTORY [--seconds 300] [--clients 32]
"""

import asyncio
import json
import re
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
import psutil
import typer
import uvloop

import congener
from benchmarks.datasets import read_smiles
from benchmarks.http_server import WARM_UP_SECONDS
from benchmarks.markdown_tables import print_header, print_row
from tests.support.servers import run_server_process

SEARCHED_LIBRARY, LOADED_LIBRARY = "soak-searched", "soak-loaded"
EDITED_ID_PREFIX = "soak-edit-"
CONNECTION_ROUNDS = 5  # the distribution of connections over workers is random
TIMEOUT_SECONDS = 120  # for each request

Hits = list[tuple[str, float]]


class SoakOptions(NamedTuple):
    """The command's arguments."""

    library: Path
    queries: Path
    work_directory: Path
    seconds: float
    clients: int


class Server(NamedTuple):
    """A running service."""

    process: psutil.Process
    port: int
    authorization: str

    def create_client(self) -> httpx.AsyncClient:
        """Return a client for all but the timed searches."""
        return httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{self.port}/v1",
            headers={"Authorization": self.authorization},
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        )


class ClientStatistics:
    """The latencies and the errors of a group of clients."""

    def __init__(self) -> None:
        self.milliseconds: list[float] = []
        self.errors: Counter[str] = Counter()


@contextmanager
def run_server(work_directory: Path, worker_count: int) -> Iterator[Server]:
    """Run `congener serve` until the block ends."""
    with run_server_process(work_directory, work_directory / "soak.log", workers=worker_count) as (
        process,
        client,
    ):
        time.sleep(WARM_UP_SECONDS)
        yield Server(process, client.base_url.port, client.headers["Authorization"])


def is_expected_response(body: bytes, expected: Hits) -> bool:
    """Return whether `body` has the `expected` hits, allowing for edited compounds."""
    hits = [(hit["id"], hit["score"]) for hit in json.loads(body)["hits"]]
    unedited = [hit for hit in hits if not hit[0].startswith(EDITED_ID_PREFIX)]
    is_sorted = hits == sorted(hits, key=lambda hit: -hit[1])
    return is_sorted and len(hits) >= len(expected) and unedited == expected[: len(unedited)]


async def run_search_client(
    server: Server,
    expected_hits: dict[str, Hits],
    start: int,
    statistics: ClientStatistics,
    should_continue: Callable[[], bool],
) -> None:
    """Search on one connection, with raw HTTP, since a client library would dominate the time."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    head = f"POST /v1/libraries/{SEARCHED_LIBRARY}/search HTTP/1.1\r\nHost: localhost\r\n"
    head += f"Authorization: {server.authorization}\r\nContent-Length: "
    for smiles in islice(cycle(expected_hits), start, None):
        if not should_continue():
            break
        query, start_time = json.dumps({"smiles": smiles}), time.perf_counter()
        writer.write(f"{head}{len(query)}\r\n\r\n{query}".encode())
        async with asyncio.timeout(TIMEOUT_SECONDS):
            headers = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
        statistics.milliseconds.append(1e3 * (time.perf_counter() - start_time))
        if (status := headers[9:12].decode()) != "200":
            statistics.errors[f"status {status}"] += 1
        elif not is_expected_response(body, expected_hits[smiles]):
            statistics.errors["wrong result"] += 1
    writer.close()


async def search_while(
    server: Server, expected_hits: dict[str, Hits], client_count: int, activity: Awaitable[Any]
) -> tuple[ClientStatistics, Any]:
    """Search from `client_count` connections until `activity` ends, and return its result too."""
    statistics, task = ClientStatistics(), asyncio.ensure_future(activity)
    starts = (number * len(expected_hits) // client_count for number in range(client_count))
    await asyncio.gather(
        *(
            run_search_client(server, expected_hits, start, statistics, lambda: not task.done())
            for start in starts
        )
    )
    return statistics, await task


async def run_edit_loop(server: Server, queries: list[str], seconds: float) -> int:
    """Add and delete the queries themselves, verify each edit, and return the edit count."""
    library, deadline = f"/libraries/{SEARCHED_LIBRARY}", time.monotonic() + seconds
    async with server.create_client() as client:
        for number in count():
            id, query = f"{EDITED_ID_PREFIX}{number}", {"smiles": queries[number % len(queries)]}
            for method, body in ("PUT", query), ("DELETE", None):
                path = f"{library}/compounds/{id}"
                (await client.request(method, path, json=body)).raise_for_status()
                response = await client.post(f"{library}/search", json=query | {"threshold": 1})
                if any(hit["id"] == id for hit in response.json()["hits"]) != (method == "PUT"):
                    raise SystemExit(f"the search after {method} {id} did not reflect the edit")
            if time.monotonic() > deadline:
                break
    return 2 * (number + 1)


@asynccontextmanager
async def run_load_job(server: Server, file: Path) -> AsyncIterator[Callable[[], Awaitable[Any]]]:
    """Upload a file, and yield a function that fetches its job. On exit, undo the load."""
    async with server.create_client() as client:
        with file.open("rb") as stream:
            accepted = await client.post(
                f"/libraries/{LOADED_LIBRARY}/loads", files={"file": stream}
            )
        path = f"/jobs/{accepted.raise_for_status().json()['id']}"

        async def fetch_job() -> Any:
            job_status = (await client.get(path)).raise_for_status().json()
            if job_status["state"] == "failed":
                raise SystemExit(f"the load failed: {job_status['error']}")
            return job_status

        try:
            yield fetch_job
        finally:
            await client.delete(path)
            await client.delete(f"/libraries/{LOADED_LIBRARY}")


async def sample_memory(server: Server, seconds: float) -> list[float]:
    """Return five evenly spaced samples of the worker's unshared memory, in MB."""
    samples = []
    for _ in range(5):
        await asyncio.sleep(seconds / 5)
        memory = server.process.memory_info()
        samples.append((memory.rss - getattr(memory, "shared", 0)) / 1e6)
    return samples


async def run_scenarios(options: SoakOptions, expected_hits: dict[str, Hits]) -> bool:
    """Print one row for each scenario, and return whether all responses were correct."""
    all_statistics: list[ClientStatistics] = []

    async def run_scenario(
        server: Server, name: str, client_count: int, activity: Awaitable[Any]
    ) -> Any:
        start_time = time.perf_counter()
        statistics, result = await search_while(server, expected_hits, client_count, activity)
        times, seconds = statistics.milliseconds, time.perf_counter() - start_time
        metrics = len(times) / seconds, *map(float, np.percentile(times, [50, 99]))
        print_row(name, client_count, seconds, *metrics, dict(statistics.errors) or "none")
        all_statistics.append(statistics)
        return result

    async def wait_for_load(fetch_job: Callable[[], Awaitable[Any]]) -> None:
        deadline = time.monotonic() + options.seconds
        while (await fetch_job())["state"] != "done" and time.monotonic() < deadline:
            await asyncio.sleep(0.5)

    short_seconds, clients = min(options.seconds, 15), options.clients
    print_header("searches", "clients", "s", "a second", "median ms", "p99 ms", "errors")

    async def run_with_new_connections(server: Server, name: str) -> None:
        for _ in range(CONNECTION_ROUNDS):
            await run_scenario(server, name, clients, asyncio.sleep(short_seconds / 3))

    with run_server(options.work_directory, worker_count=2) as server:
        await run_with_new_connections(server, "two workers")
    with run_server(options.work_directory, worker_count=1) as server:
        await run_with_new_connections(server, "one worker")
        await run_scenario(server, "idle", 1, asyncio.sleep(short_seconds))
        async with run_load_job(server, options.library) as fetch_job:
            await run_scenario(server, "during a load", 1, wait_for_load(fetch_job))
        async with run_load_job(server, options.library) as fetch_job:
            editing = run_edit_loop(server, list(expected_hits), options.seconds)
            both = asyncio.gather(editing, sample_memory(server, options.seconds))
            edit_count, megabytes = await run_scenario(
                server, "during edits and a load", clients, both
            )
            job = await fetch_job()
    print(f"\n{edit_count:,} edits were all visible to the next search.")
    print(f"The load was then {job['state']}, at {job['progress']:.0%}.")
    print("The worker's memory, in MB:", ", ".join(f"{sample:.0f}" for sample in megabytes))
    return not any(statistics.errors for statistics in all_statistics)


def compute_expected_hits(options: SoakOptions) -> dict[str, Hits]:
    """Load the library, if missing, and search it in this process."""
    with congener.Catalog(options.work_directory) as catalog:
        with suppress(congener.NotFoundError):
            catalog.drop(LOADED_LIBRARY)
        if SEARCHED_LIBRARY not in catalog.list_names():
            catalog.create(SEARCHED_LIBRARY).load(options.library)
        library = catalog.open(SEARCHED_LIBRARY)
        queries = list(read_smiles(options.queries))
        return {
            smiles: [(hit.id, hit.score) for hit in result.hits]
            for smiles, result in zip(queries, library.search_each(queries), strict=True)
            if result.hits
        }


def main(
    library_file: Path,
    query_file: Path,
    work_directory: Path,
    seconds: float = 300,
    clients: int = 32,
) -> None:
    """Print a table in Markdown. Exit with 1 if any search failed or was wrong."""
    options = SoakOptions(library_file, query_file, work_directory, seconds, clients)
    sys.exit(not uvloop.run(run_scenarios(options, compute_expected_hits(options))))


if __name__ == "__main__":
    typer.run(main)
