"""Writing records to a library, all or nothing."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.formats.records import Source
from congener.limits import Limits
from congener.loading.change_detection import ChangeDetector, is_valid_unicode
from congener.loading.fingerprinting import (
    FingerprintedChunk,
    fingerprint_in_subprocess,
    fingerprint_inline_or_in_subprocess,
)
from congener.loading.guards import ConfirmCallback, OverwriteGuard
from congener.loading.known_compounds import KnownCompounds
from congener.loading.rekey_detection import RekeyDetector
from congener.loading.sources import (
    SourceOpener,
    create_progress_reporter,
    create_unreadable_source_error,
    estimate_record_bytes,
    list_structures,
)
from congener.models.loading import LoadOptions, LoadReport
from congener.models.records import DetectedSchema, Record
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.process_pool import ProcessPool, get_shared_pool
from congener.runtime.thread_pool import CHUNK_ROWS, split_into_chunks
from congener.storage.errors import translate_storage_errors
from congener.storage.load_transaction import LoadTransaction, SeparatorLookup
from congener.storage.numeric_fields import Inheritance, SeparatorDetector, Separators
from congener.storage.pending_load import discard_pending_load
from congener.storage.segment_metadata import SegmentMetadata
from congener.storage.segment_writer import SegmentWriter
from congener.storage.store import Store

RejectCallback = Callable[[Record, str], None]

# Ids arrive unordered, so each transaction rewrites much of their index. Large ones amortize that.
_CHUNKS_PER_TRANSACTION = 16
_BYTES_PER_TRANSACTION = 32_000_000
_CELL_DELIMITERS = re.compile(r'[\t\n\r,;|"]')
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')


class _Chunk(NamedTuple):
    records: Sequence[Record]
    batch: FingerprintedChunk


class LibraryWriter:
    """One load into a library: every record is added, unchanged, skipped or rejected.

    Call one of `load_sources`, `add_records` and `load_shard`, once.
    """

    def __init__(
        self,
        store: Store,
        fingerprint_config: FingerprintConfig,
        limits: Limits,
        options: LoadOptions,
        *,
        progress: ProgressCallback = ignore_progress,
        on_reject: RejectCallback | None = None,
        confirm: ConfirmCallback | None = None,
        known: KnownCompounds | None = None,
    ) -> None:
        self._known = known
        self._store, self._fingerprint_config = store, fingerprint_config
        self._limits, self._options = limits, options
        self._progress, self._on_reject = progress, on_reject
        self._report = LoadReport()
        self._guard = OverwriteGuard(options, self._report, confirm)
        self._segment_writer = SegmentWriter(store.files)
        self._inheritance: Inheritance = "none" if options.decimal_separator else "final"

    def load_sources(self, openers: Sequence[SourceOpener]) -> LoadReport:
        """Load files or collections on all cores, while searches and edits continue."""
        report = self._report
        with self._begin_bulk_load() as pool:
            for source_index, open_source in enumerate(openers):
                with open_source() as source:
                    accepted_count = report.rows - report.rejected
                    self._begin_rekey_detection(source.schema)
                    first_error = self._write_source(source, pool, source_index, len(openers))
                    if report.rows - report.rejected == accepted_count:
                        raise create_unreadable_source_error(source.schema, first_error)
            self._check_removals()
        return report

    def add_records(self, source: Source) -> LoadReport:
        """Add compounds without the overwrite guard. A single chunk does not wait for a load."""
        self._inheritance = "all"  # an edit is not a file, so it is no evidence about a column
        records = list(islice(source.records, CHUNK_ROWS + 1))
        if len(records) > CHUNK_ROWS:
            with self._begin_bulk_load() as pool:
                self._write_source(replace(source, records=chain(records, source.records)), pool)
            return self._report
        structures = list_structures(records)
        batch = fingerprint_inline_or_in_subprocess(
            get_shared_pool(), self._fingerprint_config, self._limits, structures
        )
        with self._store.database.begin_write_transaction() as connection:
            self._begin_transaction(connection, is_bulk=False)
            # Changed fields get a new row here: an update in place would invalidate field caches.
            with self._track_source(replace(source, records=iter(records))) as tracked_records:
                self._write_chunks([_Chunk(list(tracked_records), batch)])
            self._commit_load(self._segment_writer.finish_segments())
        return self._report

    def load_shard(
        self,
        source: Source,
        separators: Iterable[tuple[range, Separators]],
        find_inherited: SeparatorLookup | None,
    ) -> None:
        """Load a shard's records. `separators` are those of each file, by range of positions."""
        with self._begin_bulk_load() as pool:
            self._report.files.append(source.schema)
            self._write_records(source.records, pool, lambda: None)
            for positions, file_separators in separators:
                self._transaction.store_separators(positions, file_separators, find_inherited)

    @contextmanager
    def _begin_bulk_load(self) -> Iterator[ProcessPool]:
        """Hold the load lock, and commit if the block succeeds."""
        store = self._store
        with ExitStack() as stack:
            with translate_storage_errors():
                stack.enter_context(
                    store.acquire_load_lock(
                        lambda: self._progress("waiting for another load", None)
                    )
                )
                connection = stack.enter_context(closing(store.database.create_connection()))
                discard_pending_load(store.database)
                self._begin_transaction(connection, is_bulk=True)
            with ProcessPool() as pool:
                yield pool
            self._progress("indexing", None)
            with translate_storage_errors():
                segments = self._segment_writer.finish_segments()
            self._progress("publishing", None)
            with translate_storage_errors():
                self._commit_load(segments)

    def _begin_transaction(self, connection: sqlite3.Connection, *, is_bulk: bool) -> None:
        database, mode = self._store.database, self._options.mode
        self._transaction = LoadTransaction(database, connection, mode, is_bulk=is_bulk)
        self._detector = ChangeDetector(
            self._transaction, self._inheritance, self._guard, self._report
        )

    def _write_source(
        self, source: Source, pool: ProcessPool, source_index: int = 0, source_count: int = 1
    ) -> str | None:
        report_progress = create_progress_reporter(
            self._progress, source, source_index, source_count
        )
        with self._track_source(source) as records:
            if self._known:
                records = self._known.select_new_records(
                    records, source.schema.file, self._report, pool, report_progress
                )
            return self._write_records(records, pool, report_progress)

    @contextmanager
    def _track_source(self, source: Source) -> Iterator[Iterator[Record]]:
        """Yield the records of `source`, then apply its decimal separators and skipped parts."""
        detector = SeparatorDetector(self._options.decimal_separator)

        def observe_record(record: Record) -> Record:
            if record.fields:
                detector.add_row(record.fields)
            return record

        self._report.files.append(source.schema)
        self._transaction.begin_source(source.schema.fields)
        yield map(observe_record, source.records)
        self._report.notes += source.notes
        with translate_storage_errors():
            separators = detector.get_separators()
            self._transaction.end_source(separators, self._inheritance)
            for part in source.skipped_parts:
                self._transaction.remover.add_possible_ids(part.possible_ids)

    def _write_records(
        self, records: Iterator[Record], pool: ProcessPool, report_progress: Callable[[], None]
    ) -> str | None:
        """Fingerprint and write `records`. Return the error of the first that is rejected."""

        def select_changed_records(chunk: list[Record]) -> list[Record]:
            with translate_storage_errors():
                return self._detector.select_changed_records(chunk)

        def fingerprint_chunk(numbered_chunk: tuple[int, list[Record]]) -> _Chunk:
            index, chunk = numbered_chunk
            # A source of a few rows is done before a worker could start.
            compute = fingerprint_in_subprocess if index else fingerprint_inline_or_in_subprocess
            structures = list_structures(chunk)
            return _Chunk(chunk, compute(pool, self._fingerprint_config, self._limits, structures))

        first_error = None
        changed = map(select_changed_records, split_into_chunks(records, estimate_record_bytes))
        fingerprinted = pool.map_ordered(fingerprint_chunk, enumerate(changed), report_progress)
        for chunks in _group_chunks(fingerprinted):
            with translate_storage_errors():
                rejects = self._write_chunks(chunks)
            for record, reason in rejects:
                first_error = first_error or f"row {record.row}: {reason}"
                if self._on_reject:
                    self._on_reject(record, reason)
        return first_error

    def _write_chunks(self, chunks: Sequence[_Chunk]) -> list[tuple[Record, str]]:
        """Write `chunks` in one transaction. Return the rejected records, with their reasons."""
        rejects: list[tuple[Record, str]] = []
        with self._transaction.begin_write():
            inserted_rows = [self._write_chunk(chunk, rejects) for chunk in chunks]
        for (records, batch), rows in zip(chunks, inserted_rows, strict=True):
            self._report.rows += len(records)
            if not self._options.dry_run:
                compounds = batch.compounds
                if len(rows) < len(records):
                    compounds = compounds.select_rows(np.fromiter(rows, np.int64))
                self._segment_writer.add_rows(compounds, np.fromiter(rows.values(), np.int64))
        return rejects

    def _write_chunk(self, chunk: _Chunk, rejects: list[tuple[Record, str]]) -> dict[int, int]:
        """Return the row of each inserted record, by its index in `chunk`."""
        rows = {}
        for index, (record, smiles) in enumerate(
            zip(chunk.records, chunk.batch.smiles, strict=True)
        ):
            reason = record.error or chunk.batch.reasons.get(index)
            if reason or not is_valid_unicode(record):
                rejects.append((record, reason or "its text is not valid Unicode"))
                self._reject_record(*rejects[-1])
            elif (row := self._detector.store_record(record, smiles)) is not None:
                rows[index] = row
        return rows

    def _reject_record(self, record: Record, reason: str) -> None:
        self._report.add_reject(self._report.files[-1].file, record, reason)
        self._transaction.remover.add_rejected_id(escape_surrogates(record.id))
        self._transaction.remover.add_possible_ids(list_possible_ids(record))

    def _begin_rekey_detection(self, schema: DetectedSchema) -> None:
        if self._transaction.existing_count:
            self._guard.rekey_detector = RekeyDetector(
                self._transaction.matcher, schema, has_id_option=bool(self._options.id_column)
            )

    def _check_removals(self) -> None:
        if self._transaction.remover.is_replacing:
            with translate_storage_errors():
                counts = self._transaction.remover.count_removals()
            self._guard.check_removals(counts, self._transaction.existing_count)
        self._guard.enforce_warnings()

    def _commit_load(self, segments: Sequence[SegmentMetadata]) -> None:
        self._report.dropped_fields = self._detector.count_dropped_fields()
        self._report.removed, self._report.changed = self._transaction.commit_load(
            segments, dry_run=self._options.dry_run
        )


