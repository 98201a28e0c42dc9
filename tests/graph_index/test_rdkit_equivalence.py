"""The kernels against RDKit, on generated patterns and on the filter sets that RDKit ships."""

import csv
import gzip
import random
from pathlib import Path

import numpy as np
import pytest
from rdkit import Chem, RDConfig

from congener.chemistry.query_graphs import compile_query

BUILT_IN_SMILES = [
    *("C", "O", "[H][H]", "[H+]", "[Na+].[Cl-]", "CC(=O)[O-].[K+].O", "[CH3]", "C[O]", "[13CH4]"),
    *("[2H]C([2H])O", "[18F]c1ccccc1", "*c1ccccc1", "[1*]C(=O)[2*]", "[CH3:7][OH:300]"),
    *("C12C3C4C1C5C2C3C45", "C1C2CC3CC1CC(C2)C3", "C1CC2CCC1CC2", "C1CC12CC2", "C1CCCCCCCCCCCCC1"),
    *("O1CCOCCOCCOCCOCCOCC1", "c1cc2cc3ccc(cc4ccc(cc5ccc(cc1n2)[nH]5)n4)[nH]3", "c1ccccc#1"),
    *("c1ccc2c(c1)-c1ccccc1-2", "c1ccc2cccc2cc1", "O=c1cc[nH]cc1", "[O-][n+]1ccccc1", "c1cc[se]c1"),
    *("[NH3]->[Pt](<-[NH3])(Cl)Cl", "C1CN->[Cu+2]<-N1", "[Fe+2].c1cc[cH-]c1", "Cl[Pt@SP1](F)(Br)I"),
    *("[Fe]12345678(C9C1C2C3C94)C1C5C6C7C81", "[Mo]$[Mo]", "FS(F)(F)(F)(F)F", "C~CO", "B1OB1"),
    *("N[C@@H](C)C(=O)O", "N[C@H](C)C(=O)O", "NC(C)C(=O)O", "[2H][C@](F)(Cl)Br", "C[S@](=O)CC"),
    *(
        "C[C@H]1CC[C@@H](O)CC1",
        "C[C@H]1CC[C@H](O)CC1",
        "OC[C@H]1O[C@@H](O)[C@H](O)[C@@H](O)[C@@H]1O",
    ),
    *("C[C@]12CC[C@H]3[C@@H](CCc4cc(O)ccc34)[C@@H]1CC[C@@H]2O", "CC[C@](C)(N)C(=O)O"),
    *("C[C@H](N)[C@@H](O)CC |&1:1,3|", "C[C@H](N)[C@H](O)CC |o1:1|", "C[C@H](N)CC |a:1|"),
    *("C/C=C/CO", "C/C=C\\CO", "CC=CCO", "F/C(Cl)=C(/C)CC", "C/C=N/O", "C1CCC/C=C/CCC1"),
    *("C/C=C/C=C\\C(=O)N", "CC#N", "C[N+](=O)[O-]", "CN=[N+]=[N-]", "CS(=O)(=O)Nc1ncccn1"),
    "NCC(=O)" * 70 + "N[C@@H](Cc1ccccc1)/C=C/C",  # over 255 atoms: another pickle layout
]
PRIMITIVES = [
    *("*", "a", "A", "R", "R0", "R1", "R2", "R{2-}", "r", "r3", "r5", "r6", "r{7-}", "r{4-6}"),
    *("x", "x0", "x2", "x3", "x{-2}", "D1", "D2", "D3", "D4", "D{2-3}", "X1", "X2", "X3", "X4"),
    *("X{-3}", "H0", "H1", "H2", "H3", "h", "h0", "h1", "h{2-}", "v2", "v3", "v4", "v{5-}"),
    *("+0", "+", "-", "+2", "+{1-}", "-{1-}", "0*", "2*", "13*", "#1", "#6", "#7", "#8", "#16"),
    *("#0", "#26", "C", "c", "N", "n", "O", "S", "Cl"),
]
RELAXED_PRIMITIVES = ["^2", "^3", "z1", "Z", "d2", "k5", "k6"]
BOND_PATTERNS = ["", "~", "-", "=", ":", "#", "@", "!@", "!-", "-,:", "=,#", "-;!@", "!:;@", "->"]


def select_fragment(generator, molecule, max_bond_count):
    """Return the indices of random connected atoms and bonds."""
    atoms, bonds = {generator.randrange(molecule.GetNumAtoms())}, set()
    for _ in range(generator.randint(0, max_bond_count)):
        atom = molecule.GetAtomWithIdx(generator.choice(sorted(atoms)))
        for bond in atom.GetBonds():
            if generator.random() < 0.7:
                bonds.add(bond.GetIdx())
                atoms |= {bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()}
    return sorted(atoms), sorted(bonds)


