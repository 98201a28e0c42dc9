import csv
import pickle
import random
from functools import cache
from pathlib import Path

import pytest
from rdkit import Chem, RDConfig

from congener.chemistry.loaded_form import compute_loaded_form
from congener.chemistry.pattern_parsing import parse_pattern
from congener.chemistry.standardization import compute_parent
from congener.errors import InvalidInputError, LimitError
from congener.limits import Limits

L_ALANINE, D_ALANINE = "C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O"
E_STYRENE, Z_STYRENE = "C/C=C/c1ccccc1", r"C/C=C\c1ccccc1"
SACCHARIN = "O=C1NS(=O)(=O)c2ccccc12"
DIFFICULT_COMPOUNDS = [
    "CN1CC[C@]23c4c5ccc(O)c4O[C@H]2C(=O)CC[C@@]3(O)[C@H]1C5",
    "OC[C@H]1NC[C@H](O)[C@@H](O)[C@H]1O",
    "C[C@H]1CC[C@@H](O)CC1",
    r"C/C=C\C=C/C1=C(/C=C/C)CCC1",
    "C[S@@](=O)c1ccccc1",
    "[2H][C@H](C)c1ccccc1",
    "C[n+]1cccn1C.[I-]",
    "C/N=c1/sccn1C",
    "N->[Pt](Cl)(Cl)<-N",
    "O=C1NS(=O)(=O)c2cc(-c3cccs3)c(-c3nccs3)c(-c3ccsc3)c12",
]


