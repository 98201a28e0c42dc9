"""The document frequencies of a library's tokens, read from its inverted indexes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from congener.errors import InvalidInputError
from congener.inverted_index.arrays import TokenIndex
from congener.inverted_index.bitset import Bitset
from congener.models.sketches import MAX_LISTED_TOKENS, TokenFrequencies
from congener.search.searcher import Searcher
from congener.sketching.tokens import Tokens, expand_counts, index_tokens

_SegmentFrequencies = tuple[Tokens, NDArray[np.int64]]


def count_tokens(searcher: Searcher, limit: int) -> TokenFrequencies:
    """Return the `limit` tokens that the most compounds of `searcher` have."""
    if not (isinstance(limit, int) and 1 <= limit <= MAX_LISTED_TOKENS):
        raise InvalidInputError(f"limit must be 1 to {MAX_LISTED_TOKENS:,}, not {limit!r}")
    config = searcher.get_fingerprint_config()
    tokens, frequencies = _sum_frequencies(
        [_count_local_tokens(searcher), *searcher.run_on_shards(_count_local_tokens)]
    )
    order = np.argsort(-frequencies, kind="stable")[: min(limit, np.count_nonzero(frequencies))]
    return TokenFrequencies(
        fingerprint=config.fingerprint,
        standardize=config.standardize,
        token_count=int(frequencies.sum()),
        features=tokens.features[order].tolist(),
        occurrences=tokens.occurrences[order].tolist(),
        frequencies=frequencies[order].tolist(),
    )


def _count_local_tokens(searcher: Searcher) -> _SegmentFrequencies:
    return _sum_frequencies(
        [
            _count_segment_tokens(filtered.segment.index.tokens, filtered.rows)
            for filtered in searcher.list_segments()
        ]
    )


def _count_segment_tokens(index: TokenIndex, live_rows: Bitset) -> _SegmentFrequencies:
    frequencies = np.diff(index.posting_starts).astype(np.int64)
    if live_rows.row_count < len(index.rows):
        postings = index.postings if len(index.postings) else index.postings_16bit
        deleted_offsets = np.flatnonzero(~live_rows.test_positions(postings))
        frequencies -= np.diff(np.searchsorted(deleted_offsets, index.posting_starts))
    for token, bitmap in enumerate(index.bitmaps[:-1]):
        frequencies[token] = live_rows.intersect_bitset(bitmap).row_count
    has_counts = len(index.occurrence_starts) > 0
    max_counts = (
        np.diff(index.occurrence_starts) if has_counts else np.ones(len(index.features), int)
    )
    return expand_counts(index.features, max_counts), frequencies[index.occurrence_tokens]


def _sum_frequencies(parts: Sequence[_SegmentFrequencies]) -> _SegmentFrequencies:
    features, occurrences, frequencies = (
        np.concatenate([np.empty(0, np.uint64), *(tokens.features for tokens, _ in parts)]),
        np.concatenate([np.empty(0, np.int64), *(tokens.occurrences for tokens, _ in parts)]),
        np.concatenate([np.empty(0, np.int64), *(frequencies for _, frequencies in parts)]),
    )
    vocabulary, indices = index_tokens(Tokens(features, occurrences))
    return vocabulary, np.bincount(indices, frequencies).astype(np.int64)
