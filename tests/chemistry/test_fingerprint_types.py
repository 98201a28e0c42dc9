import pytest
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import InvalidInputError, LimitError

FEATURES = {"atomInvariantsGenerator": rdFingerprintGenerator.GetMorganFeatureAtomInvGen()}
RDKIT_BIT_FUNCTIONS = {
    "ecfp4": rdFingerprintGenerator.GetMorganGenerator(radius=2).GetFingerprint,
    "ecfp6": rdFingerprintGenerator.GetMorganGenerator(radius=3).GetFingerprint,
    "ecfp4-1024": rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=1024).GetFingerprint,
    "fcfp4": rdFingerprintGenerator.GetMorganGenerator(radius=2, **FEATURES).GetFingerprint,
    "fcfp6-1000": rdFingerprintGenerator.GetMorganGenerator(
        3, fpSize=1000, **FEATURES
    ).GetFingerprint,
    "maccs": rdMolDescriptors.GetMACCSKeysFingerprint,
}
RDKIT_GENERATORS = {
    "morgan2-chiral": rdFingerprintGenerator.GetMorganGenerator(radius=2, includeChirality=True),
    "morgan2-features": rdFingerprintGenerator.GetMorganGenerator(radius=2, **FEATURES),
    "morgan0": rdFingerprintGenerator.GetMorganGenerator(radius=0),
    "morgan10": rdFingerprintGenerator.GetMorganGenerator(radius=10),
    "atompair": rdFingerprintGenerator.GetAtomPairGenerator(),
    "torsion": rdFingerprintGenerator.GetTopologicalTorsionGenerator(),
    "path": rdFingerprintGenerator.GetRDKitFPGenerator(),
}
SULFONAMIDE = "C[C@H](O)/C=C/c1ccc(S(N)(=O)=O)cc1"


def compute_counts(name, smiles):
    return FingerprintConfig(name, "none").compute_fingerprint(smiles).counts


@pytest.mark.parametrize("name", RDKIT_GENERATORS)
def test_single_type_equals_rdkit_generator(name, nci_smiles):
    for smiles in [SULFONAMIDE, "CCO", *nci_smiles[::6]]:
        expected = RDKIT_GENERATORS[name].GetSparseCountFingerprint(Chem.MolFromSmiles(smiles))
        assert compute_counts(name, smiles) == expected.GetNonzeroElements()


@pytest.mark.parametrize("name", RDKIT_BIT_FUNCTIONS)
def test_bit_type_equals_rdkit_bits(name, nci_smiles):
    for smiles in [SULFONAMIDE, "CCO", *nci_smiles[::12]]:
        expected = RDKIT_BIT_FUNCTIONS[name](Chem.MolFromSmiles(smiles)).GetOnBits()
        assert compute_counts(name, smiles) == dict.fromkeys(expected, 1)


@pytest.mark.parametrize("standardize", ["parent", "none"])
def test_chiral_counts_depend_on_stereochemistry_and_not_on_notation(standardize):
    compute = FingerprintConfig("morgan2-chiral", standardize).compute_fingerprint
    molecule, expected = Chem.MolFromSmiles(SULFONAMIDE), compute(SULFONAMIDE).counts
    for text in Chem.MolToMolBlock(molecule), Chem.MolToInchi(molecule), Chem.MolToSmiles(molecule):
        assert compute(text).counts == expected
    for stereoisomer in SULFONAMIDE.replace("@", "@@"), SULFONAMIDE.replace("C/c", "C\\c"):
        assert compute(stereoisomer).counts != expected


def test_combined_types_have_disjoint_feature_ids():
    separate_counts = [
        *compute_counts("morgan1", SULFONAMIDE).values(),
        *compute_counts("morgan2", SULFONAMIDE).values(),
    ]
    assert sorted(compute_counts("morgan1+morgan2", SULFONAMIDE).values()) == sorted(
        separate_counts
    )


def test_giant_is_binary_union_of_three_types():
    features = compute_counts("morgan10+atompair+path", SULFONAMIDE)
    assert compute_counts("giant", SULFONAMIDE) == dict.fromkeys(features, 1)


@pytest.mark.parametrize(
    "name", ["ecfp3", "ecfp4-0", "", "morgan", "morgan-1", "path+", "giant+path", None]
)
def test_unknown_name_error_lists_valid_types(name):
    with pytest.raises(InvalidInputError, match="atompair, torsion, path"):
        FingerprintConfig(name)


@pytest.mark.parametrize(
    ("name", "smiles", "limit"),
    [
        ("atompair", "C" * 1_001, "max_atoms_beyond_morgan"),
        ("maccs", "C" * 1_001, "max_atoms_beyond_morgan"),
        ("giant", "C1CC1" * 101, "max_ring_closures_for_paths"),
        ("path", "[U]" + "(C)" * 60, "max_profile_tokens"),
    ],
    ids=range(4),
)
def test_non_morgan_types_enforce_size_limits(name, smiles, limit):
    assert compute_counts("morgan2", smiles)
    with pytest.raises(LimitError, match=limit):
        compute_counts(name, smiles)
