"""The registry of fingerprint types, and the generator that a fingerprint's name selects."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from rdkit.Chem import rdFingerprintGenerator, rdMolDescriptors

from congener.chemistry.molecule import Molecule, check_ring_closures, has_high_degree_atom
from congener.errors import InvalidInputError
from congener.limits import Limits

PROFILE_FINGERPRINT = "counts"
"""The fingerprint of a library whose compounds are count vectors instead of structures."""

_TAG_SHIFT = 56  # RDKit's own ids take at most 36 bits
_MAX_PATH_BONDS = 7
_DEFAULT_BIT_COUNT = 2048
_MORGAN_RADIUS = "(0|[1-9][0-9]?)"
_DIAMETER_AND_BIT_COUNT = "([02468]|1[02])(?:-([1-9][0-9]{1,4}))?"


class FeatureGenerator(NamedTuple):
    """Computes the counts of one fingerprint type."""

    compute_counts: Callable[[Molecule], dict[int, int]]
    morgan_radius: int | None = None  # set if the features are those of default Morgan
    bit_count: int | None = None  # set if they are then folded to bits


@dataclass(frozen=True)
class FingerprintType:
    """One kind of feature. A fingerprint's name is one or more of these, joined by `+`."""

    name_pattern: str  # a regular expression; its groups are the arguments of `create_generator`
    description: str  # for the list of choices in an error message
    create_generator: Callable[..., FeatureGenerator]
    check_limits: Callable[[Molecule, Limits], None] | None = None
    needs_full_sanitization: bool = True  # of conjugation, hybridization and stereochemistry


def _create_count_generator(create_rdkit_generator: Any, **options: Any) -> FeatureGenerator:
    compute = create_rdkit_generator(**options).GetSparseCountFingerprint
    return FeatureGenerator(lambda molecule: compute(molecule).GetNonzeroElements())


def _create_morgan_generator(radius: str, **options: Any) -> FeatureGenerator:
    generator = _create_count_generator(
        rdFingerprintGenerator.GetMorganGenerator, radius=int(radius), **options
    )
    return generator if options else generator._replace(morgan_radius=int(radius))


def _create_folded_morgan_generator(
    diameter: str, bits: str | None, **options: Any
) -> FeatureGenerator:
    radius, bit_count = int(diameter) // 2, int(bits or _DEFAULT_BIT_COUNT)
    generator = rdFingerprintGenerator.GetMorganGenerator(radius, fpSize=bit_count, **options)
    compute = generator.GetCountFingerprint  # has the bits of `GetFingerprint`, and is faster
    return FeatureGenerator(
        lambda molecule: dict.fromkeys(compute(molecule).GetNonzeroElements(), 1),
        None if options else radius,
        bit_count,
    )


def _compute_maccs_keys(molecule: Molecule) -> dict[int, int]:
    return dict.fromkeys(rdMolDescriptors.GetMACCSKeysFingerprint(molecule).GetOnBits(), 1)


def _check_atom_count(molecule: Molecule, limits: Limits) -> None:
    limits.check_limit("max_atoms_beyond_morgan", molecule.GetNumAtoms(), "the number of atoms")


def _check_torsion_limits(molecule: Molecule, limits: Limits) -> None:
    _check_atom_count(molecule, limits)
    if has_high_degree_atom(molecule):
        check_ring_closures(molecule, limits, "max_ring_closures_for_paths")


def _check_path_limits(molecule: Molecule, limits: Limits) -> None:
    _check_atom_count(molecule, limits)
    check_ring_closures(molecule, limits, "max_ring_closures_for_paths")
    if has_high_degree_atom(molecule):
        quantity = "the estimated number of paths around its high-degree atoms"
        limits.check_limit("max_profile_tokens", _estimate_path_count(molecule), quantity)


_FEATURE_INVARIANTS = rdFingerprintGenerator.GetMorganFeatureAtomInvGen()

FINGERPRINT_TYPES = (
    FingerprintType(
        f"morgan{_MORGAN_RADIUS}",
        "morgan2 (or any radius from morgan0 to morgan99)",
        _create_morgan_generator,
        needs_full_sanitization=False,
    ),
    FingerprintType(
        f"morgan{_MORGAN_RADIUS}-chiral",
        "morgan2-chiral",
        partial(_create_morgan_generator, includeChirality=True),
    ),
    FingerprintType(
        f"morgan{_MORGAN_RADIUS}-features",
        "morgan2-features",
        partial(_create_morgan_generator, atomInvariantsGenerator=_FEATURE_INVARIANTS),
        needs_full_sanitization=False,
    ),
    FingerprintType(
        f"ecfp{_DIAMETER_AND_BIT_COUNT}",
        "ecfp4 (or another even diameter and bit count, as in ecfp6-1024)",
        _create_folded_morgan_generator,
        needs_full_sanitization=False,
    ),
    FingerprintType(
        f"fcfp{_DIAMETER_AND_BIT_COUNT}",
        "fcfp4",
        partial(_create_folded_morgan_generator, atomInvariantsGenerator=_FEATURE_INVARIANTS),
        needs_full_sanitization=False,
    ),
    FingerprintType(
        "maccs", "maccs", partial(FeatureGenerator, _compute_maccs_keys), _check_torsion_limits
    ),
    FingerprintType(
        "atompair",
        "atompair",
        partial(_create_count_generator, rdFingerprintGenerator.GetAtomPairGenerator),
        _check_atom_count,
    ),
    FingerprintType(
        "torsion",
        "torsion",
        partial(_create_count_generator, rdFingerprintGenerator.GetTopologicalTorsionGenerator),
        _check_torsion_limits,
    ),
    FingerprintType(
        "path",
        "path",
        partial(_create_count_generator, rdFingerprintGenerator.GetRDKitFPGenerator),
        _check_path_limits,
    ),
)
BINARY_FINGERPRINTS = {"giant": "morgan10+atompair+path"}
"""Named sums of fingerprint types, in which every count is 1."""


