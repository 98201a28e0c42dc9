import fpsketch
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem import rdDistGeom, rdFingerprintGenerator

from congener.errors import InvalidInputError
from congener.sketching.sketcher import sketch

SMILES = ["CCO", "CC(=O)Oc1ccccc1C(=O)O", "CCCCCCCCCCCCO"]
MOLECULES = [Chem.MolFromSmiles(smiles) for smiles in SMILES]
PROFILES = st.dictionaries(st.integers(0, 2**63 - 1), st.integers(0, 300), max_size=12)


@given(
    profiles=st.lists(PROFILES, max_size=4),
    num_blocks=st.integers(1, 9),
    extra_columns=st.integers(0, 300),
    seed=st.integers(-(2**63), 2**63 - 1),
    scale=st.booleans(),
)
def test_count_sketches_match_fpsketch(profiles, num_blocks, extra_columns, seed, scale):
    settings = {
        "dim": num_blocks + extra_columns,
        "num_blocks": num_blocks,
        "seed": seed,
        "scale": scale,
    }
    expected = fpsketch.encode_sparse(profiles, **settings)
    np.testing.assert_array_equal(sketch(profiles, **settings), expected, strict=True)


@pytest.mark.parametrize("items", [SMILES, MOLECULES, [SMILES[0], *MOLECULES[1:]]])
def test_default_structure_sketches_match_fpsketch(items):
    np.testing.assert_array_equal(sketch(items), fpsketch.encode_mols(MOLECULES))


def test_custom_generator_matches_fpsketch():
    generator = rdFingerprintGenerator.GetAtomPairGenerator(maxDistance=3)
    expected = fpsketch.encode_mols(MOLECULES, 64, generator=generator)
    np.testing.assert_array_equal(sketch(SMILES, 64, generator=generator), expected)


def test_generator_receives_coordinates_without_standardization():
    molecule = Chem.AddHs(MOLECULES[0])
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    generator = rdFingerprintGenerator.GetAtomPairGenerator(use2D=False)
    vectors = sketch([molecule], generator=generator, standardize="none")
    np.testing.assert_array_equal(vectors, fpsketch.encode_mols([molecule], generator=generator))


def test_generator_exception_raises_invalid_input_error():
    generator_3d = rdFingerprintGenerator.GetAtomPairGenerator(use2D=False)
    with pytest.raises(InvalidInputError, match="item 0: RDKit failed"):
        sketch(SMILES, generator=generator_3d)


def test_salts_are_stripped_by_default():
    pair = ["CCN", "CCN.Cl"]
    assert np.array_equal(*sketch(pair))
    assert not np.array_equal(*sketch(pair, standardize="none"))


@pytest.mark.parametrize("kind", ["tanimoto", "sqrt"])
def test_invalid_item_raises_or_becomes_nan_row(kind):
    items = ["CCO", "C1CC", None, {1: 2, 3: -1}, "CCN"]
    with pytest.raises(InvalidInputError, match=r"^item 1: "):
        sketch(items, kind=kind)
    vectors = sketch(items, kind=kind, errors="nan")
    assert np.isnan(vectors[1:4]).all()
    np.testing.assert_array_equal(vectors[[0, 4]], sketch(["CCO", "CCN"], kind=kind))


def test_sqrt_sketch_is_scale_invariant():
    profiles = [{1: 1, 2: 3}, {1: 0.25, 2: 0.75}, {1: 1e200, 2: 3e200}]
    vectors = sketch([*profiles, {}, {1: 0}], kind="sqrt", dtype="float32")
    assert vectors.dtype == np.float32
    assert np.sum(vectors[0] ** 2) == pytest.approx(1)
    np.testing.assert_allclose(vectors[1:3], vectors[[0, 0]])
    assert not vectors[3:].any()


@pytest.mark.parametrize(
    ("options", "error_pattern"),
    [
        ({"dim": 0}, "dim"),
        ({"dim": 2**40}, "dim"),
        ({"dim": 2.5}, "dim"),
        ({"dim": 3}, r"num_blocks \(4\) must not exceed dim \(3\)"),
        ({"seed": 2**63}, "seed"),
        ({"kind": "minhash"}, "kind"),
        ({"fingerprint": "ecfp"}, "unknown fingerprint"),
        ({"generator": "morgan2"}, "generator"),
        ({"errors": "skip"}, "errors"),
        ({"dtype": int}, "dtype"),
        ({"dtype": "long words"}, "dtype"),
    ],
)
def test_invalid_option_error_names_option(options, error_pattern):
    with pytest.raises(InvalidInputError, match=error_pattern):
        sketch(SMILES, **options)
