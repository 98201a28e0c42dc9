"""An editable form of a query molecule, with stereochemistry that does not depend on bond order."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from rdkit import Chem
from rdkit.Chem import rdqueries

from congener.chemistry.pattern_rewriting.expressions import get_expression

BondKey = tuple[int, int]
"""The indices of a bond's begin and end atoms."""

IMPLICIT_BOND = ""
"""The expression of an unwritten bond: single or aromatic."""

_TETRAHEDRAL_TAGS = (Chem.ChiralType.CHI_TETRAHEDRAL_CCW, Chem.ChiralType.CHI_TETRAHEDRAL_CW)
_CHIRAL_ATOM = rdqueries.HasChiralTagQueryAtom()
_RECURSION_PLACEHOLDER = re.compile(r"\$\(\[(\d+)\*\]\)")
_IS_TRANS = {
    Chem.BondStereo.STEREOE: True,
    Chem.BondStereo.STEREOTRANS: True,
    Chem.BondStereo.STEREOZ: False,
    Chem.BondStereo.STEREOCIS: False,
}
# Equivalent to `=`, but RDKit's parser derives no geometry for it from adjacent `/` and `\` bonds.
_DOUBLE_BOND_WITHOUT_GEOMETRY = "!-&="


class Stereocenter(NamedTuple):
    """A tetrahedral center. An implicit hydrogen or a lone pair counts as the last neighbor."""

    neighbors: tuple[int, ...]
    is_clockwise: bool

    def reorder_neighbors(self, neighbors: list[int]) -> "Stereocenter":
        """Return the same configuration for `neighbors`; any omitted neighbor counts as last."""
        order = [*neighbors, *(atom for atom in self.neighbors if atom not in neighbors)]
        inversion_count = sum(a > b for a, b in combinations(map(self.neighbors.index, order), 2))
        return Stereocenter(tuple(neighbors), self.is_clockwise != bool(inversion_count % 2))


class BondGeometry(NamedTuple):
    """A double bond's geometry, relative to one neighbor of its begin atom and one of its end."""

    reference_atoms: tuple[int, int]
    is_trans: bool


@dataclass(slots=True)
class QueryGraph:
    """SMARTS expressions of atoms and bonds. Atom indices do not change when atoms are removed."""

    atoms: dict[int, str]
    bonds: dict[BondKey, str]
    stereocenters: dict[int, Stereocenter] = field(default_factory=dict)
    geometries: dict[BondKey, BondGeometry] = field(default_factory=dict)
    stereo_groups: list[tuple[Chem.StereoGroupType, list[int]]] = field(default_factory=list)

    @classmethod
    def from_smarts(cls, smarts: str) -> "QueryGraph":
        """Parse valid SMARTS or CXSMARTS."""
        recursions: list[str] = []
        query = Chem.MolFromSmarts(_mask_recursions(smarts, recursions))
        unmarked_query = Chem.Mol(query)
        Chem.RemoveStereochemistry(unmarked_query)
        graph = cls({}, {})
        for index, atom in enumerate(list_atoms(unmarked_query)):
            atom.SetAtomMapNum(0)
            graph.atoms[index] = _restore_recursions(get_expression(atom), recursions)
        for bond in list_bonds(unmarked_query):
            graph.bonds[get_bond_key(bond)] = bond.GetSmarts().strip("/\\")
        graph.copy_stereochemistry(query)
        return graph

    def copy_stereochemistry(self, molecule: Chem.Mol) -> None:
        """Add the stereochemistry of `molecule`, whose atom indices are those of this graph."""
        self.stereocenters = _get_stereocenters(molecule)
        for key in (key for key, expression in self.bonds.items() if "=" in expression):
            bond = molecule.GetBondBetweenAtoms(*key)
            if bond.GetStereo() in _IS_TRANS:
                first, second = bond.GetStereoAtoms()
                self.geometries[key] = BondGeometry((first, second), _IS_TRANS[bond.GetStereo()])
        self.stereo_groups = [
            (group.GetGroupType(), [atom.GetIdx() for atom in group.GetAtoms()])
            for group in molecule.GetStereoGroups()
            if group.GetGroupType() != Chem.StereoGroupType.STEREO_ABSOLUTE
        ]

    def copy(self) -> "QueryGraph":
        """Return a graph that can be edited independently."""
        return QueryGraph(
            dict(self.atoms),
            dict(self.bonds),
            dict(self.stereocenters),
            dict(self.geometries),
            list(self.stereo_groups),
        )

    def compute_adjacency(self) -> dict[int, list[int]]:
        """Return the neighbors of each atom, in the order of `bonds`."""
        adjacency: dict[int, list[int]] = {atom: [] for atom in self.atoms}
        for begin, end in self.bonds:
            adjacency[begin].append(end)
            adjacency[end].append(begin)
        return adjacency

    def find_bond_key(self, first: int, second: int) -> BondKey:
        """Return the key of the bond between two atoms, given in either order."""
        return (first, second) if (first, second) in self.bonds else (second, first)

    def write_smarts(self, *, is_recursive: bool = False) -> str:
        """Return SMARTS, or CXSMARTS if there are stereo groups.

        With `is_recursive`, the text is valid inside `$(...)` and starts at the first atom.
        """
        recursions: list[str] = []
        query = self._build_query(recursions)
        smarts = _write_query(query, is_recursive)
        if self.stereocenters and (inverted_atoms := _find_inverted_atoms(query, smarts)):
            for atom in inverted_atoms:
                atom.InvertChirality()
            smarts = _write_query(query, is_recursive)
        return _restore_recursions(smarts, recursions)

    def _build_query(self, recursions: list[str]) -> Chem.RWMol:
        query = Chem.RWMol()
        indices = {
            atom: query.AddAtom(_parse_atom(_mask_recursions(expression, recursions)))
            for atom, expression in self.atoms.items()
        }
        for (begin, end), expression in self.bonds.items():
            bond_count = query.AddBond(indices[begin], indices[end], Chem.BondType.SINGLE)
            query.ReplaceBond(bond_count - 1, _parse_bond(expression))
        if self.stereocenters:
            self._set_stereocenters(query, indices)
        if self.geometries:
            self._set_geometries(query, indices)
        return query

    def _set_stereocenters(self, query: Chem.RWMol, indices: dict[int, int]) -> None:
        adjacency = self.compute_adjacency()
        for atom, stereocenter in self.stereocenters.items():
            is_clockwise = stereocenter.reorder_neighbors(adjacency[atom]).is_clockwise
            query.GetAtomWithIdx(indices[atom]).SetChiralTag(_TETRAHEDRAL_TAGS[is_clockwise])
        query.SetStereoGroups(
            [
                Chem.CreateStereoGroup(group_type, query, members)
                for group_type, atoms in self.stereo_groups
                if (members := [indices[atom] for atom in atoms if atom in self.stereocenters])
            ]
        )

    def _set_geometries(self, query: Chem.RWMol, indices: dict[int, int]) -> None:
        for (begin, end), (reference_atoms, is_trans) in self.geometries.items():
            bond = query.GetBondBetweenAtoms(indices[begin], indices[end])
            bond.SetStereoAtoms(*(indices[atom] for atom in reference_atoms))
            bond.SetStereo(Chem.BondStereo.STEREOTRANS if is_trans else Chem.BondStereo.STEREOCIS)
        Chem.SetDoubleBondNeighborDirections(query)
        directed_atoms = {
            atom
            for bond in list_bonds(query)
            if bond.GetBondDir() != Chem.BondDir.NONE
            for atom in get_bond_key(bond)
        }
        for index, (key, expression) in enumerate(self.bonds.items()):
            is_unspecified = expression == "=" and key not in self.geometries
            if is_unspecified and all(indices[atom] in directed_atoms for atom in key):
                query.ReplaceBond(index, _parse_bond(_DOUBLE_BOND_WITHOUT_GEOMETRY))


