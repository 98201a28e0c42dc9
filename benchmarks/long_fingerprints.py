"""Search on a long fingerprint type, beside RDKit's bulk Tanimoto on the same features.

python -m benchmarks.long_fingerprints library.smi.gz queries.smi WORK_DIRECTORY
"""

from itertools import islice
from pathlib import Path

import numpy as np
import typer

import congener
from benchmarks.datasets import read_smiles, run_load_command
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.rdkit_scan import RDKitScan
from benchmarks.timing import time_interleaved


def main(
    library_file: Path,
    query_file: Path,
    work_directory: Path,
    fingerprint: str = "giant",
    compound_count: int = 100_000,
    rdkit: bool = True,
) -> None:
    """Print time and recall, from a query's fingerprint to its ten hits. RDKit needs about 8 GB."""
    name, sample_file = fingerprint.replace("+", "-"), work_directory / "sample.smi"
    if not (work_directory / name).exists():
        work_directory.mkdir(parents=True, exist_ok=True)
        sample_file.write_text("\n".join(islice(read_smiles(library_file), compound_count)))
        print(run_load_command(sample_file, work_directory, name, "--fingerprint", fingerprint))
    library = congener.Library.open(work_directory / name, threads=1)
    library.warm_up()
    queries = [
        library.fingerprint_config.compute_fingerprint(smiles).counts
        for smiles in islice(read_smiles(query_file), 300)
    ]
    searches = {
        "exact": library.search,
        "approximate": lambda query: library.search(query, approximate=True),
    }
    timings = time_interleaved(searches, queries)
    bytes_per_compound = library.info().disk_bytes // len(library)
    print_header(
        f"{fingerprint}, {len(library):,} compounds, {bytes_per_compound:,} bytes a compound",
        "ms",
        "p99",
        "recall",
    )
    for search_name, timing in timings.items():
        pairs = zip(timing.results, timings["exact"].results, strict=True)
        recalls = [
            sum(hit.score >= expected.hits[-1].score for hit in actual.hits) / len(expected.hits)
            for actual, expected in pairs
            if expected.hits
        ]
        print_row(search_name, timing.median, timing.p99, float(np.mean(recalls)))
    if rdkit:
        scan = RDKitScan(library)
        [timing] = time_interleaved(
            {"rdkit": lambda query: scan.find_top_k(query, 10)}, queries[:9]
        ).values()
        print_row("RDKit's bulk Tanimoto", timing.median, timing.p99, 1.0)


if __name__ == "__main__":
    typer.run(main)
