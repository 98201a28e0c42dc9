"""Backtracking subgraph matching.

A recursive subgraph is matched on demand: its search runs on an explicit stack, its result is
memoized for the atom, and the interrupted step then tries the same atom again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener import graphs
from congener.graph_index.adjacency import (
    EDGE_STRIDE,
    Array,
    find_edge,
    find_reference_neighbor,
    unpack_bonds,
)
from congener.graph_index.planner import (
    BOND_MASK,
    CLOSURE_START,
    CLOSURE_STOP,
    MAY_ACCEPT,
    MAY_REJECT,
    MIN_DEGREE,
    PARENT,
    TEST,
    QueryPlan,
)
from congener.graphs import Graphs
from congener.inverted_index.simd import prefetch_cache_line
from congener.runtime.jit import compile_inline, compile_kernel, to_int64

NO_MATCH, MATCH, UNDECIDED = 0, 1, -1

_PREFETCH_DISTANCE = 8
_ATOMS_PER_STEP = 16  # a scan of this many atoms counts as one step
_EXHAUSTED = -1  # a step has no further candidate; -2 - s means that subgraph s is needed first

# Slots of MatcherState.registers.
_FIRST_ATOM, _ROW_FLAGS, _MEMO_STAMP, _REMAINING_STEPS, _MATCH_COUNT = range(5)
# Columns of MatcherState.assignments.
_ATOM, _CURSOR, _CURSOR_STOP = range(3)


class MatcherState(NamedTuple):
    """The scratch arrays of one thread."""

    registers: NDArray[np.int64]
    edges: NDArray[np.int32]
    degrees: NDArray[np.int32]
    used: NDArray[np.int64]  # by atom: bit d is set while the search at depth d has mapped it
    assignments: NDArray[np.int64]  # (step_count, 3)
    stack: NDArray[np.int64]  # (depth, 2): an interrupted subgraph and step
    memo: NDArray[np.int32]  # (atom_count, subgraph_count): the row's stamp + whether it matches
    counted_pairs: NDArray[np.int64]


def create_matcher_state(plan: QueryPlan, max_atom_count: int) -> MatcherState:
    """Allocate the scratch arrays for compounds of up to `max_atom_count` atoms."""
    return MatcherState(
        np.zeros(5, np.int64),
        np.empty(max_atom_count * EDGE_STRIDE, np.int32),
        np.empty(max_atom_count, np.int32),
        np.empty(max_atom_count, np.int64),
        np.empty((len(plan.steps), 3), np.int64),
        np.empty((graphs.MAX_RECURSION_DEPTH + 1, 2), np.int64),
        np.zeros((max_atom_count, len(plan.query.subgraph_flags)), np.int32),
        np.empty(max_atom_count * EDGE_STRIDE, np.int64),
    )


@compile_inline
def _resolve_test(
    plan: QueryPlan, features: Array, state: MatcherState, test: int, atom: int, type_id: int
) -> int:
    """Return ACCEPT, REJECT, or -2 - s if the result of subgraph s at `atom` is needed first."""
    query, outcomes = plan.query, plan.outcomes
    while outcomes[test, type_id] == MAY_ACCEPT | MAY_REJECT:
        feature, low = query.tests[test, 0], query.tests[test, 1]
        if feature != graphs.RECURSION:
            is_true = low <= features[feature, type_id] <= query.tests[test, 2]
        elif not outcomes[query.atoms[query.subgraph_offsets[low, 0]], type_id] & MAY_ACCEPT:
            is_true = False
        elif state.memo[atom, low] & ~1 == state.registers[_MEMO_STAMP]:
            is_true = state.memo[atom, low] & 1 == 1
        else:
            return -2 - to_int64(low)
        test = query.tests[test, 3 if is_true else 4]
    return graphs.ACCEPT if outcomes[test, type_id] == MAY_ACCEPT else graphs.REJECT


@compile_inline
def _has_closures(plan: QueryPlan, state: MatcherState, step: np.uint64, atom: int) -> bool:
    for closure in range(plan.steps[step, CLOSURE_START], plan.steps[step, CLOSURE_STOP]):
        neighbor = state.assignments[plan.closures[closure, 0], _ATOM]
        edge = find_edge(state.edges, state.degrees, atom, neighbor)
        if edge < 0 or not plan.closures[closure, 1] >> (state.edges[edge] & 15) & 1:
            return False
    return True


@compile_inline
def _find_candidate(
    plan: QueryPlan, atoms: Array, features: Array, state: MatcherState, step_id: int, depth: int
) -> int:
    """Advance the step's cursor to an atom that fits, and return it or a negative code."""
    step = np.uint64(step_id)
    test, has_parent = np.uint64(plan.steps[step, TEST]), plan.steps[step, PARENT] >= 0
    bond_mask, min_degree = plan.steps[step, BOND_MASK], plan.steps[step, MIN_DEGREE]
    first_atom = state.registers[_FIRST_ATOM]
    for cursor in range(state.assignments[step, _CURSOR], state.assignments[step, _CURSOR_STOP]):
        atom, is_bonded = cursor, 1
        if has_parent:
            edge = state.edges[np.uint64(cursor)]
            atom, is_bonded = edge >> 4, bond_mask >> (edge & 15)
        type_id = atoms[np.uint64(first_atom + atom)]
        outcome = plan.outcomes[test, type_id]
        is_free = ~state.used[np.uint64(atom)] >> depth
        if not is_bonded & is_free & outcome >> 1 & (state.degrees[np.uint64(atom)] >= min_degree):
            continue
        if not _has_closures(plan, state, step, atom):
            continue
        result = graphs.ACCEPT
        if outcome != MAY_ACCEPT:
            result = _resolve_test(plan, features, state, to_int64(test), atom, to_int64(type_id))
        if result != graphs.REJECT:
            state.assignments[step, _ATOM] = atom
            state.assignments[step, _CURSOR] = cursor + (result == graphs.ACCEPT)
            return atom if result == graphs.ACCEPT else result
    return _EXHAUSTED


