"""Detection of the column that contains the compound's catalog or database id."""

import re
from collections.abc import Sequence
from functools import lru_cache

from congener.formats.detection.structure_column import (
    Column,
    count_structures,
    rank_structure_header,
    split_header_words,
)
from congener.formats.missing_ids import is_missing_id

TITLE = "(title)"

# Column scores, descending. The first column wins a tie, since sources list their own id first.
_PRIMARY_ID_SCORE = 10  # `Catalog ID`, `zinc_id`, `ID`
_SECONDARY_ID_SCORE = 8  # any other id, or names that are codes
_CODE_SCORE = 6  # values like `Z1234` under an unrecognized header
_BATCH_ID_SCORE = 5.5  # the id of a batch, a sample or a parent
_COUNTER_SCORE = 5  # sequential row numbers
_NAME_SCORE = 4
_REGISTRY_SCORE = 3  # CAS and MDL numbers
_SYNTHESIS_TARGET_SCORE = 2.5  # `Target ID` with a distinct code for each structure
_NUMBERED_TITLE_SCORE = 2  # a title like `17` or `mol17`
_FALLBACK_SCORE = 1  # only without a header, or in a SMILES list

_ID = r"(?:id|identifier|code|accession|no|nr|num|number|#|№)"
_CATALOG = r"(?:cat|catalog|catalogue|product|item|article|part|stock|sku|reg|registration)"
_COMPOUND = r"(?:compound|cmpd|cpd|comp|molecule|mol|ligand|monomer|drug|chem|chemical|substance)"
_PUBLIC_DATABASE = (
    r"chembl|zinc|chebi|drugbank|mcule|molport|emolecules|chemspace|enamine|hmdb|kegg|coconut"
    r"|pubchem|bindingdb|chemspider|surechembl|dsstox|lipidmaps"
)
_DATABASE = rf"(?:{_PUBLIC_DATABASE}|database|corporate)"
_CROSS_REFERENCE = re.compile(rf".*(?:{_PUBLIC_DATABASE}).*|(?:compound)?[cs]id|dtxsid|molregno")
_TARGET_ID = re.compile(rf"target{_ID}")
_PRIMARY_ID_HEADER = re.compile(
    rf"{_DATABASE}?(?:{_CATALOG}|{_COMPOUND}|structure)?{_DATABASE}?{_ID}{{1,2}}"
    rf"|.*(?:{_CATALOG}|{_COMPOUND}){_ID}|{_DATABASE}?(?:compound)?cid|dtxsid|molregno|sku"
)
_SECONDARY_ID_HEADER = re.compile(
    rf"{_CATALOG}|{_DATABASE}|.*{_DATABASE}id.*|nsc{_ID}?|(?:pubchem)?sid"
)
_COUNTER_HEADER = re.compile(
    r"(?:structure|entry|serial|sr|sl|s|seq|line)?(?:no|nr|num|number|#|№)"
)
_NON_COMPOUND_HEADER = re.compile(
    r"\b(?:assay|aid|target|protein|gene|uniprot|pdb|organism|tissue|cell|bao|ortholog|activity"
    r"|plate|well|rack|box|position|location|doc|document|reference|pubmed|pmid|doi|patent"
    r"|reactant|project|experiment|run|cluster|scaffold|class|type|group|set|row|index|idx"
    r"|unnamed|rank|count|url|link|date|formula|inchi|atoms?|bonds?|rings?|(?:number|no) of"
    r"|(?:vendor|supplier|library|file|source) name)(?:id|no)?\b"
)
_BATCH_HEADER = re.compile(r"batch|lot\b|sample|shipment|barcode|vial|order|parent|from|salt")
_REGISTRY_HEADER = re.compile(r"\b(?:cas|casrn|mdl|mfcd|ec|unii|einecs)(?:no|rn|number)?\b")
_NAME_HEADER = re.compile(rf"(?:.*name|title|iupac|{_COMPOUND})")

