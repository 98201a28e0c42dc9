"""The heavy-atom skeleton of one molecule, which its tautomers and stereoisomers share."""

import numpy as np
from rdkit import Chem

from congener.chemistry.molecule import Molecule
from congener.skeletons import IS_SKELETON_ELEMENT, ROUND_COUNT, refine_label

_CARBON = 6
_HETEROATOM = Chem.MolFromSmarts("[!#6]")


def compute_skeleton_hash(parent: Molecule) -> int:
    """Return the unsigned 64-bit hash that `congener.skeletons` defines.

    `parent` need not be sanitized. The graph index computes the same value for a whole batch.
    """
    labels = np.full(parent.GetNumAtoms(), _CARBON, np.uint64)
    for (index,) in parent.GetSubstructMatches(_HETEROATOM, False, maxMatches=len(labels)):
        labels[index] = parent.GetAtomWithIdx(index).GetAtomicNum()
    is_skeleton_atom = IS_SKELETON_ELEMENT[labels]
    is_bonded = Chem.GetAdjacencyMatrix(parent, force=True) != 0
    is_bonded &= is_skeleton_atom & is_skeleton_atom[:, None]
    has_neighbor = is_bonded.any(axis=0)
    if not has_neighbor.any():
        return int(labels.max(initial=0))
    adjacency = is_bonded.astype(np.uint64)
    for _ in range(ROUND_COUNT):
        labels = refine_label(labels, adjacency.dot(labels))
    return sum(set(labels[has_neighbor].tolist())) % 2**64


def build_skeleton(molecule: Molecule) -> Molecule:
    """Return an unsanitized copy with only single bonds, and no implicit hydrogens or charges.

    Atom indices, chiral tags, stereo groups and repeating units are preserved.
    """
    skeleton = Chem.Mol(molecule)
    for bond in skeleton.GetBonds():
        if bond.GetBondType() != Chem.BondType.SINGLE:
            bond.SetBondType(Chem.BondType.SINGLE)
            bond.SetIsAromatic(False)
            bond.SetStereo(Chem.BondStereo.STEREONONE)
        bond.SetBondDir(Chem.BondDir.NONE)
    for atom in skeleton.GetAtoms():
        atom.SetIsAromatic(False)
        atom.SetFormalCharge(0)
        atom.SetNumRadicalElectrons(0)
        atom.SetNumExplicitHs(0)
        atom.SetNoImplicit(False)
    skeleton.UpdatePropertyCache(strict=False)
    return skeleton


def compute_symmetry_classes(molecule: Molecule) -> list[int]:
    """Return each atom's symmetry class in the skeleton. Equal skeletons number them equally."""
    skeleton = build_skeleton(molecule)
    return list(Chem.CanonicalRankAtoms(skeleton, breakTies=False, includeChirality=False))