@compile_inline
def _start_step(plan: QueryPlan, state: MatcherState, step_id: int, start: int, stop: int) -> None:
    """Point the cursor at the edges of the parent step's atom, or at the atoms [start, stop)."""
    step = np.uint64(step_id)
    parent = plan.steps[step, PARENT]
    if parent >= 0:
        atom = state.assignments[np.uint64(parent), _ATOM]
        start = atom * EDGE_STRIDE
        stop = start + state.degrees[np.uint64(atom)]
    else:
        state.registers[_REMAINING_STEPS] -= (stop - start) // _ATOMS_PER_STEP
    state.assignments[step, _CURSOR], state.assignments[step, _CURSOR_STOP] = start, stop


@compile_inline
def _get_mapped_atom(plan: QueryPlan, state: MatcherState, constraint: int, column: int) -> int:
    step = plan.atom_steps[plan.query.stereo[constraint, column]]
    return to_int64(state.assignments[step, _ATOM])


@compile_inline
def _has_parity(
    plan: QueryPlan, atoms: Array, features: Array, state: MatcherState, constraint: int
) -> bool:
    center = _get_mapped_atom(plan, state, constraint, 2)
    first = _get_mapped_atom(plan, state, constraint, 3)
    second = _get_mapped_atom(plan, state, constraint, 4)
    third = _get_mapped_atom(plan, state, constraint, 5)
    inversion_count = to_int64(first > second) + (first > third) + (second > third)
    if state.degrees[center] == 4:
        fourth = -first - second - third  # the remaining neighbor, mapped or not
        for edge in range(center * EDGE_STRIDE, center * EDGE_STRIDE + 4):
            fourth += state.edges[edge] >> 4
        inversion_count += to_int64(first > fourth) + (second > fourth) + (third > fourth)
    parity = features[graphs.PARITY, atoms[state.registers[_FIRST_ATOM] + center]]
    return bool((parity != plan.query.stereo[constraint, 1]) == (inversion_count & 1))


@compile_inline
def _has_configuration(plan: QueryPlan, state: MatcherState, constraint: int) -> bool:
    edges, degrees = state.edges, state.degrees
    begin = _get_mapped_atom(plan, state, constraint, 2)
    end = _get_mapped_atom(plan, state, constraint, 3)
    kind = edges[find_edge(edges, degrees, begin, end)] >> 1 & 7
    if kind != graphs.CIS_BOND and kind != graphs.TRANS_BOND:
        return bool(kind != graphs.DOUBLE_BOND)  # RDKit constrains only a double bond
    is_inverted = kind != plan.query.stereo[constraint, 1]
    for column in range(4, 6):
        reference = find_reference_neighbor(edges, degrees, begin, end)
        is_inverted ^= reference != _get_mapped_atom(plan, state, constraint, column)
        begin, end = end, begin
    return not is_inverted


