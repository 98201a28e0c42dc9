"""Inspecting and editing SMARTS atom expressions.

An expression is the text inside an atom's square brackets as RDKit writes it, with an explicit
operator between primitives. In descending precedence, the operators are `&`, `,` and `;`.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from rdkit import Chem

_ALIPHATIC_NUMBERS = {"B": 5, "C": 6, "N": 7, "O": 8, "Si": 14, "P": 15, "S": 16}
_AROMATIC_NUMBERS = {symbol.lower(): number for symbol, number in _ALIPHATIC_NUMBERS.items()} | {
    "as": 33,
    "se": 34,
    "te": 52,
}
_ATOMIC_NUMBERS = _ALIPHATIC_NUMBERS | _AROMATIC_NUMBERS | {"F": 9, "Cl": 17, "Br": 35, "I": 53}
_CHARGE = re.compile(r"([+-])(\d*)")

TO_AROMATIC = {symbol: symbol.lower() for symbol in _ALIPHATIC_NUMBERS} | {
    f"#{number}": symbol for symbol, number in _AROMATIC_NUMBERS.items()
}
TO_ALIPHATIC = {symbol: symbol.capitalize() for symbol in _AROMATIC_NUMBERS}
TO_ATOMIC_NUMBER = {symbol: f"#{number}" for symbol, number in _ALIPHATIC_NUMBERS.items()}


def get_expression(atom: Chem.Atom) -> str:
    """Return the expression of a query atom that has no chiral tag and no atom map number."""
    return str(atom.GetSmarts()).removeprefix("[").removesuffix("]")


def split_expression(expression: str, operators: str) -> list[str]:
    """Split `expression` at each character of `operators` that is outside `$(...)`."""
    if "(" not in expression:
        return re.split(f"[{operators}]", expression)
    operands = []
    depth = start = 0
    for index, character in enumerate(expression):
        depth += (character == "(") - (character == ")")
        if depth == 0 and character in operators:
            operands.append(expression[start:index])
            start = index + 1
    return [*operands, expression[start:]]


def get_required_primitives(expression: str) -> list[str]:
    """Return the primitives that are not part of a list, and so hold for every matching atom."""
    return [
        primitive
        for clause in split_expression(expression, ";")
        if not is_list(clause)
        for primitive in split_expression(clause, "&")
    ]


def is_list(expression: str) -> bool:
    """Whether `expression` has a `,` operator outside `$(...)`."""
    return "," in expression and len(split_expression(expression, ",")) > 1


def map_primitives(expression: str, convert: Callable[[str], str]) -> str:
    """Replace each primitive with `convert(primitive)`, keeping operators and negations."""
    chunks = []
    end = 0
    for operand in split_expression(expression, "&,;"):
        primitive = operand.lstrip("!")
        end += len(operand) + 1
        chunks += [operand.removesuffix(primitive), convert(primitive), expression[end - 1 : end]]
    return "".join(chunks)


def replace_primitives(expression: str, replacements: Mapping[str, str]) -> str:
    """Replace the primitives that are keys of `replacements`."""
    return map_primitives(expression, lambda primitive: replacements.get(primitive, primitive))


def parse_atomic_number(primitive: str) -> int | None:
    """Return the atomic number that `primitive` requires, or None if it is not an element."""
    return int(primitive[1:]) if primitive.startswith("#") else _ATOMIC_NUMBERS.get(primitive)


def parse_charge(primitive: str) -> int | None:
    """Return the formal charge that `primitive` requires, or None if it is not a charge."""
    match = _CHARGE.fullmatch(primitive)
    return int(match[1] + (match[2] or "1")) if match else None


@lru_cache(maxsize=1024)
def get_required_element(expression: str) -> int:
    """Return the atomic number of every matching atom, or 0 if several elements can match."""
    return next(filter(None, map(parse_atomic_number, get_required_primitives(expression))), 0)


@lru_cache(maxsize=1024)
def get_required_charge(expression: str) -> int:
    """Return the formal charge of every matching atom, or 0 if none is required."""
    return next(filter(None, map(parse_charge, get_required_primitives(expression))), 0)


@lru_cache(maxsize=1024)
def allows_element(expression: str, atomic_number: int) -> bool:
    """Whether the element primitives of `expression` allow an atom of `atomic_number`."""

    def allows_operand(operand: str) -> bool:
        required_number = parse_atomic_number(operand.lstrip("!"))
        return required_number is None or (required_number == atomic_number) != (operand[0] == "!")

    return all(
        any(
            all(map(allows_operand, split_expression(choice, "&")))
            for choice in split_expression(clause, ",")
        )
        for clause in split_expression(expression, ";")
    )
