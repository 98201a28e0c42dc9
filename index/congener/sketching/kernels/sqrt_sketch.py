"""The square-root sketch, whose inner products estimate the Bhattacharyya coefficient.

The method is that of Abderrahmane Sghairi's sqsketch: sketch the square roots of the weights.
"""

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.runtime.jit import compile_kernel
from congener.sketching.kernels.hashing import TOKEN_BATCH_SIZE, mix_bits, scatter_tokens
from congener.sketching.kernels.sparse_weights import SparseWeights


@compile_kernel
def add_sqrt_sketches(
    fingerprints: Fingerprints | SparseWeights,
    block_keys: NDArray[np.uint64],
    out: NDArray[np.floating],
) -> None:
    """Add the unscaled sketch of the square roots of row i's weights to `out[i]`."""
    offsets, features, weights = fingerprints
    tokens, sqrt_weights = np.empty(TOKEN_BATCH_SIZE, np.uint64), np.empty(TOKEN_BATCH_SIZE)
    scratch = np.empty(TOKEN_BATCH_SIZE, np.uint64), np.empty(TOKEN_BATCH_SIZE)
    for compound in range(len(offsets) - 1):
        for start in range(offsets[compound], offsets[compound + 1], TOKEN_BATCH_SIZE):
            stop = min(start + TOKEN_BATCH_SIZE, offsets[compound + 1])
            batch_features, batch_weights = features[start:stop], weights[start:stop]
            for i in range(stop - start):
                tokens[i] = mix_bits(batch_features[i])
                sqrt_weights[i] = np.sqrt(np.float64(batch_weights[i]))
            scatter_tokens(tokens[: stop - start], sqrt_weights, block_keys, out[compound], scratch)


def estimate_bhattacharyya(
    first: NDArray[np.floating], second: NDArray[np.floating]
) -> NDArray[np.floating]:
    """Return the (n, m) cosines of sketches of shapes (n, dim) and (m, dim).

    An all-zero row scores 0, and a row of NaN scores NaN.
    """
    inner_products = first @ second.T
    norm_products = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    np.divide(inner_products, norm_products, out=inner_products, where=norm_products != 0)
    return inner_products
