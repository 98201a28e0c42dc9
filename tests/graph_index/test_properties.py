from pathlib import Path

import numpy as np
from rdkit import Chem, RDConfig
from rdkit.Chem import rdMolDescriptors

from congener.chemistry.graph_properties import compile_property_queries
from congener.graph_index.properties import compute_properties

RDKIT_FUNCTIONS = {
    "heavy_atoms": rdMolDescriptors.CalcNumHeavyAtoms,
    "charge": Chem.GetFormalCharge,
    "fraction_csp3": rdMolDescriptors.CalcFractionCSP3,
    "hbd": rdMolDescriptors.CalcNumHBD,
    "hba": rdMolDescriptors.CalcNumHBA,
    "rotatable_bonds": rdMolDescriptors.CalcNumRotatableBonds,
}


def test_properties_equal_rdkit_values(extract_graphs):
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()[::3]
    smiles = [line.split()[0] for line in lines]
    smiles += ["[2H]C([2H])([2H])CC", "*CCO", "O", "CCNC(=[NH2+])CC", "Cn1ccnc1", "CCC(Br)(Br)Br"]
    molecules = list(filter(None, map(Chem.MolFromSmiles, smiles)))
    batch = extract_graphs([(molecule, "OCCCN") for molecule in molecules])
    properties = compute_properties(batch, compile_property_queries())
    assert properties.keys() == RDKIT_FUNCTIONS.keys()
    for name, function in RDKIT_FUNCTIONS.items():
        assert properties[name].tolist() == list(map(function, molecules)), name


def test_properties_that_need_rdkit_are_nan(extract_graphs):
    properties = compute_properties(
        extract_graphs([None, "C~C", "C" * 600]), compile_property_queries()
    )
    np.testing.assert_equal(properties["heavy_atoms"], [np.nan, np.nan, 600])
    assert np.isnan(properties["rotatable_bonds"]).all()
