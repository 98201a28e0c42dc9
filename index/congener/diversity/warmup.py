"""Ahead-of-time compilation of this package's kernels."""

import numpy as np

from congener.diversity.max_min import pick_max_min
from congener.diversity.neighbor_graph import NeighborGraph
from congener.diversity.token_sets import (
    TokenSets,
    extract_token_sets,
    merge_selections,
    sort_for_join,
)
from congener.inverted_index.arrays import TokenIndex
from congener.progress import ignore_progress
from congener.runtime.task_pool import TaskPool


def compile_diversity_kernels(index: TokenIndex) -> None:
    """Run each kernel once. `index` must have a row."""
    selection, vertices = extract_token_sets(index, np.zeros(1, np.int64)), np.arange(2)
    pool = TaskPool(sort_for_join(merge_selections([selection, selection]))[0], 1)
    disjoint_sets = TokenSets(np.arange(3), np.arange(2, dtype=np.uint32), vocabulary_size=2)
    pick_max_min(TaskPool(disjoint_sets, 1), candidate_count=2, pick_count=2, first_pick=0)
    graph = NeighborGraph(pool, threshold=1)
    graph.compute_degrees(ignore_progress)
    graph.label_components(vertices, ignore_progress)
    graph.select_independent(vertices, vertices)
    graph.find_lowest_ranks(vertices, vertices, vertices, lambda: None)
    graph.score_pairs(vertices, vertices)
