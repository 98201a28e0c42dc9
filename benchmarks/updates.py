"""Loads in other formats, a weekly sync, and single edits.

python -m benchmarks.updates library.smi.gz queries.smi WORK_DIRECTORY
"""

import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import typer
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

import congener
from benchmarks.datasets import LIBRARY_NAME, load_if_missing, read_smiles, run_load_command
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import measure_seconds, time_interleaved
from congener.runtime.thread_pool import get_core_count


def write_sdf(path: Path, rows: list[tuple[str, str]]) -> None:
    """Write molfiles with 2D coordinates."""
    with Chem.SDWriter(str(path)) as writer:
        for id, smiles in rows:
            molecule = Chem.MolFromSmiles(smiles)
            molecule.SetProp("_Name", id)
            writer.write(molecule)


def fingerprint_sdf(path: Path) -> None:
    """Read and fingerprint each molecule with RDKit alone, as a lower bound for a load."""
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2)
    for molecule in filter(None, Chem.ForwardSDMolSupplier(str(path))):
        generator.GetSparseCountFingerprint(molecule)


def time_formats(rows: list[tuple[str, str]], work_directory: Path, sdf_row_count: int) -> None:
    """Print the time to load the same compounds from SMILES, CSV and SDF files."""
    files = {name: work_directory / name for name in ("tenth.smi", "all.csv", "some.sdf")}
    files["tenth.smi"].write_text(
        "".join(f"{smiles}\t{id}\n" for id, smiles in rows[: len(rows) // 10])
    )
    files["all.csv"].write_text(
        "".join(f"{id},{smiles}\n" for id, smiles in [("id", "smiles"), *rows])
    )
    sdf_paths = [work_directory / f"part{core}.sdf" for core in range(get_core_count())]
    print_header("load", "compounds", "s", "peak GB")
    with ProcessPoolExecutor(len(sdf_paths)) as pool:
        if not files["some.sdf"].exists():
            partitions = [
                rows[core : sdf_row_count : len(sdf_paths)] for core in range(len(sdf_paths))
            ]
            list(pool.map(write_sdf, sdf_paths, partitions))
            files["some.sdf"].write_bytes(b"".join(map(Path.read_bytes, sdf_paths)))
        rdkit_seconds = measure_seconds(lambda: list(pool.map(fingerprint_sdf, sdf_paths)))
    print_row(
        "RDKit's supplier and Morgan alone, on the SDF",
        f"{min(sdf_row_count, len(rows)):,}",
        rdkit_seconds,
        "",
    )
    for name, file in files.items():
        usage = run_load_command(file, work_directory, "scratch")
        with congener.Library.open(work_directory / "scratch") as library:
            print_row(name, f"{len(library):,}", *usage)
            library.drop()


def time_sync(rows: list[tuple[str, str]], copy: Path) -> None:
    """Print the time of a sync in which 1% of the structures have changed."""
    weekly = copy.parent / "weekly.smi"
    weekly.write_text(
        "".join(
            f"{smiles}{'' if index % 100 else '.CCCCF'}\t{id}\n"
            for index, (id, smiles) in enumerate(rows)
        )
    )
    print_header("sync", "s", "peak GB")
    print_row(
        "1% of the rows changed",
        *run_load_command(weekly, copy.parent, copy.name, "--mode", "sync"),
    )


def time_edits(
    rows: list[tuple[str, str]], queries: list[str], original: Path, copy: Path, edit_count: int
) -> None:
    """Print the time of single edits, and of a search after `edit_count` of them."""
    edited, unedited = (congener.Library.open(path, threads=1) for path in (copy, original))
    edits = {
        "add": lambda index: edited.add([(f"new{index}", rows[index][1] + ".CCCCCl")], "append"),
        "replace": lambda index: edited.add(
            [(rows[index][0], rows[index][1] + ".CCCCBr")], "replace"
        ),
        "delete": lambda _: edited.delete(next(ids_to_delete)),
    }
    ids_to_delete = iter(dict.fromkeys(id for id, _ in reversed(rows)))
    print_header("one edit", "ms", "p99")
    for name, timing in time_interleaved(edits, range(edit_count // len(edits))).items():
        print_row(name, timing.median, timing.p99)
    edited.close()
    for library in edited, unedited:
        library.warm_up()
    before, after = time_interleaved(
        {"before": unedited.search, "after": edited.search}, queries
    ).values()
    print_header("top 10", "before, ms", f"after {edit_count:,} edits, ms", "ratio")
    print_row(
        f"{edited.info().segments} segments",
        before.median,
        after.median,
        after.median / before.median,
    )


def main(
    library_file: Path,
    query_file: Path,
    work_directory: Path,
    sdf_row_count: int = 100_000,
    edit_count: int = 10_000,
    parts: str = "formats,sync,edits",
) -> None:
    """Print Markdown tables. Edits apply to a copy of the library in WORK_DIRECTORY."""
    if usage := load_if_missing(library_file, work_directory):
        print(usage)
    with congener.Library.open(work_directory / LIBRARY_NAME) as library:
        rows = [(compound.id, compound.smiles) for compound in library]
    if "formats" in parts:
        time_formats(rows, work_directory, sdf_row_count)
    for part in {"sync", "edits"} & set(parts.split(",")):
        copy = shutil.copytree(work_directory / LIBRARY_NAME, work_directory / "scratch")
        if part == "sync":
            time_sync(rows, copy)
        else:
            time_edits(
                rows, list(read_smiles(query_file)), work_directory / LIBRARY_NAME, copy, edit_count
            )
        shutil.rmtree(copy)


if __name__ == "__main__":
    typer.run(main)
