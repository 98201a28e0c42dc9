"""Building one shard from its spool file."""

import secrets
import shutil
from collections.abc import Sequence, Set
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import NotFoundError
from congener.formats.records import Source
from congener.formats.spool import append_to_spool, read_spool
from congener.limits import Limits
from congener.loading.fingerprinting import fingerprint_stored_rows
from congener.loading.writer import LibraryWriter, escape_surrogates
from congener.models.loading import LoadOptions
from congener.models.records import DetectedSchema, Record
from congener.progress import ignore_progress
from congener.runtime.filesystem import sync_path
from congener.sharding.generation_reader import GenerationReader
from congener.sharding.retention import PreviousGeneration
from congener.storage.database import create_database, make_database_read_only
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import create_library_atomically, open_database
from congener.storage.library_info import describe_library
from congener.storage.merge import SegmentMerger
from congener.storage.numeric_fields import Separators
from congener.storage.store import Store

REJECTS_FILE_NAME = "rejects.jsonl"


class BuildPlan(NamedTuple):
    """The inputs that all shards of one load share."""

    fingerprint_config: FingerprintConfig
    limits: Limits
    shard_count: int
    separators: Sequence[tuple[range, Separators]]  # of each source, with its input positions
    has_explicit_separator: bool
    previous_shards: Sequence[Path]  # the generation that a sync replaces; otherwise empty
    possible_ids: Set[str] | None  # that unread input may contain; None for any id


class BuiltShard(NamedTuple):
    """The result of `build_shard`."""

    compound_count: int
    retained_count: int  # compounds copied from the previous generation
    unread_count: int  # the retained compounds whose id no rejected row has
    field_names: list[str]


def get_spool_path(shard_directory: Path) -> Path:
    """Return the path of the spool file that holds the input records of a shard."""
    return shard_directory.with_suffix(".jsonl")


def build_shard(directory: Path, plan: BuildPlan) -> BuiltShard:
    """Build the shard `directory` from its spool file. The task is idempotent."""
    if not get_spool_path(directory).exists():
        raise NotFoundError(
            "a worker cannot see the data directory: mount it at the same path on all machines"
        )
    temporary_directory = directory.with_name(f"{directory.name}.{secrets.token_hex(4)}.draft")
    with translate_storage_errors():
        with closing(GenerationReader(plan.previous_shards)) as reader:
            previous = PreviousGeneration(reader, int(directory.name), plan.shard_count)
            _load_spool(temporary_directory, get_spool_path(directory), plan, previous)
        if not directory.exists():  # a worker that the scheduler considers dead may finish first
            temporary_directory.rename(directory)
        shutil.rmtree(temporary_directory, ignore_errors=True)
        sync_path(directory.parent)
    with closing(open_database(directory)) as database:
        info = describe_library(database)
    return BuiltShard(info.compounds, previous.retained_count, previous.unread_count, info.fields)


def _load_spool(
    directory: Path, spool_path: Path, plan: BuildPlan, previous: PreviousGeneration
) -> None:
    """Create a read-only library in `directory`, with a spool file of the rejected records."""
    config = plan.fingerprint_config
    settings = {"fingerprint": config.fingerprint, "standardize": config.standardize}
    with create_library_atomically(directory) as database_path:
        create_database(database_path, settings)
    rejects_path = directory / REJECTS_FILE_NAME
    rejects_path.touch()
    rejected_ids = set()

    def spool_reject(record: Record, reason: str) -> None:
        append_to_spool(rejects_path, [replace(record, error=reason)])
        rejected_ids.add(escape_surrogates(record.id))

    fingerprint_rows = partial(fingerprint_stored_rows, config, ignore_progress)
    source = Source(DetectedSchema(spool_path.name, "spool", "", None, []), read_spool(spool_path))
    store = Store(open_database(directory), config.compute_signature, fingerprint_rows)
    with closing(store):
        writer = LibraryWriter(store, config, plan.limits, LoadOptions(), on_reject=spool_reject)
        should_inherit = plan.previous_shards and not plan.has_explicit_separator
        find_inherited = previous.find_inherited_separators if should_inherit else None
        writer.load_shard(source, plan.separators, find_inherited)
        if plan.previous_shards:
            previous.copy_retained_rows(store, config, rejected_ids, plan.possible_ids)
            SegmentMerger(store).merge_segments()
    make_database_read_only(store.database.path)
