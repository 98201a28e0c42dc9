"""The command `lookup`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from congener.errors import InvalidInputError
from congener_service.cli.catalogs import (
    select_catalog,
)
from congener_service.cli.common_options import (
    Data,
    IdColumn,
    Names,
    Scheduler,
    StructureColumn,
    Url,
)
from congener_service.cli.output_file import Out, redirect_output, select_format
from congener_service.cli.query_file import run_query_file, suggest_queries_option
from congener_service.cli.result_output import (
    INEXACT_WARNING,
    prefetch_first_result,
    write_hit_table,
)
from congener_service.cli.terminal import print_message, write_formatted_output

if TYPE_CHECKING:
    from congener.models.lookup import LookupHit, LookupResult

_Format = Literal["table", "json", "csv", "sdf", "jsonl", "xlsx", "parquet"]


def look_up_compounds(
    names: Names,
    text: Annotated[
        str | None,
        typer.Argument(metavar="TEXT", help="SMILES, an InChI, an InChIKey or its first block."),
    ] = None,
    *,
    queries: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A batch: any file that load reads, or InChIKeys."),
    ] = None,
    structure_column: StructureColumn = None,
    id_column: IdColumn = None,
    format: Annotated[
        _Format | None, typer.Option(help="Default: table. Every query has a row in every format.")
    ] = None,
    out: Out = None,
    scheduler: Scheduler = None,
    data: Data = None,
    url: Url = None,
) -> None:
    """Report whether the libraries have a compound, or its salt, tautomer or stereoisomer."""
    from congener.library.export import write_lookup_results

    if (text is None) == (queries is None):
        raise typer.BadParameter("give exactly one of TEXT and --queries")
    if not queries and (structure_column or id_column):
        raise typer.BadParameter("--structure-column and --id-column are for --queries")
    format = select_format(format, out, _Format) or "table"
    with redirect_output(out, queries), select_catalog(data, url, scheduler) as catalog:
        libraries = catalog.open_libraries(names)
        if queries:
            results = run_query_file(
                queries,
                libraries,
                libraries.lookup_each,
                structure_column=structure_column,
                id_column=id_column,
                accepts_inchikeys=True,
            )
        else:
            assert text is not None
            with suggest_queries_option(text):
                results = iter([libraries.lookup(text)])
        counts: Counter[str] = Counter()
        results = _count_outcomes(prefetch_first_result(results), counts)
        if format == "table":
            columns = ["query", "match", "duplicate_of"] if queries else ["match"]
            write_hit_table([*columns, "id", "library"], _iterate_table_rows(results), libraries)
        else:
            field_names = libraries.get_field_names()
            chunks = write_lookup_results(results, field_names, format, libraries.limits)
            write_formatted_output(chunks, format)
    if counts["invalid"] == counts.total():
        raise InvalidInputError("no query could be answered")
    if queries:
        print_message(", ".join(f"{count:,} {name}" for name, count in counts.most_common()))


def _get_outcome(result: "LookupResult") -> str:
    return "invalid" if result.error else result.match or "new"


def _count_outcomes(
    results: Iterable["LookupResult"], counts: Counter[str]
) -> Iterator["LookupResult"]:
    is_exact = True
    for number, result in enumerate(results, 1):
        counts[_get_outcome(result)] += 1
        is_exact &= result.exact
        if result.error:
            print_message(f"query {result.name or number}: {result.error}")
        elif result.truncated:
            print_message(f"query {result.name or number}: CONGENER_MAX_K truncated the hits")
        yield result
    if not is_exact:
        print_message(INEXACT_WARNING)


def _iterate_table_rows(
    results: Iterable["LookupResult"],
) -> Iterator[tuple[dict[str, str], "LookupHit | None"]]:
    for result in results:
        cells = {"query": result.name or "", "duplicate_of": result.duplicate_of or ""}
        for hit in result.hits:
            yield cells | {"match": hit.match, "id": hit.id, "library": hit.library}, hit
        if not result.hits:
            yield cells | {"match": _get_outcome(result)}, None
