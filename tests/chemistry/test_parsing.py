from concurrent.futures import ThreadPoolExecutor

import pytest
from rdkit import Chem

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.molecule import write_smiles
from congener.chemistry.notation import detect_notation
from congener.chemistry.parsing import parse_structure, strip_invisible_characters
from congener.errors import InvalidInputError, LimitError
from congener.limits import Limits

ETHANOL = Chem.MolToMolBlock(Chem.MolFromSmiles("CCO"))
PARACETAMOL = "InChI=1S/C8H9NO2/c1-6(10)9-7-2-4-8(11)5-3-7/h2-5,11H,1H3,(H,9,10)"


@pytest.fixture(params=["parse_structure", "compute_fingerprint"])
def parse_to_smiles(request):
    """Both parsing entry points, which must accept and reject the same input."""
    if request.param == "compute_fingerprint":
        return lambda *arguments: (
            FingerprintConfig(standardize="none").compute_fingerprint(*arguments).searched_smiles
        )
    return lambda *arguments: write_smiles(parse_structure(*arguments))


@pytest.mark.parametrize(
    ("source", "smiles"),
    [
        (" \tOCC\r\n", "CCO"),
        ("\ufeff\u200bOCC\u200b\xa0", "CCO"),
        ("C[C@H](N)C(=O)O |&1:1|", "C[C@H](N)C(=O)O |&1:1|"),
        ("C[C@H](N)C(=O)O |a:1|", "C[C@H](N)C(=O)O"),
        ("CCO |(0,0,;1,0,;2,1,)|", "CCO"),
        ("NO", "NO"),
        (Chem.MolFromSmiles("CO->[Fe]"), "C[OH]->[Fe]"),
        (ETHANOL, "CCO"),
        ("\ufeff" + ETHANOL.replace("\n", "\r\n") + "$$$$\r\n", "CCO"),
        ("5 µg" + ETHANOL, "CCO"),
        (Chem.MolToV3KMolBlock(Chem.AddHs(Chem.MolFromSmiles("CCO"))), "CCO"),
        (f" {PARACETAMOL}\n", "CC(=O)Nc1ccc(O)cc1"),
        (Chem.AddHs(Chem.MolFromSmiles("C[C@H](N)C(=O)O")), "C[C@H](N)C(=O)O"),
        (Chem.MolFromSmiles("C1=CC=CC=C1N(=O)=O", sanitize=False), "O=[N+]([O-])c1ccccc1"),
        (Chem.MolFromSmiles("F/C=C\\F", sanitize=False), "F/C=C\\F"),
    ],
)
def test_parses_each_notation_to_expected_smiles(parse_to_smiles, source, smiles):
    assert parse_to_smiles(source) == smiles


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "empty"),
        (" \u200b", "empty"),
        ("N/A", "missing value"),
        ("NO DATA", "missing value"),
        ("CC O", "space at position 3"),
        ("CCO\tethanol", "space at position 4"),
        ("CCO |$;;$| ethanol", "space at position 4"),
        ("CCO\nCCN", "line break at position 4"),
        ("CCО", "position 3 is U.041E, CYRILLIC CAPITAL LETTER O"),
        ("CC\u200bO", "ZERO WIDTH SPACE"),
        ("CC\0O", "U.0000"),
        ("CC\ud800", "U.D800"),
        ("c1ccccc1C(=O", "a bracket is left open at position 10"),
        ("CC)C", "closed at position 3 was never opened"),
        ("CC1CC", "ring 1 is left open at position 3"),
        ("C[NH3+", "square bracket is left open at position 2"),
        ("C[Xx]", r'"\[Xx\]" at position 2 is not an atom'),
        ("CCX", '"X" at position 3'),
        ("CC=", "atom is missing after position 3"),
        ("C==C", 'atom is missing before "=" at position 3'),
        ("CCO |what|", "CXSMILES block"),
        ("CN(C)(C)C", r"atom 2 \(N\) has more bonds"),
        ("C" + "(#C)" * 60, "more bonds"),
        ("c1ccnc1", r"\[nH\]"),
        ("Cc", r"atom 2 \(C\) is written as aromatic"),
        ("BSYNRYMUTXBXSQ-UHFFFAOYSA-N", "InChIKey"),
        (ETHANOL.strip(), "counts line is line 3"),
        (ETHANOL[:-30], "truncated"),
        (ETHANOL + "$$$$\n" + ETHANOL, "several structures"),
        (ETHANOL.replace("  2  3  1", "  2  3  5"), "choice of atoms or bonds"),
        (ETHANOL.replace("M  END", "M  ALS   3  2 F N   O   \nM  END"), "choice of atoms"),
        (ETHANOL.replace("  2  3  1", "  2  3  3"), r"atom 3 \(O\) has more bonds"),
        (Chem.MolToMolBlock(Chem.Mol()), "no atoms"),
        (PARACETAMOL.partition("/h")[0], "not a valid InChI"),
        ("InChI=1S/nonsense", "not a valid InChI"),
        (Chem.Mol(), "no atoms"),
        (Chem.MolFromSmiles("c1cccc1", sanitize=False), "aromatic ring"),
        (None, "not NoneType"),
    ],
)
def test_rejects_invalid_structure_with_reason(parse_to_smiles, source, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_to_smiles(source)


def test_explicit_notation_disables_detection(parse_to_smiles):
    with pytest.raises(InvalidInputError, match="not valid SMILES"):
        parse_to_smiles(PARACETAMOL, Limits(), "smiles")
    with pytest.raises(InvalidInputError, match="molfile cannot be read"):
        parse_to_smiles("CCO", Limits(), "molfile")


@pytest.mark.parametrize(
    ("source", "limits", "limit"),
    [
        ("C" * 20_000, Limits(), "max_smiles_length"),
        ("C" * 2_001, Limits(), "max_atoms"),
        ("C1CC1" * 301, Limits(), "max_ring_closures"),
        ("C1CC1.C1CC1", Limits(max_ring_closures=1), "max_ring_closures"),
        (Chem.MolFromSmiles("C" * 20_000, sanitize=False), Limits(), "max_atoms"),
        (ETHANOL, Limits(max_molfile_bytes=100), "max_molfile_bytes"),
        (ETHANOL, Limits(max_atoms=2), "max_atoms"),
        (PARACETAMOL, Limits(max_atoms=5), "max_atoms"),
    ],
    ids=range(8),
)
def test_structure_above_limit_raises_limit_error(parse_to_smiles, source, limits, limit):
    with pytest.raises(LimitError, match=f"{limit} ="):
        parse_to_smiles(source, limits)


def test_input_molecule_is_not_modified(parse_to_smiles):
    molecule = Chem.MolFromSmiles("[H]C1=CC=CC=C1[O-].[Na+]", sanitize=False)
    original_binary = molecule.ToBinary()
    parse_to_smiles(molecule)
    assert molecule.ToBinary() == original_binary


def test_detects_notation_and_strips_invisible_characters():
    texts = [" CCO\n", f"\ufeff{PARACETAMOL} ", ETHANOL]
    assert [detect_notation(text) for text in texts] == ["smiles", "inchi", "molfile"]
    assert [strip_invisible_characters(text) for text in texts] == ["CCO", PARACETAMOL, ETHANOL]


def test_rdkit_prints_nothing_from_any_thread(parse_to_smiles, capfd):
    def assert_rejected(text):
        with pytest.raises(InvalidInputError):
            parse_to_smiles(text)

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(assert_rejected, ["CC(", "c1cccc1", ETHANOL[:-30], "InChI=1S/x"] * 20))
    FingerprintConfig().compute_fingerprint("CS(=O)C.[H+].[Cl-]")
    assert capfd.readouterr() == ("", "")
