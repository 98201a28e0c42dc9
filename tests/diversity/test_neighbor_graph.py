import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from congener.diversity import match_matrix, neighbor_graph
from congener.diversity.token_sets import sort_for_join
from congener.progress import ignore_progress
from congener.runtime.task_pool import TaskPool


@pytest.mark.parametrize("threshold", [1e-300, 0.2, 1 / 3, 0.5, 0.6, 0.9, 1])
def test_degrees_components_and_ranks_equal_brute_force(sample, threshold, monkeypatch):
    monkeypatch.setattr(neighbor_graph, "BATCH_SIZE", 100)
    monkeypatch.setattr(match_matrix, "MAX_TILE_TARGETS", 110)
    sets, order = sort_for_join(sample.sets)
    graph = neighbor_graph.NeighborGraph(TaskPool(sets, 2), threshold)
    is_edge, vertices = sample.scores[np.ix_(order, order)] >= threshold, np.arange(len(order))

    degrees = is_edge.sum(axis=1) - is_edge.diagonal()
    assert graph.compute_degrees(ignore_progress).tolist() == degrees.tolist()

    _, labels = connected_components(is_edge)
    lowest_vertices = np.unique(labels, return_index=True)[1][labels]
    assert graph.label_components(vertices, ignore_progress).tolist() == lowest_vertices.tolist()

    queries, targets = vertices[::2], vertices[::3]
    is_match, ranks = is_edge[np.ix_(queries, targets)], order[queries]
    counts = graph.count_neighbors(queries, targets, lambda: None)
    assert counts.tolist() == is_match.sum(axis=0).tolist()
    expected = np.where(is_match, ranks[:, None], neighbor_graph.NO_RANK).min(axis=0)
    lowest_ranks = graph.find_lowest_ranks(queries, ranks, targets, lambda: None)
    assert lowest_ranks.tolist() == expected.tolist()
