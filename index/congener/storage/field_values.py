"""Reading fields by column, for filters."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from congener.models.compounds import create_corrupt_row_error
from congener.storage.queries import fetch_all
from congener.storage.rows import CHECKSUM_COLUMNS, sum_checksums

_PAGE_SIZE = 256  # keeps the text of the largest records under SQLite's 1 GB limit
_SEPARATOR = b"\xff"  # UTF-8 never contains it
# SQLite joins each column of a page, since a Python tuple for each row would double the time.
_JOINED_COLUMNS = ", ".join(
    f"CAST(group_concat(coalesce({name}, 'None'), x'{_SEPARATOR.hex()}') AS BLOB)"
    for name in CHECKSUM_COLUMNS
)
# A CRC is linear, so the same edit to two rows may leave their sum unchanged, but not both sums.
_SUMS = "total(checksum), total(checksum * checksum)"
_FROM_PAGE = "FROM compounds WHERE row BETWEEN ? AND ?"
_SELECT_PAGE = (
    f"SELECT {_SUMS}, count(*), count(decimal_separators), {_JOINED_COLUMNS} {_FROM_PAGE}"
)

PageDigests = Mapping[int, tuple[float, float]]
"""By the first row number of each page, a value that changes with any of its rows."""


class FieldPage(NamedTuple):
    """The decoded fields of consecutive rows."""

    rows: list[int]
    fields: list[dict[str, str]]
    separators: list[dict[str, str]] | None  # None if no row stores a decimal separator
    digests: PageDigests  # of this page alone


def read_field_pages(
    connection: sqlite3.Connection,
    sorted_rows: NDArray[np.int64],
    known_digests: Sequence[PageDigests] = (),
) -> Iterator[FieldPage]:
    """Yield the verified fields of those of `sorted_rows` that have not been deleted.

    A page is skipped if each of `known_digests`, from earlier reads, has its current digest.
    """
    for start in range(0, len(sorted_rows), _PAGE_SIZE):
        page_rows = sorted_rows[start : start + _PAGE_SIZE]
        bounds = int(page_rows[0]), int(page_rows[-1])
        if known_digests and all(known_digests):
            [digest] = fetch_all(connection, f"SELECT {_SUMS} {_FROM_PAGE}", bounds)
            if all(digests.get(bounds[0]) == digest for digests in known_digests):
                continue
        [(checksum_sum, square_sum, row_count, separator_count, *joined_columns)] = fetch_all(
            connection, _SELECT_PAGE, bounds
        )
        if not row_count:
            continue
        columns = [(joined or b"").split(_SEPARATOR) for joined in joined_columns]
        if set(map(len, columns)) != {row_count} or sum_checksums(columns) != checksum_sum:
            raise create_corrupt_row_error()
        rows, _, _, fields, separators = joined_columns
        yield FieldPage(
            from_json(b"[%b]" % rows.replace(_SEPARATOR, b",")),
            _decode_objects(fields),
            _decode_objects(separators) if separator_count else None,
            {bounds[0]: (checksum_sum, square_sum)},
        )


def _decode_objects(joined: bytes) -> list[dict[str, str]]:
    """Decode joined JSON objects, of which an absent one is `None`."""
    items = (_SEPARATOR + joined).replace(_SEPARATOR + b"None", b",{}").replace(_SEPARATOR, b",")
    decoded: list[dict[str, str]] = from_json(b"[%b]" % items[1:])
    return decoded
