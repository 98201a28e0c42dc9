"""Lossless dictionary encoding of a segment's property columns."""

import numpy as np
from numpy.typing import NDArray

from congener.storage.array_file import Arrays


def encode_property(name: str, values: NDArray[np.float64]) -> Arrays:
    """Return the distinct `values` and a code for each row, or `values` if they are smaller."""
    distinct_values = np.unique(values)
    code_type = np.min_scalar_type(len(distinct_values))
    if distinct_values.nbytes + len(values) * code_type.itemsize >= values.nbytes:
        return {f"{name}_values": values}
    codes = np.searchsorted(distinct_values, values).astype(code_type)
    return {f"{name}_values": distinct_values, f"{name}_codes": codes}


def decode_property(
    name: str, arrays: Arrays, indices: NDArray[np.integer] | slice = slice(None)
) -> NDArray[np.float64]:
    """Return the values at `indices` of the column that `encode_property` added to `arrays`."""
    values, codes = arrays[f"{name}_values"], arrays.get(f"{name}_codes")
    decoded: NDArray[np.float64] = values[indices if codes is None else codes[indices]]
    return decoded
