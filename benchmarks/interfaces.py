"""Each feature through Python, HTTP, the remote client and the command line, on one library.

python -m benchmarks.interfaces LIBRARY_DIRECTORY queries.smi [--only TEXT]

It runs on a temporary copy of the library, whose ids must be valid in a URL.
"""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import typer

import congener
from benchmarks.datasets import CONGENER_COMMAND, read_smiles
from benchmarks.http_server import WARM_UP_SECONDS, RequestSender, connect_to_library
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import time_call
from congener.chemistry.molfile_writer import write_molfile
from congener.library.export import write_results
from congener.limits import DEFAULT_LIMITS
from tests.support.servers import run_server_process

NAME, OTHER_NAME = "surveyed", "other"
MAX_SECONDS_PER_CELL = 0.2  # for the calls after the first
MAX_SMALL_LIBRARY_SIZE = 20_000  # a larger library is exported only as CSV, in Python and HTTP
PYRIDINE = "c1ccncc1"
LIGHT = {"properties": {"mw": {"max": 350}}}
SUBSET = {"properties": {"mw": {"max": 180}}}  # about 1% of ChEMBL

SEARCHES: dict[str, tuple[dict[str, Any], str]] = {
    "top 10": ({}, ""),
    "top 1,000": ({"k": 1000}, "-k 1000"),
    "threshold 0.7": ({"threshold": 0.7}, "--threshold 0.7"),
    "approximate": ({"approximate": True}, "--approximate"),
    "Tversky": ({"measure": "tversky"}, "--measure tversky"),
    "Bhattacharyya": ({"measure": "bhattacharyya"}, "--measure bhattacharyya"),
    "a property filter": (LIGHT, "--where mw<=350"),
    "a pattern filter": ({"contains": [PYRIDINE]}, f"--contains {PYRIDINE}"),
    "10 diverse of 200": ({"k": 200, "diverse": 10}, "-k 200 --diverse 10"),
}
# A service answers these from the candidates, and then builds a column in the background.
TRIAGE_SEARCHES: dict[str, tuple[dict[str, Any], str]] = {
    "unique parents": ({"unique": "parent"}, "--unique parent"),
    "not in another library": ({"not_in": [OTHER_NAME]}, f"--not-in {OTHER_NAME}"),
    "a logp filter": ({"properties": {"logp": {"max": 4}}}, "--where logp<=4"),
    "without PAINS": ({"exclude_alerts": ["pains"]}, "--exclude-alerts pains"),
}
FINDS: dict[str, tuple[dict[str, Any], str]] = {
    "a page": ({}, ""),
    "a property": (LIGHT, "--where mw<=350"),
    "a pattern, counted": ({"contains": [PYRIDINE]}, f"--contains {PYRIDINE}"),
}
ANALYSES: dict[str, tuple[dict[str, Any], str]] = {
    "cluster": ({"threshold": 0.6}, "--threshold 0.6"),
    "pick": ({"n": 10}, "-n 10"),
    "split": ({"threshold": 0.6}, "--threshold 0.6"),
}


class Feature(NamedTuple):
    """One operation on each of `inputs`. An interface that lacks it has None."""

    name: str
    inputs: Sequence[Any]
    call_library: Callable[[Any, Any], Any]  # takes a local or remote library, and an input
    call_http: Callable[[RequestSender, Any], Any] | None
    command: Sequence[Any] | None  # without the library's name
    is_remote: bool = True


def create_search_feature(
    name: str, kind: str, queries: Sequence[str], options: dict[str, Any], flags: Sequence[str]
) -> Feature:
    """Return a search for `queries`, which are of `kind`."""
    return Feature(
        f"search: {name}",
        queries,
        lambda library, query: library.search(**{kind: query}, **options).to_dict(),
        lambda send, query: send("POST", "/search", {kind: query} | options),
        ["search", *flags, "--format", "json"],
    )


def list_searches(searches: dict[str, Any], structures: list[str]) -> Iterator[Feature]:
    """Yield a search by SMILES with each of the options in `searches`."""
    for name, (options, flags) in searches.items():
        arguments = [structures[0], *flags.split()]
        yield create_search_feature(name, "smiles", structures, options, arguments)