_CODE_VALUE = re.compile(r"[A-Za-z][A-Za-z_:-]*\d{2}[\w.:-]*|\d[A-Z\d]*-\d{4,}")
_FORMULA_OR_WELL = re.compile(r"C\d*H\d*(?:[A-Z][a-z]?\d*)*|[A-P]\d\d?")
_DECIMAL = re.compile(r"[-+<>]?\d*[.,]\d+(?:[eE][-+]?\d+)?|-\d+")
_SHORT_CODE = re.compile(r"(?=.*\d)(?!.*[a-z]{4})[\w.:/-]+(?: \d+)?")
_REGISTRY_VALUE = re.compile(r"\d{2,7}-\d\d-\d|MFCD\d+")
_DATABASE_VALUE = re.compile(rf"(?i)(?:{_PUBLIC_DATABASE}|schembl|cid|dtxsid)[:_ -]?\d[\d-]*")
_PROTEIN_ACCESSION = re.compile(r"[A-Z]\d[A-Z\d]{3}\d(?:[A-Z\d]{4})?|ENS[A-Z]+\d+")
_PLACEHOLDER_WORD = (
    r"(?:compound|cmpd|molecule|mol|structure|chemistry|entry|record|row|ligand|untitled|unnamed"
    r"|no ?(?:name|title)|unknown|none|null|new|default)"
)
_DEFAULT_TITLE = re.compile(
    rf"{_PLACEHOLDER_WORD}(?: (?:{_PLACEHOLDER_WORD}|document))?"
    r"|(?:untitled(?: document)?|unnamed|noname)[ _-]?\d+"
    r"|(?:-ISIS-|ChemDraw|Mrv|Marvin|OpenBabel|RDKit|CDK|Ketcher)[\d ]*(?:(?<=\d)D| [23]D)"
    r"|ChemDraw|Marvin|OpenBabel|RDKit|Ketcher",
    re.IGNORECASE,
)
_PLACEHOLDER_TITLE = re.compile(
    rf"{_DEFAULT_TITLE.pattern}|{_PLACEHOLDER_WORD} ?#? ?(?<![a-z])\d+"
    r"|.*\.(?:mol2?|sdf?|cdxml|cdx|mrv|skc|pdb)|\W*",
    re.IGNORECASE,
)
_NUMBERED_TITLE = re.compile(r"(?i)(?:compound|cmpd|molecule|mol|structure|ligand)[_-]?\d{1,5}")
_COUNTER_TITLE = re.compile(r"((?:[A-Z]?[a-z]{2,}+[ _#-]*+){0,3})(0|[1-9]\d{0,5})")


def detect_id_column(
    columns: Sequence[Column], structure_index: int, *, is_list: bool = False
) -> int | None:
    """Return the index of the id column. If `is_list`, any non-structure column qualifies."""
    structures = columns[structure_index].values
    columns = [Column(column.name, _normalize_ids(column)) for column in columns]
    scores = [
        0
        if index == structure_index
        else _score_column(column, structures, is_list or not column.name)
        for index, column in enumerate(columns)
    ]
    _demote_cross_references(columns, structures, scores)
    has_header = any(column.name for column in columns)
    for index, column in enumerate(columns):
        is_index = has_header or (index < structure_index and column.values[:1] == ("0",))
        if is_index and not column.name and all(map(str.isdecimal, column.values)):
            scores[index] = 0  # the unnamed row index that pandas and R write
    return scores.index(max(scores)) if max(scores) > 0 else None


@lru_cache(maxsize=1024)  # a JSON array repeats its keys in every row
def is_id_header(name: str) -> bool:
    """Whether the header `name` denotes an id or a name column."""
    return _score_header(name) > _FALLBACK_SCORE


def is_row_counter(values: Sequence[str]) -> bool:
    """Whether `values` are consecutive integers that start at 0 or 1."""
    first = int(values[0]) if values and values[0] in ("0", "1") else None
    return first is not None and all(value == str(row) for row, value in enumerate(values, first))


def is_placeholder_title(title: str) -> bool:
    """Whether `title` was generated by a program, like `Compound 1`."""
    return _PLACEHOLDER_TITLE.fullmatch(title[:200]) is not None or is_missing_id(title)


def is_default_title(title: str) -> bool:
    """Return whether `title` is a program's default for every record, like `Untitled`."""
    return _DEFAULT_TITLE.fullmatch(title[:200]) is not None


def _normalize_ids(column: Column) -> tuple[str, ...]:
    """Return the stripped values of `column`, with "" for each missing-value marker."""
    return tuple("" if is_missing_id(value) else value for value in map(str.strip, column.values))


