"""Properties of the parent compounds that the graph index computes faster than RDKit."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from congener import graphs
from congener.graph_index.adjacency import Array
from congener.graph_index.index import GraphIndex, build_index_arrays
from congener.graphs import CompiledQuery, Graphs
from congener.runtime.jit import compile_kernel, to_int64

# RDKit's descriptors stop at 1,000 mappings, which a larger molecule may exceed.
_MAX_COUNTED_ATOMS = 500


def compute_properties(
    batch: Graphs, counted_queries: Mapping[str, CompiledQuery]
) -> dict[str, NDArray[np.float64]]:
    """Return heavy_atoms, charge, fraction_csp3 and the match count of each query, by row.

    A value is NaN if the row has no graph, or if RDKit must compute it.
    """
    index = GraphIndex(build_index_arrays(batch, with_screen=False))
    batch = index.graphs
    features = graphs.unpack_atom_types(batch.atom_types)
    is_carbon = features[graphs.ELEMENT] == 6
    is_sp3_carbon = is_carbon & (features[graphs.TOTAL_DEGREE] == 4)
    contributions = [
        features[graphs.ELEMENT] > 1,
        features[graphs.CHARGE],
        is_carbon,
        is_sp3_carbon,
    ]
    sums = np.zeros((len(contributions), index.row_count))
    _sum_parent_atoms(batch, np.array(contributions, np.int64), sums)
    has_no_graph = (batch.parent_atom_counts == 0) | (batch.flags & graphs.NEEDS_RDKIT > 0)
    sums[:, has_no_graph] = np.nan
    heavy_atom_counts, charges, carbon_counts, sp3_carbon_counts = sums
    properties = {
        "heavy_atoms": heavy_atom_counts,
        "charge": charges,
        "fraction_csp3": sp3_carbon_counts / np.maximum(carbon_counts, 1),
    }
    is_uncounted = has_no_graph | (batch.parent_atom_counts > _MAX_COUNTED_ATOMS)
    for name, query in counted_queries.items():
        counts = index.count_occurrences(query)
        properties[name] = np.where(is_uncounted | (counts < 0), np.nan, counts)
    return properties


@compile_kernel
def _sum_parent_atoms(batch: Graphs, contributions: Array, sums: Array) -> None:
    for row in range(len(batch.flags)):
        first_atom = to_int64(batch.atom_offsets[row])
        for column in range(len(contributions)):
            total = 0
            for atom in range(first_atom, first_atom + batch.parent_atom_counts[row]):
                total += contributions[column, batch.atoms[atom]]
            sums[column, row] = total