class FingerprintGenerator:
    """Computes the fingerprint that `name` selects."""

    def __init__(self, name: str) -> None:
        self._is_binary = name in BINARY_FINGERPRINTS
        type_names = BINARY_FINGERPRINTS.get(name, name).split("+")
        matches = [_find_fingerprint_type(type_name, name) for type_name in type_names]
        if len(set(type_names)) < len(type_names):
            raise InvalidInputError(f"the fingerprint {name[:60]!r} repeats a fingerprint type")
        self._generators = [entry.create_generator(*arguments) for entry, arguments in matches]
        self._limit_checks = [entry.check_limits for entry, _ in matches if entry.check_limits]
        self.needs_full_sanitization = any(entry.needs_full_sanitization for entry, _ in matches)
        _, morgan_radius, self.bit_count = self._generators[0]
        self.morgan_radius = morgan_radius if len(matches) == 1 else None

    def compute_counts(self, molecule: Molecule, limits: Limits) -> dict[int, int]:
        """Return the count of each feature id of `molecule`."""
        for check_limits in self._limit_checks:
            check_limits(molecule, limits)
        counts = self._generators[0].compute_counts(molecule)
        for index in range(1, len(self._generators)):
            features = self._generators[index].compute_counts(molecule)
            tagged = map((index << _TAG_SHIFT).__or__, features)
            counts.update(zip(tagged, features.values(), strict=True))
        return dict.fromkeys(counts, 1) if self._is_binary else counts


@lru_cache(maxsize=64)
def get_generator(name: str) -> FingerprintGenerator:
    """Return the cached generator of the fingerprint `name`."""
    return FingerprintGenerator(name)


def _find_fingerprint_type(type_name: str, name: str) -> tuple[FingerprintType, tuple[str, ...]]:
    """Return the registry entry for one term of the fingerprint `name`, and its arguments."""
    for entry in FINGERPRINT_TYPES:
        if match := re.fullmatch(entry.name_pattern, type_name):
            return entry, match.groups()
    choices = ", ".join(entry.description for entry in FINGERPRINT_TYPES)
    raise InvalidInputError(
        f"unknown fingerprint {name[:60]!r}. Choose {choices}, a sum of those such as "
        f"morgan3+torsion, {', '.join(BINARY_FINGERPRINTS)} or {PROFILE_FINGERPRINT}"
    )


def _estimate_path_count(molecule: Molecule) -> int:
    """Count branched paths, ignoring ring closures. The result is exact for an acyclic molecule.

    RDKit enumerates every path, and a single atom with 60 bonds has 400 million.
    """
    neighbors = [
        [neighbor.GetIdx() for neighbor in atom.GetNeighbors()] for atom in molecule.GetAtoms()
    ]
    empty_tree = np.eye(1, _MAX_PATH_BONDS + 1)[0]
    # By directed bond: the number of subtrees of each size that start with it (size 0: one).
    subtree_counts = {
        (atom, neighbor): empty_tree
        for atom, atom_neighbors in enumerate(neighbors)
        for neighbor in atom_neighbors
    }

    def count_rooted_trees(atom: int, excluded_neighbor: int | None = None) -> Any:
        tree_counts = empty_tree
        for neighbor in neighbors[atom]:
            if neighbor != excluded_neighbor:
                tree_counts = np.convolve(tree_counts, subtree_counts[atom, neighbor])[
                    : _MAX_PATH_BONDS + 1
                ]
        return tree_counts

    for _ in range(_MAX_PATH_BONDS):
        subtree_counts = {
            (atom, neighbor): np.r_[1, count_rooted_trees(neighbor, atom)[:-1]]
            for atom, neighbor in subtree_counts
        }
    counts_by_size = np.sum([count_rooted_trees(atom) for atom in range(len(neighbors))], axis=0)
    return int(
        sum(
            counts_by_size[bond_count] / (bond_count + 1)
            for bond_count in range(1, _MAX_PATH_BONDS + 1)
        )
    )
