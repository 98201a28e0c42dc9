"""Input files, and the library that the benchmarks load once into a work directory."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import congener
from benchmarks.timing import ResourceUsage, measure_command
from congener.formats.sources import open_source
from congener.warmup import compile_kernels

LIBRARY_NAME = "benchmark"
UNSEARCHED_COPY_NAME = "unsearched"  # the library as its load left it, with no cached column
LOAD_SECONDS_FILE_NAME = "load-seconds.txt"
SCRIPTS_DIRECTORY = Path(sys.executable).parent
CONGENER_COMMAND = sys.executable, "-m", "congener_service"


def read_smiles(path: Path) -> Iterator[str]:
    """Yield the structures of any file that Congener loads."""
    with open_source(path) as source:
        yield from (record.structure for record in source.records)


def run_load_command(file: Path, work_directory: Path, name: str, *options: str) -> ResourceUsage:
    """Load `file` into the library `name` through the command line."""
    compile_kernels()
    return measure_command(
        *CONGENER_COMMAND, "load", name, file, "--data", work_directory, *options
    )


def load_if_missing(file: Path, work_directory: Path, *options: str) -> ResourceUsage | None:
    """Load `file` as `LIBRARY_NAME` and return the cost, or None if that library exists."""
    if (work_directory / LIBRARY_NAME).exists():
        return None
    usage = run_load_command(file, work_directory, LIBRARY_NAME, *options)
    (work_directory / LOAD_SECONDS_FILE_NAME).write_text(str(usage.seconds))
    shutil.rmtree(work_directory / UNSEARCHED_COPY_NAME, ignore_errors=True)
    shutil.copytree(work_directory / LIBRARY_NAME, work_directory / UNSEARCHED_COPY_NAME)
    return usage


def get_scored_ids(result: congener.SearchResult) -> list[tuple[str, float]]:
    """Return the id and the score of each hit, which is what FPSim2 returns."""
    return [(hit.id, hit.score) for hit in result.hits]
