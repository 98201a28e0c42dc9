"""Planning of a compiled query against one index: type tables, atom order and screen bits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener import graphs
from congener.graph_index.adjacency import EDGE_STRIDE, MAX_DEGREE, Array, add_bond
from congener.graph_index.screen import (
    BIT_COUNT,
    BOND_LABELS,
    BY_AROMATICITY,
    WALK_BIT_COUNT,
    create_walk_buffer,
    hash_walks,
)
from congener.graphs import CompiledQuery
from congener.runtime.jit import compile_inline, compile_kernel, to_int64

# The outcomes that a test can have for an atom type. Both are possible if it has a recursion.
MAY_REJECT, MAY_ACCEPT = 1, 2

# Columns of QueryPlan.steps. A step matches one query atom, among the neighbors of its parent
# step's atom, or among all atoms if PARENT is -1. A closure is a bond to another earlier step.
TEST, PARENT, BOND_MASK, MIN_DEGREE, CLOSURE_START, CLOSURE_STOP = range(6)

_MAX_SCREEN_BITS = 48
_MAX_RANKED_DEGREE = 4
_AROMATIC_CODES = 3 << 2 * graphs.AROMATIC_BOND


class TypeStatistics(NamedTuple):
    """What an index knows about its atom types."""

    features: NDArray[np.int16]  # (feature_count, type_count)
    labels: NDArray[np.int32]  # (2, type_count)
    classes: NDArray[np.uint64]  # (type_count,)
    counts: NDArray[np.int64]  # (type_count,): occurrences


class QueryPlan(NamedTuple):
    """A query prepared for one index. Threads may share it."""

    query: CompiledQuery
    outcomes: NDArray[np.uint8]  # (test_count, type_count)
    steps: NDArray[np.int32]  # (atom_count, 6); a subgraph's steps have the indices of its atoms
    closures: NDArray[np.int32]  # (bond_count, 2): step, bond mask
    atom_steps: NDArray[np.int32]  # (atom_count,)
    screen_bits: NDArray[np.int32]  # (alternative_count, count), rarest first, padded with -1


def plan_query(
    query: CompiledQuery, types: TypeStatistics, bits_by_frequency: NDArray[np.int32]
) -> QueryPlan:
    """Prepare `query` for the index that has `types`, and screen bits in this ascending order."""
    atom_count, test_count = len(query.atoms), len(query.tests)
    plan = QueryPlan(
        query,
        np.empty((test_count, len(types.counts)), np.uint8),
        np.zeros((atom_count, 6), np.int32),
        np.zeros((len(query.bonds), 2), np.int32),
        np.full(atom_count, -1, np.int32),
        np.full((len(query.alternatives), _MAX_SCREEN_BITS), -1, np.int32),
    )
    frequencies = np.zeros((test_count, _MAX_RANKED_DEGREE + 1), np.int64)
    labels, classes = np.zeros((2, test_count), np.int32), np.zeros(test_count, np.uint64)
    _evaluate_tests(query, types, plan.outcomes, frequencies, labels, classes)
    _order_atoms(plan, frequencies, np.zeros((3, atom_count), np.int64))
    _select_screen_bits(
        plan,
        np.ascontiguousarray(labels[:, query.atoms]),
        classes,
        bits_by_frequency,
        np.empty(atom_count * EDGE_STRIDE, np.int32),
        np.empty(atom_count, np.int32),
        create_walk_buffer(atom_count),
        np.zeros((len(query.alternatives), BIT_COUNT), np.uint64),
    )
    return plan


@compile_inline
def _summarize_types(
    types: TypeStatistics,
    outcomes: Array,
    test: int,
    frequencies: Array,
    labels: Array,
    classes: Array,
) -> None:
    """Find what all the types that may pass `test` share, and count them by minimum degree."""
    shared_classes, is_first = ~np.uint64(0), True
    for type_id in range(outcomes.shape[1]):
        if outcomes[test, type_id] & MAY_ACCEPT:
            shared_classes &= types.classes[type_id]
            degree = min(types.features[graphs.DEGREE, type_id], _MAX_RANKED_DEGREE)
            frequencies[test, degree] += types.counts[type_id]
            for labeling in range(2):
                label = types.labels[labeling, type_id]
                labels[labeling, test] = label * (is_first or labels[labeling, test] == label)
            is_first = False
    classes[test] = shared_classes
    for degree in range(_MAX_RANKED_DEGREE, 0, -1):
        frequencies[test, degree - 1] += frequencies[test, degree]


@compile_kernel
def _evaluate_tests(
    query: CompiledQuery,
    types: TypeStatistics,
    outcomes: Array,
    frequencies: Array,
    labels: Array,
    classes: Array,
) -> None:
    tests, features = query.tests, types.features
    type_count = np.uint64(outcomes.shape[1])
    for type_id in range(type_count):
        outcomes[graphs.REJECT, type_id], outcomes[graphs.ACCEPT, type_id] = MAY_REJECT, MAY_ACCEPT
    for test in range(2, len(tests)):
        feature, low, high = tests[test, 0], tests[test, 1], tests[test, 2]
        output, if_true, if_false = (
            outcomes[test],
            outcomes[tests[test, 3]],
            outcomes[tests[test, 4]],
        )
        if feature == graphs.RECURSION:
            root = outcomes[query.atoms[query.subgraph_offsets[low, 0]]]
            for type_id in range(type_count):
                output[type_id] = if_false[type_id] | if_true[type_id] * (root[type_id] >> 1)
        else:
            values = features[feature]
            for type_id in range(type_count):
                passed, failed = if_true[type_id], if_false[type_id]
                is_in_range = (values[type_id] >= low) & (values[type_id] <= high)
                output[type_id] = passed if is_in_range else failed
    for test in query.atoms:
        if not frequencies[test, 0]:
            _summarize_types(types, outcomes, test, frequencies, labels, classes)


@compile_inline
def _choose_next_atom(atom_steps: Array, scratch: Array, start: int, stop: int) -> int:
    """Return the unordered atom with the most ordered neighbors, and of those the rarest."""
    best_atom, best_rank = -1, 0
    for atom in range(start, stop):
        rank = scratch[1, atom] - (scratch[2, atom] << 40)
        if atom_steps[atom] < 0 and (best_atom < 0 or rank < best_rank):
            best_atom, best_rank = atom, rank
    return best_atom


@compile_inline
def _connect_step(plan: QueryPlan, scratch: Array, subgraph: int, atom: int, closure: int) -> int:
    """Record the bonds from `atom` to earlier steps, and return the next free closure."""
    bonds, offsets, steps = plan.query.bonds, plan.query.subgraph_offsets, plan.steps
    step = plan.atom_steps[atom]
    steps[step, PARENT], steps[step, CLOSURE_START] = -1, closure
    for bond in range(offsets[subgraph, 1], offsets[subgraph + 1, 1]):
        if bonds[bond, 0] != atom and bonds[bond, 1] != atom:
            continue
        neighbor = bonds[bond, 0] + bonds[bond, 1] - atom
        scratch[2, neighbor] += 1
        if plan.atom_steps[neighbor] < 0:
            continue
        if steps[step, PARENT] < 0:
            steps[step, PARENT], steps[step, BOND_MASK] = plan.atom_steps[neighbor], bonds[bond, 2]
        else:
            plan.closures[closure, 0] = plan.atom_steps[neighbor]
            plan.closures[closure, 1] = bonds[bond, 2]
            closure += 1
    steps[step, CLOSURE_STOP] = closure
    return closure


@compile_kernel
def _order_atoms(plan: QueryPlan, frequencies: Array, scratch: Array) -> None:
    """Fill the steps. The rows of `scratch` are degrees, frequencies and ordered neighbors."""
    query, closure = plan.query, 0
    for bond in range(len(query.bonds)):
        for side in range(2):
            scratch[0, query.bonds[bond, side]] += 1
    for atom in range(len(query.atoms)):
        scratch[1, atom] = frequencies[query.atoms[atom], min(scratch[0, atom], _MAX_RANKED_DEGREE)]
    for subgraph in range(len(query.subgraph_flags)):
        start, stop = query.subgraph_offsets[subgraph, 0], query.subgraph_offsets[subgraph + 1, 0]
        is_recursive = True
        for alternative in range(len(query.alternatives)):
            is_recursive &= query.alternatives[alternative, 0] != subgraph
        if is_recursive:
            scratch[1, start] = -1  # the atom under test is the first step
        for step in range(start, stop):
            atom = _choose_next_atom(plan.atom_steps, scratch, start, stop)
            plan.atom_steps[atom] = step
            plan.steps[step, TEST], plan.steps[step, MIN_DEGREE] = (
                query.atoms[atom],
                scratch[0, atom],
            )
            closure = _connect_step(plan, scratch, subgraph, atom, closure)


@compile_inline
def _find_common_code(labeling: int, code_mask: int) -> int:
    """Return a code of `code_mask` if all of them have one label, and otherwise -1."""
    common_code = -1
    for code in range(graphs.BOND_CODE_COUNT):
        if code_mask >> code & 1:
            if (
                common_code >= 0
                and BOND_LABELS[labeling, code] != BOND_LABELS[labeling, common_code]
            ):
                return -1
            common_code = code
    return common_code


@compile_inline
def _build_labeled_graph(
    query: CompiledQuery, subgraph: int, labeling: int, labels: Array, edges: Array, degrees: Array
) -> None:
    """Fill the adjacency lists with the bonds whose own label and atoms' labels are determined."""
    offsets, bonds = query.subgraph_offsets, query.bonds
    start = offsets[subgraph, 0]
    for atom in range(offsets[subgraph + 1, 0] - start):
        degrees[atom] = 0
    for bond in range(offsets[subgraph, 1], offsets[subgraph + 1, 1]):
        begin, end, code_mask = bonds[bond, 0], bonds[bond, 1], to_int64(bonds[bond, 2])
        if labels[BY_AROMATICITY, begin] >> 7 == 1 or labels[BY_AROMATICITY, end] >> 7 == 1:
            code_mask &= ~_AROMATIC_CODES  # one atom is aliphatic
        code = _find_common_code(labeling, code_mask)
        is_labeled = code >= 0 and labels[labeling, begin] > 0 and labels[labeling, end] > 0
        if is_labeled and max(degrees[begin - start], degrees[end - start]) < MAX_DEGREE:
            add_bond(edges, degrees, begin - start, end - start, code)


@compile_kernel
def _select_screen_bits(
    plan: QueryPlan,
    labels: Array,
    classes: Array,
    bits_by_frequency: Array,
    edges: Array,
    degrees: Array,
    walks: Array,
    words: Array,
) -> None:
    query = plan.query
    for index in range(len(query.requirements)):
        alternative, subgraph = query.requirements[index, 0], query.requirements[index, 1]
        start, stop = query.subgraph_offsets[subgraph, 0], query.subgraph_offsets[subgraph + 1, 0]
        for labeling in range(2):
            _build_labeled_graph(query, subgraph, labeling, labels, edges, degrees)
            atom_labels = labels[labeling][start:stop]
            hash_walks(
                labeling, atom_labels, edges, degrees, walks, words[alternative], np.uint64(1)
            )
        for atom in range(start, stop):
            for bit in range(64):
                is_set = classes[query.atoms[atom]] >> np.uint64(bit) & np.uint64(1)
                words[alternative, WALK_BIT_COUNT + bit] |= is_set
    for alternative in range(len(words)):
        count = 0
        for bit in bits_by_frequency:
            if words[alternative, bit] and count < _MAX_SCREEN_BITS:
                plan.screen_bits[alternative, count] = bit
                count += 1
