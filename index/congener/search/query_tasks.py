"""Query chemistry that runs in worker processes when it may be slow. It imports no numba."""

from congener.chemistry.fingerprinter import FingerprintConfig, FingerprintedStructure
from congener.chemistry.identity import CompoundIdentity
from congener.chemistry.notation import Notation, detect_notation
from congener.chemistry.parsed_molecule import has_fast_path_syntax
from congener.errors import LimitError
from congener.limits import Limits


def is_mobile_hydrogen_inchi(text: str, notation: Notation | None) -> bool:
    """Whether `text` is an InChI without a fixed-hydrogen layer, and so states no tautomer."""
    return (notation or detect_notation(text)) == "inchi" and "/f" not in text


def can_hash_text(text: str) -> bool:
    """Whether `hash_fast_path_smiles` can compute the skeleton hash of `text`."""
    return has_fast_path_syntax(text) and "%(" not in text


def compute_hash_unless_fast_path(identity: CompoundIdentity) -> int | None:
    """Return the skeleton hash, or None if `can_hash_text` is true of the SMILES."""
    return None if can_hash_text(identity.parsed.smiles) else identity.skeleton_hash


def create_timeout_error(limits: Limits, limit_name: str) -> LimitError:
    """Return the error for a query's structure whose worker exceeded the limit `limit_name`."""
    return limits.create_error(limit_name, "processing the query's structure was stopped: it ran")


def fingerprint_query(
    config: FingerprintConfig, text: str, limits: Limits, notation: Notation | None
) -> tuple[FingerprintedStructure, int | None]:
    """Return a structure's fingerprint without molecules, and `compute_hash_unless_fast_path`."""
    structure = config.compute_fingerprint(text, limits, notation)
    assert structure.identity
    full_hash = compute_hash_unless_fast_path(structure.identity)
    _ = structure.searched_smiles  # cached, so that the caller need not parse the structure
    structure.release_molecules()
    return structure, full_hash
