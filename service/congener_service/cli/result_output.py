"""Prints query results to stdout in each output format, and warnings to stderr."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, starmap
from typing import TYPE_CHECKING, Literal, TypeVar

from congener.errors import InvalidInputError, LimitError
from congener_service.cli.catalogs import AnyLibraries, get_connection
from congener_service.cli.table_output import write_table
from congener_service.cli.terminal import (
    print_message,
    write_formatted_output,
    write_json,
)

if TYPE_CHECKING:
    from congener.library.export import ResultFormat
    from congener.models.hits import CompoundHit, Hit
    from congener.models.results import SearchedPattern, SearchResult

OutputFormat = Literal["table", "json", "csv", "sdf", "xlsx", "parquet"]
Result = TypeVar("Result")

INEXACT_WARNING = "RDKit cannot parse some stored compounds; `congener check` lists them"


def print_results(
    results: Iterable["SearchResult"],
    library: AnyLibraries,
    format: OutputFormat,
    *,
    is_batch: bool,
) -> None:
    """Stream `results` to stdout. Raise `InvalidInputError` at the end if every query failed."""
    from congener.models.results import iterate_hits_with_query_ids

    counts: Counter[str] = Counter()
    results = _count_results(prefetch_first_result(results), counts)
    if format == "json" and not is_batch:
        [result] = results
        write_json(result.to_dict())
    elif format == "table":
        columns = ["query"] * is_batch + ["score", "id", "library", "match"]
        rows = (
            (_get_hit_cells(query_id, hit), hit)
            for query_id, hit in iterate_hits_with_query_ids(results)
        )
        write_hit_table(columns, rows, library)
    else:
        write_formatted_output(_serialize_results(results, library, format), format)
    _report_summary(counts, is_batch)


def print_patterns(patterns: Iterable["SearchedPattern"], *, shows_unchanged: bool) -> None:
    """Print the SMARTS of each pattern that was rewritten, or of all if `shows_unchanged`."""
    for pattern in patterns:
        if shows_unchanged or pattern.smarts != (pattern.text.strip().removeprefix("smarts:"),):
            print_message(f"{pattern.filter}: searched as {' or '.join(pattern.smarts)}")


def write_hit_table(
    columns: Sequence[str],
    rows: Iterable[tuple[Mapping[str, str], "CompoundHit | None"]],
    libraries: AnyLibraries,
) -> None:
    """Write each row's cells under `columns`, and then the SMILES and the fields of its hit.

    The column `library` is omitted unless there are several.
    """
    columns = [name for name in columns if name != "library" or libraries.is_group]
    field_names = libraries.get_field_names()

    def format_row(cells: Mapping[str, str], hit: "CompoundHit | None") -> list[str]:
        smiles, fields = (hit.smiles, hit.fields) if hit else (None, {})
        return [
            *(cells.get(name, "") for name in columns),
            smiles or "",
            *(fields.get(name, "") for name in field_names),
        ]

    write_table([*columns, "smiles"], starmap(format_row, rows), optional=field_names)


def prefetch_first_result(results: Iterable[Result]) -> Iterator[Result]:
    """Evaluate the first result eagerly, so that invalid options raise before any output."""
    remaining = iter(results)
    return chain(list(islice(remaining, 1)), remaining)


def _serialize_results(
    results: Iterable["SearchResult"], libraries: AnyLibraries, format: "ResultFormat"
) -> Iterable[str | bytes]:
    """Coordinates and pictures need RDKit, so a service writes them, up to its limits."""
    from congener.library.export import write_results

    field_names = libraries.get_field_names()
    if connection := get_connection(libraries):
        from congener.client.conversions import write_sdf_file, write_workbook

        if format == "sdf":
            return write_sdf_file(connection, results, field_names)
        if format == "xlsx":
            results = list(results)
            with suppress(LimitError):
                return [write_workbook(connection, results, field_names)]
    return write_results(results, field_names, format, libraries.limits)


def _count_results(
    results: Iterable["SearchResult"], counts: Counter[str]
) -> Iterator["SearchResult"]:
    for result in results:
        counts["queries"] += 1
        counts["hits"] += len(result.hits)
        if result.error:
            counts["failed"] += 1
            print_message(f"query {result.name}: {result.error}")
        elif result.truncated:
            subject = "the list" if result.name is None else f"the list for {result.name}"
            print_message(
                f"{subject} was truncated at {len(result.hits):,} hits, the limit on k. "
                "Raise the threshold, or CONGENER_MAX_K"
            )
        if result.patterns and not counts["patterns"]:  # the queries of a batch share them
            counts["patterns"] = len(result.patterns)
            print_patterns(result.patterns, shows_unchanged=False)
        yield result


def _report_summary(counts: Counter[str], is_batch: bool) -> None:
    if counts["failed"] and counts["failed"] == counts["queries"]:
        raise InvalidInputError("no query could be answered")
    if counts["failed"]:
        print_message(
            f"{counts['failed']:,} of {counts['queries']:,} queries could not be answered"
        )
    if not counts["hits"]:
        print_message("no query has a hit" if is_batch else "no hits")


def _get_hit_cells(query_id: str, hit: "Hit") -> dict[str, str]:
    cells = {"query": query_id, "id": hit.id, "library": hit.library}
    return cells | {"score": f"{hit.score:.4f}", "match": hit.match or ""}
