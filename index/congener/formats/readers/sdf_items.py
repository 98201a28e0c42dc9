"""The data items of an SDF record: the text between `M  END` and `$$$$`."""

import re
from urllib.parse import unquote

from congener.formats.escaping import SDF_ENCODED_NOTE, SDF_ID_NOTE
from congener.formats.records import NameDeduplicator

NAMED_HEADER = re.compile(r"\n>[^<\n]*+<(.*)>(.*)")
"""A header line with the line break before it. The groups are the name and the trailing note."""

_HEADER_PARTS = re.compile(r">([^<]*+)<(.*)>(.*)")
_FIELD_NUMBER = re.compile(r"\bDT\d+\b")
_REGISTRY_NUMBERS = re.compile(r">(?:\s++(?:\([^()]*+\)|FROM ARCHIVES|[A-Z-]*+\d[\d-]*+))*+\s*")
_HEADER_PREFIX = re.compile(r"\s*+|\s++(?:DT\d+|\([^()]*+\))(?:\s++\d+)?\s*")
_DIGITS = re.compile(r"\d+")


def parse_items(data: str) -> tuple[dict[str, str], str | None]:
    """Return the non-empty items in `data`, and the name of the one an export marked as the id."""
    parts = NAMED_HEADER.split(data)
    separated_count = data.count("\n\n>") + data.startswith("\n>")
    if not len(parts) // 3 == separated_count == data.count("\n>"):
        parts = _split_irregular_items(data)
    leading_text = parts[0].strip()
    items = {"(text)": leading_text} if leading_text else {}
    marked_id_name, deduplicator = None, None
    for name, note, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        value = text[1:].rstrip()
        if note:
            if SDF_ENCODED_NOTE in note:
                name, value = unquote(name), unquote(value)
            if SDF_ID_NOTE in note:
                marked_id_name = name
        if value:
            if name in items or not name:
                deduplicator = deduplicator or NameDeduplicator()
                name = deduplicator.make_unique_name(name or "(unnamed)", items)
            items[name] = value
    return items, marked_id_name


def _split_irregular_items(data: str) -> list[str]:
    """Split like `NAMED_HEADER.split`, where a line that starts with `>` may be a value.

    By the CTfile specification a header follows a blank line, and needs no `<name>`. Some
    programs omit the blank line, so a line inside a value is a header if it has a header's form.
    """
    lines = data.split("\n")
    has_separators = "\n\n>" in data or SDF_ID_NOTE in data
    headers: list[tuple[int, str, str]] = []  # line index, name, note
    previous_prefix = ""
    for index, line in enumerate(lines):
        if not line.startswith(">"):
            continue
        is_separated = not headers or not lines[index - 1].strip()
        has_value = index + 1 < len(lines) and bool(lines[index + 1].strip())
        if match := _HEADER_PARTS.fullmatch(line):
            prefix = _DIGITS.sub("0", match[1].strip())
            has_header_form = prefix == previous_prefix or _HEADER_PREFIX.fullmatch(match[1])
            is_only_value = len(headers) == 1 and headers[0][0] == index - 1
            is_empty_item = not has_separators and not is_only_value
            if is_separated or (has_header_form and (has_value or is_empty_item)):
                headers.append((index, match[2], match[3]))
                previous_prefix = prefix
        elif field_number := _FIELD_NUMBER.search(line):
            if is_separated or (has_value and not has_separators):
                headers.append((index, field_number[0], ""))
        elif is_separated and has_value and _REGISTRY_NUMBERS.fullmatch(line):
            headers.append((index, "", ""))
    ends = [*(index for index, _, _ in headers), len(lines)]
    parts = ["\n".join(lines[: ends[0]])]
    for (index, name, note), end in zip(headers, ends[1:], strict=True):
        parts += [name, note, "\n" + "\n".join(lines[index + 1 : end])]
    return parts
