"""Comparing two generations of a sharded library, to report and to guard a reload."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from operator import add
from pathlib import Path

from congener.errors import create_corruption_error
from congener.loading.structure_keys import compute_structure_key
from congener.models.compounds import decode_fields
from congener.sharding.generation_reader import GenerationReader
from congener.storage.compounds import count_compounds, find_stored_rows, read_distinct_ids
from congener.storage.library_directory import open_database
from congener.storage.rows import StoredRow


@dataclass
class Differences:
    """The effect of a reload on the existing compounds."""

    unchanged_count: int = 0
    changed_count: int = 0  # superseded by a new row with the same id
    overwritten_count: int = 0  # the id remains, with other structures only
    missing_count: int = 0  # the new generation lacks the id
    dropped_fields: Counter[str] = field(default_factory=Counter)  # remaining ids that lost each

    def __add__(self, other: "Differences") -> "Differences":
        return Differences(*map(add, vars(self).values(), vars(other).values()))


def compare_shard(old_shard: Path, new_shards: Sequence[Path]) -> Differences:
    """Look up each id of the published `old_shard` in `new_shards`, the whole new generation."""
    differences, row_count = Differences(), 0
    with (
        closing(GenerationReader(new_shards)) as new_generation,
        closing(open_database(old_shard)) as database,
        database.begin_read_transaction() as connection,
    ):
        for id in read_distinct_ids(connection):
            old_rows = find_stored_rows(connection, id)
            row_count += len(old_rows)
            if new_rows := new_generation.find_rows(id):
                _count_changes(old_rows, new_rows, differences)
            else:
                differences.missing_count += len(old_rows)
        if row_count != count_compounds(connection):
            raise create_corruption_error("its index of ids is incomplete")
    return differences


def _count_changes(
    old_rows: list[StoredRow], new_rows: list[StoredRow], differences: Differences
) -> None:
    """Add the changes to the rows of one id to `differences`."""
    old_contents, new_contents = (
        set(map(_get_contents, old_rows)),
        set(map(_get_contents, new_rows)),
    )
    superseded = old_contents - new_contents
    differences.unchanged_count += len(old_contents) - len(superseded)
    differences.changed_count += min(len(superseded), len(new_contents - old_contents))
    if superseded:
        old_names, new_names = (
            {name for _, fields in contents for name, _ in fields}
            for contents in (superseded, new_contents)
        )
        differences.dropped_fields.update(old_names - new_names)
    new_structures = {structure for structure, _ in new_contents}
    if unmatched := [structure for structure, _ in superseded if structure not in new_structures]:
        new_keys = set(map(compute_structure_key, new_structures))
        differences.overwritten_count += sum(
            compute_structure_key(structure) not in new_keys for structure in unmatched
        )


def _get_contents(stored: StoredRow) -> tuple[str, frozenset[tuple[str, str]]]:
    return stored.get_structure(), frozenset(decode_fields(stored.fields).items())
