"""Fingerprints as sets of token ids, copied out of inverted indexes into one vocabulary."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.inverted_index.arrays import TokenIndex, get_32bit_token, get_32bit_tokens_offset
from congener.inverted_index.simd import prefetch_cache_line
from congener.runtime.jit import compile_kernel, create_readonly_views, to_int64

Indices = NDArray[np.int64]

_PREFETCH_DISTANCE = 8  # in rows
_TOKENS_PER_CACHE_LINE = 32


class TokenSets(NamedTuple):
    """Sets of token ids in CSR format. The Tanimoto score of two is their Jaccard index."""

    offsets: NDArray[np.int64]  # (set_count + 1,), starting at 0
    tokens: NDArray[np.uint32]  # each less than `vocabulary_size`
    vocabulary_size: int

    @property
    def set_count(self) -> int:
        """The number of sets."""
        return len(self.offsets) - 1

    def compute_sizes(self, indices: Indices) -> NDArray[np.int64]:
        """Return the token count of each set at `indices`."""
        return self.offsets[indices + 1] - self.offsets[indices]

    def create_readonly_view(self) -> "TokenSets":
        """Return the one form for which kernels are compiled. Unpickled arrays may have either."""
        offsets, tokens = create_readonly_views(self[:2])
        return TokenSets(offsets, tokens, self.vocabulary_size)

    def select_sets(self, indices: Indices) -> "TokenSets":
        """Return a copy of the sets at `indices`, in that order."""
        selected = _allocate_sets(self.compute_sizes(indices), self.vocabulary_size)
        _copy_sets(self.create_readonly_view(), indices, selected)
        return selected


class IndexSelection(NamedTuple):
    """Some rows of a `TokenIndex`, with the vocabulary arrays that define its token ids."""

    sets: TokenSets
    features: NDArray[np.uint64]  # (feature_count,)
    max_counts: NDArray[np.int64]  # (feature_count,): the number of tokens of each feature
    occurrence_tokens: NDArray[np.uint32]  # (vocabulary_size,): by feature, then occurrence index


def extract_token_sets(index: TokenIndex, positions: NDArray[np.integer]) -> IndexSelection:
    """Return the rows of `index` at `positions`, in that order."""
    sets = _allocate_sets(index.sizes[positions], len(index.occurrence_tokens))
    _decode_rows(index, positions.astype(np.int64), sets)
    starts = index.occurrence_starts.astype(np.int64)
    max_counts = np.diff(starts) if len(starts) else np.ones(len(index.features), np.int64)
    # Copies, because a shard's result outlives the mapping of its segment.
    return IndexSelection(sets, index.features.copy(), max_counts, index.occurrence_tokens.copy())


def merge_selections(selections: Sequence[IndexSelection]) -> TokenSets:
    """Return the sets of all `selections`, in order and with shared token ids."""
    if len(selections) == 1:
        return selections[0].sets
    token_maps, vocabulary_size = _merge_vocabularies(selections)
    sizes = [np.diff(selection.sets.offsets) for selection in selections]
    merged = _allocate_sets(np.concatenate([np.empty(0, np.int64), *sizes]), vocabulary_size)
    start = 0
    for selection, token_map in zip(selections, token_maps, strict=True):
        sets = selection.sets.create_readonly_view()
        _map_tokens(sets.tokens, token_map, merged.tokens[start : start + len(sets.tokens)])
        start += len(sets.tokens)
    return merged


def sort_for_join(sets: TokenSets) -> tuple[TokenSets, Indices]:
    """Return `sets` by ascending size, each with its rarest tokens first, and their old indices."""
    order = np.argsort(np.diff(sets.offsets), kind="stable")
    ordered = sets.select_sets(order)
    frequencies = np.zeros(sets.vocabulary_size, np.int64)
    _count_frequencies(ordered.tokens, frequencies)
    ranks = np.empty(sets.vocabulary_size, np.uint32)
    ranks[np.argsort(frequencies, kind="stable")] = np.arange(len(ranks), dtype=np.uint32)
    _map_tokens(ordered.create_readonly_view().tokens, ranks, ordered.tokens)
    # Sets of one size form a matrix, whose rows NumPy sorts with SIMD instructions.
    sizes, first_indices, set_counts = np.unique(
        np.diff(ordered.offsets), return_index=True, return_counts=True
    )
    for size, start, count in zip(sizes, ordered.offsets[first_indices], set_counts, strict=True):
        ordered.tokens[start : start + size * count].reshape(count, size).sort()
    return ordered, order


def _allocate_sets(sizes: NDArray[np.integer], vocabulary_size: int) -> TokenSets:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:], dtype=np.int64)
    return TokenSets(offsets, np.empty(offsets[-1], np.uint32), vocabulary_size)


def _merge_vocabularies(
    selections: Sequence[IndexSelection],
) -> tuple[list[NDArray[np.uint32]], int]:
    """Return the shared id of each token id of each selection, and the number of shared ids."""
    features = np.concatenate([np.empty(0, np.uint64), *(part.features for part in selections)])
    distinct_features, inverse = np.unique(features, return_inverse=True)
    boundaries = np.cumsum([len(part.features) for part in selections], dtype=np.int64)
    parts = list(zip(selections, np.split(inverse, boundaries), strict=False))
    max_counts = np.zeros(len(distinct_features), np.int64)
    for part, indices in parts:
        max_counts[indices] = np.maximum(max_counts[indices], part.max_counts)
    first_tokens = np.cumsum(max_counts) - max_counts
    token_maps = []
    for part, indices in parts:
        shifts = first_tokens[indices] - (np.cumsum(part.max_counts) - part.max_counts)
        token_map = np.empty(len(part.occurrence_tokens), np.uint32)
        token_map[part.occurrence_tokens] = np.arange(len(token_map)) + shifts.repeat(
            part.max_counts
        )
        token_maps.append(token_map)
    return token_maps, int(max_counts.sum())


@compile_kernel
def _decode_rows(index: TokenIndex, positions: Indices, out: TokenSets) -> None:
    for row, position in enumerate(positions):
        upcoming = index.row_starts[positions[min(row + _PREFETCH_DISTANCE, len(positions) - 1)]]
        for line in range(4):
            prefetch_cache_line(index.row_tokens, upcoming + line * _TOKENS_PER_CACHE_LINE)
        start = to_int64(index.row_starts[position])
        offset_32bit = get_32bit_tokens_offset(index, position)
        end = out.offsets[row]
        for i in range(offset_32bit - start):
            out.tokens[np.uint64(end + i)] = index.row_tokens[np.uint64(start + i)]
        end += offset_32bit - start
        for offset in range(offset_32bit, index.row_starts[position + 1], 2):
            out.tokens[end] = get_32bit_token(index, offset)
            end += 1


@compile_kernel
def _copy_sets(sets: TokenSets, indices: Indices, out: TokenSets) -> None:
    for row, index in enumerate(indices):
        source, target = sets.offsets[index], out.offsets[row]
        for i in range(out.offsets[row + 1] - target):
            out.tokens[np.uint64(target + i)] = sets.tokens[np.uint64(source + i)]


@compile_kernel
def _map_tokens(
    tokens: NDArray[np.uint32], token_map: NDArray[np.uint32], out: NDArray[np.uint32]
) -> None:
    for i in range(len(tokens)):
        out[i] = token_map[tokens[i]]


@compile_kernel
def _count_frequencies(tokens: NDArray[np.uint32], frequencies: NDArray[np.int64]) -> None:
    for token in tokens:
        frequencies[token] += 1
