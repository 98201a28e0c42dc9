"""Parsing of SMILES, molfiles, InChI and RDKit molecules.

Every notation is first converted to the stored SMILES, and the molecule is parsed from that.
A library that is rebuilt from its stored text therefore has the same fingerprints.
"""

import re
from contextlib import suppress

from rdkit import Chem

from congener.chemistry import annotations, diagnostics, molfile_roundtrip, molfiles
from congener.chemistry.molecule import (
    Molecule,
    check_size,
    reject_query_features,
    sanitize_molecule,
    write_smiles,
)
from congener.chemistry.notation import INVISIBLE_CHARACTERS, Notation, detect_notation
from congener.chemistry.stereo_groups import apply_inchi_stereo_type
from congener.chemistry.tautomers import select_conventional_tautomer
from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS, Limits

_SMILES = re.compile(r"([!-~]+)(?:[ \t]+(\|[^|\r\n]*\|))?")


def strip_invisible_characters(text: str) -> str:
    """Remove leading and trailing whitespace and zero-width characters from a structure."""
    if detect_notation(text) == "molfile":
        return text.removeprefix("\ufeff")  # the first line is a title, even when it is empty
    return text.strip(INVISIBLE_CHARACTERS)


def parse_structure(
    source: str | Molecule, limits: Limits = DEFAULT_LIMITS, notation: Notation | None = None
) -> Molecule:
    """Return a new, sanitized molecule. Raise `InvalidInputError` if `source` is invalid."""
    return parse_smiles(compute_stored_smiles(source, limits, notation), limits)


def compute_stored_smiles(source: str | Molecule, limits: Limits, notation: Notation | None) -> str:
    """Convert `source` to the SMILES that is stored. SMILES input is stripped but not validated."""
    if isinstance(source, Chem.Mol):
        return _convert_molecule_to_smiles(source, limits)
    if not isinstance(source, str):
        raise InvalidInputError(
            "a structure must be SMILES, a molfile, an InChI or an RDKit molecule, "
            f"not {type(source).__name__}"
        )
    notation = notation or detect_notation(source)
    if notation == "molfile":
        return _convert_molfile_to_smiles(source, limits)
    text = source.strip(INVISIBLE_CHARACTERS)
    return _convert_inchi_to_smiles(text, limits) if notation == "inchi" else text


def parse_smiles(text: str, limits: Limits) -> Molecule:
    """Parse SMILES or CXSMILES that has no surrounding whitespace or trailing name."""
    limits.check_limit("max_smiles_length", len(text), "the length of the SMILES")
    if not text:
        raise InvalidInputError("the structure is empty: expected SMILES, a molfile or an InChI")
    match = _SMILES.fullmatch(text)
    # A CXSMILES block may contain free text, and RDKit accepts only ASCII.
    ascii_text = text.encode("ascii", "replace").decode()
    unsanitized = Chem.MolFromSmiles(ascii_text, sanitize=False) if match else None
    if unsanitized is not None:
        check_size(unsanitized, limits)
        if (molecule := Chem.MolFromSmiles(ascii_text)) is not None:
            return molecule
        reason = diagnostics.diagnose_sanitization(unsanitized)
    elif match and Chem.MolFromSmiles(match[1], sanitize=False) is not None:
        reason = "its CXSMILES block (|...|) cannot be parsed"
    else:
        reason = diagnostics.diagnose_smiles(match[1] if match else text)
    raise InvalidInputError(f"{diagnostics.quote_excerpt(text)} is not valid SMILES: {reason}")


def _convert_molfile_to_smiles(text: str, limits: Limits) -> str:
    molecule = molfiles.read_molfile(text, limits)
    if annotations.FIELD_NAME in text and (smiles := annotations.read_smiles_annotation(molecule)):
        # An editor may have changed the atoms or wedges and kept the annotation.
        with suppress(InvalidInputError):
            if molfile_roundtrip.is_annotation_current(molecule, parse_smiles(smiles, limits)):
                return smiles
    return write_smiles(molecule)


def _convert_inchi_to_smiles(text: str, limits: Limits) -> str:
    limits.check_limit("max_smiles_length", len(text), "the length of the InChI")
    reason = diagnostics.diagnose_characters(text)
    unsanitized = None if reason else Chem.MolFromInchi(text, sanitize=False, removeHs=False)
    if unsanitized is not None:
        check_size(unsanitized, limits)
        if (molecule := Chem.MolFromInchi(text)) is None:
            reason = diagnostics.diagnose_sanitization(unsanitized)
        elif _has_same_formula(molecule, text):
            molecule = apply_inchi_stereo_type(molecule, text)
            has_fixed_hydrogens = "/f" in text
            return write_smiles(
                molecule if has_fixed_hydrogens else select_conventional_tautomer(molecule)
            )
    reason = reason or "it must start with InChI=1S/ and have layers consistent with its formula"
    raise InvalidInputError(f"{diagnostics.quote_excerpt(text)} is not a valid InChI: {reason}")


def _has_same_formula(molecule: Molecule, inchi: str) -> bool:
    """Detect a truncated InChI, which RDKit would parse as a different molecule."""
    recomputed = Chem.rdinchi.MolToInchi(molecule, "-SNon")[0]
    return bool(recomputed.split("/")[1:2] == inchi.split("/")[1:2]) or "/r" in inchi


def _convert_molecule_to_smiles(original: Molecule, limits: Limits) -> str:
    check_size(original, limits)
    if molfiles.has_alias_or_parity_properties(original):
        return write_smiles(molfiles.resolve_aliases_and_parities(original, limits))
    reject_query_features(original)
    molecule = Chem.Mol(original)
    if not sanitize_molecule(molecule):
        reason = diagnostics.diagnose_sanitization(Chem.Mol(original))
        raise InvalidInputError(f"the molecule is not valid: {reason}")
    return write_smiles(Chem.RemoveHs(molecule, sanitize=False))
