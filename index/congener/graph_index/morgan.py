"""RDKit's unfolded Morgan count fingerprint, computed from decoded graphs.

A load already has the graphs, and the kernel takes a tenth of the time of RDKit's generator. It
supports compounds of up to MAX_MORGAN_KERNEL_BONDS bonds without isotopes or dative bonds.
"""

import numpy as np

from congener import graphs
from congener.fingerprints import MAX_MORGAN_KERNEL_BONDS, Fingerprints
from congener.graph_index.adjacency import EDGE_STRIDE, Array, add_bond
from congener.graphs import Graphs
from congener.runtime.jit import (
    compile_inline,
    compile_kernel,
    create_readonly_view,
    create_readonly_views,
    to_int64,
)

_MAX_ATOMS = MAX_MORGAN_KERNEL_BONDS + 1
_BOND_TYPES = np.repeat([1, 12, 2, 2, 2, 3, 4, 17], 2)  # RDKit's BondType, by bond code
_UINT32_MASK = 0xFFFFFFFF
# An environment is an atom's feature id, and the set of bonds that it covers in two 64-bit words.
_FEATURE, _LOW_BONDS, _HIGH_BONDS = range(3)


def fill_morgan_fingerprints(known: Fingerprints, batch: Graphs, radius: int) -> Fingerprints:
    """Return `known`, with each empty fingerprint replaced by that of the parent in `batch`."""
    capacity = len(known.features) + (radius + 1) * len(batch.atoms)
    output = Fingerprints(
        np.zeros(len(known.offsets), np.int64),
        np.empty(capacity, np.uint64),
        np.empty(capacity, np.uint32),
    )
    _fill_fingerprints(
        Fingerprints(*create_readonly_views(known)),
        Graphs(*create_readonly_views(batch)),
        create_readonly_view(graphs.unpack_atom_types(batch.atom_types)),
        radius,
        output,
    )
    offsets, features, counts = output
    return Fingerprints(offsets, features[: offsets[-1]].copy(), counts[: offsets[-1]].copy())


@compile_inline
def _combine_hash(seed: int, value: int) -> int:
    """RDKit's 32-bit `hash_combine`."""
    return (seed ^ value + 0x9E3779B9 + (seed << 6) + (seed >> 2)) & _UINT32_MASK


@compile_inline
def _hash_atom_type(features: Array, type_id: int) -> int:
    seed = 0
    for feature in graphs.ELEMENT, graphs.TOTAL_DEGREE, graphs.HYDROGENS, graphs.CHARGE:
        seed = _combine_hash(seed, to_int64(features[feature, type_id]))
    seed = _combine_hash(seed, 0)  # the isotope's mass difference
    return _combine_hash(seed, 1) if features[graphs.RING_COUNT, type_id] else seed


@compile_inline
def _read_bonds(bonds: Array, atom_count: int, edges: Array, degrees: Array) -> None:
    """Fill `edges` with neighbor << 4 | bond code, plus the bond's index << 16."""
    atom, bond_index = -1, 0
    for index in range(len(bonds)):
        bond = to_int64(bonds[index])
        atom += bond >> 15
        if atom == atom_count:
            break
        degrees[atom] *= 1 - (bond >> 15)
        distance = bond >> 4 & 2047
        if distance:
            add_bond(edges, degrees, atom, atom - distance, bond & 15 | bond_index << 16)
            bond_index += 1


@compile_inline
def _extend_environment(
    layer: int, atom: int, edges: Array, degree: int, previous: Array, current: Array, keys: Array
) -> None:
    """Set `current[atom]` to the environment that is one bond wider than `previous[atom]`."""
    low_bonds = high_bonds = 0
    for slot in range(degree):
        edge = edges[atom * EDGE_STRIDE + slot]
        neighbor, bond_index = edge >> 4 & 4095, edge >> 16
        low_bonds |= previous[neighbor, _LOW_BONDS] | (bond_index < 64) << (bond_index & 63)
        high_bonds |= previous[neighbor, _HIGH_BONDS] | (bond_index >= 64) << (bond_index & 63)
        key, index = _BOND_TYPES[edge & 15] << 32 | previous[neighbor, _FEATURE], slot
        while index and keys[index - 1] > key:
            keys[index] = keys[index - 1]
            index -= 1
        keys[index] = key
    seed = _combine_hash(layer, previous[atom, _FEATURE])
    for slot in range(degree):
        pair_hash = _combine_hash(_combine_hash(0, keys[slot] >> 32), keys[slot] & _UINT32_MASK)
        seed = _combine_hash(seed, pair_hash)
    current[atom, _FEATURE] = seed
    current[atom, _LOW_BONDS] = low_bonds | previous[atom, _LOW_BONDS]
    current[atom, _HIGH_BONDS] = high_bonds | previous[atom, _HIGH_BONDS]


