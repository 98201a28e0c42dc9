"""Turning a query, in any of the accepted forms, into a fingerprinted structure."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from congener.chemistry.cost_estimation import is_inexpensive
from congener.chemistry.feature_counts import FeatureCounts
from congener.chemistry.fingerprinter import FingerprintConfig, FingerprintedStructure
from congener.chemistry.identity import CompoundIdentity, is_identical_compound
from congener.chemistry.molecule import Molecule
from congener.chemistry.notation import Notation
from congener.chemistry.parsing import compute_stored_smiles
from congener.errors import ConflictError, InvalidInputError, NotFoundError
from congener.limits import STORED_LIMITS, Limits
from congener.models.records import Record
from congener.models.search import Query
from congener.runtime.process_pool import WorkerTimeoutError, get_shared_pool
from congener.search.hit_classifier import HitClassifier
from congener.search.lookup import Lookup
from congener.search.lookup_candidates import resolve_skeleton_hash
from congener.search.lookup_tasks import Target
from congener.search.query_tasks import (
    compute_hash_unless_fast_path,
    create_timeout_error,
    fingerprint_query,
    is_mobile_hydrogen_inchi,
)
from congener.search.searcher import Searcher

Result = TypeVar("Result")

QueryLike: TypeAlias = str | Molecule | Mapping[int | str, int] | Query | Record
"""SMILES, InChI or molfile text, an RDKit molecule, `{feature: count}`, or a named query."""


class ParsedQuery(NamedTuple):
    """A query's fingerprint, and the function that relates a hit to its structure."""

    structure: FingerprintedStructure
    classifier: HitClassifier | None  # None for feature counts

    def release_molecules(self) -> None:
        """Free the cached molecules. They are parsed again on demand."""
        self.structure.release_molecules()
        if self.classifier:
            self.classifier.release_molecules()


def parse_query(searcher: Searcher, query: QueryLike) -> ParsedQuery:
    """Fingerprint `query` for the libraries of `searcher`, in a worker if that may be slow."""
    config = searcher.get_fingerprint_config()
    source, notation, limits = _resolve_source(searcher, query)
    if not config.has_structures or (not isinstance(source, str) and isinstance(source, Mapping)):
        return ParsedQuery(config.compute_fingerprint(source, limits, notation), None)
    if not isinstance(source, str):
        source, notation = compute_stored_smiles(source, limits, notation), "smiles"
    structure, identity, full_hash = _fingerprint_text(searcher, config, source, limits, notation)
    assert structure.smiles is not None
    target = Target(structure.smiles, is_mobile_hydrogen_inchi(source, notation))
    skeleton_hash = resolve_skeleton_hash(target.text, full_hash)
    if not target.is_inchi:
        return ParsedQuery(structure, HitClassifier(target, skeleton_hash, identity))
    # An InChI states no tautomer, so the one that the library has is as valid as RDKit's choice.
    hit = Lookup(searcher).find_closest(target, skeleton_hash)
    if hit and hit.smiles and (hit.match == "identical" or config.standardize == "parent"):
        structure, _, _ = _fingerprint_text(searcher, config, hit.smiles, STORED_LIMITS, "smiles")
    return ParsedQuery(structure, HitClassifier(target, skeleton_hash))


def get_query_name(query: QueryLike) -> str | None:
    """Return the name under which the result of `query` is reported."""
    if isinstance(query, Query):
        return query.id if query.name is None else query.name
    return query.id if isinstance(query, Record) else None


def _fingerprint_text(
    searcher: Searcher,
    config: FingerprintConfig,
    text: str,
    limits: Limits,
    notation: Notation | None,
) -> tuple[FingerprintedStructure, CompoundIdentity | None, int | None]:
    """Return the fingerprint, the identity unless a worker parsed `text`, and the hash."""
    if not is_inexpensive(config, text, notation):
        arguments = config, text, limits, notation
        structure, full_hash = _run_in_worker(searcher.limits, fingerprint_query, *arguments)
        return structure, None, full_hash
    structure = config.compute_fingerprint(text, limits, notation)
    assert structure.identity
    return structure, structure.identity, compute_hash_unless_fast_path(structure.identity)


def _resolve_source(
    searcher: Searcher, query: QueryLike
) -> tuple[str | Molecule | FeatureCounts, Notation | None, Limits]:
    """Return the structure of `query`, its notation if stated, and the limits that apply."""
    if isinstance(query, Record):
        if query.error:
            raise InvalidInputError(query.error)
        return query.structure, None, searcher.limits
    if not isinstance(query, Query):
        return query, None, searcher.limits
    kind, value = query.get_kind_and_value()
    if kind == "id":
        return _read_structure(searcher, value), None, STORED_LIMITS
    return value, None if kind == "counts" else kind, searcher.limits


def _read_structure(searcher: Searcher, id: str) -> str:
    compounds = searcher.read_compounds(id)
    if not compounds:
        raise NotFoundError(f"no compound has the id {id[:100]!r}")
    first, *others = {compound.smiles or compound.original or "": None for compound in compounds}
    has_structures = compounds[0].smiles is not None
    if not all(
        has_structures and is_identical_compound(first, other, STORED_LIMITS) for other in others
    ):
        raise ConflictError(
            f"the id {id[:100]!r} names different structures: search with one of them"
        )
    return first


def _run_in_worker(limits: Limits, function: Callable[..., Result], *arguments: Any) -> Result:
    timeout_seconds, limit_name = min(
        (limits.max_structure_seconds, "max_structure_seconds"),
        (limits.max_request_seconds, "max_request_seconds"),
    )
    try:
        return get_shared_pool().run_task(function, *arguments, timeout_seconds=timeout_seconds)
    except WorkerTimeoutError:
        raise create_timeout_error(limits, limit_name) from None
