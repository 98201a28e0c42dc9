"""Reversible escaping of CSV cells and SDF data items, and the fixed columns of exports."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from congener.models.results import HIT_COLUMNS

COMPOUND_COLUMNS = ("id", "smiles")
NUMBERED_COLUMNS = ("congener_id", "smiles")
"""For ids such as 1, 2, 3, over which id detection would prefer a field like `Catalog ID`."""
ID_COLUMNS = (COMPOUND_COLUMNS[0], NUMBERED_COLUMNS[0])
REJECT_COLUMNS = ("id", "structure", "row", "reason")
_COMPOUND_EXPORT_COLUMNS = (
    COMPOUND_COLUMNS,
    COMPOUND_COLUMNS[::-1],
    NUMBERED_COLUMNS,
    NUMBERED_COLUMNS[::-1],
)

EXPORT_MARKER = "Congener export"
"""The sheet name or Parquet metadata key of a table whose ids are literal, even `NA`."""
PICTURE_COLUMN = "(picture)"

SDF_ID_NOTE = "(congener id)"
SDF_ENCODED_NOTE = "(percent-encoded)"

_FORMULA = re.compile(r"'*(?![-+][\d.,]*\d(?:[eE][-+]?\d+)?\Z)(?:[\t\r]|\s*[-+=@\uff1d])")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\s|\s\Z|M  END|V[23]000')
_VALID_ITEM_NAME = re.compile(r"[^\s<>]([^<>\r\n]*[^\s<>])?")
# A blank line ends a value, `>` starts the next, and readers trim the end.
_INVALID_ITEM_VALUE = re.compile(r"\r|\s\Z|^(?:[^\S\n]*$|\$\$\$\$|M  END|>.*<)", re.MULTILINE)
_UNSAFE_IN_SDF = re.compile(r"[%$<>]|[^\S ]|\A | \Z|(?<=M) (?= END)")


def detect_export_columns(header: Sequence[str]) -> tuple[str, ...]:
    """Return the fixed export columns with which `header` starts, or an empty tuple."""
    exports = (*_COMPOUND_EXPORT_COLUMNS, HIT_COLUMNS, REJECT_COLUMNS)
    return next((columns for columns in exports if tuple(header[: len(columns)]) == columns), ())


def format_csv_line(cells: Iterable[str], delimiter: str) -> str:
    """Return one line of `cells`, none of which a spreadsheet evaluates as a formula."""
    # Commas and semicolons are both quoted: a spreadsheet may split at either, exposing a formula.
    quoted = (
        '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
        for cell in map(escape_formula, cells)
    )
    return delimiter.join(quoted) + "\n"


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `cell`. Numbers are not escaped."""
    if not _FORMULA.match(cell):
        return cell
    prefix = _get_escape_prefix(cell)
    return cell if cell.startswith("'") and not cell.startswith(prefix) else prefix + cell


def unescape_formula(cell: str) -> str:
    """Undo `escape_formula`."""
    return (
        cell.removeprefix(_get_escape_prefix(cell))
        if cell[:1] == "'" and _FORMULA.match(cell)
        else cell
    )


def _get_escape_prefix(cell: str) -> str:
    # ChEMBL writes relations as '=', which must be distinct from an escaped ='.
    return "''" if cell.endswith("'") else "'"


def format_sdf_item(name: str, value: str, note: str = "") -> str:
    """Return an SDF data item, percent-encoded and annotated if `name` or `value` is invalid."""
    if _INVALID_ITEM_VALUE.search(value) or not _VALID_ITEM_NAME.fullmatch(name):
        name, value, note = _percent_encode(name), _percent_encode(value), note + SDF_ENCODED_NOTE
    return f">  <{name}>  {note}\n{value}\n\n" if note else f">  <{name}>\n{value}\n\n"


def _percent_encode(text: str) -> str:
    return _UNSAFE_IN_SDF.sub(lambda match: quote(match[0]), text)
