"""The graph of all pairs that reach a threshold. Its edges are computed, and never stored."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from congener.diversity.match_matrix import (
    MAX_TILE_TARGETS,
    add_match_counts,
    iterate_match_tiles,
    lower_to_matched_ranks,
    select_independent_set,
)
from congener.diversity.pair_scores import score_pairs
from congener.diversity.token_sets import Indices, TokenSets
from congener.diversity.union_find import compress_paths, merge_matches, merge_pairs
from congener.progress import ProgressCallback
from congener.runtime.task_pool import TaskPool

Result = TypeVar("Result")

BATCH_SIZE = 2_048  # the queries of one task; at most MAX_TILE_TARGETS
NO_RANK = np.iinfo(np.int64).max

_TASKS_PER_WORKER = 4


class NeighborGraph:
    """A vertex is an index into the sets of `pool`, which `sort_for_join` has ordered.

    Every array of vertices that a method takes must be ascending.
    """

    def __init__(self, pool: TaskPool[TokenSets], threshold: float) -> None:
        self._pool, self._threshold = pool, float(threshold)
        self._sets = pool.shared.create_readonly_view()
        self.vertex_count = self._sets.set_count

    def compute_degrees(self, progress: ProgressCallback) -> NDArray[np.int64]:
        """Return each vertex's number of neighbors, other than itself."""
        degrees = np.zeros(self.vertex_count, np.int64)
        for vertices, counts in self._join_all_pairs(_count_batch_edges, progress):
            degrees[vertices] += counts
        return degrees

    def label_components(self, groups: Indices, progress: ProgressCallback) -> Indices:
        """Return the lowest vertex of each one's connected component.

        Each vertex is also connected to the vertex in `groups` at its index.
        """
        parents = np.arange(self.vertex_count)
        merge_pairs(parents, np.arange(self.vertex_count), groups)
        for vertices, roots in self._join_all_pairs(_span_batch_edges, progress):
            merge_pairs(parents, np.array(vertices), np.array(roots))
        compress_paths(parents)
        return parents

    def select_independent(self, vertices: Indices, ranks: Indices) -> NDArray[np.bool_]:
        """Select by rank each of up to BATCH_SIZE `vertices` that has no selected neighbor."""
        [(_, matrix)] = iterate_match_tiles(self._sets, vertices, vertices, self._threshold)
        return select_independent_set(matrix, np.argsort(ranks))

    def find_lowest_ranks(
        self, queries: Indices, ranks: Indices, targets: Indices, heartbeat: Callable[[], None]
    ) -> Indices:
        """Return each target's lowest of `ranks` among its neighbors in `queries`, or NO_RANK."""
        return self._map_targets(_find_lowest_ranks, targets, heartbeat, queries, ranks)

    def count_neighbors(
        self, queries: Indices, targets: Indices, heartbeat: Callable[[], None]
    ) -> NDArray[np.int64]:
        """Return each target's number of neighbors in `queries`, which may include itself."""
        return self._map_targets(_count_neighbors, targets, heartbeat, queries)

    def score_pairs(self, firsts: Indices, seconds: Indices) -> NDArray[np.float64]:
        """Return the score of each pair of vertices, in any order. A vertex scores 1 to itself."""
        return score_pairs(self._sets, firsts, seconds)

    def _map_targets(
        self,
        task: Callable[..., NDArray[np.int64]],
        targets: Indices,
        heartbeat: Callable[[], None],
        *arguments: Indices,
    ) -> NDArray[np.int64]:
        worker_count = self._pool.worker_count
        tile_count = -(-len(targets) // MAX_TILE_TARGETS)
        task_count = min(max(tile_count, worker_count), _TASKS_PER_WORKER * worker_count)
        parts = np.array_split(targets, task_count)
        tuples = ((*arguments, part, self._threshold) for part in parts)
        return np.concatenate(list(self._pool.map_tasks(task, tuples, heartbeat)))

    def _join_all_pairs(
        self, task: Callable[..., Result], progress: ProgressCallback
    ) -> Iterator[Result]:
        """Yield the result of `task` for each batch of vertices and the vertices before it."""
        sizes = np.diff(self._sets.offsets)
        starts = np.arange(0, self.vertex_count, BATCH_SIZE)
        stops = np.minimum(starts + BATCH_SIZE, self.vertex_count)
        first_targets = np.searchsorted(sizes, np.floor(sizes[starts] * self._threshold))
        work = np.append(0, np.cumsum((stops - first_targets) * (stops - starts)))
        batches = zip(first_targets.tolist(), starts.tolist(), stops.tolist(), strict=True)
        done_count = 0

        def report_progress() -> None:
            progress("comparing", float(work[done_count] / work[-1]))

        task = partial(task, threshold=self._threshold)
        for result in self._pool.map_tasks(task, batches, report_progress):
            done_count += 1
            yield result


def _count_batch_edges(
    sets: TokenSets, first_target: int, start: int, stop: int, threshold: float
) -> tuple[Indices, NDArray[np.int64]]:
    """Count by vertex the edges from [start, stop) to [first_target, stop). Omit zero counts."""
    queries, counts = np.arange(start, stop), np.zeros(stop - first_target, np.int64)
    earlier_counts, batch_counts = np.split(counts, [start - first_target])
    earlier = np.arange(first_target, start)
    for tile, matrix in iterate_match_tiles(sets, queries, earlier, threshold):
        add_match_counts(matrix, batch_counts, earlier_counts[tile])
    has_self_match = sets.compute_sizes(queries) > 0
    batch_counts += _count_neighbors(sets, queries, queries, threshold) - has_self_match
    indices = np.flatnonzero(counts)
    return first_target + indices, counts[indices]


def _span_batch_edges(
    sets: TokenSets, first_target: int, start: int, stop: int, threshold: float
) -> tuple[Indices, Indices]:
    """Return a spanning forest of the edges from [start, stop) to [first_target, stop)."""
    queries, targets = np.arange(start, stop), np.arange(first_target, stop)
    parents = np.arange(len(targets))
    for tile, matrix in iterate_match_tiles(sets, queries, targets, threshold):
        merge_matches(parents, matrix, start - first_target, tile.start)
    children = np.flatnonzero(parents != np.arange(len(targets)))
    return targets[children], targets[parents[children]]


def _count_neighbors(
    sets: TokenSets, queries: Indices, targets: Indices, threshold: float
) -> NDArray[np.int64]:
    counts, unused_counts = np.zeros(len(targets), np.int64), np.zeros(0, np.int64)
    for start in range(0, len(queries), BATCH_SIZE):
        batch = queries[start : start + BATCH_SIZE]
        for tile, matrix in iterate_match_tiles(sets, batch, targets, threshold):
            add_match_counts(matrix, unused_counts, counts[tile])
    return counts


def _find_lowest_ranks(
    sets: TokenSets, queries: Indices, ranks: Indices, targets: Indices, threshold: float
) -> Indices:
    lowest_ranks = np.full(len(targets), NO_RANK)
    for tile, matrix in iterate_match_tiles(sets, queries, targets, threshold):
        lower_to_matched_ranks(matrix, np.array(ranks), lowest_ranks[tile])
    return lowest_ranks
