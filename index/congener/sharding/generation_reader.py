"""Reading the rows of one generation of shards by id, without opening their indexes."""

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from congener.sharding.manifest import compute_shard_index
from congener.storage.compounds import find_stored_rows
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import open_database
from congener.storage.rows import StoredRow


class GenerationReader:
    """Connections to the shards in `directories`, each opened on first use."""

    def __init__(self, directories: Sequence[Path]) -> None:
        self.shard_count = len(directories)
        self._directories = directories
        self._connections: dict[int, sqlite3.Connection] = {}
        self._stack = ExitStack()

    def get_connection(self, shard_index: int) -> sqlite3.Connection:
        """Return a connection to a shard, in a read transaction."""
        if shard_index not in self._connections:
            enter_context = self._stack.enter_context
            database = enter_context(closing(open_database(self._directories[shard_index])))
            self._connections[shard_index] = enter_context(database.begin_read_transaction())
        return self._connections[shard_index]

    def list_connections(self) -> list[sqlite3.Connection]:
        """Return a connection to every shard."""
        return list(map(self.get_connection, range(self.shard_count)))

    def find_rows(self, id: str) -> list[StoredRow]:
        """Return the verified rows with `id`."""
        with translate_storage_errors():
            connection = self.get_connection(compute_shard_index(id, self.shard_count))
            return find_stored_rows(connection, id)

    def close(self) -> None:
        """Close the connections."""
        self._stack.close()
