"""Building a `TokenIndex` from fingerprints, and reconstructing fingerprints from it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.inverted_index.arrays import (
    TOKEN_16BIT_LIMIT,
    TokenIndex,
    compute_bucket,
    get_32bit_token,
    get_32bit_tokens_offset,
    get_first_token_offset,
)
from congener.inverted_index.simd import STRIPE_ROWS, STRIPE_WORDS, prefetch_cache_line
from congener.runtime.jit import compile_inline, compile_kernel, to_int64

# A token gets a bitmap if its document frequency exceeds row_count / _BITMAP_ROW_RATIO.
_BITMAP_ROW_RATIO = 256
_MAX_BITMAPS = 4096
# Beyond _MAX_BITMAPS this ratio applies, at which a bitmap is smaller than a posting list.
_DENSE_ROW_RATIO = 16
# Tokens above row_count / _FREQUENT_ROW_RATIO are frequent: scans usually prune before them.
_FREQUENT_ROW_RATIO = 24
_FEATURES_PER_BUCKET = 4
_PREFETCH_DISTANCE = 16
_ENTRIES_PER_CACHE_LINE = 16


class _TokenizedBatch(NamedTuple):
    """Fingerprints in CSR format with dense feature indices, and each feature's token ids."""

    offsets: NDArray[np.int64]  # (row_count + 1,)
    feature_indices: NDArray[np.uint32]  # (entry_count,)
    counts: NDArray[np.uint32]  # (entry_count,)
    occurrence_starts: NDArray[np.uint32]  # (feature_count + 1,): offsets into tokens
    tokens: NDArray[np.uint32]


