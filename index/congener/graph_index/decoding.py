"""Conversion of RDKit pickles (format 16) to `Graphs`.

A pickle holds a header, the atoms, the bonds and the rings. One that has anything else before
the end of its rings, or a value that an atom type cannot hold, is flagged NEEDS_RDKIT.
"""

import logging
from functools import cache

import numpy as np

from congener import graphs
from congener.graph_index.adjacency import (
    EDGE_STRIDE,
    MAX_DEGREE,
    Array,
    add_bond,
    find_edge,
    find_reference_neighbor,
)
from congener.graphs import Graphs, PickledMolecules
from congener.runtime.jit import compile_inline, compile_kernel, create_readonly_view, to_int64

_log = logging.getLogger(__name__)

MAX_GRAPH_ATOMS = 2048  # a stored bond has 11 bits for the distance between its atoms

_ATOM_COUNT_OFFSET, _ATOMS_OFFSET = 20, 29
_ATOMS_TAG, _BONDS_TAG, _RINGS_TAG, _END_TAG = 0x01, 0x0B, 0x42, 0x16
_MIN_ATOM_BYTES, _MIN_BOND_BYTES = 6, 3
_IS_AROMATIC, _NO_IMPLICIT_HYDROGENS, _HAS_ATOM_MAP, _HAS_DUMMY_LABEL = 0x40, 0x20, 0x08, 0x04
_UNSUPPORTED_ATOM_FLAGS = 0x93
_HAS_BOND_TYPE, _HAS_DIRECTION, _HAS_BOND_STEREO = 0x08, 0x04, 0x02
_UNSUPPORTED_BOND_FLAGS = 0x91
_STEREO_ANY, _STEREO_Z, _STEREO_CIS, _STEREO_TRANS = 1, 2, 4, 5

_BOND_KINDS = np.full(256, -1, np.int8)  # by RDKit's BondType
_BOND_KINDS[[1, 2, 3, 4, 12, 17]] = (
    graphs.SINGLE_BOND,
    graphs.DOUBLE_BOND,
    graphs.TRIPLE_BOND,
    graphs.QUADRUPLE_BOND,
    graphs.AROMATIC_BOND,
    graphs.DATIVE_BOND,
)
_FEATURE_BITS = np.array(graphs.FEATURE_BITS)

# Slots of the decoder's state array.
_OFFSET, _INDEX_BYTES, _HAS_STEREO_MARKS, _HAS_UNSUPPORTED_STEREO = range(4)
_STEREO_BOND_COUNT, _TYPE_COUNT, _ATOM_COUNT, _BOND_COUNT = range(4, 8)

