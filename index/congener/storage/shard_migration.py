"""Migrating the shards of one load together, because a column's values span all of them."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from congener.storage.database import DATABASE_FILE_NAME, connect_to_database
from congener.storage.field_names import read_field_names
from congener.storage.migration import detect_separators
from congener.storage.schema import migrate_schema


def migrate_shards(directories: Sequence[Path]) -> set[str]:
    """Migrate the shards in `directories`, idempotently. Return the field names that they have."""
    paths = [directory / DATABASE_FILE_NAME for directory in directories]
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(connect_to_database(path))) for path in paths]
        separators = detect_separators(connections)
        for connection in connections:
            migrate_schema(connection, "a shard", separators)
        return {name for connection in connections for name in read_field_names(connection)}
