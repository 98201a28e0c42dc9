"""Molecular graphs and query graphs as arrays: what chemistry passes to the graph index."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from congener.errors import LimitError

# Atom features. HYDROGENS is SMARTS `H`, which counts hydrogen atoms of the graph too, and
# IMPLICIT_HYDROGENS is `h`. PARITY is 0, or 1 (clockwise) or 2 for neighbors in index order.
ELEMENT, AROMATIC, CHARGE, ISOTOPE, RADICALS, PARITY, DEGREE, VALENCE = range(8)
HYDROGENS, IMPLICIT_HYDROGENS, RING_COUNT, MIN_RING_SIZE, RING_BONDS = range(8, 13)
STORED_FEATURE_COUNT = 13
TOTAL_DEGREE, UNSATURATION = 13, 14  # derived from the stored features
FEATURE_BITS = (7, 1, 5, 9, 3, 2, 4, 5, 4, 4, 7, 9, 4)  # widths in a 64-bit atom type
CHARGE_BIAS = 16
MAX_RING_COUNT = 127  # RING_COUNT saturates: an atom of a cyclodextrin is in hundreds of rings
MAX_TYPE_COUNT = 1 << 16

# A bond code is 2 * kind + is_in_ring. CIS and TRANS are double bonds, and refer to the
# lowest-indexed other neighbor of each of their atoms.
SINGLE_BOND, AROMATIC_BOND, DOUBLE_BOND, CIS_BOND, TRANS_BOND = range(5)
TRIPLE_BOND, QUADRUPLE_BOND, DATIVE_BOND = range(5, 8)
BOND_CODE_COUNT = 16
RING_BOND_CODES = 0xAAAA  # as a bit mask

# Compound flags.
NEEDS_RDKIT = 1  # the arrays cannot express the compound, so it has no atoms here
UNRESOLVED_STEREO = 2  # it has stereo groups, or stereo marks that RDKit has not validated

FORMAT_PROBE_SMILES = "[13CH2:200]/C=C\\[C@H]([O-])c1cc[nH]c1*"


class PickledMolecules(NamedTuple):
    """RDKit pickles of many compounds, which `graph_index.decode_graphs` converts to `Graphs`."""

    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]  # (2 * compound_count + 1,): parent, loaded form; empty if absent
    is_stereo_perceived: NDArray[np.bool_]  # (compound_count,)
    format_probe: bytes  # the pickle of FORMAT_PROBE_SMILES, by the same RDKit


class Graphs(NamedTuple):
    """Molecular graphs of many compounds, in CSR format.

    A compound's atoms are those of its parent, then those of its loaded form if that differs.
    A compound with no atoms and no flags matches nothing.

    Bonds are ordered by their higher atom. Bit 15 of a bond advances to the next such atom,
    bits 4 to 14 are the distance to the lower atom (0 for no bond), and bits 0 to 3 the code.
    """

    atom_types: NDArray[np.uint64]  # (type_count,), packed features
    atom_offsets: NDArray[np.uint32]  # (compound_count + 1,)
    atoms: NDArray[np.uint16]  # indices into atom_types
    bond_offsets: NDArray[np.uint32]  # (compound_count + 1,)
    bonds: NDArray[np.uint16]
    parent_atom_counts: NDArray[np.uint16]  # (compound_count,)
    flags: NDArray[np.uint8]  # (compound_count,)

    @property
    def compound_count(self) -> int:
        """The number of compounds."""
        return len(self.flags)

    @classmethod
    def concatenate(cls, batches: Iterable["Graphs"]) -> Self:
        """Return the compounds of all `batches`, in order."""
        batches = list(batches)
        if len(batches) == 1:
            return cls(*batches[0])
        atom_types = np.unique(
            _concatenate_arrays([batch.atom_types for batch in batches], np.uint64)
        )
        atom_types = atom_types[:MAX_TYPE_COUNT]
        batches = [batch._convert_atom_types(atom_types) for batch in batches]
        return cls(
            atom_types,
            _join_offsets([batch.atom_offsets for batch in batches]),
            _concatenate_arrays([batch.atoms for batch in batches], np.uint16),
            _join_offsets([batch.bond_offsets for batch in batches]),
            _concatenate_arrays([batch.bonds for batch in batches], np.uint16),
            _concatenate_arrays([batch.parent_atom_counts for batch in batches], np.uint16),
            _concatenate_arrays([batch.flags for batch in batches], np.uint8),
        )

    def select_rows(self, positions: NDArray[np.integer]) -> Self:
        """Return the compounds at `positions`, in that order."""
        return type(self)(
            self.atom_types.copy(),
            *_select_ranges(self.atom_offsets, self.atoms, positions),
            *_select_ranges(self.bond_offsets, self.bonds, positions),
            self.parent_atom_counts[positions],
            self.flags[positions],
        )

    def _convert_atom_types(self, atom_types: NDArray[np.uint64]) -> Self:
        """Refer to the sorted `atom_types`, and flag each compound with a type beyond them."""
        type_ids = np.searchsorted(atom_types, self.atom_types)
        is_missing = type_ids == len(atom_types)
        flags = self.flags.copy()
        if is_missing.any():
            missing_atoms = np.flatnonzero(is_missing[self.atoms])
            flags[np.searchsorted(self.atom_offsets, missing_atoms, "right") - 1] |= NEEDS_RDKIT
        atoms = np.where(is_missing, 0, type_ids).astype(np.uint16)[self.atoms]
        return self._replace(atom_types=atom_types, atoms=atoms, flags=flags)


def unpack_atom_types(atom_types: NDArray[np.uint64]) -> NDArray[np.int16]:
    """Return the stored and the derived features, of shape (feature_count, type_count)."""
    widths = np.array(FEATURE_BITS, np.uint64)[:, None]
    shifts = np.cumsum(widths, axis=0) - widths
    features = (atom_types >> shifts & (1 << widths) - 1).astype(np.int16)
    features[CHARGE] -= CHARGE_BIAS
    total_degrees = features[DEGREE] + features[IMPLICIT_HYDROGENS]
    return np.vstack([features, total_degrees, features[VALENCE] - total_degrees])


# Tests 0 and 1 end an atom's decision diagram. A test of RECURSION asks whether the subgraph
# `low` matches with its first atom at the atom.
REJECT, ACCEPT = 0, 1
RECURSION = -1
MAX_RECURSION_DEPTH = 32

# Subgraph flags.
RELAXED = 1  # a condition was dropped, so that a match needs verification
HAS_STEREO = 2

TETRAHEDRAL_CONSTRAINT, DOUBLE_BOND_CONSTRAINT = 0, 1


class CompiledQuery(NamedTuple):
    """Alternative query graphs and their recursive subgraphs, independent of any index.

    A test or a subgraph refers only to earlier ones. Atom indices count over all subgraphs.
    """

    tests: NDArray[np.int32]  # (test_count, 5): feature, low, high, next if true, next if false
    subgraph_offsets: NDArray[np.int32]  # (subgraph_count + 1, 3): atoms, bonds, stereo
    subgraph_flags: NDArray[np.int32]  # (subgraph_count,)
    atoms: NDArray[np.int32]  # (atom_count,): the first test of each
    bonds: NDArray[np.int32]  # (bond_count, 3): two atoms, and a bit mask of bond codes
    # (constraint_count, 7): TETRAHEDRAL_CONSTRAINT, parity, center, four neighbors (or three and
    # -1); or DOUBLE_BOND_CONSTRAINT, CIS_BOND or TRANS_BOND, two atoms, a neighbor of each, -1.
    stereo: NDArray[np.int32]
    alternatives: NDArray[np.int32]  # (alternative_count, 2): subgraph, may match the loaded form
    requirements: NDArray[np.int32]  # (count, 2): an alternative, and a subgraph that it implies


def _concatenate_arrays(arrays: list[NDArray[np.generic]], dtype: type[np.generic]) -> NDArray[Any]:
    return np.concatenate([np.empty(0, dtype), *arrays])


def _join_offsets(offset_arrays: list[NDArray[np.uint32]]) -> NDArray[np.uint32]:
    return _compute_offsets(_concatenate_arrays(list(map(np.diff, offset_arrays)), np.uint32))


def _compute_offsets(lengths: NDArray[np.uint32]) -> NDArray[np.uint32]:
    total, max_total = int(lengths.sum(dtype=np.int64)), np.iinfo(np.uint32).max
    if total > max_total:
        raise LimitError(f"{total:,} atoms or bonds exceed the {max_total:,} of one graph batch")
    offsets = np.zeros(len(lengths) + 1, np.uint32)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def _select_ranges(
    offsets: NDArray[np.uint32], values: NDArray[np.uint16], positions: NDArray[np.integer]
) -> tuple[NDArray[np.uint32], NDArray[np.uint16]]:
    starts = offsets[positions]
    lengths = offsets[positions + 1] - starts
    new_offsets = _compute_offsets(lengths)
    # Unsigned wraparound in the difference cancels in the sum.
    entries = np.repeat(starts - new_offsets[:-1], lengths)
    entries += np.arange(new_offsets[-1], dtype=np.uint32)
    return new_offsets, values[entries]