@cache
def load_compound(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    parent = compute_parent(molecule)
    return parent, compute_loaded_form(molecule, parent)


def filter_compounds(text, compounds):
    pattern = parse_pattern(text)
    return [smiles for smiles in compounds if pattern.matches(*load_compound(smiles))]


def assert_matches(text, matching, other):
    assert filter_compounds(text, matching.split() + other.split()) == matching.split()


def write_molfile(smiles):
    return Chem.MolToMolBlock(Chem.MolFromSmiles(smiles, sanitize=False), kekulize=False)


@pytest.mark.parametrize(
    ("text", "matching", "other"),
    [
        ("c1cnc[nH]1", "Cn1ccnc1 Cc1cnc[nH]1", "CN1CCN=C1"),
        ("C1=CN=CN1", "Cn1ccnc1 Cc1cnc[nH]1", "CN1CCN=C1"),
        ("C1=CN=C[NH]1", "Cn1ccnc1", "CN1CCN=C1"),
        ("[nH]", "Cc1cnc[nH]1", "Cn1ccnc1"),
        ("[#6]c1ccc[nH]1", "Cc1ccc[nH]1", "Cc1cccn1C"),
        ("smarts:c1cnc[nH]1", "Cc1cnc[nH]1", "Cn1ccnc1"),
        ("C(=O)[OH]", "CCC(=O)O", "CCC(=O)OC"),
        ("O=C1NSc2ccccc12", f"{SACCHARIN} O=c1[nH]sc2ccccc12", "O=C1NCc2ccccc12"),
        ("O=C1NSC2=CC=CC=C12", f"{SACCHARIN} O=c1[nH]sc2ccccc12", "O=C1NCc2ccccc12"),
        ("[O,S]1C=CC=C1", "Cc1ccco1 Cc1cccs1 O=S1(=O)C=CC=C1", "Cc1ccc[nH]1 CC1CCCO1"),
        ("[C,N]1=CC=CC=C1", "Cc1ccccc1 Cc1ccccn1", "C1=CC=CCC1"),
        ("[#6]1=[#6][#6]=[#6][#6]=[#6]1", "Cc1ccccc1", "Cc1ccncc1"),
        ("[Cl,Br]C1=CC=CC=C1", "Brc1ccccc1", "Fc1ccccc1"),
        ("C1=CC=[N+]C=C1", "C[n+]1ccccc1", "Cc1ccccn1"),
        ("c1ccc2C=CC=Cc2c1", "c1ccc2ccccc2c1", "c1ccc2CCCCc2c1"),
        ("O=c1ccc(=O)cc1", "O=C1C=CC(=O)C=C1", "Oc1ccc(O)cc1"),
        ("smarts:C1=CC=CC=C1", "", "Cc1ccccc1"),
        (" CN\n", "CCN", "Nc1ccccc1"),
    ],
)
def test_aromatic_and_kekule_spellings(text, matching, other):
    assert_matches(text, matching, other)


@pytest.mark.parametrize(
    ("text", "matching", "other"),
    [
        ("[H][C@@](C)(N)C(=O)O", L_ALANINE, f"{D_ALANINE} CC(N)C(=O)O"),
        ("C[C@]([H])(N)C(=O)O", L_ALANINE, D_ALANINE),
        ("[#1][#6@@]([#6])([#7])C(=O)O", L_ALANINE, D_ALANINE),
        ("[$([C@@]([H])(C)(N)C(=O)O)]", L_ALANINE, D_ALANINE),
        ("[H]O[$(C[C@H](C)N)]", L_ALANINE, D_ALANINE),
        ("[H]/C(C)=C(/[H])c1ccccc1", E_STYRENE, Z_STYRENE),
        ("[H]OC", "CCCO", "CCOC"),
        ("[H]N1C=CC=C1", "Cc1ccc[nH]1", "Cn1cccc1"),
        ("cC(=O)[#1,#6]", "O=Cc1ccccc1 CC(=O)c1ccccc1", "OC(=O)c1ccccc1"),
        ("cC(=O)[H,C]", "O=Cc1ccccc1 CC(=O)c1ccccc1", "OC(=O)c1ccccc1"),
        ("c[$(C(=O)[#1,N])]", "O=Cc1ccccc1 NC(=O)c1ccccc1", "CC(=O)c1ccccc1"),
        ("cN([#1,C])[#1,C]", "Nc1ccccc1 CNc1ccccc1 CN(C)c1ccccc1", "ONc1ccccc1"),
        ("[#1,F][C@@](C)(N)C(=O)O", f"{L_ALANINE} F[C@@](C)(N)C(=O)O", D_ALANINE),
        ("smarts:cC(=O)[#1,#6]", "CC(=O)c1ccccc1", "O=Cc1ccccc1"),
        ("C[C@H](C)CO", "CC(C)CO", "CCCCO"),
    ],
)
def test_explicit_hydrogens_and_stereochemistry(text, matching, other):
    assert_matches(text, matching, other)


@pytest.mark.parametrize(
    ("text", "matching", "other"),
    [
        ("C(=O)[O-]", "CCC(=O)O CCC(=O)[O-].[Na+] C[N+](C)(C)CC(=O)[O-]", "CCC(=O)OC"),
        ("[CX3](=O)[OX1-]", "CCC(=O)O", "CCC(=O)OC"),
        ("C[NH3+]", "CCCN CCC[NH3+].[Cl-]", "CCN(C)C C[N+](C)(C)C"),
        ("C[N+]([H])([H])[H]", "CCCN", "CCNC"),
        ("c1cc[nH+]cc1", "Cc1ccccn1", "C[n+]1ccccc1"),
        ("c1nnn[n-]1", "Cc1nn[nH]n1 Cc1nnn[nH]1", "Cc1nnc[nH]1"),
        ("[N+]", "C[N+](C)(C)C", "CCN(C)C"),
        ("[O-]", "C[N+](=O)[O-]", "CCC(=O)O"),
        ("[N+][O-]", "C[N+](C)(C)[O-]", "C[N+](C)(C)O"),
        ("smarts:C(=O)[O-]", "C[N+](C)(C)CC(=O)[O-]", "CCC(=O)[O-].[Na+]"),
        ("N(=O)=O", "[O-][N+](=O)c1ccccc1", "O=Nc1ccccc1"),
        ("c[NX3](=O)=O", "[O-][N+](=O)c1ccccc1", "C[N+](=O)[O-]"),
        ("N=N#N", "CN=[N+]=[N-]", "CN=NC"),
        ("CS(=O)C", "CCS(=O)CC CC[S+]([O-])CC", "CCSCC"),
        ("S=O", "CCS(=O)(=O)C", "CSOC"),
    ],
)
def test_charge_states(text, matching, other):
    assert_matches(text, matching, other)


@pytest.mark.parametrize(
    ("text", "matching", "other"),
    [
        ("Oc1ccccn1", "Cc1cccc(O)n1", "Cc1ccc(O)cn1"),
        ("O=C1NC=CC=C1", "Cc1cccc(O)n1", "COc1ccccn1"),
        ("[18F]", "[18F]CCc1ccccc1", "FCCc1ccccc1"),
        ("smarts:[18F]", "", "[18F]CCc1ccccc1"),
        ("[Cl]", "ClCCCN", "CCC[NH3+].[Cl-]"),
    ],
)
def test_loaded_form_matches(text, matching, other):
    assert_matches(text, matching, other)


def test_stereo_group_matches_either_enantiomer():
    single = ["C[C@H](N)c1ccccc1", "C[C@@H](N)c1ccccc1"]
    racemates = [f"{smiles} |&1:1|" for smiles in single]
    unknown = [f"{smiles} |o1:1|" for smiles in single]
    compounds = single + racemates + unknown
    assert filter_compounds(single[0], compounds) == [single[0], *racemates, *unknown]
    assert filter_compounds(racemates[0], compounds) == racemates
    assert filter_compounds(write_molfile(racemates[0]), compounds) == racemates


@pytest.mark.parametrize(
    ("smarts", "matching", "other"),
    [
        ("[#8,#16]1-C=C-C=C-1", "Cc1ccco1 Cc1cccs1", "Cc1ccc[nH]1 CC1CCCO1"),
        ("C1=C-C=C-C~C-1", "Cc1ccccc1 C1=CC=CCC1", "C1CCC=CC1"),
        ("c1:c:c:n:c:1", "Cn1cccc1 Cc1ccc[nH]1", "C1CCNC1"),
        ("C~N", "CCC#N CCCN Nc1ccccc1", "CCCO"),
        ("C-@N", "C1CCNC1", "NC1CCCC1"),
        ("C-!@N", "NC1CCCC1", "C1CCNC1"),
        ("C-,:N", "CCCN Cc1ccccn1", "CCC#N"),
        ("C-,=O", "CCCO CCC=O", "Cc1ccco1"),
        ("c1ccccc1-C(=O)-[#1,#6]", "O=Cc1ccccc1 CC(=O)c1ccccc1", "OC(=O)c1ccccc1"),
        ("[#1]-N(-C)-C", "CCNC", "CCN(C)C"),
    ],
)
@pytest.mark.parametrize("is_v3000", [False, True])
def test_molfile_query_features(smarts, matching, other, is_v3000):
    molfile = Chem.MolToMolBlock(Chem.MolFromSmarts(smarts), kekulize=False, forceV3000=is_v3000)
    assert_matches(molfile, matching, other)


@pytest.mark.parametrize(
    ("smiles", "symbol", "matching", "other"),
    [
        ("CC(=O)F", "A", "CCC(C)=O CCC(N)=O", "CCC=O"),
        ("CC(=O)F", "Q", "CCC(N)=O", "CCC=O CCC(C)=O"),
        ("CC(=O)F", "QH", "CCC=O CCC(N)=O", "CCC(C)=O"),
        ("CC(=O)F", "Ph", "CC(=O)c1ccccc1", "CCC(C)=O"),
        ("C[C@](F)(N)C(=O)O", "X", "C[C@](Cl)(N)C(=O)O", "C[C@@](Cl)(N)C(=O)O"),
        ("F/C=C/C", "X", "Cl/C=C/C", r"Cl/C=C\C"),
        ("FCC[NH3+]", "X", "ClCCN ClCC[N+](C)(C)C", "ClCCNC"),
    ],
)
def test_molfile_atom_labels(smiles, symbol, matching, other):
    molfile = Chem.MolToMolBlock(Chem.MolFromSmiles(smiles)).replace(" F  ", f" {symbol:3}")
    assert_matches(molfile, matching, other)


def select_connected_atoms(molecule, generator):
    atoms = {generator.randrange(molecule.GetNumAtoms())}
    for _ in range(generator.randint(1, 30)):
        neighbors = molecule.GetAtomWithIdx(generator.choice(sorted(atoms))).GetNeighbors()
        atoms.update(neighbor.GetIdx() for neighbor in neighbors[:3])
    return sorted(atoms)


def test_compound_is_found_by_each_spelling_and_part(nci_smiles):
    generator = random.Random(0)
    for smiles in [*DIFFICULT_COMPOUNDS, *nci_smiles[::6]]:
        parent, loaded_form = load_compound(smiles)
        molecule = loaded_form or parent
        kekulized = Chem.Mol(molecule)
        Chem.Kekulize(kekulized, clearAromaticFlags=True)
        texts = [
            Chem.MolToMolBlock(molecule),
            Chem.MolToMolBlock(Chem.AddHs(molecule)),
            Chem.MolFragmentToSmiles(molecule, select_connected_atoms(molecule, generator)),
        ]
        for spelling in (molecule, kekulized, Chem.AddHs(kekulized)):
            texts += Chem.MolToRandomSmilesVect(spelling, 2, randomSeed=1)
        for text in texts:
            assert parse_pattern(text).matches(parent, loaded_form), (smiles, text)


@pytest.mark.parametrize("smiles", [DIFFICULT_COMPOUNDS[index] for index in (0, 1, 4, 5)])
def test_rewritten_stereocenters_do_not_match_the_enantiomer(smiles):
    enantiomer = smiles.replace("@", "@@").replace("@@@@", "@")
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    texts = [Chem.MolToMolBlock(molecule), *Chem.MolToRandomSmilesVect(molecule, 8, randomSeed=1)]
    for text in texts:
        assert filter_compounds(text, [smiles, enantiomer]) == [smiles], text


@pytest.mark.parametrize(
    "spellings",
    [
        "c1cnc[nH]1 C1=CN=CN1 [nH]1cncc1",
        "c1ccc2[nH]ccc2c1 C1=CC=C2C(=C1)C=CN2 c1ccc2NC=Cc2c1",
        "c1ccccc1-c1ccccc1 c1ccccc1c1ccccc1 C1=CC=CC=C1C1=CC=CC=C1",
        "O=c1cccc[nH]1 O=C1NC=CC=C1",
    ],
)
def test_spellings_have_equal_matches(spellings, nci_smiles):
    compounds = [*nci_smiles, "Cn1ccccc1=O", "c1ccc2c(c1)ccc1ccccc12"]
    expected, *results = (filter_compounds(text, compounds) for text in spellings.split())
    assert expected
    assert all(result == expected for result in results)


def test_smarts_filters_keep_rdkit_meaning(nci_smiles):
    lines = Path(RDConfig.RDDataDir, "Pains", "wehi_pains.csv").read_text().splitlines()
    texts = [row[0] for row in csv.reader(lines[:40])]
    texts += [
        "[!#6;!#1]~[!#6]",
        "[$(C=O)]N",
        "[CH2][CH3]",
        "[r5]@[r6]",
        "C!@C",
        "[C,N]=[O,S]",
        "[+]",
        "C.N",
        "cc",
    ]
    parents = [load_compound(smiles)[0] for smiles in nci_smiles]
    for text in texts:
        pattern, query = parse_pattern(text), Chem.MolFromSmarts(text, mergeHs=True)
        expected = [parent.HasSubstructMatch(query) for parent in parents]
        assert list(map(pattern.matches, parents)) == expected, text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("c1ccc2[nH]ccc2c1", ("c1ccc2nccc2c1",)),
        ("C1=CN=CN1", ("c1cncn1", "C1=CN=CN1")),
        ("[CX3]=[OX1]", ("[CX3]=[OX1]",)),
        ("smarts:[H]N1C=CC=C1", ("[H]N1C=CC=C1",)),
    ],
)
def test_pattern_reports_searched_smarts(text, expected):
    pattern = parse_pattern(text)
    assert pattern.smarts == expected
    assert pattern.matches_loaded_form != text.startswith("smarts:")
    assert parse_pattern(text) is pattern
    assert pickle.loads(pickle.dumps(pattern)) == pattern