def generate_atom_smarts(generator, molecules, atom, depth):
    def generate_term():
        negation = generator.choice(["", "", "!"])
        if depth < 2 and generator.random() < 0.3:
            return f"{negation}$({generate_smarts(generator, molecules, 2, depth + 1)})"
        choices = RELAXED_PRIMITIVES if generator.random() < 0.03 else PRIMITIVES
        return negation + generator.choice(choices)

    text = generator.choice([f"#{atom.GetAtomicNum()}"] * 3 + [generate_term()])
    for _ in range(generator.choice([0, 0, 1, 1, 2, 3])):
        text += generator.choice(",,;&") + generate_term()
    return f"[{text}]"


def generate_smarts(generator, molecules, max_bond_count, depth=0):
    molecule = generator.choice(molecules)
    atoms, bonds = select_fragment(generator, molecule, max_bond_count)
    mutation_rate = generator.choice([0, 0.2, 0.6])
    if not mutation_rate:
        return Chem.MolFragmentToSmiles(molecule, atoms, bonds or None).split()[0]
    atom_symbols, bond_symbols = ["*"] * molecule.GetNumAtoms(), ["~"] * molecule.GetNumBonds()
    for atom in map(molecule.GetAtomWithIdx, atoms):
        is_mutated = generator.random() < mutation_rate or len(atoms) == 1
        atom_symbols[atom.GetIdx()] = (
            generate_atom_smarts(generator, molecules, atom, depth)
            if is_mutated
            else atom.GetSmarts(isomericSmiles=False)
        )
    for index in bonds:
        written = molecule.GetBondWithIdx(index).GetSmarts(allBondsExplicit=True)
        is_mutated = generator.random() < mutation_rate / 2
        bond_symbols[index] = generator.choice(BOND_PATTERNS) if is_mutated else written
    return Chem.MolFragmentToSmiles(
        molecule, atoms, bonds or None, atom_symbols, bond_symbols or None, canonical=False
    )


def generate_query(generator, molecules):
    """Return a query molecule, or None if the generated text is invalid."""
    kind = generator.random()
    if kind < 0.15:  # plain atoms and bonds, with their stereochemistry
        molecule = generator.choice(molecules)
        _, bonds = select_fragment(generator, molecule, 12)
        return Chem.PathToSubmol(molecule, bonds) if bonds and kind < 0.1 else molecule
    if kind < 0.3:  # a stereoisomer, with its atoms in another order
        molecule = generator.choice(molecules)
        atoms, bonds = select_fragment(generator, molecule, 12)
        root = generator.choice(atoms) if len(Chem.GetMolFrags(molecule)) == 1 else -1
        text = Chem.MolFragmentToSmiles(molecule, atoms, bonds or None, rootedAtAtom=root)
        if generator.random() < 0.4:
            text = text.replace("@@", "@", 1).replace("/", "\\", 1)
        wrapper = generator.choice(["{}", "{}", "[$({})]", "[#6;!$({})]~[#7,#8]"])
        return Chem.MolFromSmarts(wrapper.format(text))
    component_count = 2 if kind > 0.9 else 1
    return Chem.MolFromSmarts(
        ".".join(generate_smarts(generator, molecules, 5) for _ in range(component_count))
    )


def compare_with_rdkit(index, molecules, query):
    """Assert that the index agrees with RDKit, and return (match_count, undecided_count)."""
    parameters = Chem.SubstructMatchParameters()
    parameters.useChirality = parameters.useEnhancedStereo = True
    parameters.maxRecursiveMatches = 1_000_000
    expected = {i for i, m in enumerate(molecules) if m.HasSubstructMatch(query, parameters)}
    plan = index.plan_query(compile_query([(query, False)]))
    screened = index.search_range(plan, step_budget=10**9)
    unscreened = index.search_positions(plan, np.arange(len(molecules)), step_budget=10**9)
    for matches, undecided, _ in (screened, unscreened):
        assert set(matches) == expected - set(undecided), Chem.MolToSmarts(query)
    return len(expected), len(screened.undecided)


def compare_generated_queries(index, molecules, seed, query_count):
    generator = random.Random(seed)
    sources = [molecule for molecule in molecules if molecule.GetNumAtoms() < 80]
    sources += [molecule for molecule in sources if Chem.FindMolChiralCenters(molecule)] * 2
    queries = filter(None, (generate_query(generator, sources) for _ in range(query_count)))
    counts = np.array([compare_with_rdkit(index, molecules, query) for query in queries])
    assert np.count_nonzero(counts[:, 0]) > 0.5 * query_count
    assert counts[:, 1].sum() < 0.25 * counts[:, 0].sum()


@pytest.fixture(scope="module")
def built_in_molecules():
    return list(map(Chem.MolFromSmiles, BUILT_IN_SMILES))


def test_generated_patterns_on_built_in_molecules(build_index, built_in_molecules):
    compare_generated_queries(build_index(built_in_molecules), built_in_molecules, 1, 1500)