def build_index(
    fingerprints: Fingerprints, rows: NDArray[np.int64]
) -> tuple[TokenIndex, NDArray[np.intp]]:
    """Index `fingerprints`, whose library row numbers are `rows`.

    Also return `order`, where `order[position]` is that row's index in `fingerprints`.
    """
    batch, features, frequencies = _assign_token_ids(fingerprints)
    row_count = fingerprints.compound_count

    def count_tokens_above(frequency: int) -> int:
        return int(np.count_nonzero(frequencies > frequency))

    frequent_token_count = count_tokens_above(row_count // _FREQUENT_ROW_RATIO)
    bitmap_count = min(count_tokens_above(row_count // _BITMAP_ROW_RATIO), _MAX_BITMAPS)
    bitmap_count = max(bitmap_count, count_tokens_above(1 + row_count // _DENSE_ROW_RATIO))

    sizes, row_frequent_counts = np.zeros(row_count, np.uint32), np.zeros(row_count, np.int64)
    _count_row_tokens(batch, frequent_token_count, sizes, row_frequent_counts)
    # The direction alternates by size, so that a stripe that spans two sizes has a tight bound.
    order = np.lexsort((np.where(sizes % 2, -row_frequent_counts, row_frequent_counts), sizes))
    sizes, stripe_starts = sizes[order], np.arange(0, row_count, STRIPE_ROWS)
    stripe_last_rows = np.minimum(stripe_starts + STRIPE_ROWS, row_count) - 1

    row_tokens_length = int(sizes.sum()) + int(frequencies[TOKEN_16BIT_LIMIT:].sum())
    frequencies[:bitmap_count] = 0
    posting_starts = _compute_offsets(frequencies)
    posting_16bit_count = int(posting_starts[-1]) if row_count <= 1 << 16 else 0
    index = TokenIndex(
        *_build_vocabulary(features, batch.occurrence_starts, batch.tokens),
        frequent_token_count=np.array([frequent_token_count], np.int64),
        rows=rows[order],
        sizes=sizes,
        stripe_sizes=np.column_stack([sizes[stripe_starts], sizes[stripe_last_rows]]).astype(
            np.int64
        ),
        stripe_max_frequent_tokens=np.maximum.reduceat(row_frequent_counts[order], stripe_starts),
        row_starts=np.zeros(row_count + 1, np.uint32),
        row_tokens=np.empty(row_tokens_length, np.uint16),
        bitmaps=np.zeros((bitmap_count + 1, len(stripe_starts) * STRIPE_WORDS), np.uint64),
        posting_starts=posting_starts,
        postings=np.empty(posting_starts[-1] - posting_16bit_count, np.uint32),
        postings_16bit=np.empty(posting_16bit_count, np.uint16),
    )
    _write_tokens(index, order, batch)
    for array in index:
        # Memory-mapped arrays are read-only, and writable ones would need a second compilation.
        array.flags.writeable = False
    return index, order


def _assign_token_ids(
    fingerprints: Fingerprints,
) -> tuple[_TokenizedBatch, NDArray[np.uint64], NDArray[np.int32]]:
    """Return the batch, the feature ids by index, and the document frequencies by token id."""
    feature_indices = np.empty(len(fingerprints.features), np.uint32)
    features, max_counts = _assign_feature_indices(fingerprints, feature_indices)
    occurrence_starts = _compute_offsets(max_counts)
    frequencies = np.zeros(occurrence_starts[-1], np.int32)
    _count_document_frequencies(
        feature_indices, fingerprints.counts, occurrence_starts, frequencies
    )
    by_frequency = np.argsort(-frequencies, kind="stable")
    tokens = np.empty(len(frequencies), np.uint32)
    tokens[by_frequency] = np.arange(len(frequencies), dtype=np.uint32)
    batch = _TokenizedBatch(
        fingerprints.offsets, feature_indices, fingerprints.counts, occurrence_starts, tokens
    )
    return batch, features, frequencies[by_frequency]


def map_tokens_to_features(index: TokenIndex) -> NDArray[np.uint32]:
    """Return, for each token, the index of its feature in `index.features`."""
    token_to_feature = np.empty(len(index.occurrence_tokens), np.uint32)
    feature_indices = np.arange(len(index.features), dtype=np.uint32)
    max_counts = np.diff(index.occurrence_starts) if len(index.occurrence_starts) else 1
    token_to_feature[index.occurrence_tokens] = np.repeat(feature_indices, max_counts)
    return token_to_feature


def reconstruct_fingerprints(
    index: TokenIndex, token_to_feature: NDArray[np.uint32], positions: NDArray[np.int64]
) -> Fingerprints:
    """Return the fingerprints at `positions`, given the result of `map_tokens_to_features`."""
    max_entry_count = int(index.sizes[positions].sum(dtype=np.int64))
    out = Fingerprints(
        np.zeros(len(positions) + 1, np.int64),
        np.empty(max_entry_count, np.uint64),
        np.empty(max_entry_count, np.uint32),
    )
    _decode_rows(index, token_to_feature, positions, out)
    return Fingerprints(out.offsets, out.features[: out.offsets[-1]], out.counts[: out.offsets[-1]])


def _compute_offsets(lengths: NDArray[np.integer]) -> NDArray[np.uint32]:
    starts = np.zeros(len(lengths) + 1, np.uint32)
    np.cumsum(lengths, out=starts[1:], dtype=np.uint32)
    return starts


@compile_inline
def _find_slot(slots: NDArray[np.uint32], features: NDArray[np.uint64], feature: np.uint64) -> int:
    slot = compute_bucket(feature, len(slots))
    while slots[slot] and features[slots[slot] - 1] != feature:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@compile_kernel
def _assign_feature_indices(
    fingerprints: Fingerprints, feature_indices: NDArray[np.uint32]
) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
    """Fill `feature_indices` in order of first use. Return the features and their max counts."""
    _, entry_features, counts = fingerprints
    features, max_counts = (
        np.empty(len(entry_features), np.uint64),
        np.empty(len(entry_features), np.uint32),
    )
    slots = np.zeros(1024, np.uint32)  # open addressing: feature index + 1, or 0 if free
    feature_count = 0
    for entry in range(len(entry_features)):
        prefetch_cache_line(
            slots,
            compute_bucket(
                entry_features[min(entry + _PREFETCH_DISTANCE, len(entry_features) - 1)], len(slots)
            ),
        )
        slot = _find_slot(slots, features, entry_features[entry])
        if not slots[slot]:
            features[feature_count], max_counts[feature_count] = entry_features[entry], 0
            feature_count += 1
            slots[slot] = feature_count
        feature_indices[entry] = feature_index = slots[slot] - 1
        max_counts[feature_index] = max(max_counts[feature_index], counts[entry])
        if 2 * feature_count > len(slots):
            slots = np.zeros(2 * len(slots), np.uint32)
            for i in range(feature_count):
                slots[_find_slot(slots, features, features[i])] = i + 1
    return features[:feature_count].copy(), max_counts[:feature_count].copy()


@compile_kernel
def _count_document_frequencies(
    feature_indices: NDArray[np.uint32],
    counts: NDArray[np.uint32],
    occurrence_starts: NDArray[np.uint32],
    frequencies: NDArray[np.int32],
) -> None:
    for entry in range(len(feature_indices)):
        start = to_int64(occurrence_starts[feature_indices[entry]])
        for occurrence in range(start, start + counts[entry]):
            frequencies[occurrence] += 1


@compile_kernel
def _build_vocabulary(
    features: NDArray[np.uint64], occurrence_starts: NDArray[np.uint32], tokens: NDArray[np.uint32]
) -> tuple[NDArray[np.uint32], NDArray[np.uint64], NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the four vocabulary arrays of `TokenIndex`, by a counting sort on the bucket."""
    bucket_count = len(features) // _FEATURES_PER_BUCKET + 1
    bucket_starts = np.zeros(bucket_count + 1, np.uint32)
    for feature in features:
        bucket_starts[compute_bucket(feature, bucket_count)] += 1
    for bucket in range(bucket_count):
        bucket_starts[bucket + 1] += bucket_starts[bucket]
    order = np.empty(len(features), np.uint32)
    for feature_index in range(len(features)):
        bucket = compute_bucket(features[feature_index], bucket_count)
        bucket_starts[bucket] -= 1
        order[bucket_starts[bucket]] = feature_index
    grouped_features, occurrence_tokens = np.empty_like(features), np.empty_like(tokens)
    grouped_starts = np.zeros(len(features) + 1, np.uint32)
    end = 0
    for i in range(len(order)):
        feature_index = to_int64(order[i])
        for occurrence in range(
            occurrence_starts[feature_index], occurrence_starts[feature_index + 1]
        ):
            occurrence_tokens[end] = tokens[occurrence]
            end += 1
        grouped_features[i], grouped_starts[i + 1] = features[feature_index], end
    if len(tokens) == len(features):
        grouped_starts = np.empty(0, np.uint32)
    return bucket_starts, grouped_features, grouped_starts, occurrence_tokens


@compile_kernel
def _count_row_tokens(
    batch: _TokenizedBatch,
    frequent_token_count: int,
    sizes: NDArray[np.uint32],
    row_frequent_counts: NDArray[np.int64],
) -> None:
    offsets, feature_indices, counts, occurrence_starts, tokens = batch
    for compound in range(len(sizes)):
        for entry in range(offsets[compound], offsets[compound + 1]):
            start = to_int64(occurrence_starts[feature_indices[entry]])
            sizes[compound] += counts[entry]
            for occurrence in range(start, start + counts[entry]):
                row_frequent_counts[compound] += tokens[occurrence] < frequent_token_count


@compile_kernel
def _write_tokens(index: TokenIndex, order: NDArray[np.intp], batch: _TokenizedBatch) -> None:
    """Fill the forward index, the bitmaps and the posting lists."""
    offsets, feature_indices, counts, occurrence_starts, tokens = batch
    row_tokens, bitmaps, postings = index.row_tokens, index.bitmaps, index.postings
    cursors = index.posting_starts.copy()
    tokens_32bit = np.empty(index.sizes[-1] if len(order) else 0, np.uint32)
    end = 0
    for position, compound in enumerate(order):
        prefetch_cache_line(offsets, order[min(position + _PREFETCH_DISTANCE, len(order) - 1)])
        prefetch_start = offsets[order[min(position + _PREFETCH_DISTANCE // 2, len(order) - 1)]]
        for entry in range(
            prefetch_start, prefetch_start + 4 * _ENTRIES_PER_CACHE_LINE, _ENTRIES_PER_CACHE_LINE
        ):
            prefetch_cache_line(feature_indices, entry)
            prefetch_cache_line(counts, entry)
        count_32bit = 0
        for entry in range(offsets[compound], offsets[compound + 1]):
            start = to_int64(occurrence_starts[feature_indices[entry]])
            for occurrence in range(start, start + counts[entry]):
                token = tokens[occurrence]
                if token < len(bitmaps) - 1:
                    bitmaps[token, position >> 6] |= np.uint64(1) << np.uint64(position & 63)
                else:
                    if len(postings):
                        postings[cursors[token]] = position
                    else:
                        index.postings_16bit[cursors[token]] = position
                    cursors[token] += 1
                if token < TOKEN_16BIT_LIMIT:
                    row_tokens[end] = token
                    end += 1
                else:
                    tokens_32bit[count_32bit] = token
                    count_32bit += 1
        for i in range(count_32bit):
            row_tokens[end], row_tokens[end + 1] = tokens_32bit[i] & 0xFFFF, tokens_32bit[i] >> 16
            end += 2
        index.row_starts[position + 1] = end


@compile_kernel
def _decode_rows(
    index: TokenIndex,
    token_to_feature: NDArray[np.uint32],
    positions: NDArray[np.int64],
    out: Fingerprints,
) -> None:
    end = 0
    for compound, position in enumerate(positions):
        # A feature's occurrences are adjacent among the 16-bit tokens, and among the 32-bit ones.
        offset, offset_32bit = (
            to_int64(index.row_starts[position]),
            get_32bit_tokens_offset(index, position),
        )
        entry = end
        while offset < index.row_starts[position + 1]:
            is_32bit = offset >= offset_32bit
            token = (
                get_32bit_token(index, offset) if is_32bit else to_int64(index.row_tokens[offset])
            )
            offset += 1 + is_32bit
            feature = index.features[token_to_feature[token]]
            if (
                token
                == index.occurrence_tokens[get_first_token_offset(index, token_to_feature[token])]
            ):
                entry = end
                out.features[entry], out.counts[entry] = feature, 0
                end += 1
            elif out.features[entry] != feature:
                entry = out.offsets[compound]
                while out.features[entry] != feature:
                    entry += 1
            out.counts[entry] += 1
        out.offsets[compound + 1] = end