def list_possible_ids(record: Record) -> list[str]:
    """Return the strings that could be the id of a `record` whose cells could not be parsed."""
    if not record.error and record.structure.strip():
        return []
    # An extra or a missing cell shifts the id into another column.
    cells = [escape_surrogates(cell).strip() for cell in record.fields.values()]
    text = escape_surrogates(record.structure)
    quoted_cells = (cell.replace('""', '"') for cell in _QUOTED_CELL.findall(text))
    parts = [text, *_CELL_DELIMITERS.split(text), *quoted_cells, *text.split()]
    return [*cells, *map(str.strip, parts)]


def escape_surrogates(text: str) -> str:
    """Return `text` with backslash escapes for lone surrogates, which SQLite cannot store."""
    return text.encode(errors="backslashreplace").decode()


def _group_chunks(chunks: Iterable[_Chunk]) -> Iterator[list[_Chunk]]:
    """Group `chunks` into transactions, bounded in count and in memory."""
    group, byte_count = [], 0
    for chunk in chunks:
        if chunk.records:
            group.append(chunk)
            byte_count += chunk.batch.compounds.byte_count
            byte_count += sum(map(estimate_record_bytes, chunk.records))
        if len(group) == _CHUNKS_PER_TRANSACTION or byte_count > _BYTES_PER_TRANSACTION:
            yield group
            group, byte_count = [], 0
    if group:
        yield group
