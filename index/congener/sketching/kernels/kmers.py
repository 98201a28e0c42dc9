"""Canonical k-mers as integers, and their counts as sorted arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.runtime.jit import compile_kernel

MAX_K = 31

_NOT_A_BASE = 4
_BASE_CODES = np.full(256, _NOT_A_BASE, np.uint8)
_BASE_CODES[list(b"ACGT")] = range(4)


class KmerCounts(NamedTuple):
    """Distinct canonical k-mers and their counts."""

    features: NDArray[np.uint64]  # ascending; A, C, G and T are the base-4 digits 0 to 3
    counts: NDArray[np.int64]


def count_canonical_kmers(bases: bytes, k: int) -> KmerCounts:
    """Count the windows of `k` upper-case `bases` that hold only A, C, G and T."""
    kmers = np.empty(len(bases), np.uint64)
    kmers = kmers[: _write_canonical_kmers(np.frombuffer(bases, np.uint8), k, kmers)]
    kmers.sort()
    counts = np.empty(len(kmers), np.int64)
    return _truncate_counts(KmerCounts(kmers, counts), _encode_run_lengths(kmers, counts))


def merge_kmer_counts(first: KmerCounts, second: KmerCounts) -> KmerCounts:
    """Return the sum of `first` and `second`."""
    capacity = len(first.features) + len(second.features)
    merged = KmerCounts(np.empty(capacity, np.uint64), np.empty(capacity, np.int64))
    return _truncate_counts(merged, _merge_sorted_counts(first, second, merged))


def _truncate_counts(buffers: KmerCounts, length: int) -> KmerCounts:
    """Return the first `length` entries: copies, if views would pin much unused memory."""
    features, counts = buffers.features[:length], buffers.counts[:length]
    if 4 * length < 3 * len(buffers.features):
        return KmerCounts(features.copy(), counts.copy())
    return KmerCounts(features, counts)


@compile_kernel
def _write_canonical_kmers(bases: NDArray[np.uint8], k: int, out: NDArray[np.uint64]) -> int:
    """Write the lesser of each k-mer and its reverse complement, and return their count."""
    two, three = np.uint64(2), np.uint64(3)
    mask, first_base_shift = np.uint64(4**k - 1), np.uint64(2 * (k - 1))
    forward = reverse = np.uint64(0)
    run_length = kmer_count = 0
    for index in range(len(bases)):
        code = np.uint64(_BASE_CODES[bases[index]])
        run_length = 0 if code == _NOT_A_BASE else run_length + 1
        forward = (forward << two | code & three) & mask
        reverse = reverse >> two | (~code & three) << first_base_shift
        out[np.uint64(kmer_count)] = np.minimum(forward, reverse)
        kmer_count += run_length >= k
    return kmer_count


@compile_kernel
def _encode_run_lengths(kmers: NDArray[np.uint64], counts: NDArray[np.int64]) -> int:
    """Deduplicate the sorted `kmers` in place, fill `counts`, and return the distinct count."""
    distinct_count = run_length = 0
    previous = ~np.uint64(0)  # no k-mer has 64 bits
    for index in range(len(kmers)):
        kmer = kmers[index]
        is_new = kmer != previous
        distinct_count += is_new
        run_length = run_length * (1 - is_new) + 1
        last = np.uint64(distinct_count - 1)
        kmers[last], counts[last], previous = kmer, run_length, kmer
    return distinct_count


@compile_kernel
def _merge_sorted_counts(first: KmerCounts, second: KmerCounts, out: KmerCounts) -> int:
    """Write the sum of `first` and `second` to `out`, and return its length."""
    i = j = length = 0
    while i < len(first.features) and j < len(second.features):
        left, right = first.features[i], second.features[j]
        out.features[length] = np.minimum(left, right)
        out.counts[length] = first.counts[i] * (left <= right) + second.counts[j] * (right <= left)
        i += left <= right
        j += right <= left
        length += 1
    remainder, start = (first, i) if i < len(first.features) else (second, j)
    for index in range(start, len(remainder.features)):
        out.features[length] = remainder.features[index]
        out.counts[length] = remainder.counts[index]
        length += 1
    return length
