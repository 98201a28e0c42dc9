import pytest
from rdkit import Chem

from congener.chemistry.loaded_form import compute_loaded_form
from congener.chemistry.standardization import compute_parent


def compute_loaded_smiles(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    loaded_form = compute_loaded_form(molecule, compute_parent(molecule))
    return loaded_form and Chem.MolToCXSmiles(loaded_form)


@pytest.mark.parametrize(
    ("smiles", "expected"),
    [
        ("Oc1ccccn1", "Oc1ccccn1"),
        ("Cl.Oc1ccccn1.O", "Oc1ccccn1"),
        ("CCS(=O)C", "CCS(=O)C"),
        ("[18F]CCc1ccccc1", "[18F]CCc1ccccc1"),
        ("Cl.[2H]C([2H])([2H])NCCc1ccccc1", "[2H]C([2H])([2H])NCCc1ccccc1"),
        ("[Na+].[O-]C(=O)CCc1ccccc1", "[O-]C(=O)CCc1ccccc1"),
        ("O.[Na]OC(=O)CCc1ccccc1", "[Na]OC(=O)CCc1ccccc1"),
        ("CC(=O)[O-].CCC[NH3+]", "CCC[NH3+]"),  # the counter-ion has as many atoms
        ("Cl.Oc1ccccn1.NCCc1ccccc1", "Oc1ccccn1.NCCc1ccccc1"),
        ("[Cl-].C[C@H]([NH3+])c1ccccc1 |&1:2|", "C[C@H]([NH3+])c1ccccc1 |&1:1|"),
    ],
)
def test_loaded_form_keeps_tautomer_charges_and_isotopes(smiles, expected):
    assert compute_loaded_smiles(smiles) == Chem.MolToCXSmiles(Chem.MolFromSmiles(expected))


@pytest.mark.parametrize(
    "smiles",
    [
        "CCO",
        "Cl.NCCc1ccccc1",
        "C[C@H](N)c1ccccc1.O[C@@H](C(=O)O)[C@@H](O)C(=O)O",
        "C[N+](C)(C)Cc1ccccc1.[Br-]",
        "N.N.Cl[Pt]Cl",
        "[Na+].[Cl-]",
        "[CH3:1]NCc1ccccc1.Cl",
    ],
)
def test_loaded_form_is_none_when_equal_to_parent(smiles):
    assert compute_loaded_smiles(smiles) is None


def test_loaded_form_is_none_when_parent_has_another_atom_order():
    loaded_molecule, parent = map(Chem.MolFromSmiles, ("Cl.NCCc1ccccc1", "c1ccccc1CCN"))
    assert compute_loaded_form(loaded_molecule, parent) is None


def test_loaded_form_supports_ring_queries():
    molecule = Chem.MolFromSmiles("[Cl-].C1CC[NH2+]C1")
    loaded_form = compute_loaded_form(molecule, compute_parent(molecule))
    assert loaded_form.HasSubstructMatch(Chem.MolFromSmarts("[N+;r5;R1;X4]"))
