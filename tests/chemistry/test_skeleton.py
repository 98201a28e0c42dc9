import pytest
from rdkit import Chem

from congener.chemistry.skeleton import compute_skeleton_hash


def hash_smiles(smiles):
    return compute_skeleton_hash(Chem.MolFromSmiles(smiles, sanitize=False))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("OC(=O)[C@H](C)N", "[2H]C([NH3+])([13CH3])C([O-])=O"),
        ("Oc1ccccc1", "O=C1CCCCC1"),
        ("CC(=O)O[Cu]OC(C)=O", "CC(=O)[O-].CC(=O)[O-].[Cu+2]"),
        ("N->[Pt](<-N)(Cl)Cl", "N.N.[Cl-].[Cl-].[Pt+2]"),
    ],
)
def test_hash_ignores_everything_but_the_skeleton(first, second):
    assert hash_smiles(first) == hash_smiles(second)


def test_hash_distinguishes_elements_and_connectivity():
    structures = ["CCO", "COC", "CCN", "*CO", "C1CO1", "[Pt]", "[Pd]", "NCN", "CCCO", "CC(C)O"]
    structures += ["CCCCCC(=O)CCCCCCCC", "CCCCCCC(=O)CCCCCCC"]
    assert len(set(map(hash_smiles, structures))) == len(structures)


def test_stored_hash_value_is_stable():
    assert hash_smiles("CC(=O)Oc1ccccc1C(=O)O") == 1759652693135092169
