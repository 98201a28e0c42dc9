"""The option `unique` of a similarity search: one hit for each parent, in one query or in many."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from congener.models.parent_assignment import assign_parents
from congener.search.hit_fetcher import HitList
from congener.search.parents import label_parents
from congener.search.searcher import Searcher

_GROWTH_FACTOR = 3


class FetchedQuery(NamedTuple):
    """A query's best hits, and the function that returns a given, larger number of them."""

    hit_list: HitList
    fetch_more: Callable[[int], HitList]


def select_unique_hits(
    searcher: Searcher,
    queries: Sequence[FetchedQuery],
    k: int,
    extra_count: int,
    check_deadline: Callable[[], None],
) -> list[HitList]:
    """Give each parent to the query that scores it highest, among those with fewer than `k` hits.

    Ties go to the earlier query. A query that is left with fewer than `k` hits is extended by
    `fetch_more`. Up to `extra_count` further hits show whether `k` cut a list, and claim no parent.
    """
    hit_lists, max_count = [query.hit_list for query in queries], k + extra_count
    if len(hit_lists) == 1:
        hashes = hit_lists[0].keys["payload"][:max_count].tolist()
        if len(set(hashes)) == len(hashes) and (
            len(hashes) == max_count or hit_lists[0].is_complete
        ):
            return [hit_lists[0].truncate_hits(max_count)]
    initial_count = sum(len(hit_list.hits) for hit_list in hit_lists)
    while True:
        selections = _assign_parents(searcher, hit_lists, k, extra_count)
        fetch_counts = {
            index: _GROWTH_FACTOR * (len(hit_list.hits) + 1)
            for index, hit_list in enumerate(hit_lists)
            if len(selections[index]) < max_count and not hit_list.is_complete
        }
        if not fetch_counts:
            return list(map(HitList.select_hits, hit_lists, selections))
        added_count = sum(len(hit_list.hits) for hit_list in hit_lists) - initial_count
        description = "the number of repeated hits that `unique` has skipped"
        searcher.limits.check_limit("max_batch_hits", added_count, description)
        for index, fetch_count in fetch_counts.items():
            check_deadline()
            hit_lists[index] = queries[index].fetch_more(fetch_count)


def _assign_parents(
    searcher: Searcher, hit_lists: Sequence[HitList], k: int, extra_count: int
) -> list[list[int]]:
    """Return the indices of the hits that each query keeps."""
    keys = (
        hit_lists[0].keys
        if len(hit_lists) == 1
        else np.concatenate([hit_list.keys for hit_list in hit_lists])
    )
    labels = label_parents(searcher, keys).tolist()
    order = (-keys["score"]).argsort(kind="stable").tolist()
    hit_counts = [len(hit_list.hits) for hit_list in hit_lists]
    return assign_parents(hit_counts, order, labels, k, extra_count)
