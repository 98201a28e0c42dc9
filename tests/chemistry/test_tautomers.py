import pytest
from rdkit import Chem

from congener.chemistry.molecule import write_smiles
from congener.chemistry.parsing import parse_structure
from congener.chemistry.tautomers import convert_to_amides


@pytest.mark.parametrize(
    ("lactim", "lactam"),
    [
        ("Oc1ccccn1", "O=c1cccc[nH]1"),
        ("Oc1ncc(F)c(O)n1", "O=c1[nH]cc(F)c(=O)[nH]1"),
        ("Nc1ccnc(O)n1", "Nc1cc[nH]c(=O)n1"),
        ("Oc1nc(O)nc(O)n1", "O=c1[nH]c(=O)[nH]c(=O)[nH]1"),
        ("OC1=NCCC1", "O=C1NCCC1"),
        ("Oc1c[nH]cn1", "Oc1c[nH]cn1"),
        ("COc1ccccn1", "COc1ccccn1"),
    ],
)
def test_converts_lactims_to_lactams(lactim, lactam):
    assert Chem.MolToSmiles(convert_to_amides(Chem.MolFromSmiles(lactim))) == Chem.CanonSmiles(
        lactam
    )


def test_acceptor_selection_is_independent_of_atom_order():
    random_smiles = Chem.MolToRandomSmilesVect(Chem.MolFromSmiles("Cc1ccnc(O)n1"), 20, randomSeed=1)
    assert (
        len(
            {
                Chem.MolToSmiles(convert_to_amides(Chem.MolFromSmiles(smiles)))
                for smiles in random_smiles
            }
        )
        == 1
    )


@pytest.mark.parametrize(
    "expected",
    [
        "O=c1[nH]cc(F)c(=O)[nH]1",
        "O=c1cccc[nH]1",
        "O=c1cc[nH]cc1",
        "Nc1nc2[nH]cnc2c(=O)[nH]1",
        "Nc1ncnc2[nH]cnc12",
        "Nc1cc[nH]c(=O)n1",
        "Nc1nc(N)c2nc(-c3ccccc3)c(N)nc2n1",
        "NC(=O)N[C@@H](C)C(=O)NC",
        "CC(N)=S",
        "C[N+](C)(C)CCOC(N)=O.[Cl-]",
        "Oc1cccnc1",
        "CC(=O)CC(C)=O",
    ],
)
def test_standard_inchi_parses_to_conventional_tautomer(expected):
    inchi = Chem.MolToInchi(Chem.MolFromSmiles(expected))
    assert write_smiles(parse_structure(inchi)) == Chem.CanonSmiles(expected)


def test_fixed_hydrogen_inchi_preserves_tautomer():
    inchi = Chem.MolToInchi(Chem.MolFromSmiles("Oc1ccccn1"), options="-FixedH")
    assert write_smiles(parse_structure(inchi)) == "Oc1ccccn1"
