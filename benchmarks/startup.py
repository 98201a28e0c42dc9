"""A whole `congener search` process, against a script that opens FPSim2's file and searches.

python -m benchmarks.startup LIBRARY_DIRECTORY fpsim2.h5 queries.smi [--rounds 11]
"""

import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import typer

from benchmarks.datasets import CONGENER_COMMAND, read_smiles
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import time_interleaved

FPSIM2_SCRIPT = """
import sys
from FPSim2 import FPSim2Engine
print(FPSim2Engine(sys.argv[1]).top_k(sys.argv[2], 10, 0.0))
"""


def measure_cpu_seconds(*command: str | Path) -> float:
    """Run `command`, and return its user and system time."""
    start = os.times()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system


def main(directory: Path, fpsim2_file: Path, query_file: Path, rounds: int = 11) -> None:
    """Print the median elapsed and CPU time of the top 10, with a new query in each round."""
    search = *CONGENER_COMMAND, "search", directory.name, "--data", directory.parent
    functions = {
        "FPSim2": lambda smiles: measure_cpu_seconds(
            sys.executable, "-c", FPSIM2_SCRIPT, fpsim2_file, smiles
        ),
        "congener search": lambda smiles: measure_cpu_seconds(*search, smiles),
    }
    timings = time_interleaved(functions, list(islice(read_smiles(query_file), rounds)), 1)
    print_header("the whole process", "elapsed s", "CPU s", "times FPSim2, elapsed")
    for name, timing in timings.items():
        speedup = timings["FPSim2"].median / timing.median
        print_row(name, timing.median / 1e3, float(np.median(timing.results)), speedup)


if __name__ == "__main__":
    typer.run(main)
