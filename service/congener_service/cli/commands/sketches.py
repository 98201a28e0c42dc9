"""The commands `sketch`, `compare` and `accuracy`."""

import csv
import io
import re
from collections.abc import Iterator, Set
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import congener
from congener_service.cli.common_options import Data, IdColumn, Json, StructureColumn, read_settings
from congener_service.cli.table_output import write_table
from congener_service.cli.terminal import (
    format_count,
    print_message,
    show_progress,
    write_json,
    write_lines,
    write_output,
)

if TYPE_CHECKING:
    from congener.limits import Limits
    from congener.models.sketches import Comparison
    from congener.sketching.evaluation import AccuracyReport
    from congener.sketching.fitted import FittedSketcher
    from congener.sketching.persistence import Sketches

_UnusedUrl = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="No effect: this command reads no library."),
]
File = Annotated[Path, typer.Argument(metavar="FILE", help="Any file that `load` reads.")]
Operand = Annotated[
    str, typer.Argument(help='A structure, a profile such as {"a": 2}, or saved sketches (.npy).')
]
Dim = Annotated[int, typer.Option(help="The sketch dimension.")]
NumBlocks = Annotated[int, typer.Option(help="The number of independent blocks in a sketch.")]
Seed = Annotated[int, typer.Option(help="The hash seed.")]
Fingerprint = Annotated[
    str,
    typer.Option(
        help="morganN, ecfp4, fcfp4, maccs, atompair, torsion, path, a+b, giant, or counts for "
        "profiles."
    ),
]
Standardize = Annotated[
    Literal["parent", "none"], typer.Option(help="Use the parent compound, or the structure as is.")
]

_MAX_PRINTED_REJECTS = 5
_SEQUENCE_FILE_NAME = re.compile(r"\.(fa|fasta|fastq|fna|fq)(\.(bz2|gz|xz|zst))?$", re.IGNORECASE)
_STRUCTURE_OPTIONS = {"fit", "id_column", "standardize", "structure_column"}


def write_sketches(
    context: typer.Context,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="Any file that `load` reads; with --kmer, FASTA or FASTQ."
        ),
    ],
    *,
    out: Annotated[
        Path, typer.Option(help="The .npy file. Ids and settings go in a sidecar file.")
    ],
    kind: Annotated[
        Literal["tanimoto", "sqrt"],
        typer.Option(help="Preserve Tanimoto scores, or Bhattacharyya coefficients."),
    ] = "tanimoto",
    dim: Dim = 2048,
    num_blocks: NumBlocks = 4,
    seed: Seed = 0,
    scale: Annotated[bool, typer.Option(help="Make inner products unbiased.")] = True,
    fingerprint: Fingerprint = "morgan2",
    standardize: Standardize = "parent",
    structure_column: StructureColumn = None,
    id_column: IdColumn = None,
    float32: Annotated[bool, typer.Option("--float32", help="Halve the file's size.")] = False,
    fit: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Give frequent tokens exact columns: a file of structures, or a saved fit.",
        ),
    ] = None,
    save_fit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the fit, for a later --fit.")
    ] = None,
    kmer: Annotated[
        int | None,
        typer.Option(metavar="K", help="Sketch the whole file's canonical K-mers, as one row."),
    ] = None,
    min_count: Annotated[
        int, typer.Option(metavar="N", min=1, help="Drop the k-mers that occur under N times.")
    ] = 1,
    data: Data = None,
    url: _UnusedUrl = None,
) -> None:
    """Convert each row of a file to a vector of fixed dimension."""
    from congener.models.sketches import SketchOptions

    given = {name: value for name, value in context.params.items() if _is_given(context, name)}
    _check_option_combination(file, given.keys())
    settings = {name: given[name] for name in given.keys() & SketchOptions.model_fields}
    dtype, limits = "float32" if float32 else "float64", read_settings(data).limits
    file_options: dict[str, Any] = {
        "structure_column": structure_column,
        "id_column": id_column,
        "dtype": dtype,
        "limits": limits,
        "progress": show_progress,
    }
    if kmer is not None:
        sketches = congener.sketch_kmers(
            file, kmer, min_count, dtype=dtype, limits=limits, **settings
        )
        sketches.save(out)
    elif fit is not None:
        sketcher = _open_fit(fit, structure_column, limits, settings)
        sketches = sketcher.sketch_file(file, out, **file_options)
        if save_fit is not None:
            sketcher.save(save_fit)
    else:
        sketches = congener.sketch_file(file, out, **file_options, **settings)
    _report_sketches(sketches, out)


