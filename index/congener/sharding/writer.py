"""Loading a sharded library: partition the records, build the shards, and commit them at once."""

import heapq
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import ConflictError, InvalidInputError, NotFoundError, StorageError
from congener.formats import spool
from congener.formats.records import Source
from congener.limits import Limits
from congener.loading.guards import ConfirmCallback, OverwriteGuard
from congener.loading.known_compounds import KnownCompounds
from congener.loading.sources import (
    SourceOpener,
    create_unreadable_source_error,
    estimate_record_bytes,
)
from congener.loading.writer import RejectCallback, escape_surrogates, list_possible_ids
from congener.models.loading import LoadOptions, LoadReport
from congener.models.records import Record
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.process_pool import ProcessPool
from congener.sharding.builder import (
    REJECTS_FILE_NAME,
    BuildPlan,
    BuiltShard,
    build_shard,
    get_spool_path,
)
from congener.sharding.comparison import Differences, compare_shard
from congener.sharding.executors import Executor
from congener.sharding.manifest import (
    ShardManifest,
    compute_shard_index,
)
from congener.storage.database import DATABASE_FILE_NAME
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import (
    LOAD_LOCK,
    acquire_creation_lock,
    create_locked_directory,
    remove_stale_ids,
)
from congener.storage.numeric_fields import SeparatorDetector, Separators
from congener.storage.row_remover import RemovalCounts
from congener.storage.rows import ROWS_PER_LOAD
from congener.storage.shard_generations import create_generation, remove_generations

MAX_SHARD_COUNT = 512  # each has a file open while rejected rows are merged

_MAX_BUFFERED_BYTES = 16_000_000
_RECORD_OVERHEAD_BYTES = 300


