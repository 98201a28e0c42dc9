"""Running queries whose results may be corrupt."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from congener.errors import StorageError, create_corruption_error

MAX_ROW = 2**63 - 1
PAGE_SIZE = 200


def fetch_all(connection: sqlite3.Connection, query: str, parameters: Sequence[Any]) -> list[Any]:
    """Run `query`. Report undecodable text as corruption, since sqlite3's error quotes it."""
    try:
        return connection.execute(query, parameters).fetchall()
    except sqlite3.OperationalError as error:
        if str(error).startswith(("Could not decode", "JSON cannot hold")):
            raise create_corruption_error(
                "a text does not match its checksum; `congener check` lists which"
            ) from None
        raise


def fetch_all_leniently(
    connection: sqlite3.Connection, query: str, parameters: Sequence[Any]
) -> list[Any]:
    """Run `query`, decoding invalid UTF-8 with replacement characters. Checksums then differ."""
    try:
        return fetch_all(connection, query, parameters)
    except StorageError:  # the lenient decoder is slower, so it is not the first choice
        with replace_invalid_text(connection):
            return fetch_all(connection, query, parameters)


def scan_rows(
    connection: sqlite3.Connection, selection: str, first_row: int = 0, last_row: int = MAX_ROW
) -> Iterator[Any]:
    """Yield the results of the SQL `selection`, whose first column is `row`, for a row range.

    Rows are fetched in pages, so that a caller that stops early leaves no statement open.
    """
    query = f"{selection} WHERE row BETWEEN ? AND ? ORDER BY row LIMIT {PAGE_SIZE}"
    while first_row <= last_row and (page := fetch_all(connection, query, (first_row, last_row))):
        for result in page:
            if result[0] < first_row:
                raise create_corruption_error("its rows are out of order")
            first_row = result[0] + 1
            yield result


@contextmanager
def replace_invalid_text(connection: sqlite3.Connection) -> Iterator[None]:
    """Decode invalid UTF-8 with replacement characters, so that its row can be identified."""
    connection.text_factory = lambda text: text.decode(errors="replace")
    try:
        yield
    finally:
        connection.text_factory = str


@contextmanager
def translate_schema_errors() -> Iterator[None]:
    """Report corruption if SQLite's error message quotes invalid UTF-8 from the schema."""
    try:
        yield
    except UnicodeDecodeError:
        raise create_corruption_error("its schema is not valid UTF-8") from None
