"""The table `field_names`: the fields that at least one compound has, in order of first use."""

import sqlite3
from collections.abc import Mapping

from congener.errors import create_corruption_error
from congener.storage.queries import fetch_all
from congener.storage.rows import compute_crc
from congener.storage.state import increment_state, read_state


def read_field_names(connection: sqlite3.Connection) -> list[str]:
    """Return the field names, after verifying their checksums and their number."""
    entries = fetch_all(connection, "SELECT name, checksum FROM field_names ORDER BY number", ())
    if len(entries) != read_state(connection).field_count or any(
        compute_crc(str(name)) != checksum for name, checksum in entries
    ):
        raise create_corruption_error("its field names do not match their checksums")
    return [name for name, _ in entries]


def update_field_counts(connection: sqlite3.Connection, deltas: Mapping[str, int]) -> None:
    """Add `deltas` to the compound counts, and delete each name whose count reaches zero."""
    inserted_count = connection.executemany(
        "INSERT OR IGNORE INTO field_names (name, compound_count, checksum) VALUES (?, 0, ?)",
        ((name, compute_crc(name)) for name, delta in deltas.items() if delta > 0),
    ).rowcount
    connection.executemany(
        "UPDATE field_names SET compound_count = compound_count + ? WHERE name = ?",
        ((delta, name) for name, delta in deltas.items() if delta),
    )
    deleted_count = connection.executemany(
        "DELETE FROM field_names WHERE name = ? AND compound_count <= 0",
        ((name,) for name, delta in deltas.items() if delta < 0),
    ).rowcount
    if inserted_count != deleted_count:
        increment_state(connection, field_count=inserted_count - deleted_count)
