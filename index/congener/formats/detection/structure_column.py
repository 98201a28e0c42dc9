"""Detection of the structure column, by ranking headers and parsing sampled values."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

from congener.chemistry.parsing import parse_structure, strip_invisible_characters
from congener.errors import InvalidInputError

_T = TypeVar("_T")
_MAX_PARSED_SAMPLES = 12
# Longer text is checked for syntax only, since parsing it could be slow.
MAX_PROBE_LENGTH = 400
_STRUCTURE = re.compile(
    r"InChI=1\S+|(?s:.*\nM  END.*)"
    r"|(?=[\[*A-Za-z])(?:\[[^\[\]\s]+\]|Cl|Br|[BCNOPSFIbcnops*\d()=#$:/\\.%<>~+-])++(?:\s+\|.*\|)?"
)
_INCHIKEY = re.compile(r"(?i:(?:InChIKey=)?[A-Z]{14}-[A-Z]{10}-[A-Z])|(?:InChIKey=)?[A-Z]{14}")
_WORD = re.compile(r"[A-Z]{2,}s?(?![a-z])|[A-Z]?[a-z]+|[A-Z]|\d+|[#№]")
_STRUCTURE_KEYWORD = re.compile(r"(?i)smi|inchi|mol|ctab|structure")
_NOTATION = re.compile(r"smiles?|smi|inchi|molfile|molblock|ctab|structure|molecule|mol")
_STEREO = re.compile(r"isomeric|iso|cx|absolute|chiral|stereo")
_COMPOUND_QUALIFIER = re.compile(
    r"canonical|can|standard(?:i[sz]ed)?|std|string|compound|ligand|molecule|mol|chemical|drug"
    r"|structure|pubchem|openeye|rdkit|daylight|ext|datasource|code|text|notation"
)
_FRAGMENT_QUALIFIER = re.compile(
    r"scaffold|murcko|core|frag|group|reactant|reagent|synthon|block|solvent|query|parent|salt"
    r"|connectivity|flat|warhead|linker|reference|neighbo"
)
_ABBREVIATION = re.compile(r"[A-Za-z]{1,6}(?:[-/.:][A-Za-z]{1,6})*")
_CARBON_CHAIN = re.compile(r"CC|.+CC.|.{2,}CC")  # but not `SCC` or `FCC`

_GENERIC_NAME_RANK = 4  # the rank of `Molecule` and `Structure`, which name no notation
UNAMBIGUOUS_NAME_RANK = 3
"""The minimum `rank_structure_header` of a name that can only denote structures."""

# Every stage of detection tests for structures: the dialect, the header, the columns, the members.
_accepts_inchikeys = ContextVar("accepts_inchikeys", default=False)


@dataclass(frozen=True, slots=True)
class Column:
    """A column's header, empty if it has none, and its sampled values."""

    name: str
    values: Sequence[str]


@contextmanager
def accept_inchikeys(is_enabled: bool) -> Iterator[None]:
    """In the block, detect InChIKeys as structures, though any other notation is preferred."""
    previous = _accepts_inchikeys.set(is_enabled)
    try:
        yield
    finally:
        _accepts_inchikeys.reset(previous)


def extract_columns(
    header: Sequence[str], rows: Sequence[Sequence[str]], column_count: int
) -> list[Column]:
    """Return the first `column_count` columns of `rows`, padding short rows with ""."""
    cells = zip_longest(
        header, *(row[:column_count] for row in rows), [""] * column_count, fillvalue=""
    )
    return [Column(column[0], column[1:-1]) for column in cells]


def get_column_label(name: str, index: int) -> str:
    """Return `name`, or a label from the column's `index` if it has no header."""
    return name or f"(column {index + 1})"


def split_header_words(name: str) -> list[str]:
    """Split a header into lowercase words at punctuation and case changes."""
    return [word.lower() for word in _WORD.findall(name[:100])]


def find_column(requested: str, names: Sequence[str]) -> int:
    """Return the index of the column `requested`: a case-insensitive name or 1-based number."""
    labels = [get_column_label(name, index) for index, name in enumerate(names)]
    if requested in labels:
        return labels.index(requested)
    folded_labels = [name.strip().casefold() for name in labels]
    for candidates in (folded_labels, [str(number) for number in range(1, len(names) + 1)]):
        if requested.strip().casefold() in candidates:
            return candidates.index(requested.strip().casefold())
    raise InvalidInputError(f'no column "{requested}" among: {format_column_names(names)}')


def format_column_names(names: Sequence[str]) -> str:
    """Return the column names, truncated for an error message."""
    labels = [get_column_label(name[:60], index) for index, name in enumerate(names[:60])]
    return ", ".join(labels) + (", ..." if len(names) > len(labels) else "")


def rank_structure_header(name: str) -> int:
    """Return how likely the header `name` denotes complete structures, from 0 (not) to 7."""
    if not _STRUCTURE_KEYWORD.search(name, 0, 100):
        return 0
    concatenated = "".join(split_header_words(name))
    remainder = _COMPOUND_QUALIFIER.sub(
        "", _STEREO.sub("", re.sub(r"smiles?|^smi$", "", concatenated))
    )
    if "smile" in concatenated or concatenated == "smi":
        if remainder:
            return 1 if _FRAGMENT_QUALIFIER.search(remainder) else 2
        return 7 if _STEREO.search(concatenated) else 5 if "can" in concatenated else 6
    if "inchi" in concatenated:
        if _accepts_inchikeys.get() and "=" not in name:
            concatenated, remainder = (
                concatenated.replace("key", ""),
                re.sub("keys?", "", remainder),
            )
        return (
            0
            if "key" in concatenated or "=" in name
            else 1
            if remainder != "inchi"
            else UNAMBIGUOUS_NAME_RANK
        )
    if _NOTATION.fullmatch(remainder) or (not remainder and _NOTATION.search(concatenated)):
        return _GENERIC_NAME_RANK
    return 0


