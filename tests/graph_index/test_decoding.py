import numpy as np
import pytest
from rdkit import Chem

from congener import graphs
from congener.chemistry.graph_extraction import GraphBatchBuilder
from congener.graph_index.decoding import decode_graphs
from congener.graphs import Graphs

CYCLODEXTRIN = "O9" + "C(C(CO)O1)C(O)C(O)C1O" * 7 + "C(C(CO)O1)C(O)C(O)C19"


def list_compounds(batch):
    """Return each compound's contents, independent of the numbering of atom types."""
    atom_types = np.split(batch.atom_types[batch.atoms], batch.atom_offsets[1:-1])
    bonds = np.split(batch.bonds, batch.bond_offsets[1:-1])
    columns = atom_types, bonds, batch.parent_atom_counts, batch.flags
    return [[value.tolist() for value in compound] for compound in zip(*columns, strict=True)]


@pytest.mark.parametrize(
    "smiles",
    [
        "[2H]C([2H])[O-].[Na+]",
        "c1ccc2[nH]ccc2c1C[CH2]",
        "[NH3]->[Pt](Cl)Cl",
        "[1*][CH2:200][OH:3]",
        CYCLODEXTRIN,
        "C1CC1" * 80,  # over 255 bonds, but not over 255 atoms
        "C1" + "C" * 300 + "1",
    ],
    ids=range(7),
)
def test_features_equal_rdkit_values(extract_graphs, smiles):
    molecule, batch = Chem.MolFromSmiles(smiles), extract_graphs([smiles])
    rings = molecule.GetRingInfo()
    expected = [
        [
            *(atom.GetAtomicNum(), atom.GetIsAromatic(), atom.GetFormalCharge(), atom.GetIsotope()),
            *(atom.GetNumRadicalElectrons(), 0, atom.GetDegree(), atom.GetTotalValence()),
            *(atom.GetTotalNumHs(True), atom.GetTotalNumHs()),
            min(rings.NumAtomRings(atom.GetIdx()), graphs.MAX_RING_COUNT),
            rings.MinAtomRingSize(atom.GetIdx()),
            sum(bond.IsInRing() for bond in atom.GetBonds()),
            *(atom.GetTotalDegree(), atom.GetTotalValence() - atom.GetTotalDegree()),
        ]
        for atom in molecule.GetAtoms()
    ]
    assert graphs.unpack_atom_types(batch.atom_types[batch.atoms]).T.tolist() == expected


@pytest.mark.parametrize("smiles", ["C~C", "[999C]", "C" * 2049, "[Fe]" + "(C)" * 16], ids=range(4))
def test_inexpressible_compound_is_flagged_without_affecting_others(extract_graphs, smiles):
    compounds = list_compounds(extract_graphs(["CO", smiles, ("CN", smiles), "CO"]))
    assert compounds[1] == compounds[2] == [[], [], 0, graphs.NEEDS_RDKIT]
    assert compounds[0] == compounds[3] == list_compounds(extract_graphs(["CO"]))[0]


def test_unresolved_stereo_is_flagged(extract_graphs):
    smiles = ["C[C@H](N)O |&1:1|", "C[C@H](N)O", "C/C=C/C", "CC=CC"]
    assert extract_graphs(smiles).flags.tolist() == [2, 0, 0, 0]
    assert extract_graphs(smiles, is_stereo_perceived=False).flags.tolist() == [2, 2, 2, 0]


def test_changed_pickle_format_flags_compounds_for_rdkit(caplog):
    builder = GraphBatchBuilder()
    for molecule in Chem.MolFromSmiles("CCO"), None, Chem.MolFromSmiles("c1ccccc1"):
        builder.append(molecule)
    molecules = builder.build_batch()
    probe = molecules.format_probe
    decoded = decode_graphs(molecules._replace(format_probe=probe[:32] + b"\0" + probe[32:]))
    assert decoded.flags.tolist() == [graphs.NEEDS_RDKIT, 0, graphs.NEEDS_RDKIT]
    assert "pickle format 16." in caplog.text


def test_concatenate_and_select_rows_preserve_compounds(extract_graphs):
    compounds = ["CCO", None, ("c1ccccc1F", "c1ccccc1[18F]"), "C~C", "[Na+].[Cl-]"]
    expected = list_compounds(extract_graphs(compounds))
    joined = Graphs.concatenate(map(extract_graphs, (compounds[:2], [], compounds[2:])))
    assert list_compounds(joined) == expected
    assert list_compounds(joined.select_rows(np.array([4, 2, 2, 1]))) == [
        expected[i] for i in (4, 2, 2, 1)
    ]
    assert (
        Graphs.concatenate([]).compound_count
        == joined.select_rows(np.arange(0)).compound_count
        == 0
    )


def test_join_flags_compounds_beyond_max_type_count(extract_graphs, monkeypatch):
    batches = [extract_graphs([smiles]) for smiles in ("[Na+]", "[K+]", "[Li+]")]
    monkeypatch.setattr(graphs, "MAX_TYPE_COUNT", 2)
    assert Graphs.concatenate(batches).flags.tolist() == [0, graphs.NEEDS_RDKIT, 0]
