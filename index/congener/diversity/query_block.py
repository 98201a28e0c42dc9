"""A block of 64 token sets, transposed so that one pass over another set scores it against all.

Each token of the block has a vector of 64 bytes, with a 1 in the lane of each set that contains it.
The sum of the vectors of another set's tokens is its overlap with every lane.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.diversity.byte_vectors import add_bytes
from congener.diversity.token_sets import Indices, TokenSets
from congener.inverted_index.simd import STRIPE_WORDS, broadcast_word, load_stripe, store_stripe
from congener.runtime.jit import compile_inline, to_int64

LANE_COUNT = 64

_MAX_BYTE = 255


class QueryBlock(NamedTuple):
    """One thread's buffers. An array named `..._words` is a view of the bytes before it."""

    vector_offsets: NDArray[np.uint32]  # (vocabulary_size,): into `vector_words`; 0 if absent
    vectors: NDArray[np.uint8]  # (vector_count * LANE_COUNT,): the first vector is zero
    vector_words: NDArray[np.uint64]
    sizes: NDArray[np.int32]  # (LANE_COUNT,): 1 in an unused lane, whose score is then 0
    partial_overlaps: NDArray[np.uint8]  # (LANE_COUNT,)
    partial_overlap_words: NDArray[np.uint64]
    overlaps: NDArray[np.int32]  # (LANE_COUNT,)
    scores: NDArray[np.float64]  # (LANE_COUNT,)
    score_bits: NDArray[np.int64]  # a view of `scores`, ordered as they are


def allocate_block(sets: TokenSets, queries: Indices) -> QueryBlock:
    """Return an empty block with capacity for any LANE_COUNT of `queries`."""
    max_token_count = LANE_COUNT * int(sets.compute_sizes(queries).max(initial=0))
    vector_count = 1 + min(max_token_count, sets.vocabulary_size)
    buffer = np.zeros((vector_count + 1) * LANE_COUNT, np.uint8)
    vectors = buffer[-buffer.ctypes.data % LANE_COUNT :][: vector_count * LANE_COUNT]  # aligned
    partial_overlaps, scores = np.zeros(LANE_COUNT, np.uint8), np.zeros(LANE_COUNT)
    return QueryBlock(
        np.zeros(sets.vocabulary_size, np.uint32),
        vectors,
        vectors.view(np.uint64),
        np.ones(LANE_COUNT, np.int32),
        partial_overlaps,
        partial_overlaps.view(np.uint64),
        np.zeros(LANE_COUNT, np.int32),
        scores,
        scores.view(np.int64),
    )


@compile_inline
def fill_block(block: QueryBlock, sets: TokenSets, queries: Indices, first: int) -> None:
    """Store up to LANE_COUNT of `queries`, from the index `first`, in the empty `block`."""
    end = STRIPE_WORDS
    for lane in range(min(LANE_COUNT, len(queries) - first)):
        start, stop = sets.offsets[queries[first + lane]], sets.offsets[queries[first + lane] + 1]
        block.sizes[lane] = max(1, stop - start)
        for offset in range(np.uint64(start), np.uint64(stop)):
            token = sets.tokens[offset]
            if not block.vector_offsets[token]:
                block.vector_offsets[token] = end
                store_stripe(block.vector_words, end, broadcast_word(0))
                end += STRIPE_WORDS
            block.vectors[8 * to_int64(block.vector_offsets[token]) + lane] = 1


@compile_inline
def clear_block(block: QueryBlock, sets: TokenSets, queries: Indices, first: int) -> None:
    """Undo `fill_block`."""
    for lane in range(min(LANE_COUNT, len(queries) - first)):
        start, stop = sets.offsets[queries[first + lane]], sets.offsets[queries[first + lane] + 1]
        for offset in range(np.uint64(start), np.uint64(stop)):
            block.vector_offsets[sets.tokens[offset]] = 0


@compile_inline
def sum_vectors(block: QueryBlock, sets: TokenSets, start: int, stop: int) -> Any:
    """Return the overlap of each lane with `sets.tokens[start:stop]`, at most 255 tokens."""
    total = broadcast_word(0)
    for offset in range(np.uint64(start), np.uint64(stop)):
        vector_offset = to_int64(block.vector_offsets[sets.tokens[offset]])
        total = add_bytes(total, load_stripe(block.vector_words, vector_offset))
    return total


@compile_inline
def compute_block_scores(block: QueryBlock, sets: TokenSets, target: int) -> None:
    """Write the score of the set `target` against each lane to `block.scores`."""
    start, stop = sets.offsets[target], sets.offsets[target + 1]
    for lane in range(len(block.overlaps)):
        block.overlaps[lane] = 0
    for chunk_start in range(start, stop, _MAX_BYTE):
        total = sum_vectors(block, sets, chunk_start, min(stop, chunk_start + _MAX_BYTE))
        store_stripe(block.partial_overlap_words, 0, total)
        for lane in range(len(block.overlaps)):
            block.overlaps[lane] += block.partial_overlaps[lane]
    size = float(stop - start)
    for lane in range(len(block.scores)):
        overlap = float(block.overlaps[lane])
        block.scores[lane] = overlap / (size + float(block.sizes[lane]) - overlap)
