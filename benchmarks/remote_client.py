"""The remote client against a raw keep-alive request, and against a local batch.

python -m benchmarks.remote_client LIBRARY_DIRECTORY queries.smi [--batch-size 10000]
"""

import os
import subprocess
import time
from itertools import cycle, islice
from pathlib import Path

import typer

import congener
from benchmarks.datasets import CONGENER_COMMAND, read_smiles
from benchmarks.http_server import WARM_UP_SECONDS, connect_to_library, link_library
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import Timing, time_interleaved
from congener_service.server import choose_worker_count
from tests.support.servers import run_server_process


def print_comparison(name: str, timings: dict[str, Timing], baseline: str, subject: str) -> None:
    """Print the median of `baseline` and of `subject`, and their ratio."""
    medians = timings[baseline].median, timings[subject].median
    print_row(f"{name}, against {baseline}", *medians, medians[1] / medians[0])


def time_batches(
    local: congener.Library, remote: congener.RemoteLibrary, batch: list[str], repeat_count: int
) -> None:
    """Print the time of a batch. A local result computes `match` and `fields` only when read."""
    calls = {
        "local": lambda queries: len(local.search_many(queries)),
        "local with to_dict": lambda queries: len(local.search_many(queries).to_dict()),
        "remote": lambda queries: len(remote.search_many(queries)),
    }
    timings = time_interleaved(calls, [batch] * repeat_count, round_size=1)
    for baseline in "local", "local with to_dict":
        print_comparison(f"a batch of {len(batch):,}", timings, baseline, "remote")


def time_commands(directory: Path, url: str, key: str, structures: list[str]) -> None:
    """Print the time of `congener search` with `--data` and with `--url`."""

    def run_search(structure: str, *target: str | Path) -> None:
        command = [*CONGENER_COMMAND, "search", directory.name, structure, *target]
        subprocess.run(command, capture_output=True, check=True, env=environment)

    environment = os.environ | {"CONGENER_KEY": key}
    calls = {
        "--data": lambda structure: run_search(structure, "--data", directory.parent),
        "--url": lambda structure: run_search(structure, "--url", url),
    }
    print_comparison("`congener search`", time_interleaved(calls, structures), "--data", "--url")


def main(
    directory: Path,
    query_file: Path,
    batch_size: int = 10_000,
    repeat_count: int = 3,
    workers: int = 0,
) -> None:
    """Print a table of medians. A batch repeats the queries if `query_file` has too few.

    The service has its default number of `workers`, unless that is set.
    """
    worker_count = workers or choose_worker_count()
    structures = list(islice(read_smiles(query_file), batch_size))
    with (
        congener.Library.open(directory) as local,
        link_library(directory) as data_directory,
        run_server_process(data_directory, data_directory / "serve.log", workers=worker_count) as (
            _,
            client,
        ),
    ):
        url, authorization = str(client.base_url), client.headers["Authorization"]
        key, search_path = authorization.split()[1], f"/v1/libraries/{directory.name}/search"
        local.warm_up()
        time.sleep(WARM_UP_SECONDS)
        remote = congener.connect(url, key).open(directory.name)
        print_header(f"{len(local):,} compounds, ms", "baseline", "remote client", "ratio")
        with connect_to_library(client.base_url.port, authorization, directory.name) as send:
            calls = {
                "http.client": lambda text: len(send("POST", "/search", {"smiles": text, "k": 10})),
                "httpx.Client": lambda text: client.post(search_path, json={"smiles": text}).json(),
                "remote": lambda text: len(remote.search(text, k=10).hits),
            }
            timings = time_interleaved(calls, structures[:1000], round_size=20)
        for baseline in "http.client", "httpx.Client":
            print_comparison("top 10", timings, baseline, "remote")
        time_batches(local, remote, list(islice(cycle(structures), batch_size)), repeat_count)
        time_commands(directory, url, key, structures[:repeat_count])


if __name__ == "__main__":
    typer.run(main)
