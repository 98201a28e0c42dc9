"""Keto-enol tautomerism, which standard InChI does not merge.

Two molecules are related if each is one carbonyl form or an enol of it. A path from one carbonyl
form through an enol to another is never followed. Only hydrogen shifts that reduce the difference
between the two molecules are tried, so the number of unrelated carbonyl groups does not matter.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from rdkit import Chem

from congener.chemistry.molecule import Molecule
from congener.chemistry.skeleton import compute_symmetry_classes
from congener.chemistry.tautomers import MAX_MATCHES, move_hydrogens
from congener.errors import LimitError

MoleculePair = tuple[Molecule, Molecule]

# The atoms of all tautomers that one comparison may generate: 2,000 tautomers of 30 atoms.
MAX_GENERATED_ATOMS = 60_000

# 1,3-, 1,5- and 1,7-shifts, as paths from the hydrogen donor to the acceptor.
_ENOLIZATIONS = [
    Chem.MolFromSmarts(f"[CX4;!H0;+0]-{'*=,:*-,:' * count}[#6]=[OX1+0]") for count in range(3)
]
_KETONIZATIONS = [
    Chem.MolFromSmarts(path)
    for path in (
        "[OX2H1+0]-[#6]=,:[#6X3+0]",
        "[OX2H1+0]-[#6]=,:*-,:*=,:[#6X3,#7X2,OX1;+0]",
        "[OX2H1+0]-[#6]=,:*-,:*=,:*-,:*=,:[#6X3,#7X2,OX1;+0]",
        "[nH1+0;r5;$(n:[n,o])]:c:[c;$(c:c=O)]",  # the NH form of a pyrazolone or an isoxazolone
    )
]
_MAX_SHIFT_BOND_COUNT = 6  # from a terminal oxygen to the farthest atom of any of these paths
_TERMINAL_OXYGEN = Chem.MolFromSmarts("[#8D1]")


class _Tautomer(NamedTuple):
    molecule: Molecule
    classes: list[int]  # each atom's symmetry class in the skeleton
    shifted_classes: frozenset[int] = frozenset()  # of the atoms on the paths of all shifts

    def count_hydrogens(self) -> dict[int, list[int]]:
        """Return the sorted hydrogen counts of the atoms of each class."""
        counts = defaultdict(list)
        for atom, symmetry_class in zip(self.molecule.GetAtoms(), self.classes, strict=True):
            counts[symmetry_class].append(atom.GetTotalNumHs())
        return {symmetry_class: sorted(values) for symmetry_class, values in counts.items()}


def is_enol(molecule: Molecule) -> bool:
    """Return whether `molecule` has a carbonyl form. Of two keto-enol tautomers, one does."""
    return any(map(molecule.HasSubstructMatch, _KETONIZATIONS))


def list_carbonyl_forms(molecule: Molecule) -> list[Molecule]:
    """Return the carbonyl forms of an enol, fewest shifts first, within MAX_GENERATED_ATOMS."""
    source = _Tautomer(molecule, [0] * molecule.GetNumAtoms())  # one class allows every shift
    search, forms, visited = _EnolSearch(), [source], set[str]()
    with suppress(LimitError):
        for form in forms:
            forms.extend(search.shift_hydrogens(form, _KETONIZATIONS, visited, {0}, set()))
    return [form.molecule for form in forms[1:]]


def list_immobile_hydrogens(molecule: Molecule) -> tuple[tuple[int, int], ...]:
    """Return a value that is equal for keto-enol tautomers.

    It has the distance sum and the hydrogen count of each carbon that no hydrogen shift reaches.
    """
    distances = Chem.GetDistanceMatrix(molecule).astype(np.int64)
    matches = molecule.GetSubstructMatches(_TERMINAL_OXYGEN, maxMatches=molecule.GetNumAtoms())
    is_remote = (distances[[oxygen for (oxygen,) in matches]] > _MAX_SHIFT_BOND_COUNT).all(axis=0)
    atoms = map(molecule.GetAtomWithIdx, np.flatnonzero(is_remote).tolist())
    return tuple(
        sorted(
            (int(distances[atom.GetIdx()].sum()), atom.GetTotalNumHs())
            for atom in atoms
            if atom.GetAtomicNum() == 6
        )
    )


def iterate_keto_enol_pairs(first: Molecule, second: Molecule) -> Iterator[MoleculePair]:
    """Yield pairs of which one has equal InChIs if `first` and `second` are keto-enol tautomers.

    A pair is a tautomer of one molecule and the other molecule, both without the stereochemistry
    that the hydrogen shifts destroy. The molecules must have one formula and one skeleton.

    Raises:
        LimitError: The comparison needs more than MAX_GENERATED_ATOMS.
    """
    tautomers = [_Tautomer(side, compute_symmetry_classes(side)) for side in (first, second)]
    directions = (tautomers, tautomers[::-1])
    search = _EnolSearch()
    for source, target in directions:
        yield from search.generate_enols(source, target)
    for source, target in directions:
        for carbonyl_form in search.generate_ketones(source, target):
            yield from search.generate_enols(carbonyl_form, target)


class _EnolSearch:
    """The tautomers of one comparison, within MAX_GENERATED_ATOMS."""

    def __init__(self) -> None:
        self._generated_atom_count = 0

    def generate_enols(self, source: _Tautomer, target: _Tautomer) -> Iterator[MoleculePair]:
        """Pair `target` with each enol of `source` whose carbons have the same hydrogen counts."""
        expected_counts = target.count_hydrogens()
        atoms = zip(source.molecule.GetAtoms(), source.classes, strict=True)
        carbon_classes = {
            symmetry_class for atom, symmetry_class in atoms if atom.GetAtomicNum() == 6
        }
        stack, visited = [source], set[str]()
        while stack:
            tautomer = stack.pop()
            counts = tautomer.count_hydrogens()
            if any(_has_surplus(expected_counts[c], counts[c]) for c in carbon_classes):
                continue
            donors = {c for c in carbon_classes if counts[c] != expected_counts[c]}
            if donors:
                stack += self.shift_hydrogens(
                    tautomer, _ENOLIZATIONS, visited, {min(donors)}, set()
                )
            elif tautomer.shifted_classes:
                yield (
                    _remove_shifted_stereo(tautomer, tautomer.shifted_classes),
                    _remove_shifted_stereo(target, tautomer.shifted_classes),
                )

    def generate_ketones(self, source: _Tautomer, target: _Tautomer) -> Iterator[_Tautomer]:
        """Yield the carbonyl forms of those enols of `source` at which `target` differs."""
        expected_counts = target.count_hydrogens()
        stack, visited = [source], set[str]()
        while stack:
            tautomer = stack.pop()
            counts = tautomer.count_hydrogens()
            donors = {c for c in counts if _has_surplus(counts[c], expected_counts[c])}
            acceptors = {c for c in counts if _has_surplus(expected_counts[c], counts[c])}
            for carbonyl_form in self.shift_hydrogens(
                tautomer, _KETONIZATIONS, visited, donors, acceptors
            ):
                yield carbonyl_form
                stack.append(carbonyl_form)

    def shift_hydrogens(
        self,
        tautomer: _Tautomer,
        rules: list[Molecule],
        visited: set[str],
        donors: set[int],
        acceptors: set[int],
    ) -> Iterator[_Tautomer]:
        """Yield each new result of one shift from a class of `donors` or to one of `acceptors`."""
        molecule, classes, shifted_classes = tautomer
        for rule in rules:
            for path in molecule.GetSubstructMatches(rule, uniquify=False, maxMatches=MAX_MATCHES):
                if classes[path[0]] not in donors and classes[path[-1]] not in acceptors:
                    continue
                self._count_generated_atoms(len(classes))
                shifted = move_hydrogens(molecule, [path])
                if shifted is not None and (smiles := Chem.MolToSmiles(shifted)) not in visited:
                    visited.add(smiles)
                    yield _Tautomer(shifted, classes, shifted_classes | {classes[i] for i in path})

    def _count_generated_atoms(self, atom_count: int) -> None:
        self._generated_atom_count += atom_count
        if self._generated_atom_count > MAX_GENERATED_ATOMS:
            raise LimitError(
                "cannot compare tautomers: the two structures differ at too many enol groups "
                f"(over {MAX_GENERATED_ATOMS // atom_count:,} keto-enol forms)"
            )


def _has_surplus(counts: list[int], expected_counts: list[int]) -> bool:
    return any(count > expected for count, expected in zip(counts, expected_counts, strict=True))


def _remove_shifted_stereo(tautomer: _Tautomer, shifted_classes: frozenset[int]) -> Molecule:
    """Return a copy without the enol's double bond geometry and the ketone's alpha stereocenter."""
    molecule = Chem.Mol(tautomer.molecule)
    for atom, symmetry_class in zip(molecule.GetAtoms(), tautomer.classes, strict=True):
        if symmetry_class not in shifted_classes:
            continue
        if atom.GetTotalDegree() < 4:
            atom.SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
        for bond in atom.GetBonds():
            if tautomer.classes[bond.GetOtherAtomIdx(atom.GetIdx())] in shifted_classes:
                bond.SetStereo(Chem.BondStereo.STEREONONE)
    Chem.CleanupStereoGroups(molecule)
    return molecule
