"""Gathering the texts of scattered rows from a column of concatenated UTF-8."""

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.simd import prefetch_cache_line
from congener.runtime.jit import compile_kernel, to_int64


@compile_kernel
def join_texts(
    text: NDArray[np.uint8], offsets: NDArray[np.uint32], indices: NDArray[np.int64]
) -> NDArray[np.uint8]:
    """Return `text[offsets[i] : offsets[i + 1]]` for each i of `indices`, joined by zero bytes."""
    byte_count = len(indices)
    for index in indices:
        prefetch_cache_line(text, offsets[index])
        byte_count += to_int64(offsets[index + 1]) - to_int64(offsets[index])
    joined, end = np.zeros(byte_count, np.uint8), 0
    for index in indices:
        for offset in range(offsets[index], offsets[index + 1]):
            joined[end] = text[offset]
            end += 1
        end += 1
    return joined[:-1]
