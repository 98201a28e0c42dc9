"""The migration from format 1, which lacks checksums, decimal separators and field counts."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from congener.errors import StorageError, create_corruption_error
from congener.models.compounds import decode_fields, encode_fields
from congener.storage.field_names import update_field_counts
from congener.storage.numeric_fields import (
    SeparatorDetector,
    Separators,
    select_provisional_separators,
)
from congener.storage.queries import fetch_all, scan_rows
from congener.storage.rows import ROWS_PER_LOAD, compute_checksum, compute_digest, decode_original
from congener.storage.state import LibraryState, write_state

SeparatorsByLoad = Mapping[int, Separators]

_NEW_COLUMNS = (
    "compounds ADD decimal_separators TEXT",
    "compounds ADD checksum INTEGER NOT NULL DEFAULT 0",
    "field_names ADD compound_count INTEGER NOT NULL DEFAULT 0",
    "field_names ADD checksum INTEGER NOT NULL DEFAULT 0",
    "state ADD fields INTEGER NOT NULL DEFAULT 0",
    "state ADD checksum INTEGER NOT NULL DEFAULT 0",
)
_SELECT_ROWS = """
    SELECT row, CAST(id AS BLOB), CAST(smiles AS BLOB), CAST(fields AS BLOB), original, digest
    FROM published"""


def detect_separators(connections: Iterable[sqlite3.Connection]) -> SeparatorsByLoad:
    """Infer each load's decimal separators from its rows in all of the databases."""
    detectors: defaultdict[int, SeparatorDetector] = defaultdict(SeparatorDetector)
    for connection in connections:
        for row, _, _, _, fields in _read_valid_rows(connection):
            detectors[row // ROWS_PER_LOAD].add_row(fields)
    return {number: detector.get_separators() for number, detector in detectors.items()}


def migrate_rows_to_format_2(
    connection: sqlite3.Connection, separators: SeparatorsByLoad | None
) -> None:
    """Add and fill the new columns. A corrupt row gets no checksum, and so stays detectable."""
    if separators is None:
        separators = detect_separators([connection])
    state = _read_format_1_state(connection)
    for column in _NEW_COLUMNS:
        connection.execute(f"ALTER TABLE {column}")
    connection.execute("DELETE FROM state")
    write_state(connection, state)
    field_counts: Counter[str] = Counter()
    for row, id, smiles, encoded_fields, fields in _read_valid_rows(connection):
        field_counts.update(fields.keys())
        selected = encode_fields(
            select_provisional_separators(fields, separators[row // ROWS_PER_LOAD])
        )
        connection.execute(
            "UPDATE compounds SET decimal_separators = ?, checksum = ? WHERE row = ?",
            (selected, compute_checksum(row, id, smiles, encoded_fields, selected), row),
        )
    _replace_field_counts(connection, field_counts)


def _read_format_1_state(connection: sqlite3.Connection) -> LibraryState:
    rows = fetch_all(connection, "SELECT * FROM state", ())
    if len(rows) == 1:
        *numbers, pending_load = rows[0]
        if all(isinstance(number, int) and number >= 0 for number in [*numbers, pending_load or 0]):
            return LibraryState(*rows[0])
    raise create_corruption_error("its state is invalid")


def _replace_field_counts(connection: sqlite3.Connection, counts: Mapping[str, int]) -> None:
    """Replace the contents of `field_names` with `counts`, keeping the order of the names."""
    old_names = connection.execute("SELECT CAST(name AS BLOB) FROM field_names ORDER BY number")
    ordered_counts = {name.decode(errors="replace"): 0 for (name,) in old_names} | dict(counts)
    connection.execute("DELETE FROM field_names")
    update_field_counts(connection, ordered_counts)


def _read_valid_rows(
    connection: sqlite3.Connection,
) -> Iterator[tuple[int, str, str | None, str | None, dict[str, str]]]:
    """Yield the row, id, SMILES, encoded fields and fields of rows that match their digest."""
    for row, *texts, original, digest in scan_rows(connection, _SELECT_ROWS):
        try:
            id, smiles, encoded_fields = (None if text is None else text.decode() for text in texts)
            structure = smiles or decode_original(original) or ""
            fields = decode_fields(encoded_fields)
        except (UnicodeDecodeError, StorageError):
            continue
        if id is not None and digest == compute_digest(structure, fields):
            yield row, id, smiles, encoded_fields, fields
