"""Reading molfiles, including the labels and atom parities that RDKit parses and then ignores."""

import re

from rdkit import Chem
from rdkit.Chem import rdqueries

from congener.chemistry import aliases, annotations, diagnostics, parities
from congener.chemistry.molecule import (
    Molecule,
    check_size,
    reject_query_features,
    sanitize_molecule,
)
from congener.errors import InvalidInputError
from congener.limits import Limits

_V3000_ATOMS = re.compile(r"V30 (?i:COUNTS) +(\d{1,18})")
_SYMBOL = "|".join(aliases.ELEMENT_HOMONYMS.values())
# The leading line feed lets the regular expression engine skip to the start of each line.
_LABEL_OR_PARITY = re.compile(
    rf"""\n(?: [AG][ ][ ][ \d]{{2}}\d                       # an alias or a group abbreviation
            | M[ ][ ](?: STY.*[ ]SUP
                       | V30[ ]++\d++[ ]++(?: (?i:SUP)[ ] | (?:{_SYMBOL})[ ]
                                            | \S++(?:[ ]++[0.-]++){{3}}[ ].*(?i:CFG)=[12] ) )
            | .{{31}}(?:{_SYMBOL})[ ]
            | [ 0.-]{{30}}[ ].{{10}}[12]                    # a parity on an atom at the origin
          )""",
    re.VERBOSE,
)
_GROUP_ABBREVIATION = re.compile(r"\nG  ([ \d]{2}\d).*\n(.*)")
_ALIAS_ATOM = rdqueries.HasPropQueryAtom(aliases.ALIAS_PROPERTY)
_PARITY_ATOM = rdqueries.HasPropQueryAtom(parities.PARITY_PROPERTY)


def has_aliases_or_parities(molfile: str) -> bool:
    """Test the text for aliases, superatoms, or atom parities without coordinates.

    Release 0.2.0 ignored these, so the SMILES that it stored for such a molfile may be wrong.
    """
    return _LABEL_OR_PARITY.search(molfile) is not None


def needs_full_parsing(molfile: str) -> bool:
    """Whether the result of `parse_molfile` may be incomplete, even after sanitization."""
    return annotations.FIELD_NAME in molfile or has_aliases_or_parities(molfile)


def has_alias_or_parity_properties(molecule: Molecule) -> bool:
    """Whether a molecule that the caller read from a molfile has labels or parities to resolve."""
    return bool(
        len(molecule.GetAtomsMatchingQuery(_ALIAS_ATOM))
        or aliases.find_superatom_labels(molecule)
        or (len(molecule.GetAtomsMatchingQuery(_PARITY_ATOM)) and _uses_parities(molecule))
    )


def parse_molfile(text: str, limits: Limits) -> Molecule:
    """Return the atoms and bonds of a molfile, within the limits but not yet sanitized."""
    limits.check_limit("max_molfile_bytes", len(text), "the size of the molfile")
    if "V3000" in text:  # RDKit allocates the declared counts before it reads an atom
        for atom_count in _V3000_ATOMS.findall(text):
            limits.check_limit("max_atoms", int(atom_count), "the number of atoms")
    if text.count("\nM  END") > 1:
        raise InvalidInputError("the molfile holds several structures: pass one at a time")
    molecule = Chem.MolFromMolBlock(_encode_molfile(text), sanitize=False, removeHs=False)
    if molecule is None:
        molecule = _parse_with_label_symbols(text)
    check_size(molecule, limits)
    return molecule


def read_molfile(text: str, limits: Limits) -> Molecule:
    """Return the sanitized molecule of a molfile, with its abbreviations expanded."""
    unsanitized = parse_molfile(text, limits)
    if has_aliases_or_parities(text):
        _copy_group_abbreviations(text, unsanitized)
    elif (molecule := Chem.MolFromMolBlock(_encode_molfile(text))) is not None:
        reject_query_features(molecule)
        return molecule
    return resolve_aliases_and_parities(unsanitized, limits)


def resolve_aliases_and_parities(original: Molecule, limits: Limits) -> Molecule:
    """Return a sanitized copy with labels expanded and, without coordinates, parities applied."""
    molecule = Chem.RWMol(original)
    if _uses_parities(molecule):
        parities.apply_parities(molecule)
    aliases.expand_labels(molecule, limits)
    return _sanitize_molecule(molecule)


def _uses_parities(molecule: Molecule) -> bool:
    # With coordinates, the format specifies that parities are ignored.
    return bool(molecule.GetNumConformers()) and not parities.has_coordinates(molecule)


def _sanitize_molecule(unsanitized: Molecule) -> Molecule:
    molecule = Chem.Mol(unsanitized)
    if not sanitize_molecule(molecule):
        raise InvalidInputError(
            f"the molfile is not valid: {diagnostics.diagnose_sanitization(unsanitized)}"
        )
    reject_query_features(molecule)
    molecule = Chem.RemoveHs(molecule)
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    return molecule


def _parse_with_label_symbols(text: str) -> Molecule:
    """Parse a molfile that has a label such as `Ph` in place of an element symbol."""
    molecule = Chem.MolFromMolBlock(
        _encode_molfile(text), sanitize=False, removeHs=False, strictParsing=False
    )
    if molecule is None or not aliases.find_symbol_labels(molecule):
        raise InvalidInputError(f"the molfile cannot be read: {diagnostics.diagnose_molfile(text)}")
    return molecule


def _copy_group_abbreviations(text: str, molecule: Molecule) -> None:
    """Turn each V2000 `G` line into an alias if the group that it labels is a single atom."""
    for atom_number, label in _GROUP_ABBREVIATION.findall(text):
        index = int(atom_number.split()[-1]) - 1
        if 0 <= index < molecule.GetNumAtoms():
            atom = molecule.GetAtomWithIdx(index)
            if atom.GetDegree() == 1:
                atom.SetProp(aliases.ALIAS_PROPERTY, label.encode(errors="replace"))


def _encode_molfile(text: str) -> bytes:
    return text.removeprefix("\ufeff").encode(errors="replace")
