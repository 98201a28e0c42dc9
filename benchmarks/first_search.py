"""The first filtered search after a load, and the disk space that filter columns add."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rdkit import Chem
from rdkit.Chem import Crippen

import congener
from benchmarks.datasets import LIBRARY_NAME, LOAD_SECONDS_FILE_NAME, UNSEARCHED_COPY_NAME
from benchmarks.markdown_tables import print_header, print_row

# The unfiltered search pays for the imports and the file verification of a new process.
SEARCH_SCRIPT = """
import json, sys, time, congener
library = congener.Library.open(sys.argv[1])
library.search("CCN.Cl")
start = time.perf_counter()
library.search(sys.argv[2], **json.loads(sys.argv[3]))
print(time.perf_counter() - start, flush=True)
"""


def time_first_search(work_directory: Path, smiles: str, filters: dict[str, Any]) -> float:
    """Return the seconds of one search, in a new process, on a new copy of the loaded library."""
    with TemporaryDirectory(dir=work_directory, ignore_cleanup_errors=True) as directory:
        copy = shutil.copytree(work_directory / UNSEARCHED_COPY_NAME, Path(directory, "copy"))
        command = [sys.executable, "-c", SEARCH_SCRIPT, copy, smiles, json.dumps(filters)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
            try:
                return float(process.stdout.readline())
            finally:
                os.killpg(process.pid, signal.SIGKILL)  # ends any background column build


def print_first_searches(work_directory: Path, queries: list[str]) -> None:
    """Print the first top 10 with each kind of filter. A field filter needs a file with fields."""
    logp_values = list(map(Crippen.MolLogP, filter(None, map(Chem.MolFromSmiles, queries))))
    filters_by_name: dict[str, dict[str, Any]] = {
        "a pattern": {"contains": ["c1ccncc1"]},
        "a cheap property": {"properties": {"mw": {"max": 450}}},
        "an expensive property that a tenth pass": {
            "properties": {"logp": {"min": np.quantile(logp_values, 0.9)}}
        },
    }
    with congener.Library.open(work_directory / UNSEARCHED_COPY_NAME) as library:
        if field := next(iter(next(iter(library)).fields.items()), None):
            filters_by_name["a field"] = {"fields": {field[0]: {"in": [field[1]]}}}
    load_seconds = float((work_directory / LOAD_SECONDS_FILE_NAME).read_text())
    print_header(f"first top 10 after a load of {load_seconds:.0f} s", "s", "of the load's time")
    for name, filters in filters_by_name.items():
        seconds = time_first_search(work_directory, queries[-1], filters)
        print_row(name, seconds, f"{seconds / load_seconds:.2%}")


def print_disk_usage(work_directory: Path) -> None:
    """Print the library's size after its load, and with the columns that searches have built."""
    print_header("disk", "bytes a compound")
    states = {"after the load": UNSEARCHED_COPY_NAME, "with the columns built so far": LIBRARY_NAME}
    for state, name in states.items():
        with congener.Library.open(work_directory / name) as library:
            print_row(state, library.info().disk_bytes // len(library))
