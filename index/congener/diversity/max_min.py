"""MaxMin picking: each pick is the candidate whose highest score to the references is lowest.

The references are the avoided sets and the earlier picks. Evaluation is lazy: a candidate has a
lower bound on its highest score, and is compared with more references only while that bound is at
most a cutoff. The cutoff rises whenever no candidate is left under it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.diversity.pair_scores import compute_pair_score, mark_tokens
from congener.diversity.query_block import (
    LANE_COUNT,
    QueryBlock,
    allocate_block,
    clear_block,
    compute_block_scores,
    fill_block,
)
from congener.diversity.token_sets import Indices, TokenSets, extract_token_sets
from congener.fingerprints import Fingerprints
from congener.inverted_index.builder import build_index
from congener.inverted_index.simd import prefetch_cache_line
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.jit import compile_kernel
from congener.runtime.task_pool import TaskPool

_CUTOFF_STEP = 1 / 128
_MIN_TASK_SIZE, _MAX_TASK_SIZE = 1_024, 32_768  # in candidates
# These bound the duration of a kernel call, which cannot be cancelled.
_REFERENCES_PER_CALL = 32 * LANE_COUNT
_COMPARISONS_PER_CALL = 1_000_000
_PREFETCH_DISTANCE = 4  # in candidates
_TOKENS_PER_CACHE_LINE = 16


class Picks(NamedTuple):
    """The indices of the picked sets in pick order, and the highest score of each."""

    indices: Indices
    scores: NDArray[np.float64]


class _Candidates(NamedTuple):
    indices: Indices  # ascending
    bounds: NDArray[np.float64]  # the highest score to the references compared so far
    compared_counts: NDArray[np.int64]  # the number of those references


def pick_from_fingerprints(fingerprints: Fingerprints, pick_count: int) -> Indices:
    """Return the indices of a MaxMin pick that starts from index 0. Ties go to the lowest index."""
    count = fingerprints.compound_count
    if not count:
        return np.empty(0, np.int64)
    index, order = build_index(fingerprints, np.arange(count))
    sets = extract_token_sets(index, np.argsort(order)).sets
    return pick_max_min(TaskPool(sets, 1), count, pick_count, 0).indices


def pick_max_min(
    pool: TaskPool[TokenSets],
    candidate_count: int,
    pick_count: int,
    first_pick: int,
    progress: ProgressCallback = ignore_progress,
) -> Picks:
    """Pick up to `pick_count` of the first `candidate_count` sets, and avoid all later sets.

    `first_pick` applies if there is no set to avoid. Ties go to the lowest index.
    """
    picker = _Picker(pool, candidate_count, min(pick_count, candidate_count), progress)
    if 0 < candidate_count == pool.shared.set_count:
        picker.add_picks(Picks(np.array([first_pick]), np.zeros(1)))
    return picker.pick_remaining()


class _Picker:
    def __init__(
        self,
        pool: TaskPool[TokenSets],
        candidate_count: int,
        pick_count: int,
        progress: ProgressCallback,
    ) -> None:
        self._pool, self._pick_count, self._progress = pool, pick_count, progress
        self._sets = pool.shared.create_readonly_view()
        self._references = np.arange(candidate_count, self._sets.set_count)
        self._scores = np.empty(0)
        self._bounds = np.zeros(candidate_count)  # infinite for a pick
        self._compared_counts = np.zeros(candidate_count, np.int64)
        self._marks = np.zeros(self._sets.vocabulary_size, np.uint8)

    def add_picks(self, picks: Picks) -> None:
        self._references = np.append(self._references, picks.indices)
        self._scores = np.append(self._scores, picks.scores)
        self._bounds[picks.indices] = np.inf

    def pick_remaining(self) -> Picks:
        while remaining_count := self._pick_count - len(self._scores):
            if (lowest_bound := self._bounds.min()) == 1:  # only duplicates of references remain
                indices = np.flatnonzero(self._bounds == 1)[:remaining_count]
                self.add_picks(Picks(indices, np.ones(remaining_count)))
            else:
                cutoff = self._choose_cutoff(lowest_bound)
                self._pick_eagerly(self._update_bounds(cutoff), cutoff)
        return Picks(self._references[len(self._references) - self._pick_count :], self._scores)

    def _choose_cutoff(self, lowest_bound: float) -> float:
        """Return a cutoff below 1, with enough candidates under it to amortize filling blocks."""
        cutoff = lowest_bound + _CUTOFF_STEP
        if np.count_nonzero(self._bounds <= cutoff) < _MIN_TASK_SIZE:
            rank = min(_MIN_TASK_SIZE, len(self._bounds)) - 1
            cutoff = np.partition(self._bounds, rank)[rank] + _CUTOFF_STEP
        return float(min(cutoff, np.nextafter(1, 0)))

    def _report_progress(self) -> None:
        raise_if_cancelled()
        self._progress("picking", len(self._scores) / self._pick_count)

    def _update_bounds(self, cutoff: float) -> Indices:
        """Return the candidates whose highest score to all references is at most `cutoff`."""
        indices = np.flatnonzero(self._bounds <= cutoff)
        task_size = -(-len(indices) // self._pool.worker_count)
        task_size = min(max(task_size, _MIN_TASK_SIZE), _MAX_TASK_SIZE)
        arguments = (
            (self._references, self._select_candidates(indices[start : start + task_size]), cutoff)
            for start in range(0, len(indices), task_size)
        )
        heartbeat = None if self._progress is ignore_progress else self._report_progress
        for updated in self._pool.map_tasks(_compare_with_references, arguments, heartbeat):
            self._bounds[updated.indices] = updated.bounds
            self._compared_counts[updated.indices] = updated.compared_counts
        return indices[self._bounds[indices] <= cutoff]

    def _pick_eagerly(self, indices: Indices, cutoff: float) -> None:
        """Pick among `indices`, whose bounds are exact, until all of them exceed `cutoff`."""
        while len(indices) and (remaining_count := self._pick_count - len(self._scores)):
            self._report_progress()
            count = min(remaining_count, 1 + _COMPARISONS_PER_CALL // len(indices))
            picks = Picks(np.empty(count, np.int64), np.empty(count))
            count = _pick_lowest(self._sets, indices, self._bounds, cutoff, self._marks, picks)
            self.add_picks(Picks(picks.indices[:count], picks.scores[:count]))
            indices = indices[self._bounds[indices] <= cutoff]

    def _select_candidates(self, indices: Indices) -> _Candidates:
        return _Candidates(indices, self._bounds[indices], self._compared_counts[indices])


def _compare_with_references(
    sets: TokenSets, references: Indices, candidates: _Candidates, cutoff: float
) -> _Candidates:
    """Return `candidates`, each compared until its bound exceeds `cutoff` or is exact."""
    sets, candidates = sets.create_readonly_view(), _Candidates._make(map(np.array, candidates))
    references = np.array(references)  # an unpickled array may be read-only
    first = int(candidates.compared_counts.min()) // LANE_COUNT * LANE_COUNT
    block = allocate_block(sets, references[first:])
    for start in range(first, len(references), _REFERENCES_PER_CALL):
        raise_if_cancelled()
        stop = min(start + _REFERENCES_PER_CALL, len(references))
        is_due = (candidates.bounds <= cutoff) & (candidates.compared_counts < stop)
        due = np.flatnonzero(is_due)
        _raise_bounds(sets, block, references[:stop], start, candidates, due, cutoff)
    return candidates


@compile_kernel
def _raise_bounds(
    sets: TokenSets,
    block: QueryBlock,
    references: Indices,
    start: int,
    candidates: _Candidates,
    due: Indices,
    cutoff: float,
) -> None:
    """Compare the `candidates` at `due` with `references[start:]`. This overwrites `due`."""
    indices, bounds, compared_counts = candidates
    bound_bits, due_count = bounds.view(np.int64), len(due)  # unlike floats, integers vectorize
    for first in range(start, len(references), LANE_COUNT):
        if not due_count:
            return
        fill_block(block, sets, references, first)
        stop, kept_count = min(first + LANE_COUNT, len(references)), 0
        for i in range(due_count):
            candidate = due[i]
            if compared_counts[candidate] < stop:
                upcoming = sets.offsets[indices[due[min(i + _PREFETCH_DISTANCE, due_count - 1)]]]
                for line in range(6):
                    prefetch_cache_line(sets.tokens, upcoming + line * _TOKENS_PER_CACHE_LINE)
                compute_block_scores(block, sets, indices[candidate])
                highest = bound_bits[candidate]
                for lane in range(len(block.score_bits)):
                    highest = max(highest, block.score_bits[lane])
                bound_bits[candidate], compared_counts[candidate] = highest, stop
            due[kept_count] = candidate
            kept_count += bounds[candidate] <= cutoff
        due_count = kept_count
        clear_block(block, sets, references, first)


@compile_kernel
def _pick_lowest(
    sets: TokenSets,
    indices: Indices,
    bounds: NDArray[np.float64],
    cutoff: float,
    marks: NDArray[np.uint8],
    picks: Picks,
) -> int:
    """Fill `picks` from `indices` while a bound is at most `cutoff`. Return their number."""
    for pick_count in range(len(picks.indices)):
        pick = indices[0]
        for index in indices:
            if bounds[index] < bounds[pick]:
                pick = index
        if bounds[pick] > cutoff:
            return pick_count
        picks.indices[pick_count], picks.scores[pick_count] = pick, bounds[pick]
        bounds[pick] = np.inf
        mark_tokens(sets, pick, marks, 1)
        for index in indices:
            if bounds[index] <= cutoff:
                bounds[index] = max(bounds[index], compute_pair_score(sets, pick, marks, index))
        mark_tokens(sets, pick, marks, 0)
    return len(picks.indices)
