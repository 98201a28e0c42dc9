"""The rule of `unique` that gives each parent to one query, for local and remote batches."""

from collections.abc import Hashable, Iterable, Sequence


def assign_parents(
    hit_counts: Sequence[int],
    order: Iterable[int],
    parents: Sequence[Hashable],
    k: int,
    extra_count: int = 0,
) -> list[list[int]]:
    """Return the ranks of the hits that each query keeps.

    Args:
        hit_counts: The number of hits of each query. Their concatenation defines a hit's index.
        order: The hits' indices by descending score, and then ascending.
        parents: A label of each hit's parent.
        k: The maximum number of parents that one query claims.
        extra_count: The number of further hits that a query keeps without claiming their parents.
    """
    owners = [(query, rank) for query, count in enumerate(hit_counts) for rank in range(count)]
    selections: list[list[int]] = [[] for _ in hit_counts]
    claimed_parents = set()
    for index in order:
        query, rank = owners[index]
        if len(selections[query]) < k + extra_count and parents[index] not in claimed_parents:
            selections[query].append(rank)
            if len(selections[query]) <= k:
                claimed_parents.add(parents[index])
    return selections
