"""Congener beside FPSim2, on any library and queries: loading and searching.

python -m benchmarks.similarity library.smi.gz queries.smi WORK_DIRECTORY
"""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import typer
from FPSim2 import FPSim2Engine

import congener
from benchmarks.datasets import get_scored_ids, read_smiles
from benchmarks.fpsim2_baseline import open_engines, print_ratio, print_ratio_header
from benchmarks.http_server import serve_library
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import measure_seconds
from congener.runtime.thread_pool import get_core_count

ECFP4_OPTIONS = "--fingerprint", "ecfp4", "--standardize", "none"


def get_arrays(result: congener.SearchResult) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids and the scores, which is what FPSim2 returns."""
    return result.ids, result.scores


def compare_scores(library: congener.Library, fpsim2: FPSim2Engine, queries: list[str]) -> None:
    """Print the time of a top 10 of `ecfp4`, and how many have FPSim2's scores."""
    search, baseline_search = library.search, partial(fpsim2.top_k, k=10, threshold=0.0)
    print_ratio_header()
    print_ratio(
        "top 10, ecfp4", lambda smiles: get_arrays(search(smiles)), baseline_search, queries
    )
    equal_count = sum(
        np.array_equal(search(smiles).scores.astype(np.float32), baseline_search(smiles)["coeff"])
        for smiles in queries
    )
    print(f"\n{equal_count:,} of {len(queries):,} queries have the same ten scores.")


def compare_searches(library: congener.Library, fpsim2: FPSim2Engine, queries: list[str]) -> None:
    """Print the time of single searches."""
    print_ratio_header()
    for k, query_count in (10, None), (100, 300), (10_000, 100):
        print_ratio(
            f"top {k:,}",
            lambda smiles, k=k: get_arrays(library.search(smiles, k=k)),
            lambda smiles, k=k: fpsim2.top_k(smiles, k, 0.0),
            queries[:query_count],
        )
        print_ratio(
            f"top {k:,}, as hits",
            lambda smiles, k=k: get_scored_ids(library.search(smiles, k=k)),
            lambda smiles, k=k: fpsim2.top_k(smiles, k, 0.0),
            queries[: (query_count or len(queries)) // 2],
        )
    for threshold in 0.7, 0.4:
        print_ratio(
            f"threshold {threshold}",
            lambda smiles, threshold=threshold: get_arrays(
                library.search(smiles, threshold=threshold)
            ),
            lambda smiles, threshold=threshold: fpsim2.similarity(smiles, threshold),
            queries,
        )


def compare_batches(library: congener.Library, fpsim2: FPSim2Engine, queries: list[str]) -> None:
    """Print the time of all the queries on all cores."""
    with (
        congener.Library.open(library.path) as threaded,
        ThreadPoolExecutor(get_core_count()) as pool,
    ):
        threaded.warm_up()
        congener_seconds = np.median(
            [
                measure_seconds(lambda: list(map(get_arrays, threaded.search_many(queries))))
                for _ in range(5)
            ]
        )
        fpsim2_seconds = min(
            measure_seconds(
                lambda: [
                    fpsim2.top_k(smiles, 10, 0.0, n_workers=get_core_count()) for smiles in queries
                ]
            ),
            measure_seconds(
                lambda: list(pool.map(lambda smiles: fpsim2.top_k(smiles, 10, 0.0), queries))
            ),
        )
    print_header(
        f"{len(queries):,} queries, {get_core_count()} cores", "s", "FPSim2's best", "times faster"
    )
    print_row(
        "top 10",
        float(congener_seconds),
        fpsim2_seconds,
        f"{fpsim2_seconds / congener_seconds:.1f}",
    )


def compare_http(library: congener.Library, fpsim2: FPSim2Engine, queries: list[str]) -> None:
    """Print the time of single searches over HTTP, against FPSim2 in this process."""
    with serve_library(library.path) as send_request:
        print_ratio_header()
        for name, options in ("", {}), (", ids and scores", {"hit_keys": ["id", "score"]}):
            print_ratio(
                f"top 10 over HTTP{name}",
                lambda smiles, options=options: json.loads(
                    send_request("POST", "/search", {"smiles": smiles} | options)
                )["hits"],
                lambda smiles: fpsim2.top_k(smiles, 10, 0.0),
                queries[:500],
            )


def main(
    library_file: Path,
    query_file: Path,
    work_directory: Path,
    query_count: int = 1000,
    parts: str = "search,http,batch",
    fold: bool = False,
    ecfp4: bool = False,
) -> None:
    """Load both engines into WORK_DIRECTORY, if missing, and print Markdown tables.

    --fold skips FPSim2's load, and gives it the library's own fingerprints, folded.
    --ecfp4 loads the library with FPSim2's fingerprint, and compares only the top 10.
    """
    library, fpsim2 = open_engines(library_file, work_directory, fold, ECFP4_OPTIONS * ecfp4)
    queries = list(islice(read_smiles(query_file), query_count))
    if ecfp4:
        compare_scores(library, fpsim2, queries)
        return
    if "search" in parts:
        compare_searches(library, fpsim2, queries)
    if "http" in parts:
        compare_http(library, fpsim2, queries)
    if "batch" in parts:
        compare_batches(library, fpsim2, queries)


if __name__ == "__main__":
    typer.run(main)
