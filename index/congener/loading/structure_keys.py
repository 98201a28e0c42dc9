"""Comparing stored structures independently of their SMILES notation."""

from functools import lru_cache

from congener.chemistry.identity import CompoundIdentity
from congener.limits import STORED_LIMITS
from congener.storage.row_matcher import ExistingRow


@lru_cache(256)  # all rows of one id are compared with each record that has the id
def compute_structure_key(structure: str) -> str:
    """Return a key that is equal for stored SMILES or count profiles of the same compound."""
    try:
        return CompoundIdentity(structure, STORED_LIMITS).canonical_smiles
    except (ValueError, RuntimeError):  # a count profile, or a SMILES that this RDKit rejects
        return structure


def has_structure(existing: ExistingRow, structure: str) -> bool:
    """Return whether `existing` is a valid row of the compound `structure`."""
    return existing.fields is not None and (
        existing.structure == structure
        or compute_structure_key(existing.structure) == compute_structure_key(structure)
    )
