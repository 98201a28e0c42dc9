"""Turning collected rows into hits: their stored fields, `match`, and the order of ties at 1.0."""

import sys
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.inverted_index.top_k import TopHits
from congener.models.hits import MATCHES, Hit
from congener.models.search import SearchOptions
from congener.search.filters import RowFilter
from congener.search.hit_classifier import HitClassifier
from congener.search.searcher import RowKey, Searcher
from congener.search.top_hits import (
    ShardHits,
    collect_top_hits,
    create_search_parameters,
    fetch_merged_hits,
)
from congener.storage.compounds import StoredFields


class CollectedHits(NamedTuple):
    """The top `k` hits of a batch of queries, before merging."""

    local: TopHits
    shards: list[ShardHits]
    k: int
    queries: Fingerprints

    def select_local_query(self, index: int) -> "CollectedHits":
        """Return the local hits of the query `index`, as a batch of one."""
        start, end = self.local.offsets[index : index + 2]
        local = TopHits(np.array([0, end - start]), self.local.hits[start:end])
        return CollectedHits(local, [], self.k, self.queries.select_rows(np.array([index])))


class HitList(NamedTuple):
    """One query's hits, in result order."""

    hits: list[Hit]
    keys: NDArray[np.void]  # of HIT_DTYPE, one for each hit
    is_complete: bool  # whether the query has no further hit

    def select_hits(self, indices: list[int]) -> "HitList":
        """Return the hits at `indices`, in that order."""
        return HitList(
            [self.hits[index] for index in indices], self.keys[indices], self.is_complete
        )

    def truncate_hits(self, count: int) -> "HitList":
        """Return the first `count` hits."""
        if len(self.hits) <= count:
            return self
        return HitList(self.hits[:count], self.keys[:count], is_complete=False)

    def list_row_keys(self) -> list[RowKey]:
        """Return the library index and the row number of each hit."""
        return list(
            zip(self.keys["library_index"].tolist(), self.keys["row"].tolist(), strict=True)
        )

    def remove_row(self, row_key: RowKey) -> "HitList":
        """Return the hits other than `row_key`."""
        row_keys = self.list_row_keys()
        return self.select_hits([index for index, key in enumerate(row_keys) if key != row_key])


