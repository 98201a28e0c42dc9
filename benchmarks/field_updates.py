"""An update of one field on every compound, against the load of those compounds.

python -m benchmarks.field_updates library.smi.gz
"""

import random
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

import congener
from benchmarks.datasets import run_load_command
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import time_call, time_interleaved
from benchmarks.vendor_catalog import build_catalog_frame
from congener.warmup import compile_kernels

EDIT_COUNT = 100


def measure_updates(file: Path, compound_count: int = 100_000) -> None:
    """Print the times in Python, and on the command line, which includes its startup."""
    compile_kernels()
    frame = build_catalog_frame(file, compound_count)
    generator = random.Random(0)
    assay = frame[["Catalog No"]].sample(frac=1, random_state=0)
    assay["pIC50"] = [round(generator.uniform(4, 9), 2) for _ in range(len(assay))]
    with TemporaryDirectory() as directory_name, congener.Catalog(directory_name) as catalog:
        directory = Path(directory_name)
        catalog_path, assay_path = directory / "catalog.csv", directory / "assay.csv"
        frame.to_csv(catalog_path, index=False)
        assay.to_csv(assay_path, index=False)
        catalog.load("warmup", frame[:1000])
        load_milliseconds, load_report = time_call(catalog.load, "python", catalog_path)
        update_milliseconds, report = time_call(catalog.load, "python", assay_path, mode="update")
        if report.changed != load_report.added:
            raise SystemExit(f"updated {report.changed} of {load_report.added} compounds")
        times = {
            "Python": (load_milliseconds / 1e3, update_milliseconds / 1e3),
            "command line": (
                run_load_command(catalog_path, directory, "cli").seconds,
                run_load_command(assay_path, directory, "cli", "--mode", "update").seconds,
            ),
        }
        print_header(f"{len(frame):,} compounds", "load, s", "update, s", "update / load")
        for interface, (load_seconds, update_seconds) in times.items():
            print_row(interface, load_seconds, update_seconds, update_seconds / load_seconds)
        library = catalog.open("python")
        ids = [hit.id for hit in library.find(limit=EDIT_COUNT).hits]
        edits = {"update": lambda id: library.update(id, {"Batch": str(generator.random())})}
        print_header("one compound", "median ms", "p99 ms")
        for name, timing in time_interleaved(edits, ids).items():
            print_row(name, timing.median, timing.p99)


if __name__ == "__main__":
    typer.run(measure_updates)