@compile_inline
def _find_slot(table: Array, stamp: int, first: int, second: int) -> int:
    """Return the slot for a key. Rows of `table` are (stamp, first, second, value)."""
    slot = ((first ^ first >> 31) + second) * 0x5851F42D4C957F2D >> 40 & len(table) - 1
    while table[slot, 0] == stamp and (table[slot, 1] != first or table[slot, 2] != second):
        slot = slot + 1 & len(table) - 1
    if table[slot, 0] != stamp:
        table[slot, 0], table[slot, 1], table[slot, 2], table[slot, 3] = stamp, first, second, -1
    return slot


@compile_inline
def _count_feature(feature: int, row: int, table: Array, output: Fingerprints) -> None:
    slot = _find_slot(table, row, feature, 0)
    if table[slot, 3] < 0:
        table[slot, 3] = entry = output.offsets[row + 1]
        output.features[entry], output.counts[entry] = feature, 0
        output.offsets[row + 1] += 1
    output.counts[table[slot, 3]] += 1


@compile_kernel
def _fill_fingerprints(
    known: Fingerprints, batch: Graphs, features: Array, radius: int, output: Fingerprints
) -> None:
    edges, degrees = np.empty(_MAX_ATOMS * EDGE_STRIDE, np.int64), np.empty(_MAX_ATOMS, np.int64)
    environments = np.empty((radius + 1, _MAX_ATOMS, 3), np.int64)
    keys, is_active = np.empty(EDGE_STRIDE, np.int64), np.empty(_MAX_ATOMS, np.bool_)
    table_size = 256
    while table_size <= (radius + 1) * _MAX_ATOMS:
        table_size *= 2
    feature_table, bond_set_table = np.full((table_size, 4), -1), np.full((table_size, 4), -1)
    for row in range(len(batch.flags)):
        output.offsets[row + 1] = output.offsets[row]
        for entry in range(known.offsets[row], known.offsets[row + 1]):
            output.features[output.offsets[row + 1]] = known.features[entry]
            output.counts[output.offsets[row + 1]] = known.counts[entry]
            output.offsets[row + 1] += 1
        atom_count = to_int64(batch.parent_atom_counts[row])
        if known.offsets[row] < known.offsets[row + 1] or atom_count > _MAX_ATOMS:
            continue
        bonds = batch.bonds[batch.bond_offsets[row] : batch.bond_offsets[row + 1]]
        _read_bonds(bonds, atom_count, edges, degrees)
        for atom in range(atom_count):
            feature = _hash_atom_type(features, batch.atoms[batch.atom_offsets[row] + atom])
            environments[0, atom, _FEATURE] = feature
            environments[0, atom, _LOW_BONDS] = environments[0, atom, _HIGH_BONDS] = 0
            is_active[atom] = degrees[atom] > 0
            _count_feature(feature, row, feature_table, output)
        for layer in range(radius):
            previous, current = environments[layer], environments[layer + 1]
            # Of the environments with one bond set, only the first by (layer, feature, atom)
            # counts. The atoms of the others are not extended further.
            for atom in range(atom_count):
                if not is_active[atom]:
                    current[atom, _FEATURE] = 0
                    current[atom, _LOW_BONDS] = previous[atom, _LOW_BONDS]
                    current[atom, _HIGH_BONDS] = previous[atom, _HIGH_BONDS]
                    continue
                _extend_environment(layer, atom, edges, degrees[atom], previous, current, keys)
                slot = _find_slot(
                    bond_set_table, row, current[atom, _LOW_BONDS], current[atom, _HIGH_BONDS]
                )
                rank = layer << 48 | current[atom, _FEATURE] << 16 | atom
                best_rank = bond_set_table[slot, 3]
                if best_rank >= 0:
                    is_active[max(rank, best_rank) & 0xFFFF] = False
                    rank = min(rank, best_rank)
                bond_set_table[slot, 3] = rank
            for atom in range(atom_count):
                if is_active[atom]:
                    _count_feature(current[atom, _FEATURE], row, feature_table, output)
