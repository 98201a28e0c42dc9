"""Reading and deleting compounds. Every row is verified against its checksum as it is read."""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

from pydantic_core import from_json

from congener.errors import InvalidInputError, NotFoundError, StorageError, create_corruption_error
from congener.models.compounds import Compound, create_corrupt_row_error
from congener.storage.field_names import update_field_counts
from congener.storage.queries import PAGE_SIZE, fetch_all, scan_rows
from congener.storage.rows import StoredRow, compute_checksum
from congener.storage.state import increment_state, read_state

_MAX_ROWS_PER_JSON = 128  # keeps the JSON text of the largest records under SQLite's 1 GB limit
# Omits `original`, which can be large, for rows that have a SMILES.
SHORT_COLUMNS = (
    "row, id, digest, smiles, fields, iif(smiles IS NULL, original, NULL), "
    "decimal_separators, checksum"
)
# One JSON text: a Python tuple for each row would cost more than finding the row.
_SELECT_HIT_COLUMNS = """
    SELECT '[' || json_group_array(c.id) || ',' || json_group_array(smiles) || ','
        || json_group_array(fields) || ',' || json_group_array(decimal_separators) || ','
        || json_group_array(checksum) || ']'
    FROM json_each(?) CROSS JOIN compounds c ON row = value"""


