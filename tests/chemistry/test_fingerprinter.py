import pickle
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import InvalidInputError

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"
ALANINE = "C[C@H](N)C(=O)O"


def compute_tanimoto(config, a, b):
    first_counts, second_counts = (
        Counter(config.compute_fingerprint(a).counts),
        Counter(config.compute_fingerprint(b).counts),
    )
    return (first_counts & second_counts).total() / (first_counts | second_counts).total()


@pytest.mark.parametrize(
    ("a", "b", "unstandardized_score", "parent_score"),
    [
        ("CCCCCCCCO", "CCCCCCCCCCCCO", 0.6757, 0.6757),
        ("CCCCCCCCCC(=O)O", "CCCCCCCCCCCCCCCCCC(=O)O", 0.5789, 0.5789),
        pytest.param("O" + "CCO" * 128, "O" + "CCO" * 256, 0.5002, 0.5002, id="PEG"),
        ("CCCCCC(=O)CCCCCCCC", "CCCCCCC(=O)CCCCCCC", 1, 1),
        (ALANINE, "C[C@@H](N)C(=O)O", 1, 1),
        ("c1ccccc1O", "C1=CC=CC=C1O", 1, 1),
        (ASPIRIN, "CC(=O)Oc1ccccc1C(=O)[O-].[Na+]", 0.7317, 1),
        ("CCN", "CCN.Cc1ccc(cc1)S(=O)(=O)O", 0.1714, 1),
        ("NCC(=O)O", "[NH3+]CC(=O)[O-]", 0.2222, 1),
        ("CS(=O)C", "C[S+]([O-])C", 0.1429, 1),
        ("N", "N.N.Cl[Pt]Cl", 0.125, 0.125),
        ("OC(=O)c1ccccc1", "[Na]OC(=O)c1ccccc1", 0.6061, 1),
    ],
)
def test_tanimoto_scores_with_and_without_standardization(a, b, unstandardized_score, parent_score):
    assert (
        round(compute_tanimoto(FingerprintConfig(standardize="none"), a, b), 4)
        == unstandardized_score
    )
    assert round(compute_tanimoto(FingerprintConfig(), a, b), 4) == parent_score


def test_structure_has_original_and_standardized_smiles():
    structure = FingerprintConfig().compute_fingerprint(" Cl.NCC\n")
    assert (structure.smiles, structure.searched_smiles) == ("Cl.NCC", "CCN")
    assert FingerprintConfig().parse_standardized_molecule("Cl.NCC").GetNumAtoms() == 3


def test_structure_config_accepts_feature_counts():
    structure = FingerprintConfig().compute_fingerprint({7: 2})
    assert (structure.counts, structure.smiles, structure.identity) == ({7: 2}, None, None)


def test_counts_config_accepts_feature_counts_and_rejects_structures():
    config = FingerprintConfig("counts")
    assert (
        config.compute_fingerprint(' {"7": 2}').counts
        == config.compute_fingerprint({7: 2}).counts
        == {7: 2}
    )
    for method in (
        config.compute_fingerprint,
        config.parse_standardized_molecule,
    ):
        with pytest.raises(InvalidInputError, match="holds no structures"):
            method("CCO")


def test_rejects_unknown_standardization():
    with pytest.raises(InvalidInputError, match="parent or none"):
        FingerprintConfig(standardize="largest")


def test_signatures_are_distinct_and_preserved_by_pickling():
    configs = [
        FingerprintConfig(),
        FingerprintConfig(standardize="none"),
        FingerprintConfig("giant"),
        FingerprintConfig("counts"),
    ]
    signatures = [config.compute_signature() for config in configs]
    assert len(set(signatures)) == len(configs)
    assert [
        config.compute_signature() for config in pickle.loads(pickle.dumps(configs))
    ] == signatures


def test_signature_is_equal_in_subprocess_without_slow_imports():
    script = (
        "import sys; from congener.chemistry.fingerprinter import FingerprintConfig;"
        "config = FingerprintConfig(); config.compute_fingerprint('CCO');"
        "print(config.compute_signature(), *{'chembl_structure_pipeline', 'rdkit.Chem.Draw'}"
        " & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == [FingerprintConfig().compute_signature()]


def test_concurrent_fingerprints_equal_sequential_results(nci_smiles):
    def compute_result(smiles):
        structure = FingerprintConfig().compute_fingerprint(smiles)
        return structure.counts, structure.searched_smiles

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(compute_result, nci_smiles)) == [
            compute_result(smiles) for smiles in nci_smiles
        ]
