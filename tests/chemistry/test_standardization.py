import pytest
from chembl_structure_pipeline import get_parent_mol, standardize_mol
from rdkit import Chem

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.tautomers import convert_to_amides


def compute_parent_smiles(smiles):
    return FingerprintConfig().compute_fingerprint(smiles).searched_smiles


@pytest.mark.parametrize(
    ("smiles", "expected"),
    [
        ("CCN.Cc1ccc(cc1)S(=O)(=O)O", "CCN"),
        ("CC[NH3+].[Cl-].O.O", "CCN"),
        ("CCN.CS(C)=O", "CCN"),
        ("CCN.OCl(=O)(=O)=O", "CCN"),
        ("C[N+](C)(C)CC.[I-]", "CC[N+](C)(C)C"),
        ("C[N+](C)(C)CC(=O)[O-]", "C[N+](C)(C)CC(=O)[O-]"),
        ("[O-]c1ccccc1.[O-]c1ccccc1.[Ca+2]", "Oc1ccccc1"),
        ("CCN.Oc1ccccc1.Cl", "CCN.Oc1ccccc1"),
        ("[O-]C(=O)c1ccccc1.[Na+]", "OC(=O)c1ccccc1"),
        ("[Na]OC(=O)c1ccccc1", "OC(=O)c1ccccc1"),
        ("[Na+].[Cl-]", "[Na+].[Cl-]"),
        ("[Li+].[Li+].[O-]C(=O)[O-]", "[Li+].[Li+].[O-]C(=O)[O-]"),
        ("O.CCO", "O.CCO"),
        ("N.N.Cl[Pt]Cl.O", "N.N.Cl[Pt]Cl"),
        ("[2H][C@H]([13CH3])O", "CCO"),
        ("[CH3:1][CH2:2][OH:3]", "CCO"),
        ("C[S@](=O)CC", "C[S@+]([O-])CC"),
        ("CC(O)=NC", "CC(=O)NC"),
        ("CC([O-])=NC.[Na+]", "CC(=O)NC"),
        ("[O-]c1ccccn1.[Na+]", "O=c1cccc[nH]1"),
        ("Oc1ccncc1", "Oc1ccncc1"),
        ("CC(O)=CC(C)=O", "CC(O)=CC(C)=O"),
        pytest.param("CS(=O)" * 250 + "C", "C[S+]([O-])" * 250 + "C", id="many groups"),
    ],
)
def test_computes_expected_parent(smiles, expected):
    assert compute_parent_smiles(smiles) == Chem.CanonSmiles(expected)


