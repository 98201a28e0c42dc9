import pytest
from rdkit import Chem
from rdkit.Chem import Descriptors

from congener.chemistry.descriptors import PROPERTIES
from congener.chemistry.fingerprinter import FingerprintConfig

DESCRIPTORS = {
    "mw": Descriptors.MolWt,
    "logp": Descriptors.MolLogP,
    "tpsa": Descriptors.TPSA,
    "hbd": Descriptors.NumHDonors,
    "hba": Descriptors.NumHAcceptors,
    "rotatable_bonds": Descriptors.NumRotatableBonds,
    "heavy_atoms": Descriptors.HeavyAtomCount,
    "rings": Descriptors.RingCount,
    "aromatic_rings": Descriptors.NumAromaticRings,
    "charge": Chem.GetFormalCharge,
    "fraction_csp3": Descriptors.FractionCSP3,
    "qed": Descriptors.qed,
}


@pytest.mark.parametrize("name", PROPERTIES)
def test_descriptor_equals_rdkit_value(name, nci_smiles):
    for smiles in nci_smiles[::6]:
        molecule = FingerprintConfig(standardize="none").parse_standardized_molecule(smiles)
        assert PROPERTIES[name](molecule) == DESCRIPTORS[name](Chem.MolFromSmiles(smiles))


def test_molecular_weight_of_salt_is_that_of_parent():
    assert PROPERTIES["mw"](
        FingerprintConfig().parse_standardized_molecule("CC[NH3+].[Cl-]")
    ) == pytest.approx(45.085)
