"""Classification of two structures as one compound, its tautomers or its stereoisomers."""

import re

from rdkit import Chem
from rdkit.Chem.rdMolDescriptors import CalcMolFormula

from congener.chemistry.inchi import (
    FIRST_BLOCK_LENGTH,
    compute_comparison_inchi,
    compute_inchikey,
    remove_layers,
)
from congener.chemistry.keto_enol import iterate_keto_enol_pairs
from congener.chemistry.molecule import Molecule, has_stereo_marks, write_smiles
from congener.chemistry.notation import Notation
from congener.chemistry.parsed_molecule import ParsedMolecule, parse_molecule
from congener.chemistry.skeleton import build_skeleton, compute_skeleton_hash
from congener.chemistry.stereo_groups import remove_redundant_stereo_groups
from congener.limits import DEFAULT_LIMITS, STORED_LIMITS, Limits
from congener.models.hits import Match
from congener.runtime.lazy_property import LazyProperty

# In fast-path SMILES, a terminal oxygen that is neither a carbonyl nor a carboxylic acid's.
_POSSIBLE_HYDROXYL = re.compile(
    r"O(?:(?<=^O)(?!=)|(?<!=O)(?<!C\(=O\)O)(?<!O=C\(O)(?:\)|$))",
)
# A sulfur that has a branch or a double bond, and is not a sulfonyl between two atoms.
_POSSIBLE_SULFOXIDE = re.compile(
    r"[Ss](?:(?<==.)|(?!(?<=..)\(=O\)\(=O\)[A-Za-z])[^A-Za-z)]*[(=])",
)
_IMIDIC_ACID = Chem.MolFromSmarts("[OD1]-[#6]=,:[#7X2]")
_SULFOXIDE = Chem.MolFromSmarts("[S;D2,D3]=O")
# What SMILES can state and InChI cannot: a CXSMILES block, or non-tetrahedral stereochemistry.
_BEYOND_INCHI = re.compile(r" \||@(?:SP|TB|OH)")
_STEREO_GROUP = re.compile(r"[|,][&o]\d+:")  # racemic or relative, in a CXSMILES block


