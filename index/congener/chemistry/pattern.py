"""A parsed substructure pattern, matched with RDKit."""

from dataclasses import dataclass, field

from rdkit import Chem

MATCH_PARAMETERS = Chem.SubstructMatchParameters()
"""The parameters that define whether a molecule matches a query. Do not modify them."""
MATCH_PARAMETERS.useChirality = True
MATCH_PARAMETERS.useEnhancedStereo = True  # an AND or OR group matches either enantiomer's query
MATCH_PARAMETERS.maxRecursiveMatches = 1_000_000  # the default misses atoms in large molecules


@dataclass(frozen=True, slots=True)
class Pattern:
    """Alternative queries: a compound contains the pattern if it matches any of them."""

    smarts: tuple[str, ...]
    """The text of each query."""
    queries: tuple[Chem.Mol, ...] = field(compare=False, repr=False)
    """`Chem.MolFromSmarts` of each text. They are shared through a cache: do not modify them."""
    matches_loaded_form: bool
    """Whether a match in a compound's loaded form counts, as well as one in its parent."""

    def matches(self, parent: Chem.Mol, loaded_form: Chem.Mol | None = None) -> bool:
        """Whether a compound contains the pattern. The running time is unbounded."""
        molecules = [parent]
        if self.matches_loaded_form and loaded_form is not None:
            molecules.append(loaded_form)
        return any(
            molecule.HasSubstructMatch(query, MATCH_PARAMETERS)
            for molecule in molecules
            for query in self.queries
        )

    def find_matching_atoms(self, molecule: Chem.Mol, parent: Chem.Mol | None = None) -> list[int]:
        """Return the sorted indices of the atoms of `molecule` that are in a match.

        Matches in `parent`, the standardized form of `molecule`, are mapped onto `molecule` if it
        has none itself. Up to 1,000 matches of each query count. The running time is unbounded.
        """
        atoms = self._collect_atoms(molecule)
        if not atoms and parent is not None and (parent_atoms := self._collect_atoms(parent)):
            mapping = molecule.GetSubstructMatch(_create_skeleton_query(parent))
            atoms = {mapping[atom] for atom in parent_atoms} if mapping else set()
        return sorted(atoms)

    def _collect_atoms(self, molecule: Chem.Mol) -> set[int]:
        return {
            atom
            for query in self.queries
            for match in molecule.GetSubstructMatches(query, MATCH_PARAMETERS)
            for atom in match
        }


def _create_skeleton_query(molecule: Chem.Mol) -> Chem.Mol:
    """Return a query for the elements and connectivity of `molecule`."""
    parameters = Chem.AdjustQueryParameters.NoAdjustments()
    parameters.makeBondsGeneric = True
    skeleton = Chem.AdjustQueryProperties(molecule, parameters)
    for atom in skeleton.GetAtoms():
        atom.SetFormalCharge(0)
    return skeleton
