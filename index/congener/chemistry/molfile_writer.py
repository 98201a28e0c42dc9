"""Writing molfiles from which the same structure, with its stereochemistry, is read back."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from rdkit import Chem
from rdkit.Chem import rdCoordGen, rdDepictor

from congener.chemistry import annotations
from congener.chemistry.molecule import Molecule
from congener.chemistry.molfile_roundtrip import copy_for_writing, is_lossless, write_with_parities
from congener.chemistry.parsing import compute_stored_smiles, parse_smiles
from congener.limits import DEFAULT_LIMITS, Limits

# Without any of these, a SMILES has no feature that a molfile can lose.
_NEEDS_VERIFICATION = re.compile(r"[\[/\\|*$~<>]")
_STEREO_MARK = re.compile(r"[@/\\]|[|,]w[UD]:")


def write_molfile(structure: str, limits: Limits = DEFAULT_LIMITS) -> str:
    """Return a molfile with 2D coordinates, from which the same stereoisomer is read back."""
    smiles = compute_stored_smiles(structure, limits, None)
    return write_with_coordinates(parse_smiles(smiles, limits), smiles, limits)


def write_with_coordinates(molecule: Molecule, smiles: str, limits: Limits) -> str:
    """Return a molfile of `molecule`, which was read from `smiles`.

    It has no coordinates if every layout would show another stereoisomer.
    """
    if molecule.GetNumAtoms() > limits.max_atoms_beyond_morgan and not _STEREO_MARK.search(smiles):
        return write_without_coordinates(molecule, smiles)  # a layout takes cubic time
    drawable = annotations.remove_nontetrahedral_stereo(molecule)
    for layout in _generate_layouts(drawable, limits):
        molfile = str(Chem.MolToMolBlock(layout))
        if not _NEEDS_VERIFICATION.search(smiles):
            return molfile
        if is_lossless(molfile, drawable):
            if drawable is molecule:
                return molfile
            return str(Chem.MolToMolBlock(annotations.add_smiles_annotation(layout, smiles)))
    return write_without_coordinates(molecule, smiles)


def write_without_coordinates(molecule: Molecule, smiles: str) -> str:
    """Return a molfile with atom parities, annotated with `smiles` if they are not sufficient."""
    molfile = write_with_parities(molecule)
    if not _NEEDS_VERIFICATION.search(smiles) or is_lossless(molfile, molecule):
        return molfile
    return write_with_parities(annotations.add_smiles_annotation(molecule, smiles))


def compute_layout(molecule: Molecule, limits: Limits) -> Chem.Conformer:
    """Return the first 2D coordinates that preserve the stereochemistry, or else the first."""
    drawable = annotations.remove_nontetrahedral_stereo(molecule)
    conformers = []
    for layout in _generate_layouts(drawable, limits):
        conformers.append(Chem.Conformer(layout.GetConformer()))
        if is_lossless(Chem.MolToMolBlock(layout), drawable):
            return conformers[-1]
    return conformers[0]


def _generate_layouts(original: Molecule, limits: Limits) -> Iterator[Molecule]:
    molecule = copy_for_writing(original)
    simplified = _open_largest_rings(molecule, limits.max_picture_rings)
    rdDepictor.Compute2DCoords(simplified, forceRDKit=True)
    molecule.AddConformer(simplified.GetConformer())
    yield molecule
    is_small = molecule.GetNumAtoms() <= limits.max_picture_atoms
    if is_small and simplified.GetNumBonds() == molecule.GetNumBonds():
        rdCoordGen.AddCoords(molecule)
        yield molecule


def _open_largest_rings(molecule: Chem.Mol, max_ring_count: int) -> Chem.Mol:
    """Return a copy with bonds of the largest rings removed, leaving at most `max_ring_count`."""
    simplified = Chem.RWMol(molecule)
    while simplified.GetRingInfo().NumRings() > max_ring_count:
        rings = simplified.GetRingInfo().BondRings()
        max_ring_size = max(map(len, rings))
        # Removing the most shared bond eliminates the most rings.
        ring_counts_by_bond = Counter(
            chain.from_iterable(ring for ring in rings if len(ring) == max_ring_size)
        )
        bond = simplified.GetBondWithIdx(ring_counts_by_bond.most_common(1)[0][0])
        simplified.RemoveBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())
        Chem.GetSymmSSSR(simplified)
    return simplified
