"""The arrays of an index: a vocabulary, a forward index by row and an inverted index by token.

A feature with count 3 is three tokens, (feature, 0) to (feature, 2), where the second number is the
occurrence index. Token ids are assigned in descending order of document frequency. The lowest ids
are the frequent tokens; a longer prefix has bitmaps; the other, rare tokens have posting lists.

A row's size is its token count. Rows are sorted by size and then by frequent token count, and a
row's index in that order is its position.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.runtime.jit import compile_inline, to_int64

TOKEN_16BIT_LIMIT = 1 << 16

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class TokenIndex(NamedTuple):
    """The read-only arrays of one index. The field names are the array names in segment files."""

    # Vocabulary: a hash table from feature id to token ids
    bucket_starts: NDArray[np.uint32]  # (bucket_count + 1,): offsets into features
    features: NDArray[np.uint64]  # (feature_count,): grouped by bucket
    # (feature_count + 1,): offsets into occurrence_tokens; empty if no count exceeds 1
    occurrence_starts: NDArray[np.uint32]
    occurrence_tokens: NDArray[np.uint32]  # (token_count,): by feature, then occurrence index
    frequent_token_count: NDArray[np.int64]  # (1,)

    # Forward index, by position
    rows: NDArray[np.int64]  # (row_count,): the row number in the library
    sizes: NDArray[np.uint32]  # (row_count,): ascending
    stripe_sizes: NDArray[np.int64]  # (stripe_count, 2): minimum and maximum row size
    stripe_max_frequent_tokens: NDArray[np.int64]  # (stripe_count,): maximum over its rows
    row_starts: NDArray[np.uint32]  # (row_count + 1,): offsets into row_tokens
    row_tokens: NDArray[np.uint16]  # a row's 16-bit ids, then its 32-bit ids as (low, high)

    # Inverted index, by token id
    bitmaps: NDArray[np.uint64]  # (bitmap_count + 1, word_count): the last is zero, for padding
    posting_starts: NDArray[np.uint32]  # (token_count + 1,): bitmap tokens have empty ranges
    postings: NDArray[np.uint32]  # positions, ascending within a token
    postings_16bit: NDArray[np.uint16]  # replaces postings if row_count <= 2**16


@compile_inline
def compute_bucket(feature: np.uint64, bucket_count: int) -> int:
    """Hash a feature id uniformly to [0, bucket_count)."""
    hashed = (feature ^ (feature >> np.uint64(32))) * _HASH_MULTIPLIER
    hashed = (hashed ^ (hashed >> np.uint64(29))) * _HASH_MULTIPLIER
    return to_int64((hashed >> np.uint64(32)) * np.uint64(bucket_count) >> np.uint64(32))


@compile_inline
def get_first_token_offset(index: TokenIndex, feature_index: int) -> int:
    """Return the offset in `occurrence_tokens` of the first token of `features[feature_index]`."""
    return (
        to_int64(index.occurrence_starts[feature_index])
        if len(index.occurrence_starts)
        else to_int64(feature_index)
    )


@compile_inline
def get_posting(index: TokenIndex, offset: int) -> int:
    """Return the position at `offset` in whichever postings array is in use."""
    if len(index.postings):
        return to_int64(index.postings[np.uint64(offset)])
    return to_int64(index.postings_16bit[np.uint64(offset)])


@compile_inline
def get_32bit_tokens_offset(index: TokenIndex, position: int) -> int:
    """Return the offset in `row_tokens` at which the 32-bit tokens of a row start."""
    start, end = to_int64(index.row_starts[position]), to_int64(index.row_starts[position + 1])
    return start + 2 * to_int64(index.sizes[position]) - (end - start)


@compile_inline
def get_32bit_token(index: TokenIndex, offset: int) -> int:
    """Decode the 32-bit token id in `row_tokens[offset : offset + 2]`."""
    return to_int64(index.row_tokens[offset]) | to_int64(index.row_tokens[offset + 1]) << 16


@compile_inline
def find_lower_bound(sorted_values: NDArray[np.integer], low: int, high: int, value: int) -> int:
    """Return the first index in [low, high) whose entry is >= `value`, or `high` if none is."""
    while low < high:
        middle = (low + high) >> 1
        is_less = sorted_values[np.uint64(middle)] < value
        low, high = (middle + 1 if is_less else low), (high if is_less else middle)
    return low