def list_queries(structures: list[str], ids: list[str], query_file: Path) -> Iterator[Feature]:
    """Yield the other kinds of query, the batches, `find` and `lookup`."""
    molfiles = list(map(write_molfile, structures[:50]))
    yield create_search_feature("by id", "id", ids, {}, ["--id", ids[0]])
    yield create_search_feature("by molfile", "molfile", molfiles, {}, [molfiles[0]])
    batch = {"queries": [{"smiles": text} for text in structures]}
    for command, path in ("search", "/search/batch"), ("lookup", "/lookup"):
        yield Feature(
            f"{command}: a batch of {len(structures):,}",
            [command] * 2,
            lambda library, command: [
                result.to_dict() for result in getattr(library, f"{command}_each")(structures)
            ],
            lambda send, _, path=path: send("POST", path, batch),
            [command, "--queries", query_file, "--format", "json"],
        )
    yield Feature(
        "lookup",
        structures,
        lambda library, text: library.lookup(text).to_dict(),
        lambda send, text: send("POST", "/lookup", {"queries": [{"smiles": text}]}),
        ["lookup", structures[0]],
    )
    for name, (options, flags) in FINDS.items():
        yield Feature(
            f"find: {name}",
            [options] * 20,
            lambda library, options: library.find(**options).to_dict(),
            lambda send, options: send("POST", "/find", options),
            ["find", *flags.split()],
        )


def list_exports(structures: list[str], is_small: bool, output_file: Path) -> Iterator[Feature]:
    """Yield 30 hits in each format, and the library: as CSV, and if `is_small` in others."""
    for format in "csv", "sdf", "xlsx", "parquet":
        flags = "--format", format, "--out", output_file
        yield Feature(
            f"30 hits as {format}",
            structures,
            lambda library, text, format=format: list(
                write_results(
                    [library.search(text, k=30)], library.get_field_names(), format, DEFAULT_LIMITS
                )
            ),
            lambda send, text, format=format: send(
                "POST", f"/search?format={format}", {"smiles": text, "k": 30}
            ),
            ["search", structures[0], "-k", 30, *flags],
            is_remote=False,
        )
    for format in ("csv", "smiles", "jsonl", "sdf", "parquet") if is_small else ("csv",):
        yield Feature(
            f"export as {format}",
            [format],
            lambda library, format: sum(map(len, library.export(format))),
            lambda send, format: send("GET", f"/export?format={format}", None),
            ["export", "--format", format, "--out", output_file] if is_small else None,
            is_remote=is_small,
        )


def list_analyses() -> Iterator[Feature]:
    """Yield each analysis of `SUBSET`. Over HTTP it is a job, which the remote client awaits."""
    for method, (options, flags) in ANALYSES.items():
        yield Feature(
            f"{method}: mw <= 180",
            [options | SUBSET] * 2,
            lambda library, options, method=method: getattr(library, method)(**options),
            None,
            [method, *flags.split(), "--where", "mw<=180"],
        )


def list_reads_and_edits(structures: list[str], ids: list[str]) -> Iterator[Feature]:
    """Yield `info`, `get` and the edits."""
    yield Feature(
        "info",
        ids,
        lambda library, _: library.info(),
        lambda send, _: send("GET", "", None),
        ["info"],
    )
    yield Feature(
        "get",
        ids,
        lambda library, id: library.get(id),
        lambda send, id: send("GET", f"/compounds/{id}", None),
        None,
    )
    yield Feature(
        "add a compound and delete it",
        structures,
        lambda library, text: (library.add([("edited", text)]), library.delete("edited")),
        lambda send, text: (
            send("PUT", "/compounds/edited", {"smiles": text}),
            send("DELETE", "/compounds/edited", None),
        ),
        None,
    )
    yield Feature(
        "update a field",
        ids,
        lambda library, id: library.update(id, {"Edited": str(time.time_ns())}),
        lambda send, id: send(
            "PATCH", f"/compounds/{id}", {"fields": {"Edited": str(time.time_ns())}}
        ),
        None,
    )


