"""The option `diverse`: a MaxMin pick among a query's hits."""

from congener.diversity.max_min import pick_from_fingerprints
from congener.search.hit_fetcher import HitList
from congener.search.row_keys import read_fingerprints
from congener.search.searcher import Searcher


def pick_diverse_hits(searcher: Searcher, hit_list: HitList, pick_count: int) -> HitList:
    """Return `pick_count` hits in pick order, from the best. Ties go to the better hit."""
    if not hit_list.hits:
        return hit_list
    fingerprints = read_fingerprints(searcher, hit_list.keys)
    return hit_list.select_hits(pick_from_fingerprints(fingerprints, pick_count).tolist())
