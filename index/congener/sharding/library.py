"""A sharded library: it is queried like any other, and changes only by a reload."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import ConflictError, CongenerError
from congener.library.base import BaseLibrary
from congener.limits import Limits
from congener.models.compounds import Compound
from congener.models.libraries import CheckReport, LibraryInfo
from congener.progress import ProgressCallback
from congener.search.searcher import Searcher
from congener.sharding.backup import write_sharded_backup
from congener.sharding.executors import Executor
from congener.sharding.generation_reader import GenerationReader
from congener.sharding.manifest import ShardManifest
from congener.sharding.searcher import ShardDispatcher
from congener.sharding.tasks import close_shards, open_shard, repair_shard, warm_up_shard
from congener.storage.export import merge_stored_rows, read_export_compounds
from congener.storage.library_directory import compute_disk_bytes, is_sharded
from congener.storage.schema import FORMAT_VERSION

if TYPE_CHECKING:
    from congener.formats.writers import ExportFormat


class ShardedLibrary(BaseLibrary):
    """The current generation of shards. Open one through a `Catalog`."""

    def __init__(
        self,
        path: Path,
        limits: Limits,
        threads: int,
        executor: Executor,
        progress: ProgressCallback,
    ) -> None:
        self.path, self.name = path, path.name
        self.limits, self.threads = limits, threads
        self._executor, self._progress = executor, progress
        self._read_manifest()

    def __len__(self) -> int:
        return self._read_manifest().compounds

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Compound]:
        with closing(GenerationReader(self._list_shards())) as reader:
            yield from (
                row.decode_compound() for row in merge_stored_rows(reader.list_connections())
            )

    @property
    def fingerprint_config(self) -> FingerprintConfig:
        """The fingerprint type and the standardization."""
        return self._read_manifest().fingerprint_config

    def get_field_names(self) -> list[str]:
        """Return the names of the compounds' fields, in order of first use."""
        return self._read_manifest().fields

    def open_searcher(self) -> Searcher:
        """Return a searcher over the current generation, for use in a `with` block."""
        reader = ShardDispatcher(
            self.path,
            self._read_manifest(),
            self._executor,
            self.limits,
            self.threads,
            self._progress,
        )
        return Searcher({0: reader}, self.limits, self.threads)

    def info(self) -> LibraryInfo:
        """Return the library's size, settings and field names."""
        manifest = self._read_manifest()
        shards = manifest.get_shard_directories(self.path)
        shard_infos = [open_shard(directory).info() for directory in shards]
        unreadable_counts = [info.unreadable_compounds for info in shard_infos]
        return LibraryInfo(
            format=FORMAT_VERSION,
            name=self.name,
            unreadable_compounds=(
                None if None in unreadable_counts else sum(filter(None, unreadable_counts))
            ),
            segments=sum(info.segments for info in shard_infos),
            disk_bytes=sum(map(compute_disk_bytes, shards)),
            **manifest.model_dump(exclude={"generation", "format", "checksum"}),
        )

    def get(self, id: str) -> list[Compound]:
        """Return the compounds with `id`: none, one or several."""
        with self.open_searcher() as searcher:
            return searcher.read_compounds(id)

    def export(self, format: "ExportFormat | None" = None) -> Iterator[str | bytes]:
        """Yield the text of a file that loads back to the same ids, structures and fields."""
        from congener.formats.writers import export_compounds  # a search does not need the writers

        manifest = self._read_manifest()
        has_structures = manifest.fingerprint_config.has_structures
        with closing(GenerationReader(manifest.get_shard_directories(self.path))) as reader:
            stored = read_export_compounds(reader.list_connections())
            yield from export_compounds(
                stored, manifest.fields, format, has_structures, self.limits
            )

    def check(self) -> CheckReport:
        """Verify every shard, and rebuild any segment that is invalid."""
        report = CheckReport([], [])
        for directory in self._list_shards():
            try:
                faults, repairs = open_shard(directory).check()
            except CongenerError as error:
                faults, repairs = [str(error)], []
            report.faults.extend(f"shard {directory.name}: {fault}" for fault in faults)
            report.repairs.extend(f"shard {directory.name}: {repair}" for repair in repairs)
        return report

    def warm_up(self) -> None:
        """Open every shard where it will be searched."""
        self._executor.run_tasks(warm_up_shard, self._list_shards())

    def repair_segments(self) -> None:
        """Verify every shard's index where it is searched, and rebuild corrupt segments."""
        self._executor.run_tasks(repair_shard, self._list_shards())

    def exists(self) -> bool:
        """Return whether the library has not been dropped."""
        return is_sharded(self.path)

    def close(self) -> None:
        """Close the shards that this process has open. Any later use opens them again."""
        close_shards(self.path)

    def load(self, *_: Any, **__: Any) -> NoReturn:
        """Raise `ConflictError`, because the library is read-only."""
        raise create_read_only_error(self.name)

    add = delete = update = load

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy the library to one file, while it is in use."""
        write_sharded_backup(self.path, Path(path))

    def _read_manifest(self) -> ShardManifest:
        return ShardManifest.from_directory(self.path)

    def _list_shards(self) -> list[Path]:
        return self._read_manifest().get_shard_directories(self.path)


def create_read_only_error(name: str) -> ConflictError:
    """Return the error for a change to a sharded library."""
    return ConflictError(
        f"the library {name!r} is sharded, and so read-only. To change it, reload all of it "
        "with `mode=sync`"
    )
