"""A set of row positions, such as the live rows of a segment or the matches of a filter."""

from typing import Any, NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from congener.inverted_index.simd import STRIPE_ROWS, STRIPE_WORDS
from congener.runtime.jit import compile_kernel, to_int64


class Bitset(NamedTuple):
    """An immutable bitmap by position, padded with zeros to whole stripes."""

    words: NDArray[np.uint64]
    row_count: int  # the number of set bits

    @classmethod
    def from_mask(cls, mask: NDArray[np.bool_]) -> Self:
        """Return the set of positions at which the 1-D `mask` is true."""
        words = _allocate_words(len(mask))
        packed = np.packbits(mask, bitorder="little")
        words.view(np.uint8)[: len(packed)] = packed
        return cls._from_words(words)

    @classmethod
    def from_positions(cls, positions: NDArray[np.integer], size: int) -> Self:
        """Return the set of `positions`, which are in [0, size) and may repeat."""
        words = _allocate_words(size)
        return cls(words, _set_bits(words, _create_typed_view(positions, np.int32)))

    @classmethod
    def _from_words(cls, words: NDArray[np.uint64]) -> Self:
        return cls(words, int(np.bitwise_count(words).sum()))

    def intersect_bitset(self, words: NDArray[np.uint64]) -> Self:
        """Return the intersection with the bitmap `words`, which has the shape of `self.words`."""
        return self._from_words(self.words & words)

    def clear_positions(self, positions: NDArray[np.int64]) -> Self:
        """Return a copy without `positions`."""
        words = self.words.copy()
        np.bitwise_and.at(
            words, positions >> 6, ~(np.uint64(1) << (positions & 63).view(np.uint64))
        )
        return self._from_words(words)

    def test_positions(self, positions: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Return whether each of `positions` is in the set."""
        mask = np.empty(len(positions), np.bool_)
        _test_bits(
            _create_typed_view(self.words, np.uint64), _create_typed_view(positions, np.int32), mask
        )
        return mask

    def permute(self, positions: NDArray[np.integer]) -> Self:
        """Return the bitset whose bit i is this one's bit `positions[i]`."""
        return self.from_mask(self.test_positions(positions))

    def list_positions(self, start: int = 0, stop: int | None = None) -> NDArray[np.int64]:
        """Return the set's positions in [start, stop), in ascending order."""
        stop = 64 * len(self.words) if stop is None else stop
        words = _create_typed_view(self.words[start >> 6 : stop + 63 >> 6], np.uint64)
        positions = np.empty(np.bitwise_count(words).sum(), np.int64)
        return positions[: _list_bits(words, int(start), int(stop), positions)]


def _allocate_words(size: int) -> NDArray[np.uint64]:
    return np.zeros(-(-size // STRIPE_ROWS) * STRIPE_WORDS, np.uint64)


def _create_typed_view(array: NDArray[Any], dtype: type[np.generic]) -> NDArray[Any]:
    """Convert `array` to the one array type for which a kernel is compiled."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


@compile_kernel
def _set_bits(words: NDArray[np.uint64], positions: NDArray[np.int32]) -> int:
    """Set the bits at `positions`, and return how many were clear."""
    count = 0
    for position in positions:
        index, bit = np.uint64(position >> 6), np.uint64(1) << np.uint64(position & 63)
        if index >= len(words):
            raise IndexError("a position exceeds the size of the bitset")
        count += not words[index] & bit
        words[index] |= bit
    return count


@compile_kernel
def _test_bits(
    words: NDArray[np.uint64], positions: NDArray[np.int32], mask: NDArray[np.bool_]
) -> None:
    for output in range(len(positions)):
        index, shift = np.uint64(positions[output] >> 6), np.uint64(positions[output] & 63)
        mask[output] = index < len(words) and words[index] >> shift & np.uint64(1) != 0


@compile_kernel
def _list_bits(
    words: NDArray[np.uint64], start: int, stop: int, positions: NDArray[np.int64]
) -> int:
    """List the set bits in [start, stop), and return their number. `words[0]` contains `start`."""
    count = 0
    for index in range(len(words)):
        word = words[index]
        while word:
            position = ((start >> 6) + index) * 64 + to_int64(trailing_zeros(word))
            positions[count] = position
            count += (start <= position) & (position < stop)
            word &= word - np.uint64(1)
    return count
