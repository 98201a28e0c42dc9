"""The database's format version, schema and settings."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path

from congener.errors import StorageError, create_corruption_error
from congener.storage.migration import SeparatorsByLoad, migrate_rows_to_format_2
from congener.storage.queries import fetch_all, translate_schema_errors
from congener.storage.rows import compute_crc
from congener.storage.state import LibraryState, write_state

FORMAT_VERSION = 2

_APPLICATION_ID = int.from_bytes(b"Cngr")


def check_format(connection: sqlite3.Connection, name: str) -> int:
    """Return the format version. Raise if it is unsupported; `name` is for the error message."""
    [(application_id,)] = connection.execute("PRAGMA application_id")
    [(version,)] = connection.execute("PRAGMA user_version")
    if application_id != _APPLICATION_ID or version < 1:
        raise StorageError(f"{name} is not a Congener library")
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{name} has format {version}, from a newer Congener; this one reads up to format "
            f"{FORMAT_VERSION}. Upgrade Congener to open it"
        )
    return int(version)


def create_schema(connection: sqlite3.Connection, settings: Mapping[str, str]) -> None:
    """Create the tables of an empty library with `settings`."""
    connection.executescript(Path(__file__).with_name("schema.sql").read_text())
    write_state(connection, LibraryState())
    write_settings(
        connection, {**settings, "schema_checksum": _compute_schema_checksum(connection)}
    )
    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def open_schema(connection: sqlite3.Connection, name: str) -> dict[str, str]:
    """Migrate the database if its format is older, and return its verified settings."""
    with translate_schema_errors():
        migrate_schema(connection, name)
        settings = dict(fetch_all(connection, "SELECT name, value FROM settings", ()))
    if settings.pop("checksum", None) != _compute_settings_checksum(settings):
        raise create_corruption_error("its settings do not match their checksum")
    if settings.pop("schema_checksum", None) != _compute_schema_checksum(connection):
        raise create_corruption_error("its schema does not match its checksum")
    return settings


def migrate_schema(
    connection: sqlite3.Connection, name: str, separators: SeparatorsByLoad | None = None
) -> None:
    """Upgrade to `FORMAT_VERSION` in one transaction.

    A shard holds only part of a load, so its caller passes the `separators` of the whole load.
    """
    if check_format(connection, name) == FORMAT_VERSION:
        return
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        if check_format(connection, name) == 1:  # unless another process has migrated it
            migrate_rows_to_format_2(connection, separators)
            write_settings(connection, {"schema_checksum": _compute_schema_checksum(connection)})
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def write_settings(connection: sqlite3.Connection, settings: Mapping[str, str]) -> None:
    """Add `settings` to the stored settings, and update their checksum."""
    query = "SELECT * FROM settings WHERE name != 'checksum'"
    merged = dict(fetch_all(connection, query, ())) | dict(settings)
    merged["checksum"] = _compute_settings_checksum(merged)
    connection.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", merged.items())


def _compute_schema_checksum(connection: sqlite3.Connection) -> str:
    """Omit root page numbers, which VACUUM changes, and the statistics tables of ANALYZE."""
    query = """
        SELECT hex(type), hex(name), hex(tbl_name), hex(sql) FROM sqlite_master
        WHERE name NOT LIKE 'sqlite_stat%' ORDER BY name"""
    return str(compute_crc(repr(fetch_all(connection, query, ()))))


def _compute_settings_checksum(settings: Mapping[str, str]) -> str:
    return str(
        compute_crc("\0".join(sorted(f"{name}={value}" for name, value in settings.items())))
    )
