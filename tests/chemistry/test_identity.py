import pytest
from rdkit import Chem
from rdkit.Chem.MolStandardize import rdMolStandardize

from congener.chemistry import keto_enol
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.identity import CompoundIdentity, is_identical_compound
from congener.chemistry.standardization import compute_parent
from congener.errors import InvalidInputError, LimitError

IDENTICAL_PAIRS = [
    ("c1ccccc1O", "C1=CC=CC=C1O"),
    ("[CH3:1][CH2:2]O", "OCC"),
    ("[H]OC([H])([H])C", "CCO"),
    ("C[C@H](C)O", "CC(C)O"),
    ("Cl.NCC", "CCN.Cl"),
    ("C[C@H](N)O |&1:1|", "C[C@@H](N)O |&1:1|"),
    ("C[C@H](O)C[C@H](N)F |a:1,&1:4|", "C[C@H](O)C[C@H](N)F |&1:4|"),
    ("C[C@H]1CC[C@@H](O)CC1 |&1:1,4|", "C[C@H]1CC[C@@H](O)CC1"),
    ("C[C@H]1CC[C@H](O)CC1 |o1:1,4|", "C[C@H]1CC[C@H](O)CC1"),
    ("C[C@H](O)[C@@H](C)O |&1:1,3|", "C[C@H](O)[C@@H](C)O"),
    ("C[C@H](Cl)[C@@H](C)Cl |&1:1,3|", "C[C@@H](Cl)[C@H](C)Cl"),
    ("C[C@H]1CC[C@@H](O[C@H](C)F)CC1 |&1:1,4,&2:6|", "C[C@H]1CC[C@@H](O[C@H](C)F)CC1 |&1:6|"),
    ("InChI=1/C3H7NO2/c1-2(4)3(5)6/h2H,4H2,1H3,(H,5,6)/t2-/s3", "C[C@H](N)C(=O)O |&1:1|"),
    ("InChI=1/C3H7NO2/c1-2(4)3(5)6/h2H,4H2,1H3,(H,5,6)/t2-/s2", "C[C@H](N)C(=O)O |o1:1|"),
]
SAME_PARENT_PAIRS = [
    ("CC(=O)Oc1ccccc1C(=O)O", "CC(=O)Oc1ccccc1C(=O)[O-].[Na+]"),
    ("[13CH3]CO", "CCO"),
    ("Oc1ccccn1", "O=c1cccc[nH]1"),
    ("[H]/N=C(\\N)c1ccccc1", "NC(=N)c1ccccc1"),
    ("[2H]C[C@H](O)[C@@H](C)O |&1:2,4|", "C[C@H](O)[C@@H](C)O"),
]
TAUTOMER_PAIRS = [
    ("Cn1c(=O)c2[nH]cnc2n(C)c1=O", "Cn1c(=O)c2nc[nH]c2n(C)c1=O"),
    ("CCCSc1ccc2nc(NC(=O)OC)[nH]c2c1", "CCCSc1ccc2[nH]c(NC(=O)OC)nc2c1"),
    ("NCCc1c[nH]cn1.Cl", "NCCc1cnc[nH]1"),
    ("CNC(N)=N", "CN=C(N)N"),
    ("C/N=C(/N)c1ccccc1", "CN=C(N)c1ccccc1"),
    ("Oc1ccncc1", "O=c1cc[nH]cc1"),
    ("Sc1ccccn1", "S=c1cccc[nH]1"),
    ("*Cc1c[nH]cn1", "*Cc1cnc[nH]1"),
    ("C[C@H](N)c1c[nH]cn1 |&1:1|", "C[C@@H](N)c1cnc[nH]1 |&1:1|"),
    ("N->[Pt](Cl)(Cl)Oc1ccc2[nH]cnc2c1", "N->[Pt](Cl)(Cl)Oc1ccc2nc[nH]c2c1"),
    ("CC(C)=O", "C=C(C)O"),
    ("CC=O", "C=CO"),
    ("CCC=O", "C/C=C/O"),
    ("CC(=O)CC(C)=O", "CC(=O)/C=C(/C)O"),
    ("CC(=O)CC(C)=O", "C=C(O)C=C(C)O"),
    ("CCOC(=O)CC(C)=O", "CCOC(=O)C=C(C)O"),
    ("CC(=O)C=C(O)c1ccccc1", "CC(O)=CC(=O)c1ccccc1"),
    ("O=C1CC(=O)CC(C)(C)C1", "O=C1C=C(O)CC(C)(C)C1"),
    ("CC[C@H](C)C(=O)c1ccccc1", "CCC(C)=C(O)c1ccccc1"),
    ("C/C=C/C=O", "C=C/C=C/O"),
    ("O=C1CC=CC=C1", "Oc1ccccc1"),
    ("O=C1c2ccccc2Cc2ccccc12", "Oc1c2ccccc2cc2ccccc12"),
    ("O=C1CC(=O)CC(=O)C1", "Oc1cc(O)cc(O)c1"),
    ("O=C1CC(=O)NC(=O)N1", "Oc1cc(O)nc(O)n1"),
    ("O=C1Cc2ccccc2N1", "Oc1cc2ccccc2[nH]1"),
    ("CC1=NN(c2ccccc2)C(=O)C1", "Cc1cc(O)n(-c2ccccc2)n1"),
    ("CC1=NN(c2ccccc2)C(=O)C1", "Cc1cc(=O)n(-c2ccccc2)[nH]1"),
    ("Cc1cc(O)n(-c2ccccc2)n1", "Cc1cc(=O)n(-c2ccccc2)[nH]1"),
    ("CC(O)=CC(C)=NC", "CC(=O)C=C(C)NC"),
    ("CC[C@H](C)C(=O)c1ccccc1 |&1:2|", "CCC(C)=C(O)c1ccccc1"),
    ("C[C@H](F)CC(C)=O |&1:1|", "C[C@@H](F)C=C(C)O |&1:1|"),
    ("Cc1c(O)c2ccccc2oc1=O", "Cc1c(O)oc2ccccc2c1=O"),
    ("CC(=O)Cc1c[nH]cn1", "CC(O)=Cc1cnc[nH]1"),
    ("OCC(O)C=O", "OCC(O)=CO"),
    ("OCC(=O)CO", "OCC(O)=CO"),
    ("CC(O)=CCCC(=O)c1ccccc1", "CC(=O)CCC=C(O)c1ccccc1"),
]
STEREOISOMER_PAIRS = [
    ("C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O.Cl"),
    ("C[C@H](N)C(=O)O", "CC(N)C(=O)O"),
    ("C[C@H](N)C(=O)O", "C[C@H](N)C(=O)O |&1:1|"),
    ("C[C@H](N)C(=O)O |o1:1|", "C[C@H](N)C(=O)O |&1:1|"),
    ("C[C@H](O)[C@H](C)O |&1:1,3|", "C[C@H](O)[C@H](C)O"),
    ("C[C@H]1CC[C@@H](O)CC1 |&1:1,4|", "C[C@H]1CC[C@H](O)CC1"),
    ("C[C@H]1CC[C@@H](O)CC1 |&1:1|", "C[C@H]1CC[C@@H](O)CC1"),
    ("C/C=C/C", "C/C=C\\C"),
    ("C/C=C/O", "C/C=C\\O"),
    ("C/C(N)=N/OC", "C/C(N)=N\\OC"),
    ("C[C@H](N)c1c[nH]cn1", "C[C@@H](N)c1cnc[nH]1"),
    ("C[C@H](N)c1c[nH]cn1", "C[C@H](N)c1cnc[nH]1 |&1:1|"),
    ("C[C@H](F)CC(C)=O", "C[C@@H](F)C=C(C)O"),
    ("C[C@H](F)C(C)=O", "C[C@@H](F)C(C)=O"),
    ("C/C=C/CCC(C)=O", "C/C=C\\CC=C(C)O"),
    ("N[Pt@SP1](N)(Cl)Cl", "N[Pt@SP2](N)(Cl)Cl"),
]
DIFFERENT_PAIRS = [
    ("C=CCC", "CC=CC"),
    ("C=CCO", "CCC=O"),
    ("CC(=O)C=CC1C(C)=CCCC1(C)C", "CC(=O)C=CC1=C(C)CCCC1(C)C"),
    ("OCC(O)C(O)C(O)C(O)C=O", "OCC(O)C(O)C(O)C(=O)CO"),
    ("OCC(O)C=O", "OCC(=O)CO"),
    ("O=C1C=CCCC1", "O=C1CC=CCC1"),
    ("Oc1ccc(cc1)C(=O)C(C)O", "Oc1ccc(cc1)C(O)C(C)=O"),
    ("CC(=O)CCC(O)c1ccccc1", "CC(O)CCC(=O)c1ccccc1"),
    ("CC=NC", "C=CNC"),
    ("CCCCCC(=O)CCCCCCCC", "CCCCCCC(=O)CCCCCCC"),
    ("C1CCC2CCCCC2C1", "C1CCCC1C1CCCC1"),
    ("c1ccccc1", "C1CCCCC1"),
    ("Cc1cn(C)cn1", "Cc1cncn1C"),
    ("*CC(*)C |Sg:n:1,2,4::ht|", "*CC(*)C"),
    ("[Na+].[Cl-]", "[K+].[Cl-]"),
]
CASES = [
    *[(*pair, "identical") for pair in IDENTICAL_PAIRS],
    *[(*pair, "same parent") for pair in SAME_PARENT_PAIRS],
    *[(*pair, "tautomer") for pair in TAUTOMER_PAIRS],
    *[(*pair, "stereoisomer") for pair in STEREOISOMER_PAIRS],
    *[(*pair, None) for pair in DIFFERENT_PAIRS],
]
DUPLICATE_MATCHES = ("identical", "same parent", "tautomer")