def test_find_matching_atoms_returns_all_matches():
    molecule = Chem.MolFromSmiles("[Na+].[O-]C(=O)CCC(=O)OC")
    assert parse_pattern("C=O").find_matching_atoms(molecule) == [2, 3, 6, 7]
    assert parse_pattern("N").find_matching_atoms(molecule) == []


@pytest.mark.parametrize(
    ("text", "smiles", "expected"),
    [
        ("O=c[nH]", "Cl.Cc1cccc(O)n1", [6, 7, 8]),
        ("[NH2]", "[Cl-].[13CH3]CC[NH3+]", [4]),
        ("[S+][O-]", "CCS(=O)C", [2, 3]),
        ("[S+][O-]", "CC[S+]([O-])C", [2, 3]),
        ("c[OH]", "[O-]c1ccccc1[N+](=O)[O-].[Na+]", [0, 1]),
    ],
)
def test_find_matching_atoms_maps_parent_matches(text, smiles, expected):
    molecule = Chem.MolFromSmiles(smiles)
    assert parse_pattern(text).find_matching_atoms(molecule, compute_parent(molecule)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("smarts:", "empty"),
        ("CC O", "space at position 3"),
        ("c1ccccc", "unclosed ring 1 at position 2"),
        ("smarts:c1ccccc", "unclosed ring 1 at position 9"),
        ("C1C1", "ring 1 at position 4 repeats a bond"),
        ("CC(C", "unclosed parenthesis at position 3"),
        ("CC)C", "closing parenthesis at position 3"),
        ("C[N", "unclosed square bracket at position 2"),
        ("C[C;;]", r'invalid atom "\[C;;\]" at position 2'),
        ("[$(C[Qq])]", "invalid atom .* at position 5"),
        ("C=,C", 'invalid bond "=," at position 2'),
        ("C[#200]", "atomic number at position 3"),
        ("CXC", '"X" at position 2'),
        ("=C", 'missing before "=" at position 1'),
        ("CC=", "missing after position 3"),
        ("CC |$x|", "CXSMILES block at position 4"),
        ("*" + "(=*)" * 200, "more bonds"),
        ("PAINS", "`exclude_alerts`"),
        ("Brenk", "`exclude_alerts`"),
        ("pains, nih", "`exclude_alerts`"),
        ("\n\n\n  1  0  0  0  0  0  0  0  0  0999 V2000\n", "molfile"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_pattern_error_names_cause_and_position(text, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_pattern(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[$(" * 50 + "C" + ")]" * 50, "nests"),
        ("C" * 20_000, "max_smiles_length"),
        ("C" * 101, "max_atoms"),
        ("C([#1,F])" * 9, "256 alternatives"),
        ("[$(" * 6 + "C" + ("C([#1,F])" * 4 + ")]") * 6, "expand to more than"),
    ],
    ids=range(5),
)
def test_oversized_pattern_is_rejected(text, message):
    with pytest.raises(LimitError, match=message):
        parse_pattern(text, Limits(max_atoms=100))
