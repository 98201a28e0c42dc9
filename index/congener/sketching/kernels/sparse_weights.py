"""Sparse real-valued vectors in CSR format: construction and validation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.runtime.jit import compile_kernel
from congener.sketching.kernels.hashing import GAMMA


class SparseWeights(NamedTuple):
    """Sparse real-valued vectors, in the CSR format of `Fingerprints`."""

    offsets: NDArray[np.int64]  # (row_count + 1,), starting at 0
    features: NDArray[np.uint64]  # unique within a row
    weights: NDArray[np.float64]

    def compute_totals(self) -> NDArray[np.float64]:
        """Return the sum of each row's weights, of shape (row_count,)."""
        totals = np.zeros(len(self.offsets) - 1)
        is_nonempty = self.offsets[1:] > self.offsets[:-1]
        totals[is_nonempty] = np.add.reduceat(self.weights, self.offsets[:-1][is_nonempty])
        return totals


def convert_dense_rows(matrix: NDArray[np.float64]) -> SparseWeights:
    """Convert a 2-D `matrix` to CSR format, with column indices as feature ids."""
    entry_count = int(np.count_nonzero(matrix != 0))
    rows = SparseWeights(
        np.zeros(len(matrix) + 1, np.int64), np.empty(entry_count, np.uint64), np.empty(entry_count)
    )
    _copy_nonzero_entries(matrix, rows)
    return rows


def sum_duplicate_features(
    features: NDArray[np.uint64], weights: NDArray[np.float64]
) -> SparseWeights:
    """Return a single row in which the weights of each repeated feature are summed."""
    if _has_duplicates(features):
        features, inverse_indices = np.unique(features, return_inverse=True)
        weights = np.bincount(inverse_indices, weights).astype(np.float64)
    return SparseWeights(np.array([0, len(features)]), features, weights)


def clear_rows(rows: SparseWeights, row_indices: list[int]) -> SparseWeights:
    """Return a copy of `rows` in which the rows at `row_indices` are empty."""
    lengths = np.diff(rows.offsets)
    row_mask = np.ones(len(lengths), bool)
    row_mask[row_indices] = False
    entry_mask = np.repeat(row_mask, lengths)
    offsets = np.concatenate([[0], np.cumsum(lengths * row_mask)])
    return SparseWeights(offsets, rows.features[entry_mask], rows.weights[entry_mask])


def find_invalid_rows(
    offsets: NDArray[np.int64], weights: NDArray[np.float64], max_sum: float, require_integers: bool
) -> list[int]:
    """Return the indices of the rows that sum to more than `max_sum` or have an invalid weight.

    NaN and negative weights are invalid, and so are fractions if `require_integers` is set.
    """
    invalid_rows, row = [], -1
    while (
        row := _find_next_invalid_row(offsets, weights, max_sum, require_integers, row + 1)
    ) >= 0:
        invalid_rows.append(row)
    return invalid_rows


@compile_kernel
def _find_next_invalid_row(
    offsets: NDArray[np.int64],
    weights: NDArray[np.float64],
    max_sum: float,
    require_integers: bool,
    start: int,
) -> int:
    for row in range(start, len(offsets) - 1):
        values = weights[offsets[row] : offsets[row + 1]]
        max_mean = max_sum / len(values)
        invalid_count = large_count = 0
        for i in range(len(values)):
            invalid_count += (not values[i] >= 0) | (
                require_integers & (values[i] != np.floor(values[i]))
            )
            large_count += values[i] > max_mean
        # Counting vectorizes and a floating-point sum does not, so the sum is computed last.
        if invalid_count or (large_count and values.sum() > max_sum):
            return row
    return -1


@compile_kernel
def _copy_nonzero_entries(matrix: NDArray[np.float64], rows: SparseWeights) -> None:
    offsets, features, weights = rows
    entry = 0
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            if matrix[row, column] != 0:
                features[entry], weights[entry] = column, matrix[row, column]
                entry += 1
        offsets[row + 1] = entry


def _has_duplicates(features: NDArray[np.uint64]) -> bool:
    # Only features that collide in a small hash table can be duplicates, so only they are sorted.
    hash_bit_count = min(len(features).bit_length() + 2, 28)
    colliding_features = np.empty_like(features)
    collision_count = _find_colliding_features(
        features,
        np.zeros(2**hash_bit_count, np.uint8),
        np.uint64(64 - hash_bit_count),
        colliding_features,
    )
    sorted_features = np.sort(colliding_features[:collision_count])
    return bool((sorted_features[1:] == sorted_features[:-1]).any())


@compile_kernel
def _find_colliding_features(
    features: NDArray[np.uint64],
    slots: NDArray[np.uint8],
    shift: np.uint64,
    out: NDArray[np.uint64],
) -> int:
    """Copy the features whose hash slots collide to `out`, and return their count."""
    for i in range(len(features)):
        slot = (features[i] * GAMMA) >> shift
        slots[slot] = slots[slot] << 1 | 1  # bit 1 is set by the second feature in a slot
    collision_count = 0
    for i in range(len(features)):
        out[np.uint64(collision_count)] = features[i]
        collision_count += slots[(features[i] * GAMMA) >> shift] > 1
    return collision_count
