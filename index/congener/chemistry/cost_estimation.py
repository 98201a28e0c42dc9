"""Estimation, from its text, of whether RDKit may be slow on a structure or a pattern."""

import re
from typing import NamedTuple

from congener.chemistry.fingerprint_types import get_generator
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.notation import Notation, detect_notation


class _SizeBound(NamedTuple):
    """The largest structure that takes milliseconds at worst, judged by its text alone."""

    max_smiles_length: int
    max_branch_count: int
    max_digit_count: int  # ring perception is exponential on some macrocycles
    max_inchi_length: int
    max_molfile_lines: int


_MORGAN_BOUND = _SizeBound(500, 500, 24, 300, 130)
# The number of paths is exponential in an atom's degree, which only SMILES shows unparsed.
_NON_MORGAN_BOUND = _SizeBound(100, 7, 10, 0, 0)
_MORGAN_CONFIG = FingerprintConfig()
_BRACKET_ATOM = re.compile(r"\[[^][]*\]")
_MAX_INLINE_HYDROGEN_LISTS = 4  # each may double the alternatives of a pattern


def is_inexpensive(
    fingerprint_config: FingerprintConfig, text: str, notation: Notation | None
) -> bool:
    """Whether `text` is safe to fingerprint in this process, where RDKit holds the GIL."""
    if not fingerprint_config.has_structures:
        return True
    is_morgan = not get_generator(fingerprint_config.fingerprint).needs_full_sanitization
    bound = _MORGAN_BOUND if is_morgan else _NON_MORGAN_BOUND
    match notation or detect_notation(text):
        case "molfile":
            return 0 < text.count("\n") <= bound.max_molfile_lines
        case "inchi":
            return len(text) <= bound.max_inchi_length
    return (
        len(text) <= bound.max_smiles_length
        and text.count("(") <= bound.max_branch_count
        and _count_digits(text) <= bound.max_digit_count
    )


def is_inexpensive_structure(text: str) -> bool:
    """Whether `text` is safe to parse and to classify in this process."""
    return is_inexpensive(_MORGAN_CONFIG, text, None)


def is_inexpensive_pattern(text: str) -> bool:
    """Return whether the pattern `text` is safe to parse in this process."""
    return (
        len(text) <= _MORGAN_BOUND.max_smiles_length
        and text.count("#1") + text.count("H,") + text.count(",H") <= _MAX_INLINE_HYDROGEN_LISTS
        and _count_digits(_BRACKET_ATOM.sub("", text)) <= _MORGAN_BOUND.max_digit_count
    )


def _count_digits(text: str) -> int:
    """Return an upper bound of the number of ring labels in `text`."""
    encoded = text.encode(errors="replace")
    return len(encoded) - len(encoded.translate(None, b"0123456789"))