@compile_inline
def _check_mapping(
    plan: QueryPlan, atoms: Array, features: Array, state: MatcherState, subgraph: int
) -> int:
    """Classify a complete mapping of `subgraph` as MATCH, NO_MATCH or UNDECIDED."""
    query = plan.query
    flags = query.subgraph_flags[subgraph]
    if flags & graphs.HAS_STEREO and state.registers[_ROW_FLAGS] & graphs.UNRESOLVED_STEREO:
        return UNDECIDED
    for index in range(
        query.subgraph_offsets[subgraph, 2], query.subgraph_offsets[subgraph + 1, 2]
    ):
        if query.stereo[index, 0] == graphs.TETRAHEDRAL_CONSTRAINT:
            is_satisfied = _has_parity(plan, atoms, features, state, index)
        else:
            is_satisfied = _has_configuration(plan, state, index)
        if not is_satisfied:
            return NO_MATCH
    return UNDECIDED if flags & graphs.RELAXED else MATCH


@compile_inline
def _count_mapping(state: MatcherState, first_step: int, last_step: int) -> None:
    """Count the unordered pair of the first and last mapped atoms, unless it was counted."""
    first, last = state.assignments[first_step, _ATOM], state.assignments[last_step, _ATOM]
    pair, count = min(first, last) << 32 | max(first, last), state.registers[_MATCH_COUNT]
    is_new = count < len(state.counted_pairs)
    for index in range(count):
        is_new &= state.counted_pairs[index] != pair
    if is_new:
        state.counted_pairs[count] = pair
        state.registers[_MATCH_COUNT] += 1


@compile_inline
def _memoize_result(
    state: MatcherState, subgraph: int, first_step: int, step: int, depth: int
) -> None:
    """Record the result of a recursive search that ended at `step`, and release its atoms."""
    for mapped_step in range(first_step, step):
        state.used[state.assignments[mapped_step, _ATOM]] &= ~(1 << depth)
    root = state.assignments[first_step, _CURSOR_STOP] - 1
    state.memo[root, subgraph] = state.registers[_MEMO_STAMP] + (step > first_step)


@compile_inline
def _search_atoms(
    plan: QueryPlan,
    atoms: Array,
    features: Array,
    state: MatcherState,
    subgraph: int,
    start: int,
    stop: int,
    is_counting: bool,
) -> int:
    """Search the row's atoms [start, stop) for `subgraph`."""
    offsets, used, assignments = plan.query.subgraph_offsets, state.used, state.assignments
    for atom in range(np.uint64(start), np.uint64(stop)):
        used[atom] = 0
    depth, step = 0, to_int64(offsets[subgraph, 0])
    first_step, stop_step = step, to_int64(offsets[subgraph + 1, 0])
    _start_step(plan, state, step, start, stop)
    while state.registers[_REMAINING_STEPS] > 0:
        state.registers[_REMAINING_STEPS] -= 1
        if step < stop_step:
            atom = _find_candidate(plan, atoms, features, state, step, depth)
            if atom >= 0:
                used[np.uint64(atom)] |= 1 << depth
                step += 1
                if step < stop_step:
                    _start_step(plan, state, step, start, stop)
                continue
            if atom != _EXHAUSTED:
                state.stack[depth, 0], state.stack[depth, 1] = subgraph, step
                root, subgraph, depth = assignments[step, _ATOM], -2 - atom, depth + 1
                step, stop_step = to_int64(offsets[subgraph, 0]), to_int64(offsets[subgraph + 1, 0])
                first_step = step
                _start_step(plan, state, step, root, root + 1)
                continue
            result, is_finished = NO_MATCH, step == first_step
        else:
            result = _check_mapping(plan, atoms, features, state, subgraph)
            is_finished = result != NO_MATCH
            if result == MATCH and is_counting and not depth:
                _count_mapping(state, first_step, step - 1)
                is_finished = False
        if not is_finished:
            step -= 1
            used[np.uint64(assignments[np.uint64(step), _ATOM])] &= ~(1 << depth)
        elif result == UNDECIDED or not depth:
            return result
        else:
            _memoize_result(state, subgraph, first_step, step, depth)
            depth -= 1
            subgraph, step = state.stack[depth, 0], state.stack[depth, 1]
            first_step, stop_step = (
                to_int64(offsets[subgraph, 0]),
                to_int64(offsets[subgraph + 1, 0]),
            )
    return UNDECIDED


