"""A request's filters over the local segments.

Columns that exist are applied at once, as bitsets. Patterns, `not_in`, and expensive properties
that have no column yet, are deferred: they are tested on candidates, until so many have been
tested that evaluating them on every row is cheaper.
"""

import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from congener.errors import InvalidInputError
from congener.inverted_index.bitset import Bitset
from congener.models.filters import FilterOptions, HitOptions, Range
from congener.models.results import SearchedPattern
from congener.search.column_filters import apply_column_filters, match_range
from congener.search.novelty import NoveltyFilter
from congener.search.property_columns import (
    compute_property_values,
    get_property_column,
    is_property_available,
)
from congener.search.searcher import FilteredSegment, Searcher
from congener.search.substructure import Ordinals, PatternMatcher

_MAX_CANDIDATE_EVALUATIONS = 5_000  # of an expensive property per query; then its column is built
_MAX_EAGER_SCREEN_HITS = 2_000  # matching this many takes less time than a top-k search
_INITIAL_SCAN_SIZE = 512


def validate_filters(searcher: Searcher, options: FilterOptions) -> None:
    """Raise if a library lacks what a filter of `options` tests."""
    if options.has_structure_filters or (isinstance(options, HitOptions) and options.unique):
        for reader in searcher.readers.values():
            if not reader.fingerprint_config.has_structures:
                raise InvalidInputError(
                    "properties, patterns, alerts, `not_in` and `unique` need structures, and a "
                    "counts library has none"
                )
    if options.fields:
        field_names = searcher.get_field_names()
        for name in options.fields.keys() - set(field_names):
            hint = f"The fields are: {', '.join(field_names)}"
            raise InvalidInputError(
                f"unknown field {name[:100]!r}. {hint if field_names else 'No compound has fields'}"
            )


