"""Charge normalization: one form for all protonation states and resonance forms of a compound."""

from rdkit import Chem
from rdkit.Chem import rdqueries
from rdkit.Chem.MolStandardize import rdMolStandardize

from congener.chemistry.molecule import Molecule, sanitize_molecule
from congener.chemistry.tautomers import MAX_MATCHES, shift_double_bonds

AtomPath = tuple[int, ...]

_UNCHARGER = rdMolStandardize.Uncharger(canonicalOrder=True)
_CHARGED_ATOM = Chem.MolFromSmarts("[!+0]")
_AROMATIC_ATOM = rdqueries.IsAromaticQueryAtom()

# The metals on ChEMBL's salt list, less bismuth, whose compounds it treats as complexes.
_SALT_METALS = "Li,Na,K,Rb,Cs,Fr,Be,Mg,Ca,Sr,Ba,Ra,Al,Zn,Ag"
_ANION_ELEMENTS = "#7,#8,#16,#34,F,Cl,Br,I"
# Coordination compounds, drawn with dative bonds or with charged ligand atoms, are not salts.
_IONIC_BOND = Chem.MolFromSmarts(
    f"[{_SALT_METALS};+0,+1;!$(*~[!$([{_ANION_ELEMENTS};+0])]);!$(*!-*)]-*"
)

# Cations without a proton to lose. Nitro groups, N-oxides and ylides have their own anion.
_UNPAIRED = "+1;!$(*~[-])"
_APROTIC_CATION = Chem.MolFromSmarts(f"[#6,#7,#8,#15,#16,#33,#34,#53;H0;{_UNPAIRED}]")

# Paths from a proton donor to a cation, which a resonance form has on the donor. Shortest first.
_DONOR = "[#7,#8,#16;!H0;+0;!$(O-N)]"  # an oxime would become a nitroso compound
_CONJUGATED_CATIONS = [
    Chem.MolFromSmarts(f"{_DONOR}-,:{'*=,:*-,:' * count}{cation}")
    for count in range(4)
    for cation in (f"[#6X3;{_UNPAIRED}]", f"*=,:[#7,#8,#16;H0;{_UNPAIRED}]")
]

# The atom that an acid ionizes, with or without its proton. Strongest acid first.
_ACID_ENVIRONMENTS = (
    "$([OD1]-S(=O)=O)",
    "$([O,S;D1]-P=[O,S])",
    "$([OD1]-C(=O)-[#6X3])",
    "$([O,S;D1]-C=[O,S]);!$(O-C(=O)-[#6X3])",
    "$([OD1]-[SX3]=O)",
    "$([nD2]1nnnc1),$([nD2]1nncn1)",
    "$([ND2](-S(=O)=O)-[C,S]=O)",
)
_ACIDS = [Chem.MolFromSmarts(f"[{environment};H1;+0]") for environment in _ACID_ENVIRONMENTS]
_WEAK_ACIDS = "$([O,S;D1]-[CX4]),$([O,S;D1]-c1ccccc1)"  # not those of mesoionic rings
_PROTONATABLE_ANION = Chem.MolFromSmarts(
    f"[{','.join(f'$([{acid}])' for acid in _ACID_ENVIRONMENTS)},{_WEAK_ACIDS};-1;!$(*~[+])]"
)


def ionize_metal_salts(molecule: Molecule) -> Molecule:
    """Return `molecule` with each covalently drawn salt of a counter-ion metal as ions."""
    bonds = molecule.GetSubstructMatches(_IONIC_BOND, maxMatches=MAX_MATCHES)
    if not bonds:
        return molecule
    ionized = Chem.RWMol(molecule)
    for metal_index, anion_index in bonds:
        ionized.RemoveBond(metal_index, anion_index)
        for index, change in ((metal_index, 1), (anion_index, -1)):
            _change_charge(ionized.GetAtomWithIdx(index), change, hydrogen_change=0)
    return ionized.GetMol() if sanitize_molecule(ionized) else molecule


def uncharge_molecule(molecule: Molecule) -> Molecule:
    """Return `molecule` after RDKit's `Uncharger`, which adds and removes protons at charges."""
    if not molecule.HasSubstructMatch(_CHARGED_ATOM):
        return molecule
    uncharged: Molecule = _UNCHARGER.uncharge(molecule)
    return uncharged if sanitize_molecule(uncharged) else molecule


