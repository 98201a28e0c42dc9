"""A very large library: opening it, threads within a query, and what Dask adds.

python -m benchmarks.scale threads LIBRARY_DIRECTORY queries.smi
python -m benchmarks.scale cluster library.smi.gz queries.smi WORK_DIRECTORY
"""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import typer

import congener
from benchmarks.datasets import LIBRARY_NAME, get_scored_ids, load_if_missing, read_smiles
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import measure_command, measure_seconds, time_interleaved
from tests.support.local_cluster import run_local_cluster

app = typer.Typer()


@app.command("threads")
def time_threads(directory: Path, query_file: Path) -> None:
    """Print the cost of opening, and the top 10 on one core and on all."""
    queries = list(islice(read_smiles(query_file), 500))
    open_script = f"import congener; library = congener.Library.open({str(directory)!r})"
    print_header("a new process", "s", "peak GB")
    print_row("opens it", *measure_command(sys.executable, "-c", open_script))
    print_row(
        "and searches",
        *measure_command(sys.executable, "-c", f"{open_script}; library.search({queries[0]!r})"),
    )
    with congener.Library.open(directory) as library:
        library.warm_up()
        library.search_many(queries)  # takes the page faults before any timing
        core_count = library.threads

        def search_with_threads(thread_count: int, smiles: str) -> None:
            library.threads = thread_count
            library.search(smiles)

        searches = {
            thread_count: partial(search_with_threads, thread_count)
            for thread_count in (1, core_count)
        }
        print_header("threads for one top 10", "ms", "p99")
        for thread_count, timing in time_interleaved(searches, queries).items():
            print_row(thread_count, timing.median, timing.p99)


@app.command("cluster")
def time_cluster(
    library_file: Path, query_file: Path, work_directory: Path, worker_count: int = 2
) -> None:
    """Print one library beside its shards, searched in this process and on a local Dask cluster."""
    queries = list(read_smiles(query_file))
    load_if_missing(library_file, work_directory)
    with (
        run_local_cluster(worker_count) as (address, processes),
        congener.Catalog(work_directory) as local,
        congener.Catalog(work_directory, scheduler=address) as dask,
    ):
        if "sharded" not in dask.list_names():
            load_seconds = measure_seconds(
                lambda: dask.load_sharded("sharded", library_file, shards=worker_count)
            )
            print(
                f"loaded as {worker_count} shards on {worker_count} workers in {load_seconds:.0f} s"
            )
        libraries = {
            "one library": local.open(LIBRARY_NAME),
            "shards, in process": local.open("sharded"),
            "shards, on Dask": dask.open("sharded"),
        }
        for library in libraries.values():
            library.warm_up()
        single_timings = time_interleaved(
            {name: library.search for name, library in libraries.items()}, queries[:300]
        )
        print_header("top 10", "one query, ms", "p99", f"{len(queries):,} queries, s")
        for name, library in libraries.items():
            batch_seconds = min(
                measure_seconds(partial(library.search_many, queries)) for _ in range(3)
            )
            print_row(name, single_timings[name].median, single_timings[name].p99, batch_seconds)

        def generate_queries_and_kill_worker() -> Iterator[str]:
            yield from queries[: len(queries) // 2]
            processes[0].kill()
            yield from queries[len(queries) // 2 :]

        expected = libraries["one library"].search_many(queries)
        actual = libraries["shards, on Dask"].search_many(generate_queries_and_kill_worker())
        equal_count = sum(
            get_scored_ids(first) == get_scored_ids(second)
            for first, second in zip(expected, actual, strict=True)
        )
        print(f"\nAfter a worker was killed, {equal_count} of {len(queries)} results were correct")


if __name__ == "__main__":
    app()
