"""Template molecules: a pattern as an ordinary molecule, in which RDKit perceives aromaticity.

A template has the atom indices of its pattern.
"""

import re
from collections import Counter
from contextlib import suppress

from rdkit import Chem

from congener.chemistry.molecule import sanitize_molecule
from congener.chemistry.pattern_rewriting.expressions import (
    allows_element,
    get_required_charge,
    get_required_element,
    get_required_primitives,
)
from congener.chemistry.pattern_rewriting.query_graph import IMPLICIT_BOND, BondKey, QueryGraph
from congener.errors import InvalidInputError

_BOND_TYPES = {
    "-": Chem.BondType.SINGLE,
    "=": Chem.BondType.DOUBLE,
    "#": Chem.BondType.TRIPLE,
    ":": Chem.BondType.AROMATIC,
}
_VALENCE_CONTRIBUTIONS = {Chem.BondType.DOUBLE: 2, Chem.BondType.TRIPLE: 3}
_BOND_WITH_TOPOLOGY = re.compile(r"(?:!?@&)?([-=#:])(?:&!?@)?")
_AROMATIC_EXPRESSION = re.compile(r"(?:[abcnops]|se|te|as|si)(?:[&,;].*)?")
_HYDROGEN_COUNT = re.compile(r"H([1-4])")
_CARBON, _NITROGEN = 6, 7
_LONE_PAIR_DONORS = (7, 8, 15, 16, 34, 52)
_OPEN_NITRO = Chem.MolFromSmarts("[#7;D2;+0;$(*(=[#8])=[#8])]")


def get_bond_types(graph: QueryGraph) -> dict[BondKey, Chem.BondType]:
    """Return the type of each bond as it is written; `ZERO` if it allows several orders."""
    bond_types = {}
    for key, expression in graph.bonds.items():
        if expression == IMPLICIT_BOND:
            is_aromatic = all(is_written_aromatic(graph.atoms[atom]) for atom in key)
            bond_types[key] = _BOND_TYPES[":" if is_aromatic else "-"]
        elif match := _BOND_WITH_TOPOLOGY.fullmatch(expression):
            bond_types[key] = _BOND_TYPES[match[1]]
        else:
            bond_types[key] = Chem.BondType.ZERO
    return bond_types


def choose_bond_types(graph: QueryGraph, query: Chem.Mol) -> dict[BondKey, Chem.BondType]:
    """Give query bonds the orders that complete a Kekulé ring, so that it is perceived."""
    bond_types = get_bond_types(graph)
    unsaturated_atoms = {
        atom
        for key, bond_type in bond_types.items()
        if bond_type in (Chem.BondType.DOUBLE, Chem.BondType.AROMATIC)
        for atom in key
    }
    for key, expression in graph.bonds.items():
        if bond_types[key] != Chem.BondType.ZERO or expression == "->":
            continue
        is_double = (
            ("=" in expression or expression in ("~", "@"))
            and unsaturated_atoms.isdisjoint(key)
            and query.GetBondBetweenAtoms(*key).IsInRing()
        )
        bond_types[key] = Chem.BondType.DOUBLE if is_double else Chem.BondType.SINGLE
        if is_double:
            unsaturated_atoms.update(key)
    return bond_types


def is_written_aromatic(expression: str) -> bool:
    """Whether an atom expression starts with an aromatic symbol."""
    return _AROMATIC_EXPRESSION.fullmatch(expression) is not None


def build_template(graph: QueryGraph, bond_types: dict[BondKey, Chem.BondType]) -> Chem.Mol:
    """Return the template of a pattern that is not a valid molecule."""
    valences: Counter[int] = Counter()
    for key, bond_type in bond_types.items():
        for atom in key:
            valences[atom] += _VALENCE_CONTRIBUTIONS.get(bond_type, 1)
    template = Chem.RWMol()
    for atom, expression in graph.atoms.items():
        template.AddAtom(_create_template_atom(expression, valences[atom]))
    for (begin, end), bond_type in bond_types.items():
        template.AddBond(begin, end, bond_type)
    try:
        return _perceive_template(template)
    except RuntimeError:  # RDKit stores a valence in one byte
        raise InvalidInputError("an atom of the pattern has more bonds than any can have") from None


def _create_template_atom(expression: str, valence: int) -> Chem.Atom:
    element = get_required_element(expression)
    if not element:
        # Nitrogen stands for a list, since it is aromatic with or without a double bond.
        allows_donor = any(allows_element(expression, donor) for donor in _LONE_PAIR_DONORS)
        element = _NITROGEN if allows_donor and valence <= 3 else _CARBON
    atom = Chem.Atom(element)
    atom.SetFormalCharge(get_required_charge(expression))
    for primitive in get_required_primitives(expression):
        if match := _HYDROGEN_COUNT.fullmatch(primitive):
            atom.SetNumExplicitHs(int(match[1]))
    return atom


def _perceive_template(template: Chem.Mol) -> Chem.Mol:
    template.UpdatePropertyCache(strict=False)
    for (nitrogen,) in template.GetSubstructMatches(_OPEN_NITRO):
        template.GetAtomWithIdx(nitrogen).SetNumExplicitHs(1)  # replaces the missing substituent
    template.UpdatePropertyCache(strict=False)
    sanitize_molecule(template, Chem.SANITIZE_CLEANUP | Chem.SANITIZE_SYMMRINGS)
    template.UpdatePropertyCache(strict=False)
    with suppress(Chem.MolSanitizeException):  # a pattern may have only part of an aromatic ring
        kekulized = Chem.Mol(template)
        Chem.Kekulize(kekulized, clearAromaticFlags=True)
        template = kekulized
    Chem.SetAromaticity(template)
    return template
