"""The commands `search` and `neighbors`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from congener_service.cli.catalogs import (
    get_connection,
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
from congener_service.cli.query_file import run_query_file, suggest_queries_option, track_progress
from congener_service.cli.result_output import OutputFormat, print_results
from congener_service.cli.search_options import SearchFlags, expand_flags
from congener_service.cli.terminal import show_progress

_Format = Annotated[
    OutputFormat | None, typer.Option(help="Default: table, which may omit fields.")
]


@expand_flags
def search_libraries(
    names: Names,
    structure: Annotated[
        str | None,
        typer.Argument(metavar="STRUCTURE", help="SMILES, an InChI, or counts as JSON."),
    ] = None,
    *,
    id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Search with a stored compound.")
    ] = None,
    queries: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A batch: any file that load reads.")
    ] = None,
    structure_column: StructureColumn = None,
    id_column: IdColumn = None,
    format: _Format = None,
    out: Out = None,
    scheduler: Scheduler = None,
    data: Data = None,
    url: Url = None,
    flags: SearchFlags,
) -> None:
    """Find the compounds nearest to a structure, to a stored compound or to each in a file."""
    from congener.models.search import SearchOptions

    if [structure, id, queries].count(None) != 2:
        raise typer.BadParameter("give exactly one of STRUCTURE, --id and --queries")
    if not queries and (structure_column or id_column):
        raise typer.BadParameter("--structure-column and --id-column are for --queries")
    format = select_format(format, out, OutputFormat) or "table"
    with redirect_output(out, queries), select_catalog(data, url, scheduler) as catalog:
        libraries = catalog.open_libraries(names)
        options = flags.build_options(SearchOptions, libraries.get_field_names())
        if queries:
            results = run_query_file(
                queries,
                libraries,
                partial(libraries.search_each, options=options),
                structure_column=structure_column,
                id_column=id_column,
                profiles=not libraries.fingerprint_config.has_structures,
            )
        elif structure is not None:
            with suggest_queries_option(structure):
                results = iter([libraries.search(structure, options)])
        else:
            results = iter([libraries.search(None, options, id=id)])
        print_results(results, libraries, format, is_batch=bool(queries))


@expand_flags
def list_neighbors(
    names: Names,
    *,
    format: _Format = None,
    out: Out = None,
    scheduler: Scheduler = None,
    data: Data = None,
    url: Url = None,
    flags: SearchFlags,
) -> None:
    """List every compound's nearest neighbors, or all pairs at or above a threshold."""
    from congener.models.search import SearchOptions

    format = select_format(format, out, OutputFormat) or "table"
    with redirect_output(out), select_catalog(data, url, scheduler) as catalog:
        libraries = catalog.open_libraries(names)
        options = flags.build_options(SearchOptions, libraries.get_field_names())
        if get_connection(libraries):  # a job, whose results arrive once it is done
            results = libraries.neighbors(options, progress=show_progress)
        else:
            total = libraries.find(limit=0).total or 0
            results = track_progress(
                libraries.neighbors(options), lambda count: count / max(total, count)
            )
        print_results(results, libraries, format, is_batch=True)
