"""FPSim2 as the baseline: loading the same file into it, and timing it beside Congener."""

import json
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from FPSim2 import FPSim2Engine

import congener
from benchmarks.datasets import LIBRARY_NAME, SCRIPTS_DIRECTORY, load_if_missing, read_smiles
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import ResourceUsage, measure_command, time_interleaved
from congener.formats.sources import open_source
from congener.runtime.thread_pool import get_core_count

DATABASE_FILE_NAME = "fpsim2.h5"
MIN_EQUAL_FRACTION = 0.9  # standardization changes the bits of the other compounds


def load_fpsim2(file: Path, work_directory: Path) -> ResourceUsage:
    """Load with FPSim2's own parallel command: Morgan radius 2, 2,048 bits, ids counting from 1."""
    with open_source(file) as source, (work_directory / "numbered.smi").open("w") as numbered:
        numbered.writelines(
            f"{record.structure}\t{number}\n" for number, record in enumerate(source.records, 1)
        )
    return measure_command(
        *(
            SCRIPTS_DIRECTORY / "fpsim2-create-db",
            work_directory / "numbered.smi",
            work_directory / DATABASE_FILE_NAME,
        ),
        *(
            "--fp_params",
            json.dumps({"radius": 2, "fpSize": 2048}),
            "--processes",
            get_core_count(),
        ),
    )


def create_folded_engine(
    library: congener.Library, file: Path, work_directory: Path
) -> FPSim2Engine:
    """Fill FPSim2 with the library's fingerprints, folded, instead of parsing `file` again."""
    sample_file = work_directory / "sample.smi"
    sample_file.write_text("\n".join(islice(read_smiles(file), 1000)))
    if not (work_directory / "sample" / DATABASE_FILE_NAME).exists():
        (work_directory / "sample").mkdir(exist_ok=True)
        load_fpsim2(sample_file, work_directory / "sample")
    engine = FPSim2Engine(str(work_directory / "sample" / DATABASE_FILE_NAME))
    table = np.zeros((len(library), 34), np.uint64)  # FPSim2's rows: id, 32 words, bits set
    row_count = 0
    with library.open_searcher() as searcher:
        for segment, _ in searcher.local_readers[0].transaction.snapshot.segment_readers:
            for positions in np.array_split(segment.index.positions_by_row, 40):
                offsets, features, _ = segment.index.reconstruct_fingerprints(positions)
                bits = np.zeros((len(positions), 2048), bool)
                bits[np.repeat(np.arange(len(positions)), np.diff(offsets)), features % 2048] = True
                table[row_count : row_count + len(bits), 1:-1] = np.packbits(bits, axis=1).view(
                    ">u8"
                )
                row_count += len(bits)
    table[:, -1] = np.bitwise_count(table).sum(axis=1)
    table[:, 0] = np.arange(len(table)) + 1
    if (table[engine.fps[:, 0] - 1] == engine.fps).all(axis=1).mean() < MIN_EQUAL_FRACTION:
        raise SystemExit("folding does not give the bits that FPSim2 computes")
    engine.storage.fps = table[np.argsort(table[:, -1], kind="stable")]
    engine.storage.popcnt_bins = engine.storage.calc_popcnt_bins(engine.storage.fps)
    return engine


def open_engines(
    file: Path, work_directory: Path, fold: bool = False, load_options: Sequence[str] = ()
) -> tuple[congener.Library, FPSim2Engine]:
    """Return both engines, on one thread each. Run and report any load that is missing."""
    work_directory.mkdir(parents=True, exist_ok=True)
    loads = {}
    if usage := load_if_missing(file, work_directory, *load_options):
        with congener.Library.open(work_directory / LIBRARY_NAME) as library:
            loads["Congener"] = usage, library.info().disk_bytes
    if not fold and not (work_directory / DATABASE_FILE_NAME).exists():
        loads["FPSim2"] = (
            load_fpsim2(file, work_directory),
            (work_directory / DATABASE_FILE_NAME).stat().st_size,
        )
    library = congener.Library.open(work_directory / LIBRARY_NAME, threads=1)
    if loads:
        print_header(f"load of {len(library):,}", "s", "peak GB", "bytes a compound on disk")
        for name, (usage, disk_bytes) in loads.items():
            print_row(name, *usage, disk_bytes // len(library))
    library.warm_up()
    engine = (
        create_folded_engine(library, file, work_directory)
        if fold
        else FPSim2Engine(str(work_directory / DATABASE_FILE_NAME))
    )
    return library, engine


def print_ratio_header() -> None:
    """Start a table of `print_ratio` rows."""
    print_header("search", "ms", "p99", "FPSim2 ms", "p99", "times faster", "at p99")


def print_ratio(
    name: str,
    search: Callable[[str], Any],
    baseline_search: Callable[[str], Any],
    queries: Sequence[str],
) -> None:
    """Time both functions on `queries`, and print a row."""
    actual, baseline = time_interleaved(
        {"Congener": search, "FPSim2": baseline_search}, queries
    ).values()
    speedups = f"{baseline.median / actual.median:.1f}", f"{baseline.p99 / actual.p99:.1f}"
    print_row(name, actual.median, actual.p99, baseline.median, baseline.p99, *speedups)