def normalize_charges(molecule: Molecule) -> Molecule:
    """Return `molecule` uncharged, whichever resonance form or protonation state it is drawn in.

    A permanent cation is balanced by the strongest acids of the molecule, if it has any.
    """
    if not molecule.HasSubstructMatch(_CHARGED_ATOM):
        return molecule
    if not molecule.HasSubstructMatch(_APROTIC_CATION):
        return uncharge_molecule(molecule)
    molecule = uncharge_molecule(_deprotonate_conjugated_cations(_protonate_anions(molecule)))
    return _ionize_strongest_acids(molecule)


def _deprotonate_conjugated_cations(molecule: Molecule) -> Molecule:
    """Return the conjugate base of each cation that has one with no fewer aromatic atoms."""
    rejected_paths: set[AtomPath] = set()
    while paths := _select_disjoint_paths(molecule, rejected_paths):
        if base := _deprotonate_paths(molecule, paths):
            molecule = base
            continue
        for path in paths:
            if base := _deprotonate_paths(molecule, [path]):
                molecule = base
            else:
                rejected_paths.add(path)
    return molecule


def _select_disjoint_paths(molecule: Molecule, rejected_paths: set[AtomPath]) -> list[AtomPath]:
    """Return paths without common atoms, preferring O and S donors, ring donors and short paths."""
    paths = {
        path
        for pattern in _CONJUGATED_CATIONS
        for path in molecule.GetSubstructMatches(pattern, uniquify=False, maxMatches=MAX_MATCHES)
    } - rejected_paths
    ranks = _rank_atoms(molecule) if paths else []

    def get_priority(path: AtomPath) -> tuple[bool, bool, int, list[int]]:
        donor = molecule.GetAtomWithIdx(path[0])
        is_nitrogen = donor.GetAtomicNum() == 7
        return is_nitrogen, not donor.IsInRing(), len(path), [ranks[index] for index in path]

    selected_paths, used_atoms = [], set[int]()
    for path in sorted(paths, key=get_priority):
        if used_atoms.isdisjoint(path):
            selected_paths.append(path)
            used_atoms.update(path)
    return selected_paths


def _deprotonate_paths(molecule: Molecule, paths: list[AtomPath]) -> Molecule | None:
    base = Chem.Mol(molecule)
    for path in paths:
        _change_charge(base.GetAtomWithIdx(path[0]), 0, hydrogen_change=-1)
        _change_charge(base.GetAtomWithIdx(path[-1]), -1, hydrogen_change=0)
        shift_double_bonds(base, path)
    if sanitize_molecule(base) and _count_aromatic_atoms(base) >= _count_aromatic_atoms(molecule):
        return base
    return None


def _protonate_anions(molecule: Molecule) -> Molecule:
    protonated = Chem.Mol(molecule)
    for (index,) in molecule.GetSubstructMatches(_PROTONATABLE_ANION, maxMatches=MAX_MATCHES):
        _change_charge(protonated.GetAtomWithIdx(index), 1, hydrogen_change=1)
    return protonated if sanitize_molecule(protonated) else molecule


def _ionize_strongest_acids(molecule: Molecule) -> Molecule:
    """Deprotonate acids until the net charge is zero. Ties go as in the `Uncharger`."""
    net_charge = Chem.GetFormalCharge(molecule)
    if net_charge <= 0:
        return molecule
    ranks = _rank_atoms(molecule)
    acids = sorted(
        (strength_rank, -ranks[index], index)
        for strength_rank, acid in enumerate(_ACIDS)
        for (index,) in molecule.GetSubstructMatches(acid, maxMatches=MAX_MATCHES)
    )
    salt = Chem.Mol(molecule)
    for *_, index in acids[:net_charge]:
        _change_charge(salt.GetAtomWithIdx(index), -1, hydrogen_change=-1)
    return salt if sanitize_molecule(salt) else molecule


def _change_charge(atom: Chem.Atom, charge_change: int, *, hydrogen_change: int) -> None:
    atom.SetNumExplicitHs(max(atom.GetTotalNumHs() + hydrogen_change, 0))
    atom.SetNoImplicit(True)
    atom.SetFormalCharge(atom.GetFormalCharge() + charge_change)
    atom.UpdatePropertyCache(strict=False)


def _rank_atoms(molecule: Molecule) -> list[int]:
    return list(Chem.CanonicalRankAtoms(molecule))


def _count_aromatic_atoms(molecule: Molecule) -> int:
    return len(molecule.GetAtomsMatchingQuery(_AROMATIC_ATOM))