class HitFetcher:
    """Creates the hits of one request. The payload of a collected row is its skeleton hash."""

    def __init__(self, searcher: Searcher, options: SearchOptions, row_filter: RowFilter) -> None:
        self._searcher, self._options, self._filter = searcher, options, row_filter

    def fetch_hit_lists(
        self, collected: CollectedHits, classifiers: Sequence[HitClassifier | None]
    ) -> list[HitList]:
        """Merge `collected`, and return each query's hits with their stored fields.

        Among hits that score 1.0 the closer match comes first, even if `collected.k` had cut it.
        """
        hit_lists = self._create_hits(collected, classifiers)
        cut_queries = {
            index: classifier
            for index, (hit_list, classifier) in enumerate(zip(hit_lists, classifiers, strict=True))
            if classifier and self._may_lack_closer_match(hit_list, classifier, collected.k)
        }
        for index, ties in self._fetch_ties(collected.queries, cut_queries).items():
            hit_list = hit_lists[index]
            known_keys = set(hit_list.list_row_keys())
            tie_keys = enumerate(ties.list_row_keys())
            ties = ties.select_hits([rank for rank, key in tie_keys if key not in known_keys])
            merged = HitList(hit_list.hits + ties.hits, np.append(hit_list.keys, ties.keys), False)
            hit_lists[index] = _sort_ties(merged).truncate_hits(collected.k)
        for index, (hits, _, _) in enumerate(hit_lists):
            if len(hits) > 1 and hits[1].score == 1:
                hit_lists[index] = _sort_ties(hit_lists[index])
        return hit_lists

    def collect_ties(self, queries: Fingerprints, skeleton_hashes: Sequence[int]) -> TopHits:
        """Return all local rows that pass the filters, score 1.0 and have their query's hash."""
        row_filter, parameters = (
            self._filter,
            create_search_parameters(self._options)._replace(approximate=False),
        )
        hit_lists = []
        for index, skeleton_hash in enumerate(skeleton_hashes):
            segments = row_filter.select_skeletons(np.array([skeleton_hash], np.uint32))
            query = queries.select_rows(np.array([index]))
            hits = collect_top_hits(segments, query, parameters, sys.maxsize, 1.0).hits
            if row_filter.has_deferred_filters:
                row_filter.begin_query()
                hits = hits[row_filter.match_hits(hits)]
            hit_lists.append(hits)
        return TopHits(np.cumsum([0, *map(len, hit_lists)]), np.concatenate(hit_lists))

    def _create_hits(
        self, collected: CollectedHits, classifiers: Sequence[HitClassifier | None]
    ) -> list[HitList]:
        searcher = self._searcher
        top_hits, stored = fetch_merged_hits(
            searcher, collected.local, collected.shards, collected.k
        )
        hit_lists, ranges = [], pairwise(top_hits.offsets.tolist())
        for classifier, (start, end) in zip(classifiers, ranges, strict=True):
            keys = top_hits.hits[start:end]
            columns = StoredFields._make(column[start:end] for column in stored)
            hits = create_hits(searcher, keys, columns, classifier)
            hit_lists.append(HitList(hits, keys, is_complete=len(hits) < collected.k))
        return hit_lists

    def _may_lack_closer_match(self, hit_list: HitList, classifier: HitClassifier, k: int) -> bool:
        """Return whether `k` may have cut a hit at 1.0 that is a closer match than one it kept."""
        hits, keys, _ = hit_list
        if len(hits) != k or hits[-1].score < 1:
            return False
        related_count = np.count_nonzero(keys["payload"] == classifier.skeleton_hash)
        if not self._searcher.sharded_readers and related_count == sum(
            len(filtered.segment.find_skeleton(classifier.skeleton_hash))
            for filtered in self._filter.segments
        ):
            return False
        return any(hit.match != "identical" for hit in hits)

    def _fetch_ties(
        self, queries: Fingerprints, classifiers: dict[int, HitClassifier]
    ) -> dict[int, HitList]:
        """Return `collect_ties` of all libraries, for the queries that `classifiers` has."""
        if not classifiers:
            return {}
        queries = queries.select_rows(np.array(list(classifiers)))
        hashes = [classifier.skeleton_hash for classifier in classifiers.values()]
        shards = self._searcher.run_on_shards(_collect_shard_ties, queries, self._options, hashes)
        collected = CollectedHits(self.collect_ties(queries, hashes), shards, sys.maxsize, queries)
        hit_lists = self._create_hits(collected, list(classifiers.values()))
        return dict(zip(classifiers, hit_lists, strict=True))


def create_hits(
    searcher: Searcher,
    keys: NDArray[np.void],
    stored: StoredFields,
    classifier: HitClassifier | None,
) -> list[Hit]:
    """Return one query's hits. Those that have its skeleton hash compute `match` on access."""
    names = [reader.name for reader in searcher.readers.values()]
    libraries = map(names.__getitem__, keys["library_index"].tolist())
    hits = list(map(Hit, libraries, keys["score"].tolist(), *stored))
    if classifier:
        for index in (keys["payload"] == classifier.skeleton_hash).nonzero()[0].tolist():
            hits[index].set_match_classifier(classifier)
    return hits


def has_top_tie(keys: NDArray[np.void], k: int) -> bool:
    """Return whether the matches of the hits that score 1.0 may change the top `k`, `keys`."""
    rank = min(1, k - 1)
    return len(keys) > rank and bool(keys["score"][rank] == 1)


def _collect_shard_ties(
    searcher: Searcher, queries: Fingerprints, options: SearchOptions, hashes: Sequence[int]
) -> ShardHits:
    row_filter = RowFilter(searcher, options)
    top_hits = HitFetcher(searcher, options, row_filter).collect_ties(queries, hashes)
    return ShardHits.from_searcher(searcher, top_hits)


def _sort_ties(hit_list: HitList) -> HitList:
    """Order the hits that score 1.0 by their match."""
    hits = hit_list.hits
    tie_count = bisect_right(hits, -1.0, key=lambda hit: -hit.score)
    order = sorted(range(tie_count), key=lambda index: _rank_match(hits[index]))
    if order == list(range(tie_count)):
        return hit_list
    return hit_list.select_hits([*order, *range(tie_count, len(hits))])


def _rank_match(hit: Hit) -> int:
    return MATCHES.index(hit.match) if hit.match else len(MATCHES)
