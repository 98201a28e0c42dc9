"""Enhanced stereochemistry: groups of stereocenters that are racemic (AND) or relative (OR)."""

from rdkit import Chem

from congener.chemistry.molecule import Molecule, write_smiles

_GROUP_TYPES_BY_INCHI_LAYER = {
    "s2": Chem.StereoGroupType.STEREO_OR,
    "s3": Chem.StereoGroupType.STEREO_AND,
}


def remove_redundant_stereo_groups(molecule: Molecule) -> Molecule:
    """Return `molecule` without absolute groups, and those whose inversion changes nothing.

    The racemate of an achiral molecule is that molecule.
    """
    groups = molecule.GetStereoGroups()
    if not len(groups):
        return molecule
    ranks = list(Chem.CanonicalRankAtoms(molecule, breakTies=False, includeChirality=False))
    required_groups = [
        group
        for group in groups
        if group.GetGroupType() != Chem.StereoGroupType.STEREO_ABSOLUTE
        and not (_is_symmetric(group, ranks) and _is_invariant_under_inversion(molecule, group))
    ]
    if len(required_groups) == len(groups):
        return molecule
    return _replace_groups(molecule, required_groups)


def apply_inchi_stereo_type(molecule: Molecule, inchi: str) -> Molecule:
    """Return `molecule` with a group of its stereocenters, if `inchi` has the layer /s2 or /s3."""
    layers = inchi.split("/")
    group_types = [value for key, value in _GROUP_TYPES_BY_INCHI_LAYER.items() if key in layers]
    if not group_types:
        return molecule
    grouped = Chem.RWMol(molecule)
    centers = [atom.GetIdx() for atom in grouped.GetAtoms() if atom.GetChiralTag()]
    if centers:
        grouped.SetStereoGroups([Chem.CreateStereoGroup(group_types[0], grouped, centers)])
    return grouped.GetMol()


def _is_symmetric(group: Chem.StereoGroup, ranks: list[int]) -> bool:
    """Whether each center has an equivalent one in `group`, or two equivalent neighbors."""
    center_ranks = [ranks[index] for index in _get_atom_indices(group)]
    return not group.GetBonds() and all(
        center_ranks.count(ranks[atom.GetIdx()]) > 1
        or len({ranks[neighbor.GetIdx()] for neighbor in atom.GetNeighbors()}) < atom.GetDegree()
        for atom in group.GetAtoms()
    )


def _is_invariant_under_inversion(molecule: Molecule, group: Chem.StereoGroup) -> bool:
    indices = [atom.GetIdx() for atom in group.GetAtoms()]
    other_groups = [
        other for other in molecule.GetStereoGroups() if _get_atom_indices(other) != indices
    ]
    original = _replace_groups(molecule, other_groups)
    inverted = Chem.Mol(original)
    for index in indices:
        inverted.GetAtomWithIdx(index).InvertChirality()
    Chem.AssignStereochemistry(inverted, cleanIt=True, force=True)
    return write_smiles(inverted) == write_smiles(original)


def _get_atom_indices(group: Chem.StereoGroup) -> list[int]:
    return [atom.GetIdx() for atom in group.GetAtoms()]


def _replace_groups(molecule: Molecule, groups: list[Chem.StereoGroup]) -> Molecule:
    copy = Chem.RWMol(molecule)
    copy.SetStereoGroups(
        [
            Chem.CreateStereoGroup(
                group.GetGroupType(),
                copy,
                _get_atom_indices(group),
                [bond.GetIdx() for bond in group.GetBonds()],
            )
            for group in groups
        ]
    )
    return copy.GetMol()
