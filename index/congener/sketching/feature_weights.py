"""Weights by which a sketch multiplies the tokens of each feature."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from congener.chemistry.feature_counts import parse_feature_weights


class FeatureWeights(NamedTuple):
    """The features whose weight is not 1."""

    features: NDArray[np.uint64]  # ascending
    weights: NDArray[np.float64]

    @classmethod
    def from_mapping(cls, feature_weights: Mapping[Any, float] | None) -> Self:
        """Validate `{feature: weight}`, whose features are integers or text."""
        parsed = {} if feature_weights is None else parse_feature_weights(feature_weights)
        features = np.fromiter(parsed, np.uint64, len(parsed))
        weights = np.fromiter(parsed.values(), np.float64, len(parsed))
        order = np.argsort(features)
        order = order[weights[order] != 1]
        return cls(features[order], weights[order])

    def look_up_weights(self, features: NDArray[np.uint64]) -> NDArray[np.float64]:
        """Return the weight of each of `features`."""
        if not len(self.features):
            return np.ones(len(features))
        indices = np.minimum(np.searchsorted(self.features, features), len(self.features) - 1)
        return np.where(self.features[indices] == features, self.weights[indices], 1.0)


UNIT_WEIGHTS = FeatureWeights.from_mapping(None)
