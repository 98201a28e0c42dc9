import numpy as np
from rdkit import Chem

from congener.chemistry.graph_extraction import GraphBatchBuilder
from congener.chemistry.identity import CompoundIdentity
from congener.chemistry.skeleton import compute_skeleton_hash
from congener.graph_index.decoding import decode_graphs
from congener.graph_index.skeleton_hash import compute_skeleton_hashes, hash_fast_path_smiles
from congener.graphs import NEEDS_RDKIT

STRUCTURES = [
    "CC(=O)Oc1ccccc1C(=O)O",
    "C",
    "[Na+].[Cl-]",
    "N->[Pt](<-N)(Cl)Cl",
    "CC(=O)O[Cu]OC(C)=O",
    "[2H]C([2H])O",
    "*CC(*)C",
    "C12C3C4C1C5C2C3C45",
    "CCN.Oc1ccccc1",
    "COC" * 200,
]


def build_graphs(molecules, loaded_form=None):
    builder = GraphBatchBuilder()
    for molecule in molecules:
        builder.append(molecule, loaded_form)
    return decode_graphs(builder.build_batch())


def test_batch_hashes_equal_single_hashes_and_ignore_loaded_forms():
    molecules = list(map(Chem.MolFromSmiles, STRUCTURES))
    expected = list(map(compute_skeleton_hash, molecules))
    for loaded_form in (None, molecules[0]):
        assert compute_skeleton_hashes(build_graphs(molecules, loaded_form)).tolist() == expected


def test_compound_without_graph_has_hash_zero():
    graphs = build_graphs([Chem.MolFromSmiles("CCO")])
    flagged = graphs._replace(flags=np.full(1, NEEDS_RDKIT, np.uint8))
    assert compute_skeleton_hashes(flagged).tolist() == [0]
    assert compute_skeleton_hashes(build_graphs([])).tolist() == []


def test_hash_of_fast_path_smiles_equals_hash_of_parent():
    structures = ["C", "Cl", "ClCBr", "C[Si](C)(C)OB(O)Sc1ccsc1I", "C%10CC%11CC%10C1C%11C1"]
    structures += ["C1CC12CC2C1CC1", "O=c1cc[nH]cc1[N+](=O)[O-]", "F/C=C\\[C@@H](P)Cn1ccoc1=O"]
    structures += ["Oc1ccccn1", "CS(C)=O", "C=1(C(C(C)N)O)CC1"]
    for smiles in structures:
        identity = CompoundIdentity(smiles)
        assert identity.parsed.is_partially_sanitized, smiles
        assert hash_fast_path_smiles(smiles) == identity.skeleton_hash, smiles
