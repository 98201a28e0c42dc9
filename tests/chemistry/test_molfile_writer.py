import pytest
from rdkit import Chem

from congener.chemistry.annotations import FIELD_NAME
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.identity import is_identical_compound
from congener.chemistry.molfile_writer import write_molfile, write_without_coordinates


def is_round_trip_lossless(smiles):
    return is_identical_compound(
        smiles, FingerprintConfig().compute_fingerprint(write_molfile(smiles)).smiles
    )


STRUCTURES = [
    "C[C@H](N)C(=O)O |o1:1|",
    "C/C=C\\C=CC",
    "CC(N)=C/C=C/C",
    "[13CH3]C([2H])O.[Na+].[Cl-]",
    "N->[Pt](Cl)(Cl)<-N",
    "CO->[Fe]",
    "[NH3][Pt@SP1]([NH3])(Cl)Cl",
    "[NH3][Pt@SP2]([NH3])(Cl)Cl",
    "C[C@H](O)/C=C/[P@TB7](F)(Cl)(Br)I",
    "F[S@OH7](Cl)(Br)(I)(C)N",
    "C[C@@]([2H])(N)[S@](=O)C",
    "Cc1cccc(Cl)c1-c1c(C)cccc1Br |wU:7.6|",
    "C1CCCC/C=C/CCCCC/C=C\\1",
    "C[Ac]",
    "[Mo]$[Mo]",
    "C[CH]O",
    "[*:1]C[C@H](N)[2*]",
    pytest.param("C/C=C/" + "[C@H](N)C" * 30, id="long annotation"),
    "C[C@H](N->[Cu])C(=O)O |&1:1|",
    "*CC* |Sg:n:1,2::ht|",
    "CO[C@H]1O[C@@H]2O[C@@]3(C)CC[C@H]4[C@H](C)CC[C@@H]([C@H]1C)[C@@]24OO3",
    pytest.param("C" * 2_000, id="chain"),
]


@pytest.mark.parametrize("smiles", STRUCTURES)
def test_molfile_round_trip_preserves_compound(smiles):
    assert is_round_trip_lossless(smiles)


@pytest.mark.parametrize("smiles", STRUCTURES)
def test_molfile_without_coordinates_preserves_structure(smiles):
    molfile = write_without_coordinates(Chem.MolFromSmiles(smiles), smiles)
    assert is_identical_compound(smiles, FingerprintConfig().compute_fingerprint(molfile).smiles)


def test_tetrahedral_stereochemistry_needs_no_annotation():
    smiles = "C[C@@H]1CC[C@](N)(O)[C@H]1F"
    assert FIELD_NAME not in write_molfile(smiles)
    assert FIELD_NAME not in write_without_coordinates(Chem.MolFromSmiles(smiles), smiles)


def test_annotation_is_ignored_after_the_molfile_is_edited():
    molfile = write_molfile("F[S@OH7](Cl)(Br)(I)(C)N").replace(" Br  ", " O   ")
    assert is_identical_compound(
        "FS(Cl)(O)(I)(C)N", FingerprintConfig().compute_fingerprint(molfile).smiles
    )


def test_cage_round_trip_preserves_stereocenter(cage):
    assert is_round_trip_lossless(cage.replace("(cc1)", "(c([C@H](N)O)c1)", 1))


def test_round_trip_preserves_nci_structures(nci_smiles):
    assert [smiles for smiles in nci_smiles if not is_round_trip_lossless(smiles)] == []