def format_timing(function: Callable[[Any], Any], inputs: Sequence[Any]) -> str:
    """Return the median milliseconds of the later calls, and in parentheses those of the first."""
    first_milliseconds, _ = time_call(function, inputs[0])
    milliseconds, deadline = [], time.monotonic() + MAX_SECONDS_PER_CELL
    for item in inputs[1:]:
        milliseconds.append(time_call(function, item)[0])
        if time.monotonic() > deadline:
            break
    first = f"({first_milliseconds:,.0f})"
    return f"{median(milliseconds):,.2f} {first}" if milliseconds else first


def run_command(data_directory: Path, command: Sequence[Any]) -> None:
    """Run `command` on the surveyed library, in a new process."""
    arguments = [command[0], NAME, "--data", data_directory, *command[1:]]
    process = subprocess.run([*CONGENER_COMMAND, *map(str, arguments)], capture_output=True)
    if process.returncode:
        raise SystemExit(process.stderr.decode())


def time_local_interfaces(feature: Feature, library: Any) -> tuple[str, str]:
    """Return the timings of `feature` in Python and on the command line."""
    run_on_library = partial(run_command, library.path.parent)
    return (
        format_timing(partial(feature.call_library, library), feature.inputs),
        format_timing(run_on_library, [feature.command]) if feature.command else "",
    )


def time_served_interfaces(feature: Feature, send: RequestSender, library: Any) -> tuple[str, str]:
    """Return the timings of `feature` over HTTP and through the remote `library`."""
    _, inputs, call_library, call_http, _, is_remote = feature
    send("GET", "", None)  # so that rows without HTTP do not exceed the keep-alive timeout
    return (
        format_timing(partial(call_http, send), inputs) if call_http else "",
        format_timing(partial(call_library, library), inputs) if is_remote else "",
    )


@contextmanager
def serve_directory(data_directory: Path) -> Iterator[tuple[RequestSender, Any]]:
    """Serve `data_directory`, and yield an HTTP client and a remote client of its library."""
    with run_server_process(data_directory, data_directory / "serve.log") as (_, client):
        port, authorization = client.base_url.port, client.headers["Authorization"]
        with (
            connect_to_library(port, authorization, NAME) as send_request,
            congener.connect(str(client.base_url), authorization.split()[1]) as catalog,
        ):
            time.sleep(WARM_UP_SECONDS)
            yield send_request, catalog.open(NAME)


def print_survey(data_directory: Path, query_file: Path, only: str) -> None:
    """Print a row for each feature whose name contains `only`."""
    structures = list(read_smiles(query_file))
    # The first call of each feature, and the command line, get a query of typical size.
    typical_structure = sorted(structures, key=len)[len(structures) // 2]
    structures.sort(key=lambda text: text != typical_structure)
    with congener.Catalog(data_directory) as catalog:
        catalog.load(OTHER_NAME, structures[:100])
        library = catalog.open(NAME)
        library.warm_up()
        ids = [compound.id for compound in islice(library, 100)]
        features = [
            *list_searches(SEARCHES, structures),
            *list_queries(structures, ids, query_file),
            *list_exports(
                structures, len(library) <= MAX_SMALL_LIBRARY_SIZE, data_directory / "out"
            ),
            *list_analyses(),
            *list_reads_and_edits(structures, ids),
        ]
        # The service's column builds must start only after the local triage searches.
        groups = [
            *([feature] for feature in features),
            [*list_searches(TRIAGE_SEARCHES, structures)],
        ]
        with serve_directory(data_directory) as clients:
            title = f"{len(library):,} compounds: median (first) ms"
            print_header(title, "Python", "command line", "HTTP", "remote client")
            for group in groups:
                selected = [feature for feature in group if only in feature.name]
                local_rows = [time_local_interfaces(feature, library) for feature in selected]
                for feature, cells in zip(selected, local_rows, strict=True):
                    print_row(feature.name, *cells, *time_served_interfaces(feature, *clients))


def main(directory: Path, query_file: Path, only: str = "") -> None:
    """Print a table of milliseconds. Python's results are converted to dictionaries."""
    with TemporaryDirectory() as data_directory:
        shutil.copytree(directory, Path(data_directory, NAME))
        print_survey(Path(data_directory), query_file, only)


if __name__ == "__main__":
    typer.run(main)
