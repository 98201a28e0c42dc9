"""ChEMBL's parent compound: no salts, solvents, removable charges or isotope labels."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from importlib.resources import files

from chembl_structure_pipeline import standardizer
from chembl_structure_pipeline.exclude_flag import METAL_LIST
from rdkit import Chem

from congener.chemistry.charges import ionize_metal_salts, normalize_charges, uncharge_molecule
from congener.chemistry.molecule import Molecule, sanitize_molecule
from congener.chemistry.stereo_groups import remove_redundant_stereo_groups
from congener.chemistry.tautomers import (
    MAX_MATCHES,
    convert_acyclic_imidic_acids,
    convert_to_amides,
)

_METAL = Chem.MolFromSmarts(f"[{','.join(sorted(METAL_LIST))}]")
_BORON = Chem.MolFromSmarts("[#5]")
_MAX_BORONS = 7
_ISOTOPIC_ATOM = Chem.MolFromSmarts("[!0]")
_ORGANIC = Chem.MolFromSmarts("[#6;!H0,$(*~[#6,F,Cl,Br,I])]")  # not carbonate or thiocyanate
_SULFOXIDE = Chem.MolFromSmarts("[SX3v4+0;$(S(-[!O])-[!O])]=[OX1+0]")
# The only other atoms of a sanitized molecule that ChEMBL's normalization rules modify.
_NORMALIZABLE_ATOM = Chem.MolFromSmarts("[Li+0,Na+0,K+0,SD2v{3-},S+,N+2,N-,F&X0,ClX0,BrX0,IX0]")
# RDKit would keep the hydrogen of an imine, which exchanges, to state its geometry.
_HYDROGEN_REMOVAL = Chem.RemoveHsParameters()
_HYDROGEN_REMOVAL.removeDefiningBondStereo = True


class _FragmentList:
    """ChEMBL's list of salts or solvents. Each pattern must match an entire fragment."""

    def __init__(self, file_name: str, *extra_patterns: str) -> None:
        lines = (files("chembl_structure_pipeline") / "data" / file_name).read_text().splitlines()
        rows = (line.strip().split("\t") for line in lines if not line.startswith("#"))
        self._patterns_by_size: dict[tuple[int, int], list[Molecule]] = defaultdict(list)
        for smarts in [*(row[1] for row in rows if len(row) == 2), *extra_patterns]:
            pattern = Chem.MolFromSmarts(smarts)
            self._patterns_by_size[pattern.GetNumAtoms(), pattern.GetNumBonds()].append(pattern)

    def remove_matches(self, fragments: list[Molecule]) -> list[Molecule]:
        """Return the `fragments` that match no pattern of the list."""
        return [fragment for fragment in fragments if not self._has_match(fragment)]

    def _has_match(self, fragment: Molecule) -> bool:
        patterns = self._patterns_by_size.get((fragment.GetNumAtoms(), fragment.GetNumBonds()), [])
        return any(map(fragment.HasSubstructMatch, patterns))


# ChEMBL's patterns for dimethyl sulfoxide and perchlorate lack the normalized charges.
_SOLVENTS = _FragmentList("solvents.smi", "C[S+]([O-])C")
_SALTS = _FragmentList("salts.smi", "O[Cl+3](O)(O)O")


def compute_parent(original: Molecule) -> Molecule:
    """Return the parent of the sanitized molecule `original`, as a new molecule."""
    molecule = _remove_isotopes_and_hydrogens(original)
    was_complex = _is_complex(molecule)
    if not was_complex:
        molecule = _normalize_groups(ionize_metal_salts(molecule))
        molecule = convert_to_amides(normalize_charges(molecule))
    if was_complex or len(Chem.GetMolFrags(molecule)) > 1:
        molecule = _neutralize_charges(_remove_salts(molecule))
        if not _is_complex(molecule):
            # Without its metal counterion, the molecule is eligible for normalization.
            molecule = compute_parent(molecule) if was_complex else convert_to_amides(molecule)
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    return remove_redundant_stereo_groups(molecule)


