"""Butina and leader clustering: sphere exclusion, with two orders of the centroids."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from congener.analysis.selection import create_task_pool, read_ids, select_compounds
from congener.diversity import neighbor_graph
from congener.diversity.neighbor_graph import NO_RANK, NeighborGraph
from congener.diversity.token_sets import Indices, sort_for_join
from congener.models.analysis import ClusterOptions, ClusterResult, ClusterSummary
from congener.progress import ProgressCallback
from congener.search.row_keys import RowKeys, read_stored_fields
from congener.search.searcher import Searcher

_SUMMARY_COUNT = 24


def cluster_compounds(
    searcher: Searcher, options: ClusterOptions, progress: ProgressCallback
) -> ClusterResult:
    """Assign each compound that passes the filters to the first centroid that it is similar to."""
    selection = select_compounds(searcher, options, progress)
    keys, is_exact = selection.keys, selection.is_exact
    library_names = selection.get_library_names(searcher)
    sets, load_ranks = sort_for_join(selection.sets)
    del selection  # frees the unsorted sets
    graph = NeighborGraph(create_task_pool(searcher, sets), options.threshold)
    vertices = np.argsort(load_ranks)  # of each compound
    if options.method == "butina":
        degrees = graph.compute_degrees(progress)
        order = np.lexsort((load_ranks, -degrees))
        centroids = _exclude_spheres(graph, order[: np.count_nonzero(degrees)], progress)
    else:
        order = vertices
        centroids = _exclude_spheres(graph, order, progress)
    ordered_centroids = order[centroids[order] == order]
    centroid_labels = np.empty(len(keys), np.int64)
    centroid_labels[ordered_centroids] = np.arange(len(ordered_centroids))
    labels = centroid_labels[centroids[vertices]]
    return ClusterResult(
        ids=np.array(read_ids(searcher, keys, progress), object),
        labels=labels,
        is_centroid=centroids[vertices] == vertices,
        scores=graph.score_pairs(vertices, centroids[vertices]),
        largest_clusters=_summarize_largest(searcher, labels, keys[load_ranks[ordered_centroids]]),
        libraries=library_names,
        exact=is_exact,
    )


def _exclude_spheres(graph: NeighborGraph, order: Indices, progress: ProgressCallback) -> Indices:
    """Return each vertex's centroid. A vertex that is not in `order` is its own.

    A vertex becomes a centroid unless it is a neighbor of one that is earlier in `order`.
    """
    centroids, ranks = np.arange(graph.vertex_count), np.empty(graph.vertex_count, np.int64)
    ranks[order] = np.arange(len(order))
    is_unassigned, remaining = np.zeros(graph.vertex_count, bool), order
    is_unassigned[order] = True
    while len(remaining):
        # The work that remains is quadratic in the number of unassigned vertices.
        heartbeat = partial(progress, "clustering", 1 - (len(remaining) / len(order)) ** 2)
        batch = np.sort(remaining[: neighbor_graph.BATCH_SIZE])
        new_centroids = batch[graph.select_independent(batch, ranks[batch])]
        is_unassigned[new_centroids] = False
        targets = np.flatnonzero(is_unassigned)
        lowest = graph.find_lowest_ranks(new_centroids, ranks[new_centroids], targets, heartbeat)
        members = targets[lowest != NO_RANK]
        centroids[members], is_unassigned[members] = order[lowest[lowest != NO_RANK]], False
        remaining = remaining[is_unassigned[remaining]]
    return centroids


def _summarize_largest(
    searcher: Searcher, labels: NDArray[np.int64], centroid_keys: RowKeys
) -> list[ClusterSummary]:
    sizes = np.bincount(labels)
    largest = np.argsort(-sizes, kind="stable")[:_SUMMARY_COUNT]
    ids, smiles, _ = read_stored_fields(searcher, centroid_keys[largest])
    return list(map(ClusterSummary, largest.tolist(), sizes[largest].tolist(), ids, smiles))
