"""The service's peak memory while it answers 20 queries at k = 5,000 on 300 fields.

python -m benchmarks.large_results library.smi.gz queries.smi WORK_DIRECTORY
"""

import re
from itertools import islice
from pathlib import Path

import httpx
import typer

import congener
from benchmarks.datasets import read_smiles
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import time_call
from tests.support.servers import run_server_process

COMPOUND_COUNT, FIELD_COUNT, QUERY_COUNT, K = 10_000, 300, 20, 5_000


def read_peak_megabytes(process_id: int) -> int:
    """Return the peak resident memory of a process, on Linux."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1000


def download_batch(client: httpx.Client, queries: list[dict[str, str]], format: str) -> int:
    """Search for `queries`, and return the size of the response in bytes."""
    url, body = f"/v1/libraries/wide/search/batch?format={format}", {"queries": queries, "k": K}
    with client.stream("POST", url, json=body, timeout=None) as response:
        return sum(map(len, response.raise_for_status().iter_bytes()))


def main(library_file: Path, query_file: Path, work_directory: Path) -> None:
    """Load the library `wide`, if missing, and print a row for each response format."""
    with congener.Catalog(work_directory) as catalog:
        if "wide" not in catalog.list_names():
            rows = (
                {"id": f"C{row}", "smiles": smiles}
                | {f"assay {column}": str(row + column) for column in range(FIELD_COUNT)}
                for row, smiles in enumerate(islice(read_smiles(library_file), COMPOUND_COUNT))
            )
            catalog.load("wide", rows)
    queries = [{"smiles": smiles} for smiles in islice(read_smiles(query_file), QUERY_COUNT)]
    print_header("format", "s", "response MB", "the service's peak MB")
    with run_server_process(work_directory, work_directory / "serve.log") as (process, client):
        print_row("before the request", "", "", read_peak_megabytes(process.pid))
        for format in "json", "csv":
            milliseconds, byte_count = time_call(download_batch, client, queries, format)
            print_row(
                format, milliseconds / 1e3, byte_count // 10**6, read_peak_megabytes(process.pid)
            )


if __name__ == "__main__":
    typer.run(main)
