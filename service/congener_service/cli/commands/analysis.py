"""The commands `cluster`, `pick` and `split`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from congener.errors import InvalidInputError
from congener_service.cli.catalogs import (
    select_catalog,
)
from congener_service.cli.common_options import Data, Names, Scheduler, Url
from congener_service.cli.output_file import Out, redirect_output, select_format
from congener_service.cli.result_output import INEXACT_WARNING
from congener_service.cli.search_options import FilterFlags, expand_flags
from congener_service.cli.table_output import write_table
from congener_service.cli.terminal import (
    format_count,
    print_message,
    show_progress,
    write_formatted_output,
)

if TYPE_CHECKING:
    from congener.formats.analysis_results import AnalysisFormat
    from congener.limits import Limits
    from congener.models.analysis import AnalysisResult, ClusterResult

_PLOT_FORMATS: dict[str, Literal["png", "svg"]] = {".png": "png", ".svg": "svg"}

_TableFormat = Literal["csv", "table", "json", "xlsx", "parquet"]
_PickFormat = Literal[_TableFormat, "sdf"]
_Format = Annotated[_TableFormat | None, typer.Option(help="Default: csv.")]


@expand_flags
def cluster_compounds(
    names: Names,
    *,
    threshold: Annotated[
        float, typer.Option(metavar="T", help="A member's minimum score to its centroid.")
    ],
    method: Annotated[
        Literal["butina", "leader"],
        typer.Option(help="Take centroids by descending neighbor count, or in load order."),
    ] = "butina",
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the largest clusters' centroids: .png or .svg."),
    ] = None,
    format: _Format = None,
    out: Out = None,
    scheduler: Scheduler = None,
    data: Data = None,
    url: Url = None,
    flags: FilterFlags,
) -> None:
    """Cluster compounds by the Butina or the leader method."""
    from congener.models.analysis import ClusterOptions

    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise typer.BadParameter("--plot must end in .png or .svg")
    if plot and not plot.parent.is_dir():
        raise typer.BadParameter(f"--plot: the directory {plot.parent} does not exist")
    format = select_format(format, out, _TableFormat) or "csv"
    with redirect_output(out), select_catalog(data, url, scheduler) as catalog:
        libraries = catalog.open_libraries(names)
        if plot and not libraries.fingerprint_config.has_structures:
            raise InvalidInputError("--plot needs structures, and a counts library has none")
        options = flags.build_options(
            ClusterOptions, libraries.get_field_names(), threshold=threshold, method=method
        )
        result = libraries.cluster(options, progress=show_progress)
        _write_result(result, format, libraries.limits)
        compounds = format_count(len(result.ids), "compound")
        print_message(f"{compounds} in {format_count(result.cluster_count, 'cluster')}")
    if plot:
        _write_plot(result, plot, libraries.limits)


@expand_flags
def pick_compounds(
    names: Names,
    *,
    n: Annotated[int, typer.Option("-n", "--n", metavar="N", help="The number of compounds.")],
    avoid: Annotated[
        list[str] | None,
        typer.Option(metavar="LIB", help="A library that counts as already picked. Repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Selects the first pick, unless --avoid does.")] = 0,
    format: Annotated[
        _PickFormat | None, typer.Option(help="Default: csv. The table has no fields.")
    ] = None,
    out: Out = None,
    scheduler: Scheduler = None,
    data: Data = None,
    url: Url = None,
    flags: FilterFlags,
) -> None:
    """Pick a diverse subset by MaxMin."""
    from congener.models.analysis import PickOptions

    format = select_format(format, out, _PickFormat) or "csv"
    with redirect_output(out), select_catalog(data, url, scheduler) as catalog:
        libraries = catalog.open_libraries(names)
        options = flags.build_options(
            PickOptions, libraries.get_field_names(), n=n, avoid=avoid, seed=seed
        )
        result = libraries.pick(options, progress=show_progress)
        _write_result(result, format, libraries.limits)
        if len(result.hits) < n:
            print_message(f"picked {len(result.hits):,} of {n:,}: there are no more candidates")


@expand_flags
def split_compounds(
    names: Names,
    *,
    threshold: Annotated[
        float, typer.Option(metavar="T", help="The score that no train-test pair reaches.")
    ],
    test_fraction: Annotated[
        float, typer.Option(metavar="F", help="The test set's share of the compounds kept.")
    ] = 0.2,
    seed: Annotated[int, typer.Option(help="Selects one of the valid splits.")] = 0,
    format: _Format = None,
    out: Out = None,
    scheduler: Scheduler = None,
    data: Data = None,
    url: Url = None,
    flags: FilterFlags,
) -> None:
    """Split compounds into a training set and a test set with no similar pair between them."""
    from congener.models.analysis import SplitOptions

    format = select_format(format, out, _TableFormat) or "csv"
    with redirect_output(out), select_catalog(data, url, scheduler) as catalog:
        libraries = catalog.open_libraries(names)
        options = flags.build_options(
            SplitOptions,
            libraries.get_field_names(),
            threshold=threshold,
            test_fraction=test_fraction,
            seed=seed,
        )
        result = libraries.split(options, progress=show_progress)
        _write_result(result, format, libraries.limits)
        print_message(result.format_counts())


def _write_result(
    result: "AnalysisResult", format: "AnalysisFormat | Literal['table']", limits: "Limits"
) -> None:
    from congener.formats.analysis_results import format_cell, write_analysis_result

    if format == "table":
        columns = result.to_table().columns
        rows = (
            [f"{value:.4f}" if isinstance(value, float) else format_cell(value) for value in row]
            for row in zip(*columns.values(), strict=True)
        )
        write_table(list(columns), rows)
    else:
        write_formatted_output(write_analysis_result(result, format, limits), format)
    if not result.exact:
        print_message(INEXACT_WARNING)


def _write_plot(result: "ClusterResult", path: Path, limits: "Limits") -> None:
    from congener.chemistry.depiction import draw_grid

    panels = [
        (summary.smiles, f"cluster {summary.cluster}: {format_count(summary.size, 'compound')}")
        for summary in result.largest_clusters
        if summary.smiles
    ]
    if not panels:
        raise InvalidInputError("no plot was written: there is no cluster to draw")
    path.write_bytes(draw_grid(panels, _PLOT_FORMATS[path.suffix.lower()], limits))
    print_message(f"wrote {path}")
