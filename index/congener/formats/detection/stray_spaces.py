"""Distinguishes `CC O`, a SMILES with a stray space, from a SMILES followed by a name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from congener.formats.detection.structure_column import (
    MAX_PROBE_LENGTH,
    count_structures,
    has_structure_syntax,
    is_abbreviation,
    is_structure,
)

# A word that can continue a SMILES, an InChI or a CXSMILES block. Numbers and codes such as
# `NSC123` are excluded: they can only close rings, so the text before them is invalid anyway.
_CONTINUATION = (
    r"(?![A-Z-]*+\d\d[\d-]*+(?!\S)|\d(?!\S))"
    r"(?:[BCNOPSFIbcnopslr*\d()=#$:/\\.%<>~+-]*+(?:\[|(?!\S))|\||[\w@+-]*+\]|\S*/[a-z][\d+-])(?<=\S)"
)
_SMILES_SYNTAX = re.compile(r"[=\[]|\([A-Za-z]")
# `NBS` and `BOP` parse, but an unbranched boron or phosphorus is rare in a real structure.
_REAGENT_ACRONYM = re.compile(r"(?=.*[BP])[A-Z]{3,6}")
_MAX_JOINED_WORDS = 8
_MIN_UNNAMED_FRACTION = 0.1


@dataclass(frozen=True, slots=True)
class StraySpaceDetector:
    """Finds the words of a whitespace-separated row that belong to its structure."""

    structure_index: int
    # A row with at most this many words has no extra word that could belong to the structure.
    expected_word_count: int
    is_word_count_reliable: bool = False  # if true, such a row is never joined

    def compile_prefilter(self) -> re.Pattern[str]:
        """Return a pattern that matches every line in which `count_structure_words` exceeds 1."""
        return re.compile(rf"\s*+(?:\S++\s++){{{self.structure_index + 1}}}{_CONTINUATION}")

    def count_structure_words(self, words: Sequence[str]) -> int:
        """Return how many of `words`, from `structure_index` on, are fragments of one structure."""
        fragments = words[self.structure_index : self.structure_index + _MAX_JOINED_WORDS]
        if len(fragments) < 2 or "|" in fragments[0] or not re.match(_CONTINUATION, fragments[1]):
            return 1
        if fragments[1].startswith("|"):
            return 2  # a CXSMILES block that is not closed
        if self._is_name(words):
            return 1
        # A long structure is not parsed here: the other fragments are appended to one atom.
        is_long = sum(map(len, fragments)) > MAX_PROBE_LENGTH and has_structure_syntax(fragments[0])
        head = ("B" if fragments[0].endswith("B") else "C") if is_long else fragments[0]
        for count in range(len(fragments), 1, -1):
            if is_structure(head + "".join(fragments[1:count])):
                return count
        # Invalid even when joined. Join anyway, so that the valid prefix is not loaded.
        if _SMILES_SYNTAX.search(fragments[1]) and has_structure_syntax(
            fragments[0] + fragments[1]
        ):
            return 2
        # Two valid halves, as when the space replaced the dot of a salt.
        return 2 if is_structure(fragments[0]) and is_structure(fragments[1]) else 1

    def _is_name(self, words: Sequence[str]) -> bool:
        """Return whether the words are probably a name such as `PCP`, `BI 2536` or `Vitamin C`."""
        index = self.structure_index
        if index == 0 and len(words) == 2 and _is_reagent_acronym(words[1]):
            return True
        if len(words) <= self.expected_word_count:
            return self.is_word_count_reliable or is_abbreviation(words[index + 1])
        if index > 0:
            return words[index - 1].isalpha() and len(words[index]) == 1
        return (
            len(words) > 2
            and len(words[1]) > 1
            and is_abbreviation(words[1])
            and words[2][0].isdecimal()
        )


def _is_reagent_acronym(word: str) -> bool:
    return _REAGENT_ACRONYM.fullmatch(word) is not None and is_abbreviation(word)


def create_detector(
    rows: Sequence[Sequence[str]], structure_index: int, column_count: int | None
) -> StraySpaceDetector:
    """Return a detector configured from the sampled rows of a list.

    Args:
        rows: The words of each sampled data row.
        structure_index: The index of the word at which the structure starts.
        column_count: The number of columns, or None if the name is the rest of the line.
    """
    if column_count is not None:
        return StraySpaceDetector(structure_index, column_count, is_word_count_reliable=True)
    unnamed_count = sum(len(row) == 1 for row in rows)
    if len(rows) < 2 or unnamed_count >= _MIN_UNNAMED_FRACTION * len(rows):
        return StraySpaceDetector(structure_index, 1)
    names = [row[1] for row in rows if len(row) == 2]
    if count_structures(names) > len(rows) / 2:
        return StraySpaceDetector(structure_index, 2, is_word_count_reliable=True)
    # If the names are codes such as `Z1011`, a word like `O` or `CO` is not a name.
    are_codes = sum(bool(re.search(r"\d", name)) for name in names) > len(rows) / 2
    return StraySpaceDetector(structure_index, 1 if are_codes else 2)
