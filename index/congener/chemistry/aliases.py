"""Replacing a molfile's labeled placeholder atoms with the groups that the labels stand for."""

import re

from rdkit import Chem

from congener.chemistry import abbreviations, diagnostics
from congener.chemistry.molecule import Molecule, check_size
from congener.errors import InvalidInputError
from congener.limits import Limits

ALIAS_PROPERTY = "molFileAlias"
ELEMENT_HOMONYMS = {59: "Pr", 89: "Ac", 102: "NO", 112: "CN", 113: "NH", 117: "Ts"}
"""Abbreviations that RDKit reads as an element in the symbol column, by atomic number."""

_GENERIC_LABEL = re.compile(r"_?(?:R[#a-z]?|AP|Ar|Pol|Mod|[AQXM]H?|[LYZ*?])\d*'*")
_ATOM_NAME = re.compile(r"([A-Z][a-z]?)?\d+[a-z']?")


def expand_labels(molecule: Chem.RWMol, limits: Limits) -> None:
    """Expand every alias, symbol and superatom label in place. Raise if one is unknown."""
    alias_labels = {
        atom.GetIdx(): _get_text(atom, ALIAS_PROPERTY)
        for atom in molecule.GetAtoms()
        if atom.HasProp(ALIAS_PROPERTY)
    }
    labels = find_symbol_labels(molecule) | find_superatom_labels(molecule) | alias_labels
    atom_names = {
        index: label
        for index, label in labels.items()
        if _is_atom_name(label.strip(), molecule.GetAtomWithIdx(index))
    }
    if all(label.strip() == "N3" for label in atom_names.values()):  # azides, not a numbering
        atom_names = {}
    for index, label in labels.items():
        if index not in atom_names:
            _expand_label(molecule, index, label)
            limits.check_limit("max_atoms", molecule.GetNumAtoms(), "the number of atoms")
    check_size(molecule, limits)


def find_symbol_labels(molecule: Molecule) -> dict[int, str]:
    """Return the labels that are in the atom block in place of an element, by atom index."""
    labels = {}
    for atom in molecule.GetAtoms():
        if atom.GetAtomicNum() == 0 and atom.HasProp("dummyLabel"):
            if not _GENERIC_LABEL.fullmatch(label := _get_text(atom, "dummyLabel")):
                labels[atom.GetIdx()] = label
        elif atom.GetAtomicNum() in ELEMENT_HOMONYMS and not atom.GetFormalCharge():
            label, valence = ELEMENT_HOMONYMS[atom.GetAtomicNum()], _sum_bond_orders(atom)
            if valence and not atom.GetIsotope() and abbreviations.parse_label(label, valence):
                labels[atom.GetIdx()] = label
    return labels


def find_superatom_labels(molecule: Molecule) -> dict[int, str]:
    """Return the label of each superatom that has only a placeholder atom, by atom index."""
    return {
        group.GetAtoms()[0]: _get_text(group, "LABEL")
        for group in Chem.GetMolSubstanceGroups(molecule)
        if group.GetProp("TYPE") == "SUP" and group.HasProp("LABEL") and len(group.GetAtoms()) == 1
    }


def _get_text(owner: Chem.Atom | Chem.SubstanceGroup, name: str) -> str:
    try:
        return str(owner.GetProp(name))
    except UnicodeDecodeError as error:  # RDKit cuts a line at byte offsets
        return error.object.decode(errors="replace")


def _is_atom_name(label: str, atom: Chem.Atom) -> bool:
    """Whether `label` only numbers the atom, as `7` or `C7` does on a carbon."""
    match = _ATOM_NAME.fullmatch(label)
    return match is not None and match[1] in (None, atom.GetSymbol())


def _sum_bond_orders(atom: Chem.Atom) -> int:
    return int(sum(bond.GetValenceContrib(atom) for bond in atom.GetBonds()))


def _is_left_of_neighbor(atom: Chem.Atom) -> bool:
    molecule = atom.GetOwningMol()
    if atom.GetDegree() != 1 or not molecule.GetNumConformers():
        return False
    get_position = molecule.GetConformer().GetAtomPosition
    return bool(get_position(atom.GetIdx()).x < get_position(atom.GetNeighbors()[0].GetIdx()).x)


def _expand_label(molecule: Chem.RWMol, index: int, raw_label: str) -> None:
    atom = molecule.GetAtomWithIdx(index)
    label = abbreviations.normalize_label(raw_label)
    is_wildcard = atom.GetAtomicNum() == 0
    is_same_symbol = label == atom.GetSymbol() and atom.GetAtomicNum() not in ELEMENT_HOMONYMS
    if not label or (_GENERIC_LABEL.fullmatch(label) if is_wildcard else is_same_symbol):
        return
    valence = _sum_bond_orders(atom)
    smiles = abbreviations.parse_label(label, valence, right_to_left=_is_left_of_neighbor(atom))
    group = Chem.MolFromSmiles(smiles, sanitize=False) if smiles else None
    if group is None:
        excerpt = diagnostics.quote_excerpt(raw_label.strip())
        raise InvalidInputError(
            f"atom {index + 1} has the label {excerpt}, which is not a "
            f"known abbreviation for a group of valence {valence}. Draw the group's atoms"
        )
    attachment = group.GetAtomWithIdx(0)
    if group.GetNumAtoms() > 1 or not _is_same_element(atom, attachment):
        _replace_atom_with_group(molecule, index, group)


def _is_same_element(atom: Chem.Atom, replacement: Chem.Atom) -> bool:
    """Whether `replacement` adds nothing to `atom`, which may have a charge or an isotope."""
    return (
        atom.GetAtomicNum() == replacement.GetAtomicNum()
        and replacement.GetFormalCharge() in (0, atom.GetFormalCharge())
        and not replacement.GetIsotope()
    )


def _replace_atom_with_group(molecule: Chem.RWMol, index: int, group: Molecule) -> None:
    """Keep the index and bonds of the atom, so that its neighbors keep their stereochemistry."""
    attachment, *other_atoms = group.GetAtoms()
    attachment.SetChiralTag(molecule.GetAtomWithIdx(index).GetChiralTag())
    molecule.ReplaceAtom(index, attachment)
    indices = [index, *map(molecule.AddAtom, other_atoms)]
    for bond in group.GetBonds():
        begin, end = indices[bond.GetBeginAtomIdx()], indices[bond.GetEndAtomIdx()]
        molecule.AddBond(begin, end, bond.GetBondType())
