"""The command `load`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from congener.errors import InvalidInputError
from congener_service.cli import terminal
from congener_service.cli.catalogs import (
    AnyCatalog,
    select_catalog,
)
from congener_service.cli.common_options import (
    Data,
    IdColumn,
    Json,
    Name,
    Scheduler,
    StructureColumn,
    Url,
)
from congener_service.cli.table_output import write_table
from congener_service.cli.terminal import format_count, format_option_names, write_json, write_lines

if TYPE_CHECKING:
    from congener.loading.known_compounds import SkipCallback
    from congener.loading.writer import RejectCallback
    from congener.models.loading import LoadReport, Preview
    from congener.models.records import DetectedSchema

_MAX_PRINTED_REJECTS = 5


def load_files(
    name: Name,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="SMILES, SDF, CSV, xlsx, Parquet or JSON."),
    ],
    *,
    fingerprint: Annotated[
        str | None, typer.Option(metavar="F", help="For a new library. Default: morgan2.")
    ] = None,
    standardize: Annotated[
        Literal["parent", "none"] | None,
        typer.Option(help="For a new library. Default: parent, which removes salts."),
    ] = None,
    mode: Annotated[
        Literal["add", "append", "replace", "sync", "update"] | None,
        typer.Option(
            help="For an existing id with different contents: add (the default) fails, "
            "append keeps both, replace keeps the new one, "
            "and sync also removes the ids missing from the files. "
            "update merges the files' fields into the stored compounds, by id."
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Skip the overwrite guard and its prompt.")
    ] = False,
    structure_column: StructureColumn = None,
    id_column: IdColumn = None,
    decimal_separator: Annotated[
        Literal[".", ","] | None,
        typer.Option(help="For ambiguous values such as 1,200. Default: infer by column."),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Store nothing. Show the columns and first rows, and what --mode would change.",
        ),
    ] = False,
    rejects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rejected rows here, as CSV.")
    ] = None,
    skip_known: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIB[,LIB...]",
            help="Skip the rows that are identical, the same parent or a tautomer there.",
        ),
    ] = None,
    skipped: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the skipped rows and their matches here, as CSV."),
    ] = None,
    shards: Annotated[
        int | None,
        typer.Option(metavar="N", help="Build a read-only library with N shards from the files."),
    ] = None,
    precompute: Annotated[
        bool,
        typer.Option("--precompute", help="Also build the columns that queries would wait for."),
    ] = False,
    scheduler: Scheduler = None,
    json: Json = False,
    data: Data = None,
    url: Url = None,
) -> None:
    """Load files into a library, atomically. The library is created if it is absent."""
    options: dict[str, Any] = {"structure_column": structure_column, "id_column": id_column}
    options["mode"] = mode or "add"
    # A sync of a sharded library reuses its shard count.
    if scheduler and shards is None and mode != "sync":
        raise typer.BadParameter("--scheduler requires --shards, or --mode sync for a reload")
    if skipped and (not skip_known or (rejects and skipped.resolve() == rejects.resolve())):
        raise typer.BadParameter("--skipped requires --skip-known, and another file than --rejects")
    with select_catalog(data, url, scheduler) as catalog:

        def run_load(
            on_reject: "RejectCallback | None" = None, on_skip: "SkipCallback | None" = None
        ) -> "LoadReport":
            return catalog.load(
                name,
                *files,
                fingerprint=fingerprint,
                standardize=standardize,
                shards=shards,
                progress=terminal.show_progress,
                on_reject=on_reject,
                skip_known=",".join(skip_known) if skip_known else None,
                on_skip=on_skip,
                confirm=_confirm_warning if terminal.is_interactive() else None,
                decimal_separator=decimal_separator,
                force=force,
                dry_run=dry_run,
                **options,
            )

        if dry_run:
            previews = _preview_files(catalog, name, files, fingerprint, standardize, options)
            _write_dry_run(previews, run_load() if mode or skip_known else None, json)
            return
        with (
            _collect_rejects(rejects, files) as on_reject,
            _collect_skips(skipped, files) as on_skip,
        ):
            report = run_load(on_reject, on_skip)
        if json:
            write_json(report.model_dump(mode="json"))
        else:
            write_lines(_format_report(report, mode, rejects, skipped))
            write_lines([f"{name} holds {format_count(len(catalog.open(name)), 'compound')}"])
        if precompute:  # after the report, since the load is committed even if this is interrupted
            catalog.open(name).precompute()


def _preview_files(
    catalog: AnyCatalog,
    name: str,
    files: Sequence[Path],
    fingerprint: str | None,
    standardize: str | None,
    options: dict[str, Any],
) -> list["Preview"]:
    if hasattr(catalog, "preview_sources"):  # a service's, which gets them in one upload
        settings = {"fingerprint": fingerprint, "standardize": standardize}
        return catalog.preview_sources(name, *files, **settings, **options)
    fingerprint_config = catalog.resolve_fingerprint_config(name, fingerprint, standardize)
    return [catalog.preview_source(file, fingerprint_config, **options) for file in files]


def _confirm_warning(warning: str) -> bool:
    return terminal.prompt_confirmation(f"{warning[0].upper()}{warning[1:]}. Continue?")


def _format_schema(schema: "DetectedSchema") -> Iterator[str]:
    yield str(schema)
    if schema.fields:
        yield f"  fields: {', '.join(schema.fields)}"


def _format_report(
    report: "LoadReport", mode: str | None, rejects_file: Path | None, skipped_file: Path | None
) -> Iterator[str]:
    for schema in report.files:
        yield from _format_schema(schema)
    yield from (f"  {format_option_names(note)}" for note in report.notes)
    yield from _format_skips(report, skipped_file)
    stored, removed = f"{report.added:,} added", ""
    if mode == "update":
        stored = f"{report.changed:,} changed"
    elif report.removed:
        removed = f"; {format_count(report.removed, 'old compound')} removed"
    unstored = _format_unstored_counts(report)
    yield f"{format_count(report.rows, 'row')}: {stored}, {unstored}{removed}"
    yield from _format_details(report)
    for reject in report.rejects[:_MAX_PRINTED_REJECTS]:
        reason = format_option_names(reject.reason)
        yield f"  {reject.file}, row {reject.row} ({reject.id[:100]}): {reason}"
    if report.rejected and rejects_file:
        yield f"  the rejected rows are in {rejects_file}"
    elif report.rejected > _MAX_PRINTED_REJECTS:
        yield f"  and {report.rejected - _MAX_PRINTED_REJECTS:,} more; --rejects FILE lists all"


def _format_unstored_counts(report: "LoadReport") -> str:
    skipped_text = f"{report.skipped:,} skipped, " if report.skipped else ""
    return f"{report.unchanged:,} unchanged, {skipped_text}{report.rejected:,} rejected"


def _format_details(report: "LoadReport") -> Iterator[str]:
    if report.repeated:
        yield (
            f"  unchanged: {report.repeated:,} repeated within the input, "
            f"{report.unchanged - report.repeated:,} already stored"
        )
    for field_name, id_count in report.dropped_fields.items():
        yield f"  dropped field: {field_name[:100]}, from {format_count(id_count, 'id')}"


def _format_skips(report: "LoadReport", skipped_file: Path | None) -> Iterator[str]:
    if skipped_file:
        yield f"  the skipped rows are in {skipped_file}"
        return
    for skip in report.skips:
        yield (
            f"  {skip.file}, row {skip.row} ({skip.id[:100]}) skipped: "
            f"matches {skip.matched_id[:100]} in {skip.library} ({skip.match})"
        )
    if unlisted_count := report.skipped - len(report.skips):
        yield f"  and {unlisted_count:,} more; --skipped FILE lists all"


def _write_dry_run(previews: Sequence["Preview"], report: "LoadReport | None", json: bool) -> None:
    if json:
        first, *others = (preview.model_dump(mode="json") for preview in previews)
        write_json(first | {"others": others, "report": report and report.model_dump(mode="json")})
    else:
        for preview in previews:
            write_lines(_format_schema(preview.layout))
            write_lines(f"  {format_option_names(note)}" for note in preview.notes)
            _write_preview_rows(preview)
        if report:
            write_lines(_format_dry_run_report(report))
    terminal.print_message("a dry run: nothing was stored")


def _format_dry_run_report(report: "LoadReport") -> Iterator[str]:
    yield from (f"  {format_option_names(note)}" for note in report.notes)
    yield from _format_skips(report, None)
    yield (
        f"{format_count(report.rows, 'row')}: would add {report.added - report.changed:,}, "
        f"change {report.changed:,} and remove {report.removed - report.changed:,}; "
        f"{_format_unstored_counts(report)}"
    )
    yield from _format_details(report)
    if report.refusal:
        yield f"the load would be refused: {format_option_names(report.refusal)}"


def _write_preview_rows(preview: "Preview") -> None:
    fields = list({name: None for row in preview.rows for name in row.fields})
    rows = (
        [str(row.row), row.id, "(rejected)" if row.reason else row.smiles or ""]
        + [row.fields.get(name, "") for name in fields]
        for row in preview.rows
    )
    write_table(["row", "id", "smiles"], rows, optional=fields)
    write_lines(
        f"  row {row.row}: {format_option_names(row.reason)}" for row in preview.rows if row.reason
    )


@contextmanager
def _collect_rejects(path: Path | None, files: Sequence[Path]) -> Iterator["RejectCallback | None"]:
    """Yield an `on_reject` callback, and write the rejected rows to `path` after the load."""
    from congener.formats.spool import RejectSpool

    if path is None:
        yield None
        return
    _check_output_path(path, files, "--rejects")
    with RejectSpool() as rejects:
        yield rejects.add_record
        rejects.write_csv(path)


@contextmanager
def _collect_skips(path: Path | None, files: Sequence[Path]) -> Iterator["SkipCallback | None"]:
    """Yield an `on_skip` callback, and write the skipped rows to `path` after the load."""
    from congener.formats.escaping import format_csv_line
    from congener.models.loading import SkippedRow

    if path is None:
        yield None
        return
    _check_output_path(path, files, "--skipped")
    with TemporaryFile() as spool:

        def write_line(cells: Iterable[object]) -> None:
            spool.write(format_csv_line(map(str, cells), ",").encode(errors="backslashreplace"))

        write_line(SkippedRow.model_fields)
        yield lambda skipped_row: write_line(skipped_row.model_dump().values())
        spool.seek(0)
        with path.open("wb") as file:
            copyfileobj(spool, file)


def _check_output_path(path: Path, files: Sequence[Path], option: str) -> None:
    if path.exists() and any(file.exists() and file.samefile(path) for file in files):
        raise InvalidInputError(f"{option} would overwrite {path}, which is being loaded")
    path.open("a").close()  # fail before the load if the path is not writable