class CompoundIdentity:
    """One structure, with everything that identifies it computed on first use.

    With `is_inchi`, `source` stands for an InChI, and so for each tautomer that has that InChI.
    """

    def __init__(
        self,
        source: str | Molecule,
        limits: Limits = DEFAULT_LIMITS,
        notation: Notation | None = None,
        *,
        is_inchi: bool = False,
    ) -> None:
        self._is_inchi = is_inchi
        self._source = source
        self._limits = limits
        self._notation = notation

    def classify(self, other: "CompoundIdentity") -> Match | None:
        """Return the closest relation to `other`, or None for a different compound.

        Raises:
            InvalidInputError: Either structure cannot be parsed.
            LimitError: The two have one formula and skeleton, and too many enols to compare.
        """
        match = self._classify_structure(other)
        if match is None or not self._is_inchi or match in ("identical", "stereoisomer"):
            return match
        if self.inchikey is None or self._is_beyond_inchi or other._is_beyond_inchi:
            return match
        if self.inchikey == other.inchikey:
            return "identical"
        return "same parent" if self.parent_inchikey == other.parent_inchikey else match

    def _classify_structure(self, other: "CompoundIdentity") -> Match | None:
        # Many catalogs hold RDKit's canonical SMILES, which then need not be parsed.
        if other._source == self._source or other._source == self.canonical_smiles:
            return "identical"
        if self._formula == other._formula and self.canonical_smiles == other.canonical_smiles:
            return "identical"
        if self.parent_formula != other.parent_formula:
            return self._classify_loaded(other)
        if self.parent_smiles == other.parent_smiles:
            return "same parent"
        return self._classify_isomers(other) or self._classify_loaded(other)

    def classify_inchikey(self, key: str) -> Match | None:
        """Return the relation to `key`, which `parse_inchikey` has normalized."""
        match = self._compare_inchikeys(key)
        # A standard key has no stereo groups: it names the one enantiomer that is drawn.
        if match and " |" in self.parsed.smiles and _STEREO_GROUP.search(self.parent_smiles):
            return "stereoisomer"
        return match

    def _compare_inchikeys(self, key: str) -> Match | None:
        if key == self.inchikey:
            return "identical"
        own_keys = [own_key for own_key in (self.inchikey, self.parent_inchikey) if own_key]
        if any(own_key[:-1] == key[:-1] for own_key in own_keys):  # the last letter counts protons
            return "same parent"
        first_blocks = [own_key[:FIRST_BLOCK_LENGTH] for own_key in own_keys]
        return "stereoisomer" if key[:FIRST_BLOCK_LENGTH] in first_blocks else None

    def release_molecules(self) -> None:
        """Free the cached molecules (about 30 kB), and keep the strings computed from them."""
        for name in "parsed", "molecule", "changed_parent":
            if self.__dict__.get(name) is not None:
                self.__dict__.pop(name, None)

    @LazyProperty
    def parsed(self) -> ParsedMolecule:
        """The structure as loaded."""
        return parse_molecule(self._source, self._limits, self._notation)

    @LazyProperty
    def changed_parent(self) -> Molecule | None:
        """The parent, or None if the structure is certain to be its own parent."""
        if _is_already_parent(self.parsed):
            return None
        # Imported lazily: the import is slow, and most structures do not need it.
        from congener.chemistry.standardization import compute_parent

        return compute_parent(self.molecule)

    @LazyProperty
    def molecule(self) -> Molecule:
        """The sanitized structure as loaded, without atom maps and redundant stereo groups."""
        return remove_redundant_stereo_groups(self.parsed.remove_atom_maps())

    @property
    def parent(self) -> Molecule:
        """The sanitized parent."""
        return self.changed_parent or self.molecule

    @LazyProperty
    def canonical_smiles(self) -> str:
        """Canonical SMILES of the structure as loaded."""
        smiles, molecule, is_partially_sanitized = self.parsed
        if is_partially_sanitized and not has_stereo_marks(smiles):
            return str(Chem.MolToSmiles(molecule, isomericSmiles=False))
        return write_smiles(self.molecule)

    @LazyProperty
    def parent_smiles(self) -> str:
        """Canonical SMILES of the parent."""
        return self.canonical_smiles if self.changed_parent is None else write_smiles(self.parent)

    @LazyProperty
    def skeleton_hash(self) -> int:
        """The parent's skeleton hash, which is equal for all structures that `classify` relates."""
        return compute_skeleton_hash(self.changed_parent or self.parsed.molecule)

    @LazyProperty
    def inchikey(self) -> str | None:
        """The standard InChIKey of the structure as loaded, if it has one."""
        return compute_inchikey(self.molecule)

    @LazyProperty
    def parent_inchikey(self) -> str | None:
        """The standard InChIKey of the parent, if it has one."""
        if self.changed_parent is None or self.parent_smiles == self.canonical_smiles:
            return self.inchikey
        return compute_inchikey(self.parent)

    @LazyProperty
    def _formula(self) -> str:
        return str(CalcMolFormula(self.parsed.molecule))

    @LazyProperty
    def parent_formula(self) -> str:
        """The molecular formula of the parent."""
        return self._formula if self.changed_parent is None else str(CalcMolFormula(self.parent))

    @LazyProperty
    def parent_inchi(self) -> str:
        """The parent's InChI, as `compute_comparison_inchi` extends it."""
        return compute_comparison_inchi(self.parent)

    @LazyProperty
    def parent_smiles_without_stereo(self) -> str:
        """Canonical SMILES of the parent without stereochemistry."""
        return write_smiles(_remove_stereo(self.parent))

    @LazyProperty
    def _stereo_bond_count(self) -> int:
        return sum(bond.GetStereo() > Chem.BondStereo.STEREOANY for bond in self.parent.GetBonds())

    @property
    def _is_beyond_inchi(self) -> bool:
        return bool(_BEYOND_INCHI.search(self.parent_smiles))

    def _classify_isomers(self, other: "CompoundIdentity") -> Match | None:
        """Classify parents that have one formula and different canonical SMILES."""
        # If only one states a bond's geometry, InChI decides: a mobile hydrogen may invert it.
        if self.parent_smiles_without_stereo == other.parent_smiles_without_stereo and (
            self._stereo_bond_count == other._stereo_bond_count
        ):
            return "stereoisomer"
        if self.skeleton_hash != other.skeleton_hash:
            return None
        parents = (self.parent, other.parent)
        is_beyond_inchi = self._is_beyond_inchi or other._is_beyond_inchi
        inchis = (self.parent_inchi, other.parent_inchi)
        match = _classify_by_inchi(parents, inchis, is_beyond_inchi)
        if match or not _have_equal_skeletons(*map(_remove_stereo, parents)):
            return match
        for pair in iterate_keto_enol_pairs(*parents):
            inchis = (compute_comparison_inchi(pair[0]), compute_comparison_inchi(pair[1]))
            match = _classify_by_inchi(pair, inchis, is_beyond_inchi) or match
            if match == "tautomer":
                break
        return match

    def _classify_loaded(self, other: "CompoundIdentity") -> Match | None:
        """Relate structures of one InChI, whose mobile hydrogens led to different parents."""
        if self.changed_parent is None and other.changed_parent is None:
            return None
        if self._formula != other._formula or self.skeleton_hash != other.skeleton_hash:
            return None
        if self._is_beyond_inchi or other._is_beyond_inchi:
            return None
        if self.inchikey is None or other.inchikey is None:
            return None
        if self.inchikey == other.inchikey:
            return "tautomer"
        has_first_block = self.inchikey.startswith(other.inchikey[:FIRST_BLOCK_LENGTH])
        return "stereoisomer" if has_first_block else None


