"""A file that is one JSON array, decoded an element at a time."""

import json
import re
from collections.abc import Iterator
from itertools import count

from congener.errors import InvalidInputError
from congener.formats.detection.update_columns import is_id_name
from congener.formats.readers.iterables import read_numbered_objects
from congener.formats.readers.jsonl import DECODER, check_repeated_keys
from congener.formats.records import ReadOptions, Source
from congener.formats.streams import check_partial_record_size
from congener.limits import Limits

# After a byte order mark, if any. No SMILES starts with a bracket and one of these.
_START = re.compile(rb'[\xbb\xbf\xef\xfe\xff]{0,3}\s*\[\s*(?:\{\s*["}]|"|\[|null\b|\]\s*\Z)')
_TOKEN_START = re.compile(r"[^ \t\r\n\ufeff\x1a]")

CHUNK_BOUNDARIES = ",}"
"""Where the text is split into chunks, since the array may be one line. No number is split."""


def is_json_array(start: bytes) -> bool:
    """Return whether `start`, in UTF-8 or UTF-16, begins an array of objects, strings or pairs."""
    return _START.match(start[:10_000].replace(b"\0", b"")) is not None


def read_json_array(chunks: Iterator[str], options: ReadOptions) -> Source:
    """Read each element as a line of JSON Lines would be read. Its row is its number from 1."""
    return read_numbered_objects(_iterate_elements(chunks, options), options, "json")


def _iterate_elements(chunks: Iterator[str], options: ReadOptions) -> Iterator[tuple[int, object]]:
    scanner = _Scanner(chunks, options.limits)
    scanner.consume_token("[")
    for row in count(1):
        if scanner.consume_token("]"):
            break
        if row > 1 and not scanner.consume_token(","):
            raise _create_syntax_error(row, 'expecting "," or "]"')
        try:
            element = scanner.decode_value()
        except (ValueError, RecursionError) as error:
            if isinstance(error, InvalidInputError):
                raise
            raise _create_syntax_error(row, getattr(error, "msg", str(error))) from None
        yield row, _restore_integer_ids(check_repeated_keys(row, element, options), options)
    if scanner.peek_token():
        raise InvalidInputError("text follows the JSON array. Put all compounds in one array")


def _restore_integer_ids(element: object, options: ReadOptions) -> object:
    """One missing id makes pandas write the others as floats, such as `5.0`."""
    if isinstance(element, dict) and not options.profiles:
        for key, value in element.items():
            if isinstance(value, float) and str(value).endswith(".0") and is_id_name(key, options):
                element[key] = str(value).removesuffix(".0")
    return element


def _create_syntax_error(row: int, cause: str) -> InvalidInputError:
    return InvalidInputError(f"the JSON array is truncated or invalid at element {row:,}: {cause}")


class _Scanner:
    """A position in text that arrives in chunks."""

    def __init__(self, chunks: Iterator[str], limits: Limits) -> None:
        self._chunks, self._limits = chunks, limits
        self._text, self._offset = "", 0

    def peek_token(self) -> str:
        """Skip whitespace, and return the next character, or "" at the end."""
        while not (token := _TOKEN_START.search(self._text, self._offset)):
            self._offset = len(self._text)
            if not self._read_chunk():
                return ""
        self._offset = token.start()
        return token[0]

    def consume_token(self, expected: str) -> bool:
        """Advance past the next character if it is `expected`, and return whether it was."""
        is_present = self.peek_token() == expected
        self._offset += is_present
        return is_present

    def decode_value(self) -> object:
        """Return the next value, after reading as many chunks as it spans."""
        self.peek_token()
        while True:
            try:
                value, self._offset = DECODER.raw_decode(self._text, self._offset)
            except json.JSONDecodeError as error:
                is_incomplete = error.msg.startswith("Unterminated") or not _TOKEN_START.search(
                    self._text, error.pos
                )
                if not (is_incomplete and self._read_chunk()):
                    raise
            else:
                return value

    def _read_chunk(self) -> bool:
        check_partial_record_size(len(self._text) - self._offset, self._limits)
        if (chunk := next(self._chunks, None)) is None:
            return False
        self._text, self._offset = self._text[self._offset :] + chunk, 0
        return True
