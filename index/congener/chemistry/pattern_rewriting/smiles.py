"""Corrections for text that is a valid molecule, where SMILES and SMARTS differ in meaning."""

import re

from rdkit import Chem

from congener.chemistry.pattern_rewriting.expressions import (
    get_required_primitives,
    map_primitives,
)
from congener.chemistry.pattern_rewriting.query_graph import IMPLICIT_BOND, QueryGraph, get_bond_key
from congener.chemistry.pattern_rewriting.templates import is_written_aromatic

_HYDROGEN_COUNT = re.compile(r"H\d+")
_ATOM_WITH_HYDROGEN_ATOM = Chem.MolFromSmarts("[!#1;$(*[#1])]")
_RING_NH = Chem.MolFromSmarts("[#7,#15;R;D2;H1;+0]")
_BIARYL_BOND = Chem.MolFromSmarts("a-!@a")
_DATIVE_BOND = Chem.MolFromSmarts("*->*")


def apply_smiles_semantics(graph: QueryGraph, molecule: Chem.Mol) -> None:
    """Edit `graph` so that it matches `molecule`, the same text parsed as SMILES."""
    max_matches = len(graph.atoms) + len(graph.bonds)
    _remove_redundant_stereochemistry(graph, molecule)
    for (index,) in molecule.GetSubstructMatches(_ATOM_WITH_HYDROGEN_ATOM, maxMatches=max_matches):
        _count_hydrogen_atoms(graph, molecule.GetAtomWithIdx(index))
    for (index,) in molecule.GetSubstructMatches(_RING_NH, maxMatches=max_matches):
        expression = graph.atoms[index]
        if is_written_aromatic(expression) or molecule.GetAtomWithIdx(index).GetIsAromatic():
            primitives = get_required_primitives(expression)
            graph.atoms[index] = "&".join(text for text in primitives if text != "H1")
    for atoms in molecule.GetSubstructMatches(_BIARYL_BOND, maxMatches=max_matches):
        key = graph.find_bond_key(*atoms)
        if graph.bonds[key] == IMPLICIT_BOND:
            graph.bonds[key] = "-"
    copy_dative_bonds(graph, molecule)


def copy_dative_bonds(graph: QueryGraph, molecule: Chem.Mol) -> None:
    """Copy the dative bonds, which sanitization creates between hypervalent atoms and metals."""
    for atoms in molecule.GetSubstructMatches(_DATIVE_BOND, maxMatches=len(graph.bonds) + 1):
        del graph.bonds[graph.find_bond_key(*atoms)]
        graph.bonds[get_bond_key(molecule.GetBondBetweenAtoms(*atoms))] = "->"


def _remove_redundant_stereochemistry(graph: QueryGraph, molecule: Chem.Mol) -> None:
    """Remove the marks that a load removes, since RDKit matches a mark only to a mark."""
    for index in list(graph.stereocenters):
        atom = molecule.GetAtomWithIdx(index)
        is_unmarked = atom.GetChiralTag() == Chem.ChiralType.CHI_UNSPECIFIED
        # A radical is a stereocenter with an open valence, as in C[C@](N)O.
        if is_unmarked and not atom.GetNumRadicalElectrons():
            del graph.stereocenters[index]
    for key in list(graph.geometries):
        if molecule.GetBondBetweenAtoms(*key).GetStereo() <= Chem.BondStereo.STEREOANY:
            del graph.geometries[key]


def _count_hydrogen_atoms(graph: QueryGraph, atom: Chem.Atom) -> None:
    """Add neighbors such as deuterium to a hydrogen count, which includes them in SMARTS."""
    total_count = f"H{atom.GetTotalNumHs(includeNeighbors=True)}"
    graph.atoms[atom.GetIdx()] = map_primitives(
        graph.atoms[atom.GetIdx()],
        lambda primitive: total_count if _HYDROGEN_COUNT.fullmatch(primitive) else primitive,
    )
