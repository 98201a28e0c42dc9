"""Rule-based conversion to conventional tautomers.

A rule is a SMARTS path from the hydrogen donor atom to the acceptor atom.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from rdkit import Chem

from congener.chemistry.molecule import sanitize_molecule

_ACCEPTOR_N = "#7X2+0"
MAX_MATCHES = 100_000


def _compile_rules(*paths: str) -> list[Chem.Mol]:
    return [Chem.MolFromSmarts(path) for path in paths]


def _compile_lactam_rules(donor: str) -> list[Chem.Mol]:
    # Carbons with one acceptor nitrogen go first, or uracil's other carbon would use that acceptor.
    # Of two acceptors, the one not adjacent to an amino group is preferred, as in cytosine.
    return _compile_rules(
        f"[{donor}]-[#6]=[{_ACCEPTOR_N}]",
        f"[{donor}]-[c;!$(c(:[{_ACCEPTOR_N}]):[{_ACCEPTOR_N}])]:[{_ACCEPTOR_N}]",
        f"[{donor}]-c:[{_ACCEPTOR_N};!$(n:c-,=N)]",
        f"[{donor}]-c:[{_ACCEPTOR_N}]",
    )


_AMIDES = _compile_lactam_rules("OH1+0")
_THIOAMIDES = _compile_lactam_rules("SX2H1+0")
_OTHER_MOBILE_HYDROGENS = _compile_rules(
    f"[O,S;X2H1+0]-c:a:a:[{_ACCEPTOR_N}]",  # 4-pyridones
    f"[nH1+0;!$(n:c=[O,S])]:c=[{_ACCEPTOR_N}]",  # 2-aminopyridines
    f"[nH1+0;!$(n:c=[O,S])]:a:a:c=[{_ACCEPTOR_N}]",  # 4-aminopyridines
    f"[nH1+0;!$(n:c=[O,S])]:a:a:a:a:c=[{_ACCEPTOR_N}]",  # across fused rings, as in triamterene
    f"[nH1+0;!$(n:c=[O,S])]:a:a:a:a:a:a:c=[{_ACCEPTOR_N}]",
    f"[nH1+0]:c=[{_ACCEPTOR_N}]",
    f"[nH1+0;r6;!$(n:c=*)]:c:[{_ACCEPTOR_N};r5]",  # purines, with the hydrogen in the smaller ring
    f"[nH1+0;r6;!$(n:c=*)]:a:a:c:[{_ACCEPTOR_N};r5]",
    f"[NH1+0;R]-[C;R]=;!@[{_ACCEPTOR_N};H1,$(N-[CX4])]",  # cyclic amidines
    f"[NH2+0]-[C;!R]=[{_ACCEPTOR_N};$(N-[#6]);!$(N-C=O)]",  # guanidines, as in arginine
)
_STRONG_ACID = Chem.MolFromSmarts("[$([Cl,Br,I;H1X1+0]),$([OH1+0]-S(=O)=O)]")
_WEAK_ACID_ANION = Chem.MolFromSmarts("[#7,#8,#16;-;!$(*~[+,+2,+3]);!$(O-S(=O)=O)]")


def convert_acyclic_imidic_acids(molecule: Chem.Mol) -> Chem.Mol:
    """Convert every C(O)=N to an amide in one step, since each has only one acceptor."""
    paths = molecule.GetSubstructMatches(_AMIDES[0], maxMatches=MAX_MATCHES)
    unique_paths = {path[-1]: path for path in paths}.values()
    return (move_hydrogens(molecule, unique_paths) if paths else None) or molecule


def convert_to_amides(molecule: Chem.Mol) -> Chem.Mol:
    """Return the molecule with its imidic acids as amides and its lactims as lactams."""
    return _apply_tautomer_rules(molecule, _AMIDES)


def select_conventional_tautomer(from_inchi: Chem.Mol) -> Chem.Mol:
    """Return the conventional tautomer among those that share a standard InChI."""
    molecule = _apply_tautomer_rules(
        convert_acyclic_imidic_acids(_restore_quaternary_salt(from_inchi)), _AMIDES + _THIOAMIDES
    )
    if not any(map(molecule.HasSubstructMatch, _OTHER_MOBILE_HYDROGENS)):
        return molecule
    inchi = _compute_inchi(molecule)
    rules = _AMIDES + _THIOAMIDES + _OTHER_MOBILE_HYDROGENS
    return _apply_tautomer_rules(
        molecule, rules, lambda tautomer: _compute_inchi(tautomer) == inchi
    )


def _restore_quaternary_salt(from_inchi: Chem.Mol) -> Chem.Mol:
    """Restore a quaternary salt that InChI parsing returned as a betaine and a strong acid."""
    acids = from_inchi.GetSubstructMatches(_STRONG_ACID)
    anions = from_inchi.GetSubstructMatches(_WEAK_ACID_ANION) if acids else ()
    if not anions:
        return from_inchi
    salt = Chem.Mol(from_inchi)
    for (acid,), (anion,) in zip(acids, anions, strict=False):
        for atom, change in _transfer_hydrogen(salt, acid, anion):
            atom.SetFormalCharge(atom.GetFormalCharge() + change)
    failed = not sanitize_molecule(salt) or _compute_inchi(salt) != _compute_inchi(from_inchi)
    return from_inchi if failed else salt


def _compute_inchi(molecule: Chem.Mol) -> str:
    return str(Chem.rdinchi.MolToInchi(molecule, "-SNon")[0])


def _apply_tautomer_rules(
    molecule: Chem.Mol, rules: list[Chem.Mol], is_allowed: Callable[[Chem.Mol], bool] = bool
) -> Chem.Mol:
    """Repeatedly apply the first matching rule, until no unvisited match remains."""
    if not any(map(molecule.HasSubstructMatch, rules)):
        return molecule
    # Canonical ranks break ties independently of the input atom order.
    ranks = list(Chem.CanonicalRankAtoms(molecule, includeChirality=False))
    visited_paths: set[tuple[int, ...]] = set()
    while path := _find_next_path(molecule, rules, ranks, visited_paths):
        visited_paths.add(path)
        tautomer = move_hydrogens(molecule, [path])
        if tautomer is not None and is_allowed(tautomer):
            molecule = tautomer
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    return molecule


def _find_next_path(
    molecule: Chem.Mol, rules: list[Chem.Mol], ranks: list[int], visited_paths: set[tuple[int, ...]]
) -> tuple[int, ...] | None:
    for rule in rules:
        paths = molecule.GetSubstructMatches(rule, uniquify=False, maxMatches=MAX_MATCHES)
        if unvisited_paths := set(paths) - visited_paths:
            return tuple(min(unvisited_paths, key=lambda path: [ranks[atom] for atom in path]))
    return None


def move_hydrogens(molecule: Chem.Mol, paths: Iterable[Sequence[int]]) -> Chem.Mol | None:
    """Return the tautomer with one hydrogen moved along each path, or None if it is invalid."""
    tautomer = Chem.Mol(molecule)
    for path in paths:
        _transfer_hydrogen(tautomer, path[0], path[-1])
        shift_double_bonds(tautomer, path)
    return tautomer if sanitize_molecule(tautomer) else None


def shift_double_bonds(molecule: Chem.Mol, path: Sequence[int]) -> None:
    """Make the bonds of `path` alternately double and single, in place."""
    for step, ends in enumerate(pairwise(path)):
        bond = molecule.GetBondBetweenAtoms(*ends)
        if not bond.GetIsAromatic():  # sanitization reassigns aromatic bonds
            bond.SetBondType(Chem.BondType.SINGLE if step % 2 else Chem.BondType.DOUBLE)
            bond.SetStereo(Chem.BondStereo.STEREONONE)


def _transfer_hydrogen(
    molecule: Chem.Mol, donor: int, acceptor: int
) -> list[tuple[Chem.Atom, int]]:
    changes = [(molecule.GetAtomWithIdx(donor), -1), (molecule.GetAtomWithIdx(acceptor), 1)]
    for atom, change in changes:
        atom.SetNumExplicitHs(max(atom.GetTotalNumHs() + change, 0))
        atom.SetNoImplicit(True)
    return changes
