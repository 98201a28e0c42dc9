"""The fingerprint configuration, which converts compounds and queries to fingerprints."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from typing import Literal

from rdkit import Chem, rdBase

from congener.chemistry.feature_counts import FeatureCounts, parse_feature_counts
from congener.chemistry.fingerprint_types import PROFILE_FINGERPRINT, get_generator
from congener.chemistry.identity import CompoundIdentity
from congener.chemistry.loaded_form import compute_loaded_form
from congener.chemistry.molecule import Molecule, has_stereo_marks
from congener.chemistry.notation import Notation
from congener.chemistry.version import STANDARDIZATION_VERSION
from congener.errors import InvalidInputError
from congener.fingerprints import MAX_MORGAN_KERNEL_BONDS, Counts
from congener.limits import DEFAULT_LIMITS, Limits
from congener.skeletons import SKELETON_HASH_VERSION

_SIGNATURE_SMILES = (
    "CC(=O)Oc1ccccc1C(=O)[O-].[Na+]",
    "C[C@H](N)/C=C/C#N",
    "O=C1C=CNC(=S)N1",
    "C1=CC2=CC=CC=CC2=C1",
    "[13CH3]S(=O)c1ncc(N(=O)=O)[se]1",
    "FC(Br)(I)P(=O)(O)OB1C2CC1C2",
    "[2H][NH2]->[Pt](Cl)[CH2]",
)


class FingerprintedStructure:
    """A compound or a query with its fingerprint. Canonical SMILES is computed lazily."""

    __slots__ = (
        "_fingerprint_config",
        "_identity",
        "_limits",
        "_searched_smiles",
        "counts",
        "smiles",
    )

    def __init__(
        self,
        counts: Counts,
        fingerprint_config: "FingerprintConfig",
        limits: Limits,
        smiles: str | None = None,
        identity: CompoundIdentity | None = None,
    ) -> None:
        self.counts = counts
        self.smiles = smiles  # unstandardized; None for feature counts
        self._fingerprint_config = fingerprint_config
        self._limits = limits
        self._identity = identity
        self._searched_smiles: str | None = None

    @property
    def identity(self) -> CompoundIdentity | None:
        """The structure's identity, which reuses its parsed molecules. None for feature counts."""
        if self._identity is None and self.smiles is not None:
            return CompoundIdentity(self.smiles, self._limits, "smiles")
        return self._identity

    @property
    def searched_smiles(self) -> str | None:
        """Canonical SMILES of the standardized molecule."""
        if self._searched_smiles is None and (identity := self.identity):
            is_parent = self._fingerprint_config.standardize == "parent"
            smiles = identity.parent_smiles if is_parent else identity.canonical_smiles
            self._searched_smiles = smiles
        return self._searched_smiles

    def compute_indexed_molecules(self) -> tuple[Molecule, Molecule | None]:
        """Return `parse_searched_molecules`, possibly without hybridization and conjugation."""
        identity = self.identity
        assert identity is not None
        original, parent = identity.parsed, self._fingerprint_config.get_changed_parent(identity)
        if parent or not original.is_partially_sanitized:
            return _compute_searched_molecules(identity, parent)
        if has_stereo_marks(original.smiles):
            # The fast path's only stereocenters are carbons, so hybridization does not matter.
            Chem.AssignStereochemistry(original.molecule, cleanIt=True, force=True)
        return original.molecule, None

    def release_molecules(self) -> None:
        """Free the cached molecules (about 30 kB). They are parsed again on demand."""
        self._identity = None


