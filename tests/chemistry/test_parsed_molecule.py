import random

import pytest
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.identity import is_identical_compound
from congener.chemistry.standardization import compute_parent
from congener.errors import InvalidInputError

MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=2)
UNSTANDARDIZED = FingerprintConfig(standardize="none")
SMILES_TOKENS = (
    r"C C C C N N O O S P Cl I B c n o c1ccccc1 c1ccncc1 ( ) (=O) (=O) (O) (C) = # 1 1 / \ "
    r"[C@H] [C@@] [nH] [N+](=O)[O-] [N+]([O-]) [O-][N+] [H] . [Na]"
)


def assert_matches_rdkit(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    structure = UNSTANDARDIZED.compute_fingerprint(smiles)
    assert structure.counts == MORGAN.GetSparseCountFingerprint(molecule).GetNonzeroElements()
    assert structure.searched_smiles == Chem.MolToSmiles(molecule)
    assert FingerprintConfig().compute_fingerprint(smiles).searched_smiles == Chem.MolToSmiles(
        compute_parent(molecule)
    )


def test_fast_path_matches_rdkit_on_nci_structures(nci_smiles):
    for smiles in nci_smiles:
        assert_matches_rdkit(smiles)


def test_fast_path_matches_rdkit_on_drugs(drug_smiles):
    for smiles in drug_smiles[::4]:
        assert_matches_rdkit(smiles)


def test_fast_path_matches_rdkit_on_random_text():
    generator = random.Random(0)
    for _ in range(8_000):
        text = "".join(generator.choices(SMILES_TOKENS.split(), k=generator.randint(1, 6)))
        if Chem.MolFromSmiles(text) is None:
            with pytest.raises(InvalidInputError):
                UNSTANDARDIZED.compute_fingerprint(text)
        else:
            assert_matches_rdkit(text)


@pytest.mark.parametrize("convert", [Chem.MolToMolBlock, Chem.MolToV3KMolBlock, Chem.AddHs])
@pytest.mark.parametrize(
    "smiles", ["c1cc[nH]c1CO", "C[C@H](N)O", "C/C=C\\C", "[13CH3]O", "[2H]CO", "CC[O-].[K+]"]
)
def test_other_notations_give_same_fingerprint_as_smiles(convert, smiles):
    structure = FingerprintConfig().compute_fingerprint(convert(Chem.MolFromSmiles(smiles)))
    assert structure.counts == FingerprintConfig().compute_fingerprint(smiles).counts
    assert is_identical_compound(structure.smiles, smiles)
