"""InChI generation, and InChIKey parsing."""

import re

from rdkit import Chem

from congener.chemistry.diagnostics import quote_excerpt
from congener.chemistry.molecule import Molecule
from congener.chemistry.parsing import strip_invisible_characters
from congener.errors import InvalidInputError, LimitError

FIRST_BLOCK_LENGTH = 14

_TIMEOUT_SECONDS = 5
_STANDARD_OPTIONS = f"-AuxNone -W{_TIMEOUT_SECONDS}"
_SUPPORTED_BOND_TYPES = (
    Chem.BondType.SINGLE,
    Chem.BondType.DOUBLE,
    Chem.BondType.TRIPLE,
    Chem.BondType.AROMATIC,
)
_UNSUPPORTED_BOND = Chem.MolFromSmarts("*!-;!=;!#;!:*")
_WILDCARD = Chem.MolFromSmarts("[#0]")
_WILDCARD_SUBSTITUTE = 86  # radon: InChI neither disconnects it nor moves hydrogens to it

_KEY_PREFIX = "INCHIKEY="
_KEY = re.compile(r"[A-Z]{14}(?:-[A-Z]{8}[SN]A-[A-Z])?")
# Malformed keys: a first block with a separator, or one word in capitals. Neither is a name.
_KEY_SHAPE = re.compile(
    r"(?i:[A-Z\d]{12,16}[-_\u2010-\u2015][-\w\u2010-\u2015]{0,16})|[A-Z]{10,28}"
)
_UNBRANCHED_SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIbcnops\d-])*")


def compute_inchikey(molecule: Molecule) -> str | None:
    """Return the standard InChIKey, or None if there is none, as for a wildcard atom."""
    inchi = Chem.rdinchi.MolToInchi(_remove_unsupported_bonds(molecule), _STANDARD_OPTIONS)[0]
    return str(Chem.rdinchi.InchiToInchiKey(inchi)) if inchi else None


def compute_comparison_inchi(molecule: Molecule) -> str:
    """Return the layers of the standard InChI, extended to wildcards and to over 1,023 atoms."""
    molecule = _remove_unsupported_bonds(molecule)
    if molecule.HasSubstructMatch(_WILDCARD):
        molecule = Chem.Mol(molecule)
        for atom in molecule.GetAtoms():
            atom.SetAtomicNum(atom.GetAtomicNum() or _WILDCARD_SUBSTITUTE)
    inchi, _, message, *_ = Chem.rdinchi.MolToInchi(
        molecule, f"{_STANDARD_OPTIONS} -LargeMolecules"
    )
    if not inchi:
        raise LimitError(f"cannot compare tautomers: InChI generation failed ({message})")
    return str(inchi)


def remove_layers(inchi: str, prefixes: str) -> str:
    """Return `inchi` without the layers that start with one of the letters of `prefixes`."""
    return re.sub(f"/[{prefixes}][^/]*", "", inchi)


def is_inchikey_like(text: str) -> bool:
    """Return whether `text` is intended as an InChIKey, even a malformed one. SMILES never is."""
    text = strip_invisible_characters(text)
    if text.upper().startswith(_KEY_PREFIX):
        return True
    has_key_shape = _KEY.fullmatch(text.upper()) or _KEY_SHAPE.fullmatch(text)
    return bool(has_key_shape) and not _UNBRANCHED_SMILES.fullmatch(text)


def parse_inchikey(text: str) -> str:
    """Return an InChIKey or its first block in upper case, without the prefix `InChIKey=`."""
    key = strip_invisible_characters(text).upper().removeprefix(_KEY_PREFIX).lstrip()
    if not _KEY.fullmatch(key):
        raise InvalidInputError(
            f"{quote_excerpt(text)} is a malformed InChIKey: expected blocks of 14, 10 and 1 "
            "letters, as in BSYNRYMUTXBXSQ-UHFFFAOYSA-N, or the first block alone"
        )
    return key


def _remove_unsupported_bonds(molecule: Molecule) -> Molecule:
    """Remove dative and similar bonds, which InChI rejects, although it disconnects metals."""
    if not molecule.HasSubstructMatch(_UNSUPPORTED_BOND):
        return molecule
    disconnected = Chem.RWMol(molecule)
    for bond in molecule.GetBonds():
        if bond.GetBondType() not in _SUPPORTED_BOND_TYPES:
            for atom in (bond.GetBeginAtom(), bond.GetEndAtom()):
                disconnected_atom = disconnected.GetAtomWithIdx(atom.GetIdx())
                disconnected_atom.SetNumExplicitHs(atom.GetTotalNumHs())
                disconnected_atom.SetNoImplicit(True)
            disconnected.RemoveBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())
    disconnected.UpdatePropertyCache(strict=False)
    Chem.FastFindRings(disconnected)
    return disconnected
