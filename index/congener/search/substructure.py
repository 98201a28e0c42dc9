"""`contains` and `lacks`: matching in the graph index, with RDKit for the undecided rows.

A row's ordinal is its index in its segment's row order, which is the order of the graph index.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
from numpy.typing import NDArray

from congener.chemistry.cost_estimation import is_inexpensive_pattern
from congener.errors import LimitError
from congener.graph_index.index import MatchResult
from congener.graph_index.planner import QueryPlan
from congener.inverted_index.bitset import Bitset
from congener.limits import Limits
from congener.models.filters import FilterOptions
from congener.models.results import SearchedPattern
from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.process_pool import WorkerTimeoutError, get_background_pool, get_shared_pool
from congener.runtime.thread_pool import map_ordered
from congener.search.searcher import FilteredSegment, Searcher
from congener.search.worker_tasks import (
    CompiledPattern,
    compile_pattern,
    verify_before_deadline,
    verify_pattern,
)
from congener.storage.compounds import read_rows
from congener.storage.segments import Segment

Ordinals = NDArray[np.int64]

_VERIFICATION_BATCH_SIZE = 250
_MAX_SHARED_POOL_SECONDS = 1  # a slower pattern moves to the background pool


class PatternMatcher:
    """The patterns of one request. Matching is limited to `max_request_seconds` per query."""

    def __init__(self, searcher: Searcher, options: FilterOptions) -> None:
        self._searcher = searcher
        self._slow_patterns: set[str] = set()
        pattern_count = len(options.contains) + len(options.lacks)
        searcher.limits.check_limit("max_patterns", pattern_count, "the number of patterns")
        self.restart_timeout()
        self._required = [self._compile_pattern(text) for text in dict.fromkeys(options.contains)]
        self._forbidden = [self._compile_pattern(text) for text in dict.fromkeys(options.lacks)]
        self._plans: dict[tuple[Segment, str], QueryPlan] = {}

    def describe_patterns(self) -> list[SearchedPattern]:
        """Return the SMARTS that is searched for each pattern."""
        return [
            *(SearchedPattern("contains", text, smarts) for text, smarts, _ in self._required),
            *(SearchedPattern("lacks", text, smarts) for text, smarts, _ in self._forbidden),
        ]

    def restart_timeout(self) -> None:
        """Begin the time limit of the next query."""
        searcher = self._searcher
        self._deadline = (
            time.monotonic() + searcher.limits.max_request_seconds - searcher.build_seconds
        )

    def screen_rows(self, segment: Segment) -> Ordinals:
        """Return the ordinals that pass the screen of every `contains`. There must be one."""
        first, *others = (self._get_plan(segment, pattern) for pattern in self._required)
        ordinals = segment.graph_index.screen_rows(first)
        for plan in others:
            ordinals = segment.graph_index.screen_rows(
                plan, _create_bitset(segment, ordinals).words
            )
        return ordinals

    def match_range(
        self, filtered: FilteredSegment, candidates: Bitset | None, start: int, stop: int
    ) -> Ordinals:
        """Return the passing ordinals in [start, stop) among `candidates` (all if None), sorted."""
        segment = filtered.segment

        def match_candidates(pattern: CompiledPattern) -> Ordinals:
            words = None if candidates is None else candidates.words
            plan = self._get_plan(segment, pattern)
            search = partial(segment.graph_index.search_range, plan, words, stop=stop)
            return self._collect_matches(filtered, pattern, search, start, stop)

        for pattern in self._required:
            ordinals = match_candidates(pattern)
            if not len(ordinals) or (pattern is self._required[-1] and not self._forbidden):
                return ordinals
            candidates = _create_bitset(segment, ordinals)
        if candidates is None:
            candidates = Bitset.from_mask(np.ones(segment.index.size, bool))
        for pattern in self._forbidden:
            if len(ordinals := match_candidates(pattern)):
                candidates = candidates.clear_positions(ordinals)
        return candidates.list_positions(start, stop)

    def match_ordinals(self, filtered: FilteredSegment, ordinals: Ordinals) -> Ordinals:
        """Return those of a few `ordinals` that pass, in any order."""
        segment = filtered.segment
        for patterns in self._required, self._forbidden:
            for pattern in patterns:
                if not len(ordinals):
                    return ordinals
                plan = self._get_plan(segment, pattern)
                search = partial(segment.graph_index.search_positions, plan, ordinals)
                matches = self._collect_matches(filtered, pattern, search, 0, len(ordinals))
                if patterns is self._required:
                    ordinals = matches
                elif len(matches):
                    ordinals = np.setdiff1d(ordinals, matches, assume_unique=True)
        return ordinals

    def _compile_pattern(self, text: str) -> CompiledPattern:
        limits = self._searcher.limits
        timeout_seconds = self._check_deadline()
        if is_inexpensive_pattern(text):
            return compile_pattern(text, limits)
        with _translate_timeout(limits):
            pool = get_shared_pool()
            return pool.run_task(compile_pattern, text, limits, timeout_seconds=timeout_seconds)

    def _get_plan(self, segment: Segment, pattern: CompiledPattern) -> QueryPlan:
        if (key := (segment, pattern.text)) not in self._plans:
            self._plans[key] = segment.graph_index.plan_query(pattern.query)
        return self._plans[key]

    def _collect_matches(
        self,
        filtered: FilteredSegment,
        pattern: CompiledPattern,
        search: Callable[[int], MatchResult],
        start: int,
        stop: int,
    ) -> Ordinals:
        """Resume `search` from `start` until `stop`, and return its verified matches, sorted."""
        matches, undecided = [np.empty(0, np.int64)], []
        while start < stop:
            self._check_deadline()
            result = search(start)
            matches.append(result.matches)
            if len(result.undecided):
                undecided.append(result.undecided)
            start = result.next_start
        if not undecided:
            return np.concatenate(matches)
        verified = self._verify_rows(filtered, pattern, np.concatenate(undecided))
        return np.sort(np.concatenate([*matches, *verified]))

    def _verify_rows(
        self, filtered: FilteredSegment, pattern: CompiledPattern, ordinals: Ordinals
    ) -> list[Ordinals]:
        """Match with RDKit, in workers because only a process can be stopped."""
        reader, searcher = filtered.reader, self._searcher

        def read_batch(start: int) -> tuple[Ordinals, list[str | None]]:
            batch = ordinals[start : start + _VERIFICATION_BATCH_SIZE]
            rows = filtered.segment.sorted_rows[batch].tolist()
            return batch, read_rows(reader.transaction.connection, rows).smiles

        def verify_batch(batch: tuple[Ordinals, list[str | None]]) -> Ordinals:
            arguments = reader.fingerprint_config, pattern.text, batch[1]
            if pattern.text not in self._slow_patterns:
                timeout_seconds = min(_MAX_SHARED_POOL_SECONDS, self._check_deadline())
                with suppress(WorkerTimeoutError):
                    is_match = get_shared_pool().run_task(
                        verify_pattern, *arguments, timeout_seconds=timeout_seconds
                    )
                    return np.compress(is_match, batch[0])
                self._slow_patterns.add(pattern.text)
            deadline = time.monotonic() + self._check_deadline()
            is_match = get_background_pool().run_task(verify_before_deadline, deadline, *arguments)
            return np.compress(is_match, batch[0])

        batches = map(read_batch, range(0, len(ordinals), _VERIFICATION_BATCH_SIZE))
        with _translate_timeout(searcher.limits):
            if len(ordinals) <= _VERIFICATION_BATCH_SIZE or searcher.thread_count == 1:
                return list(map(verify_batch, batches))
            return list(map_ordered(verify_batch, batches, searcher.thread_count))

    def _check_deadline(self) -> float:
        """Return the remaining seconds, or raise if there are none or the request is cancelled."""
        raise_if_cancelled()
        remaining_seconds = self._deadline + self._searcher.build_seconds - time.monotonic()
        if remaining_seconds <= 0:
            raise _create_timeout_error(self._searcher.limits)
        return remaining_seconds


def _create_bitset(segment: Segment, ordinals: Ordinals) -> Bitset:
    return Bitset.from_positions(ordinals, segment.index.size)


def _create_timeout_error(limits: Limits) -> LimitError:
    cause = "matching the patterns was stopped (try simpler ones): it ran"
    return limits.create_error("max_request_seconds", cause)


@contextmanager
def _translate_timeout(limits: Limits) -> Iterator[None]:
    try:
        yield
    except WorkerTimeoutError:
        raise _create_timeout_error(limits) from None
