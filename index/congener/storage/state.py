"""The single, checksummed row of the table `state`."""

import sqlite3
from typing import Any, NamedTuple

from congener.errors import create_corruption_error
from congener.storage.queries import fetch_all
from congener.storage.rows import ROWS_PER_LOAD, compute_crc


class LibraryState(NamedTuple):
    """The columns of `state` other than `checksum`, in the table's order. See `schema.sql`."""

    version: int = 0
    fields_version: int = 0
    compound_count: int = 0
    last_load: int = 0
    pending_load: int | None = None
    field_count: int = 0

    @property
    def pending_rows(self) -> range:
        """The row numbers of the bulk load that is running or was interrupted, if any."""
        return range(0) if self.pending_load is None else get_row_range(self.pending_load)


def get_row_range(load_number: int) -> range:
    """Return the row numbers that are reserved for a load."""
    return range(load_number * ROWS_PER_LOAD, (load_number + 1) * ROWS_PER_LOAD)


def read_state(connection: sqlite3.Connection) -> LibraryState:
    """Return the state, after verifying its checksum."""
    rows = fetch_all(connection, "SELECT * FROM state", ())
    if len(rows) != 1 or rows[0][-1] != _compute_checksum(rows[0][:-1]):
        raise create_corruption_error("its state does not match its checksum")
    return LibraryState._make(rows[0][:-1])


def write_state(connection: sqlite3.Connection, state: LibraryState) -> None:
    """Store `state`. The caller has read the old state in the same write transaction."""
    connection.execute(
        "INSERT OR REPLACE INTO state (rowid, version, fields_version, compounds, last_load, "
        "pending_load, fields, checksum) VALUES (1, ?, ?, ?, ?, ?, ?, ?)",
        (*state, _compute_checksum(tuple(state))),
    )


def increment_state(connection: sqlite3.Connection, **deltas: int) -> None:
    """Add `deltas` to the `LibraryState` fields of the same names."""
    state = read_state(connection)
    sums = {name: getattr(state, name) + delta for name, delta in deltas.items()}
    write_state(connection, state._replace(**sums))


def increment_version(connection: sqlite3.Connection) -> None:
    """Make readers refresh their snapshots."""
    increment_state(connection, version=1)


def is_current_version(connection: sqlite3.Connection, version: int) -> bool:
    """Return whether the stored version equals `version`.

    Every search calls this, so it skips the checksum: a mismatch leads to `read_state`.
    """
    return connection.execute("SELECT version FROM state").fetchall() == [(version,)]


def verify_load_numbers(connection: sqlite3.Connection, state: LibraryState) -> None:
    """Raise if committed rows lie in the range of the pending load or of a future load.

    Discarding such a load would delete them. The checksum cannot detect this in a state that was
    already corrupt when it was migrated from format 1.
    """
    pending_rows = state.pending_rows
    [(has_overlap,)] = connection.execute(
        """SELECT EXISTS (SELECT 1 FROM compounds WHERE row >= :next) OR EXISTS (
            SELECT 1 FROM segments
            WHERE last_row >= :next OR (last_row >= :start AND first_row < :stop))""",
        {
            "next": get_row_range(state.last_load).stop,
            "start": pending_rows.start,
            "stop": pending_rows.stop,
        },
    )
    if has_overlap or (state.pending_load or 0) > state.last_load:
        raise create_corruption_error("its load numbers overlap committed rows")


def _compute_checksum(values: tuple[Any, ...]) -> int:
    return compute_crc(repr(values))  # `repr` also covers the types
