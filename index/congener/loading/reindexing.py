"""Indexing the copy of a database, with any fingerprint configuration."""

import sqlite3
from contextlib import closing
from itertools import islice
from pathlib import Path

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.loading.fingerprinting import fingerprint_stored_rows
from congener.progress import ProgressCallback
from congener.runtime.filesystem import sync_path
from congener.storage.compounds import count_compounds, read_structures
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import SEGMENTS_DIRECTORY_NAME, open_database
from congener.storage.pending_load import discard_pending_load
from congener.storage.queries import MAX_ROW
from congener.storage.schema import write_settings
from congener.storage.segment_metadata import (
    SegmentMetadata,
    delete_segments,
    read_last_deletion,
    upsert_segment,
)
from congener.storage.segment_writer import SegmentWriter
from congener.storage.segments import SegmentFiles

_BATCH_SIZE = 200_000  # rows; each batch starts a process pool


def reindex_library(directory: Path, config: FingerprintConfig, progress: ProgressCallback) -> None:
    """Give the database in `directory`, which no other process uses, `config` and new segments."""
    with (
        translate_storage_errors(),
        closing(open_database(directory)) as database,
        closing(database.create_connection()) as connection,
    ):
        discard_pending_load(database)
        files = SegmentFiles(directory / SEGMENTS_DIRECTORY_NAME, config.compute_signature)
        segments = _write_segments(connection, files, config, progress)
        with connection:
            connection.execute("BEGIN IMMEDIATE")  # a shard's read-only setting does not apply yet
            write_settings(connection, vars(config))
            delete_segments(connection, 0, MAX_ROW, read_last_deletion(connection))
            for segment in segments:
                upsert_segment(connection, segment)
        if not database.is_read_only:
            connection.execute("PRAGMA journal_mode = WAL")
        sync_path(database.path)
        sync_path(directory)


def _write_segments(
    connection: sqlite3.Connection,
    files: SegmentFiles,
    config: FingerprintConfig,
    progress: ProgressCallback,
) -> list[SegmentMetadata]:
    writer, total_count, read_count = SegmentWriter(files), count_compounds(connection), 0

    def count_row(row: tuple[int, str]) -> tuple[int, str]:
        nonlocal read_count
        read_count += 1
        return row

    def report_progress(*_: object) -> None:
        progress("fingerprinting", read_count / total_count)

    rows = map(count_row, read_structures(connection, 0, MAX_ROW))
    for _ in range(0, total_count, _BATCH_SIZE):
        batch = fingerprint_stored_rows(config, report_progress, islice(rows, _BATCH_SIZE))
        writer.add_rows(*batch)
        report_progress()
    return writer.finish_segments()