BETAINE = "C[N+](C)(C)CC(=O)[O-]"
LYSINE = "NCCCC[C@H](N)C(=O)O"
FORMS_BY_PARENT = {
    # A hydrogen atom that states the geometry of an imine.
    "NC(=N)c1ccccc1": ["[H]/N=C(\\N)c1ccccc1", "[H]/N=C(/N)c1ccccc1.Cl", "[2H]/N=C(/N)c1ccccc1"],
    "C/C=C/C(C)=N": ["[H]/N=C(C)/C=C/C", "C/C=C/C(C)=N\\[H]"],
    # Acid salts of inner salts.
    BETAINE: ["C[N+](C)(C)CC(=O)O.[Cl-]", f"{BETAINE}.Cl", f"{BETAINE}.C[N+](C)(C)CC(=O)O.[Cl-]"],
    "C[n+]1cccc(c1)C(=O)[O-]": ["C[n+]1cccc(c1)C(=O)O.[O-]S(=O)(=O)O"],
    "C[N+](C)(C)CCOP(=O)(O)[O-]": ["C[N+](C)(C)CCOP(=O)([O-])[O-].[Cl-].[Ca+2]"],
    "C[S+](C)CC[C@H](N)C(=O)[O-]": ["C[S+](C)CC[C@H]([NH3+])C(=O)O.[Cl-].[Cl-]"],
    "OC(=O)C[N+](C)(C)CCS(=O)(=O)[O-]": ["[O-]C(=O)C[N+](C)(C)CCS(=O)(=O)O"],
    "C[N+](C)(C)Cc1nnn[n-]1": ["C[N+](C)(C)Cc1nnn[nH]1.[Br-]"],
    "C[N+](C)(C)c1cccc(O)c1": ["C[N+](C)(C)c1cccc([O-])c1", "C[N+](C)(C)c1cccc(O)c1.[Cl-]"],
    # Resonance forms of protonated bases.
    "Cn1ccnc1": ["C[n+]1cc[nH]c1.[Cl-]", "Cn1cc[nH+]c1.[Cl-]"],
    "Cn1cccn1": ["C[n+]1ccc[nH]1.[Cl-]"],
    "c1ccn2ccnc2c1": ["c1cc[n+]2cc[nH]c2c1.[Br-]"],
    "CN(C)c1ccncc1": ["C[N+](C)=C1C=CNC=C1.[Cl-]", "C[N+](C)=c1cc[nH]cc1"],
    "C1CCC2=NCCCN2CC1": ["C1CCC2=[N+](CC1)CCCN2.CC(=O)[O-]"],
    "CN(C)C(C)=N": ["C[N+](C)=C(C)N.[Cl-]", "CN(C)[C+](C)N.[Cl-]"],
    "N=C(N)N": ["N[C+](N)N.[Cl-]"],
    "CN(C)C(=N)NCC(=O)O": ["CN(C)C(=[NH2+])NCC(=O)[O-]"],
    "Cn1ccccc1=O": ["C[n+]1ccccc1O.[Cl-]"],
    "Cn1ccccc1=N": ["C[n+]1ccccc1N.[I-]", "Cn1ccccc1=[NH2+].[I-]"],
    "c1cscn1": ["c1c[s+]c[nH]1.[Cl-]"],
    # Listed organic fragments with inorganic counterions.
    LYSINE: [f"{LYSINE}.Cl", "[NH3+]CCCC[C@H]([NH3+])C(=O)O.[Cl-].[Cl-].O"],
    "C1CNCCN1": ["C1CNCCN1.OP(=O)(O)O", "C1CNCCN1.OC(=O)O"],
    "C[N+](C)(C)CCO": ["C[N+](C)(C)CCO.[Cl-]"],
    "CC(=O)O": ["CC(=O)[O-].[NH4+]", "CC(=O)[O-].CC(=O)[O-].[Ca+2]", "CC(=O)O[Zn]OC(C)=O"],
    "OC=O": ["[O-]C=O.[Na+]"],
    "CCO": ["CC[O-].[Na+]", "CCO[Na]", "CCO[Mg]OCC"],
    # Covalently drawn salts.
    "OC(=O)Cc1ccccn1": ["O=C(Cc1ccccn1)O[Ca]OC(=O)Cc1ccccn1", "O=C(Cc1ccccn1)O[Mg+].[Cl-]"],
    "Sc1ccccc1": ["[Na]Sc1ccccc1", "[K]Sc1ccccc1", "c1ccccc1S[Zn]Sc1ccccc1", "[Ag]Sc1ccccc1"],
    "O=C1NC(=O)c2ccccc12": ["O=C1N([K])C(=O)c2ccccc12", "O=C1N([Cs])C(=O)c2ccccc12"],
    "[Ca+2].[Cl-].[Cl-]": ["Cl[Ca]Cl"],
}


@pytest.mark.parametrize(("parent", "forms"), FORMS_BY_PARENT.items(), ids=FORMS_BY_PARENT)
def test_forms_have_one_parent_in_any_atom_order(parent, forms):
    for smiles in [parent, *forms]:
        molecule = Chem.MolFromSmiles(smiles)
        for spelling in [smiles, *Chem.MolToRandomSmilesVect(molecule, 3, randomSeed=1)]:
            assert compute_parent_smiles(spelling) == Chem.CanonSmiles(parent), spelling


@pytest.mark.parametrize(
    "smiles",
    [
        "Cn1cc[n+](C)c1",
        "C[n+]1cccc(N)c1",
        "C[n+]1ccccc1/C=N/O",
        "C[N+](C)=Cc1ccc(O)cc1",
        "Cc1ncc(C[n+]2csc(CCO)c2C)c(N)n1",
        "Nc1cc[n+]([O-])cc1",
        "C[n+]1cc([O-])on1",
        "C[Mg]Br",
        "CC(=O)O[Cu]OC(C)=O",
    ],
)
def test_permanent_cations_and_complexes_are_unchanged(smiles):
    assert compute_parent_smiles(smiles) == Chem.CanonSmiles(smiles)


def test_parent_preserves_racemic_stereo_group():
    assert compute_parent_smiles("C[C@H](N)CS(=O)C.Cl |&1:1|").endswith("|&1:1|")


def compute_agreement_fraction(structures):
    def compute_chembl_parent(smiles):
        molecule = get_parent_mol(standardize_mol(Chem.MolFromSmiles(smiles)))[0]
        return Chem.MolToSmiles(convert_to_amides(Chem.MolFromSmiles(Chem.MolToSmiles(molecule))))

    matches = [
        Chem.CanonSmiles(compute_parent_smiles(smiles)) == compute_chembl_parent(smiles)
        for smiles in structures
    ]
    return sum(matches) / len(matches)


def test_parent_matches_chembl_pipeline_on_nci_structures(nci_smiles):
    assert compute_agreement_fraction(nci_smiles[::2]) >= 0.99


def test_parent_matches_chembl_pipeline_on_drugs(drug_smiles):
    assert compute_agreement_fraction(drug_smiles[::3]) >= 0.98