def classify(first, second):
    return CompoundIdentity(first).classify(CompoundIdentity(second))


@pytest.mark.parametrize(("first", "second", "expected"), CASES)
def test_classify_is_symmetric_and_related_structures_share_hash(first, second, expected):
    assert (classify(first, second), classify(second, first)) == (expected, expected)
    assert is_identical_compound(first, second) == (expected == "identical")
    if expected:
        assert CompoundIdentity(first).skeleton_hash == CompoundIdentity(second).skeleton_hash


def test_drug_matches_its_inchi_and_randomized_smiles(drug_smiles):
    for smiles in drug_smiles[::20]:
        molecule = Chem.MolFromSmiles(smiles)
        randomized_smiles = Chem.MolToRandomSmilesVect(molecule, 1, randomSeed=1)[0]
        assert classify(smiles, randomized_smiles) == "identical"
        assert classify(smiles, Chem.MolToInchi(molecule)) in DUPLICATE_MATCHES


def test_enumerated_tautomers_with_equal_inchi_match(drug_smiles):
    enumerator = rdMolStandardize.TautomerEnumerator()
    enumerator.SetMaxTautomers(10)
    matches = []
    for smiles in drug_smiles[::60]:
        molecule = Chem.MolFromSmiles(smiles)
        matches += [
            classify(smiles, Chem.MolToSmiles(tautomer))
            for tautomer in enumerator.Enumerate(molecule)
            if Chem.MolToInchi(tautomer) == Chem.MolToInchi(molecule)
        ]
    assert set(matches) == set(DUPLICATE_MATCHES)


