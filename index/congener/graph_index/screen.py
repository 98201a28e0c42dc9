"""The screen: one bitmap of rows for each hashed walk and each class of atom types.

A match maps every non-backtracking walk of the query to one of the compound with the same
labels, and the same kernel hashes both. So the screen has no false negatives.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from congener import graphs
from congener.graph_index.adjacency import EDGE_STRIDE, Array, unpack_bonds
from congener.graphs import Graphs
from congener.runtime.jit import compile_inline, compile_kernel, to_int64

WALK_BIT_COUNT = 1088
BIT_COUNT = WALK_BIT_COUNT + 64  # the last 64 are classes of atom types
BLOCK_WORDS = 8  # bitmaps are padded to whole blocks of 512 rows
WALKS_PER_ATOM = 64  # a compound with more walks of one length passes every screen

# Walks have two labelings, since a query may specify only one. The first has elements and bond
# orders, as a molecule used as a query does. The second has elements with their aromaticity, and
# merges single and aromatic bonds, as SMARTS does.
BY_BOND_ORDER, BY_AROMATICITY = 0, 1
MAX_WALK_LENGTHS = (5, 5)  # in bonds
BOND_LABELS = np.repeat([[1, 2, 3, 3, 3, 4, 5, 5], [1, 1, 3, 3, 3, 4, 5, 5]], 2, axis=1)  # by code

_HASH_BASE = 0x5851F42D4C957F2D
_SCAN_WORDS = 512
_MAX_REDUNDANT_BITS = 8  # after this many in a row exclude nothing, matching is cheaper

# A record of the walk buffer holds one walk of even length and one of odd length, then an
# extension (an edge and the offset of a walk). A walk is three values: its first, last but one
# and last atom in 20 bits each, and its hash in each direction.
_WALK_STRIDE, _EXTENSION = 7, 6
_ATOM_MASK = (1 << 20) - 1


def compute_atom_labels(features: NDArray[np.int16]) -> NDArray[np.int32]:
    """Return each type's label in both labelings, of shape (2, type_count). No label is 0."""
    elements = features[graphs.ELEMENT].astype(np.int32) + 1
    return np.stack([elements, elements + 128 * (1 + features[graphs.AROMATIC])])


def compute_type_classes(features: NDArray[np.int16]) -> NDArray[np.uint64]:
    """Return a bit mask of each type's classes: the conditions that walks do not screen."""
    element, charge = features[graphs.ELEMENT], features[graphs.CHARGE]
    hydrogens, ring_size = features[graphs.HYDROGENS], features[graphs.MIN_RING_SIZE]
    ring_count, total_degree = features[graphs.RING_COUNT], features[graphs.TOTAL_DEGREE]
    is_aromatic, is_in_ring = features[graphs.AROMATIC] == 1, ring_count > 0
    is_carbon, is_nitrogen, is_oxygen, is_sulfur = (element == number for number in (6, 7, 8, 16))
    is_halogen = np.isin(element, (9, 17, 35, 53))
    is_heteroatom = ~is_carbon & (element > 1)
    is_uncommon = ~(is_carbon | is_nitrogen | is_oxygen | is_sulfur | is_halogen)
    classes = [
        charge > 0,
        charge < 0,
        charge != 0,
        features[graphs.ISOTOPE] > 0,
        features[graphs.PARITY] > 0,
        is_halogen,
        is_halogen & (element != 9),
        is_halogen & (element > 17),
        is_uncommon,
        is_uncommon & (element != 15),
        is_uncommon & ~np.isin(element, (1, 5, 14, 15, 34)),
        *(ring_size == size for size in (3, 4, 5, 7)),
        ring_size >= 8,
        ring_size >= 12,
        ring_count >= 2,
        ring_count >= 3,
        (ring_count >= 2) & ~is_aromatic,
        features[graphs.RING_BONDS] >= 4,
        is_in_ring & ~is_aromatic,
        *(is_heteroatom & (ring_size == size) for size in (3, 4, 5, 6)),
        *(is_carbon & ~is_aromatic & (hydrogens == count) for count in range(4)),
        *(is_carbon & ~is_aromatic & (total_degree == 3) & (hydrogens == n) for n in (1, 2)),
        is_carbon & (total_degree == 2),
        is_carbon & (features[graphs.DEGREE] == 4),
        *(is_nitrogen & ~is_aromatic & (hydrogens == count) for count in range(3)),
        is_nitrogen & (hydrogens > 0),
        is_nitrogen & is_aromatic & (hydrogens > 0),
        is_nitrogen & is_aromatic & (charge > 0),
        is_nitrogen & ~is_aromatic & (total_degree == 2),
        is_nitrogen & (total_degree == 4),
        *(is_element & (hydrogens > 0) for is_element in (is_oxygen, is_sulfur)),
        *(is_sulfur & (total_degree == degree) for degree in range(1, 5)),
        *(is_element & (charge > 0) for is_element in (is_carbon, is_oxygen, is_sulfur)),
        *(is_element & (charge < 0) for is_element in (is_carbon, is_nitrogen, is_sulfur)),
        *(is_element & is_in_ring & ~is_aromatic for is_element in (is_nitrogen, is_oxygen)),
        *(is_uncommon & (element % 8 == remainder) for remainder in range(8)),
    ]
    packed = np.packbits(np.stack(classes, axis=1), axis=1, bitorder="little")
    return packed.view("<u8")[:, 0]


