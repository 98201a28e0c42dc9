"""Missing-value markers such as `NA` in an id column, and the escape for a literal id `NA`."""

import re

_ESCAPE_PREFIX = "id:"
# `Na` and `Nd` are element symbols, which a compound may have as its name.
_MARKER = (
    r"(?!Na\Z|Nd\Z)(?i:[<(\[]?(?:n[/.]?[ad]\.?|nan|null|nil|none|missing|unknown|undefined"
    r"|unassigned|tb[ad]|blank|empty|no[t ][ _]?(?:available|applicable|assigned|found|data|id))"
    r"[>)\]]?|#(?:n/a|nv|[a-z/0]+[!?])|\\N|[-?.\u2013\u2014]+)"
)
_MISSING_ID = re.compile(_MARKER)
_ESCAPABLE_ID = re.compile(rf"(?:{_ESCAPE_PREFIX})*{_MARKER}")


def is_missing_id(text: str) -> bool:
    """Return whether `text` is a missing-value marker such as `NA`, `null`, `#N/A` or `-`."""
    return _MISSING_ID.fullmatch(text) is not None


def escape_id(compound_id: str) -> str:
    """Return the table cell for `compound_id`, prefixed if it would be read as a missing value."""
    return _ESCAPE_PREFIX + compound_id if _ESCAPABLE_ID.fullmatch(compound_id) else compound_id


def parse_id(cell: str) -> str:
    """Return the id in `cell`, or "" for a missing-value marker. Inverse of `escape_id`."""
    if not _ESCAPABLE_ID.fullmatch(cell):
        return cell
    return cell.removeprefix(_ESCAPE_PREFIX) if cell.startswith(_ESCAPE_PREFIX) else ""
