import pytest
from rdkit import Chem

from congener.chemistry.atom_mapping import MolecularGraph, find_common_substructures


@pytest.mark.parametrize(
    ("hit", "query", "expected_unmapped"),
    [
        ("OC(=O)c1ccccc1OC(C)=O", "CC(=O)Oc1ccccc1C(=O)O", []),
        ("Clc1ccc(O)cc1", "Oc1ccccc1", [0]),
        ("n1ccccc1C(=O)N", "c1ccccc1C(=O)N", [0]),
        ("c1ccccc1OC1CCNCC1", "c1ccccc1SC1CCNCC1", [6]),
        ("Cl.CCN", "CCN", [0]),
        ("O", "C", [0]),
    ],
)
def test_only_differing_atoms_are_unmapped(hit, query, expected_unmapped):
    molecule = Chem.MolFromSmiles(hit)
    substructures = find_common_substructures(
        MolecularGraph.from_molecule(molecule),
        MolecularGraph.from_molecule(Chem.MolFromSmiles(query)),
    )
    mapped_atoms = {atom for substructure in substructures for atom in substructure}
    assert sorted(set(range(molecule.GetNumAtoms())) - mapped_atoms) == expected_unmapped


def test_single_atom_counterion_is_mapped():
    salt = MolecularGraph.from_molecule(Chem.MolFromSmiles("Cl.Cl.NCCN"))
    assert sum(map(len, find_common_substructures(salt, salt))) == 6