def compare_items(
    a: Operand,
    b: Operand,
    *,
    dim: Dim = 2048,
    num_blocks: NumBlocks = 4,
    seed: Seed = 0,
    fingerprint: Fingerprint = "morgan2",
    standardize: Standardize = "parent",
    confidence: Annotated[
        float, typer.Option(help="Level of the interval and the KL bound.")
    ] = 0.95,
    json: Json = False,
    data: Data = None,
    url: _UnusedUrl = None,
) -> None:
    """Show exact similarities beside their estimates; or score every pair of saved sketches."""
    from congener.chemistry.feature_counts import parse_json_weights

    if a.endswith(".npy") or b.endswith(".npy"):
        write_output(_format_pairwise_scores(a, b))
        return
    first, second = (
        parse_json_weights(text) if text.lstrip().startswith("{") else text for text in (a, b)
    )
    result = congener.compare(
        first,
        second,
        confidence=confidence,
        limits=read_settings(data).limits,
        dim=dim,
        num_blocks=num_blocks,
        seed=seed,
        fingerprint=fingerprint,
        standardize=standardize,
    )
    if json:
        write_json(result.model_dump(mode="json"))
    else:
        _write_comparison(result)


def measure_accuracy(
    file: File,
    *,
    error: Annotated[float, typer.Option(min=0, help="The target median error.")] = 0.02,
    plot: Annotated[Path | None, typer.Option(help="The plot file: .png, .svg or .pdf.")] = None,
    sample: Annotated[int, typer.Option(help="Maximum compounds to sample.")] = 300,
    num_blocks: NumBlocks = 4,
    seed: Seed = 0,
    fingerprint: Fingerprint = "morgan2",
    standardize: Standardize = "parent",
    structure_column: StructureColumn = None,
    data: Data = None,
    url: _UnusedUrl = None,
) -> None:
    """Measure the error of sketches and of folding at each width, on your own compounds."""
    report = congener.accuracy(
        file,
        sample=sample,
        limits=read_settings(data).limits,
        structure_column=structure_column,
        num_blocks=num_blocks,
        seed=seed,
        fingerprint=fingerprint,
        standardize=standardize,
    )
    _write_accuracy(report, error)
    if plot is None:
        print_message("add --plot FILE.png for the figures")
        return
    try:
        congener.plot_accuracy(report, plot)
    except ImportError as import_error:
        raise congener.CongenerError(f"no plot was written: {import_error}") from None
    print_message(f"wrote {plot}")


