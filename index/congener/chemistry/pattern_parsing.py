"""Parsing the patterns of `contains` and `lacks`: SMILES, SMARTS, `smarts:` text and molfiles."""

import re
from functools import lru_cache
from itertools import accumulate

from rdkit import Chem
from rdkit.Chem import rdqueries

from congener.chemistry.diagnostics import diagnose_characters, quote_excerpt
from congener.chemistry.molecule import (
    AROMATICITY_STEPS,
    check_size,
    has_stereo_marks,
    sanitize_molecule,
)
from congener.chemistry.notation import detect_notation
from congener.chemistry.parsing import strip_invisible_characters
from congener.chemistry.pattern import Pattern
from congener.chemistry.pattern_rewriting import charges
from congener.chemistry.pattern_rewriting.aromaticity import dearomatize_rings, expand_aromaticity
from congener.chemistry.pattern_rewriting.hydrogens import merge_hydrogens
from congener.chemistry.pattern_rewriting.molfiles import parse_query_molfile
from congener.chemistry.pattern_rewriting.query_graph import QueryGraph
from congener.chemistry.pattern_rewriting.smiles import apply_smiles_semantics
from congener.chemistry.pattern_rewriting.templates import build_template, choose_bond_types
from congener.chemistry.pattern_syntax import describe_syntax_error
from congener.errors import InvalidInputError, LimitError
from congener.limits import DEFAULT_LIMITS, Limits

MAX_RECURSION_DEPTH = 12

# Long patterns have a small cache of their own, which bounds the memory of both.
_MAX_SHORT_PATTERN_LENGTH = 1_000

_LITERAL_PREFIX = re.compile(r"smarts:[ \t]*", re.IGNORECASE)
_EXTENSION_BLOCK = re.compile(r"[ \t]+\|[ -{}~]*\|$")
_INVALID_ATOMIC_NUMBER = re.compile(r"#0*(?:119|1[2-9]\d|[2-9]\d\d|[1-9]\d{3})(?=[^\[]*\])")
_ALERT_SET = (
    r"(?:pains(?:[-_ ]?[abc])?|brenk|nih|zinc|reos|lilly|chembl"
    r"|(?:chembl_)?(?:glaxo|dundee|bms|surechembl|mlsmr|inpharmatica|lint))"
)
_ALERT_SETS = re.compile(rf"{_ALERT_SET}(?: *, *{_ALERT_SET})*", re.IGNORECASE)
# RDKit's SMILES parser accepts atomic numbers and any-bonds, but they mark a text as SMARTS.
_SMARTS_SYNTAX = re.compile(r"[~,;&!]|#\d+[^\[]*?\]|\$\(")
# In a terminal list of elements, H is hydrogen; to RDKit it is any atom that has one hydrogen.
_ELEMENT = r"(?:[BCNOPSFIbcnops]|Cl|Br|Si|Se|#\d+|[CNO]H\d)"
_TERMINAL_LIST_WITH_H = re.compile(
    rf"^\[(?=[^\]]*\](?![(\d%]))(?:{_ELEMENT},)*H(?:,{_ELEMENT})*\]"
    rf"|\[(?:{_ELEMENT},)*H(?:,{_ELEMENT})*\](?=[).]|$)"
)
_LISTED_H = re.compile(r"(?<=[\[,])H(?=,)|(?<=,)H(?=\])")
# SMILES with no hydrogen atom and no ionized group.
_SIMPLE_SMILES = re.compile(
    r"""(?: [CNOSPFIBlrcnosp0-9()=#/\\%.-]++
          | \[N\+\]\(=O\)\[O-\] | \[[NnS]\+\]\(\[O-\]\) | \[O-\]\[[NnS]\+\] | \[[Nn]\+\]\d?\[O-\]
          | \[ (?: C@@?H? | nH | Si | se | [Nn]\+ ) \]
        )++""",
    re.VERBOSE,
)
_CHIRAL_ATOM = rdqueries.HasChiralTagQueryAtom()
_RADICAL_ATOM = rdqueries.NumRadicalElectronsGreaterQueryAtom(0)
_DOUBLE_BOND = Chem.MolFromSmarts("[!D1]=[!D1]")


