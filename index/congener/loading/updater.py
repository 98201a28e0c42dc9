"""The load mode `update`: merging the fields of records into the compounds with their ids."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from congener.errors import InvalidInputError
from congener.formats.records import Source
from congener.limits import Limits
from congener.loading.change_detection import is_valid_unicode
from congener.loading.sources import SourceOpener, create_progress_reporter, estimate_record_bytes
from congener.loading.writer import RejectCallback, escape_surrogates
from congener.models.loading import LoadOptions, LoadReport
from congener.models.records import DetectedSchema, Record
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.thread_pool import split_into_chunks
from congener.storage.database import Database, configure_bulk_writes
from congener.storage.errors import translate_storage_errors
from congener.storage.field_updates import FieldUpdates
from congener.storage.numeric_fields import Inheritance, SeparatorDetector

UNKNOWN_ID_REASON = "no compound in the library has this id"


class FieldUpdater:
    """One update, all or nothing. It parses no structure, and does not wait for a running load.

    Call one of `load_sources` and `add_records`, once.
    """

    def __init__(
        self,
        database: Database,
        limits: Limits,
        options: LoadOptions,
        *,
        progress: ProgressCallback = ignore_progress,
        on_reject: RejectCallback | None = None,
    ) -> None:
        self._database, self._limits, self._options = database, limits, options
        self._progress, self._on_reject = progress, on_reject
        self._report = LoadReport()

    def load_sources(self, openers: Sequence[SourceOpener]) -> LoadReport:
        """Update from files or collections. Edits continue until the commit."""
        inheritance: Inheritance = "none" if self._options.decimal_separator else "final"
        with self._open_connection() as connection:
            for source_index, open_source in enumerate(openers):
                with open_source() as source:
                    if not self._stage_source(source, inheritance, source_index, len(openers)):
                        raise InvalidInputError(f"{source.schema.file} has no rows")
            self._progress("publishing", None)
            self._commit_updates(connection)
        return self._report

    def add_records(self, source: Source) -> LoadReport:
        """Update from an edit, in which a repeated value keeps its stored decimal separator."""
        with self._open_connection() as connection:
            self._stage_source(source, "all")
            self._commit_updates(connection)
        return self._report

    @contextmanager
    def _open_connection(self) -> Iterator[sqlite3.Connection]:
        """Yield a private connection, whose temporary table is deleted when it closes."""
        with ExitStack() as stack:
            with translate_storage_errors():
                connection = stack.enter_context(closing(self._database.create_connection()))
                configure_bulk_writes(connection)
                self._updates = FieldUpdates(connection, self._limits)
            yield connection

    def _stage_source(
        self, source: Source, inheritance: Inheritance, source_index: int = 0, source_count: int = 1
    ) -> int:
        """Stage the records of `source` whose ids are stored. Return the number of all records."""
        report, file = self._report, source.schema.file
        self._check_header(source.schema)
        report_progress = create_progress_reporter(
            self._progress, source, source_index, source_count
        )
        detector = SeparatorDetector(self._options.decimal_separator)
        row_count = staged_count = 0
        for records in split_into_chunks(source.records, estimate_record_bytes):
            report_progress()
            for record in records:
                detector.add_row(record.fields)
            row_count += len(records)
            staged_count += self._stage_records(records, file)
        self._updates.end_source(source.schema.fields, detector.get_separators(), inheritance)
        report.rows += row_count
        report.files.append(source.schema)
        report.notes += source.notes
        if row_count > 1 and not staged_count:
            report.notes.append(f"no id of {file} is in the library, so check `id_column`")
        return row_count

    def _check_header(self, schema: DetectedSchema) -> None:
        """Raise if the first row, which names the fields, is a compound's."""
        from congener.formats.detection.id_column import is_id_header

        name = escape_surrogates(schema.id_column or "")
        with translate_storage_errors():
            is_stored_id = bool(self._updates.count_compounds([name]))
        if is_stored_id and not is_id_header(name):
            raise InvalidInputError(
                f"{schema.file} has no header: its first row has the id {name[:100]!r}. Add a row "
                "that names the id column and the fields"
            )

    def _stage_records(self, records: Sequence[Record], file: str) -> int:
        """Stage or reject each of `records`, and return the number that were staged."""
        reasons = list(map(find_update_error, records))
        ids = [record.id for record, reason in zip(records, reasons, strict=True) if not reason]
        with translate_storage_errors():
            compound_counts = self._updates.count_compounds(ids)
        updates = []
        for record, reason in zip(records, reasons, strict=True):
            if not reason and record.id in compound_counts:
                fields = {name: text for name, text in record.fields.items() if not text.isspace()}
                is_shared = compound_counts[record.id] > 1
                updates.append((record.id, fields, record.structure if is_shared else ""))
                continue
            self._report.add_reject(file, record, reason or UNKNOWN_ID_REASON)
            if self._on_reject:
                self._on_reject(record, reason or UNKNOWN_ID_REASON)
        with translate_storage_errors():
            self._updates.stage_updates(updates)
        return len(updates)

    def _commit_updates(self, connection: sqlite3.Connection) -> None:
        report = self._report
        with translate_storage_errors(), self._database.begin_write_transaction_on(connection):
            report.added = report.changed = report.removed = self._updates.apply_updates()
            duplicate_count, conflict_count = self._updates.count_repeats()
            if self._options.dry_run:
                connection.rollback()
        report.unchanged = report.rows - report.added - report.rejected
        report.repeated = min(duplicate_count, report.unchanged)
        if conflict_count:
            report.notes.append(
                f"rows that repeat an id with other values: {conflict_count:,}. Each field keeps "
                "its last value"
            )


def find_update_error(record: Record) -> str | None:
    """Return why `record` cannot be an update of any library, or None."""
    if record.error:
        return record.error
    if record.has_generated_id:
        return "the row has no id"
    return None if is_valid_unicode(record) else "its text is not valid Unicode"
