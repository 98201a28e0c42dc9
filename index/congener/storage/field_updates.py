"""Merging new field values into stored rows, which keep their row numbers and their segments."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from congener.limits import Limits
from congener.models.compounds import decode_fields, encode_fields
from congener.storage.compounds import SHORT_COLUMNS, create_corrupt_index_error
from congener.storage.field_names import update_field_counts
from congener.storage.numeric_fields import (
    Inheritance,
    Separators,
    inherit_separators,
    select_separators,
)
from congener.storage.queries import fetch_all
from congener.storage.rows import StoredRow
from congener.storage.state import increment_state, read_state
from congener.storage.update_pairing import Entry, pair_updates

_PAGE_SIZE = 256  # bounds the memory for the largest records
_STAGING_TABLE = """staged_updates (
    number INTEGER PRIMARY KEY, target_id TEXT, new_fields TEXT,
    structure TEXT,  -- only if several compounds have the id
    target_rows TEXT  -- a JSON array, or NULL for every compound with the id
)"""
_SELECT_AMBIGUOUS = """
    SELECT target_id, number, structure, new_fields FROM staged_updates
    WHERE number BETWEEN ? AND ? AND structure != '' ORDER BY target_id"""
_SELECT_TARGETS = f"""
    SELECT number, target_id, new_fields, {SHORT_COLUMNS}
    FROM staged_updates CROSS JOIN published ON id = target_id
    WHERE number BETWEEN ?1 AND ?2 AND target_rows IS NULL
    UNION ALL
    SELECT number, target_id, new_fields, {SHORT_COLUMNS}
    FROM staged_updates CROSS JOIN published ON row IN (SELECT value FROM json_each(target_rows))
    WHERE number BETWEEN ?1 AND ?2 AND target_rows IS NOT NULL
    ORDER BY number"""
_UPDATE_ROW = """
    UPDATE compounds SET digest = ?, fields = ?, decimal_separators = ?, checksum = ?
    WHERE row = ?"""


class _StagedSource(NamedTuple):
    numbers: range  # of its staged updates
    separators: Separators
    inheritance: Inheritance


class FieldUpdates:
    """Stages updates in a temporary table, which takes no write lock, and then applies them all.

    The merge reads each row inside the write transaction, so it never reverts a concurrent edit.
    """

    def __init__(self, connection: sqlite3.Connection, limits: Limits) -> None:
        self._connection, self._limits = connection, limits
        self._sources: list[_StagedSource] = []
        self._staged_count = 0
        self._field_counts: Counter[str] = Counter()
        connection.execute(f"CREATE TEMP TABLE {_STAGING_TABLE}")
        read_state(connection)  # verifies `pending_load`, on which the view `published` depends

    def count_compounds(self, ids: Sequence[str]) -> Counter[str]:
        """Return the number of committed compounds with each of `ids`."""
        query = f"SELECT id FROM published WHERE id IN ({','.join('?' * len(ids))})"
        return Counter(id for (id,) in fetch_all(self._connection, query, ids))

    def stage_updates(self, updates: Iterable[tuple[str, Mapping[str, str], str]]) -> None:
        """Stage `(id, fields, structure)` triples. A later one overrides an earlier one's values.

        Updates of one id that have a structure and differ are paired with its compounds instead.
        """
        self._connection.execute("SAVEPOINT staging")
        self._staged_count += self._connection.executemany(
            "INSERT INTO staged_updates VALUES (NULL, ?, ?, ?, NULL)",
            ((id, encode_fields(fields), structure) for id, fields, structure in updates),
        ).rowcount
        self._connection.execute("RELEASE staging")

    def end_source(
        self, field_names: Iterable[str], separators: Separators, inheritance: Inheritance
    ) -> None:
        """End an input whose columns are `field_names`, with their decimal `separators`."""
        first_number = self._sources[-1].numbers.stop if self._sources else 1
        numbers = range(first_number, self._staged_count + 1)
        self._sources.append(_StagedSource(numbers, separators, inheritance))
        self._field_counts.update(dict.fromkeys(field_names, 0))  # the order of new names

    def count_repeats(self) -> tuple[int, int]:
        """Return how many updates repeat an earlier target with equal and with other fields."""
        target_count = self._count_distinct("target_id, target_rows")
        if target_count == self._staged_count:
            return 0, 0
        distinct_count = self._count_distinct("target_id, target_rows, new_fields")
        return self._staged_count - distinct_count, distinct_count - target_count

    def apply_updates(self) -> int:
        """Return the number of updates that changed a value. The caller holds the write lock."""
        changed_count = updated_row_count = 0
        for source in self._sources:
            self._pair_updates(source)
            for start in range(0, len(source.numbers), _PAGE_SIZE):
                numbers = source.numbers[start : start + _PAGE_SIZE]
                updated_rows, changed_numbers = self._merge_page(numbers, source)
                self._connection.executemany(
                    _UPDATE_ROW,
                    (
                        (new.digest, new.fields, new.decimal_separators, new.checksum, row)
                        for row, new in updated_rows.items()
                    ),
                )
                changed_count += len(changed_numbers)
                updated_row_count += len(updated_rows)
        if updated_row_count:
            update_field_counts(self._connection, self._field_counts)
            increment_state(self._connection, version=1, fields_version=1)
        return changed_count

    def _count_distinct(self, columns: str) -> int:
        query = f"SELECT count(*) FROM (SELECT DISTINCT {columns} FROM staged_updates)"
        return int(self._connection.execute(query).fetchone()[0])

    def _pair_updates(self, source: _StagedSource) -> None:
        """Restrict each of the differing updates of a shared id to the compounds it describes."""
        bounds = source.numbers.start, source.numbers.stop - 1
        targets: dict[int, list[int]] = {}
        for id, rows in groupby(self._connection.execute(_SELECT_AMBIGUOUS, bounds), itemgetter(0)):
            updates = _decode_entries(row[1:] for row in rows)
            first, *others = updates.values()
            if any(update.fields != first.fields for update in others):
                query = "SELECT row, smiles, fields FROM published WHERE id = ?"
                if compounds := _decode_entries(fetch_all(self._connection, query, [id])):
                    targets |= pair_updates(id, updates, compounds)
        self._connection.executemany(
            "UPDATE staged_updates SET target_rows = ? WHERE number = ?",
            ((json.dumps(rows), number) for number, rows in targets.items()),
        )

    def _merge_page(
        self, numbers: range, source: _StagedSource
    ) -> tuple[dict[int, StoredRow], set[int]]:
        """Return the rows to write by row number, and the `numbers` that change a value."""
        updated_rows: dict[int, StoredRow] = {}
        changed_numbers = set()
        targets = fetch_all(self._connection, _SELECT_TARGETS, (numbers[0], numbers[-1]))
        for number, id, new_fields, *columns in targets:
            stored = updated_rows.get(columns[0]) or StoredRow._make(columns).verify_checksum()
            if stored.id != id:
                raise create_corrupt_index_error()
            merged = self._merge_fields(stored, decode_fields(new_fields), source)
            if merged.fields != stored.fields:
                changed_numbers.add(number)
            if merged != stored:
                updated_rows[stored.row] = merged
        return updated_rows, changed_numbers

    def _merge_fields(
        self, stored: StoredRow, new_fields: dict[str, str], source: _StagedSource
    ) -> StoredRow:
        old_fields = decode_fields(stored.fields)
        for name in new_fields:
            if name not in old_fields:
                self._field_counts[name] += 1
        separators = {}
        if stored.decimal_separators or source.separators:
            old_separators = decode_fields(stored.decimal_separators)
            inherited = inherit_separators(
                new_fields, old_fields, old_separators, source.inheritance
            )
            separators = {
                name: separator
                for name, separator in old_separators.items()
                if name not in new_fields
            } | select_separators(new_fields, source.separators, inherited)
        merged = stored.replace_fields(old_fields | new_fields, separators)
        if len(merged.fields or "") > self._limits.max_record_bytes:
            cause = f"nothing was updated, because the fields of {stored.id[:100]!r} would have "
            raise self._limits.create_error(
                "max_record_bytes", f"{cause}{len(merged.fields or ''):,} characters"
            )
        return merged


def _decode_entries(rows: Iterable[tuple[int, str, str | None]]) -> dict[int, Entry]:
    return {number: Entry(structure, decode_fields(fields)) for number, structure, fields in rows}
