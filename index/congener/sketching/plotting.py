"""Plots of an accuracy report."""

from pathlib import Path

import numpy as np

from congener.errors import InvalidInputError, StorageError
from congener.sketching.evaluation import METHODS, AccuracyReport
from congener.sketching.persistence import FilePath

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.gridspec import SubplotSpec
except ImportError as error:
    raise ImportError("plotting requires matplotlib: pip install 'congener[plot]'") from error

_COLORS = {"sketching": "#0072b2", "folding": "#d55e00", "fitted": "#009e73"}
_EXAMPLE_WIDTH = 256


def plot_accuracy(report: AccuracyReport, path: FilePath | None = None) -> Figure:
    """Plot error by width, estimated against true scores, occupancy and the similarity matrices.

    If `path` is given, the figure is saved there. Its suffix selects PNG, SVG or PDF.
    """
    example_width = min(
        (row.dim for row in report.errors), key=lambda dim: abs(dim - _EXAMPLE_WIDTH)
    )
    figure = Figure(figsize=(12, 6.8), layout="constrained")
    figure.suptitle(f"Tanimoto scores of {report.compounds:,} compounds, {report.fingerprint}")
    grid = figure.add_gridspec(2, 1)
    upper_axes = [figure.add_subplot(cell) for cell in _split_row(grid[0], 3)]
    lower_axes = [figure.add_subplot(cell) for cell in _split_row(grid[1], 1 + len(METHODS))]
    _plot_errors_and_occupancy(report, upper_axes[0], upper_axes[2])
    _plot_scores(report, example_width, upper_axes[1])
    matrices = {"true": report.true_scores} | {
        f"{method}, width {example_width}": report.estimated_scores[method, example_width]
        for method in METHODS
    }
    for axes, (title, scores) in zip(lower_axes, matrices.items(), strict=True):
        image = axes.imshow(scores, vmin=0, vmax=1, interpolation="nearest")
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, ax=lower_axes, label="score", shrink=0.9)
    if path is not None:
        _save_figure(figure, Path(path))
    return figure


def _split_row(row: SubplotSpec, column_count: int) -> list[SubplotSpec]:
    grid = row.subgridspec(1, column_count)
    return [grid[column] for column in range(column_count)]


def _plot_errors_and_occupancy(
    report: AccuracyReport, error_axes: Axes, occupancy_axes: Axes
) -> None:
    for method in METHODS:
        rows = [row for row in report.errors if row.method == method]
        widths, color = [row.dim for row in rows], _COLORS[method]
        error_axes.plot(widths, [row.median for row in rows], "o-", color=color, label=method)
        minima, maxima = [row.minimum for row in rows], [row.maximum for row in rows]
        error_axes.fill_between(widths, minima, maxima, color=color, alpha=0.15, linewidth=0)
        occupancy_axes.plot(widths, [row.occupancy for row in rows], "o-", color=color)
    error_axes.set(title="error: median and range", xlabel="width", ylabel="absolute error")
    occupancy_axes.set(title="occupancy", xlabel="width", ylabel="fraction of nonzero columns")
    error_axes.legend(frameon=False)
    for axes in (error_axes, occupancy_axes):
        axes.set_xscale("log", base=2)
        axes.set_ylim(bottom=0)


def _plot_scores(report: AccuracyReport, dim: int, axes: Axes) -> None:
    pairs = np.triu_indices(len(report.true_scores), 1)
    axes.plot([0, 1], [0, 1], "--", color="gray", linewidth=1)
    for method in METHODS:
        estimated = report.estimated_scores[method, dim][pairs]
        axes.scatter(report.true_scores[pairs], estimated, s=5, alpha=0.4, color=_COLORS[method])
    axes.set(title=f"scores at width {dim}", xlabel="true", ylabel="estimated")


def _save_figure(figure: Figure, path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InvalidInputError(f"the plot's name must end in .png, .svg or .pdf, not {path.name}")
    try:
        figure.savefig(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