def _remove_isotopes_and_hydrogens(original: Molecule) -> Molecule:
    molecule = Chem.Mol(original)
    molecule.RemoveAllConformers()
    isotopic_atoms = molecule.GetSubstructMatches(_ISOTOPIC_ATOM, maxMatches=MAX_MATCHES)
    for (atom,) in isotopic_atoms:
        molecule.GetAtomWithIdx(atom).SetIsotope(0)
    if not isotopic_atoms and molecule.GetNumAtoms() == molecule.GetNumHeavyAtoms():
        return molecule
    heavy_atoms = Chem.RemoveHs(molecule, _HYDROGEN_REMOVAL, sanitize=False)
    return _sanitize_or_revert(heavy_atoms, fallback=molecule)


def _is_complex(molecule: Molecule) -> bool:
    """Whether ChEMBL excludes `molecule` from standardization: a metal complex or boron cage."""
    boron_count = len(molecule.GetSubstructMatches(_BORON))
    return boron_count > _MAX_BORONS or molecule.HasSubstructMatch(_METAL)


def _sanitize_or_revert(modified: Molecule, fallback: Molecule) -> Molecule:
    return modified if sanitize_molecule(modified) else fallback


def _normalize_groups(original: Molecule) -> Molecule:
    # ChEMBL normalizes one group at a time, at most 200, so convert the two common groups first.
    molecule = convert_acyclic_imidic_acids(original)
    sulfoxides = molecule.GetSubstructMatches(_SULFOXIDE, maxMatches=MAX_MATCHES)
    if not (sulfoxides or molecule.HasSubstructMatch(_NORMALIZABLE_ATOM)):
        return molecule
    molecule = Chem.Mol(molecule)
    for sulfur, oxygen in sulfoxides:
        molecule.GetAtomWithIdx(sulfur).SetFormalCharge(1)
        molecule.GetAtomWithIdx(oxygen).SetFormalCharge(-1)
        molecule.GetBondBetweenAtoms(sulfur, oxygen).SetBondType(Chem.BondType.SINGLE)
    return _sanitize_or_revert(standardizer.normalize_mol(molecule), fallback=original)


def _neutralize_charges(molecule: Molecule) -> Molecule:
    # The formal charges of a complex express coordination, not protonation.
    return uncharge_molecule(molecule) if _is_complex(molecule) else normalize_charges(molecule)


def _remove_salts(molecule: Molecule) -> Molecule:
    fragments = list(Chem.GetMolFrags(molecule, asMols=True, sanitizeFrags=False))
    return _sanitize_or_revert(
        reduce(Chem.CombineMols, _select_parent_fragments(fragments)), fallback=molecule
    )


def _select_parent_fragments(fragments: list[Molecule]) -> list[Molecule]:
    unsolvated = _SOLVENTS.remove_matches(fragments)
    if not unsolvated:
        return fragments
    # If every fragment is listed, the organic ones are the compound, as in sodium benzoate. The
    # anions are for an alkoxide, which matches the solvent pattern of its alcohol.
    parents = (
        _SALTS.remove_matches(unsolvated)
        or _select_organic(unsolvated)
        or _select_organic(fragment for fragment in fragments if Chem.GetFormalCharge(fragment) < 0)
        or unsolvated
    )
    if any(map(_is_complex, parents)):
        return unsolvated  # a fragment on the salt list may be a ligand
    neutral_smiles = (
        Chem.MolToSmiles(convert_to_amides(_neutralize_charges(fragment))) for fragment in parents
    )
    is_repeated = len(parents) > 1 and len(set(neutral_smiles)) == 1
    return parents[:1] if is_repeated else parents


def _select_organic(fragments: Iterable[Molecule]) -> list[Molecule]:
    return [fragment for fragment in fragments if fragment.HasSubstructMatch(_ORGANIC)]
