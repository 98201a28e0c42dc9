"""Relating the hits of a similarity search to its query."""

from copy import copy
from functools import lru_cache

from congener.chemistry.cost_estimation import is_inexpensive_structure
from congener.chemistry.identity import CompoundIdentity
from congener.limits import STORED_LIMITS
from congener.models.hits import Match
from congener.runtime.process_pool import get_shared_pool
from congener.search.lookup_tasks import Target, classify_hit, relate_identities


class HitClassifier:
    """The `MatchClassifier` of one query. Only hits with its `skeleton_hash` can be related."""

    __slots__ = ("_identity", "_target", "skeleton_hash")

    def __init__(
        self, target: Target, skeleton_hash: int, identity: CompoundIdentity | None = None
    ) -> None:
        """`identity` is that of `target`, if the caller has already parsed it."""
        self._target, self.skeleton_hash, self._identity = target, skeleton_hash, identity

    def __call__(self, smiles: str) -> Match | None:
        """Return the relation to the stored `smiles`, from a worker if that may be slow."""
        if smiles == self._target.text:
            return "identical"
        if not (is_inexpensive_structure(self._target.text) and is_inexpensive_structure(smiles)):
            return get_shared_pool().run_task(
                classify_hit,
                self._target,
                smiles,
                timeout_seconds=STORED_LIMITS.max_structure_seconds,
            )
        self._identity = self._identity or self._target.create_identity()
        cached = _get_stored_identity(smiles)
        hit = copy(cached)  # threads share the strings, but never an RDKit molecule
        match = relate_identities(self._identity, hit)
        hit.release_molecules()
        vars(cached).update(vars(hit))
        self.release_molecules()
        return match

    def release_molecules(self) -> None:
        """Free the query's molecules, because the caller may keep every result."""
        if self._identity:
            self._identity.release_molecules()


@lru_cache(maxsize=8_192)  # the stereoisomers of one compound are hits of each other
def _get_stored_identity(smiles: str) -> CompoundIdentity:
    return Target(smiles).create_identity()
