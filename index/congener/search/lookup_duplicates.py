"""The queries of a lookup batch that repeat an earlier one's parent, or a tautomer of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Protocol, TypeVar

from congener.chemistry.inchi import FIRST_BLOCK_LENGTH
from congener.errors import InvalidInputError
from congener.limits import Limits
from congener.search.lookup_tasks import (
    Target,
    expand_error,
    find_duplicates,
    list_related_inchikeys,
    list_texts,
)

Item = TypeVar("Item")
Result = TypeVar("Result")


class TaskMapper(Protocol):
    """Runs a function of `lookup_tasks` on all cores."""

    def __call__(
        self,
        function: Callable[[Limits, Item], Result],
        items: list[Item],
        list_structures: Callable[[Item], list[str]],
    ) -> Iterator[Result | InvalidInputError]:
        """Yield each item's result or error. `list_structures` gives an item's SMILES."""


class DistinctQuery(NamedTuple):
    """The first occurrence of a query in its batch."""

    query_index: int
    skeleton_hash: int  # unused for an InChIKey


def find_originals(
    queries: Mapping[Target, DistinctQuery], map_task: TaskMapper
) -> dict[Target, int | InvalidInputError]:
    """Return for each query the index of the first that is the same compound, or its own index."""
    originals: dict[Target, int | InvalidInputError] = {}
    targets_by_hash = defaultdict(list)
    for target, (query_index, skeleton_hash) in queries.items():
        originals[target] = query_index
        if not target.is_inchikey:
            targets_by_hash[skeleton_hash].append(target)
    groups = [targets for targets in targets_by_hash.values() if len(targets) > 1]
    for targets, outcome in zip(groups, map_task(find_duplicates, groups, list_texts), strict=True):
        for target, first in zip(targets, expand_error(outcome, targets), strict=True):
            originals[target] = (
                queries[targets[first]].query_index if isinstance(first, int) else first
            )
    if any(map(_is_whole_inchikey, queries)):
        for target, query_index in _match_inchikeys(queries, map_task):
            if isinstance(original := originals[target], int):
                originals[target] = min(original, query_index)
    return originals


def _match_inchikeys(
    queries: Mapping[Target, DistinctQuery], map_task: TaskMapper
) -> Iterator[tuple[Target, int]]:
    """Yield queries with the index of the first query to which a whole InChIKey relates them."""
    structures = [target.text for target in queries if not target.is_inchikey]
    key_lists = map_task(list_related_inchikeys, structures, lambda smiles: [smiles])
    # By InChIKey without its last letter, which counts protons.
    first_query: dict[str, int] = {}
    first_key_query: dict[str, int] = {}
    for target, (query_index, _) in queries.items():
        if _is_whole_inchikey(target):
            first_key_query.setdefault(target.text[:-1], query_index)
            yield target, first_query.setdefault(target.text[:-1], query_index)
        elif not target.is_inchikey and isinstance(keys := next(key_lists), list):
            for key in keys:
                first_query.setdefault(key[:-1], query_index)
                yield target, first_key_query.get(key[:-1], query_index)


def _is_whole_inchikey(target: Target) -> bool:
    return target.is_inchikey and len(target.text) > FIRST_BLOCK_LENGTH
