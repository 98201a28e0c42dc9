"""The skeleton hash of `congener.skeletons`, for a batch of graphs or for one SMILES."""

import numpy as np
from numpy.typing import NDArray

from congener.graph_index.adjacency import Array
from congener.graphs import ELEMENT, NEEDS_RDKIT, Graphs, unpack_atom_types
from congener.runtime.jit import compile_inline, compile_kernel, create_readonly_views, to_int64
from congener.skeletons import IS_SKELETON_ELEMENT, ROUND_COUNT, refine_label

_refine_label = compile_inline(refine_label)

# Atomic numbers by ASCII code. The second letters are those of Cl, Br and Si.
_ELEMENT_BY_FIRST_LETTER, _ELEMENT_BY_SECOND_LETTER = np.zeros((2, 256), np.uint8)
_ELEMENT_BY_FIRST_LETTER[list(b"BCcNnOoFPSsI")] = 5, 6, 6, 7, 7, 8, 8, 9, 15, 16, 16, 53
_ELEMENT_BY_SECOND_LETTER[list(b"lri")] = 17, 35, 14


def compute_skeleton_hashes(graphs: Graphs) -> NDArray[np.uint64]:
    """Return the hash of each compound's first graph, of shape (compound_count,).

    A compound that is flagged NEEDS_RDKIT has no graph, and its entry is 0: the caller replaces
    that with `CompoundIdentity.skeleton_hash`.
    """
    hashes = np.empty(graphs.compound_count, np.uint64)
    elements = unpack_atom_types(graphs.atom_types)[ELEMENT].astype(np.uint64)
    max_atom_count = int(graphs.parent_atom_counts.max(initial=0))
    max_bond_count = int(np.diff(graphs.bond_offsets).max(initial=0))
    _hash_skeletons(
        Graphs(*create_readonly_views(graphs)),
        elements,
        IS_SKELETON_ELEMENT,
        np.empty((2, max_atom_count), np.uint64),
        np.empty((2, max_bond_count), np.uint32),
        hashes,
    )
    hashes[graphs.flags & NEEDS_RDKIT != 0] = 0
    return hashes


def hash_fast_path_smiles(smiles: str) -> int:
    """Return the hash of `smiles`, which has no ring label of the form `%(100)`.

    `smiles` must have the fast-path syntax of `parse_molecule`: one fragment of skeleton elements.
    If it is invalid, the hash is arbitrary. Reading the graph from RDKit costs a sixth of a search.
    """
    return _hash_smiles(smiles.encode())


@compile_inline
def _collect_bonds(bonds: Array, elements: Array, is_skeleton_element: Array, ends: Array) -> int:
    """Write the two atoms of each bond of the skeleton to `ends`, and return the bond count."""
    atom, bond_count = -1, 0
    for bond in bonds:
        atom += to_int64(bond) >> 15
        if atom == len(elements):
            break
        neighbor = atom - (to_int64(bond) >> 4 & 2047)
        ends[0, bond_count], ends[1, bond_count] = atom, neighbor
        bond_count += (
            (neighbor != atom)
            & is_skeleton_element[elements[atom]]
            & is_skeleton_element[elements[neighbor]]
        )
    return bond_count


@compile_inline
def _sum_distinct_labels(labels: Array, neighbor_sums: Array) -> int:
    """Sum the distinct labels of the atoms with a neighbor, which is what a nonzero sum means."""
    total = np.uint64(0)
    for atom in range(len(labels)):
        is_skipped = neighbor_sums[atom] == 0
        for previous in range(atom):
            is_skipped |= labels[previous] == labels[atom]
        if not is_skipped:
            total += labels[atom]
    return total  # type: ignore[return-value]


@compile_inline
def _hash_skeleton(labels: Array, neighbor_sums: Array, ends: Array, bond_count: int) -> int:
    """Return the hash of one skeleton. `labels` starts as atomic numbers, and is overwritten."""
    if not bond_count:
        max_label = np.uint64(0)
        for atom in range(len(labels)):
            max_label = max(max_label, labels[atom])
        return max_label  # type: ignore[return-value]
    for _ in range(ROUND_COUNT):
        neighbor_sums[:] = 0
        for bond in range(bond_count):
            neighbor_sums[ends[0, bond]] += labels[ends[1, bond]]
            neighbor_sums[ends[1, bond]] += labels[ends[0, bond]]
        for atom in range(len(labels)):
            labels[atom] = _refine_label(labels[atom], neighbor_sums[atom])
    return _sum_distinct_labels(labels, neighbor_sums)


@compile_kernel
def _hash_skeletons(
    graphs: Graphs,
    elements: Array,
    is_skeleton_element: Array,
    buffers: Array,
    ends: Array,
    hashes: Array,
) -> None:
    for row in range(len(hashes)):
        atom_count = graphs.parent_atom_counts[row]
        labels = buffers[0, :atom_count]
        for atom in range(atom_count):
            labels[atom] = elements[graphs.atoms[graphs.atom_offsets[row] + atom]]
        bonds = graphs.bonds[graphs.bond_offsets[row] : graphs.bond_offsets[row + 1]]
        bond_count = _collect_bonds(bonds, labels, is_skeleton_element, ends)
        hashes[row] = _hash_skeleton(labels, buffers[1, :atom_count], ends, bond_count)


@compile_kernel
def _hash_smiles(smiles: bytes) -> int:
    buffers = np.empty((2, len(smiles)), np.uint64)
    ends = np.empty((2, len(smiles)), np.uint32)
    branch_atoms = np.empty(len(smiles), np.int64)
    ring_atoms = np.full(100, -1)  # by ring label
    atom = -1
    atom_count = bond_count = depth = ring_label = missing_digit_count = 0
    for character in smiles:
        neighbor = -1
        if _ELEMENT_BY_FIRST_LETTER[character]:
            buffers[0, atom_count] = _ELEMENT_BY_FIRST_LETTER[character]
            neighbor, atom, atom_count = atom, atom_count, atom_count + 1
        elif _ELEMENT_BY_SECOND_LETTER[character]:
            buffers[0, atom] = _ELEMENT_BY_SECOND_LETTER[character]
        elif character == ord("("):
            branch_atoms[depth], depth = atom, depth + 1
        elif character == ord(")") and depth:
            atom, depth = branch_atoms[depth - 1], depth - 1
        elif character == ord("%"):
            missing_digit_count = 2
        elif ord("0") <= character <= ord("9"):
            ring_label = 10 * ring_label + character - ord("0")
            missing_digit_count = max(0, missing_digit_count - 1)
            if not missing_digit_count:
                neighbor = ring_atoms[ring_label]
                ring_atoms[ring_label], ring_label = atom if neighbor < 0 else -1, 0
        if neighbor >= 0:
            ends[0, bond_count], ends[1, bond_count] = atom, neighbor
            bond_count += 1
    return _hash_skeleton(buffers[0, :atom_count], buffers[1, :atom_count], ends, bond_count)
