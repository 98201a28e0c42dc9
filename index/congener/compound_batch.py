"""The data that a segment indexes for each compound: fingerprint, graph, properties and hash."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import FingerprintBatchBuilder, Fingerprints
from congener.graphs import Graphs

INDEXED_PROPERTIES = (
    "mw",
    "tpsa",
    "hbd",
    "hba",
    "rotatable_bonds",
    "heavy_atoms",
    "rings",
    "aromatic_rings",
    "charge",
    "fraction_csp3",
)
"""The descriptors that are cheap enough to compute during a load."""

_NO_PROPERTIES = np.empty((0, len(INDEXED_PROPERTIES)))
_NO_HASHES = np.empty(0, np.uint32)
_NO_ROWS = np.empty(0, np.int64)


class CompoundBatch(NamedTuple):
    """Consecutive compounds. In a counts library, only `fingerprints` has rows."""

    fingerprints: Fingerprints
    graphs: Graphs = Graphs.concatenate([])
    properties: NDArray[np.float64] = _NO_PROPERTIES  # (compound_count, len(INDEXED_PROPERTIES))
    skeleton_hashes: NDArray[np.uint32] = _NO_HASHES  # the low 32 bits

    @staticmethod
    def concatenate(parts: Iterable["CompoundBatch"]) -> "CompoundBatch":
        """Return the compounds of all `parts`, in order."""
        return IndexedRows.concatenate(IndexedRows(part, _NO_ROWS) for part in parts).compounds

    def select_rows(self, indices: NDArray[np.integer]) -> Self:
        """Return the compounds at `indices`, in that order."""
        fingerprints = self.fingerprints.select_rows(indices)
        if not self.graphs.compound_count:
            return type(self)(fingerprints)
        graphs, hashes = self.graphs.select_rows(indices), self.skeleton_hashes[indices]
        return type(self)(fingerprints, graphs, self.properties[indices], hashes)

    @property
    def byte_count(self) -> int:
        """The total size of the arrays."""
        arrays = *self.fingerprints, *self.graphs, self.properties, self.skeleton_hashes
        return sum(array.nbytes for array in arrays)


class IndexedRows(NamedTuple):
    """The input of a segment: compounds with their row numbers, in ascending row order."""

    compounds: CompoundBatch
    rows: NDArray[np.int64]  # (compound_count,)
    # Those of `rows` that could not be parsed: empty fingerprints and graphs, NaN properties.
    unreadable_rows: NDArray[np.int64] = _NO_ROWS

    @staticmethod
    def concatenate(parts: Iterable["IndexedRows"]) -> "IndexedRows":
        """Return the rows of all `parts`, in order."""
        builder = IndexedRowsBuilder()
        for part in parts:
            builder.add_rows(part)
        return builder.build_batch()


class IndexedRowsBuilder:
    """Concatenates `IndexedRows` without a second copy of the fingerprints, the largest arrays."""

    def __init__(self) -> None:
        self._fingerprints = FingerprintBatchBuilder()
        self._graphs: list[Graphs] = []
        self._properties, self._skeleton_hashes = [_NO_PROPERTIES], [_NO_HASHES]
        self._rows, self._unreadable_rows = [_NO_ROWS], [_NO_ROWS]

    def add_rows(self, part: IndexedRows) -> None:
        """Append `part`."""
        self._fingerprints.extend(part.compounds.fingerprints)
        self._graphs.append(part.compounds.graphs)
        self._properties.append(part.compounds.properties)
        self._skeleton_hashes.append(part.compounds.skeleton_hashes)
        self._rows.append(part.rows)
        self._unreadable_rows.append(part.unreadable_rows)

    def build_batch(self) -> IndexedRows:
        """Return all rows. None can be added afterwards."""
        compounds = CompoundBatch(
            self._fingerprints.build_batch(),
            Graphs.concatenate(self._graphs),
            np.concatenate(self._properties),
            np.concatenate(self._skeleton_hashes),
        )
        return IndexedRows(
            compounds, np.concatenate(self._rows), np.concatenate(self._unreadable_rows)
        )
