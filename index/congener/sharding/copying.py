"""Copying a sharded library, and indexing its shards."""

from collections.abc import Sequence
from pathlib import Path

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.loading.reindexing import reindex_library
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.filesystem import sync_path
from congener.sharding.executors import DaskExecutor, Executor
from congener.sharding.manifest import ShardManifest
from congener.storage.backup import copy_library_database
from congener.storage.database import DATABASE_FILE_NAME
from congener.storage.shard_generations import create_generation


def copy_shards(
    source: Path,
    target: Path,
    config: FingerprintConfig,
    executor: Executor,
    progress: ProgressCallback,
) -> None:
    """Copy the sharded library `source` into the empty directory `target`, with `config`."""
    old = ShardManifest.from_directory(source)
    new = old.model_copy(update={"generation": create_generation(target).name, **vars(config)})
    for old_shard, new_shard in zip(
        old.get_shard_directories(source), new.get_shard_directories(target), strict=True
    ):
        progress("copying", 0.0)
        new_shard.mkdir()
        copy_library_database(old_shard, new_shard / DATABASE_FILE_NAME)
    index_generation(target, new, executor, progress)


def index_generation(
    directory: Path, manifest: ShardManifest, executor: Executor, progress: ProgressCallback
) -> None:
    """Index the shard databases of `manifest` in `directory`, and then write the manifest."""
    shards, config = manifest.get_shard_directories(directory), manifest.fingerprint_config
    if isinstance(executor, DaskExecutor):  # a callback cannot be sent to another machine
        executor.run_tasks(reindex_library, shards, config, ignore_progress, progress=progress)
    else:
        executor.run_tasks(_reindex_shard, shards, shards, config, progress)
    sync_path(directory / manifest.generation)
    manifest.write_manifest(directory)


def _reindex_shard(
    shard: Path, shards: Sequence[Path], config: FingerprintConfig, progress: ProgressCallback
) -> None:
    def report_progress(stage: str, fraction: float | None) -> None:
        progress(stage, (shards.index(shard) + (fraction or 0)) / len(shards))

    reindex_library(shard, config, report_progress)
