"""Parsing field values as numbers, with either decimal separator.

`1,200` and `1.200` are ambiguous. The column of the file that supplied such a value determines
its decimal separator, which is then stored with the row, so that no later load can change it.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

Separators = Mapping[str, str]
"""The decimal separator, "." or ",", by field name."""

Inheritance = Literal["none", "final", "all"]
"""Which stored separators a load keeps for repeated values; "final" omits provisional ones."""

# Marks a stored separator that the migration inferred. Format 1 does not record which file a value
# came from, so the next load of a file that repeats the value determines its separator again.
PROVISIONAL_SUFFIX = "?"

_UNGROUPED = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?\d{1,3}([,. \xa0\u202f'])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"\s*[+\N{MINUS SIGN}-]?[1-9]\d{0,2}([.,])\d{3}\s*")
_OTHER_SEPARATOR = {".": ",", ",": "."}


def get_ambiguous_separator(text: str) -> str | None:
    """Return the only separator in `text` if it could separate either thousands or decimals."""
    return match[1] if (match := _AMBIGUOUS.fullmatch(text)) else None


def normalize_number(text: str, decimal_separator: str = ".") -> str | None:
    """Return `text` in the syntax of `float`, or None if it is not a number.

    `decimal_separator` applies only if `text` is ambiguous.
    """
    text = _strip_number(text)
    if (separator := get_ambiguous_separator(text)) and separator != decimal_separator:
        return text.replace(separator, "")
    if _UNGROUPED.fullmatch(text):
        return text.replace(",", ".")
    if grouped := _GROUPED.fullmatch(text):
        return text.replace(grouped[1], "").replace(",", ".")
    return None


def resolve_separator(text: str, stored_separator: str | None) -> str | None:
    """Return the decimal separator with which to parse `text`, or None if it is undetermined."""
    if stored_separator:
        return stored_separator.removesuffix(PROVISIONAL_SUFFIX)
    return None if get_ambiguous_separator(text) == "," else "."


def select_separators(
    fields: Mapping[str, str], separators: Separators, overrides: Separators | None = None
) -> dict[str, str]:
    """Return the separators that a row must store: those that differ from the default.

    `overrides` take priority over `separators`. The time depends only on the size of `fields`.
    """
    return {
        name: separator
        for name, text in fields.items()
        if (separator := (overrides and overrides.get(name)) or separators.get(name))
        and (ambiguous := get_ambiguous_separator(text))
        and (ambiguous, separator) != (".", ".")
    }


def select_provisional_separators(
    fields: Mapping[str, str], separators: Separators
) -> dict[str, str]:
    """Return a provisional separator for each ambiguous value that `separators` can resolve."""
    return {
        name: separator + PROVISIONAL_SUFFIX
        for name, text in fields.items()
        if get_ambiguous_separator(text)
        and (separator := resolve_separator(text, separators.get(name)))
    }


def inherit_separators(
    fields: Mapping[str, str],
    old_fields: Mapping[str, str],
    old_separators: Separators,
    inheritance: Inheritance,
) -> dict[str, str]:
    """Return the separators that preserve the meaning of each value that `fields` repeats."""
    if inheritance == "none":
        return {}
    return {
        name: separator
        for name, text in old_fields.items()
        if fields.get(name) == text
        and get_ambiguous_separator(text)
        and (separator := old_separators.get(name) or resolve_separator(text, None))
        and (inheritance == "all" or not separator.endswith(PROVISIONAL_SUFFIX))
    }


class SeparatorDetector:
    """Infers each column's decimal separator from the rows of one file."""

    def __init__(self, decimal_separator: str | None = None) -> None:
        self._explicit_separator = decimal_separator
        self._ambiguous: defaultdict[str, set[str]] = defaultdict(set)
        self._observed: defaultdict[str, set[str]] = defaultdict(set)  # "" for an integer

    def add_row(self, fields: Mapping[str, str]) -> None:
        """Record the separators in one row's `fields`."""
        for name, text in fields.items():
            observed = self._observed[name]
            if "," not in text and ("." if "." in text else "") in observed:
                continue
            if ambiguous := get_ambiguous_separator(text):
                self._ambiguous[name].add(ambiguous)
            elif not self._explicit_separator and (separator := _infer_separator(text)) is not None:
                observed.add(separator)

    def get_separators(self) -> dict[str, str]:
        """Return the separator of each column in which it changes the value of some number."""
        separators = {}
        for name, ambiguous in self._ambiguous.items():
            separator = self._explicit_separator or _choose_separator(self._observed[name])
            if separator and "," in {separator, *ambiguous}:
                separators[name] = separator
        return separators


class NumberRewriter:
    """Rewrites the ambiguous values that would change meaning if all rows were loaded as one file.

    Pass every row to `add_row`, call `select_rewrites`, and then `rewrite_fields` for each row.
    """

    def __init__(self) -> None:
        self._detector = SeparatorDetector()
        # By field: one example for each pair of (separator in the text, decimal separator).
        self._examples: defaultdict[str, dict[tuple[str, str], str]] = defaultdict(dict)
        self._rewrites: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)

    def add_row(self, fields: Mapping[str, str], separators: Separators) -> None:
        """Record one row's `fields` and stored `separators`."""
        self._detector.add_row(fields)
        for name, text in fields.items():
            if kind := _classify_value(text, separators.get(name)):
                self._examples[name][kind] = text

    def select_rewrites(self) -> None:
        """Choose the values to rewrite. This iterates, since a rewrite changes the detection."""
        is_changed = True
        while is_changed:
            is_changed, detected = False, self._detector.get_separators()
            for name, examples in self._examples.items():
                for kind, text in list(examples.items()):
                    if resolve_separator(text, detected.get(name)) != kind[1]:
                        self._rewrites[name].add(kind)
                        self._detector.add_row({name: _disambiguate_number(text, kind)})
                        del examples[kind]
                        is_changed = True

    def rewrite_fields(self, fields: dict[str, str], separators: Separators) -> None:
        """Rewrite, in place, the selected values of a row with stored `separators`."""
        for name in fields.keys() & self._rewrites.keys():
            kind = _classify_value(fields[name], separators.get(name))
            if kind and kind in self._rewrites[name]:
                fields[name] = _disambiguate_number(fields[name], kind)


def _classify_value(text: str, stored_separator: str | None) -> tuple[str, str] | None:
    """Return the separator in an ambiguous `text` and its decimal separator, if both exist."""
    if (ambiguous := get_ambiguous_separator(text)) and (
        separator := resolve_separator(text, stored_separator)
    ):
        return ambiguous, separator
    return None


def _disambiguate_number(text: str, kind: tuple[str, str]) -> str:
    ambiguous, decimal_separator = kind
    return f"{text.rstrip()}0" if ambiguous == decimal_separator else text.replace(ambiguous, "")


def _strip_number(text: str) -> str:
    return text.strip().replace("\N{MINUS SIGN}", "-")


def _infer_separator(text: str) -> str | None:
    """Return the decimal separator of an unambiguous number, "" for an integer, or None."""
    text = _strip_number(text)
    if not _UNGROUPED.fullmatch(text):
        if not (grouped := _GROUPED.fullmatch(text)):
            return None
        if grouped[1] in _OTHER_SEPARATOR:
            return _OTHER_SEPARATOR[grouped[1]]
    return "," if "," in text else "." if "." in text else ""


def _choose_separator(observed: set[str]) -> str | None:
    if "," in observed:
        return None if "." in observed else ","
    return "." if observed else None
