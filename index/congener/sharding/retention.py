"""What a sync takes over from the previous generation: retained rows and decimal separators.

A corrupt old shard contributes nothing here. The comparison that follows reports it.
"""

from collections.abc import Iterator, Set
from contextlib import closing, suppress
from itertools import islice

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import NotFoundError, StorageError
from congener.loading.fingerprinting import fingerprint_stored_rows
from congener.models.compounds import decode_fields
from congener.progress import ignore_progress
from congener.sharding.generation_reader import GenerationReader
from congener.sharding.manifest import compute_shard_index
from congener.storage.compounds import find_stored_rows, read_distinct_ids
from congener.storage.errors import translate_storage_errors
from congener.storage.load_transaction import LoadTransaction
from congener.storage.numeric_fields import Separators, get_ambiguous_separator, inherit_separators
from congener.storage.rows import StoredRow
from congener.storage.segment_metadata import SegmentMetadata
from congener.storage.store import Store

_SEGMENT_BATCH_SIZE = 20_000  # rows for each segment; the builder merges them afterwards
_MAX_UNCACHED_ROWS = 8  # of one id; rereading more for each new row would take quadratic time


class PreviousGeneration:
    """The published generation, as seen by the builder of one of `shard_count` new shards."""

    def __init__(self, reader: GenerationReader, shard_index: int, shard_count: int) -> None:
        self._reader, self._shard_index, self._shard_count = reader, shard_index, shard_count
        self._separators_by_id: dict[str, dict[tuple[str, str], str]] = {}
        self.retained_count = 0
        self.unread_count = 0  # the retained rows whose id no rejected row has

    def find_inherited_separators(self, id: str, fields: dict[str, str]) -> Separators:
        """Return the separators that preserve the meaning of the old values in `fields`."""
        if not any(map(get_ambiguous_separator, fields.values())):
            return {}
        by_value = self._read_separators(id)
        return {
            name: by_value[name, text] for name, text in fields.items() if (name, text) in by_value
        }

    def copy_retained_rows(
        self,
        store: Store,
        config: FingerprintConfig,
        rejected_ids: Set[str],
        possible_ids: Set[str] | None,
    ) -> None:
        """Append the old rows that an unsharded sync would keep to the new shard in `store`.

        Those are the rows of `rejected_ids`, and of the `possible_ids` (None for any) that the
        new shard lacks. They are not parsed under the load's limits, so none can be rejected.
        """
        with closing(store.database.create_connection()) as connection:
            transaction = LoadTransaction(store.database, connection, "append", is_bulk=True)
            ids = (
                id
                for id in self._iterate_candidate_ids(rejected_ids, possible_ids)
                if id in rejected_ids or not find_stored_rows(connection, id)
            )
            old_rows = (stored for id in ids for stored in self._find_rows(id))
            inserted = self._insert_rows(transaction, old_rows, rejected_ids)
            segments = []
            while True:
                with transaction.begin_write():
                    batch = list(islice(inserted, _SEGMENT_BATCH_SIZE))
                if not batch:
                    break
                contents = fingerprint_stored_rows(config, ignore_progress, batch)
                metadata = SegmentMetadata(batch[0][0], batch[-1][0], None, 0, 0)
                segments.append(store.files.write_segment(metadata, contents))
            transaction.commit_load(segments)

    def _insert_rows(
        self, transaction: LoadTransaction, old_rows: Iterator[StoredRow], rejected_ids: Set[str]
    ) -> Iterator[tuple[int, str]]:
        """Insert each of `old_rows` that is not a duplicate, and yield its row and structure."""
        for old in old_rows:
            # Row numbers must be unique across shards, since they order equal scores.
            position = self.retained_count * self._shard_count + self._shard_index
            stored = old.replace_row_number(transaction.get_next_row(position))
            if not transaction.match_duplicate(stored):
                transaction.insert_row(stored, decode_fields(stored.fields).keys())
                self.retained_count += 1
                self.unread_count += stored.id not in rejected_ids
                yield stored.row, stored.get_structure()

    def _iterate_candidate_ids(
        self, rejected_ids: Set[str], possible_ids: Set[str] | None
    ) -> Iterator[str]:
        ids = (
            self._iterate_old_ids() if possible_ids is None else sorted(rejected_ids | possible_ids)
        )
        return (id for id in ids if compute_shard_index(id, self._shard_count) == self._shard_index)

    def _iterate_old_ids(self) -> Iterator[str]:
        old_count = self._reader.shard_count
        for index in [self._shard_index] if old_count == self._shard_count else range(old_count):
            with suppress(NotFoundError, StorageError), translate_storage_errors():
                yield from read_distinct_ids(self._reader.get_connection(index))

    def _find_rows(self, id: str) -> list[StoredRow]:
        try:
            return self._reader.find_rows(id)
        except (NotFoundError, StorageError):
            return []

    def _read_separators(self, id: str) -> dict[tuple[str, str], str]:
        """Return the separator of each ambiguous (field name, text) in the old rows of `id`."""
        if (cached := self._separators_by_id.get(id)) is not None:
            return cached
        rows, by_value = self._find_rows(id), {}
        for stored in rows:
            fields, separators = (
                decode_fields(stored.fields),
                decode_fields(stored.decimal_separators),
            )
            for name, separator in inherit_separators(fields, fields, separators, "final").items():
                by_value[name, fields[name]] = separator
        if len(rows) > _MAX_UNCACHED_ROWS:
            self._separators_by_id[id] = by_value
        return by_value