def parse_pattern(text: str, limits: Limits = DEFAULT_LIMITS) -> Pattern:
    """Return the cached pattern for `text`, or raise `InvalidInputError` with the position."""
    is_short = len(text) <= _MAX_SHORT_PATTERN_LENGTH
    return (_parse_short_pattern if is_short else _parse_long_pattern)(text, limits)


def _parse_uncached_pattern(text: str, limits: Limits) -> Pattern:
    text = strip_invisible_characters(text)
    if detect_notation(text) == "molfile":
        graph, template = parse_query_molfile(text, limits)
        return _create_pattern(_rewrite_graph(graph, template))
    limits.check_limit("max_smiles_length", len(text), "the length of the pattern")
    if prefix := _LITERAL_PREFIX.match(text):
        query = _parse_smarts(text, prefix.end(), limits)
        return Pattern((text[prefix.end() :],), (query,), matches_loaded_form=False)
    if _ALERT_SETS.fullmatch(text):
        raise InvalidInputError(
            f"{quote_excerpt(text)} is the name of an alert set, not a pattern. To exclude "
            "its matches, use `exclude_alerts`"
        )
    query = _parse_smarts(text, 0, limits)
    return _parse_simple_smiles(text, query) or _rewrite_text(text, query)


_parse_short_pattern = lru_cache(maxsize=4_096)(_parse_uncached_pattern)
_parse_long_pattern = lru_cache(maxsize=64)(_parse_uncached_pattern)


def _parse_smarts(text: str, start: int, limits: Limits) -> Chem.Mol:
    """Parse `text[start:]` as SMARTS with an optional CXSMILES block."""
    block = _EXTENSION_BLOCK.search(text, start) if text.endswith("|") else None
    end = block.start() if block else len(text)
    if start >= end:
        raise InvalidInputError("the pattern is empty: give SMARTS or SMILES, such as c1ccccc1")
    if text.count("$(") >= MAX_RECURSION_DEPTH:
        depths = accumulate((character == "[") - (character == "]") for character in text)
        if max(depths) > MAX_RECURSION_DEPTH:
            raise LimitError(f"the pattern nests $(...) more than {MAX_RECURSION_DEPTH} deep")
    error = diagnose_characters("*" * start + text[start:end])
    if error is None and "#" in text and (number := _INVALID_ATOMIC_NUMBER.search(text, 0, end)):
        error = f"no element has the atomic number at position {number.start() + 1}"
    if error is None and (query := Chem.MolFromSmarts(text[start:])) is not None:
        check_size(query, limits)
        return query
    if error is None and block and Chem.MolFromSmarts(text[start:end]) is not None:
        error = f"invalid CXSMILES block at position {text.index('|', end) + 1}"
    error = error or describe_syntax_error(text, start, end)
    raise InvalidInputError(f"{quote_excerpt(text)} is not valid SMARTS or SMILES: {error}")


def _parse_simple_smiles(text: str, query: Chem.Mol) -> Pattern | None:
    """Return the pattern for SMILES that needs no rewriting but of `[nH]`; otherwise None.

    This is the result of `_rewrite_text`, without its Python loops over atoms.
    """
    if not _SIMPLE_SMILES.fullmatch(text):
        return None
    molecule = Chem.MolFromSmiles(text, sanitize=False)
    if molecule is None:
        return None
    written_orders = Chem.GetAdjacencyMatrix(molecule, useBO=True).tobytes()
    if not sanitize_molecule(molecule, AROMATICITY_STEPS):
        return None
    if Chem.GetAdjacencyMatrix(molecule, useBO=True, force=True).tobytes() != written_orders:
        return None
    if "+" in text and _has_radical(molecule):
        return None
    if "S" in text and molecule.HasSubstructMatch(charges.SULFINYL_GROUP):
        return None
    if has_stereo_marks(text) and _has_redundant_stereochemistry(text, query, molecule):
        return None
    if "[nH]" in text:
        text = text.replace("[nH]", "n")
        query = Chem.MolFromSmarts(text)
    return Pattern((text,), (query,), matches_loaded_form=True)


