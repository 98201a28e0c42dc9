from itertools import permutations

import pytest
from rdkit import Chem

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.molfile_writer import write_molfile
from congener.chemistry.molfiles import has_aliases_or_parities
from congener.errors import InvalidInputError, LimitError
from congener.limits import Limits


def build_v2000(symbols, bonds, properties="", parities=None, step=1.3):
    """Atoms zigzag by `step` in x; 0 means no coordinates. A bond is (begin, end, order, wedge)."""
    lines = ["", "", "", f"{len(symbols):3}{len(bonds):3}  0  0  1  0  0  0  0  0999 V2000"]
    for index, symbol in enumerate(symbols):
        x, y, parity = index * step, index % 2 * abs(step) / 2, (parities or {}).get(index + 1, 0)
        lines.append(f"{x:10.4f}{y:10.4f}    0.0000 {symbol:<3} 0  0{parity:3}  0  0  0")
    lines += ["".join(f"{number:3}" for number in (*bond, 1, 0)[:4]) for bond in bonds]
    return "\n".join(lines) + f"\n{properties}M  END\n"


def build_v3000(atoms, bonds, extra_blocks="", sgroup_count=0):
    lines = ["BEGIN CTAB", f"COUNTS {len(atoms)} {len(bonds)} {sgroup_count} 0 0", "BEGIN ATOM"]
    lines += [f"{number} {atom}" for number, atom in enumerate(atoms, 1)]
    lines += ["END ATOM", "BEGIN BOND"]
    lines += [f"{number} 1 {begin} {end}" for number, (begin, end) in enumerate(bonds, 1)]
    lines += ["END BOND", *extra_blocks.splitlines(), "END CTAB"]
    body = "".join(f"M  V30 {line}\n" for line in lines)
    return f"\n\n\n  0  0  0  0  0  0  0  0  0  0999 V3000\n{body}M  END\n"


def build_ethyl_compound(symbol="C", properties="", step=1.3):
    return build_v2000(["C", "C", symbol], [(1, 2), (2, 3)], properties, step=step)


def read_canonical_smiles(structure):
    return FingerprintConfig(standardize="none").compute_fingerprint(structure).searched_smiles


def assert_reads_as(structure, expected_smiles):
    actual, expected = (
        FingerprintConfig(standardize="none").compute_fingerprint(s)
        for s in (structure, expected_smiles)
    )
    assert (actual.searched_smiles, actual.counts) == (expected.searched_smiles, expected.counts)


SUPERATOM = "M  STY  1   1 SUP\nM  SAL   1  1   3\nM  SBL   1  1   2\nM  SMT   1 {}\n"
V3000_SUPERATOM = "BEGIN SGROUP\n1 SUP 0 ATOMS=(1 3) XBONDS=(1 2) LABEL={}\nEND SGROUP"
LABEL_NOTATIONS = {
    "alias": lambda label: build_ethyl_compound("C", f"A    3\n{label}\n"),
    "alias with CRLF": lambda label: LABEL_NOTATIONS["alias"](label).replace("\n", "\r\n"),
    "alias on R": lambda label: build_ethyl_compound("R", f"A    3\n{label}\n"),
    "alias on *": lambda label: build_ethyl_compound("*", f"A    3\n{label}\n"),
    "group": lambda label: build_ethyl_compound("C", f"G    3  2\n{label}\n"),
    "superatom": lambda label: build_ethyl_compound("C", SUPERATOM.format(label)),
    "symbol": build_ethyl_compound,
    "V3000 symbol": lambda label: build_v3000(
        ["C 0 0 0 0", "C 1 1 0 0", f"{label} 2 0 0 0"], [(1, 2), (2, 3)]
    ),
    "V3000 superatom": lambda label: build_v3000(
        ["C 0 0 0 0", "C 1 1 0 0", "C 2 0 0 0"], [(1, 2), (2, 3)], V3000_SUPERATOM.format(label), 1
    ),
    "RDKit molecule": lambda label: Chem.MolFromMolBlock(LABEL_NOTATIONS["alias"](label)),
}


