"""Tokens as arrays. A feature with count 3 is three tokens, with occurrence indices 0 to 2."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.sketching.kernels.sparse_weights import SparseWeights


class Tokens(NamedTuple):
    """A sequence of tokens."""

    features: NDArray[np.uint64]  # (token_count,)
    occurrences: NDArray[np.int64]  # (token_count,)


class TokenMatrix(NamedTuple):
    """The vectors that a sketch projects, in CSR format, with a column for each distinct token."""

    offsets: NDArray[np.int64]  # (row_count + 1,)
    columns: NDArray[np.int64]  # (entry_count,): indices into `vocabulary`
    values: NDArray[np.float64]  # (entry_count,)
    vocabulary: Tokens


def convert_to_valued_counts(
    rows: Fingerprints | SparseWeights,
) -> tuple[Fingerprints, NDArray[np.float64] | None]:
    """Return each entry's number of tokens, and their value, which is None if all are 1.

    A feature of a square-root sketch is one token, whose value is the root of its probability.
    """
    if isinstance(rows, Fingerprints):
        return rows, None
    totals = rows.compute_totals()
    probabilities = rows.weights / np.repeat(np.where(totals > 0, totals, 1), np.diff(rows.offsets))
    counts = (probabilities > 0).astype(np.uint32)
    return Fingerprints(rows.offsets, rows.features, counts), np.sqrt(probabilities)


def build_token_matrix(rows: Fingerprints | SparseWeights) -> TokenMatrix:
    """Expand the entries of `rows` to tokens."""
    (offsets, features, counts), values = convert_to_valued_counts(rows)
    tokens = expand_counts(features, counts)
    vocabulary, columns = index_tokens(tokens)
    return TokenMatrix(
        np.append(0, np.cumsum(counts, dtype=np.int64))[offsets],
        columns,
        np.ones(len(columns)) if values is None else np.repeat(values, counts),
        vocabulary,
    )


def expand_counts(features: NDArray[np.uint64], counts: NDArray[np.integer]) -> Tokens:
    """Return the `counts[i]` tokens of each `features[i]`."""
    starts = np.repeat(np.cumsum(counts, dtype=np.int64) - counts, counts)
    return Tokens(np.repeat(features, counts), np.arange(len(starts)) - starts)


def index_tokens(tokens: Tokens) -> tuple[Tokens, NDArray[np.int64]]:
    """Return a vocabulary, sorted by feature and occurrence, and the index in it of each token."""
    features, feature_indices = np.unique(tokens.features, return_inverse=True)
    max_counts = np.zeros(len(features), np.int64)
    np.maximum.at(max_counts, feature_indices, tokens.occurrences + 1)
    starts = np.cumsum(max_counts) - max_counts
    return expand_counts(features, max_counts), starts[feature_indices] + tokens.occurrences
