"""All-pairs nearest neighbors: every compound of a library as a query against the others."""

import sys
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from congener.chemistry.fingerprinter import FingerprintedStructure
from congener.errors import InvalidInputError, LimitError
from congener.fingerprints import Fingerprints
from congener.inverted_index.top_k import HIT_DTYPE, TopHits
from congener.limits import STORED_LIMITS
from congener.models.results import SearchedQuery, SearchResult
from congener.models.search import SearchOptions
from congener.runtime.cancellation import raise_if_cancelled
from congener.runtime.cgroups import read_memory_limit
from congener.search.hit_classifier import HitClassifier
from congener.search.hit_fetcher import CollectedHits, HitList
from congener.search.lookup_tasks import Target
from congener.search.row_keys import (
    RowKeys,
    create_keys,
    read_fingerprints,
    read_stored_fields,
    sort_keys,
)
from congener.search.searcher import Searcher
from congener.search.similarity import MAX_HITS_PER_BATCH, SimilaritySearch
from congener.search.top_hits import merge_top_hits

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Result = TypeVar("Result")

_MAX_BATCH_SIZE = 512
_INITIAL_FETCH_COUNT = 256  # with only a threshold; a query that has more hits is run again
_SAMPLE_SIZE = 64  # queries, from which the size of a matrix is estimated
_PEAK_BYTES_PER_PAIR = 32  # a column index and a score, before and after concatenation


class _StoredQueries(NamedTuple):
    keys: RowKeys  # the payload is the skeleton hash
    fingerprints: Fingerprints

    def select_rows(self, indices: NDArray[np.int64]) -> "_StoredQueries":
        return _StoredQueries(self.keys[indices], self.fingerprints.select_rows(indices))


def iterate_neighbors(searcher: Searcher, options: SearchOptions) -> Iterator[SearchResult]:
    """Yield each compound's neighbors in load order, with its id as the query's name."""
    search = _NeighborSearch(searcher, options)
    return search.map_compounds(search.create_results)


def compute_neighbor_matrix(searcher: Searcher, options: SearchOptions) -> "csr_array":
    """Return the neighbors' scores, of shape (compound_count, compound_count), in load order."""
    from scipy.sparse import csr_array  # slow to import

    search = _NeighborSearch(searcher, options)
    search.check_matrix_memory()
    rows = list(search.map_compounds(search.create_matrix_rows))
    columns = np.concatenate([np.empty(0, np.int64), *(columns for columns, _ in rows)])
    scores = np.concatenate([np.empty(0), *(scores for _, scores in rows)])
    offsets = np.cumsum([0, *(len(columns) for columns, _ in rows)])
    matrix = csr_array((scores, columns, offsets), shape=(len(rows), len(rows)))
    matrix.sort_indices()
    return matrix


