"""Atom parities, which are a molfile's only tetrahedral stereochemistry without coordinates."""

from itertools import combinations

from rdkit import Chem

from congener.chemistry.molecule import Molecule

PARITY_PROPERTY = "molParity"

_CHIRAL_TAGS = (Chem.ChiralType.CHI_TETRAHEDRAL_CW, Chem.ChiralType.CHI_TETRAHEDRAL_CCW)


def has_coordinates(molecule: Molecule) -> bool:
    """Whether any atom has a position other than the origin."""
    return bool(molecule.GetNumConformers() and molecule.GetConformer().GetPositions().any())


def apply_parities(molecule: Molecule) -> None:
    """Set the chiral tag of each atom whose parity is 1 or 2, in place."""
    # RDKit's AssignAtomChiralTagsFromMolParity does not rank an explicit hydrogen last.
    for atom in molecule.GetAtoms():
        parity = atom.GetIntProp(PARITY_PROPERTY) if atom.HasProp(PARITY_PROPERTY) else 0
        if parity in (1, 2) and atom.GetDegree() in (3, 4):
            atom.SetChiralTag(_CHIRAL_TAGS[(parity - 1 + _count_inversions(atom)) % 2])


def compute_parities(molecule: Molecule) -> dict[int, int]:
    """Return the parity, 1 or 2, of each tetrahedral stereocenter by its atom index."""
    return {
        atom.GetIdx(): 1 + (_CHIRAL_TAGS.index(atom.GetChiralTag()) + _count_inversions(atom)) % 2
        for atom in molecule.GetAtoms()
        if atom.GetChiralTag() in _CHIRAL_TAGS
    }


def _count_inversions(atom: Chem.Atom) -> int:
    """Compare a chiral tag's neighbor order (by bond) with a parity's (by index, hydrogen last)."""
    neighbors = (bond.GetOtherAtom(atom) for bond in atom.GetBonds())
    ranks = [(neighbor.GetAtomicNum() == 1, neighbor.GetIdx()) for neighbor in neighbors]
    return sum(first > second for first, second in combinations(ranks, 2))
