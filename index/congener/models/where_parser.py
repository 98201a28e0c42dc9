"""Parses `where` conditions, such as `200<mw<=450` or `Vendor in A,B`, into filters."""

import csv
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, get_args

from congener.errors import InvalidInputError
from congener.models.filters import Property

PROPERTIES: tuple[str, ...] = get_args(Property)

_FIELD_PREFIX = "field:"
_OPERATOR = re.compile(r"<=|>=|==|!=|<|>|=|~|(?<=\s)in(?=\s)")
_LEADING_BOUND = re.compile(r"\s*([-+.\d][^<>=]*)([<>]=?)(.+)", re.DOTALL)
_MIRRORED_OPERATORS = str.maketrans("<>", "><")
_BOUND_KEYS = {"<=": "max", ">=": "min", "<": "below", ">": "above"}
_BOUND_INTERSECTIONS = {"max": min, "below": min, "min": max, "above": max}
_EXAMPLES = "as in mw<=450, 200<mw<450, Name~aspirin, Vendor=Enamine or 'Vendor in A,B'"

_Comparison = tuple[str, str]  # an operator and the value on its right


class _Column(NamedTuple):
    kind: str  # the `FilterOptions` key: "properties" or "fields"
    name: str


def parse_conditions(
    conditions: Iterable[str], fields: Sequence[str], option_name: str = "--where"
) -> dict[str, Any]:
    """Return the `properties` and `fields` options for the conjunction of `conditions`.

    An error message begins with `option_name`.
    """
    filters: dict[str, Any] = {}
    for condition in conditions:
        try:
            column, comparisons = _split_condition(condition, fields)
            predicate = filters.setdefault(column.kind, {}).setdefault(column.name, {})
            for operator, value in comparisons:
                for key, bound in _build_predicate(column, operator, value).items():
                    predicate[key] = _intersect_constraints(key, predicate.get(key, bound), bound)
        except InvalidInputError as error:
            raise InvalidInputError(f"{option_name} {condition[:100]!r}: {error}") from None
    return filters


def _split_condition(condition: str, fields: Sequence[str]) -> tuple[_Column, list[_Comparison]]:
    """Return the column of `condition` and its comparisons, of which `200<mw<450` has two."""
    if not _OPERATOR.search(condition):
        raise InvalidInputError(f"expected a name, an operator and a value, {_EXAMPLES}")
    if split := _split_after_column(condition, fields):
        return split[0], [split[1]]
    if match := _LEADING_BOUND.fullmatch(condition):
        number, operator, remainder = match.groups()
        leading = operator.translate(_MIRRORED_OPERATORS), number.strip()
        if column := _find_column(remainder.strip(), fields):
            return column, [leading]
        if split := _split_after_column(remainder, fields):
            return split[0], [leading, split[1]]
    field_hint = f"The fields are: {', '.join(fields)}" if fields else "No compound has fields"
    raise InvalidInputError(
        f"unknown property or field. The properties are: {', '.join(PROPERTIES)}. {field_hint}"
    )


def _split_after_column(text: str, fields: Sequence[str]) -> tuple[_Column, _Comparison] | None:
    """Split after the longest known column name, since names and values may contain operators."""
    for operator in reversed(list(_OPERATOR.finditer(text))):
        if column := _find_column(text[: operator.start()].strip(), fields):
            return column, (operator[0], text[operator.end() :].strip())
    return None


def _find_column(name: str, fields: Sequence[str]) -> _Column | None:
    """Return the column named exactly `name`, or else the only case-insensitive match."""
    spellings = [
        *((key, _Column("properties", key)) for key in PROPERTIES),
        *((field, _Column("fields", field)) for field in fields),
        *((_FIELD_PREFIX + field, _Column("fields", field)) for field in fields),
    ]
    exact_matches = [column for spelling, column in spellings if spelling == name]
    caseless_matches = {
        column for spelling, column in spellings if spelling.casefold() == name.casefold()
    }
    if exact_matches:
        return exact_matches[0]
    return caseless_matches.pop() if len(caseless_matches) == 1 else None


def _build_predicate(column: _Column, operator: str, value: str) -> dict[str, Any]:
    if operator == "!=":
        raise InvalidInputError(
            "the operator != is not supported. List the allowed values with 'in'"
        )
    if not value:
        raise InvalidInputError(f"the value is missing, {_EXAMPLES}")
    if operator in _BOUND_KEYS:
        return {_BOUND_KEYS[operator]: _parse_number(value)}
    if column.kind == "fields" and operator == "~":
        return {"substring": value}
    if column.kind == "fields":
        return {"in": _parse_value_list(value) if operator == "in" else [value]}
    if operator in ("in", "~"):
        raise InvalidInputError("a property is a number: compare it with <, <=, =, >= or >")
    return {"min": _parse_number(value), "max": _parse_number(value)}


def _parse_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InvalidInputError(f"{text[:100]!r} is not a number such as 450 or -1.5")
    return number


def _parse_value_list(text: str) -> list[str]:
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [cell.strip() for row in rows for cell in row]


def _intersect_constraints(key: str, earlier: Any, later: Any) -> Any:
    if key == "substring":
        shorter, longer = sorted([earlier, later], key=len)
        if shorter.casefold() not in longer.casefold():
            raise InvalidInputError(f"a field takes one ~ condition, and has {earlier[:100]!r}")
        return longer
    if key != "in":
        return _BOUND_INTERSECTIONS[key](earlier, later)
    if common_values := [text for text in earlier if text in later]:
        return common_values
    raise InvalidInputError(
        "no value satisfies both this and an earlier condition. "
        "For either value, write 'NAME in A,B'"
    )
