"""Count fingerprints as arrays: the output of chemistry, and the input of sketching and search."""

from array import array
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Counts = Mapping[int, int]
"""One fingerprint: each feature, in [0, 2**64), with its positive count."""

MAX_MORGAN_KERNEL_BONDS = 128
"""The largest compound whose fingerprint `graph_index.morgan` computes."""


class Fingerprints(NamedTuple):
    """Count fingerprints in compressed sparse row (CSR) format."""

    offsets: NDArray[np.int64]  # (compound_count + 1,), starting at 0
    features: NDArray[np.uint64]  # (entry_count,): unique within a row, in any order
    counts: NDArray[np.uint32]  # (entry_count,): positive

    @staticmethod
    def from_counts(fingerprints: Iterable[Counts]) -> "Fingerprints":
        """Convert `{feature: count}` mappings to CSR format."""
        builder = FingerprintBatchBuilder()
        for counts in fingerprints:
            builder.append(counts)
        return builder.build_batch()

    @staticmethod
    def concatenate(batches: Iterable["Fingerprints"]) -> "Fingerprints":
        """Return the rows of all `batches`, in order."""
        builder = FingerprintBatchBuilder()
        for batch in batches:
            builder.extend(batch)
        return builder.build_batch()

    @property
    def compound_count(self) -> int:
        """The number of fingerprints."""
        return len(self.offsets) - 1

    def compute_sizes(self) -> NDArray[np.uint32]:
        """Return the sum of each row's counts, of shape (compound_count,)."""
        sizes = np.zeros(self.compound_count, np.uint32)
        nonempty_rows = np.flatnonzero(np.diff(self.offsets))
        sizes[nonempty_rows] = np.add.reduceat(
            self.counts, self.offsets[nonempty_rows], dtype=np.uint32
        )
        return sizes

    def select_rows(self, indices: NDArray[np.integer]) -> Self:
        """Return the rows at `indices`, in that order."""
        starts = self.offsets[indices]
        lengths = self.offsets[indices + 1] - starts
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        entries = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return type(self)(offsets, self.features[entries], self.counts[entries])

    def fold_to_bits(self, bit_count: int) -> Self:
        """Return the rows with each feature modulo `bit_count`, and every count 1."""
        rows = np.repeat(np.arange(self.compound_count), np.diff(self.offsets))
        keys = np.unique(rows * bit_count + (self.features % bit_count).astype(np.int64))
        offsets = np.searchsorted(keys, np.arange(len(self.offsets)) * bit_count)
        bits = (keys % bit_count).astype(np.uint64)
        return type(self)(offsets, bits, np.ones(len(bits), np.uint32))


class FingerprintBatchBuilder:
    """Accumulates fingerprints in growable arrays, without a second copy in memory."""

    def __init__(self) -> None:
        self._offsets, self._features, self._counts = array("q", [0]), array("Q"), array("I")

    def append(self, counts: Counts) -> None:
        """Add one fingerprint."""
        self._features.fromlist(list(counts))
        self._counts.fromlist(list(counts.values()))
        self._offsets.append(len(self._features))

    def extend(self, batch: Fingerprints) -> None:
        """Add all rows of `batch`."""
        self._offsets.frombytes((batch.offsets[1:] + len(self._features)).view(np.uint8).data)
        self._features.frombytes(batch.features.view(np.uint8).data)
        self._counts.frombytes(batch.counts.view(np.uint8).data)

    def build_batch(self) -> Fingerprints:
        """Return a view of the accumulated rows. The builder cannot grow while the view exists."""
        return Fingerprints(
            np.frombuffer(self._offsets, np.int64),
            np.frombuffer(self._features, np.uint64),
            np.frombuffer(self._counts, np.uint32),
        )
