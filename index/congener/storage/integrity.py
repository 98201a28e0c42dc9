"""Verification of a whole database."""

import sqlite3

from congener.errors import StorageError
from congener.models.compounds import decode_fields
from congener.storage.field_names import read_field_names
from congener.storage.queries import replace_invalid_text, scan_rows, translate_schema_errors
from congener.storage.rows import StoredRow, decode_original
from congener.storage.schema import open_schema
from congener.storage.segment_metadata import list_segments
from congener.storage.state import read_state, verify_load_numbers

MAX_LISTED_IDS = 20


def find_database_errors(connection: sqlite3.Connection) -> list[str]:
    """Verify the pages, indexes, settings and rows, and that the tables are consistent."""
    try:
        with translate_schema_errors(), replace_invalid_text(connection):
            messages = [message for (message,) in connection.execute("PRAGMA integrity_check(10)")]
        if messages != ["ok"]:
            return messages
        open_schema(connection, "the database")
        list_segments(connection)  # verifies the entries
        if errors := _find_count_errors(connection):
            return errors
        verify_load_numbers(connection, read_state(connection))
        return _find_row_errors(connection)
    except (sqlite3.DatabaseError, StorageError) as error:
        return [str(error)]


def _find_row_errors(connection: sqlite3.Connection) -> list[str]:
    corrupt_ids = []
    field_names: set[str] = set()
    with replace_invalid_text(connection):
        for stored in map(StoredRow._make, scan_rows(connection, "SELECT * FROM published")):
            if stored.is_valid() and _can_decompress(stored.original):
                field_names.update(decode_fields(stored.fields))
            else:
                corrupt_ids.append(repr(stored.id)[:100])
    if corrupt_ids:
        return [
            f"{len(corrupt_ids):,} compounds do not match their checksums: "
            + ", ".join(corrupt_ids[:MAX_LISTED_IDS])
        ]
    if field_names.difference(read_field_names(connection)):
        return ["a field is missing from the list of field names"]
    return []


def _find_count_errors(connection: sqlite3.Connection) -> list[str]:
    [(recorded_count, stored_count, indexed_count, deleted_count)] = connection.execute(
        """SELECT (SELECT CAST(total(compounds) AS INTEGER) FROM state),
            (SELECT count(*) FROM published),
            (SELECT count(*) FROM segments CROSS JOIN compounds
                ON row BETWEEN first_row AND last_row),
            (SELECT count(*) FROM deletions CROSS JOIN compounds USING (row))"""
    )
    if recorded_count == stored_count == indexed_count - deleted_count:
        return []
    return [
        f"{recorded_count:,} compounds are recorded, {stored_count:,} stored "
        f"and {indexed_count - deleted_count:,} indexed"
    ]


def _can_decompress(original: bytes | None) -> bool:
    try:
        decode_original(original)
    except StorageError:
        return False
    return True
