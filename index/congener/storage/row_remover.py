"""The existing rows that a load supersedes or removes, tracked in temporary tables."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from congener.errors import ConflictError
from congener.models.records import LoadMode
from congener.storage.compounds import delete_rows
from congener.storage.rows import StoredRow

REMOVAL_TABLES = (
    # Existing ids whose unmatched rows are superseded.
    "replaced_ids (id TEXT PRIMARY KEY) WITHOUT ROWID",
    # The structures that the input has for those ids.
    "input_structures (id TEXT, structure, PRIMARY KEY (id, structure)) WITHOUT ROWID",
    "rejected_ids (id TEXT PRIMARY KEY) WITHOUT ROWID",
    # Strings in unreadable rows and skipped parts, any of which could be an id.
    "possible_ids (id TEXT PRIMARY KEY) WITHOUT ROWID",
)

_IS_UNMATCHED = """
    row < :first AND row NOT IN (SELECT row FROM matched_rows)
    AND id NOT IN (SELECT id FROM rejected_ids)"""
# Starts from the load's ids, so that a small write never scans the library.
_FROM_SUPERSEDED = f"FROM replaced_ids CROSS JOIN published USING (id) WHERE {_IS_UNMATCHED}"
_FROM_ABSENT = f"FROM published WHERE {_IS_UNMATCHED} AND id NOT IN (SELECT id FROM replaced_ids)"
_IS_POSSIBLE_ID = "(:any_id_possible OR id IN (SELECT id FROM possible_ids))"
_SELECT_CONCURRENTLY_DELETED = """
    SELECT id FROM matched_rows
    WHERE NOT EXISTS (SELECT 1 FROM compounds WHERE row = matched_rows.row)"""
# Rows written after this load began, with an id for which it has a new or changed row.
_SELECT_CONCURRENTLY_WRITTEN = """
    SELECT row FROM compounds later WHERE row >= :end AND EXISTS (
        SELECT 1 FROM compounds loaded INDEXED BY compounds_by_id
        WHERE id = later.id {condition} AND (
            row >= :first AND row < :end
            OR (SELECT new_digest NOT NULL FROM matched_rows WHERE row = loaded.row)
        ))"""
_IS_IDENTICAL = "AND (smiles, fields, original) IS (later.smiles, later.fields, later.original)"


class RemovalCounts(NamedTuple):
    """The existing compounds whose structure a load would remove from their id."""

    missing_count: int  # the input lacks the id
    overwritten_count: int  # the input has the id, with other structures only
    retained_count: int  # the input lacks the id, but its unread content may have it


def create_id_conflict_error(id: str) -> ConflictError:
    """Return the error for an `id` that is already stored with other contents."""
    return ConflictError(
        f"the id {id[:100]!r} is already in the library with another structure or other fields, "
        "so nothing was loaded. Set `mode`: append keeps both, update merges the fields, replace "
        "overwrites the old rows, and sync also removes the ids that the file lacks"
    )


class RowRemover:
    """Decides which rows the load of `load_rows` removes. It reads the table `matched_rows`."""

    def __init__(self, connection: sqlite3.Connection, load_rows: range, mode: LoadMode) -> None:
        self.is_replacing = mode in ("replace", "sync")
        self._connection, self._mode = connection, mode
        self._parameters = {"first": load_rows.start, "end": load_rows.stop, "any_id_possible": 0}

    def replace_id(self, stored: StoredRow) -> None:
        """Record that the input has the id and structure of `stored`, superseding other rows."""
        if self.is_replacing:
            execute = self._connection.execute
            execute("INSERT OR IGNORE INTO replaced_ids VALUES (?)", (stored.id,))
            structure = stored.smiles or stored.original
            execute("INSERT OR IGNORE INTO input_structures VALUES (?, ?)", (stored.id, structure))

    def add_rejected_id(self, id: str) -> None:
        """Keep the existing rows of `id`, because a row that would replace them was rejected."""
        if self.is_replacing:
            self._connection.execute("INSERT OR IGNORE INTO rejected_ids VALUES (?)", (id,))

    def list_rejected_ids(self) -> set[str]:
        """Return the ids that `add_rejected_id` has received."""
        return {id for (id,) in self._connection.execute("SELECT id FROM rejected_ids")}

    def add_possible_ids(self, ids: Iterable[str] | None) -> None:
        """Stop a sync from removing `ids`, which unread input may contain. None means any id."""
        if ids is None:
            self._parameters["any_id_possible"] = 1
        elif self._mode == "sync":
            self._connection.executemany("INSERT OR IGNORE INTO possible_ids VALUES (?)", zip(ids))

    def count_removals(self) -> RemovalCounts:
        """Count the existing compounds that `remove_rows` would remove or overwrite."""
        [(overwritten_count,)] = self._connection.execute(
            f"""SELECT count(*) {_FROM_SUPERSEDED} AND NOT EXISTS (SELECT 1 FROM input_structures
                WHERE id = published.id AND structure = coalesce(smiles, original))""",
            self._parameters,
        )
        if self._mode != "sync":
            return RemovalCounts(0, overwritten_count, 0)
        [(absent_count, retained_count)] = self._connection.execute(
            f"SELECT count(*), coalesce(sum({_IS_POSSIBLE_ID}), 0) {_FROM_ABSENT}", self._parameters
        )
        return RemovalCounts(absent_count - retained_count, overwritten_count, retained_count)

    def count_replacements(self) -> int:
        """Return the number of inserted rows that supersede an existing row."""
        [(count,)] = self._connection.execute(
            f"""SELECT coalesce(sum(min(superseded_count, (
                    SELECT count(*) FROM compounds
                    WHERE id = superseded.id AND +row >= :first AND +row < :end))), 0)
            FROM (SELECT id, count(*) AS superseded_count {_FROM_SUPERSEDED} GROUP BY id)
                AS superseded""",
            self._parameters,
        )
        return int(count)

    def remove_rows(self) -> int:
        """Delete the superseded rows, and in a sync the absent ones. Return their number."""
        removed_count = 0
        if self.is_replacing:
            removed_count += self._delete_rows(f"SELECT row {_FROM_SUPERSEDED}")
        if self._mode == "sync":
            row_query = f"SELECT row {_FROM_ABSENT} AND NOT {_IS_POSSIBLE_ID}"
            removed_count += self._delete_rows(row_query)
        return removed_count

    def resolve_write_conflicts(self) -> int:
        """Order this load and concurrent writes to its ids. Return their number of removed rows."""
        written_rows = _SELECT_CONCURRENTLY_WRITTEN.format(condition="")
        if self.is_replacing:
            # A write that deleted a matched row counts as later than this load; others as earlier.
            deleted_ids = _SELECT_CONCURRENTLY_DELETED
            self._connection.execute(f"INSERT OR IGNORE INTO rejected_ids {deleted_ids}")
            self._delete_rows(
                f"""SELECT row FROM compounds
                WHERE id IN ({deleted_ids}) AND +row >= :first AND +row < :end"""
            )
            return self._delete_rows(written_rows)
        identical_rows = _SELECT_CONCURRENTLY_WRITTEN.format(condition=_IS_IDENTICAL)
        removed_count = self._delete_rows(identical_rows)
        query = f"SELECT id FROM compounds WHERE row IN ({written_rows}) LIMIT 1"
        if self._mode == "add" and (
            conflict := self._connection.execute(query, self._parameters).fetchone()
        ):
            raise create_id_conflict_error(conflict[0])
        return removed_count

    def _delete_rows(self, row_query: str) -> int:
        return delete_rows(self._connection, row_query, self._parameters)