def test_unrelated_carbonyl_groups_are_not_enumerated(monkeypatch):
    monkeypatch.setattr(keto_enol, "MAX_GENERATED_ATOMS", 1_000)
    polyketone = "c1ccccc1" + "C(=O)C" * 40
    assert classify(polyketone + "CCC=O", polyketone + "CC=CO") == "tautomer"
    assert classify(polyketone + "CCC=O", polyketone + "C=CCO") is None


def test_enumeration_limit_raises_instead_of_reporting_different_compound(monkeypatch):
    monkeypatch.setattr(keto_enol, "MAX_GENERATED_ATOMS", 1_000)
    with pytest.raises(LimitError, match="too many enol groups"):
        classify("F" + "C(O)=CC" * 12 + "CCC=O", "F" + "C(=O)CC" * 12 + "C=CCO")


def test_tautomers_beyond_inchi_atom_limit_match():
    chain = "COC" * 350
    assert classify(chain + "c1c[nH]cn1", chain + "c1cnc[nH]1") == "tautomer"


def test_identity_compares_parents_without_standardization():
    query = FingerprintConfig(standardize="none").compute_fingerprint("Cl.NCC")
    query.release_molecules()
    match = query.identity.classify(CompoundIdentity("CCN"))
    assert (query.searched_smiles, match) == ("CCN.Cl", "same parent")


def test_invalid_structure_raises_on_first_use():
    identity = CompoundIdentity("c1ccccc")
    with pytest.raises(InvalidInputError, match="not valid SMILES"):
        identity.classify(CompoundIdentity("CCO"))


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("JZLOKWGVGHYBKD-UHFFFAOYSA-M", "identical"),
        ("BSYNRYMUTXBXSQ-UHFFFAOYSA-N", "same parent"),
        ("BSYNRYMUTXBXSQ-UHFFFAOYSA-M", "same parent"),
        ("BSYNRYMUTXBXSQ", "stereoisomer"),
        ("JZLOKWGVGHYBKD", "stereoisomer"),
        ("LFQSCWFLJHTTHZ-UHFFFAOYSA-N", None),
    ],
)
def test_classify_inchikey_uses_loaded_structure_and_parent(key, expected):
    assert CompoundIdentity("CC(=O)Oc1ccccc1C(=O)[O-].[Na+]").classify_inchikey(key) == expected


def test_inchikey_is_absent_for_wildcard_and_ignores_dative_bonds():
    assert CompoundIdentity("*CCO").inchikey is None
    disconnected_key = Chem.MolToInchiKey(Chem.MolFromSmiles("N.N.Cl[Pt]Cl"))
    assert CompoundIdentity("[NH3]->[Pt](<-[NH3])(Cl)Cl").inchikey == disconnected_key


@pytest.mark.parametrize(
    "smiles",
    ["CS(=O)C", "CS(C)(=O)=O", "O=S1CCC1", "CS(=O)=O", "OC(C)=N", "Oc1ccccn1", "NC(=O)O"],
)
def test_parent_shortcut_agrees_with_standardization_for_every_spelling(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    expected = Chem.MolToSmiles(compute_parent(molecule))
    spellings = set(Chem.MolToRandomSmilesVect(molecule, 60, randomSeed=1))
    assert {CompoundIdentity(spelling).parent_smiles for spelling in spellings} == {expected}


@pytest.mark.parametrize(
    ("group", "expected"),
    [("", "identical"), (" |&1:1|", "stereoisomer"), (" |o1:1|", "stereoisomer")],
)
def test_inchikey_of_one_enantiomer_is_not_identical_to_a_mixture(group, expected):
    identity = CompoundIdentity(f"C[C@H](N)C(=O)O{group}")
    assert identity.classify_inchikey("QNAYBMKLOCPYGJ-REOHCLBHSA-N") == expected
