"""The rows of a bulk load that has not committed."""

from congener.storage.database import Database
from congener.storage.state import read_state, verify_load_numbers, write_state

_DELETE_BATCH_SIZE = 50_000


def discard_pending_load(database: Database) -> None:
    """Delete the rows of a load that did not commit. The caller holds the load lock."""
    with database.begin_read_transaction() as connection:
        state = read_state(connection)
        verify_load_numbers(connection, state)
    while rows := state.pending_rows:
        with database.begin_write_transaction() as connection:
            if not connection.execute(
                "DELETE FROM compounds WHERE row IN "
                "(SELECT row FROM compounds WHERE row >= ? AND row < ? LIMIT ?)",
                (rows.start, rows.stop, _DELETE_BATCH_SIZE),
            ).rowcount:
                write_state(connection, read_state(connection)._replace(pending_load=None))
                return
