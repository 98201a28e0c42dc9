"""Other measures, property filters, several libraries, atypical queries and all pairs.

python -m benchmarks.search_options library.smi.gz queries.smi WORK_DIRECTORY
"""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import typer
from FPSim2 import FPSim2Engine

import congener
from benchmarks.datasets import get_scored_ids, read_smiles
from benchmarks.fpsim2_baseline import open_engines, print_ratio, print_ratio_header
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import measure_seconds, time_interleaved
from congener.chemistry.descriptors import PROPERTIES
from congener.runtime.thread_pool import get_core_count

ATYPICAL_QUERIES = {
    "methane": "C",
    "a fragment": "c1ccncc1",
    "a fatty acid": "C" * 29 + "C(=O)O",
    "a peptide of 10": "N" + "C(Cc1ccccc1)C(=O)NC(CCCCN)C(=O)N" * 5,
    "a peptide of 40": "N" + "C(CC(C)C)C(=O)NC(CO)C(=O)NC(CCC(=O)O)C(=O)NCC(=O)N" * 10,
    "a macrolide": "CCC1OC(=O)C(C)C(OC2CC(C)(OC)C(O)C(C)O2)C(C)C(OC2OC(C)CC(N(C)C)C2O)"
    "C(C)(O)CC(C)C(=O)C(C)C(O)C1(C)O",
    "a steroid": "CC(C)CCCC(C)C1CCC2C3CC=C4CC(O)CCC4(C)C3CCC12C",
    "a metal complex": "O=C1O[Pt]2(NC3CCCCC3N2)OC1=O",
    "ferrocene": "[Fe+2].c1cc[cH-]c1.c1cc[cH-]c1",
    "a PEG chain": "O" + "CCO" * 100,
}


def compare_measures(library: congener.Library, fpsim2: FPSim2Engine, queries: list[str]) -> None:
    """Print the other measures and the atypical queries beside FPSim2."""

    def create_search(**options: Any) -> Any:
        return lambda smiles: get_scored_ids(library.search(smiles, **options))

    def search_fpsim2(smiles: str) -> Any:
        return fpsim2.top_k(smiles, 10, 0.0)

    print_ratio_header()
    tversky = create_search(measure="tversky")
    print_ratio(
        "Tversky top 10; FPSim2 at 0.7",
        tversky,
        lambda smiles: fpsim2.tversky(smiles, 0.7, 0.9, 0.1),
        queries,
    )
    print_ratio(
        "Bhattacharyya top 10; FPSim2's Tanimoto",
        create_search(measure="bhattacharyya"),
        search_fpsim2,
        queries,
    )
    for name, smiles in ATYPICAL_QUERIES.items():
        print_ratio(f"top 10 of {name}", create_search(), search_fpsim2, [smiles] * 9)


def time_filters(library: congener.Library, queries: list[str]) -> None:
    """Print filtered searches beside the unfiltered one."""

    def create_search(**options: Any) -> Any:
        return lambda smiles: library.search(smiles, **options)

    def create_weight_search(**bounds: float) -> Any:
        return create_search(properties={"mw": bounds})

    sample = [
        library.fingerprint_config.parse_standardized_molecule(compound.smiles)
        for compound in islice(library, 100_000)
    ]
    quantile = partial(np.quantile, list(map(PROPERTIES["mw"], sample)))
    searches = {"no filter": create_search()}
    for fraction in 0.5, 0.01, 0.0001:
        searches[f"mw range keeping {fraction:.2%}"] = create_weight_search(
            min=quantile(0.3), below=quantile(0.3 + fraction)
        )
    max_weights = iter(np.linspace(400, 500, len(queries) + 1))
    searches["a new mw range each time"] = lambda smiles: create_weight_search(
        max=next(max_weights)
    )(smiles)
    timings = time_interleaved(searches, queries)
    print_header("top 10", "ms", "p99", "times the unfiltered search")
    for name, timing in timings.items():
        print_row(name, timing.median, timing.p99, timing.median / timings["no filter"].median)


def time_library_group(library: congener.Library, queries: list[str]) -> None:
    """Print the same compounds as three libraries beside one."""
    with congener.Catalog(library.path.parent, threads=1) as catalog:
        for third in range(3):
            if f"third{third}" not in catalog.list_names():
                compounds = islice(library, third, None, 3)
                catalog.create(f"third{third}").load(
                    (compound.id, compound.smiles) for compound in compounds
                )
            catalog.open(f"third{third}").warm_up()
        group = catalog.open_libraries("third0,third1,third2")
        one, three = time_interleaved(
            {"one": library.search, "three": group.search}, queries
        ).values()
    print_header("top 10", "one library, ms", "three, ms", "ratio")
    print_row("the same compounds", one.median, three.median, three.median / one.median)


def compare_all_pairs(library_file: Path, work_directory: Path) -> None:
    """Print all pairs at 0.7 among 100,000 compounds beside FPSim2, on all cores."""
    sample_file = work_directory / "sample.smi"
    sample_file.write_text("\n".join(islice(read_smiles(library_file), 100_000)))
    single, fpsim2 = open_engines(sample_file, work_directory / "pairs")
    with congener.Library.open(single.path) as library:
        library.neighbor_matrix(threshold=1.0)
        matrix_seconds = measure_seconds(lambda: library.neighbor_matrix(threshold=0.7))
        streaming_seconds = measure_seconds(
            lambda: list(map(get_scored_ids, library.neighbors(threshold=0.7)))
        )
    fpsim2_seconds = measure_seconds(
        lambda: fpsim2.symmetric_distance_matrix(0.7, n_workers=get_core_count())
    )
    print_header(f"all pairs at 0.7 of {len(single):,}", "s", "FPSim2 s", "times faster")
    for name, elapsed in ("as a matrix", matrix_seconds), ("as hits", streaming_seconds):
        print_row(name, elapsed, fpsim2_seconds, f"{fpsim2_seconds / elapsed:.1f}")


def main(
    library_file: Path,
    query_file: Path,
    work_directory: Path,
    parts: str = "measures,filters,several,pairs",
) -> None:
    """Load both engines into WORK_DIRECTORY, if missing, and print Markdown tables."""
    library, fpsim2 = open_engines(library_file, work_directory)
    queries = list(islice(read_smiles(query_file), 300))
    if "measures" in parts:
        compare_measures(library, fpsim2, queries)
    if "filters" in parts:
        time_filters(library, queries)
    if "several" in parts:
        time_library_group(library, queries)
    if "pairs" in parts:
        compare_all_pairs(library_file, work_directory)


if __name__ == "__main__":
    typer.run(main)
