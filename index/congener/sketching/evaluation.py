"""Measurement of the Tanimoto error of sketches and of folding, on the user's compounds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from congener.errors import InvalidInputError
from congener.fingerprints import Fingerprints
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.sketches import SketchSettings
from congener.sketching.column_selection import TokenStatistics, select_exact_features
from congener.sketching.file_sketching import draw_sample, sample_file
from congener.sketching.input_validation import Items, convert_to_collection, read_counts
from congener.sketching.kernels.count_sketch import estimate_tanimoto
from congener.sketching.kernels.exact_similarity import compute_exact_tanimoto, fold_fingerprints
from congener.sketching.sketcher import Sketcher

Method = Literal["sketching", "folding", "fitted"]
_Estimate = tuple[NDArray[np.floating], float]  # the score matrix and the occupancy
_Fold = tuple[NDArray[np.int64], TokenStatistics]  # the compounds to score, and their fit

METHODS: tuple[Method, ...] = ("sketching", "folding", "fitted")
WIDTHS = tuple(2**power for power in range(5, 15))
_MAX_SAMPLE_SIZE = 5_000
_FIT_SAMPLE_SIZE = 2_000
_MAX_SKETCH_VALUES = 100_000_000
_PLOTTED_COMPOUND_COUNT = 40


class ErrorStatistics(NamedTuple):
    """The absolute error of one method at one dimension, over all pairs of distinct compounds."""

    method: Method
    dim: int
    median: float
    p95: float
    minimum: float
    maximum: float
    bias: float  # the mean signed error
    occupancy: float  # the fraction of nonzero columns


@dataclass(frozen=True)
class AccuracyReport:
    """Error statistics on a random sample of the compounds."""

    fingerprint: str
    compounds: int
    skipped: int  # sampled rows that were invalid or had no features
    features_per_compound: float
    distinct_features: int
    errors: list[ErrorStatistics]
    true_scores: NDArray[np.float64] = field(repr=False)  # of the first sampled compounds
    estimated_scores: dict[tuple[Method, int], NDArray[np.floating]] = field(repr=False)

    def find_min_width(self, error: float, method: Method = "sketching") -> int | None:
        """Return the smallest measured width whose median error is <= `error`, or None."""
        sufficient_widths = (
            row.dim for row in self.errors if row.method == method and row.median <= error
        )
        return min(sufficient_widths, default=None)


def accuracy(
    source: Items,
    *,
    widths: Sequence[int] = WIDTHS,
    sample: int = 300,
    structure_column: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    **settings: Any,
) -> AccuracyReport:
    """Measure each method at each of `widths`, on a sample of at most `sample` compounds.

    `source` is a file path or a collection of items. `settings` are the keywords of
    `congener.sketch`, except `kind` and `dim`. Folding sums colliding counts, unless the
    fingerprint is binary. The fitted sketch is fitted on up to 2,000 other compounds of `source`.
    """
    if unsupported_keywords := settings.keys() & {"kind", "dim"}:
        raise InvalidInputError(
            f"accuracy measures Tanimoto sketches at all widths: omit {min(unsupported_keywords)}"
        )
    if not (
        widths and 2 <= sample <= _MAX_SAMPLE_SIZE and sample * max(widths) <= _MAX_SKETCH_VALUES
    ):
        raise InvalidInputError(
            f"widths must not be empty, sample must be 2 to {_MAX_SAMPLE_SIZE:,}, "
            f"and sample * max(widths) must be at most {_MAX_SKETCH_VALUES:,}"
        )
    sketchers = [
        Sketcher(SketchSettings.from_keywords(dim=dim, **settings)) for dim in sorted(set(widths))
    ]
    row_count = sample + _FIT_SAMPLE_SIZE
    if isinstance(source, str | os.PathLike):
        file_rows = sample_file(source, row_count, structure_column, sketchers[0].settings, limits)
        rows = cast("Fingerprints", file_rows)
    else:
        rows = _sample_items(source, row_count, sketchers[0], limits)
    sampled, spare_rows = map(rows.select_rows, np.split(np.arange(rows.compound_count), [sample]))
    fingerprints = _remove_empty_rows(sampled)
    if fingerprints.compound_count < 2:
        raise InvalidInputError(
            f"accuracy needs at least two readable compounds; found {fingerprints.compound_count}"
        )
    skipped_count = sampled.compound_count - fingerprints.compound_count
    return _measure_errors(fingerprints, _remove_empty_rows(spare_rows), sketchers, skipped_count)


def _remove_empty_rows(rows: Fingerprints) -> Fingerprints:
    """Remove zero counts, and then empty rows."""
    nonzero_entries = np.flatnonzero(rows.counts)
    offsets = np.unique(np.searchsorted(nonzero_entries, rows.offsets))
    return Fingerprints(offsets, rows.features[nonzero_entries], rows.counts[nonzero_entries])


def _measure_errors(
    fingerprints: Fingerprints, spare_rows: Fingerprints, sketchers: list[Sketcher], skipped: int
) -> AccuracyReport:
    true_scores = compute_exact_tanimoto(fingerprints)
    pairs = np.triu_indices(len(true_scores), 1)
    folds = _create_folds(fingerprints, spare_rows)
    errors, estimated_scores = [], {}
    for sketcher in sketchers:
        dim = sketcher.settings.dim
        estimates = (
            _estimate_by_sketching(fingerprints, sketcher),
            _estimate_by_folding(fingerprints, dim),
            _estimate_by_fitting(fingerprints, sketcher.settings, folds),
        )
        for method, (estimated, occupancy) in zip(METHODS, estimates, strict=True):
            signed_errors = estimated[pairs] - true_scores[pairs]
            median, p95, minimum, maximum = np.quantile(
                np.abs(signed_errors), [0.5, 0.95, 0, 1]
            ).tolist()
            bias = float(signed_errors.mean())
            errors.append(
                ErrorStatistics(method, dim, median, p95, minimum, maximum, bias, occupancy)
            )
            estimated_scores[method, dim] = estimated[
                :_PLOTTED_COMPOUND_COUNT, :_PLOTTED_COMPOUND_COUNT
            ].copy()
    return AccuracyReport(
        fingerprint=sketchers[0].settings.fingerprint,
        compounds=fingerprints.compound_count,
        skipped=skipped,
        features_per_compound=len(fingerprints.features) / fingerprints.compound_count,
        distinct_features=len(np.unique(fingerprints.features)),
        errors=errors,
        true_scores=true_scores[:_PLOTTED_COMPOUND_COUNT, :_PLOTTED_COMPOUND_COUNT].copy(),
        estimated_scores=estimated_scores,
    )


def _estimate_by_sketching(fingerprints: Fingerprints, sketcher: Sketcher) -> _Estimate:
    vectors = sketcher.project_rows(fingerprints, None, np.float64)
    return estimate_tanimoto(vectors, vectors), int(np.count_nonzero(vectors)) / vectors.size


def _estimate_by_folding(fingerprints: Fingerprints, dim: int) -> _Estimate:
    folded = fold_fingerprints(fingerprints, dim, binary=fingerprints.counts.max() == 1)
    return compute_exact_tanimoto(folded), len(folded.features) / (folded.compound_count * dim)


def _estimate_by_fitting(
    fingerprints: Fingerprints, settings: SketchSettings, folds: list[_Fold]
) -> _Estimate:
    scores, occupancies = np.empty((fingerprints.compound_count,) * 2), []
    for indices, statistics in folds:
        sketcher = Sketcher(settings, exact_features=select_exact_features(statistics, settings))
        fold_scores, occupancy = _estimate_by_sketching(fingerprints.select_rows(indices), sketcher)
        scores[np.ix_(indices, indices)] = fold_scores
        occupancies.append(occupancy)
    return scores, float(np.mean(occupancies))


def _create_folds(fingerprints: Fingerprints, spare_rows: Fingerprints) -> list[_Fold]:
    """Cover every pair of `fingerprints` with a fit that has seen neither of the two.

    With too few `spare_rows`, each two quarters of `fingerprints` are scored by a fit that also
    has the other two.
    """
    indices = np.arange(fingerprints.compound_count)
    if spare_rows.compound_count >= len(indices):
        return [(indices, TokenStatistics.from_rows(spare_rows))]
    folds = []
    for quarters in combinations(range(min(4, len(indices))), 2):
        is_scored = np.isin(indices % 4, quarters)
        fit_rows = Fingerprints.concatenate(
            [spare_rows, fingerprints.select_rows(indices[~is_scored])]
        )
        folds.append((indices[is_scored], TokenStatistics.from_rows(fit_rows)))
    return folds


def _sample_items(
    items: Items, sample_size: int, sketcher: Sketcher, limits: Limits
) -> Fingerprints:
    items = convert_to_collection(items)
    if hasattr(items, "shape"):
        sampled = items[draw_sample(range(items.shape[0]), sample_size)]
    else:
        sampled = draw_sample(items, sample_size)
    return read_counts(sampled, sketcher.compute_counts, limits, {})
