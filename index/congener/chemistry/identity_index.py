"""An index of structures that share a skeleton, so that a query need not be compared with each."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from congener.chemistry.identity import CompoundIdentity
from congener.chemistry.inchi import FIRST_BLOCK_LENGTH, remove_layers
from congener.chemistry.keto_enol import is_enol, list_immobile_hydrogens
from congener.errors import InvalidInputError, LimitError
from congener.limits import STORED_LIMITS
from congener.models.hits import MATCHES, Match
from congener.runtime.process_pool import set_worker_timeout

# Up to this many structures or queries, comparing all pairs is cheaper than computing keys.
_MAX_UNINDEXED_COUNT = 4


class _Keys(NamedTuple):
    """Two related structures share one of these values."""

    compound: list[str]  # for all matches but `stereoisomer`, except keto-enol tautomers
    constitution: list[str]  # the same without stereochemistry
    keto_enol: Hashable
    is_enol: bool


class IdentityIndex:
    """Structures by insertion index. Keys select the candidates, and `classify` decides.

    In a worker process, each comparison may take `timeout_seconds`.
    """

    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._identities: list[CompoundIdentity] = []
        self._indexed_count = self._query_count = 0
        self._indices_by_key: dict[str, list[int]] = defaultdict(list)
        self._indices_without_keys: list[int] = []
        # By `keto_enol` and `is_enol`, and then by the parent's SMILES without stereochemistry.
        self._forms: dict[tuple[Hashable, bool], dict[str, list[int]]] = defaultdict(dict)
        self._is_form_pair_related: dict[tuple[str, str], bool] = {}

    def add_identity(self, identity: CompoundIdentity) -> None:
        """Add a structure, which is parsed only when a query needs it."""
        self._identities.append(identity)

    def iterate_matches(
        self, query: CompoundIdentity, *, include_stereoisomers: bool
    ) -> Iterator[tuple[int, Match]]:
        """Yield the index and the match of each related structure, in insertion order.

        Raises:
            LimitError: `query` and one of the structures are too complex to compare.
        """
        self._query_count += 1
        for index in self._list_candidates(query, include_stereoisomers):
            match = self._classify_pair(query, self._identities[index])
            if match and (include_stereoisomers or match != "stereoisomer"):
                yield index, match

    def find_closest(self, query: CompoundIdentity) -> tuple[int, Match] | None:
        """Return the first of the closest matches that is not a `stereoisomer`."""
        if self._update_index():
            for key in _list_smiles_keys(query):
                for index in self._indices_by_key.get(key, ()):
                    if match := self._classify_pair(query, self._identities[index]):
                        return index, match
        matches = self.iterate_matches(query, include_stereoisomers=False)
        return min(matches, key=lambda pair: MATCHES.index(pair[1]), default=None)

    def _classify_pair(self, query: CompoundIdentity, other: CompoundIdentity) -> Match | None:
        set_worker_timeout(self._timeout_seconds)
        try:
            return query.classify(other)
        except LimitError:
            raise
        except InvalidInputError:
            _ = query.parent_smiles  # raises if the query is the invalid one
            return None  # `other` was stored under another RDKit version
        finally:
            other.release_molecules()

    def _list_candidates(self, query: CompoundIdentity, include_stereoisomers: bool) -> list[int]:
        if not (self._update_index() and (keys := self._compute_keys(query))):
            return list(range(len(self._identities)))
        indices = set(self._indices_without_keys)
        for key in keys.compound + (keys.constitution if include_stereoisomers else []):
            indices.update(self._indices_by_key.get(key, ()))
        query_form = query.parent_smiles_without_stereo
        for is_other_enol in {True, not keys.is_enol}:
            for form, form_indices in self._forms.get((keys.keto_enol, is_other_enol), {}).items():
                if form != query_form and self._is_related_form(query_form, form):
                    indices.update(form_indices)
        return sorted(indices)

    def _is_related_form(self, first: str, second: str) -> bool:
        """Compare two SMILES without stereochemistry once, for all of their stereoisomers."""
        if (first, second) not in self._is_form_pair_related:
            pair = (CompoundIdentity(form, STORED_LIMITS, "smiles") for form in (first, second))
            self._is_form_pair_related[first, second] = self._classify_pair(*pair) is not None
        return self._is_form_pair_related[first, second]

    def _update_index(self) -> bool:
        """Index the new structures and return True, unless there are too few to repay that."""
        if min(len(self._identities), self._query_count) <= _MAX_UNINDEXED_COUNT:
            return False
        for index in range(self._indexed_count, len(self._identities)):
            identity = self._identities[index]
            if keys := self._compute_keys(identity):
                for key in {*keys.compound, *keys.constitution}:
                    self._indices_by_key[key].append(index)
                forms = self._forms[keys.keto_enol, keys.is_enol]
                forms.setdefault(identity.parent_smiles_without_stereo, []).append(index)
            else:
                self._indices_without_keys.append(index)
            identity.release_molecules()
        self._indexed_count = len(self._identities)
        return True

    def _compute_keys(self, identity: CompoundIdentity) -> _Keys | None:
        set_worker_timeout(self._timeout_seconds)
        try:
            inchi, inchikey, parent = identity.parent_inchi, identity.inchikey, identity.parent
        except InvalidInputError:
            return None
        compound = [*_list_smiles_keys(identity), f"inchi {inchi}"]
        constitution = [identity.parent_smiles_without_stereo, remove_layers(inchi, "btms")]
        if inchikey:
            compound.append(inchikey)
            constitution.append(inchikey[:FIRST_BLOCK_LENGTH])
        keto_enol = identity.parent_formula, list_immobile_hydrogens(parent)
        return _Keys(compound, constitution, keto_enol, is_enol(parent))


def _list_smiles_keys(identity: CompoundIdentity) -> list[str]:
    """Return the keys that imply `identical` and `same parent`."""
    return [f"loaded {identity.canonical_smiles}", f"parent {identity.parent_smiles}"]
