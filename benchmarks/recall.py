"""Latency against recall at 10, for each search method.

python -m benchmarks.recall library.smi.gz queries.smi WORK_DIRECTORY [--plot recall.png]
"""

from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from matplotlib.figure import Figure

import congener
from benchmarks.datasets import read_smiles
from benchmarks.fpsim2_baseline import open_engines
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.rdkit_scan import RDKitScan
from benchmarks.timing import time_interleaved
from congener.fingerprints import Fingerprints
from congener.inverted_index.ann_candidates import AnnIndex
from congener.storage.compounds import read_rows

Search = Callable[[str], list[str]]

PROBES = 1, 2, 4, 8, 16
FAISS_PROBES = 2, 8, 32, 128, 512
SCAN_QUERY_COUNT = 5


class Point(NamedTuple):
    """One method's result."""

    method: str
    probes: int | None
    milliseconds: float
    p99: float
    recall: float


def create_faiss_search(library: congener.Library) -> Callable[[str, int], list[str]]:
    """Return a search for FAISS's ten nearest sketches, of the larger width, with no rerank."""
    with library.open_searcher() as searcher:
        [(segment, _)] = searcher.local_readers[0].transaction.snapshot.segment_readers
        index = segment.index
        connection = searcher.local_readers[0].transaction.connection
        ids = read_rows(connection, index.tokens.rows.tolist()).ids
    ann_index = AnnIndex.build(index.reconstruct_fingerprints, index.size, mean_size=np.inf)

    def search_sketches(smiles: str, probes: int) -> list[str]:
        counts = library.fingerprint_config.compute_fingerprint(smiles).counts
        [positions] = ann_index.find_nearest(Fingerprints.from_counts([counts]), 10, probes)
        return [ids[position] for position in positions if position >= 0]

    return search_sketches


def measure_recall(
    library: congener.Library, searches: dict[tuple[str, int | None], Search], queries: list[str]
) -> list[Point]:
    """Time the searches side by side. A tie with the tenth score counts as relevant."""
    top_hits = [library.search(smiles).hits for smiles in queries]
    relevant_ids = [
        {hit.id for hit in library.search(smiles, threshold=top[-1].score).hits} if top else set()
        for smiles, top in zip(queries, top_hits, strict=True)
    ]
    points = []
    for name, timing in time_interleaved(searches, queries).items():
        pairs = zip(timing.results, relevant_ids, strict=True)
        found_count = sum(id in relevant for hits, relevant in pairs for id in hits)
        points.append(
            Point(*name, timing.median, timing.p99, found_count / sum(map(len, top_hits)))
        )
    return points


def plot_recall(points: list[Point], title: str, path: Path) -> None:
    """Plot each method, with a line through its settings."""
    figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
    axes = figure.add_subplot(
        xscale="log", xlabel="median milliseconds", ylabel="recall at 10", title=title
    )
    for method in dict.fromkeys(point.method for point in points):
        method_points = [point for point in points if point.method == method]
        times, recalls = (
            [point.milliseconds for point in method_points],
            [point.recall for point in method_points],
        )
        axes.plot(times, recalls, "*" if method == "Congener" else "o-", label=method)
    axes.lines[0].set(markersize=16, zorder=3)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right")
    figure.savefig(path)


def main(
    library_file: Path,
    query_file: Path,
    work_directory: Path,
    plot: Path | None = None,
    fold: bool = False,
) -> None:
    """Print a table. --plot adds FAISS alone and RDKit's scan, for a library of one segment."""
    library, fpsim2 = open_engines(library_file, work_directory, fold)
    queries = list(islice(read_smiles(query_file), 300))
    ids = [compound.id for compound in library]

    def create_search(**options: object) -> Search:
        return lambda smiles: library.search(smiles, **options).ids.tolist()

    searches: dict[tuple[str, int | None], Search] = {("Congener", None): create_search()}
    for probes in PROBES:
        searches["Congener, approximate", probes] = create_search(approximate=True, probes=probes)
    searches["FPSim2", None] = lambda smiles: [
        ids[number - 1] for number in fpsim2.top_k(smiles, 10, 0.0)["mol_id"]
    ]
    if plot:
        search_with_faiss = create_faiss_search(library)
        searches |= {
            ("FAISS alone", probes): partial(search_with_faiss, probes=probes)
            for probes in FAISS_PROBES
        }
    points = measure_recall(library, searches, queries)
    if plot:
        scan = RDKitScan(library)

        def search_with_rdkit(smiles: str) -> list[str]:
            return [
                ids[index]
                for index in scan.find_top_k(
                    library.fingerprint_config.compute_fingerprint(smiles).counts, 10
                )
            ]

        points += measure_recall(
            library, {("RDKit's scan", None): search_with_rdkit}, queries[:SCAN_QUERY_COUNT]
        )
        plot_recall(points, f"The ten nearest of {len(library):,} compounds", plot)
    print_header("top 10", "probes", "ms", "p99", "recall at 10")
    for method, probes, *metrics in points:
        print_row(method, probes or "", *metrics)


if __name__ == "__main__":
    typer.run(main)
