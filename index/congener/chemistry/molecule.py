"""Sanitization, size checks and SMILES output of RDKit molecules. Imports no sibling module."""

import re
from typing import TypeAlias

from rdkit import Chem, rdBase

from congener.errors import InvalidInputError
from congener.limits import Limits

# RDKit's log messages quote structures. The setting is process-wide, so it is never re-enabled.
rdBase.DisableLog("rdApp.*")

Molecule: TypeAlias = Chem.Mol

AROMATICITY_STEPS = (
    Chem.SANITIZE_CLEANUP
    | Chem.SANITIZE_PROPERTIES
    | Chem.SANITIZE_SYMMRINGS
    | Chem.SANITIZE_KEKULIZE
    | Chem.SANITIZE_FINDRADICALS
    | Chem.SANITIZE_SETAROMATICITY
)
"""The sanitization steps up to and including the perception of aromaticity."""

ATOM_MAP = re.compile(r":\d+\]")

_CXSMILES_FIELDS = (
    Chem.CXSmilesFields.CX_ENHANCEDSTEREO
    | Chem.CXSmilesFields.CX_BOND_ATROPISOMER
    | Chem.CXSmilesFields.CX_POLYMER
    | Chem.CXSmilesFields.CX_LINKNODES
    | Chem.CXSmilesFields.CX_COORDINATE_BONDS
)
# A block that lists only absolute stereo groups and dative bonds.
_REDUNDANT_CXSMILES_BLOCK = re.compile(r" \|([aC]:[\d.,]+)+\|$")
_HIGH_DEGREE_ATOM = Chem.MolFromSmarts("[D{5-}]")
_QUERY_BOND_TYPES = ("5", "6", "7")  # molfile bond types such as "single or double"


def sanitize_molecule(molecule: Molecule, steps: int = Chem.SANITIZE_ALL) -> bool:
    """Run the sanitization `steps` in place, and return whether they succeeded."""
    try:
        Chem.SanitizeMol(molecule, steps)
    except (ValueError, RuntimeError):
        return False
    return True


def has_high_degree_atom(molecule: Molecule) -> bool:
    """Whether an atom has more than four bonds, which makes path enumeration expensive."""
    return bool(molecule.HasSubstructMatch(_HIGH_DEGREE_ATOM))


def check_size(molecule: Molecule, limits: Limits) -> None:
    """Raise if `molecule` has no atoms, or exceeds `max_atoms` or `max_ring_closures`."""
    atom_count = molecule.GetNumAtoms()
    if not atom_count:
        raise InvalidInputError("the structure has no atoms")
    limits.check_limit("max_atoms", atom_count, "the number of atoms")
    check_ring_closures(molecule, limits, "max_ring_closures")


def check_ring_closures(molecule: Molecule, limits: Limits, limit_name: str) -> None:
    """Raise if `molecule` has more ring closures than the limit `limit_name`."""
    if molecule.GetNumBonds() > getattr(limits, limit_name):
        limits.check_limit(limit_name, count_ring_closures(molecule), "the number of ring closures")


def count_ring_closures(molecule: Molecule) -> int:
    """Return the cycle rank of `molecule`, without ring perception."""
    return int(molecule.GetNumBonds() - molecule.GetNumAtoms() + len(Chem.GetMolFrags(molecule)))


def write_smiles(molecule: Molecule, *, canonical: bool = True) -> str:
    """Return SMILES, with a CXSMILES block only for features that SMILES cannot express."""
    options = Chem.SmilesWriteParams()
    options.canonical = canonical
    cxsmiles = Chem.MolToCXSmiles(molecule, options, _CXSMILES_FIELDS)
    if _REDUNDANT_CXSMILES_BLOCK.search(cxsmiles):
        return str(Chem.MolToSmiles(molecule, options))
    return str(cxsmiles)


def has_stereo_marks(smiles: str) -> bool:
    """Whether `smiles` has a chirality or bond direction symbol."""
    return "@" in smiles or "/" in smiles or "\\" in smiles


def _is_wildcard(atom: Chem.Atom) -> bool:
    return bool(atom.GetAtomicNum() == 0 and atom.GetSmarts() == "[!#1]")


def reject_query_features(molecule: Molecule) -> None:
    """Raise if `molecule` has atom lists or query bonds, which SMILES cannot express."""
    if not molecule.HasQuery():
        return
    has_atom_list = any(
        atom.HasQuery() and re.search(r"#\d+,|!#", atom.GetSmarts()) and not _is_wildcard(atom)
        for atom in molecule.GetAtoms()
    )
    if has_atom_list or any(
        bond.HasProp("_MolFileBondType") and bond.GetProp("_MolFileBondType") in _QUERY_BOND_TYPES
        for bond in molecule.GetBonds()
    ):
        raise InvalidInputError(
            "the structure has query features (a choice of atoms or bonds), so it is a pattern. "
            "Remove them, or pass the pattern as `contains`"
        )
