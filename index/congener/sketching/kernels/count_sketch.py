"""The CountSketch of a fingerprint's tokens, whose inner products estimate shared tokens."""

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.runtime.jit import compile_kernel
from congener.sketching.kernels.hashing import GAMMA, TOKEN_BATCH_SIZE, mix_bits, scatter_tokens


@compile_kernel
def add_count_sketches(
    fingerprints: Fingerprints, block_keys: NDArray[np.uint64], out: NDArray[np.floating]
) -> None:
    """Add the unscaled sketch of compound i to `out[i]`. `out` is (compound_count, dim)."""
    offsets, features, counts = fingerprints
    tokens, ones = np.empty(TOKEN_BATCH_SIZE, np.uint64), np.ones(TOKEN_BATCH_SIZE)
    scratch = np.empty(TOKEN_BATCH_SIZE, np.uint64), np.empty(TOKEN_BATCH_SIZE)
    for compound in range(len(offsets) - 1):
        token_count = 0
        for entry in range(offsets[compound], offsets[compound + 1]):
            token = mix_bits(features[entry])
            for _ in range(counts[entry]):
                tokens[token_count] = token
                token += GAMMA
                token_count += 1
                if token_count == TOKEN_BATCH_SIZE:
                    scatter_tokens(tokens, ones, block_keys, out[compound], scratch)
                    token_count = 0
        scatter_tokens(tokens[:token_count], ones, block_keys, out[compound], scratch)


@compile_kernel
def write_scaled_count_sketches(
    fingerprints: Fingerprints,
    block_keys: NDArray[np.uint64],
    divisor: float,
    out: NDArray[np.floating],
) -> None:
    """Fill `out` with the sketches divided by `divisor`, scaling each row while it is in cache."""
    offsets, features, counts = fingerprints
    for compound in range(len(out)):
        fingerprint = Fingerprints(offsets[compound : compound + 2], features, counts)
        row = out[compound]
        row[:] = 0
        add_count_sketches(fingerprint, block_keys, out[compound : compound + 1])
        for column in range(len(row)):
            row[column] /= divisor


def estimate_tanimoto(
    first: NDArray[np.floating], second: NDArray[np.floating]
) -> NDArray[np.floating]:
    """Return the (n, m) Tanimoto estimates for sketches of shapes (n, dim) and (m, dim).

    Estimates can be negative. They are not clipped, so that the matrix stays positive semidefinite.
    An empty fingerprint scores 0, and a row of NaN scores NaN.
    """
    intersection = first @ second.T
    union = np.add.outer(np.vecdot(first, first), np.vecdot(second, second))
    union -= intersection
    np.divide(intersection, union, out=intersection, where=union != 0)
    return intersection
