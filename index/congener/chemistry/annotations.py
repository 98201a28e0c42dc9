"""A SMILES in a molfile's data Sgroups, for what its atoms, bonds and coordinates cannot express.

Square planar, trigonal bipyramidal and octahedral stereochemistry have no 2D notation, and
double bond geometry has none without coordinates.
"""

from urllib.parse import quote, unquote

from rdkit import Chem
from rdkit.Chem import rdqueries

from congener.chemistry.molecule import Molecule

FIELD_NAME = "CONGENER_SMILES"

_CHUNK_LENGTH = 60  # fits on one V2000 line
_CHIRAL_ATOM = rdqueries.HasChiralTagQueryAtom()
_NONTETRAHEDRAL_TAGS = (
    Chem.ChiralType.CHI_SQUAREPLANAR,
    Chem.ChiralType.CHI_TRIGONALBIPYRAMIDAL,
    Chem.ChiralType.CHI_OCTAHEDRAL,
)


def add_smiles_annotation(molecule: Molecule, smiles: str) -> Molecule:
    """Return a copy of `molecule` with `smiles`, percent-encoded, in consecutive data Sgroups."""
    annotated = Chem.RWMol(molecule)
    encoded = quote(smiles, safe="[]()@=#+/:*")
    for start in range(0, len(encoded), _CHUNK_LENGTH):
        chunk = encoded[start : start + _CHUNK_LENGTH]
        Chem.CreateMolDataSubstanceGroup(annotated, FIELD_NAME, chunk).AddAtomWithIdx(0)
    return annotated


def read_smiles_annotation(molecule: Molecule) -> str | None:
    """Return the SMILES that `add_smiles_annotation` wrote, if there is one."""
    chunks = [
        chunk
        for group in Chem.GetMolSubstanceGroups(molecule)
        if group.HasProp("FIELDNAME") and group.GetProp("FIELDNAME") == FIELD_NAME
        for chunk in group.GetStringVectProp("DATAFIELDS")
    ]
    return unquote("".join(chunks)) or None


def remove_nontetrahedral_stereo(molecule: Molecule) -> Molecule:
    """Return a copy without non-tetrahedral chiral tags, or `molecule` itself if it has none."""
    indices = [
        atom.GetIdx()
        for atom in molecule.GetAtomsMatchingQuery(_CHIRAL_ATOM)
        if atom.GetChiralTag() in _NONTETRAHEDRAL_TAGS
    ]
    if not indices:
        return molecule
    copy = Chem.Mol(molecule)
    for index in indices:
        copy.GetAtomWithIdx(index).SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
    return copy
