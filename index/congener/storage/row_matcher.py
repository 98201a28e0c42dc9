"""The existing rows that a load repeats or updates, tracked in temporary tables."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from congener.errors import StorageError
from congener.models.compounds import decode_fields
from congener.storage.compounds import count_fields, create_corrupt_index_error
from congener.storage.field_names import update_field_counts
from congener.storage.numeric_fields import (
    PROVISIONAL_SUFFIX,
    Inheritance,
    Separators,
    inherit_separators,
    select_separators,
)
from congener.storage.queries import fetch_all_leniently, scan_rows
from congener.storage.rows import StoredRow, decode_original

MATCH_TABLES = (
    # Existing rows that the input repeats. `new_digest` is set if their fields change.
    "matched_rows (row INTEGER PRIMARY KEY, id TEXT, source INT, new_digest INT, new_fields TEXT)",
    # The new column values of matched rows, applied at commit.
    "updated_rows (row INTEGER PRIMARY KEY, digest INT, fields TEXT, separators TEXT, crc INT)",
)

_MAX_ROWS_PER_ID = 64  # compared one by one; beyond that, only exact duplicates are recognized
_MAX_CACHED_ROWS = 8192
_SELECT_EXISTING = """
    SELECT published.*, matched_rows.row NOT NULL, new_digest NOT NULL, new_fields
    FROM published LEFT JOIN matched_rows USING (row) WHERE +row < ?"""


@dataclass(slots=True)
class ExistingRow:
    """A compound that was stored before this load."""

    stored: StoredRow
    is_matched: bool
    fields: dict[str, str] | None  # after this load's changes so far; None if the row is corrupt
    original: str | None = None  # decompressed

    @classmethod
    def from_columns(cls, columns: Sequence[Any]) -> Self:
        """Decode a result of `_SELECT_EXISTING`."""
        *stored_columns, is_matched, has_new_fields, new_fields = columns
        stored = StoredRow._make(stored_columns)
        try:
            original = decode_original(stored.verify_checksum().original)
        except StorageError:
            return cls(stored, bool(is_matched), None)
        fields = decode_fields(new_fields if has_new_fields else stored.fields)
        return cls(stored, bool(is_matched), fields, original)

    @property
    def structure(self) -> str:
        """The text from which the fingerprint is computed."""
        return self.stored.smiles or self.original or ""


class RowMatcher:
    """Looks up the rows that precede the load of `load_rows`, and records which ones it repeats."""

    def __init__(self, connection: sqlite3.Connection, load_rows: range, is_empty: bool) -> None:
        self._connection, self._load_rows, self._is_empty = connection, load_rows, is_empty
        self._source_number = 0
        # A lookup also visits the load's own rows with that id, so repeating it is quadratic.
        self._rows_by_id: dict[str, list[ExistingRow]] = {}
        self._cached_count = 0

    def find_rows(self, id: str) -> list[ExistingRow]:
        """Return the compounds that had `id` before this load."""
        if self._is_empty:
            return []
        if (rows := self._rows_by_id.get(id)) is None:
            rows = self._select_rows(f"published.id = ? LIMIT {_MAX_ROWS_PER_ID}", id)
            if any(row.fields is not None and row.stored.id != id for row in rows):
                raise create_corrupt_index_error()
            if self._cached_count > _MAX_CACHED_ROWS:
                self._rows_by_id, self._cached_count = {}, 0
            self._rows_by_id[id] = rows
            self._cached_count += len(rows) or 1
        return rows

    def find_rows_by_first_line(self, first_line: str) -> list[ExistingRow]:
        """Return the compounds whose id is `first_line` followed by a line break."""
        condition = f"published.id >= ? AND published.id < ? LIMIT {_MAX_ROWS_PER_ID}"
        return self._select_rows(condition, f"{first_line}\n", f"{first_line}\x0e")

    def find_unique_rows(self, ids: Sequence[str]) -> dict[str, ExistingRow]:
        """Look up many `ids`. Return those with exactly one row, or none if most have several."""
        ids = [id for id, count in Counter(ids).items() if count == 1]
        max_count = 2 * len(ids)
        condition = f"published.id IN ({','.join('?' * len(ids))}) LIMIT {max_count}"
        rows = self._select_rows(condition, *ids)
        if len(rows) == max_count:
            return {}
        row_counts = Counter(row.stored.id for row in rows)
        return {row.stored.id: row for row in rows if row_counts[row.stored.id] == 1}

    def find_duplicate(self, candidate: StoredRow) -> StoredRow | None:
        """Return a row of this or an earlier load with the same id, structure and fields."""
        query = "SELECT *, FALSE, FALSE, NULL FROM compounds WHERE id = ? AND digest = ?"
        results = fetch_all_leniently(self._connection, query, (candidate.id, candidate.digest))
        for row in map(ExistingRow.from_columns, results):
            if (
                row.fields == decode_fields(candidate.fields)
                and row.structure == candidate.get_structure()
                and (
                    row.stored.row in self._load_rows
                    or self._select_rows("row = ? AND new_digest IS NULL", row.stored.row)
                )
            ):
                return row.stored
        return None

    def match_rows(self, rows: Sequence[StoredRow]) -> None:
        """Record that the input repeats the existing `rows`."""
        self._connection.executemany(
            "INSERT OR IGNORE INTO matched_rows (row, id, source) VALUES (?, ?, ?)",
            ((stored.row, stored.id, self._source_number) for stored in rows),
        )
        for cached in self._find_cached_rows(rows):
            cached.is_matched = True

    def update_fields(self, stored: StoredRow, fields: Mapping[str, str]) -> None:
        """Give the existing row `stored` other `fields` at commit."""
        updated = stored.replace_fields(fields, {})
        self._connection.execute(
            "INSERT INTO matched_rows VALUES (?, ?, ?, ?, ?)",
            (stored.row, stored.id, self._source_number, updated.digest, updated.fields),
        )
        for cached in self._find_cached_rows([stored]):
            cached.is_matched, cached.fields = True, dict(fields)

    def end_source(self, separators: Separators, inheritance: Inheritance) -> None:
        """Prepare the updates of the rows that an input with decimal `separators` matched."""
        selection = f"""
            SELECT * FROM (
                SELECT compounds.*, TRUE, new_digest NOT NULL, new_fields
                FROM matched_rows CROSS JOIN compounds USING (row)
                WHERE source = {self._source_number:d} AND (
                    {bool(separators) or inheritance == "none"} OR new_digest NOT NULL
                    OR instr(decimal_separators, '{PROVISIONAL_SUFFIX}')))"""
        for columns in scan_rows(self._connection, selection):
            self._prepare_update(ExistingRow.from_columns(columns), separators, inheritance)
        self._source_number += 1

    def apply_updates(self) -> tuple[int, int]:
        """Return the number of rows updated, and how many of those have new field values."""
        connection, row_query = self._connection, "SELECT row FROM updated_rows"
        # A new decimal separator alone must not revert the fields of a concurrent update.
        connection.execute(
            """DELETE FROM updated_rows
            WHERE (SELECT new_digest IS NULL FROM matched_rows WHERE row = updated_rows.row)
                AND fields IS NOT (SELECT fields FROM compounds WHERE row = updated_rows.row)"""
        )
        old_field_counts = count_fields(connection, row_query)
        updated_count = connection.execute(
            f"""UPDATE compounds SET (digest, fields, decimal_separators, checksum) =
                (SELECT digest, fields, separators, crc FROM updated_rows
                    WHERE row = compounds.row)
            WHERE row IN ({row_query})"""
        ).rowcount
        deltas = count_fields(connection, row_query)
        deltas.subtract(old_field_counts)
        update_field_counts(connection, deltas)
        [(fields_changed_count,)] = connection.execute(
            "SELECT count(*) FROM matched_rows CROSS JOIN compounds USING (row) "
            "WHERE new_digest NOT NULL"
        )
        return updated_count, fields_changed_count

    def _select_rows(self, condition: str, *parameters: object) -> list[ExistingRow]:
        query = f"{_SELECT_EXISTING} AND {condition}"
        results = fetch_all_leniently(self._connection, query, (self._load_rows.start, *parameters))
        return list(map(ExistingRow.from_columns, results))

    def _find_cached_rows(self, rows: Iterable[StoredRow]) -> list[ExistingRow]:
        return [
            cached
            for stored in rows
            for cached in self._rows_by_id.get(stored.id, ())
            if cached.stored.row == stored.row
        ]

    def _prepare_update(
        self, existing: ExistingRow, separators: Separators, inheritance: Inheritance
    ) -> None:
        stored, fields = existing.stored.verify_checksum(), existing.fields or {}
        old_fields = decode_fields(stored.fields)
        old_separators = decode_fields(stored.decimal_separators)
        inherited = inherit_separators(fields, old_fields, old_separators, inheritance)
        selected = select_separators(fields, separators, inherited)
        if fields != old_fields or selected != select_separators(fields, old_separators):
            updated = stored.replace_fields(fields, selected)
            self._connection.execute(
                "INSERT INTO updated_rows VALUES (?, ?, ?, ?, ?)",
                (
                    stored.row,
                    updated.digest,
                    updated.fields,
                    updated.decimal_separators,
                    updated.checksum,
                ),
            )
