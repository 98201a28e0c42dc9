"""A train-test split in which no pair across the two sets reaches a threshold.

Whole connected components of the neighbor graph fill the test set. If one is too large and the
others are too few, the test set grows into it, and its neighbors there are dropped.
"""

from functools import partial
from operator import itemgetter
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from congener.analysis.selection import create_task_pool, read_ids, select_compounds
from congener.diversity.neighbor_graph import NeighborGraph
from congener.diversity.token_sets import Indices, sort_for_join
from congener.errors import InvalidInputError
from congener.models.analysis import SplitOptions, SplitResult, Subset
from congener.progress import ProgressCallback
from congener.search.searcher import Searcher

_TRAIN, _TEST, _DROPPED = range(3)  # indices into `Subset`
# No component is cut if whole ones are this close to the target, relative to the smaller set.
_SIZE_TOLERANCE = 0.1
_MAX_SHUFFLES = 20
_CUT_STEP_COUNT = 200  # more steps drop fewer compounds, and take longer

Subsets = NDArray[np.int64]


def split_compounds(
    searcher: Searcher, options: SplitOptions, progress: ProgressCallback
) -> SplitResult:
    """Assign each compound that passes the filters to the training set, the test set or neither."""
    selection = select_compounds(searcher, options, progress)
    ids, is_exact = read_ids(searcher, selection.keys, progress), selection.is_exact
    library_names = selection.get_library_names(searcher)
    if not ids:
        return SplitResult([], [], library_names, is_exact)
    if len(set(ids)) == 1:
        raise InvalidInputError("a split needs compounds with at least 2 different ids, not 1")
    sets, load_ranks = sort_for_join(selection.sets)
    del selection  # frees the unsorted sets
    graph = NeighborGraph(create_task_pool(searcher, sets), options.threshold)
    vertices = np.argsort(load_ranks)  # of each compound
    vertex_by_id = dict(zip(ids, vertices.tolist(), strict=True))
    groups = np.fromiter(map(vertex_by_id.__getitem__, ids), np.int64)[load_ranks]
    subsets = _split_graph(graph, groups, options, progress)
    names = np.array(get_args(Subset), object)[subsets[vertices]]
    return SplitResult(ids, names.tolist(), library_names, is_exact)


def _split_graph(
    graph: NeighborGraph, groups: Indices, options: SplitOptions, progress: ProgressCallback
) -> Subsets:
    """Return each vertex's subset. Vertices with the same entry of `groups` share theirs."""
    # Unlike NumPy's newer generators, RandomState gives the same values in every version.
    generator = np.random.RandomState(np.random.MT19937(options.seed))
    _, components, sizes = np.unique(
        graph.label_components(groups, progress), return_inverse=True, return_counts=True
    )
    count = graph.vertex_count
    target = max(1, min(count - 1, round(options.test_fraction * count)))
    smaller_size = min(target, count - target)
    tolerance = _SIZE_TOLERANCE * smaller_size
    may_cut = sizes.max() > smaller_size + tolerance
    max_excess = tolerance if may_cut else smaller_size
    is_test = _select_components(sizes, target, tolerance, max_excess, generator)
    subsets = np.where(is_test[components], _TEST, _TRAIN)
    if may_cut and sizes[is_test].sum() < target - tolerance:
        tiebreakers = generator.permutation(count)
        subsets = _cut_components(
            graph, groups, subsets, options.test_fraction, tiebreakers, progress
        )
    if not {_TRAIN, _TEST} <= set(np.unique(subsets).tolist()):
        raise InvalidInputError(
            f"no split of the {count:,} compounds was found: each one shares an id with, or "
            f"reaches `threshold={options.threshold:g}` to, all or nearly all others"
        )
    return subsets


def _select_components(
    sizes: NDArray[np.int64],
    target: int,
    tolerance: float,
    max_excess: float,
    generator: np.random.RandomState,
) -> NDArray[np.bool_]:
    """Return random components whose total size is within `tolerance` of `target`, or closest.

    The total exceeds `target` by at most `max_excess`.
    """
    is_small = sizes <= target + max_excess
    if sizes[is_small].sum() <= target:
        return is_small
    attempts: list[tuple[int, NDArray[np.bool_]]] = []
    for _ in range(_MAX_SHUFFLES):
        is_selected, shortfall = np.zeros(len(sizes), bool), target
        order = generator.permutation(len(sizes))
        for component, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
            if size <= shortfall:
                is_selected[component], shortfall = True, shortfall - size
        smallest = min(order[~is_selected[order]], key=sizes.__getitem__)
        if (excess := sizes[smallest] - shortfall) < shortfall and excess <= max_excess:
            is_selected[smallest] = True
        attempts.append((abs(sizes[is_selected].sum() - target), is_selected))
        if attempts[-1][0] <= tolerance:
            break
    return min(attempts, key=itemgetter(0))[1]


def _cut_components(
    graph: NeighborGraph,
    groups: Indices,
    subsets: Subsets,
    test_fraction: float,
    tiebreakers: Indices,
    progress: ProgressCallback,
) -> Subsets:
    """Move groups to the test set until it has `test_fraction` of the compounds not dropped.

    Each step takes the groups that remove the fewest vertices from the training set, for their
    size. A dropped group can still move, and is free if all of its neighbors are dropped too.
    """

    def compute_deficit() -> float:
        train_count, test_count, _ = np.bincount(subsets, minlength=3).tolist()
        return float(test_fraction * (train_count + test_count) - test_count)

    def mark_members(selected_groups: Indices) -> NDArray[np.bool_]:
        return np.bincount(selected_groups, minlength=len(groups))[groups] > 0

    group_sizes, initial_deficit = np.bincount(groups, minlength=len(groups)), compute_deficit()
    # A vertex's neighbors in the training set, including itself. Its component is all there.
    costs = graph.compute_degrees(progress) + 1
    while (deficit := compute_deficit()) > 0:
        heartbeat = partial(progress, "cutting", 1 - deficit / initial_deficit)
        candidates = np.flatnonzero((subsets != _TEST) & (group_sizes > 0))
        sizes = group_sizes[candidates]
        group_costs = np.bincount(groups, costs, len(groups))[candidates]
        order = np.lexsort((tiebreakers[candidates], group_costs / sizes))
        reductions = np.cumsum(((1 - test_fraction) * sizes + test_fraction * group_costs)[order])
        step = min(deficit, initial_deficit / _CUT_STEP_COUNT)
        is_moved = mark_members(candidates[order[: max(1, np.searchsorted(reductions, step))]])
        train = np.flatnonzero(subsets == _TRAIN)
        is_neighbor = graph.count_neighbors(np.flatnonzero(is_moved), train, heartbeat) > 0
        is_removed = mark_members(groups[train[is_neighbor | is_moved[train]]])
        if is_removed[train].all():
            break
        subsets = np.where(is_moved, _TEST, np.where(is_removed, _DROPPED, subsets))
        movable = np.flatnonzero(subsets != _TEST)
        costs[movable] -= graph.count_neighbors(np.flatnonzero(is_removed), movable, heartbeat)
    return subsets
