"""The tables `segments` and `deletions`: which row ranges are indexed, and in which files."""

import re
import secrets
import sqlite3
from typing import NamedTuple

from congener.errors import create_corruption_error
from congener.storage.queries import fetch_all

_FILE_NAME = re.compile(r"[0-9a-f]+-[0-9a-f]{8}\.npy")


class SegmentMetadata(NamedTuple):
    """A row of the table `segments`."""

    first_row: int
    last_row: int  # inclusive
    file_name: str | None  # None for a segment that each reader indexes in memory
    compound_count: int  # includes rows deleted since the segment was written
    token_count: int

    def is_valid(self) -> bool:
        """Return whether each value has its declared type, which SQLite does not enforce."""
        numbers = self.first_row, self.last_row, self.compound_count, self.token_count
        return all(isinstance(number, int) for number in numbers) and (
            self.file_name is None or bool(_FILE_NAME.fullmatch(str(self.file_name)))
        )


# The column names are part of the stored format; the field names are not.
_COLUMN_BY_FIELD = {
    "first_row": "first_row",
    "last_row": "last_row",
    "file_name": "file",
    "compound_count": "compounds",
    "token_count": "tokens",
}
_COLUMNS = ", ".join(_COLUMN_BY_FIELD[field] for field in SegmentMetadata._fields)


def generate_file_name(metadata: SegmentMetadata) -> str:
    """Return a new, unique file name for a segment."""
    return f"{metadata.first_row:x}-{secrets.token_hex(4)}.npy"


def list_segments(connection: sqlite3.Connection) -> list[SegmentMetadata]:
    """Return the library's segments in row order."""
    query = f"SELECT {_COLUMNS} FROM segments ORDER BY first_row"
    segments = list(map(SegmentMetadata._make, fetch_all(connection, query, ())))
    if not all(map(SegmentMetadata.is_valid, segments)):
        raise create_corruption_error("its segment list has an invalid entry")
    return segments


def upsert_segment(connection: sqlite3.Connection, metadata: SegmentMetadata) -> None:
    """Insert a segment, or replace the one with the same `first_row`."""
    connection.execute(
        f"INSERT OR REPLACE INTO segments ({_COLUMNS}, deleted) SELECT ?, ?, ?, ?, ?, count(*) "
        "FROM deletions WHERE row BETWEEN ? AND ?",
        (*metadata, metadata.first_row, metadata.last_row),
    )


def delete_segments(
    connection: sqlite3.Connection, first_row: int, last_row: int, last_deletion: int
) -> None:
    """Delete the segments that start in a row range, and its deletions up to `last_deletion`."""
    connection.execute(
        "DELETE FROM segments WHERE first_row BETWEEN ? AND ?", (first_row, last_row)
    )
    connection.execute(
        "DELETE FROM deletions WHERE row BETWEEN ? AND ? AND number <= ?",
        (first_row, last_row, last_deletion),
    )


def read_deleted_counts(connection: sqlite3.Connection) -> dict[int, int]:
    """Return the number of deleted rows in each segment, keyed by its `first_row`."""
    return dict(connection.execute("SELECT first_row, coalesce(deleted + 0, 0) FROM segments"))


def read_last_deletion(connection: sqlite3.Connection) -> int:
    """Return the sequence number of the latest deletion, or 0."""
    [(number,)] = connection.execute("SELECT coalesce(max(number), 0) FROM deletions")
    return int(number)


def read_deleted_rows(
    connection: sqlite3.Connection, metadata: SegmentMetadata, after_deletion: int
) -> list[int]:
    """Return the rows of a segment whose deletion has a sequence number above `after_deletion`."""
    # The unary plus disables the less selective index.
    number, row = ("number", "+row") if after_deletion else ("+number", "row")
    cursor = connection.execute(
        f"SELECT row FROM deletions WHERE {number} > ? AND {row} BETWEEN ? AND ?",
        (after_deletion, metadata.first_row, metadata.last_row),
    )
    return [deleted_row for (deleted_row,) in cursor]
