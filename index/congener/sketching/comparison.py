"""Comparison of two items: exact similarity metrics and their sketch estimates."""

import math
from typing import Any

from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.sketches import (
    Comparison,
    EstimatedSimilarity,
    ExactSimilarity,
    SharedSettings,
    SketchSettings,
)
from congener.sketching.distributions import SqrtSketch
from congener.sketching.input_validation import Item, ItemErrors, read_weights
from congener.sketching.kernels.count_sketch import estimate_tanimoto
from congener.sketching.kernels.exact_similarity import compute_exact_metrics
from congener.sketching.kernels.sparse_weights import SparseWeights
from congener.sketching.sketcher import Sketcher


def compare(
    a: Item, b: Item, *, confidence: float = 0.95, limits: Limits = DEFAULT_LIMITS, **settings: Any
) -> Comparison:
    """Compare two structures, `{feature: weight}` mappings or vectors, with both kinds of sketch.

    `settings` are the keywords of `congener.sketch`, except `kind`. `confidence` applies to the
    confidence interval and the KL lower bound.
    """
    shared_settings = SharedSettings.from_keywords(**settings)
    sqrt_sketcher = Sketcher(SketchSettings.from_keywords(kind="sqrt", **settings))
    operands = [
        _read_operand(name, item, sqrt_sketcher, limits) for name, item in (("a", a), ("b", b))
    ]
    first, second = (
        SqrtSketch.from_validated_weights(operand, sqrt_sketcher) for operand in operands
    )
    exact = compute_exact_metrics(*operands)
    return Comparison(
        exact=ExactSimilarity(
            tanimoto=exact.tanimoto,
            bhattacharyya=exact.bhattacharyya,
            hellinger=exact.hellinger,
            kl_divergence=None if math.isinf(exact.kl_divergence) else exact.kl_divergence,
        ),
        estimated=EstimatedSimilarity(
            tanimoto=_estimate_tanimoto_from_weights(
                operands, Sketcher(SketchSettings.from_keywords(**settings)), limits
            ),
            bhattacharyya=first.similarity(second),
            hellinger=first.hellinger(second),
            confidence_interval=first.confidence_interval(second, confidence),
            kl_lower_bound=first.kl_lower_bound(second, confidence),
            confidence=confidence,
        ),
        settings=shared_settings,
    )


def _read_operand(name: str, item: Item, sketcher: Sketcher, limits: Limits) -> SparseWeights:
    item_errors: ItemErrors = {}
    operand = read_weights([item], sketcher.compute_counts, limits, item_errors)
    if item_errors:
        raise InvalidInputError(f"{name}: {item_errors[0]}")
    if not operand.weights.any():
        raise InvalidInputError(f"{name} has no features, so there is nothing to compare")
    return operand


def _estimate_tanimoto_from_weights(
    operands: list[SparseWeights], sketcher: Sketcher, limits: Limits
) -> float | None:
    counts = [
        dict(zip(operand.features.tolist(), operand.weights.tolist(), strict=True))
        for operand in operands
    ]
    item_errors: ItemErrors = {}
    vectors = sketcher.sketch_items(counts, limits, item_errors)
    return None if item_errors else estimate_tanimoto(vectors[:1], vectors[1:]).item()
