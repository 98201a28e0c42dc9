"""Pairwise similarity matrices between two sets of sketches."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from congener.errors import InvalidInputError
from congener.models.sketches import Kind, SketchSettings
from congener.sketching.fitted_vectors import find_shared_settings
from congener.sketching.kernels.count_sketch import estimate_tanimoto
from congener.sketching.kernels.sqrt_sketch import estimate_bhattacharyya
from congener.sketching.persistence import Sketches

_SCORES_BATCH_SIZE = 4_000_000


def tanimoto_matrix(
    first: Sketches | ArrayLike, second: Sketches | ArrayLike | None = None
) -> NDArray[np.floating]:
    """Estimate all pairwise Tanimoto scores, as an array of shape (len(first), len(second)).

    `second` defaults to `first`. Two `Sketches` must have equal settings and standardization
    versions. Fitted sketches must have the same fit. For other arrays, only the dimension is
    checked.
    """
    return estimate_tanimoto(*_validate_operands(first, second, "tanimoto"))


def bhattacharyya_matrix(
    first: Sketches | ArrayLike, second: Sketches | ArrayLike | None = None
) -> NDArray[np.floating]:
    """Estimate the Bhattacharyya coefficient of every pair of sketches of the kind `sqrt`."""
    return estimate_bhattacharyya(*_validate_operands(first, second, "sqrt"))


def score_rows(first: Sketches, second: Sketches) -> Iterator[NDArray[np.floating]]:
    """Yield the rows of the similarity matrix for the sketches' kind, computed in batches."""
    first.check_compatible(second)
    compute_matrix = tanimoto_matrix if first.settings.kind == "tanimoto" else bhattacharyya_matrix
    batch_row_count = max(1, _SCORES_BATCH_SIZE // max(len(second), first.settings.dim))
    starts = range(0, len(first), batch_row_count)
    return (
        row
        for start in starts
        for row in compute_matrix(first.vectors[start : start + batch_row_count], second.vectors)
    )


def _validate_operands(
    first: Sketches | ArrayLike, second: Sketches | ArrayLike | None, kind: Kind
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    if isinstance(first, Sketches) and isinstance(second, Sketches):
        first.check_compatible(second)
    _check_settings([first] if second is None else [first, second], kind)
    left = _convert_to_matrix(first)
    right = left if second is None else _convert_to_matrix(second)
    if left.shape[1] != right.shape[1]:
        raise InvalidInputError(
            f"the sketches have different widths, {left.shape[1]} and {right.shape[1]}. "
            "Sketch both sides with the same settings"
        )
    return left, right


def _check_settings(operands: list[Sketches | ArrayLike], kind: Kind) -> None:
    """Raise unless the settings that `operands` record agree with each other and with `kind`."""
    recorded = [settings for settings in map(_find_settings, operands) if settings]
    if not recorded:
        return
    recorded[0].check_compatible(recorded[-1])
    if recorded[0].kind != kind:
        raise InvalidInputError(
            f"this estimate needs sketches of the kind {kind!r}, not {recorded[0].kind!r}"
        )
    if recorded[0].fit_digest and len(recorded) < len(operands):
        raise InvalidInputError(
            "one side is fitted sketches, and the other an array that records no fit. Sketch both "
            "with the same FittedSketcher; if they already are, pass both through np.asarray"
        )


def _find_settings(operand: Sketches | ArrayLike) -> SketchSettings | None:
    if isinstance(operand, Sketches):
        return operand.settings
    return find_shared_settings(operand if isinstance(operand, list | tuple) else [operand])


def _convert_to_matrix(sketches: Sketches | ArrayLike) -> NDArray[np.floating]:
    try:
        vectors = np.atleast_2d(np.asarray(sketches))
    except ValueError:
        raise InvalidInputError("the sketches do not all have the same width") from None
    if vectors.ndim != 2 or vectors.dtype.kind not in "iuf":
        raise InvalidInputError("expected sketches: a 2-D numeric array from congener.sketch")
    return vectors if vectors.dtype == np.float32 else vectors.astype(np.float64, copy=False)