def test_generated_patterns_on_nci_hiv(build_index, shared_data):
    with gzip.open(shared_data / "sets" / "nci_hiv.smi.gz", "rt") as lines:
        smiles = [line.split()[0] for line in lines]
    unusual = [text for text in smiles if "." in text or "8" in text or "-3]" in text]
    generator = random.Random(2)
    sample = generator.sample(smiles, 200) + generator.sample(unusual, 200)
    molecules = list(filter(None, map(Chem.MolFromSmiles, sample)))
    compare_generated_queries(build_index(molecules), molecules, 3, 250)


def test_unvalidated_stereo_marks_give_no_wrong_result(build_index):
    smiles = [text for text in BUILT_IN_SMILES if set(text) & set("@/") and len(text) < 80]
    smiles += ["C[C@H](C)O", "C/C=C(/C)C", "CCC(C)O"]
    partial_molecules = [Chem.MolFromSmiles(text, sanitize=False) for text in smiles]
    for molecule in partial_molecules:
        Chem.SanitizeMol(molecule)
    index = build_index(partial_molecules, is_stereo_perceived=False)
    molecules = list(map(Chem.MolFromSmiles, smiles))
    for smarts in ["[C@]", "[C;!$([C@])]O", "C[C@H](C)O", "C/C=C/C", "C/C=C\\C", "N[C@H](C)C=O"]:
        compare_with_rdkit(index, molecules, Chem.MolFromSmarts(smarts))
    assert compare_with_rdkit(index, molecules, Chem.MolFromSmarts("C=C")) == (6, 0)


@pytest.mark.parametrize("primitive", PRIMITIVES)
def test_primitive_is_decided_without_rdkit(build_index, built_in_molecules, primitive):
    index = build_index(built_in_molecules)
    for smarts in (f"[{primitive}]", f"[!{primitive}]", f"[!$([{primitive}]~*)]"):
        # Only C~CO, which has a query bond, needs RDKit.
        assert compare_with_rdkit(index, built_in_molecules, Chem.MolFromSmarts(smarts))[1] == 1


def test_rdkit_filter_sets_are_decided_without_rdkit(build_index):
    data_directory = Path(RDConfig.RDDataDir)
    lines = (data_directory / "NCI" / "first_5K.smi").read_text().splitlines()[::25]
    molecules = list(filter(None, (Chem.MolFromSmiles(line.split()[0]) for line in lines)))
    with (data_directory / "Pains" / "wehi_pains.csv").open() as file:
        patterns = [row[0] for row in csv.reader(file)]
    hierarchy = (data_directory / "Functional_Group_Hierarchy.txt").read_text().splitlines()
    patterns += [line.split()[1] for line in hierarchy if line.strip() and line[:2] != "//"]
    index = build_index(molecules)
    queries = [Chem.MolFromSmarts(smarts, mergeHs=True) for smarts in patterns]
    counts = np.array([compare_with_rdkit(index, molecules, query) for query in queries])
    assert counts[:, 0].sum() > 200
    assert counts[:, 1].sum() == 0


def create_query_molfile(symbols, bond_fields, property_lines, hydrogen_field):
    """Return a V2000 chain of three atoms. `bond_fields` are each bond's type and topology."""
    atoms = [
        f"{index:10.4f}{index % 2:10.4f}    0.0000 {symbol:<3} 0  0  0"
        f"{hydrogen_field * (index == 0):3}"
        for index, symbol in enumerate(symbols)
    ]
    bonds = [
        f"{index + 1:3}{index + 2:3}{bond_type:3}  0  0{topology:3}"
        for index, (bond_type, topology) in enumerate(bond_fields)
    ]
    counts = "  3  2  0  0  0  0  0  0  0  0999 V2000"
    return "\n".join(["", "", "", counts, *atoms, *bonds, *property_lines, "M  END", ""])


def test_generated_query_molfiles_are_decided_without_rdkit(build_index, built_in_molecules):
    property_lines = [
        *("M  ALS   1  2 T C   N   ", "M  ALS   3  2 F O   N   ", "M  UNS  1   2   1"),
        *(f"M  {key}  1   2{value:4}" for key in ("RBC", "SUB") for value in (-2, -1, 2, 3, 4)),
        *("M  CHG  1   3  -1", "M  ISO  1   1  13"),
    ]
    generator, index, match_count = random.Random(4), build_index(built_in_molecules), 0
    for _ in range(300):
        molfile = create_query_molfile(
            generator.choices(["C"] * 8 + ["N", "O", "A", "Q", "*", "X", "M", "AH", "QH"], k=3),
            [
                (generator.choice([1, 1, 1, 2, 5, 6, 7, 8]), generator.randrange(3))
                for _ in range(2)
            ],
            generator.sample(property_lines, generator.randrange(2)),
            generator.choice([0, 0, 0, 1, 2]),
        )
        if query := Chem.MolFromMolBlock(molfile):
            counts = compare_with_rdkit(index, built_in_molecules, query)
            assert counts[1] == 1, molfile
            match_count += counts[0]
    assert match_count > 500
