"""The definition of the skeleton hash, which chemistry and the graph index both compute.

The skeleton of a parent is the graph of its nonmetal heavy atoms, labeled by element only. Atom
labels are refined ROUND_COUNT times, as in the Weisfeiler-Lehman test, and the hash is the sum of
the distinct labels of the atoms that have a neighbor. Ions, ligand atoms and repeated fragments
therefore do not count. If no atom has a neighbor, the hash is the highest atomic number.
"""

from typing import Any

import numpy as np

SKELETON_HASH_VERSION = 1  # increment with any change to this module
ROUND_COUNT = 8

# By atomic number: the wildcard atom, and the heavy elements whose bonds InChI preserves.
IS_SKELETON_ELEMENT = np.isin(
    np.arange(256), (0, 2, *range(5, 11), *range(14, 19), *range(32, 37), 52, 53, 54, 85, 86)
)

_LABEL_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MIX_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_MIX_SHIFT = np.uint64(29)


def refine_label(label: Any, neighbor_sum: Any) -> Any:
    """Return the next label of an atom. Arguments and result are uint64 scalars or arrays."""
    mixed = (label ^ _LABEL_MULTIPLIER) * _LABEL_MULTIPLIER + neighbor_sum
    return (mixed ^ mixed >> _MIX_SHIFT) * _MIX_MULTIPLIER
