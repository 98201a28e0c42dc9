from pathlib import Path

import pytest
from rdkit import Chem, RDConfig


@pytest.fixture(scope="session")
def nci_smiles():
    """Real structures, including salts and metal complexes, from RDKit's data directory."""
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
    return [smiles for line in lines[::8] if Chem.MolFromSmiles(smiles := line.split()[0])]


@pytest.fixture(scope="session")
def drug_smiles(shared_data):
    lines = (shared_data / "sets" / "approved_drugs.smi").read_text().splitlines()
    return [line.split()[0] for line in lines]


@pytest.fixture(scope="session")
def cage():
    """A macrocycle of twelve benzene rings, which has 4,096 equal-size largest rings."""
    return "c9(cc1)ccc1" + "c(cc1)ccc1" * 10 + "c(cc1)ccc19"
