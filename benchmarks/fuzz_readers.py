"""Fuzz one reader: any input must give records or an `InvalidInputError`, in bounded time.

    python benchmarks/fuzz_readers.py sdf -max_total_time=600

Needs atheris. Further arguments go to libFuzzer.
"""

import bz2
import gzip
import io
import json
import lzma
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import atheris
import openpyxl

with atheris.instrument_imports(include=["congener.formats"], exclude=["congener"]):
    from congener.formats.sources import open_source

from congener.chemistry.molfile_writer import write_molfile
from congener.errors import InvalidInputError
from congener.formats.writers import write_rejects
from congener.limits import Limits

LIMITS = Limits(max_record_bytes=2_000, max_unpacked_bytes=100_000_000)
SMILES_FILES = [
    b"smiles id\nCCO Z1\nC[C@H](N)O |&1:1| Z 2\n",
    b"# note\nZ1 \t c1ccccc1\r\nZ2 \t CCN\r\n",
]
TABLES = [
    b'Title\n\nCatalog ID;SMILES;Note\n007;CCO;"a\n""b"""\nZ2;CCN;\'=1\n',
    b"id,structure,row,reason,field:id\n1,CCO,2,x,y\n",
    "name\tinchi\nµ\tInChI=1S/CH4/h1H4\n".encode("utf-16"),
]
SDF_ITEMS = ">  <id>  (congener id)\nZ1\n\n> <a%3E> (percent-encoded)\n%0A\n\n$$$$\n"
JSON_LINES = [{"id": 1.5, "smiles": "CCO", "fields": {"a": [1]}}, {"counts": {"7": 2}}, {"x": 1}]
SHEET = "xl/worksheets/sheet1.xml"


class FuzzTarget(NamedTuple):
    """The seed corpus, and the function that converts a mutated input to file contents."""

    seeds: list[bytes]
    encode: Callable[[bytes], bytes] = bytes


def create_zip(members: dict[str, bytes]) -> bytes:
    """Return a zip archive."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_workbook_members() -> dict[str, bytes]:
    """Return the members of a small workbook."""
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["ID", "SMILES", "x"])
    workbook.active.append([17, "CCO", True])
    workbook.save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def create_targets() -> dict[str, FuzzTarget]:
    """Return a target for each reader."""
    molfile, members = write_molfile("C[C@H](N)O"), create_workbook_members()
    archives = [encode(SMILES_FILES[0]) for encode in (gzip.compress, bz2.compress, lzma.compress)]
    return {
        "smiles": FuzzTarget(SMILES_FILES),
        "table": FuzzTarget(TABLES),
        "sdf": FuzzTarget([(molfile * 2).encode(), ((molfile + SDF_ITEMS) * 2).encode()]),
        "jsonl": FuzzTarget(["\n".join(map(json.dumps, JSON_LINES)).encode()]),
        # Mutating the archive itself would only invalidate its checksums.
        "xlsx": FuzzTarget([members[SHEET]], lambda sheet: create_zip({**members, SHEET: sheet})),
        "archive": FuzzTarget(
            [*archives, create_zip({"a.smi": SMILES_FILES[0], "b.csv.gz": archives[0]})]
        ),
    }


def read_file(path: Path, *, profiles: bool) -> None:
    """Read a file to its end, and check that all of its text could be stored."""
    with suppress(InvalidInputError), open_source(path, profiles=profiles, limits=LIMITS) as source:
        for chunk in write_rejects(
            ((record, record.error or "") for record in source.records), source.schema.fields
        ):
            chunk.encode()


def main() -> None:
    """Run the target that the first argument names."""
    targets_by_name = create_targets()
    if len(sys.argv) < 2 or sys.argv[1] not in targets_by_name:
        sys.exit(f"usage: fuzz_readers.py {'|'.join(targets_by_name)} [libFuzzer options]")
    name, *options = sys.argv[1:]
    directory = Path(tempfile.mkdtemp(prefix="congener-fuzz-"))
    corpus, path = directory / "corpus", directory / "input"
    corpus.mkdir()
    for number, seed in enumerate(targets_by_name[name].seeds):
        (corpus / str(number)).write_bytes(seed)

    def test_one_input(data: bytes) -> None:
        path.write_bytes(targets_by_name[name].encode(data))
        read_file(path, profiles=False)
        if name == "jsonl":
            read_file(path, profiles=True)

    defaults = ["-timeout=20", "-rss_limit_mb=2048", f"-artifact_prefix={directory}/"]
    atheris.Setup([sys.argv[0], *defaults, *options, str(corpus)], test_one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
