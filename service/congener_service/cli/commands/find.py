"""The command `find`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from congener_service.cli.catalogs import (
    select_catalog,
)
from congener_service.cli.common_options import Data, Names, Scheduler, Url
from congener_service.cli.output_file import Out, redirect_output, select_format
from congener_service.cli.result_output import INEXACT_WARNING, print_patterns, write_hit_table
from congener_service.cli.search_options import HitFlags, expand_flags
from congener_service.cli.terminal import (
    format_count,
    print_message,
    show_progress,
    write_formatted_output,
    write_lines,
)

if TYPE_CHECKING:
    from congener.models.find import FindResult
    from congener.models.hits import CompoundHit

_Format = Literal["table", "json", "csv", "sdf", "smiles", "jsonl", "xlsx", "parquet"]

_PROGRESS_INTERVAL_HITS = 1_000


@expand_flags
def find_compounds(
    names: Names,
    *,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="The page size. Default: 100.")
    ] = None,
    streams_all: Annotated[bool, typer.Option("--all", help="Stream every hit.")] = False,
    after: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Continue after an earlier page.")
    ] = None,
    count: Annotated[
        bool | None,
        typer.Option(
            "--count/--no-count",
            help="Print only the total, or skip counting. Default: the hits and the total.",
        ),
    ] = None,
    format: Annotated[
        _Format | None, typer.Option(help="Default: table, which may omit fields.")
    ] = None,
    # `FindOptions` rejects it with an error that names `pick`.
    diverse: Annotated[int | None, typer.Option(hidden=True)] = None,
    out: Out = None,
    scheduler: Scheduler = None,
    data: Data = None,
    url: Url = None,
    flags: HitFlags,
) -> None:
    """List or count the compounds that pass filters. Without filters, page through a library."""
    from congener.library.export import write_find_result
    from congener.models.find import FindOptions

    if streams_all and limit is not None:
        raise typer.BadParameter("give only one of --limit and --all")
    format = select_format(format, out, _Format) or "table"
    with redirect_output(out), select_catalog(data, url, scheduler) as catalog:
        libraries = catalog.open_libraries(names)
        options = flags.build_options(
            FindOptions,
            libraries.get_field_names(),
            limit=0 if count or streams_all else limit,
            after=after,
            count=count,
            diverse=diverse,
        )
        result = libraries.find(options)
        if count or format != "json":
            print_patterns(result.patterns, shows_unchanged=format == "table" and not count)
        if not result.exact:
            print_message(INEXACT_WARNING)
        if count:
            write_lines([str(result.total)])
            return
        hits: Iterable[CompoundHit] = result.hits
        if streams_all:
            hits = _track_progress(libraries.find_each(options), None if after else result.total)
        if format == "table":
            rows = (({"id": hit.id, "library": hit.library}, hit) for hit in hits)
            write_hit_table(["id", "library"], rows, libraries)
        else:
            chunks = write_find_result(result, hits, libraries, format)
            write_formatted_output(chunks, format)
        if format != "json":
            _print_paging_summary(result)


def _track_progress(hits: Iterable["CompoundHit"], total: int | None) -> Iterator["CompoundHit"]:
    for hit_count, hit in enumerate(hits, 1):
        if hit_count % _PROGRESS_INTERVAL_HITS == 0:
            show_progress(f"found {hit_count:,}", min(1, hit_count / total) if total else None)
        yield hit


def _print_paging_summary(result: "FindResult") -> None:
    if result.total is not None:
        print_message(f"{format_count(result.total, 'hit')} in total")
    if result.next:
        print_message(f"for more hits, use --all, or --after {result.next}")
