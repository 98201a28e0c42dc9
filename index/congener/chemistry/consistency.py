"""Detection of a mapping whose `smiles`, `molfile` and `inchi` are different compounds."""

import re
from collections.abc import Mapping
from itertools import zip_longest

from rdkit import Chem

from congener.chemistry.notation import detect_notation
from congener.chemistry.parsing import parse_structure
from congener.errors import InvalidInputError
from congener.limits import Limits

# Readers run without a timeout, so larger structures are not parsed here.
_MAX_COMPARED_LENGTH = {"smiles": 400, "molfile": 20_000, "inchi": 2_000}
_INCHI = re.compile(r"InChI=1S?/([A-Za-z\d.]+)(?:/c([^/]*))?")
_HYDROGENS = re.compile(r"H(?![a-z])\d*")


def check_same_compound(notations: Mapping[str, str], limits: Limits) -> None:
    """Raise if two of the `notations`, by key, differ in the connectivity of their main component.

    Data sets often differ in salts, charges, tautomers or stereochemistry, which are ignored, as
    is a notation that cannot be parsed.
    """
    parsed = [
        (key, components)
        for key, text in notations.items()
        if (components := _compute_components(text, limits))
    ]
    for key, components in parsed[1:]:
        first_key, first_components = parsed[0]
        if components[0] not in first_components and first_components[0] not in components:
            raise InvalidInputError(
                f'"{first_key}" and "{key}" are different compounds: pass only one of them, '
                f'or put the other under "fields"'
            )


def _compute_components(text: str, limits: Limits) -> list[tuple[str, str]]:
    """Return each component's heavy-atom formula and InChI connection layer, main one first."""
    notation = detect_notation(text)
    if len(text) > _MAX_COMPARED_LENGTH[notation]:
        return []
    if notation != "inchi":
        try:
            text = Chem.rdinchi.MolToInchi(parse_structure(text, limits), "-SNon")[0]
        except (ValueError, RuntimeError):
            return []
    match = _INCHI.match(text.strip())
    if match is None:
        return []
    formulas = _expand_multipliers(_HYDROGENS.sub("", match[1]).split("."), r"(\d{1,2})(\D.*)")
    connections = _expand_multipliers((match[2] or "").split(";"), r"(\d{1,2})\*(.*)")
    return list(zip_longest(formulas, connections, fillvalue=""))


def _expand_multipliers(items: list[str], pattern: str) -> list[str]:
    """Repeat each item that matches `pattern`, whose groups are the count and the item."""
    expanded_items: list[str] = []
    for item in items:
        match = re.fullmatch(pattern, item)
        expanded_items += [match[2]] * int(match[1]) if match else [item]
    return expanded_items