@dataclass(frozen=True)
class FingerprintConfig:
    """The fingerprint type and the standardization of a library."""

    fingerprint: str = "morgan2"
    standardize: Literal["parent", "none"] = "parent"

    def __post_init__(self) -> None:
        if self.has_structures:
            get_generator(str(self.fingerprint))
        if self.standardize not in ("parent", "none"):
            raise InvalidInputError(
                f"unknown standardization {str(self.standardize)[:60]!r}. Choose parent or none"
            )

    @property
    def has_structures(self) -> bool:
        """Whether the compounds are structures, rather than feature counts."""
        return self.fingerprint != PROFILE_FINGERPRINT

    def compute_fingerprint(
        self,
        source: str | Molecule | FeatureCounts,
        limits: Limits = DEFAULT_LIMITS,
        notation: Notation | None = None,
        defer_morgan: bool = False,
    ) -> FingerprintedStructure:
        """Parse, standardize and fingerprint a compound or a query.

        With `defer_morgan`, `counts` is empty if `graph_index.morgan` supports the molecule.
        """
        if not isinstance(source, str) and isinstance(source, Mapping):
            return FingerprintedStructure(parse_feature_counts(source, limits), self, limits)
        if not self.has_structures:
            if not (isinstance(source, str) and source.lstrip().startswith("{")):
                raise _create_no_structures_error()
            return FingerprintedStructure(parse_feature_counts(source, limits), self, limits)
        identity = CompoundIdentity(source, limits, notation)
        original = identity.parsed
        parent = self.get_changed_parent(identity)
        if (
            defer_morgan
            and not parent
            and original.is_partially_sanitized
            and original.molecule.GetNumBonds() <= MAX_MORGAN_KERNEL_BONDS
        ):
            return FingerprintedStructure({}, self, limits, original.smiles, identity)
        generator = get_generator(self.fingerprint)
        molecule = parent or (
            original.finish_sanitization()
            if generator.needs_full_sanitization
            else original.molecule
        )
        counts = generator.compute_counts(molecule, limits)
        return FingerprintedStructure(counts, self, limits, original.smiles, identity)

    def parse_standardized_molecule(
        self, source: str | Molecule, limits: Limits = DEFAULT_LIMITS
    ) -> Molecule:
        """Return the standardized molecule, to which descriptors and patterns apply."""
        if not self.has_structures:
            raise _create_no_structures_error()
        identity = CompoundIdentity(source, limits)
        return identity.parent if self.standardize == "parent" else identity.molecule

    def parse_searched_molecules(
        self, structure: str | Molecule, limits: Limits = DEFAULT_LIMITS
    ) -> tuple[Molecule, Molecule | None]:
        """Return the standardized molecule, and the loaded form if it differs, fully sanitized."""
        if not self.has_structures:
            raise _create_no_structures_error()
        identity = CompoundIdentity(structure, limits)
        return _compute_searched_molecules(identity, self.get_changed_parent(identity))

    def get_changed_parent(self, identity: CompoundIdentity) -> Molecule | None:
        """Return the parent, or None if this configuration cannot change the structure."""
        return identity.changed_parent if self.standardize == "parent" else None

    def compute_signature(self) -> str:
        """Return a digest that changes whenever this configuration gives different segments."""
        return _compute_signature(self)


@cache
def _compute_signature(fingerprint_config: FingerprintConfig) -> str:
    components: list[object] = [STANDARDIZATION_VERSION, fingerprint_config.fingerprint]
    if fingerprint_config.has_structures:
        unstandardized = FingerprintConfig(fingerprint_config.fingerprint, "none")
        components += [
            sorted(unstandardized.compute_fingerprint(smiles).counts.items())
            for smiles in _SIGNATURE_SMILES
        ]
        # Segments also store RDKit's graphs and descriptors, and the skeleton hashes of parents.
        components += [
            rdBase.rdkitVersion,
            version("chembl_structure_pipeline"),
            SKELETON_HASH_VERSION,
            fingerprint_config.standardize,
        ]
    return blake2b(repr(components).encode(), digest_size=8).hexdigest()


def _compute_searched_molecules(
    identity: CompoundIdentity, parent: Molecule | None
) -> tuple[Molecule, Molecule | None]:
    loaded_molecule = identity.molecule
    if parent is None:
        return loaded_molecule, None
    return parent, compute_loaded_form(loaded_molecule, parent)


def _create_no_structures_error() -> InvalidInputError:
    return InvalidInputError(
        "a counts library holds no structures: pass a profile of features and their counts, "
        'such as {"GATT": 2, "7": 1}'
    )
