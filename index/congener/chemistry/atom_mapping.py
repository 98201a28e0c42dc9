"""Atom mapping between a hit and the query.

A maximum common substructure search can take minutes. Common substructures are instead grown
greedily from the atom pairs with the largest equal environments, in polynomial time.
"""

from heapq import heappop, heappush
from typing import NamedTuple, Self

from congener.chemistry.molecule import Molecule

_MAX_RADIUS = 4
_MAX_SEEDS = 6
_MIN_SECONDARY_SUBSTRUCTURE_ATOMS = 3
_MAX_SUBSTRUCTURES = 4


class MolecularGraph(NamedTuple):
    """The adjacency lists and atom environment hashes of a molecule, by atom index."""

    bonds: list[dict[int, int]]  # neighbor index -> bond type and ring flag
    atom_environments: list[tuple[int, ...]]  # one hash for each radius, 0 to _MAX_RADIUS

    @classmethod
    def from_molecule(cls, molecule: Molecule) -> Self:
        """Build the graph of `molecule`."""
        atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
        layers = [[hash((atom.GetAtomicNum(), atom.IsInRing())) for atom in atoms]]
        bonds: list[dict[int, int]] = [{} for _ in layers[0]]
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
            begin, end = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
            bonds[begin][end] = bonds[end][begin] = 2 * int(bond.GetBondType()) + bond.IsInRing()
        for _ in range(_MAX_RADIUS):
            previous = layers[-1]
            layers.append(
                [
                    hash(
                        (
                            atom_hash,
                            *sorted(
                                [
                                    (bond_type, previous[neighbor])
                                    for neighbor, bond_type in atom_bonds.items()
                                ]
                            ),
                        )
                    )
                    for atom_hash, atom_bonds in zip(previous, bonds, strict=True)
                ]
            )
        return cls(bonds, list(zip(*layers, strict=True)))


def find_common_substructures(hit: MolecularGraph, query: MolecularGraph) -> list[dict[int, int]]:
    """Return disjoint connected mappings from `hit` atoms to `query` atoms, the main one first."""
    substructures: list[dict[int, int]] = []
    mapping: dict[int, int] = {}
    while len(substructures) < _MAX_SUBSTRUCTURES:
        candidates: list[dict[int, int]] = []
        for atom, query_atom in _select_seeds(hit, query, mapping):
            # Skip a seed that an earlier candidate already contains.
            if all(substructure.get(atom) != query_atom for substructure in candidates):
                candidates.append(_grow_substructure(hit, query, (atom, query_atom), mapping))
        substructure = max(candidates, key=len, default={})
        # A complete component, such as an ion, is mapped regardless of its size.
        is_component = all(
            neighbor in substructure for atom in substructure for neighbor in hit.bonds[atom]
        )
        if len(substructure) < (
            _MIN_SECONDARY_SUBSTRUCTURE_ATOMS if substructures and not is_component else 1
        ):
            break
        substructures.append(substructure)
        mapping |= substructure
    return substructures


def _select_seeds(
    hit: MolecularGraph, query: MolecularGraph, mapping: dict[int, int]
) -> list[tuple[int, int]]:
    mapped_query_atoms = set(mapping.values())
    seeds: dict[int, int] = {}
    for radius in range(_MAX_RADIUS, -1, -1):
        query_atoms = {
            hashes[radius]: atom
            for atom, hashes in enumerate(query.atom_environments)
            if atom not in mapped_query_atoms
        }
        for atom, hashes in enumerate(hit.atom_environments):
            if hashes[radius] in query_atoms and atom not in mapping:
                seeds.setdefault(atom, query_atoms[hashes[radius]])
        if len(seeds) >= _MAX_SEEDS:
            break
    return list(seeds.items())[:_MAX_SEEDS]


def _grow_substructure(
    hit: MolecularGraph, query: MolecularGraph, seed: tuple[int, int], mapping: dict[int, int]
) -> dict[int, int]:
    substructure: dict[int, int] = {}
    mapped_query_atoms = set(mapping.values())
    frontier = [(0, *seed)]
    while frontier:
        _, atom, query_atom = heappop(frontier)
        if atom in substructure or atom in mapping or query_atom in mapped_query_atoms:
            continue
        substructure[atom] = query_atom
        mapped_query_atoms.add(query_atom)
        for hit_neighbor, bond_type in hit.bonds[atom].items():
            if hit_neighbor in substructure:
                continue
            for query_neighbor, query_bond_type in query.bonds[query_atom].items():
                hit_hashes = hit.atom_environments[hit_neighbor]
                query_hashes = query.atom_environments[query_neighbor]
                if bond_type == query_bond_type and hit_hashes[0] == query_hashes[0]:
                    equal_radius_count = sum(map(int.__eq__, hit_hashes, query_hashes))
                    heappush(frontier, (-equal_radius_count, hit_neighbor, query_neighbor))
    return substructure
