"""Translation of RDKit's atom and bond queries into conditions on the graph index's features.

RDKit exposes a query's tree only through its JSON format. A condition that the features cannot
express becomes `UNKNOWN`, which accepts every atom and leaves the match to be verified.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from rdkit import Chem

from congener import graphs

JsonNode = dict[str, Any]
Translation = TypeVar("Translation")


@dataclass(frozen=True, eq=False, slots=True)
class Comparison:
    """`low <= feature <= high`, or its negation."""

    feature: int
    low: int
    high: int
    is_negated: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Recursion:
    """`$(subgraph)`, or its negation."""

    subgraph: "Subgraph"
    is_negated: bool


@dataclass(frozen=True, eq=False, slots=True)
class Junction:
    """A conjunction or a disjunction. Without operands, these are true and false."""

    is_conjunction: bool
    operands: tuple["Expression", ...]


Expression = Comparison | Recursion | Junction  # in negation normal form, hashed by identity
UNKNOWN: Expression = Junction(True, ())


class BondCondition(NamedTuple):
    """The bond codes that a query bond accepts, as a bit mask."""

    code_mask: int
    is_exact: bool = True


@dataclass(eq=False, slots=True)
class Subgraph:
    """A query molecule, or the content of a `$(...)`."""

    atoms: list[Expression]
    bonds: list[tuple[int, int, int]]  # two atoms and a code mask, in RDKit's order
    parities: dict[int, int]  # by atom: 1 (clockwise) or 2, for its bonds in order
    stereo_bonds: list[tuple[int, ...]]  # CIS_BOND or TRANS_BOND, two atoms, a neighbor of each
    is_exact: bool
    has_stereo_groups: bool = False


_MAX_VALUE = 1 << 15  # exceeds every feature
_CACHE_SIZE = 4096
_MAX_KEY_SMARTS_LENGTH = 100
_ALL_BOND_CODES = (1 << graphs.BOND_CODE_COUNT) - 1

# Values of "tag" in RDKit's JSON. An inequality has the query's value on its left.
_AND, _OR, _EQUAL, _GREATER, _GREATER_EQUAL, _LESS, _LESS_EQUAL, _RANGE = 30, 31, *range(33, 39)
_NULL, _RING_COUNT_EQUAL, _RECURSIVE = 40, 41, 42

_NUMERIC_FEATURES = {
    "AtomAtomicNum": graphs.ELEMENT,
    "AtomExplicitDegree": graphs.DEGREE,
    "AtomFormalCharge": graphs.CHARGE,
    "AtomHCount": graphs.HYDROGENS,
    "AtomImplicitHCount": graphs.IMPLICIT_HYDROGENS,
    "AtomInNRings": graphs.RING_COUNT,
    "AtomIsotope": graphs.ISOTOPE,
    "AtomMinRingSize": graphs.MIN_RING_SIZE,
    "AtomNumRadicalElectrons": graphs.RADICALS,
    "AtomRingBondCount": graphs.RING_BONDS,
    "AtomTotalDegree": graphs.TOTAL_DEGREE,
    "AtomTotalValence": graphs.VALENCE,
}
_PREDICATES = {
    "AtomHasImplicitH": (graphs.IMPLICIT_HYDROGENS, 1, _MAX_VALUE),
    "AtomHasRingBond": (graphs.RING_BONDS, 1, _MAX_VALUE),
    "AtomInRing": (graphs.RING_COUNT, 1, _MAX_VALUE),
    "AtomIsAliphatic": (graphs.AROMATIC, 0, 0),
    "AtomIsAromatic": (graphs.AROMATIC, 1, 1),
    "AtomUnsaturated": (graphs.UNSATURATION, 1, _MAX_VALUE),
}
_SINGLE, _AROMATIC = 3 << 2 * graphs.SINGLE_BOND, 3 << 2 * graphs.AROMATIC_BOND
_DOUBLE = sum(3 << 2 * kind for kind in (graphs.DOUBLE_BOND, graphs.CIS_BOND, graphs.TRANS_BOND))
_CODES_BY_BOND_TYPE = {
    int(Chem.BondType.SINGLE): _SINGLE,
    int(Chem.BondType.AROMATIC): _AROMATIC,
    int(Chem.BondType.DOUBLE): _DOUBLE,
    int(Chem.BondType.TRIPLE): 3 << 2 * graphs.TRIPLE_BOND,
    int(Chem.BondType.QUADRUPLE): 3 << 2 * graphs.QUADRUPLE_BOND,
    int(Chem.BondType.DATIVE): 3 << 2 * graphs.DATIVE_BOND,
}
_BOND_PREDICATES = {
    "BondInRing": graphs.RING_BOND_CODES,
    "DoubleOrAromaticBond": _DOUBLE | _AROMATIC,
    "SingleOrAromaticBond": _SINGLE | _AROMATIC,
    "SingleOrDoubleBond": _SINGLE | _DOUBLE,
    "SingleOrDoubleOrAromaticBond": _SINGLE | _DOUBLE | _AROMATIC,
}
_UNKNOWN_BOND = BondCondition(_ALL_BOND_CODES, is_exact=False)
# RDKit cannot serialize some queries, and Python cannot parse very deep ones.
_TRANSLATION_ERRORS = (RuntimeError, ValueError)

_atom_cache: dict[str, Expression] = {}
_bond_cache: dict[str, BondCondition] = {}


def translate_atom(atom: Chem.Atom) -> Expression:
    """Return the condition that `atom.Match` tests."""
    if not atom.HasQuery():
        return _translate_plain_atom(
            atom.GetAtomicNum(),
            atom.GetFormalCharge(),
            atom.GetIsotope(),
            atom.GetNumRadicalElectrons(),
        )
    key = _get_cache_key(atom)
    if (expression := _atom_cache.get(key)) is None:
        molecule = Chem.RWMol()
        molecule.GetAtomWithIdx(molecule.AddAtom(atom)).SetIsAromatic(False)
        expression = _translate_json(molecule, _parse_atom_json, UNKNOWN)
        _store_in_cache(_atom_cache, key, expression)
    return expression


def translate_bond(bond: Chem.Bond) -> BondCondition:
    """Return the condition that `bond.Match` tests."""
    if not bond.HasQuery():
        return _translate_plain_bond(bond.GetBondType())
    key = _get_cache_key(bond)
    if (condition := _bond_cache.get(key)) is None:
        molecule = Chem.RWMol(Chem.MolFromSmarts("*~*"))
        molecule.ReplaceBond(0, bond)
        copy = molecule.GetBondWithIdx(0)
        copy.SetIsAromatic(False)
        copy.SetBondType(Chem.BondType.SINGLE)
        copy.SetStereo(Chem.BondStereo.STEREONONE)
        condition = _translate_json(molecule, _parse_bond_json, _UNKNOWN_BOND)
        _store_in_cache(_bond_cache, key, condition)
    return condition


def _get_cache_key(atom_or_bond: Chem.Atom | Chem.Bond) -> str:
    """Return text that determines the query, or "" if there is no inexpensive one."""
    # SMARTS omits some molfile conditions. A description has them, but omits the content of
    # `$(...)`, and takes cubic time in the length of an expression.
    try:
        smarts = atom_or_bond.GetSmarts()
    except _TRANSLATION_ERRORS:
        return ""
    description = atom_or_bond.DescribeQuery() if len(smarts) <= _MAX_KEY_SMARTS_LENGTH else ""
    return "" if "Recursive" in description else description


def _store_in_cache(cache: dict[str, Translation], key: str, value: Translation) -> None:
    if len(cache) >= _CACHE_SIZE:
        cache.clear()
    if key:
        cache[key] = value


def _translate_json(
    molecule: Chem.Mol, parse: Callable[[str], Translation], unknown: Translation
) -> Translation:
    try:
        return parse(Chem.MolToJSON(molecule))
    except _TRANSLATION_ERRORS:
        return unknown


@lru_cache(_CACHE_SIZE)
def _translate_plain_atom(element: int, charge: int, isotope: int, radicals: int) -> Expression:
    operands: list[Expression] = [_create_equality(graphs.ELEMENT, element)]
    if element:
        values = {graphs.CHARGE: charge, graphs.ISOTOPE: isotope, graphs.RADICALS: radicals}
        operands += [_create_equality(feature, value) for feature, value in values.items() if value]
    elif isotope:  # a labeled dummy atom also matches an unlabeled one
        labels = tuple(_create_equality(graphs.ISOTOPE, value) for value in (0, isotope))
        operands.append(Junction(False, labels))
    return Junction(True, tuple(operands))


@lru_cache(_CACHE_SIZE)
def _translate_plain_bond(bond_type: Chem.BondType) -> BondCondition:
    if bond_type == Chem.BondType.UNSPECIFIED:
        return BondCondition(_ALL_BOND_CODES)
    return BondCondition(_CODES_BY_BOND_TYPE.get(int(bond_type), 0))


def _create_equality(feature: int, value: int, is_negated: bool = False) -> Comparison:
    return Comparison(feature, _clamp_value(value), _clamp_value(value), is_negated)


def _clamp_value(value: int) -> int:
    return max(-_MAX_VALUE, min(value, _MAX_VALUE))


def _get_queries(molecule: JsonNode, key: str) -> Sequence[JsonNode]:
    return next((block[key] for block in molecule.get("extensions", ()) if key in block), ())


def _parse_atom_json(text: str) -> Expression:
    (node,) = _get_queries(json.loads(text)["molecules"][0], "atomQueries")
    return _parse_atom_node(node, False, 0)


def _parse_bond_json(text: str) -> BondCondition:
    (node,) = _get_queries(json.loads(text)["molecules"][0], "bondQueries")
    return _parse_bond_node(node)


def _parse_atom_node(node: JsonNode, is_negated: bool, depth: int) -> Expression:
    is_negated ^= node.get("negated", False)
    tag = node.get("tag")
    if tag in (_AND, _OR):
        is_conjunction = (tag == _AND) != is_negated
        operands: list[Expression] = []
        for child in node["children"]:
            operand = _parse_atom_node(child, is_negated, depth)
            is_nested = isinstance(operand, Junction) and operand.is_conjunction == is_conjunction
            if isinstance(operand, Junction) and is_nested and operand is not UNKNOWN:
                operands += operand.operands
            else:
                operands.append(operand)
        return Junction(is_conjunction, tuple(operands))
    if tag == _NULL:
        return Junction(not is_negated, ())
    if tag == _RECURSIVE:
        subgraph = _parse_subgraph(node["subquery"], depth + 1)
        return Recursion(subgraph, is_negated) if subgraph else UNKNOWN
    return _parse_primitive(node, is_negated)


def _parse_primitive(node: JsonNode, is_negated: bool) -> Expression:
    name = node.get("descr", "").rpartition("_")[2]  # without a prefix such as "range_"
    bounds = _parse_bounds(node)
    if bounds is None:
        return UNKNOWN
    low, high = bounds
    if name == "AtomInNRings" and (low if high == _MAX_VALUE else high) >= graphs.MAX_RING_COUNT:
        return UNKNOWN
    if name in _NUMERIC_FEATURES:
        return Comparison(_NUMERIC_FEATURES[name], low, high, is_negated)
    if name == "AtomNegativeFormalCharge":
        return Comparison(graphs.CHARGE, -high, -low, is_negated)
    if name in _PREDICATES and low == high == 1:
        return Comparison(*_PREDICATES[name], is_negated)
    if name == "AtomType" and low == high:
        is_aromatic = low >= 1000
        element = _create_equality(graphs.ELEMENT, low - 1000 * is_aromatic, is_negated)
        aromaticity = _create_equality(graphs.AROMATIC, int(is_aromatic), is_negated)
        return Junction(not is_negated, (element, aromaticity))
    return UNKNOWN


def _parse_bounds(node: JsonNode) -> tuple[int, int] | None:
    """Return the inclusive range of values that a comparison accepts."""
    tag = node.get("tag", -1)
    if node.get("tolerance") or node.get("ends"):
        return None
    if tag == _RANGE:
        return _clamp_value(node["lower"]), _clamp_value(node["upper"])
    if not isinstance(node.get("val"), int):
        return None
    value = _clamp_value(node["val"])
    return {
        _EQUAL: (value, value),
        _GREATER: (-_MAX_VALUE, value - 1),
        _GREATER_EQUAL: (-_MAX_VALUE, value),
        _LESS: (value + 1, _MAX_VALUE),
        _LESS_EQUAL: (value, _MAX_VALUE),
        _RING_COUNT_EQUAL: (value, value) if value >= 0 else (1, _MAX_VALUE),
    }.get(tag)


def _parse_subgraph(molecule: JsonNode, depth: int) -> Subgraph | None:
    atom_nodes = _get_queries(molecule, "atomQueries")
    bond_nodes = _get_queries(molecule, "bondQueries")
    atoms, bonds = molecule["atoms"], molecule["bonds"]
    is_complete = len(atom_nodes) == len(atoms) > 0 and len(bond_nodes) == len(bonds)
    if depth > graphs.MAX_RECURSION_DEPTH or not is_complete:
        return None
    subgraph = Subgraph(
        [_parse_atom_node(node, False, depth) for node in atom_nodes], [], {}, [], True
    )
    for index, atom in enumerate(atoms):
        if atom.get("stereo") in ("cw", "ccw"):
            subgraph.parities[index] = 1 if atom["stereo"] == "cw" else 2
        elif "stereo" in atom:
            subgraph.is_exact = False
    for bond, node in zip(bonds, bond_nodes, strict=True):
        condition = _parse_bond_node(node)
        begin, end = bond["atoms"]
        subgraph.bonds.append((begin, end, condition.code_mask))
        is_directed = bond.get("bo") == int(Chem.BondType.DATIVE)
        subgraph.is_exact &= condition.is_exact and not is_directed and "stereo" not in bond
    return subgraph


def _parse_bond_node(node: JsonNode) -> BondCondition:
    tag, name = node.get("tag"), node.get("descr")
    if tag in (_AND, _OR):
        code_mask = _ALL_BOND_CODES if tag == _AND else 0
        for child in map(_parse_bond_node, node["children"]):
            if not child.is_exact:
                return _UNKNOWN_BOND
            code_mask = code_mask & child.code_mask if tag == _AND else code_mask | child.code_mask
    elif tag == _NULL:
        code_mask = _ALL_BOND_CODES
    elif tag == _EQUAL and name == "BondOrder":
        code_mask = _CODES_BY_BOND_TYPE.get(node["val"], 0)
    elif tag == _EQUAL and name in _BOND_PREDICATES and node["val"] == 1:
        code_mask = _BOND_PREDICATES[name]
    else:
        return _UNKNOWN_BOND
    return BondCondition(code_mask ^ _ALL_BOND_CODES if node.get("negated") else code_mask)