@pytest.mark.parametrize("notation", LABEL_NOTATIONS)
def test_label_is_expanded_or_rejected_by_name_in_every_notation(notation):
    build_molfile = LABEL_NOTATIONS[notation]
    assert_reads_as(build_molfile("Boc"), "CCC(=O)OC(C)(C)C")
    assert_reads_as(build_molfile("CF3"), "CCC(F)(F)F")
    assert_reads_as(build_molfile("CN"), "CCC#N")
    assert_reads_as(build_molfile("OH"), "CCO")
    assert_reads_as(build_molfile("Ac"), "CCC(C)=O")
    with pytest.raises(InvalidInputError, match='atom 3 has the label "Xyz"'):
        read_canonical_smiles(build_molfile("Xyz"))


@pytest.mark.parametrize("step", [1.3, -1.3], ids=["right", "left"])
@pytest.mark.parametrize(
    ("labels", "group"),
    [
        ("Me CH3 H3C C C3 3", "C"),
        ("iBu i-Bu iso-Bu", "CC(C)C"),
        ("t-Bu tert-Bu C(CH3)3 Me3C", "C(C)(C)C"),
        ("CF\\s3 F3C CF₃ CF<sub>3</sub>", "C(F)(F)F"),
        ("OMe MeO OCH3 H3CO CH3O", "OC"),
        ("CO2Me COOMe MeO2C MeOOC COOCH3", "C(=O)OC"),
        ("NHBoc BocHN BocNH", "NC(=O)OC(C)(C)C"),
        ("OTs TsO", "OS(=O)(=O)c1ccc(C)cc1"),
        ("OTBS TBDMSO", "O[Si](C)(C)C(C)(C)C"),
        ("SO2NH2 H2NO2S", "S(N)(=O)=O"),
        ("NMe2 Me2N N(CH3)2", "N(C)C"),
        ("B(OH)2 (HO)2B", "B(O)O"),
        ("PO(OEt)2", "P(=O)(OCC)OCC"),
        ("NO2 O2N", "[N+](=O)[O-]"),
        ("CH2Ph Bn", "Cc1ccccc1"),
        ("C4H9 n-Bu", "CCCC"),
        ("CN", "C#N"),
        ("N3", "N=[N+]=[N-]"),
        ("NH3+", "[NH3+]"),
        ("Br", "Br"),
        ("D", "[2H]"),
        ("H", ""),
    ],
)
def test_alias_spellings_expand_to_their_group(labels, group, step):
    for label in labels.split():
        assert_reads_as(build_ethyl_compound("C", f"A    3\n{label}\n", step), "CC" + group)


@pytest.mark.parametrize(
    ("label", "step", "expected"),
    [
        ("NC", 1.3, "CC[N+]#[C-]"),
        ("NC", -1.3, "CCC#N"),
        ("SCN", 1.3, "CCSC#N"),
        ("SCN", -1.3, "CCN=C=S"),
    ],
)
def test_reversible_alias_is_read_away_from_its_bond(label, step, expected):
    assert_reads_as(build_ethyl_compound("C", f"A    3\n{label}\n", step), expected)


@pytest.mark.parametrize("label", ["R1", "Ar", "H3COCO", "NH", "Boc" * 50, "é"])
def test_generic_or_ambiguous_alias_on_carbon_is_rejected(label):
    with pytest.raises(InvalidInputError, match=f'label "{label[:9]}'):
        read_canonical_smiles(build_ethyl_compound("C", f"A    3\n{label}\n"))


