"""Bit-sliced counters: plane `p` of a stripe holds bit `p` of the count of each of its rows.

`counters` is a flat uint64 array, in which a stripe's planes follow one another from `offset`,
STRIPE_WORDS words each.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.simd import (
    STRIPE_WORDS,
    broadcast_word,
    extract_bit_plane,
    load_stripe,
    store_stripe,
)
from congener.runtime.jit import compile_inline, to_int64

Stripe: TypeAlias = Any
Words = NDArray[np.uint64]
MatchCounts = NDArray[np.uint8]

PLANES_PER_BYTE = 8


@compile_inline
def compute_plane_count(max_count: int) -> int:
    """Return the planes needed for counts up to `max_count`: at least 3, for the adders."""
    plane_count = 3
    while max_count >> plane_count:
        plane_count += 1
    return plane_count


@compile_inline
def _add_three_bits(a: Stripe, b: Stripe, c: Stripe) -> tuple[Stripe, Stripe]:
    """Return the sum bit and the carry bit of a full adder for each row."""
    partial_sum = a ^ b
    return partial_sum ^ c, (a & b) | (partial_sum & c)


@compile_inline
def add_eight_bitmaps(
    counters: Words,
    offset: int,
    plane_count: int,
    bitmaps: Words,
    bitmap_starts: tuple[int, ...],
    word: int,
) -> None:
    """Add eight bitmaps' stripes, at `bitmap_starts[i] + word`, by carry-save addition."""
    a, b, c, d, e, f, g, h = bitmap_starts
    ones = load_stripe(counters, offset)
    twos = load_stripe(counters, offset + STRIPE_WORDS)
    fours = load_stripe(counters, offset + 2 * STRIPE_WORDS)
    ones, first_carry_2 = _add_three_bits(
        ones, load_stripe(bitmaps, a + word), load_stripe(bitmaps, b + word)
    )
    ones, second_carry_2 = _add_three_bits(
        ones, load_stripe(bitmaps, c + word), load_stripe(bitmaps, d + word)
    )
    twos, first_carry_4 = _add_three_bits(twos, first_carry_2, second_carry_2)
    ones, first_carry_2 = _add_three_bits(
        ones, load_stripe(bitmaps, e + word), load_stripe(bitmaps, f + word)
    )
    ones, second_carry_2 = _add_three_bits(
        ones, load_stripe(bitmaps, g + word), load_stripe(bitmaps, h + word)
    )
    twos, second_carry_4 = _add_three_bits(twos, first_carry_2, second_carry_2)
    fours, carry = _add_three_bits(fours, first_carry_4, second_carry_4)
    store_stripe(counters, offset, ones)
    store_stripe(counters, offset + STRIPE_WORDS, twos)
    store_stripe(counters, offset + 2 * STRIPE_WORDS, fours)
    for plane in range(3, plane_count):
        bits = load_stripe(counters, offset + plane * STRIPE_WORDS)
        store_stripe(counters, offset + plane * STRIPE_WORDS, bits ^ carry)
        carry = bits & carry


@compile_inline
def increment_counter(counters: Words, offset: int, row: int) -> None:
    """Add 1 to the counter of `row`, in [0, STRIPE_ROWS)."""
    word, carry = offset + (row >> 6), np.uint64(1) << np.uint64(row & 63)
    while carry:
        bits = counters[word]
        counters[word] = bits ^ carry
        carry &= bits
        word += STRIPE_WORDS


@compile_inline
def set_counters_from_bytes(
    counters: Words,
    offset: int,
    plane_count: int,
    match_counts: MatchCounts,
    row_offset: int,
    max_count: int,
) -> None:
    """Set the low 8 planes from STRIPE_ROWS bytes at `row_offset`, each <= `max_count`."""
    used_plane_count = min(compute_plane_count(max_count), PLANES_PER_BYTE)
    for plane in range(used_plane_count):
        for word in range(STRIPE_WORDS):
            bits = extract_bit_plane(match_counts, row_offset + 64 * word, plane)
            counters[np.uint64(offset + plane * STRIPE_WORDS + word)] = bits
    for plane in range(used_plane_count, min(plane_count, PLANES_PER_BYTE)):
        store_stripe(counters, offset + plane * STRIPE_WORDS, broadcast_word(0))


@compile_inline
def select_rows_with_min_count(
    counters: Words, offset: int, plane_count: int, min_count: int
) -> Stripe:
    """Return the mask of rows whose count is >= `min_count`, which is in [0, 2**plane_count)."""
    at_least_min = broadcast_word(-1)
    for plane in range(plane_count):
        bits = load_stripe(counters, offset + plane * STRIPE_WORDS)
        min_bit_is_zero = broadcast_word((min_count >> plane & 1) - 1)
        at_least_min = (bits & at_least_min) | (min_bit_is_zero & (bits | at_least_min))
    return at_least_min


@compile_inline
def get_count(counters: Words, offset: int, plane_count: int, row: int) -> int:
    """Return the count of `row`, in [0, STRIPE_ROWS)."""
    count = 0
    for plane in range(plane_count):
        word = counters[np.uint64(offset + plane * STRIPE_WORDS + (row >> 6))]
        count |= (to_int64(word) >> (row & 63) & 1) << plane
    return count
