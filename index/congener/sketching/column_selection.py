"""The choice of the tokens that have exact columns in a fitted sketch."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.models.sketches import Kind, SketchSettings, TokenFrequencies
from congener.sketching.feature_weights import UNIT_WEIGHTS, FeatureWeights
from congener.sketching.kernels.sparse_weights import SparseWeights
from congener.sketching.tokens import Tokens, build_token_matrix, index_tokens

# Absolute discounting: a token in n fitted items is expected in n - 0.75 of as many new items.
_DISCOUNT = 0.75
# A smaller predicted gain is less than the variation between seeds, and could be a loss.
_MIN_ERROR_REDUCTION = 0.08


class TokenStatistics(NamedTuple):
    """How much each token contributes to the squared norms of the fitted items."""

    features: NDArray[np.uint64]  # (token_count,): sorted by feature, then by occurrence index
    frequencies: NDArray[np.number]  # (token_count,): the number of items that have the token
    masses: NDArray[np.number]  # (token_count,): the sum of its squared values
    unlisted_mass: float = 0

    @classmethod
    def from_rows(cls, rows: Fingerprints | SparseWeights) -> Self:
        """Count the tokens of the result of `Sketcher.read_items`."""
        _, columns, values, vocabulary = build_token_matrix(rows)
        frequencies = np.bincount(columns)
        return cls(vocabulary.features, frequencies, np.bincount(columns, values**2))

    @classmethod
    def from_frequencies(cls, summary: TokenFrequencies, kind: Kind) -> Self:
        """Convert a library's frequent tokens. A square-root sketch has one for each feature."""
        occurrences = np.array(summary.occurrences, np.int64) * (kind == "tanimoto")
        vocabulary, indices = index_tokens(
            Tokens(np.array(summary.features, np.uint64), occurrences)
        )
        frequencies = np.bincount(indices, summary.frequencies)
        unlisted_mass = summary.token_count - sum(summary.frequencies)
        return cls(vocabulary.features, frequencies, frequencies, unlisted_mass)


def select_exact_features(
    statistics: TokenStatistics,
    settings: SketchSettings,
    feature_weights: FeatureWeights = UNIT_WEIGHTS,
) -> NDArray[np.uint64]:
    """Return the feature of each exact column, in ascending order.

    The variance of an inner product is about (hashed mass)² / (hashed columns), which this
    minimizes. At least half of the columns stay hashed, so that the standard error is at most √2
    times a plain sketch's on items that share no token with the fit.
    """
    masses = statistics.masses * feature_weights.look_up_weights(statistics.features) ** 2
    expected_masses = masses * (1 - _DISCOUNT / statistics.frequencies)
    max_column_count = min(settings.dim // 2, settings.dim - settings.num_blocks)
    # The stable sort keeps a feature's tokens in order, so the chosen ones are its first.
    order = np.argsort(-expected_masses, kind="stable")[:max_column_count]
    exact_masses = np.append(0, np.cumsum(expected_masses[order]))
    hashed_masses = masses.sum() + statistics.unlisted_mass - exact_masses
    standard_errors = hashed_masses / np.sqrt(settings.dim - np.arange(len(exact_masses)))
    has_gain = standard_errors.min() <= (1 - _MIN_ERROR_REDUCTION) * standard_errors[0]
    return np.sort(statistics.features[order[: np.argmin(standard_errors) if has_gain else 0]])
