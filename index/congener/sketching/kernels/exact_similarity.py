"""The exact metrics that sketches estimate, and fingerprint folding as a baseline."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.runtime.jit import compile_kernel
from congener.sketching.kernels.sparse_weights import SparseWeights


class ExactMetrics(NamedTuple):
    """Similarities and distances between two sparse weight vectors."""

    tanimoto: float
    bhattacharyya: float
    hellinger: float
    kl_divergence: float  # KL(first || second) in nats; may be infinite


def compute_exact_metrics(first: SparseWeights, second: SparseWeights) -> ExactMetrics:
    """Compute the metrics of two single-row `SparseWeights`, each with a positive sum."""
    features = np.union1d(first.features, second.features)
    x, y = np.zeros((2, len(features)))
    x[np.searchsorted(features, first.features)] = first.weights
    y[np.searchsorted(features, second.features)] = second.weights
    p, q = x / x.sum(), y / y.sum()
    with np.errstate(divide="ignore"):
        divergence = p[p > 0] @ (np.log(p[p > 0]) - np.log(q[p > 0]))
    return ExactMetrics(
        tanimoto=float(np.minimum(x, y).sum() / np.maximum(x, y).sum()),
        bhattacharyya=min(float(np.sqrt(p * q).sum() / np.sqrt(p.sum() * q.sum())), 1.0),
        hellinger=min(float(np.linalg.norm(np.sqrt(p) - np.sqrt(q))) / math.sqrt(2), 1.0),
        kl_divergence=max(float(divergence), 0.0),
    )


def compute_exact_tanimoto(fingerprints: Fingerprints) -> NDArray[np.float64]:
    """Return the min-max Tanimoto matrix, of shape (compound_count, compound_count)."""
    unique_features, inverse_indices = np.unique(fingerprints.features, return_inverse=True)
    renumbered = fingerprints._replace(features=inverse_indices.astype(np.uint64))
    intersection = np.zeros((fingerprints.compound_count, fingerprints.compound_count))
    _count_shared_tokens(renumbered, np.zeros(len(unique_features), np.uint32), intersection)
    union = np.add.outer(intersection.diagonal(), intersection.diagonal()) - intersection
    np.divide(intersection, union, out=intersection, where=union != 0)
    return intersection


def fold_fingerprints(fingerprints: Fingerprints, dim: int, *, binary: bool) -> Fingerprints:
    """Map each feature to feature % `dim`. Colliding counts are summed, or are 1 if `binary`."""
    compound_indices = np.arange(fingerprints.compound_count + 1)
    rows = np.repeat(compound_indices[:-1], np.diff(fingerprints.offsets))
    columns = (fingerprints.features % np.uint64(dim)).astype(np.int64)
    flat_indices, inverse_indices = np.unique(rows * dim + columns, return_inverse=True)
    counts = (
        np.ones(len(flat_indices)) if binary else np.bincount(inverse_indices, fingerprints.counts)
    )
    return Fingerprints(
        np.searchsorted(flat_indices, compound_indices * dim),
        (flat_indices % dim).astype(np.uint64),
        counts.astype(np.uint32),
    )


@compile_kernel
def _count_shared_tokens(
    fingerprints: Fingerprints, dense_counts: NDArray[np.uint32], intersection: NDArray[np.float64]
) -> None:
    """Fill `intersection`. `dense_counts` is a zeroed buffer with one entry per feature."""
    offsets, features, counts = fingerprints
    for first in range(len(intersection)):
        for entry in range(offsets[first], offsets[first + 1]):
            dense_counts[features[entry]] = counts[entry]
        for second in range(first + 1):
            overlap = 0
            for entry in range(offsets[second], offsets[second + 1]):
                overlap += min(dense_counts[features[entry]], counts[entry])
            intersection[first, second] = intersection[second, first] = overlap
        for entry in range(offsets[first], offsets[first + 1]):
            dense_counts[features[entry]] = 0