_EXPECTED_PROBE_FEATURES = [  # one row for each stored feature, one column for each atom
    [6, 6, 6, 6, 8, 6, 6, 6, 7, 6, 0],
    [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0],
    [0, 0, 0, 0, -1, 0, 0, 0, 0, 0, 0],
    [13, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
    [0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0],
    [1, 2, 2, 3, 1, 3, 2, 2, 2, 3, 1],
    [3, 4, 4, 4, 1, 4, 4, 4, 3, 4, 1],
    [2, 1, 1, 1, 0, 0, 1, 1, 1, 0, 0],
    [2, 1, 1, 1, 0, 0, 1, 1, 1, 0, 0],
    [0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0],
    [0, 0, 0, 0, 0, 5, 5, 5, 5, 5, 0],
    [0, 0, 0, 0, 0, 2, 2, 2, 2, 2, 0],
]
_EXPECTED_PROBE_BONDS = [
    0x8000,
    0x8010,
    0x8016,
    0x8010,
    0x8010,
    0x8020,
    *[0x8013] * 4,
    0x43,
    0x8010,
]


def decode_graphs(molecules: PickledMolecules) -> Graphs:
    """Return the graphs of `molecules`. If their format is unknown, flag each NEEDS_RDKIT."""
    data, offsets, is_stereo_perceived, format_probe = molecules
    if not _is_format_supported(format_probe):
        data = np.zeros_like(data)  # no pickle is valid, and an absent molecule stays absent
    return _decode_batch(data, offsets, is_stereo_perceived)


@cache
def _is_format_supported(probe: bytes) -> bool:
    offsets = np.array([0, len(probe), len(probe)])
    decoded = _decode_batch(np.frombuffer(probe, np.uint8), offsets, np.ones(1, np.bool_))
    features = graphs.unpack_atom_types(decoded.atom_types[decoded.atoms])
    if (
        decoded.flags[0]
        or features[: graphs.STORED_FEATURE_COUNT].tolist() != _EXPECTED_PROBE_FEATURES
        or decoded.bonds.tolist() != _EXPECTED_PROBE_BONDS
    ):
        version = ".".join(str(number) for number in probe[8:20:4])
        _log.warning(
            "the installed RDKit writes molecules in pickle format %s, which this Congener cannot "
            "decode, so loads and substructure searches are slow; upgrade Congener",
            version,
        )
        return False
    return True


def _decode_batch(data: Array, offsets: Array, is_stereo_perceived: Array) -> Graphs:
    compound_count = len(is_stereo_perceived)
    max_type_count = min(graphs.MAX_TYPE_COUNT, len(data) // _MIN_ATOM_BYTES + 1)
    output = Graphs(
        np.empty(max_type_count, np.uint64),
        np.zeros(compound_count + 1, np.uint32),
        np.empty(len(data) // _MIN_ATOM_BYTES, np.uint16),
        np.zeros(compound_count + 1, np.uint32),
        np.empty(len(data) // _MIN_BOND_BYTES, np.uint16),
        np.zeros(compound_count, np.uint16),
        np.zeros(compound_count, np.uint8),
    )
    type_count = _decode_compounds(
        create_readonly_view(data),
        create_readonly_view(offsets),
        create_readonly_view(is_stereo_perceived),
        output,
        np.full(2 << max_type_count.bit_length(), -1, np.int32),
        np.zeros(8, np.int64),
        np.empty((MAX_GRAPH_ATOMS, graphs.STORED_FEATURE_COUNT), np.int64),
        np.empty(MAX_GRAPH_ATOMS * EDGE_STRIDE, np.int32),
        np.empty(MAX_GRAPH_ATOMS, np.int32),
        np.empty(MAX_GRAPH_ATOMS, np.int32),
        np.empty((MAX_GRAPH_ATOMS, 5), np.int64),
    )
    return output._replace(
        atom_types=output.atom_types[:type_count].copy(),
        atoms=output.atoms[: output.atom_offsets[-1]].copy(),
        bonds=output.bonds[: output.bond_offsets[-1]].copy(),
    )


@compile_inline
def _read_byte(data: Array, state: Array) -> int:
    """Read the next byte. Past the end of `data`, repeat the last one."""
    state[_OFFSET] += 1
    return to_int64(data[np.uint64(min(state[_OFFSET], len(data)) - 1)])


@compile_inline
def _read_integer(data: Array, state: Array, byte_count: int) -> int:
    value = 0
    for index in range(byte_count):
        value |= _read_byte(data, state) << 8 * index
    return value


@compile_inline
def _read_atom(data: Array, state: Array, features: Array, atom: int) -> bool:
    features[atom, graphs.ELEMENT] = _read_byte(data, state)
    flags = _read_byte(data, state)
    present = _read_integer(data, state, 4)  # one bit for each optional field below
    charge = _read_byte(data, state) if present & 2 else 0
    chiral_tag = _read_byte(data, state) if present & 4 else 0
    state[_OFFSET] += present >> 3 & 1  # hybridization
    explicit_hydrogens = _read_byte(data, state) if present & 16 else 0
    explicit_valence = _read_byte(data, state) if present & 32 else 0
    implicit_valence = _read_byte(data, state) if present & 64 else 0
    features[atom, graphs.RADICALS] = _read_byte(data, state) if present & 128 else 0
    features[atom, graphs.ISOTOPE] = _read_integer(data, state, 4) if present & 256 else 0
    if flags & _HAS_ATOM_MAP and _read_integer(data, state, 2) >> 15:
        state[_OFFSET] += 4  # a number above 127 follows the tag and a marker byte
    if flags & _HAS_DUMMY_LABEL:
        label_length = _read_integer(data, state, 5) >> 8
        state[_OFFSET] += label_length
    if flags & _NO_IMPLICIT_HYDROGENS:
        implicit_valence = 0
    state[_HAS_STEREO_MARKS] |= chiral_tag
    features[atom, graphs.AROMATIC] = flags & _IS_AROMATIC != 0
    features[atom, graphs.CHARGE] = (charge + graphs.CHARGE_BIAS) & 255
    features[atom, graphs.PARITY] = chiral_tag if chiral_tag <= 2 else 0
    features[atom, graphs.VALENCE] = explicit_valence + implicit_valence
    features[atom, graphs.IMPLICIT_HYDROGENS] = explicit_hydrogens + implicit_valence
    features[atom, graphs.RING_COUNT] = features[atom, graphs.MIN_RING_SIZE] = 0
    return not (flags & _UNSUPPORTED_ATOM_FLAGS or present & ~0x1FE)


@compile_inline
def _read_bond_stereo(data: Array, state: Array, begin: int, end: int, stereo_bonds: Array) -> None:
    stereo, reference_count = _read_byte(data, state), _read_byte(data, state)
    index = state[_STEREO_BOND_COUNT]
    if _STEREO_Z <= stereo <= _STEREO_TRANS and reference_count == 2 and index < len(stereo_bonds):
        stereo_bonds[index, 0], stereo_bonds[index, 1] = begin, end
        stereo_bonds[index, 2] = stereo != _STEREO_Z and stereo != _STEREO_CIS
        for column in range(3, 5):
            stereo_bonds[index, column] = _read_integer(data, state, state[_INDEX_BYTES])
        state[_STEREO_BOND_COUNT] += 1
    else:
        state[_OFFSET] += reference_count * state[_INDEX_BYTES]
        state[_HAS_UNSUPPORTED_STEREO] |= stereo != _STEREO_ANY


@compile_inline
def _read_bond(
    data: Array,
    state: Array,
    atom_count: int,
    features: Array,
    edges: Array,
    degrees: Array,
    stereo_bonds: Array,
) -> bool:
    begin = _read_integer(data, state, state[_INDEX_BYTES])
    end = _read_integer(data, state, state[_INDEX_BYTES])
    flags = _read_byte(data, state)
    kind = _BOND_KINDS[_read_byte(data, state) if flags & _HAS_BOND_TYPE else 1]
    state[_OFFSET] += flags & _HAS_DIRECTION != 0
    state[_HAS_STEREO_MARKS] |= flags & (_HAS_DIRECTION | _HAS_BOND_STEREO)
    if flags & _HAS_BOND_STEREO:
        _read_bond_stereo(data, state, begin, end, stereo_bonds)
    if flags & _UNSUPPORTED_BOND_FLAGS or kind < 0 or max(begin, end) >= atom_count:
        return False
    if begin == end or max(degrees[begin], degrees[end]) == MAX_DEGREE:
        return False
    add_bond(edges, degrees, begin, end, 2 * kind)
    # Queries infer the aromaticity of their atoms from their bonds, and the reverse.
    are_aromatic = features[begin, graphs.AROMATIC] & features[end, graphs.AROMATIC]
    return bool(kind != graphs.AROMATIC_BOND or are_aromatic)


@compile_inline
def _read_ring(
    data: Array, state: Array, atom_count: int, features: Array, edges: Array, degrees: Array
) -> bool:
    size = _read_integer(data, state, state[_INDEX_BYTES])
    first = previous = _read_integer(data, state, state[_INDEX_BYTES])
    if size < 3 or size > atom_count or first >= atom_count:
        return False
    for index in range(1, size + 1):
        atom = first if index == size else _read_integer(data, state, state[_INDEX_BYTES])
        edge = find_edge(edges, degrees, previous, atom)
        if edge < 0:
            return False
        edges[edge] |= 1
        edges[find_edge(edges, degrees, atom, previous)] |= 1
        if not features[atom, graphs.RING_COUNT] or size < features[atom, graphs.MIN_RING_SIZE]:
            features[atom, graphs.MIN_RING_SIZE] = size
        features[atom, graphs.RING_COUNT] += (
            features[atom, graphs.RING_COUNT] < graphs.MAX_RING_COUNT
        )
        previous = atom
    return True


@compile_inline
def _find_component(components: Array, atom: int) -> int:
    while components[atom] != atom:
        components[atom] = components[components[atom]]
        atom = to_int64(components[atom])
    return atom


@compile_inline
def _are_cycles_in_rings(atom_count: int, edges: Array, degrees: Array, components: Array) -> bool:
    """Whether each bond on a cycle without dative bonds is a ring bond, as queries assume."""
    for atom in range(atom_count):
        components[atom] = atom
    for is_in_ring in range(1, -1, -1):
        for atom in range(atom_count):
            for edge in range(atom * EDGE_STRIDE, atom * EDGE_STRIDE + degrees[atom]):
                neighbor, code = edges[edge] >> 4, edges[edge] & 15
                if neighbor < atom and code & 1 == is_in_ring and code >> 1 != graphs.DATIVE_BOND:
                    first = _find_component(components, atom)
                    second = _find_component(components, to_int64(neighbor))
                    if first == second and not is_in_ring:
                        return False
                    components[first] = second
    return True


@compile_inline
def _read_molecule(
    data: Array, state: Array, features: Array, edges: Array, degrees: Array, stereo_bonds: Array
) -> int:
    """Read the pickle that is `data`, and return its atom count, or -1 if it is unsupported."""
    state[_OFFSET], state[_STEREO_BOND_COUNT] = _ATOM_COUNT_OFFSET, 0
    atom_count, bond_count = _read_integer(data, state, 4), _read_integer(data, state, 4)
    state[_OFFSET], state[_INDEX_BYTES] = (
        _ATOMS_OFFSET,
        1 if max(atom_count, bond_count) <= 255 else 4,
    )
    is_valid = atom_count <= MAX_GRAPH_ATOMS and _read_byte(data, state) == _ATOMS_TAG
    for atom in range(atom_count if is_valid else 0):
        degrees[atom] = 0
        is_valid &= _read_atom(data, state, features, atom)
    is_valid &= _read_byte(data, state) == _BONDS_TAG
    while is_valid and bond_count:
        is_valid = _read_bond(data, state, atom_count, features, edges, degrees, stereo_bonds)
        bond_count -= 1
    is_valid &= _read_byte(data, state) == _RINGS_TAG
    ring_count = _read_integer(data, state, 4)
    while is_valid and ring_count:
        is_valid = state[_OFFSET] < len(data)
        is_valid &= _read_ring(data, state, atom_count, features, edges, degrees)
        ring_count -= 1
    # Stereo groups are among the optional sections that follow.
    state[_HAS_UNSUPPORTED_STEREO] |= _read_byte(data, state) != _END_TAG
    return atom_count if is_valid and state[_OFFSET] <= len(data) else -1


@compile_inline
def _apply_stereo_bonds(state: Array, edges: Array, degrees: Array, stereo_bonds: Array) -> None:
    for index in range(state[_STEREO_BOND_COUNT]):
        is_trans = stereo_bonds[index, 2]
        for side in range(2):
            atom, partner = stereo_bonds[index, side], stereo_bonds[index, 1 - side]
            reference = stereo_bonds[index, 3 + side]
            is_trans ^= reference != find_reference_neighbor(edges, degrees, atom, partner)
            if degrees[atom] > 3 or find_edge(edges, degrees, atom, reference) < 0:
                state[_HAS_UNSUPPORTED_STEREO] = 1
        for side in range(2):
            edge = find_edge(
                edges, degrees, stereo_bonds[index, side], stereo_bonds[index, 1 - side]
            )
            if edges[edge] >> 1 & 7 == graphs.DOUBLE_BOND:
                edges[edge] += 2 * (graphs.CIS_BOND + is_trans - graphs.DOUBLE_BOND)


@compile_inline
def _derive_features(state: Array, features: Array, edges: Array, degree: int, atom: int) -> None:
    """Fill in the features of `atom` that depend on its edges."""
    hydrogen_count, ring_bond_count = features[atom, graphs.IMPLICIT_HYDROGENS], 0
    first_edge = atom * EDGE_STRIDE
    for edge in range(first_edge, first_edge + degree):
        hydrogen_count += features[edges[edge] >> 4, graphs.ELEMENT] == 1
        ring_bond_count += edges[edge] & 1
    features[atom, graphs.DEGREE] = degree
    features[atom, graphs.HYDROGENS] = hydrogen_count
    features[atom, graphs.RING_BONDS] = ring_bond_count
    if features[atom, graphs.PARITY]:
        state[_HAS_UNSUPPORTED_STEREO] |= degree > 4
        # RDKit's tag refers to the order of the bonds. Each inversion of the neighbors flips it.
        for edge in range(first_edge, first_edge + degree):
            for earlier_edge in range(first_edge, edge):
                features[atom, graphs.PARITY] ^= 3 * (edges[earlier_edge] > edges[edge])


@compile_inline
def _intern_atom_type(
    state: Array, features: Array, atom: int, atom_types: Array, hash_table: Array
) -> int:
    """Return the index of the atom's type, or -1 if a feature or the type count is too large."""
    atom_type = overflow = shift = 0
    for feature in range(graphs.STORED_FEATURE_COUNT):
        atom_type |= features[atom, feature] << shift
        overflow |= features[atom, feature] >> _FEATURE_BITS[feature]
        shift += _FEATURE_BITS[feature]
    slot = ((atom_type ^ atom_type >> 29) * 0x5851F42D4C957F2D >> 40) & len(hash_table) - 1
    while hash_table[slot] >= 0 and atom_types[hash_table[slot]] != np.uint64(atom_type):
        slot = slot + 1 & len(hash_table) - 1
    if overflow:
        return -1
    if hash_table[slot] < 0 and state[_TYPE_COUNT] < len(atom_types):
        hash_table[slot] = state[_TYPE_COUNT]
        atom_types[state[_TYPE_COUNT]] = np.uint64(atom_type)
        state[_TYPE_COUNT] += 1
    return to_int64(hash_table[slot])


@compile_inline
def _append_bonds(state: Array, edges: Array, degree: int, atom: int, bonds: Array) -> None:
    next_atom_bit = 1 << 15
    for edge in range(atom * EDGE_STRIDE, atom * EDGE_STRIDE + degree):
        distance = atom - (edges[edge] >> 4)
        if distance > 0:
            bonds[state[_BOND_COUNT]] = next_atom_bit | distance << 4 | edges[edge] & 15
            state[_BOND_COUNT] += 1
            next_atom_bit = 0
    if next_atom_bit:
        bonds[state[_BOND_COUNT]] = next_atom_bit
        state[_BOND_COUNT] += 1


@compile_kernel
def _decode_compounds(
    data: Array,
    offsets: Array,
    is_stereo_perceived: Array,
    output: Graphs,
    hash_table: Array,
    state: Array,
    features: Array,
    edges: Array,
    degrees: Array,
    components: Array,
    stereo_bonds: Array,
) -> int:
    """Fill the preallocated `output`, and return the number of atom types."""
    atom_types, atom_offsets, atoms, bond_offsets, bonds, parent_atom_counts, flags = output
    for row in range(len(flags)):
        state[_HAS_STEREO_MARKS] = state[_HAS_UNSUPPORTED_STEREO] = 0
        is_valid = True
        for index in range(2 * row, 2 * row + 2):
            if offsets[index] == offsets[index + 1] or not is_valid:
                break
            pickle = data[offsets[index] : offsets[index + 1]]
            atom_count = _read_molecule(pickle, state, features, edges, degrees, stereo_bonds)
            is_valid = atom_count >= 0 and _are_cycles_in_rings(
                atom_count, edges, degrees, components
            )
            if is_valid:
                _apply_stereo_bonds(state, edges, degrees, stereo_bonds)
            for atom in range(atom_count):
                _derive_features(state, features, edges, degrees[atom], atom)
                type_id = _intern_atom_type(state, features, atom, atom_types, hash_table)
                is_valid &= type_id >= 0
                atoms[state[_ATOM_COUNT]] = type_id
                state[_ATOM_COUNT] += 1
                _append_bonds(state, edges, degrees[atom], atom, bonds)
            if index == 2 * row:
                parent_atom_counts[row] = atom_count
        if not is_valid:
            flags[row], parent_atom_counts[row] = graphs.NEEDS_RDKIT, 0
            state[_ATOM_COUNT], state[_BOND_COUNT] = atom_offsets[row], bond_offsets[row]
        elif state[_HAS_UNSUPPORTED_STEREO] or (
            state[_HAS_STEREO_MARKS] and not is_stereo_perceived[row]
        ):
            flags[row] = graphs.UNRESOLVED_STEREO
        atom_offsets[row + 1], bond_offsets[row + 1] = state[_ATOM_COUNT], state[_BOND_COUNT]
    return to_int64(state[_TYPE_COUNT])
