"""The sketch of weighted tokens, of which the frequent ones have exact columns."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.runtime.jit import compile_inline, compile_kernel, to_int64
from congener.sketching.kernels.hashing import GAMMA, TOKEN_BATCH_SIZE, mix_bits, scatter_tokens

_MIN_SLOTS_PER_FEATURE = 8


class ExactColumnTable(NamedTuple):
    """A linear-probing hash table from a feature to the exact columns of its first tokens."""

    features: NDArray[np.uint64]  # (slot_count,): a power of two
    column_ranges: NDArray[np.int32]  # (slot_count, 2): start and length; 0 in an empty slot
    column_count: int


def build_exact_column_table(exact_features: NDArray[np.uint64]) -> ExactColumnTable:
    """Index the sorted `exact_features`, in which a feature repeats for each of its columns."""
    features, starts, lengths = np.unique(exact_features, return_index=True, return_counts=True)
    slot_count = 2 ** (_MIN_SLOTS_PER_FEATURE * len(features)).bit_length()
    table = ExactColumnTable(
        np.zeros(slot_count, np.uint64), np.zeros((slot_count, 2), np.int32), len(exact_features)
    )
    _insert_features(table, features, starts, lengths)
    return table


@compile_kernel
def write_fitted_sketches(
    fingerprints: Fingerprints,
    values: NDArray[np.float64],
    table: ExactColumnTable,
    block_keys: NDArray[np.uint64],
    divisor: float,
    out: NDArray[np.floating],
) -> None:
    """Fill `out`, of shape (compound_count, dim), with exact columns and then a CountSketch.

    `values` has the value of the tokens of each entry, or is empty if all of them are 1.
    """
    offsets, features, counts = fingerprints
    tokens, token_values = np.empty(TOKEN_BATCH_SIZE, np.uint64), np.empty(TOKEN_BATCH_SIZE)
    scratch = np.empty(TOKEN_BATCH_SIZE, np.uint64), np.empty(TOKEN_BATCH_SIZE)
    # A hashed token occurs once in each block, and so has the same squared norm as an exact one.
    exact_scale, hashed_scale = math.sqrt(len(block_keys)) / divisor, 1 / divisor
    for compound in range(len(out)):
        row = out[compound]
        row[:] = 0
        hashed_row, token_count = row[table.column_count :], 0
        for entry in range(offsets[compound], offsets[compound + 1]):
            feature, value = features[entry], values[entry] if len(values) else 1.0
            slot = _find_slot(table, feature)
            first_column, exact_count = table.column_ranges[slot, 0], table.column_ranges[slot, 1]
            for occurrence in range(to_int64(counts[entry])):
                # Both kinds of token are written, because a branch would be unpredictable.
                is_exact = to_int64(occurrence < exact_count)
                column = np.uint64((first_column + occurrence) * is_exact)
                row[column] += value * exact_scale * is_exact
                tokens[token_count] = _hash_token(feature, occurrence)
                token_values[token_count] = value * hashed_scale
                token_count += 1 - is_exact
                if token_count == TOKEN_BATCH_SIZE:
                    scatter_tokens(tokens, token_values, block_keys, hashed_row, scratch)
                    token_count = 0
        scatter_tokens(tokens[:token_count], token_values, block_keys, hashed_row, scratch)


@compile_kernel
def write_projection_entries(
    features: NDArray[np.uint64],
    occurrences: NDArray[np.int64],
    table: ExactColumnTable,
    block_keys: NDArray[np.uint64],
    dim: int,
    columns: NDArray[np.int64],
    values: NDArray[np.float64],
) -> None:
    """Write what `write_fitted_sketches` adds for each token, with a `divisor` of 1.

    `columns` and `values` are zeroed, and of shape (token_count, num_blocks).
    """
    block_count = len(block_keys)
    block_width = (dim - table.column_count) // block_count
    for index in range(len(features)):
        first_column, exact_count = table.column_ranges[_find_slot(table, features[index])]
        if occurrences[index] < exact_count:
            columns[index, 0] = first_column + occurrences[index]
            values[index, 0] = math.sqrt(block_count)
            continue
        token = _hash_token(features[index], occurrences[index])
        for block in range(block_count):
            start = table.column_count + block * block_width
            width = np.uint64(dim - start if block == block_count - 1 else block_width)
            columns[index, block] = start + to_int64(mix_bits(token ^ block_keys[block, 0]) % width)
            is_positive = mix_bits(token ^ block_keys[block, 1]) >> np.uint64(63)
            values[index, block] = 1 if is_positive else -1


@compile_inline
def _hash_token(feature: np.uint64, occurrence: int) -> np.uint64:
    return mix_bits(feature) + np.uint64(occurrence) * GAMMA


@compile_inline
def _find_slot(table: ExactColumnTable, feature: np.uint64) -> np.uint64:
    """Return the slot of `feature`, or the empty slot at which its probe sequence ends."""
    mask = np.uint64(len(table.features) - 1)
    slot = mix_bits(feature) & mask
    while (table.features[slot] != feature) & (table.column_ranges[slot, 1] != 0):
        slot = (slot + np.uint64(1)) & mask
    return slot


@compile_kernel
def _insert_features(
    table: ExactColumnTable,
    features: NDArray[np.uint64],
    starts: NDArray[np.int64],
    lengths: NDArray[np.int64],
) -> None:
    for index in range(len(features)):
        slot = _find_slot(table, features[index])
        table.features[slot] = features[index]
        table.column_ranges[slot, 0], table.column_ranges[slot, 1] = starts[index], lengths[index]
