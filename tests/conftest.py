import os
from pathlib import Path

import pytest
from hypothesis import settings
from rdkit import Chem, RDConfig

import congener

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The directory of real molecules and vendor files, which is not part of the repository."""
    if "CONGENER_TEST_DATA" not in os.environ:
        pytest.skip("CONGENER_TEST_DATA is not set")
    return Path(os.environ["CONGENER_TEST_DATA"])


@pytest.fixture
def make_library(tmp_path):
    """A function that creates a library from compounds, in a temporary catalog."""
    with congener.Catalog(tmp_path) as catalog:

        def make_library(compounds, name="main", **fingerprint_config):
            library = catalog.create(name, **fingerprint_config)
            assert not library.add(compounds).rejected
            return library

        yield make_library


@pytest.fixture(scope="session")
def molecules():
    """(id, SMILES, molecule) for real compounds: the start of the NCI set in RDKit's wheel."""
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()[:1500]
    parsed = [(id, smiles, Chem.MolFromSmiles(smiles)) for smiles, id in map(str.split, lines)]
    return [(id, smiles, molecule) for id, smiles, molecule in parsed if molecule]


@pytest.fixture(scope="session")
def nci(molecules, tmp_path_factory):
    """A library of `molecules`, unstandardized and loaded in two batches."""
    with congener.Library.create(
        tmp_path_factory.mktemp("data") / "nci", standardize="none"
    ) as library:
        for batch in molecules[:1000], molecules[1000:]:
            library.load([(id, smiles) for id, smiles, _ in batch])
        yield library