def _demote_cross_references(
    columns: Sequence[Column], structures: Sequence[str], scores: list[float]
) -> None:
    """Update `scores` so that the file's primary code outranks a cross-reference."""
    candidates = [index for index, score in enumerate(scores) if score]
    references = [index for index in candidates if _is_cross_reference(columns[index])]
    title_index = next((index for index in candidates if columns[index].name == TITLE), None)
    if title_index is not None and scores[title_index] > _NUMBERED_TITLE_SCORE:
        titles = columns[title_index].values
        copies = [
            index
            for index, column in enumerate(columns)
            if index != title_index
            and _are_equal_columns(titles, column.values)
            and (scores[index] or _score_header(column.name))
        ]
        if _is_primary_code(titles, structures, [columns[index].name for index in copies]):
            for index in set(references) - {title_index, *copies}:
                scores[index] = min(scores[index], _REGISTRY_SCORE)
            for index in copies:
                scores[index] += 0.5 * (
                    scores[index] == _PRIMARY_ID_SCORE
                )  # breaks a tie with an earlier id
            scores[title_index] = max(scores[title_index], _SECONDARY_ID_SCORE)
    # A primary id is in every row, so a database id with gaps is a cross-reference.
    if any(
        scores[index] >= _BATCH_ID_SCORE
        and index not in references
        and all(columns[index].values)
        and _is_unique(columns[index].values, structures)
        for index in candidates
    ):
        for index in references:
            if not all(columns[index].values):
                scores[index] = min(scores[index], _REGISTRY_SCORE)


def _is_cross_reference(column: Column) -> bool:
    """Return whether `column` contains the ids of a public database, by its name or its values."""
    values = [value for value in column.values if value]
    is_named = _CROSS_REFERENCE.fullmatch("".join(split_header_words(column.name))) is not None
    return (
        is_named
        or _is_majority_match(_DATABASE_VALUE, values)
        or _is_majority_match(_REGISTRY_VALUE, values)
    )


def _is_primary_code(
    titles: Sequence[str], structures: Sequence[str], copy_names: list[str]
) -> bool:
    """Return whether `titles` are unique codes. `copy_names` are the items that repeat them."""
    values = [title for title in titles if title]
    if len(values) < 0.9 * len(titles) or not _is_unique(titles, structures):
        return False
    if _is_majority_match(_REGISTRY_VALUE, values) or _are_structures(values):
        return False
    if any(_score_header(name) >= _BATCH_ID_SCORE for name in copy_names):
        return True
    if _is_majority_match(_FORMULA_OR_WELL, values):
        return False
    if all(map(str.isdecimal, values)):
        return bool(copy_names)
    return _is_majority_match(_CODE_VALUE, values) or (
        bool(copy_names) and _is_majority_match(_SHORT_CODE, values)
    )


def _are_equal_columns(first: Sequence[str], second: Sequence[str]) -> bool:
    return sum(a == b != "" for a, b in zip(first, second, strict=True)) >= 0.9 * len(first)


def _is_unique(values: Sequence[str], structures: Sequence[str]) -> bool:
    """Return whether different structures rarely share one of the non-empty `values`."""
    pairs = {pair for pair in zip(values, structures, strict=True) if pair[0]}
    return len({value for value, _ in pairs}) >= 0.9 * len(pairs)


def _find_counter_prefix(titles: Sequence[str]) -> str | None:
    """Return the text before the number if `titles` count from 0 or 1, like `Page 1`, `Page 2`."""
    matches = [match for title in titles if (match := _COUNTER_TITLE.fullmatch(title[:60]))]
    prefixes = {match[1] for match in matches}
    if len(prefixes) != 1 or len(matches) <= max(1, len(titles) / 2):
        return None
    return prefixes.pop() if min(int(match[2]) for match in matches) <= 1 else None


def _are_placeholder_titles(titles: Sequence[str], structures: Sequence[str]) -> bool:
    """Return whether different structures share a constant title, or a counter that restarts."""
    values = [title for title in titles if title]
    is_constant = len(set(values)) == 1 and not _is_majority_match(_CODE_VALUE, values)
    is_generated = is_constant or _find_counter_prefix(values) is not None
    return is_generated and not _is_unique(titles, structures)


def _is_synthesis_target(column: Column, structures: Sequence[str]) -> bool:
    """Return whether `column` is a `Target ID` of synthesis targets, not of proteins."""
    return (
        _TARGET_ID.fullmatch("".join(split_header_words(column.name))) is not None
        and len(set(column.values)) > 1
        and _is_unique(column.values, structures)
        and _is_unique(structures, column.values)
        and _is_majority_match(_CODE_VALUE, column.values)
        and not _is_majority_match(_DATABASE_VALUE, column.values)
        and not _is_majority_match(_PROTEIN_ACCESSION, column.values)
    )


