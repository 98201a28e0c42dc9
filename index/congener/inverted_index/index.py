"""A searchable set of fingerprints."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.inverted_index.ann_candidates import AnnIndex
from congener.inverted_index.arrays import TokenIndex
from congener.inverted_index.bitset import Bitset
from congener.inverted_index.builder import map_tokens_to_features, reconstruct_fingerprints
from congener.inverted_index.plan_executor import execute_plan
from congener.inverted_index.planner import SearchParameters, choose_plan
from congener.inverted_index.query_weights import get_scratch_buffers
from congener.inverted_index.top_k import BatchCollector
from congener.runtime.jit import create_readonly_view


class InvertedIndex:
    """A `TokenIndex` for exact scoring, and lazily loaded ANN indexes for candidate generation.

    `ann_index(use_sqrt)` returns the ANN index over CountSketches or square-root sketches.
    `positions_by_row` is `argsort(tokens.rows)`, if the caller already has it.
    `payloads` has, by position, a value that each hit carries; by default, 0.
    """

    def __init__(
        self,
        tokens: TokenIndex,
        ann_index: Callable[[bool], AnnIndex],
        positions_by_row: NDArray[np.integer] | None = None,
        payloads: NDArray[np.uint32] | None = None,
    ) -> None:
        self.tokens = tokens
        self._payloads = create_readonly_view(
            np.empty(0, np.uint32) if payloads is None else payloads
        )
        self.size = len(tokens.rows)
        self._get_ann_index = ann_index
        self.positions_by_row = (
            np.argsort(tokens.rows) if positions_by_row is None else positions_by_row
        )
        # Not `cached_property`: on Python 3.11 a forked child can inherit its lock in a held state.
        self._sorted_rows: NDArray[np.int64] | None = None
        self._token_to_feature: NDArray[np.uint32] | None = None

    def search(
        self,
        queries: Fingerprints,
        parameters: SearchParameters,
        allowed: Bitset,
        collector: BatchCollector,
        library_index: int,
    ) -> None:
        """Add each query's competitive hits among the `allowed` rows to `collector`."""
        plan = choose_plan(
            self.tokens, self._get_ann_index, queries, parameters, allowed, collector
        )
        buffers = get_scratch_buffers(self.size)
        execute_plan(
            self.tokens,
            queries,
            parameters.measure,
            plan,
            allowed.words,
            collector,
            library_index,
            self._payloads,
            buffers,
        )

    def reconstruct_fingerprints(self, positions: NDArray[np.integer]) -> Fingerprints:
        """Return the fingerprints that were indexed at `positions`."""
        if self._token_to_feature is None:
            self._token_to_feature = map_tokens_to_features(self.tokens)
        return reconstruct_fingerprints(
            self.tokens, self._token_to_feature, positions.astype(np.int64)
        )

    def find_positions(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the position of each library row number in `rows`, or -1 if it is not indexed."""
        if not self.size:
            return np.full(len(rows), -1)
        ordinals = np.minimum(np.searchsorted(self.sorted_rows, rows), self.size - 1)
        positions = self.positions_by_row[ordinals].astype(np.int64)
        return np.where(self.sorted_rows[ordinals] == rows, positions, -1)

    @property
    def sorted_rows(self) -> NDArray[np.int64]:
        """All library row numbers, in ascending order."""
        if self._sorted_rows is None:
            self._sorted_rows = self.tokens.rows[self.positions_by_row]
        return self._sorted_rows