@compile_inline
def _find_first_root(plan: QueryPlan, atoms: Array, step: int, start: int, stop: int) -> int:
    """Return the first index in [start, stop) whose atom type may fit `step`, or `stop`."""
    test = np.uint64(plan.steps[step, TEST])
    while start < stop and not plan.outcomes[test, atoms[np.uint64(start)]] & MAY_ACCEPT:
        start += 1
    return start


@compile_inline
def _match_row(
    batch: Graphs,
    features: Array,
    plan: QueryPlan,
    state: MatcherState,
    row: int,
    is_counting: bool,
) -> int:
    if batch.flags[row] & graphs.NEEDS_RDKIT:
        return UNDECIDED
    first_atom, parent_atom_count = to_int64(batch.atom_offsets[row]), batch.parent_atom_counts[row]
    atom_count = to_int64(batch.atom_offsets[row + 1]) - first_atom
    state.registers[_FIRST_ATOM], state.registers[_ROW_FLAGS] = first_atom, batch.flags[row]
    state.registers[_MEMO_STAMP] += 2
    state.registers[_MATCH_COUNT] = 0
    query, row_result, is_unpacked = plan.query, NO_MATCH, False
    for index in range(2 * len(query.alternatives)):
        subgraph = to_int64(query.alternatives[index >> 1, 0])
        start, stop = 0, to_int64(parent_atom_count)
        if index & 1:
            start, stop = stop, atom_count if query.alternatives[index >> 1, 1] else stop
        step, stop_step = (
            query.subgraph_offsets[subgraph, 0],
            query.subgraph_offsets[subgraph + 1, 0],
        )
        if stop - start < stop_step - step:
            continue
        root = _find_first_root(plan, batch.atoms, step, first_atom + start, first_atom + stop)
        state.registers[_REMAINING_STEPS] -= (root - first_atom - start) // _ATOMS_PER_STEP
        if root == first_atom + stop:
            continue
        if not is_unpacked:
            bond_start, bond_stop = batch.bond_offsets[row], batch.bond_offsets[row + 1]
            unpack_bonds(
                batch.bonds, to_int64(bond_start), to_int64(bond_stop), state.edges, state.degrees
            )
            is_unpacked = True
        result = _search_atoms(
            plan, batch.atoms, features, state, subgraph, start, stop, is_counting
        )
        if result == MATCH:
            return MATCH
        row_result |= result
    return row_result or to_int64(state.registers[_MATCH_COUNT])


@compile_kernel
def match_rows(
    batch: Graphs,
    features: Array,
    plan: QueryPlan,
    state: MatcherState,
    positions: Array,
    results: Array,
    limits: tuple[int, int, int],
    is_counting: bool,
) -> tuple[int, int]:
    """Write NO_MATCH, MATCH or UNDECIDED to `results` for a prefix of `positions`.

    `limits` is (max_matches, step_budget, max_row_steps). With `is_counting`, a result is the
    number of distinct matches of a query of one atom or one bond, or UNDECIDED. Return the
    length of the prefix and the number of steps.
    """
    max_matches, step_budget, max_row_steps = limits
    index = match_count = step_count = 0
    while index < len(positions) and match_count < max_matches and step_count < step_budget:
        if index + 2 * _PREFETCH_DISTANCE < len(positions):
            row = positions[index + 2 * _PREFETCH_DISTANCE]
            prefetch_cache_line(batch.atom_offsets, row)
            prefetch_cache_line(batch.bond_offsets, row)
            prefetch_cache_line(batch.parent_atom_counts, row)
            prefetch_cache_line(batch.flags, row)
            row = positions[index + _PREFETCH_DISTANCE]
            for offset in range(0, 64, 32):
                prefetch_cache_line(batch.atoms, to_int64(batch.atom_offsets[row]) + offset)
                prefetch_cache_line(batch.bonds, to_int64(batch.bond_offsets[row]) + offset)
        state.registers[_REMAINING_STEPS] = max_row_steps
        results[index] = _match_row(batch, features, plan, state, positions[index], is_counting)
        match_count += results[index] > 0
        step_count += max_row_steps - state.registers[_REMAINING_STEPS] + 1
        index += 1
    return index, step_count
