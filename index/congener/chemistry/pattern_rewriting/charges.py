"""Making a pattern match the charge states in which compounds are stored."""

import re

from rdkit import Chem

from congener.chemistry.pattern_rewriting.expressions import (
    get_required_charge,
    get_required_element,
    get_required_primitives,
    is_list,
    parse_charge,
    replace_primitives,
    split_expression,
)
from congener.chemistry.pattern_rewriting.query_graph import QueryGraph

SULFINYL_GROUP = Chem.MolFromSmarts("[#16;D1,D2,D3;+0;!$(*(=*)=*)]=[#8D1]")

_CHARGED_ATOM = Chem.MolFromSmarts("[!+0]")
_NITROGEN = 7
_ACID_ELEMENTS = (7, 8, 16, 34)
_COUNT_WITH_HYDROGENS = re.compile(r"(!?)([HhXv])(\d+)")
_HYDROGEN_REQUIRED = re.compile(r"[Hh][1-9]|!H0")


def separate_charges(graph: QueryGraph, template: Chem.Mol) -> None:
    """Copy the charges that sanitization gave `template`, as in `N(=O)=O` to `[N+](=O)[O-]`."""
    for (index,) in template.GetSubstructMatches(_CHARGED_ATOM, maxMatches=len(graph.atoms)):
        atom = template.GetAtomWithIdx(index)
        if any(map(parse_charge, split_expression(graph.atoms[index], "&,;"))):
            continue
        expression = replace_primitives(graph.atoms[index], {"+0": "*", "v5": "v4"})
        graph.atoms[index] = f"{expression};{atom.GetFormalCharge():+}"
        if atom.GetFormalCharge() < 0:
            for bond in atom.GetBonds():
                key = graph.find_bond_key(index, bond.GetOtherAtomIdx(index))
                graph.bonds[key] = bond.GetSmarts(allBondsExplicit=True)


def allow_charged_sulfoxides(graph: QueryGraph, template: Chem.Mol) -> None:
    """Make `S=O` also match `[S+][O-]`, which is how a parent stores a sulfoxide."""
    for sulfur, oxygen in template.GetSubstructMatches(SULFINYL_GROUP, maxMatches=len(graph.atoms)):
        key = graph.find_bond_key(sulfur, oxygen)
        if graph.bonds[key] == "=":
            graph.atoms[oxygen] += ";$(*=*),$([-]-[SX3+])"
            graph.bonds[key] = "=,-"


def allow_neutral_forms(graph: QueryGraph) -> None:
    """Make deprotonated acids and protonated amines also match their neutral forms.

    An atom with no neighbor, or with one of the opposite charge as in nitro, stays literal.
    """
    charges = {atom: get_required_charge(expression) for atom, expression in graph.atoms.items()}
    if not any(charges.values()):
        return
    for atom, neighbors in graph.compute_adjacency().items():
        expression, charge = graph.atoms[atom], charges[atom]
        is_charge_separated = any(charges[neighbor] * charge < 0 for neighbor in neighbors)
        if neighbors and not is_charge_separated and _is_ionized(expression, charge):
            graph.atoms[atom] = _add_neutral_form(expression, charge)
            graph.stereocenters.pop(atom, None)  # a neutral amine is not a stereocenter


def _is_ionized(expression: str, charge: int) -> bool:
    if abs(charge) != 1 or is_list(expression):
        return False
    element = get_required_element(expression)
    if charge < 0:
        return element in _ACID_ELEMENTS
    primitives = get_required_primitives(expression)
    return element == _NITROGEN and any(map(_HYDROGEN_REQUIRED.fullmatch, primitives))


def _add_neutral_form(expression: str, charge: int) -> str:
    common, ionized, neutral = [], [], ["+0"]
    for primitive in get_required_primitives(expression):
        if count_match := _COUNT_WITH_HYDROGENS.fullmatch(primitive):
            ionized.append(primitive)
            negation, letter, count = count_match.groups()
            if (neutral_count := int(count) - charge) >= 0:
                neutral.append(f"{negation}{letter}{neutral_count}")
        elif parse_charge(primitive) is not None:
            ionized.append(primitive)
        else:
            common.append(primitive)
    if "n" in common:
        neutral = ["+0", "D2"]  # the hydrogen of an azole may be on any of its nitrogens
    elif charge < 0:
        neutral.append("!H0")
    return f"{'&'.join(common)};{'&'.join(ionized)},{'&'.join(neutral)}"
