"""Fast-path parsing: only the sanitization steps that Morgan fingerprints need.

Morgan features do not depend on stereochemistry, conjugation or hybridization, whose perception
takes a third of RDKit's parsing time. `ParsedMolecule.finish_sanitization` runs it on demand.
"""

import re
from typing import NamedTuple

from rdkit import Chem
from rdkit.Chem import rdqueries

from congener.chemistry.molecule import (
    AROMATICITY_STEPS,
    ATOM_MAP,
    Molecule,
    check_size,
    has_stereo_marks,
    sanitize_molecule,
    write_smiles,
)
from congener.chemistry.molfiles import needs_full_parsing, parse_molfile
from congener.chemistry.notation import Notation, detect_notation
from congener.chemistry.parsing import compute_stored_smiles, parse_smiles
from congener.limits import Limits

# One neutral fragment of common elements, whose only charges are those of nitro groups and
# N-oxides. It has no hydrogen atoms, metals, isotopes, atom maps or CXSMILES block.
_FAST_PATH_SMILES = re.compile(
    r"""(?: [CNOSPFIBlrcnos0-9()=#/\\%-]++ | \[ (?: C@@?H? | nH | Si ) \]
          | \[N\+\]\(=O\)\[O-\] | \[[Nn]\+\]\(\[O-\]\) | \[O-\]\[[Nn]\+\]
        )++""",
    re.VERBOSE,
)
_MORGAN_SANITIZATION_STEPS = AROMATICITY_STEPS | Chem.SANITIZE_ADJUSTHS
_WEDGE = re.compile(r"\n[ \d]{9}  [16]")
_V2000_FEATURE_KEYWORDS = ("STY", "LIN")
_V3000_FEATURE_KEYWORDS = ("CFG=", "SGROUP", "LINKNODE")
_STEREO_DOUBLE_BOND = Chem.MolFromSmarts("[!D1]=[!D1]")
_CHIRAL_OR_ISOTOPIC_ATOM = rdqueries.HasChiralTagQueryAtom()
_CHIRAL_OR_ISOTOPIC_ATOM.ExpandQuery(
    rdqueries.IsotopeGreaterQueryAtom(0), Chem.CompositeQueryType.COMPOSITE_OR
)


class ParsedMolecule(NamedTuple):
    """A molecule with its stored SMILES."""

    smiles: str
    molecule: Molecule
    is_partially_sanitized: bool  # if so, `molecule` is valid only for Morgan and SMARTS

    def finish_sanitization(self) -> Molecule:
        """Return the fully sanitized molecule, as `Chem.MolFromSmiles` gives it."""
        if not self.is_partially_sanitized:
            return self.molecule
        molecule = Chem.Mol(self.molecule)
        _run_deferred_sanitization(molecule, stereo=has_stereo_marks(self.smiles))
        return molecule

    def remove_atom_maps(self) -> Molecule:
        """Return the fully sanitized molecule without atom map numbers, which are annotations."""
        if self.is_partially_sanitized or not ATOM_MAP.search(self.smiles):
            return self.finish_sanitization()
        molecule = Chem.Mol(self.molecule)
        for atom in molecule.GetAtoms():
            atom.SetAtomMapNum(0)
        Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
        return molecule


def parse_molecule(
    source: str | Molecule, limits: Limits, notation: Notation | None = None
) -> ParsedMolecule:
    """Accept and reject the same input as `parse_structure`, using the fast path if possible."""
    if isinstance(source, str):
        if notation in (None, "smiles") and (parsed := _parse_fast_path_smiles(source, limits)):
            return parsed
        is_molfile = (notation or detect_notation(source)) == "molfile"
        if is_molfile and (parsed := _parse_fast_path_molfile(source, limits)):
            return parsed
    return _parse_stored_smiles(compute_stored_smiles(source, limits, notation), limits)


def has_fast_path_syntax(text: str) -> bool:
    """Return whether `text`, if it is valid SMILES, is one fragment with its parent's skeleton."""
    return _FAST_PATH_SMILES.fullmatch(text) is not None


def _run_deferred_sanitization(molecule: Molecule, *, stereo: bool) -> None:
    Chem.SetConjugation(molecule)
    Chem.SetHybridization(molecule)
    if stereo:
        Chem.CleanupAtropisomers(molecule)
        Chem.CleanupChirality(molecule)
        Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)


def _parse_stored_smiles(text: str, limits: Limits) -> ParsedMolecule:
    return _parse_fast_path_smiles(text, limits) or ParsedMolecule(
        text, parse_smiles(text, limits), False
    )


def _parse_fast_path_smiles(text: str, limits: Limits) -> ParsedMolecule | None:
    length = len(text)
    if length > limits.max_smiles_length or not _FAST_PATH_SMILES.fullmatch(text):
        return None
    molecule = Chem.MolFromSmiles(text, False)
    if molecule is None:
        return None
    if length > limits.max_atoms or length > limits.max_ring_closures:
        check_size(molecule, limits)
    return (
        ParsedMolecule(text, molecule, True)
        if sanitize_molecule(molecule, _MORGAN_SANITIZATION_STEPS)
        else None
    )


def _parse_fast_path_molfile(text: str, limits: Limits) -> ParsedMolecule | None:
    if needs_full_parsing(text):
        return None
    molecule = parse_molfile(text, limits)
    if molecule.HasQuery() or molecule.GetNumAtoms() != molecule.GetNumHeavyAtoms():
        return None
    if not sanitize_molecule(molecule, _MORGAN_SANITIZATION_STEPS):
        return None
    if _needs_isomeric_smiles(molecule, text):
        _run_deferred_sanitization(molecule, stereo=True)
        smiles = write_smiles(molecule, canonical=False)
    else:
        smiles = Chem.MolToSmiles(molecule, isomericSmiles=False, canonical=False)
    if len(smiles) <= limits.max_smiles_length and _FAST_PATH_SMILES.fullmatch(smiles):
        return ParsedMolecule(smiles, molecule, True)
    return _parse_stored_smiles(smiles, limits)


def _needs_isomeric_smiles(molecule: Molecule, molfile: str) -> bool:
    """Whether `molfile` may have stereochemistry, an isotope or a repeating unit."""
    keywords = _V3000_FEATURE_KEYWORDS if "V3000" in molfile else _V2000_FEATURE_KEYWORDS
    return bool(
        molecule.HasSubstructMatch(_STEREO_DOUBLE_BOND)
        or len(molecule.GetAtomsMatchingQuery(_CHIRAL_OR_ISOTOPIC_ATOM))
        or _WEDGE.search(molfile)
        or any(map(molfile.__contains__, keywords))
    )