class _NeighborSearch:
    def __init__(self, searcher: Searcher, options: SearchOptions) -> None:
        if options.unique == "parent-across-queries":
            raise InvalidInputError("neighbors takes `unique=parent`, not parent-across-queries")
        self._searcher, self._options = searcher, options
        self._search = SimilaritySearch(searcher, options)
        self._k = sys.maxsize if self._search.is_unbounded else self._search.k
        self._fetch_count = _INITIAL_FETCH_COUNT if self._search.is_unbounded else self._k + 1
        keys = np.concatenate([_list_keys(searcher), *searcher.run_on_shards(_list_keys)])
        self._keys = keys[sort_keys(keys)]
        library_starts = np.searchsorted(self._keys["library_index"], list(searcher.readers))
        self._library_rows = np.split(self._keys["row"].copy(), library_starts[1:])

    def check_matrix_memory(self) -> None:
        """Raise `LimitError` if a sample of the rows shows that the matrix exceeds the memory."""
        compound_count, memory_limit = len(self._keys), read_memory_limit()
        max_pair_count = memory_limit // _PEAK_BYTES_PER_PAIR
        if compound_count * min(self._k, compound_count) <= max_pair_count:
            return
        stride = max(1, compound_count // _SAMPLE_SIZE)
        rows = self.map_compounds(self.create_matrix_rows, stride)
        pair_counts = accumulate(stride * len(columns) for columns, _ in rows)
        if any(pair_count > max_pair_count for pair_count in pair_counts):
            raise LimitError(
                f"the matrix would have over {max_pair_count:,} pairs, which do not fit in "
                f"{memory_limit / 1e9:.1f} GB of memory. Raise `threshold`, lower `k`, or iterate "
                "over neighbors instead"
            )

    def map_compounds(
        self,
        create_results: Callable[[_StoredQueries, CollectedHits], list[Result]],
        stride: int = 1,
    ) -> Iterator[Result]:
        """Yield the result of every `stride`-th compound, from `create_results` of each batch."""
        search, batches = self._search, self._read_batches(self._keys[::stride])
        for queries, collected in search.collect_batches(batches, self._fetch_count):
            is_cut = search.is_unbounded & (np.diff(_merge_hits(collected).offsets) == collected.k)
            for index, result in enumerate(create_results(queries, collected)):
                raise_if_cancelled()
                if is_cut[index]:
                    query = queries.select_rows(np.array([index]))
                    yield from create_results(
                        query, search.collect_hits(query.fingerprints, sys.maxsize)
                    )
                else:
                    yield result

    def create_results(
        self, queries: _StoredQueries, collected: CollectedHits
    ) -> list[SearchResult]:
        """Return the result of each of `queries`."""
        ids, structures, _ = read_stored_fields(self._searcher, queries.keys)
        hit_lists = self._select_hits(queries, structures, collected)
        config, is_exact = self._searcher.get_fingerprint_config(), self._search.is_exact
        return [
            SearchResult(
                SearchedQuery(id, FingerprintedStructure({}, config, STORED_LIMITS, smiles)),
                hit_list.hits,
                is_exact,
            )
            for id, smiles, hit_list in zip(ids, structures, hit_lists, strict=True)
        ]

    def create_matrix_rows(
        self, queries: _StoredQueries, collected: CollectedHits
    ) -> list[tuple[NDArray[np.int64], NDArray[np.float64]]]:
        """Return the columns and the scores of each query's hits.

        Stored fields are read only for a query whose choice of hits depends on structures.
        """
        top_hits = _merge_hits(collected)
        hit_counts = np.diff(top_hits.offsets)
        needs_structures = np.full(
            len(hit_counts), bool(self._options.unique or self._options.diverse)
        )
        if len(full := np.flatnonzero(hit_counts > self._k)):  # k may cut a tie at 1.0
            needs_structures[full] |= top_hits.hits["score"][top_hits.offsets[full + 1] - 1] == 1
        rows = self._split_rows(_remove_self_hits(top_hits, queries.keys, self._k))
        if len(indices := np.flatnonzero(needs_structures)):
            if len(indices) < len(hit_counts):
                queries = queries.select_rows(indices)
                collected = self._search.collect_hits(queries.fingerprints, collected.k)
            structures = read_stored_fields(self._searcher, queries.keys).smiles
            hit_lists = self._select_hits(queries, structures, collected)
            for index, hit_list in zip(indices.tolist(), hit_lists, strict=True):
                rows[index] = self._find_columns(hit_list.keys), hit_list.keys["score"]
        return rows

    def _read_batches(self, keys: RowKeys) -> Iterator[tuple[_StoredQueries, Fingerprints]]:
        batch_size = max(1, min(_MAX_BATCH_SIZE, MAX_HITS_PER_BATCH // self._fetch_count))
        for start in range(0, len(keys), batch_size):
            batch_keys = keys[start : start + batch_size]
            fingerprints = read_fingerprints(self._searcher, batch_keys)
            yield _StoredQueries(batch_keys, fingerprints), fingerprints

    def _select_hits(
        self, queries: _StoredQueries, structures: list[str | None], collected: CollectedHits
    ) -> list[HitList]:
        classifiers = [
            HitClassifier(Target(smiles), skeleton_hash) if smiles else None
            for smiles, skeleton_hash in zip(
                structures, queries.keys["payload"].tolist(), strict=True
            )
        ]
        excluded_keys = queries.keys[["library_index", "row"]].tolist()
        return self._search.select_hits(collected, classifiers, excluded_keys)

    def _split_rows(self, top_hits: TopHits) -> list[tuple[NDArray[np.int64], NDArray[np.float64]]]:
        columns, scores = self._find_columns(top_hits.hits), top_hits.hits["score"].copy()
        ranges = pairwise(top_hits.offsets.tolist())
        return [(columns[start:end], scores[start:end]) for start, end in ranges]

    def _find_columns(self, keys: RowKeys) -> NDArray[np.int64]:
        """Return the index of each of `keys` among all compounds."""
        columns, first_column = np.empty(len(keys), np.int64), 0
        for library_index, rows in enumerate(self._library_rows):
            is_inside = keys["library_index"] == library_index
            columns[is_inside] = first_column + np.searchsorted(rows, keys["row"][is_inside])
            first_column += len(rows)
        return columns


def _list_keys(searcher: Searcher) -> RowKeys:
    """Return the key of each local compound."""
    segments = searcher.list_segments()
    keys = [create_keys(filtered, filtered.rows.list_positions()) for filtered in segments]
    return np.concatenate([np.empty(0, HIT_DTYPE), *keys])


def _merge_hits(collected: CollectedHits) -> TopHits:
    if not collected.shards:
        return collected.local
    parts = [collected.local, *(shard.top_hits for shard in collected.shards)]
    return merge_top_hits(parts, collected.k)[0]


def _remove_self_hits(top_hits: TopHits, keys: RowKeys, k: int) -> TopHits:
    offsets, hits = top_hits
    queries = np.repeat(np.arange(len(keys)), np.diff(offsets))
    is_kept = hits["row"] != keys["row"][queries]
    is_kept |= hits["library_index"] != keys["library_index"][queries]
    kept_counts = np.append(0, np.cumsum(is_kept))  # a filter may exclude a query from its own hits
    is_kept &= kept_counts[:-1] - kept_counts[offsets[queries]] < k
    return TopHits(np.append(0, np.cumsum(is_kept))[offsets], hits[is_kept])
