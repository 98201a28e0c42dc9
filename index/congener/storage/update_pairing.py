"""Pairing the rows of an update with compounds, where both repeat an id, as an export does."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from congener.errors import ConflictError

# Whether to compare (structures, fields), from the strictest pass to the loosest.
_PASSES = (True, True), (True, False), (False, True), (False, False)


class Entry(NamedTuple):
    """The text of a row's or a compound's structure, and its fields."""

    structure: str
    fields: dict[str, str]


def pair_updates(
    id: str, updates: Mapping[int, Entry], compounds: Mapping[int, Entry]
) -> dict[int, list[int]]:
    """Return the keys of the `compounds` that each of `updates` describes.

    Raises:
        ConflictError: If neither their structures nor their unedited fields identify the compounds.
    """
    names = list(_collect_field_names(updates) & _collect_field_names(compounds))
    updates, compounds, targets = dict(updates), dict(compounds), {}
    for compares_structures, compares_fields in _PASSES:
        compared_names = names if compares_fields else []
        compound_groups = _group_entries(compounds, compares_structures, compared_names)
        for key, numbers in _group_entries(updates, compares_structures, compared_names).items():
            fields = updates[numbers[0]].fields
            are_equal = all(updates[number].fields == fields for number in numbers)
            if are_equal and key in compound_groups:
                targets.update(dict.fromkeys(numbers, compound_groups[key]))
                for number in numbers:
                    del updates[number]
                for row in compound_groups[key]:
                    del compounds[row]
    if updates:
        raise ConflictError(
            f"nothing was updated: several compounds have the id {id[:100]!r}, and neither the "
            "structures nor the fields of its rows identify them. Keep one row for that id, or "
            "load an edited export with `mode=replace`"
        )
    return targets


def _collect_field_names(entries: Mapping[int, Entry]) -> set[str]:
    return {name for entry in entries.values() for name in entry.fields}


def _group_entries(
    entries: Mapping[int, Entry], compares_structures: bool, field_names: list[str]
) -> dict[object, list[int]]:
    groups: dict[object, list[int]] = defaultdict(list)
    for number, (structure, fields) in entries.items():
        groups[compares_structures and structure, *map(fields.get, field_names)].append(number)
    return groups
