"""One load's changes to the database: rows that readers ignore until the load commits."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from congener.models.compounds import decode_fields
from congener.models.records import LoadMode
from congener.storage.database import Database, configure_bulk_writes
from congener.storage.field_names import update_field_counts
from congener.storage.numeric_fields import Inheritance, Separators, select_separators
from congener.storage.queries import scan_rows
from congener.storage.row_matcher import MATCH_TABLES, RowMatcher
from congener.storage.row_remover import REMOVAL_TABLES, RowRemover
from congener.storage.rows import StoredRow
from congener.storage.segment_metadata import SegmentMetadata, list_segments, upsert_segment
from congener.storage.state import get_row_range, read_state, verify_load_numbers, write_state

SeparatorLookup = Callable[[str, dict[str, str]], Separators]
"""Given a new row's id and fields, returns the separators that it inherits."""

_WRITE_BATCH_SIZE = 50_000


class LoadTransaction:
    """Inserts one load's rows, and commits them with the changes of `matcher` and `remover`.

    A bulk load spans many SQLite transactions, and its rows stay invisible until `commit_load`.
    Any other load runs inside one transaction that the caller has begun on `connection`.
    """

    def __init__(
        self, database: Database, connection: sqlite3.Connection, mode: LoadMode, *, is_bulk: bool
    ) -> None:
        self.mode = mode
        self._connection = connection
        self.begin_write = partial(database.begin_write_transaction_on, connection)
        if is_bulk:
            configure_bulk_writes(connection)
        with self.begin_write():
            for table in (*MATCH_TABLES, *REMOVAL_TABLES):
                connection.execute(f"CREATE TEMP TABLE IF NOT EXISTS {table}")
                connection.execute(f"DELETE FROM {table.partition(' ')[0]}")
            state = read_state(connection)
            verify_load_numbers(connection, state)
            load_number = state.last_load + 1
            pending_load = load_number if is_bulk else state.pending_load
            write_state(
                connection, state._replace(last_load=load_number, pending_load=pending_load)
            )
        self.existing_count = state.compound_count
        self._rows = get_row_range(load_number)
        self.matcher = RowMatcher(connection, self._rows, is_empty=not self.existing_count)
        self.remover = RowRemover(connection, self._rows, mode)
        self._field_counts: Counter[str] = Counter()
        self._inserted_count = self._source_start = 0

    @contextmanager
    def begin_read(self) -> Iterator[None]:
        """Take one read lock for many lookups. Temporary tables remain writable."""
        self._connection.execute("SAVEPOINT lookups")
        yield
        self._connection.execute("RELEASE lookups")

    def get_next_row(self, position: int | None = None) -> int:
        """Return the row number for the next insertion, or for `position` in a sharded load."""
        return self._rows.start + (self._inserted_count if position is None else position)

    def match_duplicate(self, candidate: StoredRow) -> bool:
        """Return whether this or an earlier load has the same id, structure and fields."""
        duplicate = self.matcher.find_duplicate(candidate)
        if duplicate and duplicate.row not in self._rows:
            self.matcher.match_rows([duplicate])
            self.remover.replace_id(duplicate)
        return duplicate is not None

    def insert_row(self, stored: StoredRow, field_names: Iterable[str]) -> None:
        """Insert `stored`, whose row number is from `get_next_row`."""
        self._connection.execute("INSERT INTO compounds VALUES (?, ?, ?, ?, ?, ?, ?, ?)", stored)
        self._inserted_count += 1
        if stored.fields:
            self._field_counts.update(field_names)

    def begin_source(self, field_names: Iterable[str]) -> None:
        """Start the next input. `field_names` gives the order of its columns."""
        self._source_start = self._inserted_count
        self._field_counts.update(dict.fromkeys(field_names, 0))

    def end_source(self, separators: Separators, inheritance: Inheritance) -> None:
        """Apply the input's decimal `separators` to its new and matched rows."""
        self.store_separators(range(self._source_start, self._inserted_count), separators)
        with self.begin_read():
            self.matcher.end_source(separators, inheritance)

    def store_separators(
        self,
        positions: range,
        separators: Separators,
        find_inherited: SeparatorLookup | None = None,
    ) -> None:
        """Store decimal `separators` with the inserted rows at `positions` in this load.

        The separators that a row inherited on insertion, or from `find_inherited`, take priority.
        """
        if not (separators or find_inherited):
            return
        rows = self._rows[positions.start : positions.stop]
        for start in range(0, len(rows), _WRITE_BATCH_SIZE):  # lets other writers interleave
            batch = rows[start : start + _WRITE_BATCH_SIZE]
            with self.begin_write():
                selection = "SELECT * FROM compounds"
                for columns in scan_rows(self._connection, selection, batch[0], batch[-1]):
                    self._update_separators(StoredRow._make(columns), separators, find_inherited)

    def commit_load(
        self, segments: Iterable[SegmentMetadata], *, dry_run: bool = False
    ) -> tuple[int, int]:
        """Make the load and its `segments` visible. `dry_run` rolls that back.

        Returns:
            The number of existing compounds removed, and how many of those have a replacement.
        """
        connection = self._connection
        with self.begin_write():
            # Counted before any removal, so that a field that is only replaced keeps its position.
            update_field_counts(connection, self._field_counts)
            removed_count = self.remover.resolve_write_conflicts()
            changed_count = self.remover.count_replacements()
            updated_count, fields_changed_count = self.matcher.apply_updates()
            removed_count += self.remover.remove_rows()
            state = read_state(connection)
            for segment in segments:
                upsert_segment(connection, self._extend_last_segment(segment, state.pending_rows))
            committed_state = state._replace(
                version=state.version + 1,
                fields_version=state.fields_version + (updated_count > 0),
                compound_count=state.compound_count + self._inserted_count,
                pending_load=None if state.pending_rows == self._rows else state.pending_load,
            )
            write_state(connection, committed_state)
            if dry_run:
                connection.rollback()
        return removed_count + fields_changed_count, changed_count + fields_changed_count

    def _update_separators(
        self, stored: StoredRow, separators: Separators, find_inherited: SeparatorLookup | None
    ) -> None:
        fields = decode_fields(stored.verify_checksum().fields)
        current = decode_fields(stored.decimal_separators)
        inherited = find_inherited(stored.id, fields) if find_inherited else current
        if (selected := select_separators(fields, separators, inherited)) != current:
            updated = stored.replace_fields(fields, selected)
            self._connection.execute(
                "UPDATE compounds SET decimal_separators = ?, checksum = ? WHERE row = ?",
                (updated.decimal_separators, updated.checksum, stored.row),
            )

    def _extend_last_segment(self, new: SegmentMetadata, pending_rows: range) -> SegmentMetadata:
        """Let consecutive small writes share one in-memory segment."""
        if new.file_name or not (segments := list_segments(self._connection)):
            return new
        last = segments[-1]
        if (
            last.file_name
            or last.last_row > new.first_row
            or last.last_row < pending_rows.start < new.first_row
        ):
            return new
        return last._replace(
            last_row=new.last_row,
            compound_count=last.compound_count + new.compound_count,
            token_count=last.token_count + new.token_count,
        )
