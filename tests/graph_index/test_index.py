import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from rdkit import Chem

from congener.chemistry.graph_extraction import GraphBatchBuilder
from congener.chemistry.query_graphs import compile_query
from congener.graph_index import decoding, matcher, planner, properties, screen
from congener.graph_index.index import GraphIndex, build_index_arrays
from congener.inverted_index.bitset import Bitset
from congener.warmup import compile_kernels

ROW_COUNT = 20_000
PHENOLS = list(range(1, ROW_COUNT, 4))
UNSUPPORTED = list(range(3, ROW_COUNT, 4))


def plan_smarts(index, *alternatives, may_match_loaded_form=False):
    molecules = map(Chem.MolFromSmarts, alternatives)
    return index.plan_query(compile_query((each, may_match_loaded_form) for each in molecules))


def find_matches(index, *alternatives, **options):
    result = index.search_range(plan_smarts(index, *alternatives, **options))
    assert (result.undecided.tolist(), result.next_start) == ([], index.row_count)
    return result.matches.tolist()


@pytest.fixture(scope="module")
def large_index(extract_graphs, tmp_path_factory):
    """An index of memory-mapped arrays."""
    batch = extract_graphs(["CCO", "Oc1ccccc1", None, "C~C"]).select_rows(np.arange(ROW_COUNT) % 4)
    directory = tmp_path_factory.mktemp("arrays")
    for name, array in build_index_arrays(batch).items():
        np.save(directory / name, array)
    return GraphIndex({path.stem: np.load(path, mmap_mode="r") for path in directory.iterdir()})


@pytest.mark.parametrize("limits", [{"max_matches": 37}, {"step_budget": 300}, {}])
def test_resumed_range_search_reports_each_row_once(large_index, limits):
    plan, start, matches, undecided = plan_smarts(large_index, "cO"), 0, [], []
    while start < ROW_COUNT:
        result = large_index.search_range(plan, None, start, **limits)
        assert start < result.next_start
        assert len(result.matches) <= min([ROW_COUNT, *limits.values()])
        matches += result.matches.tolist()
        undecided += result.undecided.tolist()
        start = result.next_start
    assert (matches, undecided) == (PHENOLS, UNSUPPORTED)


def test_threads_split_a_range_of_candidates(large_index):
    is_candidate = np.arange(-(-ROW_COUNT // 512) * 512) % 3 == 0
    candidates = np.packbits(is_candidate, bitorder="little").view(np.uint64)
    plan, bounds = plan_smarts(large_index, "cO"), [0, 9, 70, 70, 4101, ROW_COUNT]
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(
            lambda *each: large_index.search_range(plan, candidates, *each), bounds, bounds[1:]
        )
    matches = np.concatenate([result.matches for result in results])
    assert matches.tolist() == [row for row in PHENOLS if row % 3 == 0]


def test_position_search_keeps_order_and_resumes(large_index):
    plan, positions = plan_smarts(large_index, "cO"), np.array([9, 0, 7, 1, 2, 5, 4])
    first = large_index.search_positions(plan, positions, max_matches=2)
    assert (first.matches.tolist(), first.undecided.tolist(), first.next_start) == ([9, 1], [7], 4)
    second = large_index.search_positions(plan, positions, first.next_start)
    assert (second.matches.tolist(), second.next_start) == ([5], 7)


def test_out_of_range_rows_are_rejected(large_index):
    plan = plan_smarts(large_index, "C")
    with pytest.raises(ValueError, match="row_count=20000"):
        large_index.search_positions(plan, np.array([ROW_COUNT]))
    with pytest.raises(ValueError, match="512 bits"):
        large_index.search_range(plan, np.zeros(8, np.uint64))


def test_loaded_form_matches_only_when_allowed_and_never_mixes_with_parent(build_index):
    index = build_index([("O=c1cccc[nH]1", "Oc1ccccn1"), ("FC", "[18F]C"), "Oc1ccccc1"])
    assert find_matches(index, "[OH]c") == [2]
    assert find_matches(index, "[OH]c", may_match_loaded_form=True) == [0, 2]
    assert find_matches(index, "F", may_match_loaded_form=True) == [1]
    assert find_matches(index, "F.F", "[OH].[nH]", may_match_loaded_form=True) == []
    assert find_matches(index, "[$(O.[nH])&H1]", may_match_loaded_form=True) == []


def test_any_alternative_matches(build_index):
    index = build_index(["CCl", "CBr", "CO", "ClCBr"])
    assert find_matches(index, "CCl", "CBr") == [0, 1, 3]
    assert find_matches(index) == find_matches(index, "") == []


def test_definite_alternative_overrides_undecided_one(build_index):
    index = build_index(["CCl", "CO"])
    result = index.search_range(plan_smarts(index, "[C^3]", "Cl"))
    assert (result.matches.tolist(), result.undecided.tolist()) == ([0], [1])


def test_exponential_search_becomes_undecided_and_returns(build_index):
    index = build_index([".".join(["CCCCC"] * 9)] * 2)
    # Every assignment of nine chains fails only at the tenth.
    result = index.search_range(plan_smarts(index, ".".join(["CCCC"] * 10)))
    assert (result.matches.tolist(), result.undecided.tolist(), result.next_start) == ([], [0], 1)


def test_compound_with_too_many_walks_passes_the_screen(build_index):
    clique = Chem.RWMol()
    for atom in range(7):
        clique.AddAtom(Chem.Atom("Fe"))
        for neighbor in range(atom):
            clique.AddBond(neighbor, atom, Chem.BondType.SINGLE)
    Chem.SanitizeMol(clique)
    index = build_index(["CC", clique])
    assert find_matches(index, "[Fe]1[Fe][Fe][Fe][Fe]1") == [1]
    assert find_matches(index, Chem.MolToSmarts(clique)) == [1]


@pytest.mark.parametrize("compounds", [[], [None]])
def test_index_without_atoms_matches_nothing(build_index, compounds):
    assert find_matches(build_index(compounds), "*") == []


def test_screen_rows_returns_candidates_that_pass_screen(large_index):
    plan = plan_smarts(large_index, "cO")
    assert large_index.screen_rows(plan).tolist() == sorted(PHENOLS + UNSUPPORTED)
    candidates = Bitset.from_positions(np.array([0, 1, 6, 9]), ROW_COUNT)
    assert large_index.screen_rows(plan, candidates.words).tolist() == [1, 9]


def test_warmup_compiles_the_only_signature_of_each_kernel(large_index):
    compile_kernels()
    builder = GraphBatchBuilder()
    builder.append(Chem.MolFromSmiles("C"))
    decoding.decode_graphs(pickle.loads(pickle.dumps(builder.build_batch(), protocol=5)))
    large_index.screen_rows(plan_smarts(large_index, "CO"))
    large_index.search_positions(plan_smarts(large_index, "[$(CO)]C"), np.arange(9)[::2])
    large_index.search_range(
        plan_smarts(large_index, "CO"), None, np.int32(1), max_matches=np.int32(1)
    )
    for module in (decoding, matcher, planner, properties, screen):
        for name, function in vars(module).items():
            is_kernel = isinstance(function, Dispatcher) and function.targetoptions.get("nogil")
            if is_kernel and name != "hash_walks":  # only other kernels call it
                assert len(function.signatures) == 1, name