def create_walk_buffer(atom_count: int) -> NDArray[np.int64]:
    """Return the scratch array of `hash_walks` for graphs of up to `atom_count` atoms."""
    return np.empty((WALKS_PER_ATOM * atom_count + EDGE_STRIDE + 1) * _WALK_STRIDE, np.int64)


@compile_inline
def _set_hashed_bit(words: Array, key: int, row_bit: np.uint64) -> None:
    mixed = np.uint64((key ^ key >> 32) * _HASH_BASE) >> np.uint64(32)
    words[mixed * np.uint64(WALK_BIT_COUNT) >> np.uint64(32)] |= row_bit


@compile_inline
def _list_extensions(
    edges: Array, degrees: Array, walks: Array, source: int, stop: int, max_stop: int
) -> int:
    """List each edge that extends a walk without backtracking, and return the list's end."""
    output = 0
    for walk in range(source, stop, _WALK_STRIDE):
        if output > max_stop:
            break
        previous, atom = (
            walks[np.uint64(walk)] >> 20 & _ATOM_MASK,
            walks[np.uint64(walk)] & _ATOM_MASK,
        )
        degree = degrees[np.uint64(atom)]
        # A constant trip count avoids a mispredicted branch for all but the rare degrees above 3.
        for slot in range(3):
            edge = to_int64(edges[np.uint64(atom * EDGE_STRIDE + slot)])
            walks[np.uint64(output + _EXTENSION)] = edge << 32 | walk
            output += _WALK_STRIDE * ((slot < degree) & (edge >> 4 != previous))
        for slot in range(3, degree):
            edge = to_int64(edges[np.uint64(atom * EDGE_STRIDE + slot)])
            walks[np.uint64(output + _EXTENSION)] = edge << 32 | walk
            output += _WALK_STRIDE * (edge >> 4 != previous)
    return output


@compile_kernel
def hash_walks(
    labeling: int,
    labels: Array,
    edges: Array,
    degrees: Array,
    walks: Array,
    words: Array,
    row_bit: np.uint64,
) -> bool:
    """OR `row_bit` into the word of each walk. Return False if there are too many walks.

    An atom whose label is 0 must have no edges.
    """
    stop, power, max_stop = 0, 1, WALKS_PER_ATOM * len(labels) * _WALK_STRIDE
    for atom in range(len(labels)):
        if labels[atom]:
            _set_hashed_bit(words, to_int64(labels[atom]), row_bit)
            walks[stop] = atom << 40 | atom << 20 | atom
            walks[stop + 1] = walks[stop + 2] = labels[atom]
            stop += _WALK_STRIDE
    for length in range(MAX_WALK_LENGTHS[labeling]):
        source = 3 * (length & 1)
        stop = _list_extensions(edges, degrees, walks, source, stop, max_stop)
        if stop > max_stop:
            return False
        bond_power = power * _HASH_BASE
        power = bond_power * _HASH_BASE
        for output in range(0, stop, _WALK_STRIDE):
            extension = walks[np.uint64(output + _EXTENSION)]
            walk, neighbor, target = extension & 0xFFFFFFFF, extension >> 36, output + 3 - source
            bond_label = BOND_LABELS[np.uint64(labeling), np.uint64(extension >> 32 & 15)]
            label, path = labels[np.uint64(neighbor)], walks[np.uint64(walk)]
            forward = (walks[np.uint64(walk + 1)] * _HASH_BASE + bond_label) * _HASH_BASE + label
            reverse = walks[np.uint64(walk + 2)] + bond_label * bond_power + label * power
            walks[np.uint64(target)] = path >> 40 << 40 | (path & _ATOM_MASK) << 20 | neighbor
            walks[np.uint64(target + 1)], walks[np.uint64(target + 2)] = forward, reverse
            is_closed = path >> 40 == neighbor
            _set_hashed_bit(words, min(forward, reverse) + (is_closed << 20), row_bit)
    return True


