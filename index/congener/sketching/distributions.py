"""Similarity estimates between distributions, from their square-root sketches."""

import math
import operator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.sketches import SketchSettings
from congener.sketching.input_validation import Item, Items, read_pairs, read_weights
from congener.sketching.kernels.confidence_intervals import (
    compute_bhattacharyya_interval,
    compute_merge_angle_bound,
    widen_interval,
)
from congener.sketching.kernels.sparse_weights import SparseWeights
from congener.sketching.sketcher import Sketcher


@dataclass(frozen=True, eq=False)
class SqrtSketch:
    """A fixed-dimension sketch of one distribution, of any support size."""

    vector: NDArray[np.floating] = field(repr=False)  # (dim,)
    settings: SketchSettings
    total: float = 1.0  # the sum of the weights, which is this sketch's weight in a merge
    parts: int = 1  # the number of sketches merged into this one

    def __post_init__(self) -> None:
        if self.settings.kind != "sqrt" or np.shape(self.vector) != (self.settings.dim,):
            raise InvalidInputError("expected one row of sketches of the kind 'sqrt'")
        if not (self.total > 0 and np.isfinite(self.vector).all()):
            raise InvalidInputError("an empty or invalid profile is not a distribution")

    @classmethod
    def of(cls, item: Item, *, limits: Limits = DEFAULT_LIMITS, **settings: Any) -> Self:
        """Sketch `{feature: weight}`, a vector of weights, or a structure's fingerprint.

        The weights are normalized to sum to 1. `settings` are the keywords of `congener.sketch`.
        """
        sketcher = create_sqrt_sketcher(settings)
        items = [item] if isinstance(item, list) else item
        return cls.from_validated_weights(
            read_weights(items, sketcher.compute_counts, limits), sketcher
        )

    @classmethod
    def from_counts(cls, features: ArrayLike, counts: ArrayLike, **settings: Any) -> Self:
        """Sketch 1-D arrays of integer `features` and `counts`. Repeated features are summed."""
        sketcher = create_sqrt_sketcher(settings)
        return cls.from_validated_weights(read_pairs(features, counts), sketcher)

    @classmethod
    def from_validated_weights(cls, weights: SparseWeights, sketcher: Sketcher) -> Self:
        """Sketch the single row of `weights`, without validating its values."""
        if len(weights.offsets) != 2:
            raise InvalidInputError(
                f"expected one profile, not {len(weights.offsets) - 1}; "
                "for several, use congener.sketch(kind='sqrt')"
            )
        vector = sketcher.project_rows(weights, None, np.float64)[0]
        return cls(vector, sketcher.settings, float(weights.weights.sum()))

    def inner_product(self, other: "SqrtSketch") -> float:
        """Return an unbiased estimate of the Bhattacharyya coefficient, possibly outside [0, 1]."""
        if self.parts > 1 or other.parts > 1:
            raise InvalidInputError("a merged sketch has no unbiased estimate: use similarity")
        product = float(np.dot(*self._get_compatible_vectors(other)))
        return product if self.settings.scale else product / self.settings.num_blocks

    def similarity(self, other: "SqrtSketch") -> float:
        """Estimate the Bhattacharyya coefficient by the cosine, which has lower variance.

        The estimate can be negative. It is not clipped, since that would bias its mean.
        """
        first, second = self._get_compatible_vectors(other)
        norm_product = math.sqrt((first @ first) * (second @ second))
        return min(float(first @ second) / norm_product, 1.0) if norm_product else 0.0

    def hellinger(self, other: "SqrtSketch") -> float:
        """Estimate the Hellinger distance, √(1 - coefficient), which lies in [0, 1]."""
        return math.sqrt(1 - max(self.similarity(other), 0))

    def confidence_interval(
        self, other: "SqrtSketch", confidence: float = 0.95
    ) -> tuple[float, float]:
        """Return a confidence interval for the coefficient. Its coverage holds for `dim` >= 256."""
        return self._compute_interval(other, _compute_significance_level(confidence) / 2)

    def kl_lower_bound(self, other: "SqrtSketch", confidence: float = 0.95) -> float:
        """Return a lower bound, in nats, on the KL divergence in both directions.

        A low value does not imply that the distributions are similar.
        """
        return 2 * math.log(
            1 / self._compute_interval(other, _compute_significance_level(confidence))[1]
        )

    def merge(self, other: "SqrtSketch") -> Self:
        """Return the sketch of the sum of the two weight vectors.

        Square roots are not additive, so this is exact only if the vectors are disjoint or
        proportional. Confidence intervals of a merged sketch are widened for the worst case.
        """
        first, second = self._get_compatible_vectors(other)
        total = self.total + other.total
        vector = math.sqrt(self.total / total) * first + math.sqrt(other.total / total) * second
        return replace(self, vector=vector, total=total, parts=self.parts + other.parts)

    def _compute_interval(
        self, other: "SqrtSketch", tail_probability: float
    ) -> tuple[float, float]:
        interval = compute_bhattacharyya_interval(
            *self._get_compatible_vectors(other), self.settings.num_blocks, tail_probability
        )
        return widen_interval(
            interval, compute_merge_angle_bound(self.parts) + compute_merge_angle_bound(other.parts)
        )

    def _get_compatible_vectors(
        self, other: "SqrtSketch"
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        self.settings.check_compatible(other.settings)
        return np.asarray(self.vector, np.float64), np.asarray(other.vector, np.float64)


def tail_mass(profiles: Items, k: int) -> NDArray[np.float64]:
    """Return the fraction of each profile's weight outside its `k` heaviest features.

    This is the error of truncating to the top `k`. If it is small, truncation can replace a sketch.
    """
    if not hasattr(k, "__index__") or operator.index(k) < 0:
        raise InvalidInputError(f"k must be a non-negative integer, not {k!r}")
    rows = read_weights(profiles, create_sqrt_sketcher({}).compute_counts, DEFAULT_LIMITS)
    row_weights = np.split(rows.weights, rows.offsets[1:])[:-1]
    return np.array(
        [np.sort(weights)[::-1][k:].sum() / (weights.sum() or 1) for weights in row_weights]
    )


def create_sqrt_sketcher(settings: dict[str, Any]) -> Sketcher:
    """Return a sketcher of the kind `sqrt`. `settings` are the keywords of `congener.sketch`."""
    if settings.setdefault("kind", "sqrt") != "sqrt":
        raise InvalidInputError("a SqrtSketch is always of the kind 'sqrt'")
    return Sketcher(SketchSettings.from_keywords(**settings))


def _compute_significance_level(confidence: float) -> float:
    if not 0.5 <= confidence < 1:
        raise InvalidInputError(f"confidence must be in [0.5, 1), not {confidence}")
    return 1 - confidence
