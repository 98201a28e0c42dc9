"""The top-10 search of two checkouts, in Python and over HTTP, in interleaved rounds.

python -m benchmarks.versions OLD_SOURCE OLD_DATA NEW_SOURCE NEW_DATA queries.smi

Each checkout runs in its own processes, opens only its own data directory, and is used only
through documented interfaces.
"""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

from benchmarks.datasets import CONGENER_COMMAND, read_smiles
from benchmarks.http_server import WARM_UP_SECONDS, connect_to_library, link_library
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import time_call
from tests.support.servers import wait_until

RoundTimer = Callable[[list[str]], list[float]]
"""Searches with each SMILES, and returns the milliseconds of each search."""

ROUND_SIZE = 50
STARTUP_TIMEOUT_SECONDS = 600  # includes compiling the kernels
SEARCH_SCRIPT = """
import json, sys, time, congener
source_directory, library_directory, reads_match = sys.argv[1:]
assert congener.__file__.startswith(source_directory), congener.__file__
library = congener.Library.open(library_directory, threads=1)
for line in sys.stdin:
    milliseconds = []
    for smiles in json.loads(line):
        start = time.perf_counter()
        hits = library.search(smiles, k=10).hits
        [(hit.id, hit.score, hit.match if reads_match else None) for hit in hits]
        milliseconds.append(1e3 * (time.perf_counter() - start))
    print(json.dumps(milliseconds), flush=True)
"""


class Checkout(NamedTuple):
    """A version of the source, and a library that this version loaded."""

    source_directory: Path
    library_directory: Path

    def get_environment(self) -> dict[str, str]:
        """Return the environment variables with which Python imports this checkout."""
        roots = (str(self.source_directory / root) for root in ("index", "service"))
        return os.environ | {"PYTHONPATH": os.pathsep.join(roots)}


def create_checkout(source_directory: Path, data_directory: Path, name: str | None) -> Checkout:
    """Return the checkout with the library `name`, by default the first in `data_directory`."""
    name = name or min(data_directory.glob("*/library.sqlite")).parent.name
    return Checkout(source_directory.resolve(), data_directory / name)


@contextmanager
def start_python_timer(checkout: Checkout, reads_match: bool) -> Iterator[RoundTimer]:
    """Time `Library.search` inside a subprocess that runs `checkout`."""
    command = [sys.executable, "-c", SEARCH_SCRIPT, *checkout, "1" if reads_match else ""]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=checkout.get_environment(), **pipes) as process:

        def time_round(queries: list[str]) -> list[float]:
            print(json.dumps(queries), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield time_round


@contextmanager
def start_http_timer(checkout: Checkout) -> Iterator[RoundTimer]:
    """Time requests with a key to `congener serve` of `checkout`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
    with ExitStack() as stack:
        data_directory = stack.enter_context(link_library(checkout.library_directory))
        environment = checkout.get_environment() | {"CONGENER_DATA": str(data_directory)}
        log_path = data_directory / "serve.log"
        settings = {"env": environment, "stderr": stack.enter_context(log_path.open("w"))}
        add_key = [*CONGENER_COMMAND, "keys", "add", "benchmark", "--role", "read"]
        key = subprocess.check_output(add_key, text=True, **settings).strip()
        serve = [*CONGENER_COMMAND, "serve", "--port", str(address[1])]
        server = stack.enter_context(subprocess.Popen(serve, stdout=subprocess.DEVNULL, **settings))
        stack.callback(server.terminate)

        def is_listening() -> bool:
            if server.poll() is not None:
                raise SystemExit(log_path.read_text())
            with socket.socket() as probe:
                return probe.connect_ex(address) == 0

        wait_until(is_listening, STARTUP_TIMEOUT_SECONDS)
        time.sleep(WARM_UP_SECONDS)
        send_request = stack.enter_context(
            connect_to_library(address[1], f"Bearer {key}", checkout.library_directory.name)
        )

        def search_top_ten(smiles: str) -> object:
            return json.loads(send_request("POST", "/search", {"smiles": smiles, "k": 10}))

        yield lambda queries: [time_call(search_top_ten, smiles)[0] for smiles in queries]


def print_comparison(name: str, timers: list[RoundTimer], queries: list[str], passes: int) -> None:
    """Print one row. The first pass is an untimed warm-up, and the order alternates by round."""
    rounds = [queries[start:][:ROUND_SIZE] for start in range(0, len(queries), ROUND_SIZE)]
    milliseconds: list[list[float]] = [[] for _ in timers]
    for round_index, batch in enumerate(rounds * (passes + 1)):
        for index in (1, 0) if round_index % 2 else (0, 1):
            milliseconds[index] += timers[index](batch)
    old, new = (np.percentile(times[len(queries) :], [50, 99]) for times in milliseconds)
    print_row(name, *old, *new, new[0] / old[0])


def main(
    old_source: Path,
    old_data: Path,
    new_source: Path,
    new_data: Path,
    query_file: Path,
    old_library: str | None = None,
    new_library: str | None = None,
    query_count: int = 1000,
    passes: int = 3,
) -> None:
    """Print a Markdown table. A library defaults to the first in its data directory."""
    checkouts = [
        create_checkout(old_source, old_data, old_library),
        create_checkout(new_source, new_data, new_library),
    ]
    queries = list(islice(read_smiles(query_file), query_count))
    timer_factories = {
        "Python": lambda checkout: start_python_timer(checkout, reads_match=False),
        "Python, reading `match`": lambda checkout: start_python_timer(checkout, reads_match=True),
        "HTTP with a key": start_http_timer,
    }
    print_header("top 10", "old, ms", "p99", "new, ms", "p99", "new / old")
    for name, start_timer in timer_factories.items():
        with start_timer(checkouts[0]) as old_timer, start_timer(checkouts[1]) as new_timer:
            print_comparison(name, [old_timer, new_timer], queries, passes)


if __name__ == "__main__":
    typer.run(main)
