import numpy as np
import pytest
from numba import njit

from congener.inverted_index.bit_sliced_counters import (
    add_eight_bitmaps,
    get_count,
    increment_counter,
    select_rows_with_min_count,
    set_counters_from_bytes,
)
from congener.inverted_index.simd import STRIPE_ROWS, STRIPE_WORDS, get_max_byte, store_stripe

PLANE_COUNT = 6


@njit
def run_counters(bitmaps, incremented_rows, min_count):
    counters = np.zeros(PLANE_COUNT * STRIPE_WORDS, np.uint64)
    for row in incremented_rows:
        increment_counter(counters, 0, row)
    starts = np.arange(8) * STRIPE_WORDS
    for word in range(0, len(bitmaps), 8 * STRIPE_WORDS):
        add_eight_bitmaps(
            counters,
            0,
            PLANE_COUNT,
            bitmaps,
            (
                starts[0],
                starts[1],
                starts[2],
                starts[3],
                starts[4],
                starts[5],
                starts[6],
                starts[7],
            ),
            word,
        )
    row_mask = np.empty(STRIPE_WORDS, np.uint64)
    store_stripe(row_mask, 0, select_rows_with_min_count(counters, 0, PLANE_COUNT, min_count))
    return [get_count(counters, 0, PLANE_COUNT, row) for row in range(STRIPE_ROWS)], row_mask


def test_bit_sliced_counters_match_numpy_sums():
    rng = np.random.default_rng(0)
    for min_count in range(2**PLANE_COUNT):
        bits = rng.random((40, STRIPE_ROWS)) < rng.random(STRIPE_ROWS)
        incremented_rows = rng.integers(STRIPE_ROWS, size=3000)
        expected = bits.sum(axis=0) + np.bincount(incremented_rows, minlength=STRIPE_ROWS)
        counts, row_mask = run_counters(
            np.packbits(bits, bitorder="little").view("u8"), incremented_rows, min_count
        )
        assert counts == expected.tolist()
        assert (
            np.unpackbits(row_mask.view("u1"), bitorder="little") == (expected >= min_count)
        ).all()


@njit
def round_trip_bytes(match_counts, plane_count):
    counters = np.full(plane_count * STRIPE_WORDS, 2**64 - 1, np.uint64)
    max_count = get_max_byte(match_counts, STRIPE_ROWS)
    set_counters_from_bytes(counters, 0, plane_count, match_counts, STRIPE_ROWS, max_count)
    return max_count, [get_count(counters, 0, plane_count, row) for row in range(STRIPE_ROWS)]


@pytest.mark.parametrize("max_count", [0, 1, 7, 8, 127, 128, 255])
def test_set_counters_from_bytes_preserves_counts(max_count):
    match_counts = np.random.default_rng(max_count).integers(
        max_count + 1, size=2 * STRIPE_ROWS, dtype=np.uint8
    )
    expected = match_counts[STRIPE_ROWS:].tolist()
    assert round_trip_bytes(match_counts, 8) == (max(expected), expected)