class StoredFields(NamedTuple):
    """The columns that hits display, as parallel lists."""

    ids: list[str]
    smiles: list[str | None]
    stored_fields: list[str | None]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return the compounds of all `parts`, in order."""
        return cls(
            [id for part in parts for id in part.ids],
            [smiles for part in parts for smiles in part.smiles],
            [fields for part in parts for fields in part.stored_fields],
        )

    def select_rows(self, indices: Sequence[int]) -> "StoredFields":
        """Return the compounds at `indices`, in that order."""
        return StoredFields._make(list(map(column.__getitem__, indices)) for column in self)


def read_compounds(connection: sqlite3.Connection, id: str | None = None) -> Iterator[Compound]:
    """Yield the compounds with `id`, or all compounds, in load order."""
    if id is None:
        return map(StoredRow.decode_compound, scan_stored_rows(connection))
    read_state(connection)  # verifies `pending_load`, on which the view `published` depends
    return map(StoredRow.decode_compound, find_stored_rows(connection, id))


def scan_stored_rows(connection: sqlite3.Connection) -> Iterator[StoredRow]:
    """Yield all committed rows in load order, and then verify that none was missing."""
    remaining_count = count_compounds(connection)
    for columns in scan_rows(connection, "SELECT * FROM published"):
        remaining_count -= 1
        yield _verify_row(columns)
    if remaining_count:
        raise create_corruption_error("its rows and its compound count disagree")


def find_stored_rows(connection: sqlite3.Connection, id: str) -> list[StoredRow]:
    """Return the committed rows with `id`, in load order."""
    query = "SELECT * FROM published WHERE id = ? ORDER BY row"
    rows = list(map(_verify_row, fetch_all(connection, query, (_validate_id(id),))))
    if any(stored.id != id for stored in rows) or len({stored.row for stored in rows}) < len(rows):
        raise create_corrupt_index_error()
    return rows


def read_rows(connection: sqlite3.Connection, rows: list[int]) -> StoredFields:
    """Return the id, SMILES and encoded fields of each of `rows`, in that order."""
    if not rows:
        return StoredFields([], [], [])
    if len(rows) > _MAX_ROWS_PER_JSON:
        starts = range(0, len(rows), _MAX_ROWS_PER_JSON)
        groups = (rows[start : start + _MAX_ROWS_PER_JSON] for start in starts)
        return StoredFields.concatenate([read_rows(connection, group) for group in groups])
    [(text,)] = fetch_all(connection, _SELECT_HIT_COLUMNS, (str(rows),))
    ids, smiles, fields, separators, checksums = from_json(text, cache_strings=False)
    if len(ids) != len(rows) or checksums != list(
        map(compute_checksum, rows, ids, smiles, fields, separators)
    ):
        raise create_corrupt_row_error()
    return StoredFields(ids, smiles, fields)


def read_existing_ids(connection: sqlite3.Connection, rows: list[int]) -> list[str]:
    """Return the id of each of `rows` that has not been deleted."""
    query = "SELECT c.id FROM json_each(?) CROSS JOIN compounds c ON row = value"
    return [id for (id,) in fetch_all(connection, query, (str(rows),))]


def read_distinct_ids(connection: sqlite3.Connection) -> Iterator[str]:
    """Yield each id once, in sorted order."""
    query = f"SELECT DISTINCT id FROM published WHERE id >= ? ORDER BY id LIMIT {PAGE_SIZE}"
    first_id = ""
    while page := fetch_all(connection, query, (first_id,)):
        yield from (id for (id,) in page)
        first_id = page[-1][0] + "\0"


def count_compounds(connection: sqlite3.Connection) -> int:
    """Return the number of committed compounds."""
    return read_state(connection).compound_count


def prefetch_rows(connection: sqlite3.Connection) -> None:
    """Read every page of the table, so that the first hits do not wait for the disk."""
    connection.execute("SELECT count(digest + 0) FROM compounds NOT INDEXED").fetchall()


def read_structures(
    connection: sqlite3.Connection, first_row: int, last_row: int
) -> Iterator[tuple[int, str]]:
    """Yield each row in a range with the text from which its fingerprint is computed."""
    for stored in _scan_short_rows(connection, first_row, last_row):
        yield stored.row, stored.get_structure()


def delete_by_id(connection: sqlite3.Connection, id: str) -> int:
    """Delete the compounds with `id` and return their number, or raise `NotFoundError`."""
    row_query = "SELECT row FROM published WHERE id = :id"
    parameters = {"id": _validate_id(id)}
    mismatch_query = f"SELECT 1 FROM compounds NOT INDEXED WHERE row IN ({row_query}) AND id != :id"
    if connection.execute(mismatch_query, parameters).fetchall():
        raise create_corrupt_index_error()
    removed_count = delete_rows(connection, row_query, parameters)
    if not removed_count:
        raise NotFoundError(f"no compound has the id {id[:100]!r}, so nothing was deleted")
    return removed_count


def delete_rows(
    connection: sqlite3.Connection, row_query: str, parameters: Mapping[str, object]
) -> int:
    """Delete the rows that the SQL `row_query` selects, and return their number."""
    [(last_deletion,)] = connection.execute("SELECT coalesce(max(number), 0) FROM deletions")
    insertion = f"INSERT INTO deletions (row) {row_query}"
    if removed_count := connection.execute(insertion, parameters).rowcount:
        new_deletions = f"SELECT row FROM deletions WHERE number > {last_deletion:d}"
        field_counts = count_fields(connection, new_deletions)
        update_field_counts(connection, {name: -count for name, count in field_counts.items()})
        connection.execute(f"DELETE FROM compounds WHERE row IN ({new_deletions})")
        connection.execute(
            "UPDATE segments SET deleted = deleted + (SELECT count(*) FROM deletions "
            "WHERE number > ? AND +row BETWEEN first_row AND last_row)",
            (last_deletion,),
        )
        increment_state(connection, version=1, compound_count=-removed_count)
    return removed_count


def count_fields(connection: sqlite3.Connection, row_query: str) -> Counter[str]:
    """Return how many of the rows that the SQL `row_query` selects have each field."""
    field_counts: Counter[str] = Counter()
    query = f"""
        SELECT CAST(fields AS BLOB) FROM compounds WHERE row IN ({row_query}) AND fields NOT NULL"""
    for (fields,) in connection.execute(query):
        with suppress(ValueError, AttributeError):  # a corrupt row must remain deletable
            field_counts.update(from_json(fields).keys())
    return field_counts


def create_corrupt_index_error() -> StorageError:
    """Return the error for an entry of `compounds_by_id` that does not match its row."""
    return create_corruption_error("its index of ids points to another compound")


def _scan_short_rows(
    connection: sqlite3.Connection, first_row: int, last_row: int
) -> Iterator[StoredRow]:
    selection = f"SELECT {SHORT_COLUMNS} FROM compounds"
    return map(_verify_row, scan_rows(connection, selection, first_row, last_row))


def _verify_row(columns: Sequence[Any]) -> StoredRow:
    return StoredRow._make(columns).verify_checksum()


def _validate_id(id: str) -> str:
    try:
        id.encode()
    except (UnicodeEncodeError, AttributeError):
        raise InvalidInputError(f"an id must be valid text, and {id!r:.100} is not") from None
    return id
