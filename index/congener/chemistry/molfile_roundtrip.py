"""Write-then-read checks of molfiles, which both the parser and the writer need."""

import re

from rdkit import Chem

from congener.chemistry import annotations, molfiles, parities
from congener.chemistry.molecule import Molecule, sanitize_molecule, write_smiles
from congener.errors import InvalidInputError
from congener.limits import STORED_LIMITS

_V3000_ATOM_LINE = re.compile(r"^M  V30 (\d+) \S+(?: 0\.0+){3} \d+", re.MULTILINE)


def is_lossless(molfile: str, molecule: Molecule) -> bool:
    """Whether parsing `molfile` gives the same canonical SMILES as `molecule`."""
    try:
        return write_smiles(molfiles.read_molfile(molfile, STORED_LIMITS)) == write_smiles(molecule)
    except InvalidInputError:
        return False


def is_annotation_current(drawn: Molecule, annotated: Molecule) -> bool:
    """Whether a molfile's own structure, `drawn`, is what is written for `annotated`."""
    if parities.has_coordinates(drawn):
        expected = annotations.remove_nontetrahedral_stereo(annotated)
        return write_smiles(drawn) == write_smiles(expected)
    return is_lossless(write_with_parities(annotated), drawn)


def write_with_parities(molecule: Molecule) -> str:
    """Return a V3000 molfile with all atoms at the origin and atom parities for stereochemistry."""
    atom_parities = parities.compute_parities(molecule)
    writable = copy_for_writing(molecule)
    conformer = Chem.Conformer(writable.GetNumAtoms())
    conformer.Set3D(False)
    writable.AddConformer(conformer)

    def append_parity(atom_line: re.Match[str]) -> str:
        parity = atom_parities.get(int(atom_line[1]) - 1)
        return f"{atom_line[0]} CFG={parity}" if parity else atom_line[0]

    # RDKit writes a parity only if it can compute it from 3D coordinates.
    return _V3000_ATOM_LINE.sub(append_parity, Chem.MolToV3KMolBlock(writable, includeStereo=False))


def copy_for_writing(original: Molecule) -> Molecule:
    """Return a copy without conformers, query atoms and bond directions."""
    molecule = Chem.RWMol(original)
    molecule.RemoveAllConformers()
    if molecule.HasQuery():  # RDKit would write a polymer's end groups as hydrogens
        for atom in original.GetAtoms():
            if atom.HasQuery():
                molecule.ReplaceAtom(atom.GetIdx(), Chem.Atom(atom))
        sanitize_molecule(molecule)
    for bond in molecule.GetBonds():  # an adjacent direction would specify an unknown bond
        bond.SetBondDir(Chem.BondDir.NONE)
    return molecule
