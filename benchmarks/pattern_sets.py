"""Seeded substructure queries: fragments, whole molecules and RDKit's SMARTS filters."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rdkit import Chem
from rdkit.Chem import BRICS, FilterCatalog
from rdkit.Chem.Scaffolds import MurckoScaffold

FRAGMENT_ATOM_COUNTS = range(5, 26)
_MOLECULE_PICKLE_MAGIC = b"\xef\xbe\xad\xde"
_ACYCLIC_SINGLE_BOND = Chem.MolFromSmarts("[R]-!@*")


class Pattern(NamedTuple):
    """A query as SMARTS with its literal meaning, or as the SMILES that a user would type."""

    text: str
    is_smarts: bool

    @property
    def argument(self) -> str:
        """The value for `contains`."""
        return f"smarts:{self.text}" if self.is_smarts else self.text

    def parse_with_rdkit(self) -> Chem.Mol:
        """Return the query molecule."""
        return (Chem.MolFromSmarts if self.is_smarts else Chem.MolFromSmiles)(self.text)


def iterate_fragments(molecule: Chem.Mol) -> Iterator[Chem.Mol]:
    """Yield the Murcko scaffold, the BRICS fragments and the ring systems of `molecule`."""
    yield MurckoScaffold.GetScaffoldForMol(molecule)
    cut_molecules = [BRICS.BreakBRICSBonds(molecule)]
    atom_pairs = molecule.GetSubstructMatches(_ACYCLIC_SINGLE_BOND)
    if bonds := [molecule.GetBondBetweenAtoms(*pair).GetIdx() for pair in atom_pairs]:
        cut_molecules.append(Chem.FragmentOnBonds(molecule, bonds))
    for cut_molecule in cut_molecules:
        for atom in cut_molecule.GetAtoms():
            if not atom.GetAtomicNum():  # cap each attachment point with a hydrogen
                atom.SetAtomicNum(1)
                atom.SetIsotope(0)
        yield from Chem.GetMolFrags(Chem.RemoveHs(cut_molecule), asMols=True)


def generate_fragments(compounds: Sequence[str], seed: int) -> list[str]:
    """Return the distinct fragments of `compounds` as SMILES, in random order."""
    fragments = {
        Chem.MolToSmiles(fragment)
        for molecule in filter(None, map(Chem.MolFromSmiles, compounds))
        for fragment in iterate_fragments(molecule)
        if fragment.GetNumAtoms() in FRAGMENT_ATOM_COUNTS
    }
    return shuffle_distinct([smiles for smiles in fragments if Chem.MolFromSmiles(smiles)], seed)


def generate_molecules(compounds: Sequence[str], parents: Sequence[str], seed: int) -> list[str]:
    """Return `compounds` and as many of the library's `parents`, in random order."""
    stored = random.Random(seed).sample(parents, min(len(parents), len(compounds)))
    molecules = filter(None, map(Chem.MolFromSmiles, [*compounds, *stored]))
    smiles = [text for text in map(Chem.MolToSmiles, molecules) if "." not in text]
    return shuffle_distinct(smiles, seed)


def list_smarts_filters(seed: int) -> list[str]:
    """Return RDKit's PAINS, Brenk and functional-group SMARTS, in random order."""
    queries = list(FilterCatalog.GetFlattenedFunctionalGroupHierarchy().values())
    names = FilterCatalog.FilterCatalogParams.FilterCatalogs
    for catalog in map(FilterCatalog.FilterCatalog, [names.PAINS, names.BRENK]):
        for index in range(catalog.GetNumEntries()):
            # An entry exposes its query molecule only through its serialization.
            serialized = catalog.GetEntry(index).Serialize()
            queries.append(Chem.Mol(serialized[serialized.index(_MOLECULE_PICKLE_MAGIC) :]))
    return shuffle_distinct(list(map(Chem.MolToSmarts, queries)), seed)


def convert_to_smarts(structures: Sequence[str]) -> list[str]:
    """Return the distinct SMARTS of the SMILES `structures`, in order."""
    return list({Chem.MolToSmarts(Chem.MolFromSmiles(smiles)): None for smiles in structures})


def shuffle_distinct(texts: Sequence[str], seed: int) -> list[str]:
    """Return the distinct `texts` in an order that depends only on `seed`."""
    distinct = sorted(set(texts))
    return random.Random(seed).sample(distinct, len(distinct))