def _has_redundant_stereochemistry(text: str, query: Chem.Mol, molecule: Chem.Mol) -> bool:
    Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
    if len(molecule.GetAtomsMatchingQuery(_CHIRAL_ATOM)) != text.count("[C@"):
        return True
    return ("/" in text or "\\" in text) and any(
        query.GetBondBetweenAtoms(*atoms).GetStereo() != Chem.BondStereo.STEREONONE
        and molecule.GetBondBetweenAtoms(*atoms).GetStereo() == Chem.BondStereo.STEREONONE
        for atoms in molecule.GetSubstructMatches(_DOUBLE_BOND, maxMatches=len(text))
    )


def _rewrite_text(text: str, query: Chem.Mol) -> Pattern:
    smarts = _TERMINAL_LIST_WITH_H.sub(lambda match: _LISTED_H.sub("#1", match[0]), text)
    if smarts != text:
        query = Chem.MolFromSmarts(smarts)
    literal_graph = QueryGraph.from_smarts(smarts)
    graph = literal_graph.copy()
    template = molecule = _parse_molecule(smarts)
    if molecule is not None:
        apply_smiles_semantics(graph, molecule)
    # A radical in a pattern is an open valence, which must not keep C1=CC=[N+]C=C1 from being
    # aromatic. Only a double bond makes a Kekulé ring, a nitro group or a sulfoxide.
    if "=" in smarts and (molecule is None or _has_radical(molecule)):
        template = build_template(graph, choose_bond_types(graph, query))
    if molecule is not None and (kekule_graph := dearomatize_rings(graph, molecule)) != graph:
        alternatives = _rewrite_graph(kekule_graph, molecule) + _rewrite_graph(graph, template)
    else:
        alternatives = _rewrite_graph(graph, template)
    if alternatives == [literal_graph]:
        return Pattern((smarts,), (query,), matches_loaded_form=True)
    return _create_pattern(alternatives)


def _parse_molecule(text: str) -> Chem.Mol | None:
    """Return `text` as a sanitized molecule with its hydrogen atoms, or None if it is not one."""
    if _SMARTS_SYNTAX.search(text.split()[0]):
        return None
    parameters = Chem.SmilesParserParams()
    parameters.removeHs = False
    return Chem.MolFromSmiles(text, parameters)


def _has_radical(molecule: Chem.Mol) -> bool:
    return len(molecule.GetAtomsMatchingQuery(_RADICAL_ATOM)) > 0


def _rewrite_graph(graph: QueryGraph, template: Chem.Mol | None) -> list[QueryGraph]:
    alternatives = [graph]
    if template is not None:
        charges.separate_charges(graph, template)
        charges.allow_charged_sulfoxides(graph, template)
        alternatives = expand_aromaticity(graph, template)
    alternatives = merge_hydrogens(alternatives)
    for alternative in alternatives:
        charges.allow_neutral_forms(alternative)
    return alternatives


def _create_pattern(alternatives: list[QueryGraph]) -> Pattern:
    # Parsing the written text guarantees that the reported SMARTS is what is searched.
    smarts = tuple(dict.fromkeys(alternative.write_smarts() for alternative in alternatives))
    queries = tuple(map(Chem.MolFromSmarts, smarts))
    if None in queries:  # RDKit's writer can join two tokens into another, as in C@SP
        raise InvalidInputError("RDKit cannot write the pattern as SMARTS; prefix it with smarts:")
    return Pattern(smarts, queries, matches_loaded_form=True)