def is_identical_compound(first: str, second: str, limits: Limits = STORED_LIMITS) -> bool:
    """Whether two stored SMILES have the same canonical SMILES, without standardization."""
    return first == second or (
        CompoundIdentity(first, limits).canonical_smiles
        == CompoundIdentity(second, limits).canonical_smiles
    )


def _is_already_parent(original: ParsedMolecule) -> bool:
    """Test conservatively, with substructure matches only if the SMILES text is inconclusive."""
    smiles, molecule, is_fast_path = original
    return is_fast_path and not (
        (_POSSIBLE_SULFOXIDE.search(smiles) and molecule.HasSubstructMatch(_SULFOXIDE))
        or (_POSSIBLE_HYDROXYL.search(smiles) and molecule.HasSubstructMatch(_IMIDIC_ACID))
    )


def _classify_by_inchi(
    molecules: tuple[Molecule, Molecule], inchis: tuple[str, str], is_beyond_inchi: bool
) -> Match | None:
    """Classify two different molecules by their InChIs, and by what InChI cannot express."""
    if remove_layers(inchis[0], "btms") != remove_layers(inchis[1], "btms"):
        return None
    if not is_beyond_inchi:
        return "tautomer" if inchis[0] == inchis[1] else "stereoisomer"
    if not _have_equal_skeletons(*map(_remove_stereo, molecules)):
        return None
    has_equal_geometry = remove_layers(inchis[0], "tms") == remove_layers(inchis[1], "tms")
    return (
        "tautomer" if has_equal_geometry and _have_equal_skeletons(*molecules) else "stereoisomer"
    )


def _remove_stereo(molecule: Molecule) -> Molecule:
    copy = Chem.Mol(molecule)
    Chem.RemoveStereochemistry(copy)
    return copy


def _have_equal_skeletons(first: Molecule, second: Molecule) -> bool:
    return write_smiles(build_skeleton(first)) == write_smiles(build_skeleton(second))
