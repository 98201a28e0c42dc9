"""Locating syntax errors in SMARTS. RDKit reports a position only in its log, which is disabled."""

import re
from collections.abc import Iterator

from rdkit import Chem

from congener.chemistry.diagnostics import quote_excerpt

_TOKEN = re.compile(
    r"(?P<atom>Cl|Br|[BCNOPSFIbcnopsaA*])|(?P<ring>\d|%\d\d|%\(\d{1,5}\))"
    r"|(?P<bond>(?:->|<-|[-=#$:~@/\\!&,;])+)|(?P<open>\()|(?P<close>\))|(?P<dot>\.)"
)
_AFTER_ATOM = ("atom", "ring", "close")
_ALLOWED_PREDECESSORS = {
    "ring": (*_AFTER_ATOM, "bond"),
    "bond": (*_AFTER_ATOM, "open"),
    "open": _AFTER_ATOM,
    "close": _AFTER_ATOM,
    "dot": _AFTER_ATOM,
}


class _SmartsSyntaxError(Exception):
    pass


def describe_syntax_error(text: str, start: int, end: int) -> str:
    """Describe the first error in the SMARTS `text[start:end]`, with its position in `text`."""
    try:
        _check_smarts(text, start, end)
    except _SmartsSyntaxError as error:
        return str(error)
    return f"RDKit cannot parse the SMARTS that starts at position {start + 1}"


def _check_smarts(text: str, start: int, end: int) -> None:
    branch_positions: list[int] = []
    previous_kind = "dot"
    tokens = []
    for kind, token, position in _iterate_tokens(text, start, end):
        if kind == "close" and not branch_positions:
            raise _SmartsSyntaxError(f"unmatched closing parenthesis at position {position}")
        if kind != "atom" and previous_kind not in _ALLOWED_PREDECESSORS[kind]:
            raise _SmartsSyntaxError(
                f"an atom is missing before {quote_excerpt(token)} at position {position}"
            )
        if kind == "open":
            branch_positions.append(position)
        elif kind == "close":
            branch_positions.pop()
        previous_kind = kind
        tokens.append((kind, token, position))
    if branch_positions:
        raise _SmartsSyntaxError(f"unclosed parenthesis at position {branch_positions[-1]}")
    if previous_kind not in _AFTER_ATOM:
        raise _SmartsSyntaxError(f"an atom is missing after position {end}")
    _check_ring_closures(tokens)


def _check_ring_closures(tokens: list[tuple[str, str, int]]) -> None:
    open_rings: dict[int, tuple[int, int]] = {}  # ring number: (atom position, number position)
    bonds: set[frozenset[int]] = set()
    branch_atoms = []
    atom = 0
    for kind, token, position in tokens:
        if kind == "atom":
            bonds.add(frozenset((atom, position)))
            atom = position
        elif kind == "dot":
            atom = 0
        elif kind == "open":
            branch_atoms.append(atom)
        elif kind == "close":
            atom = branch_atoms.pop()
        elif kind == "ring" and (number := int(token.strip("%()"))) not in open_rings:
            open_rings[number] = (atom, position)
        elif kind == "ring":
            bond = frozenset((open_rings.pop(number)[0], atom))
            if len(bond) == 1 or bond in bonds:
                raise _SmartsSyntaxError(
                    f"ring {number} at position {position} repeats a bond or bonds an atom "
                    "to itself"
                )
            bonds.add(bond)
    for number, (_, position) in open_rings.items():
        raise _SmartsSyntaxError(f"unclosed ring {number} at position {position}")


def _iterate_tokens(text: str, start: int, end: int) -> Iterator[tuple[str, str, int]]:
    """Yield the kind, text and 1-based position of each token, checking atoms and bonds."""
    while start < end:
        if text[start] == "[":
            kind, token = "atom", text[start : _find_closing_bracket(text, start, end) + 1]
            _check_bracket_atom(text, start, start + len(token))
        elif match := _TOKEN.match(text, start, end):
            kind, token = str(match.lastgroup), match[0]
        else:
            raise _SmartsSyntaxError(
                f"{quote_excerpt(text[start])} at position {start + 1} is not an atom, a bond or "
                "a ring number"
            )
        if kind == "bond" and Chem.MolFromSmarts(f"*{token}*") is None:
            raise _SmartsSyntaxError(f"invalid bond {quote_excerpt(token)} at position {start + 1}")
        yield kind, token, start + 1
        start += len(token)


def _check_bracket_atom(text: str, start: int, end: int) -> None:
    if Chem.MolFromSmarts(text[start:end]) is not None:
        return
    index = start
    while (index := text.find("$(", index, end)) >= 0:
        closing_index = _find_closing_bracket(text, index + 1, end)
        _check_smarts(text, index + 2, closing_index)
        index = closing_index
    atom = quote_excerpt(text[start:end])
    raise _SmartsSyntaxError(f"invalid atom {atom} at position {start + 1}")


def _find_closing_bracket(text: str, start: int, end: int) -> int:
    opening = text[start]
    closing, name = {"[": ("]", "square bracket"), "(": (")", "parenthesis")}[opening]
    depth = 0
    for index in range(start, end):
        depth += (text[index] == opening) - (text[index] == closing)
        if depth == 0:
            return index
    raise _SmartsSyntaxError(f"unclosed {name} at position {start + 1}")
