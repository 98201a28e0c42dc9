import pytest
from rdkit import Chem
from rdkit.Chem import rdqueries

from congener import graphs
from congener.chemistry.query_graphs import compile_query


def compile_smarts(smarts):
    return compile_query([(Chem.MolFromSmarts(smarts), False)])


@pytest.mark.parametrize(
    "smarts", ["[C^2]", "[!z2]", "[C,k5]", "C->[Pt]", "[R200]", "[Pt@SP1](F)(Cl)(Br)I"]
)
def test_inexpressible_condition_relaxes_the_query(smarts):
    assert compile_smarts(smarts).subgraph_flags.tolist() == [graphs.RELAXED]


def test_relaxed_recursion_flags_only_its_own_subgraph():
    assert compile_smarts("[!$([C^2])]").subgraph_flags.tolist() == [graphs.RELAXED, 0]


def test_property_query_is_relaxed():
    molecule = Chem.RWMol()
    molecule.AddAtom(rdqueries.HasPropQueryAtom("label"))
    assert compile_query([(molecule, False)]).subgraph_flags.tolist() == [graphs.RELAXED]


def test_excessive_nesting_is_relaxed():
    query = compile_smarts("[$(" * 40 + "C" + ")]" * 40)
    assert query.subgraph_flags.tolist() == [graphs.RELAXED] + [0] * graphs.MAX_RECURSION_DEPTH


def test_very_long_expression_compiles():
    query = compile_smarts("[" + ",".join(["C", "N"] * 2000) + "]")
    assert query.subgraph_flags.tolist() == [graphs.RELAXED]
    query = compile_smarts("[" + ",".join(f"#{element}" for element in range(1, 119)) + "]")
    assert (query.subgraph_flags.tolist(), len(query.tests)) == ([0], 120)


def test_only_mandatory_recursions_are_required():
    query = compile_smarts("[$(C=O);!$(CN);$(CF),$(CS)]")
    assert len(query.subgraph_flags) == 5
    assert len(query.requirements) == 2


def test_bonds_of_a_cycle_accept_only_ring_bonds():
    def list_ring_only_bonds(smarts):
        return [not mask & ~graphs.RING_BOND_CODES for mask in compile_smarts(smarts).bonds[:, 2]]

    assert list_ring_only_bonds("CC1CC1") == [False, True, True, True]
    assert list_ring_only_bonds("C1C~C1") == [False] * 3  # `~` may match a dative bond