def list_atoms(molecule: Chem.Mol) -> list[Chem.Atom]:
    """Return the atoms, several times faster than iterating over `GetAtoms`."""
    return list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))


def list_bonds(molecule: Chem.Mol) -> list[Chem.Bond]:
    """Return the bonds, several times faster than iterating over `GetBonds`."""
    return list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))


def get_bond_key(bond: Chem.Bond) -> BondKey:
    """Return the indices of the begin and end atoms of `bond`."""
    return bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()


def _mask_recursions(text: str, recursions: list[str]) -> str:
    """Append each outermost `$(...)` to `recursions`, and replace it with a numbered placeholder.

    RDKit's writer changes the meaning of a recursion whose first atom is a stereocenter.
    """
    if "$(" not in text:
        return text
    chunks = []
    depth = start = 0
    for match in re.finditer(r"\$?\(|\)", text):
        if depth == 0 and match[0] == "$(":
            chunks.append(text[start : match.start()])
            depth, start = 1, match.start()
        elif depth > 0:
            depth += -1 if match[0] == ")" else 1
            if depth == 0:
                recursions.append(text[start : match.end()])
                chunks.append(f"$([{len(recursions)}*])")
                start = match.end()
    return "".join(chunks) + text[start:]


def _restore_recursions(text: str, recursions: list[str]) -> str:
    if not recursions:
        return text
    return _RECURSION_PLACEHOLDER.sub(lambda match: recursions[int(match[1]) - 1], text)


def _get_stereocenters(molecule: Chem.Mol) -> dict[int, Stereocenter]:
    stereocenters = {}
    for atom in molecule.GetAtomsMatchingQuery(_CHIRAL_ATOM):
        if (tag := atom.GetChiralTag()) in _TETRAHEDRAL_TAGS:
            index = atom.GetIdx()
            neighbors = tuple(bond.GetOtherAtomIdx(index) for bond in atom.GetBonds())
            stereocenters[index] = Stereocenter(neighbors, tag == _TETRAHEDRAL_TAGS[1])
    return stereocenters


def _write_query(query: Chem.Mol, is_recursive: bool) -> str:
    if is_recursive:
        return str(Chem.MolToSmarts(query, rootedAtAtom=0))
    return str((Chem.MolToCXSmarts if query.GetStereoGroups() else Chem.MolToSmarts)(query))


def _find_inverted_atoms(query: Chem.Mol, smarts: str) -> list[Chem.Atom]:
    """Return the atoms of `query` whose configuration differs when its `smarts` is parsed.

    RDKit's writer and parser disagree on a center with three neighbors and a ring closure.
    """
    output_order = list(map(int, re.findall(r"\d+", query.GetProp("_smilesAtomOutputOrder"))))
    expected_centers = _get_stereocenters(query)
    inverted_atoms = []
    for position, parsed in _get_stereocenters(Chem.MolFromSmarts(smarts)).items():
        index = output_order[position]
        neighbors = [output_order[neighbor] for neighbor in parsed.neighbors]
        if expected_centers[index].reorder_neighbors(neighbors).is_clockwise != parsed.is_clockwise:
            inverted_atoms.append(query.GetAtomWithIdx(index))
    return inverted_atoms


@lru_cache(maxsize=256)
def _parse_atom(expression: str) -> Chem.Atom:
    return Chem.AtomFromSmarts(f"[{expression}]")


@lru_cache(maxsize=256)
def _parse_bond(expression: str) -> Chem.Bond:
    # BondFromSmarts reads neither the implicit bond nor a dative one.
    return Chem.MolFromSmarts(f"*{expression}*").GetBondWithIdx(0)
