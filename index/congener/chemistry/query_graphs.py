"""Compilation of RDKit query molecules into arrays for the graph index."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from rdkit import Chem

from congener import graphs
from congener.chemistry.query_expressions import (
    UNKNOWN,
    Expression,
    Junction,
    Recursion,
    Subgraph,
    translate_atom,
    translate_bond,
)
from congener.graphs import ACCEPT, REJECT, CompiledQuery

_NO_CHIRAL_TAG = Chem.ChiralType.CHI_UNSPECIFIED
_PARITIES = {Chem.ChiralType.CHI_TETRAHEDRAL_CW: 1, Chem.ChiralType.CHI_TETRAHEDRAL_CCW: 2}
_NO_BOND_STEREO = (Chem.BondStereo.STEREONONE, Chem.BondStereo.STEREOANY)
_STEREO_BOND_KINDS = {
    Chem.BondStereo.STEREOCIS: graphs.CIS_BOND,
    Chem.BondStereo.STEREOZ: graphs.CIS_BOND,
    Chem.BondStereo.STEREOTRANS: graphs.TRANS_BOND,
    Chem.BondStereo.STEREOE: graphs.TRANS_BOND,
}
_DATIVE_CODES = 3 << 2 * graphs.DATIVE_BOND
_DOUBLE_CODES = 63 << 2 * graphs.DOUBLE_BOND
_AROMATIC_CODES = 3 << 2 * graphs.AROMATIC_BOND


def compile_query(alternatives: Iterable[tuple[Chem.Mol, bool]]) -> CompiledQuery:
    """Compile a query that a compound matches if it contains any of `alternatives`.

    Each is a query molecule, and whether it may also match a compound's loaded form. A match
    means `HasSubstructMatch` with `useChirality`, with or without `useEnhancedStereo`, and with
    no `maxRecursiveMatches`.
    """
    builder = _QueryBuilder()
    for molecule, may_match_loaded_form in alternatives:
        if molecule.GetNumAtoms():  # in RDKit, an empty query matches nothing
            builder.add_alternative(_translate_molecule(molecule), may_match_loaded_form)
    return builder.build_batch()


def _translate_molecule(molecule: Chem.Mol) -> Subgraph:
    subgraph = Subgraph([], [], {}, [], True, len(molecule.GetStereoGroups()) > 0)
    # Indexing is several times faster than RDKit's atom and bond iterators.
    for index, atom in enumerate(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))):
        subgraph.atoms.append(translate_atom(atom))
        if (chiral_tag := atom.GetChiralTag()) in _PARITIES:
            subgraph.parities[index] = _PARITIES[chiral_tag]
        elif chiral_tag != _NO_CHIRAL_TAG:
            subgraph.is_exact = False
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        code_mask, is_exact = translate_bond(bond)
        subgraph.bonds.append((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), code_mask))
        # RDKit also compares the direction of a dative bond, which the index does not store.
        if not is_exact or (
            code_mask & _DATIVE_CODES and bond.GetBondType() == Chem.BondType.DATIVE
        ):
            subgraph.is_exact = False
        if code_mask & _DOUBLE_CODES and bond.GetStereo() not in _NO_BOND_STEREO:
            _add_stereo_bond(subgraph, bond)
    return subgraph


def _add_stereo_bond(subgraph: Subgraph, bond: Chem.Bond) -> None:
    kind = _STEREO_BOND_KINDS.get(bond.GetStereo())
    ends, references = subgraph.bonds[-1][:2], tuple(bond.GetStereoAtoms())
    molecule = bond.GetOwningMol()
    if (
        kind is not None
        and bond.GetBondType() == Chem.BondType.DOUBLE
        and len(references) == 2
        and all(reference not in ends for reference in references)
        and all(map(molecule.GetBondBetweenAtoms, ends, references))
    ):
        subgraph.stereo_bonds.append((kind, *ends, *references))
    else:
        subgraph.is_exact = False


class _QueryBuilder:
    """Flattens subgraphs into arrays, and expressions into one shared decision diagram."""

    def __init__(self) -> None:
        self._test_ids: dict[tuple[int, ...], int] = {}
        self._subgraph_ids: dict[Subgraph, int] = {}
        self._offsets = [0, 0, 0]
        self._flags: list[int] = []
        self._atoms: list[int] = []
        self._bonds: list[int] = []
        self._stereo: list[int] = []
        self._alternatives: list[int] = []
        self._requirements: list[int] = []

    def add_alternative(self, subgraph: Subgraph, may_match_loaded_form: bool) -> None:
        alternative = len(self._alternatives) // 2
        self._alternatives += self._add_subgraph(subgraph), may_match_loaded_form
        for required_subgraph in dict.fromkeys(_iterate_required_subgraphs(subgraph)):
            self._requirements += alternative, self._subgraph_ids[required_subgraph]

    def build_batch(self) -> CompiledQuery:
        terminals = [(0, 0, 0, REJECT, REJECT), (0, 0, 0, ACCEPT, ACCEPT)]
        return CompiledQuery(
            np.array([*terminals, *self._test_ids], np.int32),
            _create_matrix(self._offsets, 3),
            np.array(self._flags, np.int32),
            np.array(self._atoms, np.int32),
            _create_matrix(self._bonds, 3),
            _create_matrix(self._stereo, 7),
            _create_matrix(self._alternatives, 2),
            _create_matrix(self._requirements, 2),
        )

    def _add_subgraph(self, subgraph: Subgraph) -> int:
        if subgraph in self._subgraph_ids:
            return self._subgraph_ids[subgraph]
        first_tests = {
            expression: self._add_expression(expression, ACCEPT, REJECT)
            for expression in dict.fromkeys(subgraph.atoms)
        }
        first_atom = len(self._atoms)
        self._atoms += map(first_tests.__getitem__, subgraph.atoms)
        self._add_bonds(subgraph, first_atom)
        # A recursion is skipped for the atom types that fail the first atom's test.
        if (degree := sum(0 in bond[:2] for bond in subgraph.bonds)) > 1:
            self._require_minimum(first_atom, graphs.DEGREE, degree)
        is_exact = subgraph.is_exact and not any(map(_has_unknown_condition, first_tests))
        is_exact &= self._add_stereo(subgraph, first_atom)
        has_stereo = bool(subgraph.parities or subgraph.stereo_bonds)
        self._flags.append(graphs.RELAXED * (not is_exact) | graphs.HAS_STEREO * has_stereo)
        self._offsets += len(self._atoms), len(self._bonds) // 3, len(self._stereo) // 7
        return self._subgraph_ids.setdefault(subgraph, len(self._subgraph_ids))

    def _add_bonds(self, subgraph: Subgraph, first_atom: int) -> None:
        """Add the bonds, and the conditions that they imply, which prune the search."""
        cycle_bonds = _find_cycle_bonds(subgraph)
        ring_bond_counts = [0] * len(subgraph.atoms)
        are_aromatic = [False] * len(subgraph.atoms)
        for index, (begin, end, code_mask) in enumerate(subgraph.bonds):
            if index in cycle_bonds:
                code_mask &= graphs.RING_BOND_CODES
                ring_bond_counts[begin] += 1
                ring_bond_counts[end] += 1
            if not code_mask & ~_AROMATIC_CODES:
                are_aromatic[begin] = are_aromatic[end] = True
            self._bonds += first_atom + begin, first_atom + end, code_mask
        for index, count in enumerate(ring_bond_counts):
            if count:
                self._require_minimum(first_atom + index, graphs.RING_BONDS, count)
            if are_aromatic[index]:
                self._require_minimum(first_atom + index, graphs.AROMATIC, 1)

    def _require_minimum(self, atom: int, feature: int, minimum: int) -> None:
        maximum = 1 << graphs.FEATURE_BITS[feature]
        self._atoms[atom] = self._add_test(feature, minimum, maximum, self._atoms[atom], REJECT)

    def _add_stereo(self, subgraph: Subgraph, first_atom: int) -> bool:
        """Add the stereo constraints, and return whether they are complete."""
        is_exact = not subgraph.has_stereo_groups
        neighbors: dict[int, list[int]] = {center: [] for center in subgraph.parities}
        for begin, end, _ in subgraph.bonds if neighbors else ():
            if begin in neighbors:
                neighbors[begin].append(first_atom + end)
            if end in neighbors:
                neighbors[end].append(first_atom + begin)
        for center, parity in subgraph.parities.items():
            atom = first_atom + center
            self._require_minimum(atom, graphs.PARITY, 1)
            if len(neighbors[center]) > 4:
                is_exact = False
            elif len(neighbors[center]) >= 3 and not subgraph.has_stereo_groups:
                padded_neighbors = [*neighbors[center], -1][:4]
                self._stereo += graphs.TETRAHEDRAL_CONSTRAINT, parity, atom, *padded_neighbors
        for kind, *atoms in subgraph.stereo_bonds:
            self._stereo += graphs.DOUBLE_BOND_CONSTRAINT, kind
            self._stereo += *(first_atom + atom for atom in atoms), -1
        return is_exact

    def _add_expression(self, expression: Expression, if_true: int, if_false: int) -> int:
        """Return the first test of `expression`, which continues at `if_true` or `if_false`."""
        if isinstance(expression, Junction):
            for operand in reversed(expression.operands):
                if expression.is_conjunction:
                    if_true = self._add_expression(operand, if_true, if_false)
                else:
                    if_false = self._add_expression(operand, if_true, if_false)
            return if_true if expression.is_conjunction else if_false
        if expression.is_negated:
            if_true, if_false = if_false, if_true
        if isinstance(expression, Recursion):
            condition = graphs.RECURSION, self._add_subgraph(expression.subgraph), 0
        else:
            condition = expression.feature, expression.low, expression.high
        return self._add_test(*condition, if_true, if_false)

    def _add_test(self, *test: int) -> int:
        return self._test_ids.setdefault(test, len(self._test_ids) + 2)


def _find_cycle_bonds(subgraph: Subgraph) -> set[int]:
    """Return the bonds on a cycle that cannot match a dative bond, which RDKit's rings exclude."""
    # A spanning forest: each atom has its parent atom, the bond to it, and its depth.
    edges: list[list[tuple[int, int]]] = [[] for _ in subgraph.atoms]
    for bond, (begin, end, code_mask) in enumerate(subgraph.bonds):
        if not code_mask & _DATIVE_CODES:
            edges[begin].append((end, bond))
            edges[end].append((begin, bond))
    forest: dict[int, tuple[int, int, int]] = {}
    cycle_bonds: set[int] = set()
    for root in range(len(edges)):
        queue = [] if root in forest else [root]
        forest.setdefault(root, (-1, -1, 0))
        for atom in queue:
            _, parent_bond, depth = forest[atom]
            for neighbor, bond in edges[atom]:
                if neighbor not in forest:
                    forest[neighbor] = atom, bond, depth + 1
                    queue.append(neighbor)
                elif bond != parent_bond and bond not in cycle_bonds:
                    cycle_bonds.add(bond)
                    cycle_bonds.update(_iterate_forest_path(forest, atom, neighbor))
    return cycle_bonds


def _iterate_forest_path(
    forest: dict[int, tuple[int, int, int]], first: int, second: int
) -> Iterator[int]:
    while first != second:
        if forest[first][2] < forest[second][2]:
            first, second = second, first
        first, bond, _ = forest[first]
        yield bond


def _has_unknown_condition(expression: Expression) -> bool:
    return expression is UNKNOWN or (
        isinstance(expression, Junction) and any(map(_has_unknown_condition, expression.operands))
    )


def _iterate_required_subgraphs(subgraph: Subgraph) -> Iterator[Subgraph]:
    """Yield `subgraph`, and each recursive subgraph that every match of it contains."""
    yield subgraph
    expressions = list(dict.fromkeys(subgraph.atoms))
    while expressions:
        expression = expressions.pop()
        if isinstance(expression, Junction) and expression.is_conjunction:
            expressions += expression.operands
        elif isinstance(expression, Recursion) and not expression.is_negated:
            yield from _iterate_required_subgraphs(expression.subgraph)


def _create_matrix(values: list[int], column_count: int) -> NDArray[np.int32]:
    return np.array(values, np.int32).reshape(-1, column_count)
