"""Similarity queries: the k nearest compounds, or all compounds at or above a threshold."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from congener.errors import ConflictError, CongenerError, InvalidInputError, NotFoundError
from congener.fingerprints import Fingerprints
from congener.inverted_index.top_k import HIT_DTYPE, TopHits
from congener.models.results import SearchedQuery, SearchResult
from congener.models.search import DEFAULT_K, SearchOptions
from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.thread_pool import map_ordered
from congener.search.deferred_hits import DeferredHits
from congener.search.filters import RowFilter, validate_filters
from congener.search.hit_classifier import HitClassifier
from congener.search.hit_fetcher import CollectedHits, HitFetcher, HitList, has_top_tie
from congener.search.query_parser import ParsedQuery, QueryLike, get_query_name, parse_query
from congener.search.searcher import RowKey, Searcher
from congener.search.top_hits import ShardHits, collect_top_hits, create_search_parameters
from congener.search.unique_hits import FetchedQuery, select_unique_hits
from congener.storage import id_column

Tag = TypeVar("Tag")

MAX_HITS_PER_BATCH = 200_000

_LOCAL_BATCH_SIZE = 64
_SHARDED_BATCH_SIZE = 256  # amortizes the round trip to the shards
_FIELDS_PER_HIT = 4  # for MAX_HITS_PER_BATCH, this many fields count as one more hit
_SLOW_QUERY_SECONDS = 0.1
# Deferred filters are tested on candidates up to these counts, and then on all rows.
_MAX_CANDIDATE_QUERIES = 32
_MAX_PATTERN_CANDIDATES = 200
_MAX_PROPERTY_CANDIDATES = 5_000


class _BatchEntry(NamedTuple):
    name: str | None
    outcome: ParsedQuery | CongenerError


class SimilaritySearch:
    """Queries that share their `options`, whose filters are evaluated once."""

    def __init__(
        self, searcher: Searcher, options: SearchOptions, *, is_shard: bool = False
    ) -> None:
        self.searcher, self._options, limits = searcher, options, searcher.limits
        self.is_unbounded = options.k is None and options.threshold is not None
        self.k = limits.max_k if self.is_unbounded else options.k or min(DEFAULT_K, limits.max_k)
        self._fetch_count = self.k + self.is_unbounded  # one more shows whether max_k cut the list
        if options.unique:  # enough that few queries are run again for their repeated parents
            self._fetch_count += self.k // 4 + 1
        limits.check_limit("max_k", self.k, "k")
        if not is_shard:  # a shard may lack a field that its library has
            searcher.get_fingerprint_config()
            validate_filters(searcher, options)
        self._parameters = create_search_parameters(options)
        self._filter = RowFilter(searcher, options)
        self._filter.apply_screen()
        self.fetcher = HitFetcher(searcher, options, self._filter)

    @property
    def is_exact(self) -> bool:
        """Whether the hits fetched so far equal those of a full scan of every stored compound."""
        return not (self._options.approximate or self.searcher.has_unreadable_rows)

    def execute(self, query: QueryLike) -> SearchResult:
        """Return the result of one query, or raise if it is invalid."""
        parsed = parse_query(self.searcher, query)
        fingerprints = Fingerprints.from_counts([parsed.structure.counts])
        collected = self.collect_hits(fingerprints, self._fetch_count, self.searcher.thread_count)
        [hit_list] = self._create_hit_lists(collected, [parsed.classifier])
        return self._create_result(get_query_name(query), parsed, hit_list)

    def execute_batch(
        self, queries: Iterable[QueryLike], check_deadline: Callable[[], None] = lambda: None
    ) -> Iterator[SearchResult]:
        """Yield the result of each query in order, using all cores. An invalid one has `error`.

        `check_deadline` is called after each query that was slow to fingerprint, and may raise.
        """
        batches = self._parse_batches(iter(queries), check_deadline)
        for entries, batch_hit_lists in self._search_batches(batches, check_deadline):
            hit_lists = iter(batch_hit_lists)
            for name, outcome in entries:
                raise_if_cancelled()
                if isinstance(outcome, ParsedQuery):
                    yield self._create_result(name, outcome, next(hit_lists))
                    outcome.release_molecules()  # the caller may keep every result
                else:
                    yield SearchResult(SearchedQuery(name, None), [], exact=False, error=outcome)

    def select_hits(
        self,
        collected: CollectedHits,
        classifiers: Sequence[HitClassifier | None],
        excluded_keys: Sequence[RowKey],
    ) -> list[HitList]:
        """Return the final hits of queries that are the stored rows `excluded_keys`.

        A query is not its own hit, and `max_k` does not cut a threshold search.
        """
        fetched = self._fetch_queries(collected, classifiers, excluded_keys)
        k = sys.maxsize if self.is_unbounded else self.k
        hit_lists = self._remove_repeats(fetched, k=k)
        return [self._pick_diverse(hit_list.truncate_hits(k)) for hit_list in hit_lists]

    def collect_hits(self, queries: Fingerprints, k: int, thread_count: int = 1) -> CollectedHits:
        """Find each query's `k` best rows. Without deferred filters, any thread may call this."""
        searcher, row_filter = self.searcher, self._filter
        if row_filter.has_deferred_patterns and queries.compound_count > _MAX_CANDIDATE_QUERIES:
            row_filter.apply_deferred_filter()
        if row_filter.has_deferred_filters:
            indices = np.arange(queries.compound_count)[:, np.newaxis]
            hit_lists = [self._collect_passing(queries.select_rows(index), k) for index in indices]
            hits = np.concatenate([np.empty(0, HIT_DTYPE), *hit_lists])
            local = TopHits(np.cumsum([0, *map(len, hit_lists)]), hits)
        else:
            local = self._collect_candidates(queries, k, thread_count)
        if not searcher.sharded_readers:
            return CollectedHits(local, [], k, queries)
        started = time.monotonic()
        shards = searcher.run_on_shards(_search_shard, queries, self._options, k)
        # The first round trip includes the columns that the shards compute for a filter.
        searcher.build_seconds = searcher.build_seconds or time.monotonic() - started
        return CollectedHits(local, shards, k, queries)

    def collect_batches(
        self, batches: Iterable[tuple[Tag, Fingerprints]], k: int
    ) -> Iterator[tuple[Tag, CollectedHits]]:
        """Collect `batches` in other threads, while this one does the work that needs the GIL."""

        def collect_batch(batch: tuple[Tag, Fingerprints]) -> tuple[Tag, CollectedHits]:
            return batch[0], self.collect_hits(batch[1], k)

        # A deferred filter reads the database, whose connection belongs to this thread.
        if self._filter.has_deferred_filters or self.searcher.thread_count == 1:
            return map(collect_batch, batches)
        return map_ordered(collect_batch, batches, self.searcher.thread_count)

    def _collect_candidates(self, queries: Fingerprints, k: int, thread_count: int = 1) -> TopHits:
        segments, threshold = self._filter.segments, self._options.threshold or 0.0
        return collect_top_hits(segments, queries, self._parameters, k, threshold, thread_count)

    def _collect_passing(self, query: Fingerprints, k: int) -> NDArray[np.void]:
        """Test ever more candidates in score order, until `k` pass the deferred filters."""
        row_filter, is_match = self._filter, np.empty(0, bool)
        row_filter.begin_query()
        fetch_count = row_filter.estimate_candidate_count(k)
        while row_filter.has_deferred_filters:
            candidates = self._collect_candidates(query, fetch_count).hits
            is_match = np.append(is_match, row_filter.match_hits(candidates[len(is_match) :]))
            match_count = int(is_match.sum())
            if match_count >= k or len(candidates) < fetch_count:
                return candidates[is_match][:k]
            fetch_count = 3 * (k + 1) * fetch_count // (2 * match_count + 1)
            is_pattern = row_filter.has_deferred_patterns
            if fetch_count > 2 * k + (
                _MAX_PATTERN_CANDIDATES if is_pattern else _MAX_PROPERTY_CANDIDATES
            ):
                row_filter.apply_deferred_filter()
                fetch_count, is_match = row_filter.estimate_candidate_count(k), is_match[:0]
        return self._collect_candidates(query, k).hits

    def _search_batches(
        self,
        batches: Iterator[tuple[list[_BatchEntry], Fingerprints]],
        check_deadline: Callable[[], None],
    ) -> Iterator[tuple[list[_BatchEntry], Sequence[HitList | DeferredHits]]]:
        """Yield the entries of each batch, and the hits of the valid ones."""
        all_entries: list[_BatchEntry] = []
        all_fetched: list[FetchedQuery] = []
        for entries, collected in self.collect_batches(batches, self._fetch_count):
            valid = [outcome for _, outcome in entries if isinstance(outcome, ParsedQuery)]
            classifiers = [parsed.classifier for parsed in valid]
            if self._options.unique != "parent-across-queries":
                yield entries, self._create_hit_lists(collected, classifiers, check_deadline)
                continue
            all_entries += entries
            all_fetched += self._fetch_queries(collected, classifiers)
            check_deadline()
            for parsed in valid:
                parsed.release_molecules()
        if all_entries:
            yield all_entries, self._remove_repeats(all_fetched, check_deadline)

    def _create_hit_lists(
        self,
        collected: CollectedHits,
        classifiers: Sequence[HitClassifier | None],
        check_deadline: Callable[[], None] = lambda: None,
    ) -> Sequence[HitList | DeferredHits]:
        """Return each query's hits. Those whose order is final already are read on demand."""
        if not self._can_defer_hits():
            return self._remove_repeats(self._fetch_queries(collected, classifiers), check_deadline)
        hit_lists: list[HitList | DeferredHits] = []
        for index, (start, end) in enumerate(pairwise(collected.local.offsets.tolist())):
            keys, classifier = collected.local.hits[start:end], classifiers[index]
            if not 0 < len(keys) <= self.k or has_top_tie(keys, collected.k):
                query = collected.select_local_query(index)
                with self.searcher.get_read_group().lock:  # any thread may read an earlier result
                    hit_lists += self.fetcher.fetch_hit_lists(query, [classifier])
            else:
                hit_lists.append(DeferredHits(self.searcher, keys, classifier))
        return hit_lists

    def _can_defer_hits(self) -> bool:
        options, is_sharded = self._options, bool(self.searcher.sharded_readers)
        if options.needs_stored_rows or options.unique or options.diverse or is_sharded:
            return False
        sizes = [filtered.segment.index.size for filtered in self._filter.segments]
        return max(sizes, default=0) >= id_column.MIN_ID_COLUMN_ROWS

    def _fetch_queries(
        self,
        collected: CollectedHits,
        classifiers: Sequence[HitClassifier | None],
        excluded_keys: Sequence[RowKey] = (),
    ) -> list[FetchedQuery]:
        hit_lists = self.fetcher.fetch_hit_lists(collected, classifiers)
        if excluded_keys:
            hit_lists = list(map(HitList.remove_row, hit_lists, excluded_keys))
        queries = collected.queries

        def fetch_more(index: int, hit_count: int) -> HitList:
            more = self.collect_hits(queries.select_rows(np.array([index])), hit_count)
            selected = slice(index, index + 1)
            [fetched] = self._fetch_queries(more, classifiers[selected], excluded_keys[selected])
            return fetched.hit_list

        return [
            FetchedQuery(hit_list, partial(fetch_more, index))
            for index, hit_list in enumerate(hit_lists)
        ]

    def _remove_repeats(
        self,
        fetched: list[FetchedQuery],
        check_deadline: Callable[[], None] = lambda: None,
        k: int | None = None,
    ) -> list[HitList]:
        """Apply `unique`, to at most `k` hits for each query: by default, the search's."""
        if not (self._options.unique and fetched):
            return [query.hit_list for query in fetched]
        groups = [[query] for query in fetched] if self._options.unique == "parent" else [fetched]
        return [
            hit_list
            for group in groups
            for hit_list in select_unique_hits(
                self.searcher, group, k or self.k, self.is_unbounded, check_deadline
            )
        ]

    def _pick_diverse(self, hit_list: HitList) -> HitList:
        if not self._options.diverse:
            return hit_list
        # Imported lazily, because a plain search does not need its kernels.
        from congener.search.diverse_hits import pick_diverse_hits

        return pick_diverse_hits(self.searcher, hit_list, self._options.diverse)

    def _create_result(
        self, name: str | None, parsed: ParsedQuery, hit_list: HitList | DeferredHits
    ) -> SearchResult:
        query, patterns = SearchedQuery(name, parsed.structure), self._filter.patterns
        if isinstance(hit_list, DeferredHits):
            return SearchResult(query, hit_list, self.is_exact, patterns=patterns)
        is_truncated = len(hit_list.hits) > self.k
        hits = self._pick_diverse(hit_list.truncate_hits(self.k)).hits
        return SearchResult(query, hits, self.is_exact, is_truncated, patterns=patterns)

    def _parse_batches(
        self, queries: Iterator[QueryLike], check_deadline: Callable[[], None]
    ) -> Iterator[tuple[list[_BatchEntry], Fingerprints]]:
        max_size = _SHARDED_BATCH_SIZE if self.searcher.sharded_readers else _LOCAL_BATCH_SIZE
        hit_size = 1 + len(self.searcher.get_field_names()) // _FIELDS_PER_HIT
        size = max(1, min(max_size, MAX_HITS_PER_BATCH // (hit_size * self._fetch_count)))
        while entries := [
            self._parse_entry(query, check_deadline) for query in islice(queries, size)
        ]:
            valid = (outcome for _, outcome in entries if isinstance(outcome, ParsedQuery))
            yield entries, Fingerprints.from_counts(parsed.structure.counts for parsed in valid)

    def _parse_entry(self, query: QueryLike, check_deadline: Callable[[], None]) -> _BatchEntry:
        raise_if_cancelled()
        started = time.monotonic()
        try:
            entry = _BatchEntry(get_query_name(query), parse_query(self.searcher, query))
        except (InvalidInputError, NotFoundError, ConflictError) as error:
            entry = _BatchEntry(get_query_name(query), error.with_traceback(None))
        if time.monotonic() - started > _SLOW_QUERY_SECONDS:
            check_deadline()
        return entry


def _search_shard(
    searcher: Searcher, queries: Fingerprints, options: SearchOptions, k: int
) -> ShardHits:
    top_hits = SimilaritySearch(searcher, options, is_shard=True).collect_hits(queries, k).local
    return ShardHits.from_searcher(searcher, top_hits)
