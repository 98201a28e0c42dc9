"""Adjacency lists of one compound, which the kernels unpack from its stored bonds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from congener.runtime.jit import compile_inline, to_int64

Array = NDArray[Any]

# The edges of an atom start at edges[atom * EDGE_STRIDE]. Each is neighbor << 4 | bond code.
EDGE_STRIDE = 16
MAX_DEGREE = EDGE_STRIDE - 1


@compile_inline
def add_bond(edges: Array, degrees: Array, begin: int, end: int, code: int) -> None:
    """Append an edge to both atoms, whose degrees must be below MAX_DEGREE."""
    edges[begin * EDGE_STRIDE + degrees[begin]] = end << 4 | code
    degrees[begin] += 1
    edges[end * EDGE_STRIDE + degrees[end]] = begin << 4 | code
    degrees[end] += 1


@compile_inline
def unpack_bonds(bonds: Array, start: int, stop: int, edges: Array, degrees: Array) -> None:
    """Fill `edges` and `degrees` from `bonds[start:stop]`, in the format of `Graphs.bonds`."""
    atom, degree = -1, 0
    for index in range(start, stop):
        bond = to_int64(bonds[np.uint64(index)])
        is_next_atom, distance = bond >> 15, bond >> 4 & 2047
        atom += is_next_atom
        degree &= is_next_atom - 1
        if distance:
            # Unsigned indices spare numba's test for a negative index.
            neighbor = np.uint64(atom - distance)
            edges[np.uint64(atom * EDGE_STRIDE + degree)] = bond & 15 | (atom - distance) << 4
            degree += 1
            edge = np.uint64((atom - distance) * EDGE_STRIDE + degrees[neighbor])
            edges[edge] = bond & 15 | atom << 4
            degrees[neighbor] += 1
        degrees[np.uint64(atom)] = degree


@compile_inline
def find_edge(edges: Array, degrees: Array, atom: int, neighbor: int) -> int:
    """Return the index in `edges` of the edge from `atom` to `neighbor`, or -1."""
    for edge in range(atom * EDGE_STRIDE, atom * EDGE_STRIDE + degrees[atom]):
        if edges[np.uint64(edge)] >> 4 == neighbor:
            return edge
    return -1


@compile_inline
def find_reference_neighbor(edges: Array, degrees: Array, atom: int, partner: int) -> int:
    """Return the lowest neighbor of `atom` other than `partner`, to which cis and trans refer."""
    reference = 1 << 30
    for edge in range(atom * EDGE_STRIDE, atom * EDGE_STRIDE + degrees[atom]):
        if edges[edge] >> 4 != partner:
            reference = min(reference, edges[edge] >> 4)
    return reference
