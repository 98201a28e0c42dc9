"""Loads of the same table from Parquet and CSV, and the readers' memory at ten times the size.

python -m benchmarks.parquet_loads library.smi.gz
"""

import multiprocessing
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import typer

from benchmarks.datasets import run_load_command
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.vendor_catalog import build_catalog_frame
from congener.formats.sources import open_source

FORMATS = "csv", "parquet"


def measure_reader(path: Path) -> tuple[int, float, float]:
    """Return the rows, seconds and peak megabytes of a read of `path`, in a new process."""
    process, peak_bytes, start = psutil.Process(), 0, time.perf_counter()
    with open_source(path) as source:
        for row_count, _ in enumerate(source.records, 1):
            if row_count % 1000 == 1:
                peak_bytes = max(peak_bytes, process.memory_info().rss)
    return row_count, time.perf_counter() - start, peak_bytes / 1e6


def measure_loads(file: Path, compound_count: int = 90_000, round_count: int = 3) -> None:
    """Print median load times of `compound_count` rows. Each Parquet file is one row group."""
    frame = build_catalog_frame(file, 10 * compound_count)
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for stem, rows in ("small", frame[:compound_count]), ("large", frame):
            rows.to_csv(directory / f"{stem}.csv", index=False)
            rows.to_parquet(directory / f"{stem}.parquet", index=False, row_group_size=len(rows))
        usages = {format: [] for format in FORMATS}
        for index in range(round_count):
            for format, format_usages in usages.items():
                path = directory / f"small.{format}"
                format_usages.append(run_load_command(path, directory, f"{format}{index}"))
        print_header(f"load of {compound_count:,} compounds", "s", "peak GB")
        for format, format_usages in usages.items():
            print_row(format, *map(statistics.median, zip(*format_usages, strict=True)))
        print_header("reader alone", "rows", "s", "peak MB")
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            for format in FORMATS:
                for stem in "small", "large":
                    print_row(format, *pool.apply(measure_reader, [directory / f"{stem}.{format}"]))


if __name__ == "__main__":
    typer.run(measure_loads)