class RowFilter:
    """`segments` holds the rows that pass every filter that is not deferred, in row order."""

    def __init__(self, searcher: Searcher, options: FilterOptions) -> None:
        self._searcher, self._options = searcher, options
        self.segments = searcher.list_segments()
        self.patterns: list[SearchedPattern] = []
        self._matcher: PatternMatcher | None = None
        self._deferred_ranges: dict[str, Range] = {}
        self._evaluation_count = 0
        self._novelty = NoveltyFilter(searcher, options.not_in) if options.not_in else None
        if searcher.has_unreadable_rows and options.has_structure_filters:
            self.segments = list(map(_remove_unreadable_rows, self.segments))
        if options.contains or options.lacks:  # first, so that an invalid pattern fails at once
            self._matcher = PatternMatcher(searcher, options)
            self.patterns = self._matcher.describe_patterns()
        if options.properties or options.fields or options.exclude_alerts:
            self._apply_columns(options.get_property_ranges(), may_defer=True)

    @property
    def has_deferred_filters(self) -> bool:
        """Whether a row of `segments` must still pass `match_hits` or `scan_segment`."""
        return bool(self._matcher or self._deferred_ranges or self._novelty)

    @property
    def has_deferred_patterns(self) -> bool:
        """Whether `apply_deferred_filter` would evaluate patterns."""
        return self._matcher is not None

    def estimate_candidate_count(self, k: int) -> int:
        """Return how many of the best rows usually suffice for `k` to pass the deferred filters."""
        if self._matcher or self._deferred_ranges:
            return k + k // 2 + 5
        return k + k // 3 + 1  # `not_in` alone seldom excludes most of a query's neighbors

    def begin_query(self) -> None:
        """Restart the limits that apply to each query of a batch."""
        self._evaluation_count = 0
        if self._matcher:
            self._matcher.restart_timeout()

    def apply_screen(self) -> None:
        """Remove the rows that the screen excludes. If few remain, match them at once."""
        if not self._matcher or not self._options.contains:
            return
        screened = [self._matcher.screen_rows(filtered.segment) for filtered in self.segments]
        is_few = sum(len(ordinals) for ordinals in screened) <= _MAX_EAGER_SCREEN_HITS
        for index, (filtered, ordinals) in enumerate(zip(self.segments, screened, strict=True)):
            if is_few:
                ordinals = self._matcher.match_ordinals(
                    filtered, _select_allowed(filtered, ordinals)
                )
            self.segments[index] = _restrict_rows(filtered, ordinals)
        if is_few:
            self._matcher = None

    def apply_deferred_filter(self) -> None:
        """Evaluate on every row the first of: the patterns, the expensive properties, `not_in`."""
        if matcher := self._matcher:
            for index, filtered in enumerate(self.segments):
                size = filtered.segment.index.size
                ordinals = matcher.match_range(filtered, _convert_to_row_order(filtered), 0, size)
                self.segments[index] = _restrict_rows(filtered, ordinals)
            self._matcher = None
        elif self._deferred_ranges:
            self._apply_columns(self._deferred_ranges, may_defer=False)
        elif self._novelty:
            self.segments = list(map(self._novelty.select_rows, self.segments))
            self._novelty = None

    def match_hits(self, hits: NDArray[np.void]) -> NDArray[np.bool_]:
        """Return which `hits`, each with `library_index` and `row`, pass the deferred filters."""
        is_match = np.zeros(len(hits), bool)
        for filtered, indices, positions in self._searcher.locate_keys(hits):
            if self._matcher or self._deferred_ranges:
                passing = ordinals = filtered.segment.find_ordinals(hits["row"][indices])
                if self._matcher:
                    passing = self._matcher.match_ordinals(filtered, passing)
                passing_set = set(self._match_properties(filtered, passing).tolist())
                is_passing = np.array([ordinal in passing_set for ordinal in ordinals.tolist()])
                indices, positions = indices[is_passing], positions[is_passing]
            is_match[indices] = (
                self._novelty.match_positions(filtered, positions) if self._novelty else True
            )
        return is_match

    def select_skeletons(self, hashes: NDArray[np.uint32]) -> list[FilteredSegment]:
        """Return `segments` with only the rows that have one of the skeleton `hashes`."""
        selected = []
        for filtered in self.segments:
            ordinals = [
                np.empty(0, np.int64),
                *map(filtered.segment.find_skeleton, hashes.tolist()),
            ]
            selected.append(_restrict_rows(filtered, np.concatenate(ordinals)))
        return selected

    def scan_segment(
        self, filtered: FilteredSegment, start: int, expected_count: int | None
    ) -> Iterator[Ordinals]:
        """Yield the passing ordinals from `start`, in ascending blocks.

        Blocks are sized for a caller that stops after `expected_count` rows, unless that is None.
        """
        size, candidates = filtered.segment.index.size, _convert_to_row_order(filtered)
        block_size, match_count = size if expected_count is None else _INITIAL_SCAN_SIZE, 0
        while start < size:
            stop = min(size, start + block_size)
            if self._matcher:
                ordinals = self._matcher.match_range(filtered, candidates, start, stop)
            elif candidates is None:
                ordinals = np.arange(start, stop)
            else:
                ordinals = candidates.list_positions(start, stop)
            ordinals = self._match_properties(filtered, ordinals)
            if self._novelty:
                positions = filtered.segment.positions[ordinals]
                ordinals = ordinals[self._novelty.match_positions(filtered, positions)]
            yield ordinals
            match_count += len(ordinals)
            start, block_size = (
                stop,
                block_size * (2 if 4 * match_count > (expected_count or 0) else 6),
            )

    def _apply_columns(self, ranges: dict[str, Range], *, may_defer: bool) -> None:
        started = time.monotonic()
        self._deferred_ranges = {
            name: bounds
            for name, bounds in ranges.items()
            if may_defer
            and not all(is_property_available(filtered.segment, name) for filtered in self.segments)
        }
        ranges = {name: ranges[name] for name in ranges if name not in self._deferred_ranges}
        if (fields := self._options.fields or {}) or ranges:
            self.segments = [
                apply_column_filters(filtered, ranges, fields) for filtered in self.segments
            ]
        self._searcher.build_seconds += time.monotonic() - started

    def _match_properties(self, filtered: FilteredSegment, ordinals: Ordinals) -> Ordinals:
        _, reader, segment, _ = filtered
        for name, bounds in self._deferred_ranges.items():
            started = time.monotonic()
            self._evaluation_count += len(ordinals)
            is_many = self._evaluation_count > _MAX_CANDIDATE_EVALUATIONS
            if is_many or is_property_available(segment, name):
                values = get_property_column(reader, segment, name)[segment.positions[ordinals]]
                self._searcher.build_seconds += time.monotonic() - started
            else:
                values = compute_property_values(reader, name, segment.sorted_rows[ordinals])
            ordinals = ordinals[match_range(values, bounds)]
        return ordinals


def _remove_unreadable_rows(filtered: FilteredSegment) -> FilteredSegment:
    positions = filtered.segment.index.find_positions(filtered.segment.unreadable_rows)
    return filtered._replace(rows=filtered.rows.clear_positions(positions))


def _select_allowed(filtered: FilteredSegment, ordinals: Ordinals) -> Ordinals:
    if filtered.rows.row_count == filtered.segment.index.size:
        return ordinals
    return ordinals[filtered.rows.test_positions(filtered.segment.positions[ordinals])]


def _restrict_rows(filtered: FilteredSegment, ordinals: Ordinals) -> FilteredSegment:
    segment = filtered.segment
    rows = Bitset.from_positions(segment.positions[ordinals], segment.index.size)
    return filtered._replace(rows=rows.intersect_bitset(filtered.rows.words))


def _convert_to_row_order(filtered: FilteredSegment) -> Bitset | None:
    """Return the rows of `filtered` by ordinal instead of by position; None if it has all."""
    if filtered.rows.row_count == filtered.segment.index.size:
        return None
    return filtered.rows.permute(filtered.segment.positions)
