"""Alternatives for a pattern whose rings are not written with the aromaticity that RDKit perceives.

A ring that is aromatic in the pattern need not be so in a compound that contains it: oxidizing the
sulfur of benzisothiazolinone gives saccharin. So the literal form is an alternative too.
"""

from itertools import combinations

from rdkit import Chem

from congener.chemistry.pattern_rewriting.expressions import (
    TO_ALIPHATIC,
    TO_AROMATIC,
    TO_ATOMIC_NUMBER,
    get_required_element,
    replace_primitives,
)
from congener.chemistry.pattern_rewriting.query_graph import IMPLICIT_BOND, BondKey, QueryGraph
from congener.chemistry.pattern_rewriting.templates import get_bond_types, is_written_aromatic

# With more rings than this, one query that allows both forms of each replaces the combinations.
_MAX_ENUMERATED_RINGS = 2

_AROMATIC_BOND = Chem.MolFromSmarts("*:*")
# Substitution can end the aromaticity of a ring that has one of these atoms.
_SENSITIVE_ATOM = Chem.MolFromSmarts("[a;!#6&!#7&!#8,$(*=*),$([#6;!+0])]")


def expand_aromaticity(graph: QueryGraph, template: Chem.Mol) -> list[QueryGraph]:
    """Return `graph` with all, some and none of its Kekulé rings aromatic, as in `template`."""
    aromatic_bonds = {
        graph.find_bond_key(*atoms)
        for atoms in template.GetSubstructMatches(_AROMATIC_BOND, maxMatches=len(graph.bonds) + 1)
    }
    bond_types = get_bond_types(graph)
    kekule_bonds = {key for key in aromatic_bonds if bond_types[key] != Chem.BondType.AROMATIC}
    if not kekule_bonds:
        return [graph]
    sensitive_rings, other_rings = _classify_rings(graph, template, kekule_bonds)
    if len(sensitive_rings) > _MAX_ENUMERATED_RINGS:
        optional_bonds = set().union(*sensitive_rings).difference(*other_rings) & kekule_bonds
        relaxed = _aromatize_bonds(graph, kekule_bonds - optional_bonds, aromatic_bonds)
        _allow_aromatic_bonds(relaxed, optional_bonds)
        return [relaxed, graph]
    alternatives = []
    for ring_count in range(len(sensitive_rings) + 1):
        for literal_rings in combinations(sensitive_rings, ring_count):
            aromatic_rings = [ring for ring in sensitive_rings if ring not in literal_rings]
            literal_bonds = set().union(*literal_rings).difference(*aromatic_rings, *other_rings)
            alternatives.append(
                _aromatize_bonds(
                    graph, kekule_bonds - literal_bonds, aromatic_bonds - literal_bonds
                )
            )
    return [*alternatives, graph]


def _classify_rings(
    graph: QueryGraph, template: Chem.Mol, kekule_bonds: set[BondKey]
) -> tuple[list[set[BondKey]], list[set[BondKey]]]:
    """Return the bonds of the Kekulé rings with a sensitive atom, and of other aromatic rings."""
    matches = template.GetSubstructMatches(_SENSITIVE_ATOM, maxMatches=len(graph.atoms))
    sensitive_atoms = {atom for (atom,) in matches}
    # A list may match a sensitive element, whichever element stands for it in the template.
    sensitive_atoms.update(
        atom for atom, text in graph.atoms.items() if not get_required_element(text)
    )
    sensitive_rings, other_rings = [], []
    for atoms in template.GetRingInfo().AtomRings():
        if all(template.GetAtomWithIdx(atom).GetIsAromatic() for atom in atoms):
            bonds = set(map(graph.find_bond_key, atoms, atoms[1:] + atoms[:1]))
            if bonds & kekule_bonds and sensitive_atoms.intersection(atoms):
                sensitive_rings.append(bonds)
            else:
                other_rings.append(bonds)
    return sensitive_rings, other_rings


def _aromatize_bonds(
    graph: QueryGraph, converted_bonds: set[BondKey], aromatic_bonds: set[BondKey]
) -> QueryGraph:
    """Return `graph` with `converted_bonds`, a subset of `aromatic_bonds`, written as in SMILES."""
    aromatized = graph.copy()
    converted_atoms = {
        atom
        for key in converted_bonds
        for atom in key
        if not is_written_aromatic(graph.atoms[atom])
    }
    for atom in converted_atoms:
        expression = replace_primitives(graph.atoms[atom], TO_AROMATIC)
        is_single_element = get_required_element(expression) and is_written_aromatic(expression)
        aromatized.atoms[atom] = expression if is_single_element else f"{expression};a"
    aromatic_atoms = {atom for key in aromatic_bonds for atom in key}
    for key, expression in graph.bonds.items():
        if key in converted_bonds:
            aromatized.bonds[key] = IMPLICIT_BOND
            aromatized.geometries.pop(key, None)
        elif (
            expression == IMPLICIT_BOND
            and key not in aromatic_bonds
            and aromatic_atoms.issuperset(key)
            and not converted_atoms.isdisjoint(key)
        ):
            aromatized.bonds[key] = "-"
    return aromatized


def _allow_aromatic_bonds(graph: QueryGraph, bonds: set[BondKey]) -> None:
    for key in bonds:
        if graph.bonds[key] != IMPLICIT_BOND:
            graph.bonds[key] += ",:"
        for atom in key:
            graph.atoms[atom] = replace_primitives(graph.atoms[atom], TO_ATOMIC_NUMBER)


def dearomatize_rings(graph: QueryGraph, molecule: Chem.Mol) -> QueryGraph:
    """Return `graph` in Kekulé form where it is written aromatic but `molecule` is not."""
    dearomatized = graph.copy()
    for index, expression in graph.atoms.items():
        if not is_written_aromatic(expression):
            continue
        atom = molecule.GetAtomWithIdx(index)
        if not atom.GetIsAromatic():
            dearomatized.atoms[index] = replace_primitives(expression, TO_ALIPHATIC)
        if not atom.GetIsAromatic() or atom.GetDegree() > 2:
            for bond in atom.GetBonds():
                if not atom.GetIsAromatic() or bond.GetBondType() == Chem.BondType.DOUBLE:
                    key = graph.find_bond_key(index, bond.GetOtherAtomIdx(index))
                    dearomatized.bonds[key] = bond.GetSmarts(allBondsExplicit=True).strip("/\\")
    return dearomatized
