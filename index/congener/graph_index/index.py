"""The graph index of one segment, in row order: its arrays, and searches over them."""

import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.graph_index import matcher, screen
from congener.graph_index.adjacency import EDGE_STRIDE
from congener.graph_index.planner import QueryPlan, TypeStatistics, plan_query
from congener.graphs import CompiledQuery, Graphs, unpack_atom_types
from congener.runtime.jit import create_readonly_view, create_readonly_views
from congener.runtime.thread_pool import get_core_count

# A step maps or releases one atom, in about 15 ns.
DEFAULT_STEP_BUDGET = 2_000_000
MAX_ROW_STEPS = 2_000_000  # a compound that needs more is undecided

_BLOCK_ROWS = 64 * screen.BLOCK_WORDS
_BUILD_TASK_ROWS = 16 * _BLOCK_ROWS
_MIN_SCREEN_BATCH_SIZE, _MAX_SCREEN_BATCH_SIZE = 256, 8192
_GRAPH_ARRAY_NAMES = (  # stored names, in the order of the fields of Graphs
    "graph_atom_types",
    "graph_atom_offsets",
    "graph_atoms",
    "graph_bond_offsets",
    "graph_bonds",
    "graph_parent_atom_counts",
    "graph_flags",
)


class MatchResult(NamedTuple):
    """The outcome for the candidates that one call examined. All others of them do not match."""

    matches: NDArray[np.int64]  # positions, in the order examined
    undecided: NDArray[np.int64]  # positions that RDKit must verify, in the order examined
    next_start: int  # the `start` that resumes the search


