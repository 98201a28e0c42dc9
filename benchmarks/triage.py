"""The top 10 with `not_in`, `unique` and `exclude_alerts`, beside the plain search.

python -m benchmarks.triage library.smi.gz queries.smi WORK_DIRECTORY

Every tenth compound is also in the library of `not_in`. Each row has its own queries, so that none
finds the comparisons of an earlier row cached.
"""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import typer

import congener
from benchmarks.datasets import read_smiles
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import time_interleaved

OPTION_SETS: list[dict[str, Any]] = [
    {"not_in": ["owned"]},
    {"unique": "parent"},
    {"exclude_alerts": ["pains"]},
    {"not_in": ["owned"], "unique": "parent", "exclude_alerts": ["pains"]},
]


def run_benchmark(library_file: Path, query_file: Path, work_directory: Path) -> None:
    """Print the median and the mean time of each set of options, relative to the plain search."""
    queries = list(read_smiles(query_file))
    with congener.Catalog(work_directory) as catalog:
        if "vendor" not in catalog.list_names():
            catalog.load("vendor", library_file)
        library = catalog.open("vendor")
        if "owned" not in catalog.list_names():
            owned = islice(library, 0, None, 10)
            catalog.load("owned", [(compound.id, compound.smiles) for compound in owned])
        library.precompute(["pains", "parent"])
        print_header("options", "plain, ms", "with options, ms", "ratio of medians", "of means")
        for index, options in enumerate(OPTION_SETS):
            searches = {"plain": library.search, "triage": partial(library.search, **options)}
            plain, triage = time_interleaved(searches, queries[index :: len(OPTION_SETS)]).values()
            print_row(
                ", ".join(options),
                f"{plain.median:.2f}",
                f"{triage.median:.2f}",
                f"{triage.median / plain.median:.2f}",
                f"{triage.milliseconds.mean() / plain.milliseconds.mean():.2f}",
            )


if __name__ == "__main__":
    typer.run(run_benchmark)
