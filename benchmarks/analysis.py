"""Clustering and picking, beside RDKit on 2,048-bit Morgan fingerprints that are already computed.

python -m benchmarks.analysis library.smi.gz WORK_DIRECTORY [--row butina] [--row max-min] ...
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from rdkit import Chem, DataStructs, rdBase
from rdkit.Chem import rdFingerprintGenerator
from rdkit.ML.Cluster import Butina
from rdkit.SimDivFilters import rdSimDivPickers

import congener
from benchmarks.datasets import CONGENER_COMMAND, LIBRARY_NAME, load_if_missing, read_smiles
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import measure_command, measure_seconds
from congener.runtime.thread_pool import get_core_count

THRESHOLD, WHOLE_LIBRARY_THRESHOLD, PICK_COUNT = 0.6, 0.7, 1_000
REPEAT_COUNT = 3


class Row(StrEnum):
    """A row of the table."""

    BUTINA = "butina"
    LEADER = "leader"
    MAX_MIN = "max-min"
    MAX_MIN_WHOLE = "max-min-whole"
    BUTINA_WHOLE = "butina-whole"


@cache
def compute_bit_vectors(file: Path, count: int | None) -> list[Any]:
    """Return RDKit's fingerprints of the first `count` structures of `file`, or of all."""
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    with rdBase.BlockLogs():
        molecules = map(Chem.MolFromSmiles, islice(read_smiles(file), count))
        return [generator.GetFingerprint(molecule) for molecule in molecules if molecule]


def open_first_compounds(catalog: congener.Catalog, file: Path, count: int | None) -> Any:
    """Return a library of the first `count` structures of `file`, or of all. Load it if missing."""
    name = f"first-{count}" if count else LIBRARY_NAME
    if not count:
        load_if_missing(file, catalog.path)
    elif name not in catalog.list_names():
        structures = islice(read_smiles(file), count)
        catalog.load(name, [(str(index), smiles) for index, smiles in enumerate(structures)])
    return catalog.open(name)


def run_rdkit_butina(vectors: Sequence[Any]) -> None:
    """Compute the lower triangle of the distance matrix, and cluster it."""
    distances = np.concatenate(
        [
            DataStructs.BulkTanimotoSimilarity(vectors[i], vectors[:i], returnDistance=True)
            for i in range(1, len(vectors))
        ]
    )
    Butina.ClusterData(distances, len(vectors), 1 - THRESHOLD, isDistData=True)


def run_rdkit_leader(vectors: Sequence[Any]) -> None:
    """Pick the leaders on all cores. Unlike `cluster`, this assigns no members."""
    rdSimDivPickers.LeaderPicker().LazyBitVectorPick(
        vectors, len(vectors), 1 - THRESHOLD, numThreads=get_core_count()
    )


def run_rdkit_max_min(vectors: Sequence[Any]) -> None:
    """Pick PICK_COUNT of `vectors`, or all."""
    count = min(PICK_COUNT, len(vectors))
    rdSimDivPickers.MaxMinPicker().LazyBitVectorPick(vectors, len(vectors), count, seed=0)


def print_comparison(
    name: str, library: Any, run_congener: Callable[[Any], Any], run_rdkit: Callable[[], None]
) -> None:
    """Print the median time of `run_congener` after a warm-up, and the time of `run_rdkit`."""
    run_congener(library)
    times = [measure_seconds(partial(run_congener, library)) for _ in range(REPEAT_COUNT)]
    seconds, rdkit_seconds = float(np.median(times)), measure_seconds(run_rdkit)
    print_row(name, f"{len(library):,}", seconds, rdkit_seconds, rdkit_seconds / seconds, "")


def main(
    library_file: Path,
    work_directory: Path,
    rows: Annotated[list[Row] | None, typer.Option("--row", help="Default: all.")] = None,
    butina_count: int = 20_000,
    leader_count: int = 100_000,
    max_min_count: int = 100_000,
) -> None:
    """Print the time of each row, and its ratio to RDKit's."""
    butina, leader = (
        lambda library: library.cluster(THRESHOLD),
        lambda library: library.cluster(THRESHOLD, method="leader"),
    )
    max_min = f"MaxMin, {PICK_COUNT:,}", lambda library: library.pick(PICK_COUNT), run_rdkit_max_min
    comparisons = {
        Row.BUTINA: (butina_count, f"Butina at {THRESHOLD}", butina, run_rdkit_butina),
        Row.LEADER: (leader_count, f"leader at {THRESHOLD}", leader, run_rdkit_leader),
        Row.MAX_MIN: (max_min_count, *max_min),
        Row.MAX_MIN_WHOLE: (None, *max_min),
    }
    print_header("", "compounds", "Congener, s", "RDKit, s", "times faster", "peak memory, GB")
    with congener.Catalog(work_directory) as catalog:
        for row in rows or Row:
            if row in comparisons:
                count, name, run_congener, run_rdkit = comparisons[row]
                library = open_first_compounds(catalog, library_file, count)
                vectors = compute_bit_vectors(library_file, count)
                print_comparison(name, library, run_congener, partial(run_rdkit, vectors))
            else:
                count = len(open_first_compounds(catalog, library_file, None))
                options = "--threshold", WHOLE_LIBRARY_THRESHOLD, "--data", work_directory
                seconds, peak = measure_command(
                    *CONGENER_COMMAND, "cluster", LIBRARY_NAME, *options
                )
                name = f"Butina at {WHOLE_LIBRARY_THRESHOLD}, command line"
                print_row(name, f"{count:,}", seconds, "", "", peak)


if __name__ == "__main__":
    typer.run(main)