@compile_kernel
def fill_bitmaps(
    batch: Graphs,
    start: int,
    stop: int,
    type_labels: Array,
    type_classes: Array,
    labels: Array,
    edges: Array,
    degrees: Array,
    walks: Array,
    words: Array,
    bitmaps: Array,
    type_counts: Array,
) -> None:
    """Add the rows [start, stop) to `bitmaps` and `type_counts`. `start` is a multiple of 64.

    The arrays from `labels` to `words` are scratch space.
    """
    _, atom_offsets, atoms, bond_offsets, bonds, _, flags = batch
    for row in range(start, stop):
        row_bit = np.uint64(1) << np.uint64(row & 63)
        first_atom, atom_count = to_int64(atom_offsets[row]), to_int64(atom_offsets[row + 1])
        atom_count -= first_atom
        unpack_bonds(
            bonds, to_int64(bond_offsets[row]), to_int64(bond_offsets[row + 1]), edges, degrees
        )
        is_screened = not flags[row] & graphs.NEEDS_RDKIT
        for labeling in range(2):
            for atom in range(atom_count):
                labels[atom] = type_labels[labeling, atoms[first_atom + atom]]
            is_screened &= hash_walks(
                labeling, labels[:atom_count], edges, degrees, walks, words, row_bit
            )
        classes = np.uint64(0)
        for atom in range(first_atom, first_atom + atom_count):
            classes |= type_classes[atoms[atom]]
            type_counts[atoms[atom]] += 1
        for bit in range(64):
            words[WALK_BIT_COUNT + bit] |= row_bit * (classes >> np.uint64(bit) & np.uint64(1))
        for bit in range(0 if is_screened else BIT_COUNT):
            words[bit] |= row_bit
        if row & 63 == 63 or row == stop - 1:
            for bit in range(BIT_COUNT):
                bitmaps[bit, row >> 6], words[bit] = words[bit], 0


@compile_inline
def _screen_words(
    bitmaps: Array, bits: Array, candidates: Array, first_word: int, word_count: int, masks: Array
) -> None:
    """Set `masks[0]` to a superset of the candidates with all the bits of any row of `bits`."""
    first = np.uint64(first_word)
    for word in range(word_count):
        masks[0, word] = 0
    for alternative in range(len(bits)):
        # Rows 1 and 2 of `masks` list the words that are not yet zero, and their indices.
        count, redundant_bit_count = np.uint64(word_count), 0
        for word in range(count):
            masks[1, word], masks[2, word] = candidates[first + word], word
        for column in range(bits.shape[1]):
            bit, remaining = bits[alternative, column], np.uint64(0)
            if bit < 0 or not count or redundant_bit_count == _MAX_REDUNDANT_BITS:
                break
            excluded = np.uint64(0)
            for entry in range(count):
                word = masks[2, entry]
                mask = masks[1, entry] & bitmaps[np.uint64(bit), first + word]
                excluded |= mask ^ masks[1, entry]
                masks[1, remaining], masks[2, remaining] = mask, word
                remaining += np.uint64(mask != 0)
            count, redundant_bit_count = remaining, 0 if excluded else redundant_bit_count + 1
        for entry in range(count):
            masks[0, masks[2, entry]] |= masks[1, entry]


@compile_kernel
def screen_rows(
    bitmaps: Array, bits: Array, candidates: Array, start: int, stop: int, positions: Array
) -> tuple[int, int]:
    """List the candidates in [start, stop) that pass the screen, until `positions` is full.

    `bits` has one row for each alternative, padded with -1. Return the number of positions, and
    the position at which to continue.
    """
    masks = np.empty((3, _SCAN_WORDS), np.uint64)
    count, stop_word = 0, stop + 63 >> 6
    for first_word in range(start >> 6, stop_word, _SCAN_WORDS):
        word_count = min(_SCAN_WORDS, stop_word - first_word)
        _screen_words(bitmaps, bits, candidates, first_word, word_count, masks)
        for word in range(word_count):
            mask = masks[0, word]
            while mask:
                position = (first_word + word) * 64 + to_int64(trailing_zeros(mask))
                mask &= mask - np.uint64(1)
                if start <= position < stop:
                    if count == len(positions):
                        return count, position
                    positions[count] = position
                    count += 1
    return count, stop
