"""Conversion between a pattern's text and its drawing in a structure editor."""

import re
from typing import NamedTuple

from rdkit import Chem

from congener.chemistry.molecule import sanitize_molecule
from congener.chemistry.molfile_writer import compute_layout
from congener.chemistry.notation import detect_notation
from congener.chemistry.parsing import strip_invisible_characters
from congener.chemistry.pattern_parsing import parse_pattern
from congener.chemistry.pattern_rewriting.molfiles import parse_query_molfile
from congener.chemistry.pattern_rewriting.query_graph import IMPLICIT_BOND, QueryGraph
from congener.chemistry.pattern_rewriting.templates import (
    build_template,
    get_bond_types,
    is_written_aromatic,
)
from congener.limits import Limits

_ELEMENT = r"(?:#\d+|[A-Z][a-z]?|[bcnops]|se)"
_DRAWABLE_ATOM = re.compile(
    rf"(?:(?P<any>\*|!#1)|(?P<elements>{_ELEMENT}(?:,{_ELEMENT})*))"
    r"(?:[&;](?:(?P<isotope>\d+)\*|H(?P<hydrogens>\d)|(?P<charge>[+-]\d?)|D(?P<degree>\d)))*"
)
_SMARTS_ONLY_SYMBOLS = frozenset("ARXHDZ")  # primitives that look like an element symbol
_DRAWABLE_BONDS = frozenset([IMPLICIT_BOND, "-", "=", "!-&=", "#", ":", "~"])
_STAND_IN_BOND_TYPES = {"~": Chem.BondType.SINGLE, "!-&=": Chem.BondType.DOUBLE}
_CHIRAL_TAGS = Chem.ChiralType.CHI_TETRAHEDRAL_CCW, Chem.ChiralType.CHI_TETRAHEDRAL_CW
_SUBSTITUTION_AS_DRAWN = -2  # the molfile's SUBST value for a blocked position


class PatternDrawing(NamedTuple):
    """One pattern in several notations."""

    smarts: str
    molfile: str | None = None  # None if a drawing would lose a condition of the pattern
    smiles: str | None = None  # a molecule of the same shape, to which depictions can align


def convert_pattern(text: str, limits: Limits) -> PatternDrawing:
    """Return the notations of `text`, a pattern, or raise `InvalidInputError`.

    A drawing has any-atoms, atom lists, any-bonds and blocked positions, and no other features.
    """
    parse_pattern(text, limits)
    smarts = strip_invisible_characters(text)
    if detect_notation(smarts) == "molfile":
        smarts = parse_query_molfile(smarts, limits)[0].write_smarts()
    query = Chem.MolFromSmarts(smarts)  # None with the prefix smarts:
    if query is None or query.GetNumAtoms() > limits.max_picture_atoms:
        return PatternDrawing(smarts)
    graph = QueryGraph.from_smarts(smarts)
    atoms = [match for atom in graph.atoms if (match := _match_drawable_atom(graph, atom))]
    if len(atoms) < len(graph.atoms) or not _DRAWABLE_BONDS.issuperset(graph.bonds.values()):
        return PatternDrawing(smarts)
    molecule = _build_molecule(graph)
    if molecule is None:
        return PatternDrawing(smarts)
    smiles = Chem.MolToSmiles(molecule, isomericSmiles=False)
    molecule.AddConformer(compute_layout(molecule, limits))
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    _add_query_features(molecule, graph, atoms)
    return PatternDrawing(smarts, Chem.MolToV3KMolBlock(molecule), smiles)


def _match_drawable_atom(graph: QueryGraph, atom: int) -> re.Match[str] | None:
    match = _DRAWABLE_ATOM.fullmatch(expression := graph.atoms[atom])
    if match is None or _SMARTS_ONLY_SYMBOLS.intersection((match["elements"] or "").split(",")):
        return None
    if "," in expression and "&" in expression.partition(";")[0]:  # binds to the last element only
        return None
    if match["degree"] and int(match["degree"]) != sum(atom in key for key in graph.bonds):
        return None
    # Elsewhere a hydrogen count is a condition, not a consequence of the drawn structure.
    has_implied_hydrogens = atom in graph.stereocenters or match["charge"] or expression == "n&H1"
    return match if has_implied_hydrogens or not match["hydrogens"] else None


def _build_molecule(graph: QueryGraph) -> Chem.RWMol | None:
    """Return a molecule with the shape and stereochemistry of `graph`, or None if it is invalid."""
    molecule = Chem.RWMol()
    bond_types = get_bond_types(graph)
    template = build_template(graph, bond_types)
    for index, expression in graph.atoms.items():
        atom = template.GetAtomWithIdx(index)
        atom.SetIsAromatic(is_written_aromatic(expression))
        atom.SetNumExplicitHs(int(atom.GetIsAromatic() and "&H1" in expression))
        molecule.AddAtom(atom)
    for key, expression in graph.bonds.items():
        molecule.AddBond(*key, _STAND_IN_BOND_TYPES.get(expression, bond_types[key]))
    if not sanitize_molecule(molecule):
        return None
    for atom, stereocenter in graph.stereocenters.items():  # both have the same bond order
        molecule.GetAtomWithIdx(atom).SetChiralTag(_CHIRAL_TAGS[stereocenter.is_clockwise])
    molecule.SetStereoGroups(
        [Chem.CreateStereoGroup(kind, molecule, atoms) for kind, atoms in graph.stereo_groups]
    )
    for key, (reference_atoms, is_trans) in graph.geometries.items():
        bond = molecule.GetBondBetweenAtoms(*key)
        bond.SetStereoAtoms(*reference_atoms)
        bond.SetStereo(Chem.BondStereo.STEREOTRANS if is_trans else Chem.BondStereo.STEREOCIS)
    return molecule


def _add_query_features(
    molecule: Chem.RWMol, graph: QueryGraph, atoms: list[re.Match[str]]
) -> None:
    for index, match in enumerate(atoms):
        atom = molecule.GetAtomWithIdx(index)
        if match["any"] or "," in match["elements"]:
            query_atom = _create_query_atom(match["elements"])
            query_atom.SetChiralTag(atom.GetChiralTag())
            query_atom.SetFormalCharge(atom.GetFormalCharge())
            molecule.ReplaceAtom(index, query_atom)
            atom = molecule.GetAtomWithIdx(index)
        atom.SetIsotope(int(match["isotope"] or 0))
        if match["degree"]:
            atom.SetIntProp("molSubstCount", _SUBSTITUTION_AS_DRAWN)
    for index, expression in enumerate(graph.bonds.values()):
        if expression == "~":
            molecule.ReplaceBond(index, Chem.BondFromSmarts("~"))
    molecule.UpdatePropertyCache(strict=False)


def _create_query_atom(elements: str | None) -> Chem.Atom:
    """Return an atom list of the comma-separated `elements`, or without any, an any-atom."""
    if elements is None:
        return Chem.AtomFromSmarts("*")
    numbers = (Chem.AtomFromSmarts(f"[{name}]").GetAtomicNum() for name in elements.split(","))
    return Chem.AtomFromSmarts(f"[{','.join(f'#{number}' for number in dict.fromkeys(numbers))}]")