def _is_given(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _check_option_combination(file: Path, names: Set[str]) -> None:
    if "kmer" not in names and _SEQUENCE_FILE_NAME.search(file.name):
        raise congener.InvalidInputError(
            f"{file.name} holds sequences: add --kmer, as in --kmer 21"
        )
    for name, required_name in ("min_count", "kmer"), ("save_fit", "fit"):
        if name in names and required_name not in names:
            raise congener.InvalidInputError(f"--{name.replace('_', '-')} needs --{required_name}")
    if "kmer" in names and (conflicts := names & _STRUCTURE_OPTIONS):
        raise congener.InvalidInputError(
            f"--{min(conflicts).replace('_', '-')} does not apply to k-mers: omit it or --kmer"
        )


def _open_fit(
    path: Path, structure_column: str | None, limits: "Limits", settings: dict[str, Any]
) -> "FittedSketcher":
    """Fit on the structures in `path`; or load it, if it is a saved fit that has `settings`."""
    from congener.sketching.archive import is_archive

    if not is_archive(path):
        return congener.FittedSketcher.fit(
            path, structure_column=structure_column, limits=limits, **settings
        )
    sketcher = congener.FittedSketcher.load(path)
    for name, value in settings.items():
        if (saved_value := getattr(sketcher.settings, name)) != value:
            raise congener.InvalidInputError(
                f"--{name.replace('_', '-')} is {value}, but {path} was fitted with {saved_value}"
            )
    return sketcher


def _report_sketches(sketches: "Sketches", out: Path) -> None:
    from congener.sketching.persistence import get_manifest_path

    for reject in sketches.rejects[:_MAX_PRINTED_REJECTS]:
        print_message(f"row {reject.row}: {reject.reason}")
    print_message(
        f"wrote {format_count(len(sketches), 'row')} to {out}; "
        f"the ids are in {get_manifest_path(out)}"
    )
    if sketches.rejects:
        print_message(
            f"{format_count(len(sketches.rejects), 'rejected row')}: NaN, and listed with the ids"
        )


def _format_pairwise_scores(a: str, b: str) -> Iterator[str]:
    from congener.formats.escaping import escape_formula
    from congener.sketching.pairwise import score_rows

    if not (a.endswith(".npy") and b.endswith(".npy")):
        raise congener.InvalidInputError("saved sketches can be compared only with saved sketches")
    first, second = congener.Sketches.load(a), congener.Sketches.load(b)
    rows = score_rows(first, second)
    second_ids = list(map(escape_formula, second.ids))
    yield "a,b,score\n"
    for name, scores in zip(map(escape_formula, first.ids), rows, strict=True):
        buffer = io.StringIO()
        writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows((name, *pair) for pair in zip(second_ids, scores.tolist(), strict=True))
        yield buffer.getvalue()


def _write_comparison(result: "Comparison") -> None:
    exact, estimated = result.exact, result.estimated
    low, high = estimated.confidence_interval
    divergence = "infinite" if exact.kl_divergence is None else exact.kl_divergence
    tanimoto = "needs counts" if estimated.tanimoto is None else estimated.tanimoto
    rows: list[tuple[str | float, ...]] = [
        ("Tanimoto", exact.tanimoto, tanimoto, ""),
        ("Bhattacharyya", exact.bhattacharyya, estimated.bhattacharyya, f"{low:.4f} to {high:.4f}"),
        ("Hellinger", exact.hellinger, estimated.hellinger, ""),
        ("KL divergence", divergence, "", f"at least {estimated.kl_lower_bound:.4f}"),
    ]
    write_table(
        ["measure", "exact", "estimated", f"at {100 * estimated.confidence:g}% confidence"],
        ([cell if isinstance(cell, str) else f"{cell:.4f}" for cell in row] for row in rows),
    )


def _write_accuracy(report: "AccuracyReport", error: float) -> None:
    from congener.sketching.evaluation import METHODS

    summary = (
        f"{report.compounds:,} compounds ({report.skipped:,} skipped), {report.fingerprint}: "
        f"{report.features_per_compound:,.1f} features each, {report.distinct_features:,} in all"
    )
    write_lines([summary, "absolute error of the Tanimoto score, over all pairs:"])
    cells: dict[int, list[str]] = {}
    for row in report.errors:
        errors = (f"{value:.3f}" for value in (row.median, row.p95, row.maximum))
        cells.setdefault(row.dim, [str(row.dim)]).extend(errors)
    header = [name for method in METHODS for name in (f"{method} median", "95%", "worst")]
    write_table(["width", *header], cells.values())
    widths = (
        f"{method} {report.find_min_width(error, method) or 'none of these'}" for method in METHODS
    )
    write_lines([f"smallest width with a median error within {error:g}: {', '.join(widths)}"])