def build_index_arrays(batch: Graphs, *, with_screen: bool = True) -> dict[str, NDArray[Any]]:
    """Return the arrays of the index of `batch`. Each name starts with `graph_`.

    Without a screen, the index supports only `search_positions` and `count_occurrences`.
    """
    batch = Graphs(*create_readonly_views(batch))
    features = unpack_atom_types(batch.atom_types)
    labels, classes = screen.compute_atom_labels(features), screen.compute_type_classes(features)
    max_atom_count = int(np.diff(batch.atom_offsets).max(initial=0))
    screened_count = batch.compound_count if with_screen else 0
    word_count = -(-screened_count // _BLOCK_ROWS) * screen.BLOCK_WORDS
    bitmaps = np.zeros((screen.BIT_COUNT, word_count), np.uint64)

    def fill_rows(start: int) -> NDArray[np.int64]:
        range_type_counts = np.zeros(len(batch.atom_types), np.int64)
        screen.fill_bitmaps(
            batch,
            start,
            min(start + _BUILD_TASK_ROWS, screened_count),
            labels,
            classes,
            np.empty(max_atom_count, np.int32),
            np.empty(max_atom_count * EDGE_STRIDE, np.int32),
            np.empty(max_atom_count, np.int32),
            screen.create_walk_buffer(max_atom_count),
            np.zeros(screen.BIT_COUNT, np.uint64),
            bitmaps,
            range_type_counts,
        )
        return range_type_counts

    if not screened_count:
        type_counts = np.bincount(batch.atoms, minlength=len(batch.atom_types))
    elif screened_count <= _BUILD_TASK_ROWS:
        type_counts = fill_rows(0)
    else:
        with ThreadPoolExecutor(get_core_count()) as executor:
            starts = range(0, screened_count, _BUILD_TASK_ROWS)
            type_counts = np.sum(list(executor.map(fill_rows, starts)), axis=0)
    bit_counts = np.bitwise_count(bitmaps).sum(axis=1)
    return {
        **dict(zip(_GRAPH_ARRAY_NAMES, create_readonly_views(batch), strict=True)),
        "graph_screen": bitmaps,
        "graph_bits_by_frequency": np.argsort(bit_counts, kind="stable").astype(np.int32),
        "graph_type_counts": type_counts,
        "graph_max_atom_count": np.array([max_atom_count], np.int64),
    }


class GraphIndex:
    """Searches the arrays of `build_index_arrays`, which may be read-only. It is thread-safe."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.graphs = Graphs(*create_readonly_views(arrays[name] for name in _GRAPH_ARRAY_NAMES))
        self.row_count = self.graphs.compound_count
        self._bitmaps = create_readonly_view(arrays["graph_screen"])
        self._bits_by_frequency = create_readonly_view(arrays["graph_bits_by_frequency"])
        self._max_atom_count = int(arrays["graph_max_atom_count"][0])
        self._all_rows = np.full(self._bitmaps.shape[1], np.iinfo(np.uint64).max, np.uint64)
        features = unpack_atom_types(self.graphs.atom_types)
        self._types = TypeStatistics(
            features,
            screen.compute_atom_labels(features),
            screen.compute_type_classes(features),
            create_readonly_view(arrays["graph_type_counts"]),
        )

    def plan_query(self, query: CompiledQuery) -> QueryPlan:
        """Prepare `query` for searches of this index, and of no other."""
        query = CompiledQuery(*create_readonly_views(query))
        return plan_query(query, self._types, self._bits_by_frequency)

    def screen_rows(
        self, plan: QueryPlan, candidate_words: NDArray[np.uint64] | None = None
    ) -> NDArray[np.int64]:
        """Return the rows in `candidate_words` that pass the screen, without matching."""
        candidates = self._get_candidates(candidate_words, 0, self.row_count)
        buffer = np.empty(self.row_count, np.int64)  # pages that are not written cost nothing
        count, _ = screen.screen_rows(
            self._bitmaps, plan.screen_bits, candidates, 0, self.row_count, buffer
        )
        return buffer[:count]

    def search_range(
        self,
        plan: QueryPlan,
        candidates: NDArray[np.uint64] | None = None,
        start: int = 0,
        stop: int | None = None,
        *,
        max_matches: int = sys.maxsize,
        step_budget: int = DEFAULT_STEP_BUDGET,
    ) -> MatchResult:
        """Screen and match the rows in [start, stop) that are set in the bitset `candidates`.

        The call returns after `max_matches` definite matches, or after the row that exhausts
        `step_budget`. The range is complete when `next_start` equals `stop` (or `row_count`).
        """
        stop = self.row_count if stop is None else stop
        candidates = self._get_candidates(candidates, start, stop)
        state = matcher.create_matcher_state(plan, self._max_atom_count)
        batch_size = min(max(2 * int(max_matches), _MIN_SCREEN_BATCH_SIZE), _MAX_SCREEN_BATCH_SIZE)
        buffer = np.empty(batch_size, np.int64)
        matches, undecided = [buffer[:0]], [buffer[:0]]
        while start < stop and max_matches > 0 and step_budget > 0:
            count, start = screen.screen_rows(
                self._bitmaps, plan.screen_bits, candidates, int(start), int(stop), buffer
            )
            results, step_count = self._match_rows(
                plan, state, buffer[:count], max_matches, step_budget
            )
            if len(results) < count:
                start = int(buffer[len(results)])
            matches.append(buffer[: len(results)][results == matcher.MATCH])
            undecided.append(buffer[: len(results)][results == matcher.UNDECIDED])
            max_matches -= len(matches[-1])
            step_budget -= step_count
        return MatchResult(np.concatenate(matches), np.concatenate(undecided), start)

    def search_positions(
        self,
        plan: QueryPlan,
        positions: NDArray[np.integer],
        start: int = 0,
        *,
        max_matches: int = sys.maxsize,
        step_budget: int = DEFAULT_STEP_BUDGET,
    ) -> MatchResult:
        """Match the rows `positions[start:]` in that order, with the limits of `search_range`.

        `next_start` is an index into `positions`, and equals its length at the end.
        """
        rows = np.ascontiguousarray(positions[start:], np.int64)
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.row_count:
            raise ValueError(f"positions must be in [0, row_count={self.row_count})")
        state = matcher.create_matcher_state(plan, self._max_atom_count)
        results, _ = self._match_rows(plan, state, rows, max_matches, step_budget)
        rows = rows[: len(results)]
        return MatchResult(
            rows[results == matcher.MATCH], rows[results == matcher.UNDECIDED], start + len(results)
        )

    def count_occurrences(self, query: CompiledQuery) -> NDArray[np.int32]:
        """Count each row's distinct matches of a query of one atom or one bond; -1 if undecided."""
        plan = self.plan_query(query)
        state = matcher.create_matcher_state(plan, self._max_atom_count)
        rows = np.arange(self.row_count, dtype=np.int64)
        return self._match_rows(plan, state, rows, sys.maxsize, sys.maxsize, is_counting=True)[0]

    def _get_candidates(
        self, words: NDArray[np.uint64] | None, start: int, stop: int
    ) -> NDArray[np.uint64]:
        """Return `words`, or by default all rows, after checking that they cover [start, stop)."""
        words = self._all_rows if words is None else words
        if not 0 <= start <= stop <= min(self.row_count, 64 * len(words)):
            raise ValueError(
                f"range [{start}, {stop}) exceeds row_count={self.row_count} "
                f"or the {64 * len(words)} bits of candidates"
            )
        return create_readonly_view(words)

    def _match_rows(
        self,
        plan: QueryPlan,
        state: matcher.MatcherState,
        positions: NDArray[np.int64],
        max_matches: int,
        step_budget: int,
        is_counting: bool = False,
    ) -> tuple[NDArray[np.int32], int]:
        results = np.empty(len(positions), np.int32)
        row_count, step_count = matcher.match_rows(
            self.graphs,
            self._types.features,
            plan,
            state,
            create_readonly_view(positions),
            results,
            (int(max_matches), int(step_budget), MAX_ROW_STEPS),
            is_counting,
        )
        return results[:row_count], step_count