def _score_header(name: str) -> float:
    words = split_header_words(name)
    spaced, concatenated = " ".join(words), "".join(words)
    if _NON_COMPOUND_HEADER.search(spaced) or _COUNTER_HEADER.fullmatch(concatenated):
        return 0
    if _REGISTRY_HEADER.search(spaced):
        return _REGISTRY_SCORE
    is_primary = _PRIMARY_ID_HEADER.fullmatch(concatenated)
    if (
        is_primary
        or _SECONDARY_ID_HEADER.fullmatch(concatenated)
        or any(re.fullmatch(_ID, word) for word in words[-1:])
    ):
        return (
            _BATCH_ID_SCORE
            if _BATCH_HEADER.search(spaced)
            else _PRIMARY_ID_SCORE
            if is_primary
            else _SECONDARY_ID_SCORE
        )
    if _NAME_HEADER.fullmatch(concatenated):
        return _NAME_SCORE
    return 0 if rank_structure_header(name) else _FALLBACK_SCORE


def _score_column(column: Column, structures: Sequence[str], allows_fallback: bool) -> float:
    compound_count = len(set(structures))
    values = [value for value in column.values if value]
    score = _score_header(column.name)
    if not values:
        return _FALLBACK_SCORE / 2 if score == _PRIMARY_ID_SCORE else 0
    if not score:
        return _SYNTHESIS_TARGET_SCORE if _is_synthesis_target(column, structures) else 0
    if column.name == TITLE and _are_placeholder_titles(column.values, structures):
        return 0
    if score < _PRIMARY_ID_SCORE and _is_uninformative(column.name, values, compound_count):
        return 0
    score = _adjust_score_by_values(score, column.name, values)
    if score == _FALLBACK_SCORE and (not allows_fallback or _are_structures(values)):
        return 0
    nonempty_fraction = len(values) / len(column.values)
    distinct_fraction = len(set(values)) / max(1, compound_count * nonempty_fraction)
    return (
        score
        * (1 if nonempty_fraction > 0.9 else 0.6 * nonempty_fraction)
        * (1 if distinct_fraction > 0.7 else 0.7)
    )


def _are_structures(values: Sequence[str]) -> bool:
    return count_structures([value for value in values if len(value) > 7]) > len(values) / 2


def _is_uninformative(name: str, values: Sequence[str], compound_count: int) -> bool:
    distinct_values = set(values)
    if name == TITLE and _is_majority_match(_PLACEHOLDER_TITLE, values):
        return True
    if name == TITLE and _is_majority_match(_CODE_VALUE, values):
        return False  # even if repeated, as for the poses of one ligand
    is_binary_label = len(values) > 2 and distinct_values <= {"0", "1"}
    return (
        is_binary_label
        or _is_majority_match(_DECIMAL, values)
        or (len(distinct_values) < min(compound_count / 10, 20))
    )


def _adjust_score_by_values(score: float, name: str, values: Sequence[str]) -> float:
    """Adjust the header's `score` according to the column's non-empty `values`."""
    if name == TITLE and (is_row_counter(values) or _is_majority_match(_NUMBERED_TITLE, values)):
        return _NUMBERED_TITLE_SCORE
    if name == TITLE and _find_counter_prefix(values):
        return _NUMBERED_TITLE_SCORE
    if is_row_counter(values) and not re.search(rf"cid|{_DATABASE}", name.lower()):
        return min(score, _COUNTER_SCORE) if name else _FALLBACK_SCORE - 0.1
    are_codes = _is_majority_match(_CODE_VALUE, values) and not _is_majority_match(
        _FORMULA_OR_WELL, values
    )
    if score == _NAME_SCORE and (are_codes or (name == TITLE and values[0].isdecimal())):
        return _SECONDARY_ID_SCORE
    if score == _FALLBACK_SCORE and are_codes and name:
        return _CODE_SCORE
    if (
        score == _SECONDARY_ID_SCORE
        and not are_codes
        and max(map(len, values)) < 3
        and len(values) > 3
    ):
        return _FALLBACK_SCORE  # small numbers, such as a count
    return score


def _is_majority_match(pattern: re.Pattern[str], values: Sequence[str]) -> bool:
    sample = values[:200]
    return sum(pattern.fullmatch(value[:100]) is not None for value in sample) > len(sample) / 2
