"""The chemistry of lookup. Worker processes import this module, so it avoids numba and FAISS."""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple, TypeVar

from congener.chemistry.identity import CompoundIdentity
from congener.chemistry.identity_index import IdentityIndex
from congener.chemistry.inchi import compute_inchikey
from congener.chemistry.keto_enol import list_carbonyl_forms
from congener.chemistry.notation import Notation
from congener.errors import InvalidInputError, LimitError
from congener.limits import STORED_LIMITS, Limits
from congener.models.hits import MATCHES, Match
from congener.runtime.process_pool import set_worker_timeout
from congener.search.query_tasks import compute_hash_unless_fast_path, is_mobile_hydrogen_inchi

Item = TypeVar("Item")
Result = TypeVar("Result")

Matches = list[tuple[int, Match]]
"""Indices of candidates with their matches, closest first and then by index."""

_MIN_CACHED_INDEX_SIZE = 256
_MAX_CARBONYL_FORMS = 64  # a polyphenol has exponentially many


class Target(NamedTuple):
    """A query: a SMILES, which may stand for an InChI, or a normalized InChIKey."""

    text: str
    is_inchi: bool = False
    is_inchikey: bool = False

    def create_identity(self, limits: Limits = STORED_LIMITS) -> CompoundIdentity:
        """Return the identity of a SMILES."""
        return CompoundIdentity(self.text, limits, "smiles", is_inchi=self.is_inchi)


class Group(NamedTuple):
    """Distinct queries, all structures or all InChIKeys, and the SMILES that share their hash."""

    targets: list[Target]
    candidates: list[str]


def map_items(
    function: Callable[[Limits, Item], Result], limits: Limits, items: Sequence[Item]
) -> list[Result | InvalidInputError]:
    """Return `function(limits, item)`, or the error that it raises, for each item."""
    results: list[Result | InvalidInputError] = []
    for item in items:
        set_worker_timeout(limits.max_structure_seconds)
        try:
            results.append(function(limits, item))
        except InvalidInputError as error:
            results.append(error.with_traceback(None))
        except (ValueError, RuntimeError):
            results.append(InvalidInputError("RDKit failed on this structure"))
    return results


def expand_error(
    outcome: list[Result] | InvalidInputError, targets: list[Target]
) -> Sequence[Result | InvalidInputError]:
    """Return the outcome of each of `targets`, given that of their whole group."""
    return [outcome] * len(targets) if isinstance(outcome, InvalidInputError) else outcome


def list_texts(targets: list[Target]) -> list[str]:
    """Return the SMILES or the InChIKey of each target."""
    return [target.text for target in targets]


def parse_target(limits: Limits, source: tuple[str, Notation | None]) -> tuple[Target, int | None]:
    """Validate a structure's text. Return it with `compute_hash_unless_fast_path`."""
    text, notation = source
    identity = CompoundIdentity(text, limits, notation)
    target = Target(identity.parsed.smiles, is_mobile_hydrogen_inchi(text, notation))
    return target, compute_hash_unless_fast_path(identity)


def list_inchikeys(limits: Limits, smiles: str) -> list[str]:
    """Return the distinct InChIKeys of a structure and of its parent."""
    identity = Target(smiles).create_identity(limits)
    return sorted(filter(None, {identity.inchikey, identity.parent_inchikey}))


def list_related_inchikeys(limits: Limits, smiles: str) -> list[str]:
    """Return `list_inchikeys`, and for an enol also the keys of its parent's carbonyl forms."""
    forms = list_carbonyl_forms(Target(smiles).create_identity(limits).parent)
    form_keys = map(compute_inchikey, forms[:_MAX_CARBONYL_FORMS])
    return [*list_inchikeys(limits, smiles), *filter(None, form_keys)]


def compute_parent_keys(structures: Sequence[str]) -> list[int]:
    """Return `hash_text` of each stored structure's parent, or of its text if RDKit fails on it."""
    parents = map_items(_compute_parent_smiles, STORED_LIMITS, structures)
    return [
        hash_text(parent if isinstance(parent, str) else smiles)
        for smiles, parent in zip(structures, parents, strict=True)
    ]


