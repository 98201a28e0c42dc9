"""A batch of lookups of any size, with the results of one local batch.

The service sets `duplicate_of` only within a request. If a batch needs several, the queries that
share an identity key are sent again together.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, combinations

from congener.client.connection import Connection
from congener.client.identities import fetch_identity_keys
from congener.client.queries import BatchEntry, QueryBody
from congener.client.splitting import BatchSplitter
from congener.errors import CongenerError, LimitError
from congener.models.identities import IdentityKind, has_whole_inchikey
from congener.models.lookup import LookupResult


class LookupBatch:
    """The lookup of `entries` through the route `path`. Queries are identified by their index."""

    def __init__(self, connection: Connection, path: str, entries: Iterable[BatchEntry]) -> None:
        self._connection, self._path, self._entries = connection, path, list(entries)
        self._queries = {
            index: outcome
            for index, (_, outcome) in enumerate(self._entries)
            if isinstance(outcome, dict)
        }
        self._splitter = BatchSplitter()
        self._originals: dict[int, int] = {}  # the earliest query that each query repeats

    def execute_batch(self) -> Iterator[LookupResult]:
        """Yield the result of each entry."""
        parts = list(self._splitter.send_parts(self._queries, self._request_results))
        results = {index: result for part in parts for index, result in part.items()}
        if len(parts) > 1:
            self._relate_parts([index for index, result in results.items() if not result.error])
        for index, (name, outcome) in enumerate(self._entries):
            if isinstance(outcome, CongenerError):
                yield LookupResult(name, error=outcome)
            elif name is None and index not in self._originals:
                yield results[index]
            else:
                yield replace(results[index], name=name, duplicate_of=self._get_original(index))

    def _get_original(self, index: int) -> str | None:
        if (original := self._originals.get(index)) is None:
            return None
        name = self._entries[original].name
        return str(original + 1) if name is None else name

    def _request_results(self, indices: list[int]) -> dict[int, LookupResult]:
        """Look up the queries at the ascending `indices`, and record their duplicates."""
        body = {"queries": [self._queries[index] for index in indices]}
        responses = self._connection.request_json("POST", self._path, body)["results"]
        results = dict(zip(indices, map(LookupResult.from_dict, responses), strict=True))
        for index, result in results.items():
            if result.duplicate_of:  # a number from 1, since no query is sent with its name
                original = indices[int(result.duplicate_of) - 1]
                self._originals[index] = min(original, self._originals.get(index, original))
        return results

    def _relate_parts(self, indices: list[int]) -> None:
        first_by_text: dict[Hashable, int] = {}
        first_occurrences = {
            index: first_by_text.setdefault(tuple(self._queries[index].items()), index)
            for index in indices
        }
        groups = self._group_by_key(
            {index: self._queries[index] for index in first_by_text.values()}
        )
        while not self._compare_groups(groups):
            pass
        for index, first in first_occurrences.items():
            if first != index:
                self._originals[index] = self._originals.get(first, first)

    def _group_by_key(self, queries: Mapping[int, QueryBody]) -> list[list[int]]:
        """Return groups of indices, such that any two related queries are together in one."""
        kinds: list[IdentityKind] = ["skeleton"]
        if any(map(has_whole_inchikey, queries.values())):
            kinds.append("inchikey")
        groups = defaultdict(list)
        key_lists = fetch_identity_keys(self._connection, queries.values(), kinds)
        for index, keys in zip(queries, key_lists, strict=True):
            for key in keys:
                groups[key].append(index)
        return [group for group in groups.values() if len(group) > 1]

    def _compare_groups(self, groups: list[list[int]]) -> bool:
        """Send each pair within a group in some request. Return False if `size` was too large."""
        for indices in _pack_groups(groups, max(2, self._splitter.size)):
            try:
                self._request_results(indices)
            except LimitError as error:
                self._splitter.reduce_size(len(indices), error, min_size=2)
                return False
        return True


def _pack_groups(groups: list[list[int]], size: int) -> Iterator[list[int]]:
    """Yield ascending lists of up to `size` indices, which cover each pair within a group."""
    packed: set[int] = set()
    for unit in chain.from_iterable(_split_group(group, size) for group in groups):
        if len(packed) + len(unit) > size:
            yield sorted(packed)
            packed.clear()
        packed.update(unit)
    if packed:
        yield sorted(packed)


def _split_group(group: list[int], size: int) -> Iterable[list[int]]:
    if len(group) <= size:
        return [group]
    blocks = [group[start : start + size // 2] for start in range(0, len(group), size // 2)]
    return (first + second for first, second in combinations(blocks, 2))
