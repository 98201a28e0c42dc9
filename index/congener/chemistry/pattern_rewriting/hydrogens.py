"""Converting a pattern's hydrogen atoms to hydrogen counts, which is how compounds store them.

RDKit's `MergeQueryHs` inverts some stereocenters, drops double-bond geometry that is stated
through a hydrogen, and ignores a hydrogen that is one choice of a list.
"""

import re
from collections import Counter
from itertools import product

from congener.chemistry.pattern_rewriting.expressions import (
    get_required_element,
    map_primitives,
    split_expression,
)
from congener.chemistry.pattern_rewriting.query_graph import (
    IMPLICIT_BOND,
    BondGeometry,
    QueryGraph,
)
from congener.errors import LimitError

MAX_ALTERNATIVES = 256
"""The most queries that one pattern expands to."""

MAX_EXPANDED_ATOMS = 20_000
"""The most atoms in all the queries of a pattern that lists hydrogen as a choice."""

_HYDROGEN_PRIMITIVE = re.compile(r"#1(?!\d)|\[H\]")
_PLAIN_HYDROGEN = re.compile(r"(?:#1|\$\(\[(?:#1|H)\]\))(?:&(?:[XDv]1|\+0|A|R0|!R))*")
_TRUE_OF_HYDROGEN = re.compile(r"(?:(?:[XDv]1|\+0|A|R0|!R)&?)+")
_SINGLE_BOND = re.compile(rf"{IMPLICIT_BOND}|~|!@|(?:.*,)?-(?:,.*|&!@)?")
_NITROGEN = 7


def merge_hydrogens(graphs: list[QueryGraph], *, is_recursive: bool = False) -> list[QueryGraph]:
    """Return alternatives that together match what `graphs` match with explicit hydrogens.

    `graphs` have the same atoms and bonds. With `is_recursive`, atom 0 is never removed.
    """
    if not any(map(_HYDROGEN_PRIMITIVE.search, graphs[0].atoms.values())):
        return graphs
    required_atoms, optional_atoms = _find_hydrogens(graphs[0], is_recursive)
    _check_expansion(len(graphs) << len(optional_atoms), len(graphs[0].atoms), optional_atoms)
    alternatives = []
    for graph in graphs:
        atoms = {
            atom: map_primitives(expression, _merge_in_recursion)
            for atom, expression in graph.atoms.items()
        }
        for choices in product((False, True), repeat=len(optional_atoms)):
            alternative = graph.copy()
            alternative.atoms = atoms | optional_atoms
            hydrogens = [atom for atom, is_h in zip(optional_atoms, choices, strict=True) if is_h]
            _remove_hydrogens(alternative, required_atoms + hydrogens)
            alternatives.append(alternative)
    return alternatives


def _check_expansion(query_count: int, atom_count: int, optional_atoms: dict[int, str]) -> None:
    max_query_count = min(MAX_ALTERNATIVES, MAX_EXPANDED_ATOMS // atom_count)
    if query_count > max_query_count:
        raise LimitError(
            f"hydrogen is a choice in {len(optional_atoms)} atom lists, so the pattern expands to "
            f"more than {max_query_count} alternatives. Omit the atoms that may be any substituent"
        )


def _find_hydrogens(graph: QueryGraph, is_recursive: bool) -> tuple[list[int], dict[int, str]]:
    """Return the terminal hydrogens, and the other choices of each terminal list that has one."""
    required_atoms, optional_atoms = [], {}
    adjacency = graph.compute_adjacency()
    for atom, neighbors in adjacency.items():
        if len(neighbors) != 1 or (is_recursive and atom == 0):
            continue
        other_choices = _remove_hydrogen_choice(graph.atoms[atom])
        neighbor = neighbors[0]
        if (
            other_choices is None
            or not _SINGLE_BOND.fullmatch(graph.bonds[graph.find_bond_key(atom, neighbor)])
            or get_required_element(graph.atoms[neighbor]) == 1
            or neighbor in optional_atoms
        ):
            continue
        if other_choices:
            optional_atoms[atom] = map_primitives(other_choices, _merge_in_recursion)
        else:
            required_atoms.append(atom)
    return required_atoms, optional_atoms


def _remove_hydrogen_choice(expression: str) -> str | None:
    """Return `expression` without hydrogen: empty if that is all, None if it is not a choice."""
    clauses = split_expression(expression, ";")
    lists = [clause for clause in clauses if not _TRUE_OF_HYDROGEN.fullmatch(clause)]
    if len(lists) != 1:
        return None
    choices = split_expression(lists[0], ",")
    other_choices = [choice for choice in choices if not _PLAIN_HYDROGEN.fullmatch(choice)]
    if len(other_choices) == len(choices):
        return None
    clauses[clauses.index(lists[0])] = ",".join(other_choices)
    return ";".join(clauses) if other_choices else ""


def _merge_in_recursion(primitive: str) -> str:
    if not (primitive.startswith("$(") and _HYDROGEN_PRIMITIVE.search(primitive)):
        return primitive
    graph = QueryGraph.from_smarts(primitive[2:-1])
    alternatives = dict.fromkeys(
        f"$({alternative.write_smarts(is_recursive=True)})"
        for alternative in merge_hydrogens([graph], is_recursive=True)
    )
    merged = ",".join(alternatives)
    if len(merged) > MAX_EXPANDED_ATOMS:  # nested expansions multiply
        raise LimitError(
            f"the hydrogen choices in $(...) expand to more than {MAX_EXPANDED_ATOMS:,} characters"
        )
    return merged if len(alternatives) == 1 else f"$([{merged}])"


def _remove_hydrogens(graph: QueryGraph, hydrogens: list[int]) -> None:
    adjacency = graph.compute_adjacency()
    removed_atoms = set(hydrogens)
    for atom in _transfer_geometries(graph, adjacency, removed_atoms):
        graph.atoms[atom] = "#1"
        removed_atoms.remove(atom)
    for atom in removed_atoms:
        del graph.atoms[atom], graph.bonds[graph.find_bond_key(atom, adjacency[atom][0])]
        graph.stereocenters.pop(atom, None)
    for atom, hydrogen_count in Counter(adjacency[atom][0] for atom in removed_atoms).items():
        graph.atoms[atom] += "".join(f";!H{count}" for count in range(hydrogen_count))
        if hydrogen_count > 1:
            graph.stereocenters.pop(atom, None)


def _transfer_geometries(
    graph: QueryGraph, adjacency: dict[int, list[int]], hydrogens: set[int]
) -> set[int]:
    """Restate geometries through other neighbors, and return the hydrogens that must remain."""
    retained_hydrogens = set()
    for key, geometry in list(graph.geometries.items()):
        reference_atoms, is_trans = list(geometry.reference_atoms), geometry.is_trans
        for side, atom in enumerate(key):
            if reference_atoms[side] not in hydrogens:
                continue
            if substituents := set(adjacency[atom]) - hydrogens - set(key):
                reference_atoms[side], is_trans = min(substituents), not is_trans
        remaining_hydrogens = hydrogens.intersection(reference_atoms)
        # Compounds store a hydrogen as an atom only where it alone defines an imine's geometry.
        if all(
            get_required_element(graph.atoms[adjacency[atom][0]]) == _NITROGEN
            for atom in remaining_hydrogens
        ):
            retained_hydrogens |= remaining_hydrogens
            graph.geometries[key] = BondGeometry((reference_atoms[0], reference_atoms[1]), is_trans)
        else:
            del graph.geometries[key]
    return retained_hydrogens