def has_structure_syntax(text: str) -> bool:
    """Test `text` by regular expression only. Plate wells such as `B03` also match."""
    if not text:
        return False
    return _STRUCTURE.fullmatch(strip_invisible_characters(text)) is not None or _is_inchikey(text)


def is_structure(text: str) -> bool:
    """Return whether `text` is one structure that can be parsed."""
    return has_structure_syntax(text) and _can_parse(text)


def is_abbreviation(text: str) -> bool:
    """Return whether `text`, like `PBS` or `NO`, has neither SMILES syntax nor a carbon chain."""
    return _ABBREVIATION.fullmatch(text) is not None and not _CARBON_CHAIN.match(text)


def count_structures(values: Sequence[str]) -> float:
    """Estimate the number of structures in `values` by parsing a sample."""
    candidates = [value for value in values if has_structure_syntax(value)]
    sample = sample_evenly(list(dict.fromkeys(candidates)), _MAX_PARSED_SAMPLES)
    return len(candidates) * sum(map(_can_parse, sample)) / len(sample) if sample else 0


def sample_evenly(items: Sequence[_T], count: int) -> Sequence[_T]:
    """Return at most `count` items, evenly spaced."""
    return items[:: -(-len(items) // count) or 1]


def detect_structure_column(columns: Sequence[Column]) -> int | None:
    """Return the index of the structure column, or None."""
    ranks = [_compute_rank(column) for column in columns]
    counts = [
        count_structures(column.values)
        if rank
        else _count_structures_in_unranked_column(column, index)
        for index, (column, rank) in enumerate(zip(columns, ranks, strict=True))
    ]
    if not any(counts):
        # A rejection reason for each row is more informative than a missing-column error.
        return ranks.index(max(ranks)) if max(ranks, default=0) >= UNAMBIGUOUS_NAME_RANK else None
    if any(count and rank >= 2 for count, rank in zip(counts, ranks, strict=True)):
        counts = [count if rank else 0 for count, rank in zip(counts, ranks, strict=True)]
    min_count = max(counts) / 2
    return max(
        (index for index, count in enumerate(counts) if count >= min_count),
        key=lambda index: _compute_sort_key(columns[index], ranks[index]),
    )


def _compute_rank(column: Column) -> int:
    """Return the rank of the header, or 0 for a `Molecule` column of `NO`, `CO` and `H2O`."""
    rank = rank_structure_header(column.name)
    if rank != _GENERIC_NAME_RANK or not (count := count_structures(column.values)):
        return rank
    is_complete = count == sum(map(bool, column.values)) and "struct" in column.name.lower()
    return rank if is_complete or _has_unambiguous_structures(column) else 0


def _compute_sort_key(column: Column, rank: int) -> tuple[bool, bool, bool, int, bool]:
    has_keys = any(map(_is_inchikey, column.values[:20])) and not any(
        map(_STRUCTURE.fullmatch, column.values[:20])
    )
    is_inchi = any(value.startswith("InChI=") for value in column.values[:20])
    return rank >= 2, not has_keys, not is_inchi, rank, _has_unambiguous_structures(column)


def _count_structures_in_unranked_column(column: Column, index: int) -> float:
    """Count the structures under a header of rank 0, ignoring abbreviations such as `PBS`."""
    count = count_structures(column.values)
    if not count or _has_unambiguous_structures(column):
        return count
    # Without a header, a column of small molecules can still be a SMILES list.
    values = [value for value in column.values if value.strip() and value[0] != "#"]
    if column.name or not has_structure_syntax("".join(values[0].split())):
        return 0
    is_list = count >= len(values) / 2 if index == 0 else count == len(set(values)) == len(values)
    return count / 2 if is_list else 0


def _has_unambiguous_structures(column: Column) -> bool:
    """Return whether `column` has structures that cannot be mistaken for abbreviations."""
    values = [value for value in map(str.strip, column.values) if len(value) > 2]
    candidates = [value for value in values if not is_abbreviation(value)]
    if column.name:
        # A chain such as `CCS` may still be an abbreviation, if it is rare or the only value.
        chains = {value for value in candidates if _ABBREVIATION.fullmatch(value)}
        chain_count = sum(value in chains and has_structure_syntax(value) for value in values)
        if chain_count < len(values) / 2 or (len(values) > 2 and len(set(values)) == 1):
            candidates = [value for value in candidates if value not in chains]
    return count_structures(candidates) >= max(1, len(values) / 20) or (
        count_structures([value for value in candidates if len(value) > 7]) > 0
    )


def _is_inchikey(text: str) -> bool:
    return _accepts_inchikeys.get() and bool(_INCHIKEY.fullmatch(strip_invisible_characters(text)))


def _can_parse(text: str) -> bool:
    if len(text) > MAX_PROBE_LENGTH or _is_inchikey(text):
        return True
    try:
        parse_structure(text)
    except InvalidInputError:
        return False
    return True