def hash_text(text: str) -> int:
    """Return a 64-bit hash whose top bit is set, so that it is neither 0 nor a skeleton hash."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) | 1 << 63


def classify_group(limits: Limits, group: Group) -> list[Matches | InvalidInputError]:
    """Return the first `limits.max_k + 1` matches of each target."""
    indices_by_smiles = _deduplicate_candidates(group.candidates)
    distinct, indices_by_distinct = tuple(indices_by_smiles), list(indices_by_smiles.values())
    if group.targets[0].is_inchikey:
        identities = [Target(smiles).create_identity() for smiles in distinct]
    else:
        index = _get_index(distinct, limits)

    def classify_inchikey(key: str) -> Matches:
        matches = []
        for distinct_index, identity in enumerate(identities):
            set_worker_timeout(limits.max_structure_seconds)
            if match := identity.classify_inchikey(key):
                matches.append((distinct_index, match))
            identity.release_molecules()
        return matches

    def classify_target(_: Limits, target: Target) -> Matches:
        if target.is_inchikey:
            matches = classify_inchikey(target.text)
        else:
            query = _validate_target(target, indices_by_smiles, limits)
            matches = list(index.iterate_matches(query, include_stereoisomers=True))
        ranked = sorted(
            (MATCHES.index(match), candidate)
            for distinct_index, match in matches
            for candidate in islice(indices_by_distinct[distinct_index], limits.max_k + 1)
        )
        return [(candidate, MATCHES[rank]) for rank, candidate in ranked[: limits.max_k + 1]]

    return map_items(classify_target, limits, group.targets)


def find_known_in_group(limits: Limits, group: Group) -> list[Matches | InvalidInputError]:
    """Return the closest match of each structure, unless it has none but stereoisomers."""
    indices_by_smiles = _deduplicate_candidates(group.candidates)
    distinct, indices_by_distinct = tuple(indices_by_smiles), list(indices_by_smiles.values())
    index = _get_index(distinct, limits)

    def find_closest(_: Limits, target: Target) -> Matches:
        closest = index.find_closest(_validate_target(target, indices_by_smiles, limits))
        return [(indices_by_distinct[closest[0]][0], closest[1])] if closest else []

    return map_items(find_closest, limits, group.targets)


def find_duplicates(limits: Limits, targets: list[Target]) -> list[int | InvalidInputError]:
    """Return for each structure the index of the first with the same parent or a tautomer of it.

    That is its own index if no earlier structure is such.
    """
    index = IdentityIndex(limits.max_structure_seconds)
    indexed_targets: list[int] = []
    first_by_parent: dict[str, int] = {}

    def find_first(_: Limits, target_index: int) -> int:
        identity = targets[target_index].create_identity(limits)
        if identity.parent_smiles not in first_by_parent:
            earlier = next(index.iterate_matches(identity, include_stereoisomers=False), None)
            first = indexed_targets[earlier[0]] if earlier else target_index
            first_by_parent[identity.parent_smiles] = first
            index.add_identity(identity)
            indexed_targets.append(target_index)
        return first_by_parent[identity.parent_smiles]

    return map_items(find_first, limits, range(len(targets)))


def relate_identities(query: CompoundIdentity, hit: CompoundIdentity) -> Match | None:
    """Classify a similarity hit. A pair that is too complex to compare must not fail the search."""
    try:
        return query.classify(hit)
    except LimitError:
        return None


def classify_hit(query: Target, stored_smiles: str) -> Match | None:
    """Return `relate_identities` for two SMILES."""
    return relate_identities(query.create_identity(), Target(stored_smiles).create_identity())


def _compute_parent_smiles(limits: Limits, smiles: str) -> str:
    return Target(smiles).create_identity(limits).parent_smiles


def _validate_target(target: Target, stored: Container[str], limits: Limits) -> CompoundIdentity:
    """Return the identity of `target`, or raise. A SMILES that is `stored` is known to be valid."""
    identity = target.create_identity(limits)
    if target.text not in stored:
        _ = identity.parsed
    return identity


def _deduplicate_candidates(candidates: list[str]) -> dict[str, list[int]]:
    """Return the indices at which each distinct SMILES occurs."""
    indices_by_smiles = defaultdict(list)
    for index, smiles in enumerate(candidates):
        indices_by_smiles[smiles].append(index)
    return indices_by_smiles


def _get_index(structures: tuple[str, ...], limits: Limits) -> IdentityIndex:
    # A large group arrives with each chunk of a batch. Only workers, with one thread, get one.
    build = _build_cached_index if len(structures) >= _MIN_CACHED_INDEX_SIZE else _build_index
    return build(structures, limits.max_structure_seconds)


def _build_index(structures: tuple[str, ...], timeout_seconds: float) -> IdentityIndex:
    index = IdentityIndex(timeout_seconds)
    for smiles in structures:
        index.add_identity(Target(smiles).create_identity())
    return index


_build_cached_index = lru_cache(maxsize=4)(_build_index)
