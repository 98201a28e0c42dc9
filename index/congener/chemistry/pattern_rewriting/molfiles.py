"""Converting a query molfile to a query graph.

As in RDKit, an atom matches its element in any ring or chain, with a charge or an isotope only
where the drawing has one.
"""

from rdkit import Chem

from congener.chemistry import aliases, parities
from congener.chemistry.molecule import sanitize_molecule
from congener.chemistry.molfiles import parse_molfile
from congener.chemistry.pattern_rewriting.expressions import (
    TO_AROMATIC,
    get_expression,
    get_required_charge,
    replace_primitives,
)
from congener.chemistry.pattern_rewriting.query_graph import (
    IMPLICIT_BOND,
    QueryGraph,
    get_bond_key,
    list_atoms,
    list_bonds,
)
from congener.chemistry.pattern_rewriting.smiles import copy_dative_bonds
from congener.chemistry.pattern_rewriting.templates import build_template, choose_bond_types
from congener.limits import Limits

_LABELS_WITH_HYDROGEN = ("AH", "QH", "XH", "MH")
_BOND_EXPRESSIONS = {
    Chem.BondType.SINGLE: "-",
    Chem.BondType.DOUBLE: "=",
    Chem.BondType.TRIPLE: "#",
    Chem.BondType.QUADRUPLE: "$",
    Chem.BondType.AROMATIC: ":",
    Chem.BondType.DATIVE: "->",
}
_PROTONATED_AMINE = Chem.MolFromSmarts("[#7;+;!H0;!D0;!$(*~[-])]")
_NITROGEN = 7


def parse_query_molfile(text: str, limits: Limits) -> tuple[QueryGraph, Chem.Mol]:
    """Return the literal query graph of a molfile, and its template molecule."""
    drawing = Chem.RWMol(parse_molfile(text, limits))
    if not parities.has_coordinates(drawing):
        parities.apply_parities(drawing)
    aliases.expand_labels(drawing, limits)
    Chem.FastFindRings(drawing)
    graph = QueryGraph(
        dict(enumerate(map(_convert_atom, list_atoms(drawing)))),
        {get_bond_key(bond): _convert_bond(bond) for bond in list_bonds(drawing)},
    )
    for key in (key for key, expression in graph.bonds.items() if expression == IMPLICIT_BOND):
        for atom in key:
            graph.atoms[atom] = _require_aromaticity(graph.atoms[atom])
    molecule = Chem.Mol(drawing)
    if not molecule.HasQuery() and sanitize_molecule(molecule):
        template = molecule
        copy_dative_bonds(graph, molecule)
    else:
        template = build_template(graph, choose_bond_types(graph, drawing))
        molecule = _label_query_atoms(drawing, graph)
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    graph.copy_stereochemistry(molecule)
    _allow_neutral_amines(graph, template)
    return graph, template


def _convert_atom(atom: Chem.Atom) -> str:
    if not atom.HasQuery() and atom.GetAtomicNum():
        isotope = atom.GetIsotope()
        expression = f"#{atom.GetAtomicNum()}" + (f"&{isotope}*" if isotope else "")
    elif atom.HasQuery():
        query_atom = Chem.RWMol()
        query_atom.AddAtom(atom)
        Chem.RemoveStereochemistry(query_atom)
        query_atom.GetAtomWithIdx(0).SetAtomMapNum(0)
        expression = get_expression(query_atom.GetAtomWithIdx(0))
        if atom.GetQueryType() in _LABELS_WITH_HYDROGEN and atom.GetDegree() == 1:
            expression = _add_hydrogen_choice(expression)
    else:
        expression = "*"
    if (charge := atom.GetFormalCharge()) and not get_required_charge(expression):
        expression += f";{charge:+}"
    return expression


def _add_hydrogen_choice(expression: str) -> str:
    return expression if "#1" in expression.split(",") else f"#1,{expression}"


def _convert_bond(bond: Chem.Bond) -> str:
    if bond.HasQuery():
        return str(bond.GetSmarts()).replace("/", "-").replace("\\", "-") or "-,:"
    if bond.GetBondType() == Chem.BondType.AROMATIC and bond.IsInRing():
        return IMPLICIT_BOND
    return _BOND_EXPRESSIONS.get(bond.GetBondType(), "~")


def _require_aromaticity(expression: str) -> str:
    if expression in TO_AROMATIC.values() or expression.startswith("a;"):
        return expression
    return TO_AROMATIC.get(expression) or f"a;{replace_primitives(expression, TO_AROMATIC)}"


def _label_query_atoms(drawing: Chem.Mol, graph: QueryGraph) -> Chem.Mol:
    """Return a copy in which stereo perception distinguishes query atoms by their expressions."""
    molecule = Chem.Mol(drawing)
    isotopes: dict[str, int] = {}
    for index, atom in enumerate(list_atoms(molecule)):
        if atom.HasQuery():
            atom.SetIsotope(isotopes.setdefault(graph.atoms[index], len(isotopes) + 1))
    molecule.UpdatePropertyCache(strict=False)
    sanitize_molecule(molecule, Chem.SANITIZE_SYMMRINGS | Chem.SANITIZE_SETHYBRIDIZATION)
    return molecule


def _allow_neutral_amines(graph: QueryGraph, template: Chem.Mol) -> None:
    """Treat a cationic nitrogen with implicit hydrogens as protonated, as editors display it."""
    for (index,) in template.GetSubstructMatches(_PROTONATED_AMINE, maxMatches=len(graph.atoms)):
        atom = template.GetAtomWithIdx(index)
        if atom.GetTotalNumHs() and graph.atoms[index] == f"#{_NITROGEN};+1":
            neutral_count = atom.GetTotalNumHs(includeNeighbors=True) - 1
            graph.atoms[index] = f"#{_NITROGEN};+,+0&H{neutral_count}"
            graph.stereocenters.pop(index, None)