def test_alias_must_fit_the_bonds_of_its_atom():
    assert_reads_as(build_ethyl_compound("C", "A    2\nNBoc\n"), "CN(C)C(=O)OC(C)(C)C")
    assert_reads_as(build_ethyl_compound("C", "A    2\nSO2\n"), "CS(C)(=O)=O")
    assert_reads_as(build_v2000("CNC", [(1, 2)], "A    3\nHCl\n"), "CN.Cl")
    with pytest.raises(InvalidInputError, match=r'"Ph".*valence 2'):
        read_canonical_smiles(build_ethyl_compound("C", "A    2\nPh\n"))


def test_r_groups_elements_and_expanded_superatoms_are_unchanged():
    assert_reads_as(build_ethyl_compound("R", "A    3\nR\n"), "CC*")
    assert_reads_as(build_v2000(["Pr", *["Cl"] * 3], [(1, 2), (1, 3), (1, 4)]), "Cl[Pr](Cl)Cl")
    expanded = "M  STY  1   1 SUP\nM  SAL   1  2   2   3\nM  SBL   1  1   1\nM  SMT   1 Xyz\n"
    assert_reads_as(build_ethyl_compound("O", expanded), "CCO")


@pytest.mark.parametrize("smiles", ["N[C@H](C)[13CH3]", "N[C@@H](C)[13CH3]", "F/C=C(/C)[13CH3]"])
def test_alias_keeps_the_stereochemistry_that_it_creates(smiles):
    molfile = write_molfile(smiles)
    atom_number = Chem.MolFromSmiles(smiles).GetNumAtoms()
    aliased = molfile.partition("M  ISO")[0] + f"A  {atom_number:3}\nCF3\nM  END\n"
    assert_reads_as(aliased, smiles.replace("[13CH3]", "C(F)(F)F"))


def test_expanded_atoms_count_towards_max_atoms():
    with pytest.raises(LimitError, match="max_atoms"):
        FingerprintConfig().compute_fingerprint(
            build_ethyl_compound("C", "A    3\nFmoc\n"), Limits(max_atoms=10)
        )


@pytest.mark.parametrize(("parity", "expected"), [(1, "C[C@@H](N)O"), (2, "C[C@H](N)O")])
def test_parity_gives_stereochemistry_without_coordinates(parity, expected):
    bonds = [(1, 2), (1, 3), (1, 4), (1, 5)]
    molfiles = [
        *(build_v2000("CCNOH", order, "", {1: parity}, 0) for order in permutations(bonds)),
        build_v2000("CHCNO", bonds, "", {1: parity}, 0),
        build_v2000("CCHNO", bonds, "", {1: parity}, 0),
        build_v2000("CCNO", bonds[:3], "", {1: parity}, 0),
        build_v3000([f"C 0 0 0 0 CFG={parity}", *(f"{s} 0 0 0 0" for s in "CNO")], bonds[:3]),
    ]
    for molfile in molfiles:
        assert has_aliases_or_parities(molfile)
        assert_reads_as(molfile, expected)
    assert_reads_as(Chem.MolFromMolBlock(molfiles[0]), expected)


@pytest.mark.parametrize(
    ("symbols", "parity", "step", "expected"),
    [("CCNO", 1, 1.3, "CC(N)O"), ("CCNO", 3, 0, "CC(N)O"), ("CCCO", 1, 0, "CC(C)O")],
    ids=["with coordinates", "unknown parity", "not a stereocenter"],
)
def test_parity_is_ignored(symbols, parity, step, expected):
    assert_reads_as(build_v2000(symbols, [(1, 2), (1, 3), (1, 4)], "", {1: parity}, step), expected)


def test_has_aliases_or_parities_matches_only_labeled_molfiles():
    assert not has_aliases_or_parities(write_molfile("C[C@H](N)/C=C/Cl"))
    assert not has_aliases_or_parities(write_molfile("C[C@H](N)O |o1:1|"))
    for notation in ("alias", "group", "superatom", "symbol", "V3000 symbol", "V3000 superatom"):
        assert has_aliases_or_parities(LABEL_NOTATIONS[notation]("Ac"))
