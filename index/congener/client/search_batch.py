"""A batch of similarity queries of any size, with the results of one local batch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from congener.client.connection import Connection
from congener.client.identities import fetch_identity_keys
from congener.client.queries import BatchEntry
from congener.client.splitting import MAX_PART_SIZE, BatchSplitter, parse_max_k
from congener.errors import CongenerError, LimitError
from congener.limits import DEFAULT_LIMITS
from congener.models.hits import Hit
from congener.models.parent_assignment import assign_parents
from congener.models.results import SearchedQuery, SearchResult
from congener.models.search import DEFAULT_K

_PART_SIZE = 400
_PATTERN_PART_SIZE = 2_500  # each request matches the patterns against the whole library
_MAX_PART_HITS = 40_000  # bounds the memory of the parts that are read ahead
_THRESHOLD_HIT_ESTIMATE = 200
_CONCURRENCY = 6
_GROWTH_FACTOR = 3


class SearchBatch:
    """Searches through the batch route `path`, which share the serialized `options`."""

    def __init__(self, connection: Connection, path: str, options: dict[str, Any]) -> None:
        self._connection, self._path, self._options = connection, path, options
        self._splitter = BatchSplitter(_choose_part_size(options))
        self._parent_keys: dict[str | None, str | None] = {}  # by a hit's SMILES

    def execute_batch(self, entries: Iterable[BatchEntry]) -> Iterable[SearchResult]:
        """Return the result of each entry, lazily unless they depend on each other."""
        if self._options.get("unique") != "parent-across-queries":
            return self._search_parts(entries, self._options)
        entries = list(entries)
        if self._options.get("diverse"):  # its pick follows the assignment, and needs fingerprints
            return self._search_part(self._options, entries)
        if len(entries) <= MAX_PART_SIZE:
            try:
                return self._search_part(self._options, entries)
            except LimitError as error:
                self._splitter.reduce_size(len(entries), error)
        return self._search_across_parts(entries)

    def _search_across_parts(self, entries: list[BatchEntry]) -> list[SearchResult]:
        """Assign each parent to one query, and fetch more hits for those left with under `k`."""
        options: dict[str, Any] = self._options | {"unique": "parent"}
        results = list(self._search_parts(entries, options))
        is_unbounded = options.get("k") is None and options.get("threshold") is not None
        k: int = DEFAULT_LIMITS.max_k if is_unbounded else options.get("k") or DEFAULT_K
        fetch_counts = [k] * len(results)
        while True:
            selections = self._select_hits([result.hits for result in results], k)
            unfilled = [
                index
                for index, result in enumerate(results)
                if len(selections[index]) < k and len(result.hits) == fetch_counts[index]
            ]
            if is_unbounded or not unfilled:
                pairs = zip(results, selections, strict=True)
                return [replace(result, hits=hits) for result, hits in pairs]
            min_count = min(fetch_counts[index] for index in unfilled)
            indices = [index for index in unfilled if fetch_counts[index] == min_count]
            fetch_count, extended = self._search_more(
                [entries[index] for index in indices], options, min_count
            )
            for index, result in zip(indices, extended, strict=True):
                results[index], fetch_counts[index] = result, fetch_count

    def _search_more(
        self, entries: list[BatchEntry], options: dict[str, Any], previous_k: int
    ) -> tuple[int, list[SearchResult]]:
        """Return a `k` above `previous_k`, within the service's `max_k`, and its results."""
        k = previous_k * _GROWTH_FACTOR
        try:
            return k, list(self._search_parts(entries, options | {"k": k}))
        except LimitError as error:
            if (k := parse_max_k(error) or 0) <= previous_k:
                raise
        return k, list(self._search_parts(entries, options | {"k": k}))

    def _select_hits(self, hit_lists: Sequence[list[Hit]], k: int) -> list[list[Hit]]:
        all_hits = list(chain.from_iterable(hit_lists))
        structures = list({hit.smiles for hit in all_hits} - self._parent_keys.keys())
        queries = ({"smiles": smiles} for smiles in structures)
        key_lists = fetch_identity_keys(self._connection, queries, ["parent"])
        for smiles, keys in zip(structures, key_lists, strict=True):
            self._parent_keys[smiles] = keys[0] if keys else smiles
        selections = assign_parents(
            list(map(len, hit_lists)),
            sorted(range(len(all_hits)), key=lambda index: -all_hits[index].score),
            [self._parent_keys[hit.smiles] for hit in all_hits],
            k,
        )
        pairs = zip(hit_lists, selections, strict=True)
        return [[hits[rank] for rank in ranks] for hits, ranks in pairs]

    def _search_parts(
        self, entries: Iterable[BatchEntry], options: dict[str, Any]
    ) -> Iterator[SearchResult]:
        search_part = partial(self._search_part, options)
        return chain.from_iterable(self._splitter.send_parts(entries, search_part, _CONCURRENCY))

    def _search_part(
        self, options: dict[str, Any], entries: list[BatchEntry]
    ) -> list[SearchResult]:
        queries = [outcome for _, outcome in entries if isinstance(outcome, dict)]
        request = self._connection.build_json_request(
            "POST", self._path, options | {"queries": queries}
        )
        if len(entries) >= self._splitter.size:
            # A connection stays with one server process, so new ones spread the parts over all.
            request.headers["Connection"] = "close"
        responses, results = iter(self._connection.send_request(request)["results"]), []
        for name, outcome in entries:
            if isinstance(outcome, CongenerError):
                result = SearchResult(SearchedQuery(name, None), [], exact=False, error=outcome)
            else:
                result = SearchResult.from_dict(next(responses))
                if name is not None:
                    result.query.name = name
            results.append(result)
        return results


def _choose_part_size(options: dict[str, Any]) -> int:
    size = _PATTERN_PART_SIZE if options.get("contains") or options.get("lacks") else _PART_SIZE
    default_count = DEFAULT_K if options.get("threshold") is None else _THRESHOLD_HIT_ESTIMATE
    hit_count: int = options.get("k") or default_count
    return max(1, min(size, _MAX_PART_HITS // hit_count))