class ShardedWriter:
    """One load, which replaces the contents of a sharded library."""

    def __init__(
        self,
        directory: Path,
        fingerprint_config: FingerprintConfig,
        limits: Limits,
        options: LoadOptions,
        executor: Executor,
        *,
        progress: ProgressCallback = ignore_progress,
        on_reject: RejectCallback | None = None,
        confirm: ConfirmCallback | None = None,
        known: KnownCompounds | None = None,
    ) -> None:
        self._known = known
        self._directory, self._limits = directory, limits
        self._fingerprint_config = fingerprint_config
        self._options, self._executor = options, executor
        self._progress, self._on_reject = progress, on_reject
        self._report = LoadReport()
        self._guard = OverwriteGuard(options, self._report, confirm)
        self._shards: list[Path] = []
        self._sources: list[tuple[range, Separators]] = []  # with their records' positions
        self._field_names: dict[str, object] = {}
        self._possible_ids: set[str] | None = set()  # in unread input; None for any id

    def load_sources(self, openers: Sequence[SourceOpener], shard_count: int) -> LoadReport:
        """Load the sources into `shard_count` shards, all or nothing."""
        directory = self._directory
        self._check_request(shard_count)

        def report_waiting() -> None:
            self._progress("waiting for another load", None)

        with (
            translate_storage_errors(),
            create_locked_directory(directory, LOAD_LOCK, report_waiting),
        ):
            old = _read_manifest(directory)
            if old and self._options.mode == "add":
                self._guard.add_warning(
                    f"the sharded library {directory.name!r} exists, and this load would replace "
                    "all of it. To reload it, use `mode=sync`"
                )
                self._guard.enforce_warnings()
            # The published shards stay until the next reload, for searches in progress.
            retained_generations = [old.generation] if old else []
            remove_generations(directory, retained_generations)
            try:
                new = self._build_generation(openers, shard_count, old)
                if not self._options.dry_run:
                    with acquire_creation_lock(directory):
                        _reject_unsharded_library(directory)
                        remove_stale_ids(directory)
                        retained_generations.append(new.generation)
                        new.write_manifest(directory)
            finally:
                remove_generations(directory, retained_generations)
        return self._report

    def _check_request(self, shard_count: int) -> None:
        if not 1 <= shard_count <= MAX_SHARD_COUNT:
            raise InvalidInputError(f"shards={shard_count} is not from 1 to {MAX_SHARD_COUNT}")
        if self._options.mode in ("append", "replace", "update"):
            raise InvalidInputError(
                "a sharded library is loaded as a unit: pass all its files, with `mode=sync`"
            )
        _reject_unsharded_library(self._directory)

    def _build_generation(
        self, openers: Sequence[SourceOpener], shard_count: int, old: ShardManifest | None
    ) -> ShardManifest:
        generation = create_generation(self._directory)
        self._shards = [generation / str(shard) for shard in range(shard_count)]
        for source_index, open_source in enumerate(openers):
            with open_source() as source, ProcessPool() as pool:
                self._partition_source(source, pool, source_index, len(openers))
        is_sync = self._options.mode == "sync"
        plan = BuildPlan(
            self._fingerprint_config,
            self._limits,
            shard_count,
            separators=self._sources,
            has_explicit_separator=bool(self._options.decimal_separator),
            previous_shards=old.get_shard_directories(self._directory) if old and is_sync else [],
            possible_ids=self._possible_ids,
        )
        built = self._executor.run_tasks(build_shard, self._shards, plan, progress=self._progress)
        self._report.added = sum(shard.compound_count - shard.retained_count for shard in built)
        self._report_rejects()
        for shard in self._shards:
            get_spool_path(shard).unlink()
            (shard / REJECTS_FILE_NAME).unlink()
        if old:
            self._compare_generations(old, built)
        stored_names = dict.fromkeys(name for shard in built for name in shard.field_names)
        return ShardManifest(
            generation=generation.name,
            shards=shard_count,
            compounds=sum(shard.compound_count for shard in built),
            fingerprint=self._fingerprint_config.fingerprint,
            standardize=self._fingerprint_config.standardize,
            fields=[name for name in self._field_names | stored_names if name in stored_names],
        )

    def _partition_source(
        self, source: Source, pool: ProcessPool, source_index: int, source_count: int
    ) -> None:
        """Number the records across all sources, and spool each to its shard."""
        report, buffered_bytes = self._report, 0
        buffers: list[list[Record]] = [[] for _ in self._shards]
        detector, first_position = SeparatorDetector(self._options.decimal_separator), report.rows
        self._field_names.update(dict.fromkeys(source.schema.fields))

        def report_progress() -> None:
            fraction = source.get_progress()
            self._progress("reading", fraction and (source_index + fraction) / source_count)

        records = source.records
        if self._known:
            file = source.schema.file
            records = self._known.select_new_records(records, file, report, pool, report_progress)
        for record in records:
            record.position = report.rows
            report.rows += 1
            buffers[compute_shard_index(record.id, len(buffers))].append(record)
            self._field_names.update(record.fields)
            detector.add_row(record.fields)
            if record.error:
                self._add_possible_ids(list_possible_ids(record))
            buffered_bytes += estimate_record_bytes(record) + _RECORD_OVERHEAD_BYTES
            if buffered_bytes > _MAX_BUFFERED_BYTES:
                self._flush_buffers(buffers)
                buffered_bytes = 0
                report_progress()
        self._flush_buffers(buffers)
        report.files.append(source.schema)
        report.notes += source.notes
        self._sources.append((range(first_position, report.rows), detector.get_separators()))
        for part in source.skipped_parts:
            self._add_possible_ids(part.possible_ids)

    def _flush_buffers(self, buffers: list[list[Record]]) -> None:
        if self._report.rows > ROWS_PER_LOAD:
            raise InvalidInputError(f"one load holds at most {ROWS_PER_LOAD:,} rows")
        for shard, buffer in zip(self._shards, buffers, strict=True):
            spool.append_to_spool(get_spool_path(shard), buffer)
            buffer.clear()

    def _report_rejects(self) -> None:
        """Report the shards' rejected rows in the order of the input."""
        report = self._report
        source_ends = [positions.stop for positions, _ in self._sources]
        accepted_counts = [len(positions) for positions, _ in self._sources]
        first_errors: dict[int, str] = {}
        rejects = [spool.read_spool(shard / REJECTS_FILE_NAME) for shard in self._shards]
        for record in heapq.merge(*rejects, key=lambda record: record.position or 0):
            source_index = bisect_right(source_ends, record.position or 0)
            reason = record.error or ""
            report.add_reject(report.files[source_index].file, record, reason)
            accepted_counts[source_index] -= 1
            first_errors.setdefault(source_index, f"row {record.row}: {reason}")
            if self._on_reject:
                self._on_reject(record, reason)
        for source_index, schema in enumerate(report.files):
            if not accepted_counts[source_index]:
                raise create_unreadable_source_error(schema, first_errors.get(source_index))
        report.unchanged = report.rows - report.added - report.skipped - report.rejected
        report.repeated = report.unchanged

    def _add_possible_ids(self, ids: Iterable[str] | None) -> None:
        if ids is None:
            self._possible_ids = None
        elif self._possible_ids is not None:
            self._possible_ids.update(map(escape_surrogates, ids))

    def _compare_generations(self, old: ShardManifest, built: Sequence[BuiltShard]) -> None:
        """Count what the reload changes, and apply the overwrite guard."""
        report, old_shards = self._report, old.get_shard_directories(self._directory)
        retained_count = sum(shard.retained_count for shard in built)
        try:
            by_shard = self._executor.run_tasks(
                compare_shard, old_shards, self._shards, progress=self._progress
            )
        except (NotFoundError, StorageError):  # a reload is the repair for a corrupt shard
            self._guard.add_warning(
                "the existing shards cannot be read, so the reload cannot be checked"
            )
            report.removed = old.compounds - retained_count
        else:
            differences = sum(by_shard, Differences())
            report.added -= differences.unchanged_count - retained_count
            report.unchanged += differences.unchanged_count - retained_count
            report.changed = differences.changed_count
            report.dropped_fields = dict(sorted(differences.dropped_fields.items()))
            report.removed = old.compounds - differences.unchanged_count
            unread_count = sum(shard.unread_count for shard in built)
            counts = RemovalCounts(
                differences.missing_count, differences.overwritten_count, unread_count
            )
            self._guard.check_removals(counts, old.compounds)
        self._guard.enforce_warnings()


def _read_manifest(directory: Path) -> ShardManifest | None:
    with suppress(NotFoundError):
        return ShardManifest.from_directory(directory)
    return None


def _reject_unsharded_library(directory: Path) -> None:
    if (directory / DATABASE_FILE_NAME).exists():
        raise ConflictError(
            f"the library {directory.name!r} exists and is not sharded. "
            "Load the shards under another name, or drop it first"
        )
