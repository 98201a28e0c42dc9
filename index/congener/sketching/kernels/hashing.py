"""The hash functions that map a token to its column and sign in each block.

Saved sketches depend on their exact output, which equals that of Austin Tripp's fpsketch.
"""

from functools import lru_cache
from hashlib import shake_256

import numpy as np
from numpy.typing import NDArray

from congener.runtime.jit import compile_inline

GAMMA = np.uint64(0x9E3779B97F4A7C15)
TOKEN_BATCH_SIZE = 512
"""The maximum token count of one `scatter_tokens` call. Its buffers fit in the L1 cache."""


@compile_inline
def mix_bits(value: np.uint64) -> np.uint64:
    """Apply one step of SplitMix64."""
    value += GAMMA
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@lru_cache(maxsize=64)
def derive_block_keys(seed: int, num_blocks: int) -> NDArray[np.uint64]:
    """Return a read-only array of shape (num_blocks, 2): each block's column key and sign key."""
    digest = shake_256(seed.to_bytes(8, "little", signed=True)).digest(16 * num_blocks)
    return np.frombuffer(digest, "<u8").reshape(num_blocks, 2)


@compile_inline
def scatter_tokens(
    tokens: NDArray[np.uint64],
    values: NDArray[np.float64],
    block_keys: NDArray[np.uint64],
    row: NDArray[np.floating],
    scratch: tuple[NDArray[np.uint64], NDArray[np.float64]],
) -> None:
    """Add each token's signed value to its column in every block of `row`, of shape (dim,).

    `tokens` and the two `scratch` buffers hold at most TOKEN_BATCH_SIZE entries.
    """
    columns, signed_values = scratch
    block_count = len(block_keys)
    for block in range(block_count):
        block_start = block * (len(row) // block_count)
        block_values = row[
            block_start : len(row)
            if block == block_count - 1
            else block_start + len(row) // block_count
        ]
        column_key, sign_key = block_keys[block, 0], block_keys[block, 1]
        # Hashing is a separate loop so that LLVM vectorizes it.
        for i in range(len(tokens)):
            columns[i] = mix_bits(tokens[i] ^ column_key)
            value = values[i]
            signed_values[i] = value if mix_bits(tokens[i] ^ sign_key) >> np.uint64(63) else -value
        width = np.uint64(len(block_values))
        mask = width - np.uint64(1)
        for i in range(len(tokens)):
            block_values[columns[i] % width if width & mask else columns[i] & mask] += (
                signed_values[i]
            )
