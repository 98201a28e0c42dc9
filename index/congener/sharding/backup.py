"""The backup of a sharded library: an uncompressed ZIP archive of its manifest and databases."""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from congener.errors import InvalidInputError, StorageError
from congener.progress import ProgressCallback
from congener.runtime.filesystem import sync_path, write_atomically
from congener.sharding.copying import index_generation
from congener.sharding.executors import Executor
from congener.sharding.manifest import ShardManifest
from congener.storage.backup import (
    copy_library_database,
    find_backup_errors,
    validate_backup_target,
)
from congener.storage.database import DATABASE_FILE_NAME
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import (
    LOAD_LOCK,
    SHARD_MANIFEST_FILE_NAME,
    acquire_creation_lock,
    acquire_library_lock,
    create_name_conflict_error,
    has_database,
    is_sharded,
)
from congener.storage.library_rename import move_library_directory
from congener.storage.shard_generations import create_generation, remove_generations
from congener.storage.staging import create_staging_directory


def write_sharded_backup(directory: Path, target: Path) -> None:
    """Copy the current generation of the library in `directory` to the file `target`."""
    validate_backup_target(target)
    manifest = ShardManifest.from_directory(directory)
    with (
        translate_storage_errors(),
        write_atomically(target) as temporary_path,
        TemporaryDirectory(dir=target.parent) as temporary_directory,
    ):
        temporary_path.touch(mode=0o600)
        copy_path = Path(temporary_directory, DATABASE_FILE_NAME)
        with ZipFile(temporary_path, "w") as archive:
            archive.writestr(SHARD_MANIFEST_FILE_NAME, manifest.model_dump_json(indent=2))
            for shard in manifest.get_shard_directories(directory):
                copy_library_database(shard, copy_path)
                archive.write(copy_path, _get_member_name(shard))
                copy_path.unlink()


def restore_sharded_backup(
    backup: Path, directory: Path, replace: bool, executor: Executor, progress: ProgressCallback
) -> None:
    """Verify `backup`, index its shards, and commit them as the library in `directory`."""
    if has_database(directory) or (is_sharded(directory) and not replace):
        raise create_name_conflict_error(directory.name)
    with create_staging_directory(directory.parent) as staging:
        try:
            manifest = _extract_backup(backup, staging)
        except (BadZipFile, EOFError, KeyError) as error:
            raise InvalidInputError(f"{backup} is not a valid backup: {error}") from None
        index_generation(staging, manifest, executor, progress)
        if replace and is_sharded(directory):
            _replace_generation(directory, staging, manifest, progress)
        else:
            move_library_directory(staging, directory)


def _get_member_name(shard: Path) -> str:
    return f"{shard.name}/{DATABASE_FILE_NAME}"


def _extract_backup(backup: Path, directory: Path) -> ShardManifest:
    """Extract the verified databases into a new generation in `directory`."""
    with ZipFile(backup) as archive:
        manifest = ShardManifest.from_json(archive.read(SHARD_MANIFEST_FILE_NAME), backup.name)
        # A new name, since a running process may have the backed-up generation open.
        manifest.generation = create_generation(directory).name
        for shard in manifest.get_shard_directories(directory):
            shard.mkdir()
            path = shard / DATABASE_FILE_NAME
            with archive.open(_get_member_name(shard)) as member, path.open("wb") as file:
                shutil.copyfileobj(member, file)
            if errors := find_backup_errors(path):
                raise InvalidInputError(f"{backup} is not a valid backup: {errors[0]}")
    return manifest


def _replace_generation(
    directory: Path, staging: Path, manifest: ShardManifest, progress: ProgressCallback
) -> None:
    with (
        acquire_library_lock(directory, LOAD_LOCK, lambda: progress("waiting for a load", None)),
        acquire_creation_lock(directory),
    ):
        if not is_sharded(directory):  # dropped and created again during the restore
            raise create_name_conflict_error(directory.name)
        retained_names = {manifest.generation}
        with suppress(StorageError):  # a restore is the repair for a corrupt manifest
            # The published shards stay until the next reload, for searches in progress.
            retained_names.add(ShardManifest.read_without_migration(directory).generation)
        (staging / manifest.generation).rename(directory / manifest.generation)
        sync_path(directory)
        manifest.write_manifest(directory)
        remove_generations(directory, retained_names)
