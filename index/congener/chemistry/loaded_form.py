"""A compound's loaded form: its structure as loaded, less counter-ions and solvents."""

from rdkit import Chem
from rdkit.Chem import rdMolDescriptors, rdqueries

from congener.chemistry.molecule import write_smiles

# Standardization removes hydrogen isotopes and breaks bonds to alkali metals, so these atoms do
# not count when a loaded fragment is compared with a fragment of the parent.
_DETACHABLE_ELEMENTS = (1, 3, 11, 19)
_DETACHABLE_ATOM = Chem.MolFromSmarts("[#1,#3,#11,#19;!D0]")
_LABELED_ATOMS = (rdqueries.IsotopeGreaterQueryAtom(0), rdqueries.HasChiralTagQueryAtom())
_MAPPED_ATOM = rdqueries.HasPropQueryAtom("molAtomMapNumber")

_Fragment = tuple[int, ...]


def compute_loaded_form(loaded_molecule: Chem.Mol, parent: Chem.Mol) -> Chem.Mol | None:
    """Return the fragments of `loaded_molecule` that `parent` retains, or None if they equal it.

    Both arguments are fully sanitized. The result has the loaded tautomer, charges, isotopes and
    stereochemistry, and may be `loaded_molecule` itself.
    """
    stripped_atoms = _find_stripped_atoms(loaded_molecule, parent)
    # An invariant hashes an atom's element, degree, hydrogen count and charge.
    parent_invariants = rdMolDescriptors.GetConnectivityInvariants(parent)
    invariants = rdMolDescriptors.GetConnectivityInvariants(loaded_molecule)
    for atom in sorted(stripped_atoms, reverse=True):
        del invariants[atom]
    if invariants == parent_invariants and _count_labels(loaded_molecule) == _count_labels(parent):
        return None
    loaded_form = _remove_atoms(loaded_molecule, stripped_atoms)
    may_be_equal = sorted(invariants) == sorted(parent_invariants)
    if may_be_equal and _write_unmapped_smiles(loaded_form) == _write_unmapped_smiles(parent):
        return None
    return loaded_form


def _find_stripped_atoms(molecule: Chem.Mol, parent: Chem.Mol) -> list[int]:
    fragments = Chem.GetMolFrags(molecule)
    if len(fragments) == 1:
        return []
    parent_fragments = Chem.GetMolFrags(parent)
    parent_sizes = set(map(len, parent_fragments))
    retained = [fragment for fragment in fragments if len(fragment) in parent_sizes]
    if len(retained) != len(parent_fragments) or molecule.HasSubstructMatch(_DETACHABLE_ATOM):
        # Sizes alone do not identify the fragments.
        parent_keys = {_compute_skeleton_key(parent, fragment) for fragment in parent_fragments}
        retained = [
            fragment
            for fragment in fragments
            if _compute_skeleton_key(molecule, fragment) in parent_keys
        ]
    retained_fragments = set(retained or fragments)
    return [
        atom for fragment in fragments if fragment not in retained_fragments for atom in fragment
    ]


def _compute_skeleton_key(molecule: Chem.Mol, fragment: _Fragment) -> tuple[tuple[int, int], ...]:
    """Return the sorted element and degree of the atoms, which standardization does not change."""
    elements = {index: molecule.GetAtomWithIdx(index).GetAtomicNum() for index in fragment}
    degrees = {
        index: molecule.GetAtomWithIdx(index).GetDegree()
        for index, element in elements.items()
        if element not in _DETACHABLE_ELEMENTS
    }
    if not degrees:
        return ((max(elements.values()), 0),)
    for index in elements.keys() - degrees.keys():
        for neighbor in molecule.GetAtomWithIdx(index).GetNeighbors():
            if neighbor.GetIdx() in degrees:
                degrees[neighbor.GetIdx()] -= 1
    return tuple(sorted((elements[index], degree) for index, degree in degrees.items()))


def _remove_atoms(molecule: Chem.Mol, atoms: list[int]) -> Chem.Mol:
    if not atoms:
        return molecule
    editable = Chem.RWMol(molecule)
    with editable:  # one batch edit, so that the indices stay valid
        for atom in atoms:
            editable.RemoveAtom(atom)
    editable.UpdatePropertyCache(strict=False)
    Chem.GetSymmSSSR(editable)
    return editable.GetMol()


def _count_labels(molecule: Chem.Mol) -> int:
    """Count the isotopes, stereocenters and stereo groups, which standardization can remove."""
    atom_count = sum(len(molecule.GetAtomsMatchingQuery(query)) for query in _LABELED_ATOMS)
    return atom_count + len(molecule.GetStereoGroups())


def _write_unmapped_smiles(molecule: Chem.Mol) -> str:
    unmapped = Chem.Mol(molecule)
    for atom in unmapped.GetAtomsMatchingQuery(_MAPPED_ATOM):
        atom.SetAtomMapNum(0)
    return write_smiles(unmapped)
