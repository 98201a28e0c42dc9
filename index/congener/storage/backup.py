"""Backup and restore. A backup contains only the database; the segments are rebuilt from it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from congener.errors import ConflictError, InvalidInputError, StorageError
from congener.runtime.filesystem import write_atomically
from congener.storage.database import DATABASE_FILE_NAME, Database, connect_to_database
from congener.storage.errors import translate_storage_errors
from congener.storage.integrity import find_database_errors
from congener.storage.library_directory import (
    SHARD_MANIFEST_FILE_NAME,
    create_library_atomically,
    open_database,
)
from congener.storage.queries import translate_schema_errors
from congener.storage.schema import check_format
from congener.storage.segment_metadata import generate_file_name, list_segments, upsert_segment


def write_backup(database: Database, target: Path) -> None:
    """Copy one committed state to `target`, without blocking readers or writers."""
    validate_backup_target(target)
    with translate_storage_errors(), write_atomically(target) as temporary_path:
        _write_verified_copy(database, temporary_path)


def validate_backup_target(target: Path) -> None:
    """Raise unless `target` is a new file in an existing directory, or an earlier backup."""
    if target.exists() and (target.name == DATABASE_FILE_NAME or not _is_backup(target)):
        raise ConflictError(f"{target} exists and is not a backup; choose another name")
    if not target.parent.is_dir():
        raise InvalidInputError(f"there is no directory {target.parent}")


def copy_library_database(directory: Path, target: Path) -> None:
    """Copy one committed state of the library or shard in `directory` to the new file `target`."""
    with translate_storage_errors(), closing(open_database(directory)) as database:
        _write_verified_copy(database, target)


def is_sharded_backup(path: Path) -> bool:
    """Return whether `path` is the archive that the backup of a sharded library is."""
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return SHARD_MANIFEST_FILE_NAME in archive.namelist()
    return False


def restore_backup(backup: Path, directory: Path, replace: bool) -> None:
    """Verify `backup`, and install it as the database of the library in `directory`."""
    if not backup.is_file():
        raise InvalidInputError(f"there is no file {backup}")
    if is_sharded_backup(backup):
        raise InvalidInputError(f"{backup} is a sharded library: restore it with congener.Catalog")
    with translate_storage_errors():
        _check_backup_format(backup)
        with create_library_atomically(directory, replace) as temporary_path:
            # Verified as a copy, because verification migrates an older format.
            try:
                with closing(connect_to_database(backup)) as source:
                    _copy_database(source, temporary_path)
                errors = find_backup_errors(temporary_path)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_CORRUPT:
                    raise
                errors = [str(error)]
            if errors:
                raise InvalidInputError(f"{backup} is not a valid backup: {errors[0]}")
            _prepare_restored_database(temporary_path)


def find_backup_errors(path: Path) -> list[str]:
    """Verify the copied database `path`, after migrating it if its format is older."""
    with closing(connect_to_database(path)) as connection:
        return find_database_errors(connection)


def _prepare_restored_database(path: Path) -> None:
    with closing(connect_to_database(path)) as connection:
        # An existing file with the old name may have been rebuilt without rows deleted later.
        for segment in list_segments(connection):
            if segment.file_name:
                upsert_segment(connection, segment._replace(file_name=generate_file_name(segment)))
        connection.execute("PRAGMA journal_mode = WAL")


def _check_backup_format(backup: Path) -> None:
    try:
        with closing(connect_to_database(backup)) as connection:
            check_format(connection, str(backup))
    except sqlite3.DatabaseError as error:
        raise InvalidInputError(f"{backup} is not a valid backup: {error}") from None


def _write_verified_copy(database: Database, target: Path) -> None:
    with closing(database.create_connection()) as source:
        _copy_database(source, target)
    if errors := find_backup_errors(target):
        raise StorageError(
            f"the library's database is corrupt ({errors[0]}), so it cannot be copied and "
            "no backup was written"
        )


def _copy_database(source: sqlite3.Connection, temporary_path: Path) -> None:
    temporary_path.touch(mode=0o600)
    with translate_schema_errors():
        source.execute("VACUUM INTO ?", (str(temporary_path),))
    with closing(connect_to_database(temporary_path)) as connection:
        # VACUUM copies index entries as they are, even if they are corrupt.
        connection.execute("REINDEX")


def _is_backup(path: Path) -> bool:
    try:
        with closing(connect_to_database(path)) as connection:
            check_format(connection, str(path))
    except (sqlite3.DatabaseError, StorageError):
        return is_sharded_backup(path)
    return True
