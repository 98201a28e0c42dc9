"""The libraries of a data directory, by name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import (
    ConflictError,
    CongenerError,
    InvalidInputError,
    StorageError,
    reject_url,
)
from congener.formats.records import Loadable
from congener.library.base import BaseLibrary
from congener.library.group import LibraryGroup, create_known_compounds
from congener.library.local import Library, PathLike
from congener.limits import DEFAULT_LIMITS, Limits
from congener.loading.guards import ConfirmCallback
from congener.loading.known_compounds import SkipCallback
from congener.loading.preview import preview_source
from congener.loading.reindexing import reindex_library
from congener.loading.sources import find_export_settings, open_load_source
from congener.loading.writer import RejectCallback
from congener.models.loading import LoadOptions, LoadReport, Preview
from congener.models.validation import validate_model
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.thread_locks import create_thread_lock
from congener.runtime.thread_pool import get_core_count
from congener.search.searcher import describe_config
from congener.sharding.backup import restore_sharded_backup
from congener.sharding.copying import copy_shards
from congener.sharding.executors import DaskExecutor, Executor
from congener.sharding.library import ShardedLibrary, create_read_only_error
from congener.sharding.manifest import ShardManifest
from congener.sharding.removal import drop_library
from congener.sharding.writer import ShardedWriter
from congener.storage.backup import copy_library_database, is_sharded_backup
from congener.storage.data_directory import DataDirectory
from congener.storage.database import DATABASE_FILE_NAME
from congener.storage.library_directory import (
    create_name_conflict_error,
    guard_first_load,
    is_library_directory,
    is_sharded,
)
from congener.storage.library_rename import move_library_directory
from congener.storage.library_scope import is_in_scope
from congener.storage.staging import create_staging_directory

AnyLibrary = TypeVar("AnyLibrary", bound=Library | ShardedLibrary)


class Catalog:
    """The libraries in a directory, each opened once and kept open. It is thread-safe.

    With the address of a Dask `scheduler`, shards are built and searched on its workers.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        limits: Limits = DEFAULT_LIMITS,
        threads: int | None = None,
        progress: ProgressCallback = ignore_progress,
        scheduler: str | None = None,
    ) -> None:
        reject_url(path)
        self._data_directory = DataDirectory(path)
        self.path = self._data_directory.path
        self.limits = limits
        self._settings: dict[str, Any] = {
            "limits": limits,
            "threads": threads,
            "progress": progress,
        }
        self._libraries: dict[str, Library | ShardedLibrary] = {}
        self._open_lock = create_thread_lock()
        self._executor = DaskExecutor(scheduler) if scheduler else Executor()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close every library."""
        for library in list(self._libraries.values()):
            library.close()
        self._executor.close()

    def list_names(self) -> list[str]:
        """Return the libraries' names, sorted."""
        names = self._data_directory.list_names()
        self._close_dropped_libraries()
        return names

    def open(self, name: str) -> Library | ShardedLibrary:
        """Return the library `name`."""
        if (library := self.get_open_library(name)) and library.exists():
            return library
        with self._open_lock:
            self._close_dropped_libraries()
            directory = self._data_directory.find_library(name)
            if not (library := self._libraries.get(name)):
                if is_sharded(directory):
                    threads = self._settings["threads"] or get_core_count()
                    library = ShardedLibrary(
                        directory, self.limits, threads, self._executor, self._settings["progress"]
                    )
                else:
                    library = Library.open(directory, **self._settings)
                self._register_library(library)
            return library

    def get_open_library(self, name: str) -> Library | ShardedLibrary | None:
        """Return the library `name` if it was opened before, without checking that it exists."""
        library = self._libraries.get(name)
        return library if library and is_in_scope(library.path) else None

    def open_libraries(self, names: str) -> BaseLibrary:
        """Return one library, or several with commas between their names, to search."""
        if "," not in names:
            return self.open(names)
        return LibraryGroup([self.open(name.strip()) for name in names.split(",")])

    def create(
        self, name: str, fingerprint: str | None = None, standardize: str | None = None
    ) -> Library:
        """Create an empty library, which must not exist."""
        config = _override_config(FingerprintConfig(), fingerprint, standardize)
        path = self._data_directory.get_library_path(name)
        return self._register_library(Library.create(path, **vars(config), **self._settings))

    def load(
        self,
        name: str,
        *sources: Loadable,
        fingerprint: str | None = None,
        standardize: str | None = None,
        shards: int | None = None,
        progress: ProgressCallback = ignore_progress,
        on_reject: RejectCallback | None = None,
        confirm: ConfirmCallback | None = None,
        skip_known: str | Sequence[str] | None = None,
        on_skip: SkipCallback | None = None,
        **options: Any,
    ) -> LoadReport:
        """Load `sources` into the library `name` as `Library.load` does, creating it if absent.

        With `shards`, or into a sharded library, the sources become the library's whole contents.
        `skip_known` has names of libraries, which may include `name`.
        """
        known_names = skip_known.split(",") if isinstance(skip_known, str) else skip_known or []
        load_options = validate_model(LoadOptions, options | {"skip_known": known_names})
        if not sources:
            raise InvalidInputError("name something to load")
        if load_options.mode == "update":
            self._data_directory.find_library(name)  # an update never creates a library
        directory = self._data_directory.get_library_path(name)
        if not is_library_directory(directory):
            export_settings = find_export_settings(sources)
            fingerprint = fingerprint or export_settings.get("fingerprint")
            standardize = standardize or export_settings.get("standardize")
        config = self.resolve_fingerprint_config(name, fingerprint, standardize)
        known_libraries = [
            self.open(known_name)
            for known_name in map(str.strip, load_options.skip_known)
            if known_name != name or is_library_directory(directory)
        ]
        options |= {"skip_known": known_libraries, "on_skip": on_skip}
        callbacks: dict[str, Any] = {
            "progress": progress,
            "on_reject": on_reject,
            "confirm": confirm,
        }
        if load_options.dry_run and not is_library_directory(directory):
            with (
                TemporaryDirectory() as scratch,
                Library.create(scratch, **vars(config), **self._settings) as library,
            ):
                return library.load(*sources, **callbacks, **options)
        if shards is None and is_sharded(directory):
            if load_options.mode != "sync" and not load_options.dry_run:
                raise create_read_only_error(name)
            shards = ShardManifest.from_directory(directory).shards
        if shards is None:
            with self._open_or_create(name, fingerprint, standardize) as target:
                return target.load(*sources, **callbacks, **options)
        openers = [
            partial(open_load_source, source, None, config, load_options, self.limits)
            for source in sources
        ]
        known = create_known_compounds(known_libraries, on_skip)
        writer = ShardedWriter(
            directory, config, self.limits, load_options, self._executor, known=known, **callbacks
        )
        return writer.load_sources(openers, shards)

    def load_sharded(
        self, name: str, *sources: Loadable, shards: int, **options: Any
    ) -> LoadReport:
        """Make `sources` the whole of a read-only library of `shards` shards. See `load`."""
        return self.load(name, *sources, shards=shards, **options)

    def resolve_fingerprint_config(
        self, name: str, fingerprint: str | None = None, standardize: str | None = None
    ) -> FingerprintConfig:
        """Return the configuration for a load into `name`, or raise if it would change."""
        if not is_library_directory(self._data_directory.get_library_path(name)):
            return _override_config(FingerprintConfig(), fingerprint, standardize)
        config = self.open(name).fingerprint_config
        if config != _override_config(config, fingerprint, standardize):
            raise ConflictError(
                f"the library {describe_config(name, config)}, which cannot change. Omit those "
                "options, or load into a new library"
            )
        return config

    def preview_source(
        self,
        source: Loadable,
        fingerprint_config: FingerprintConfig,
        name: str | None = None,
        **options: Any,
    ) -> Preview:
        """Return how `Library.load` would read the first rows of `source`, and store nothing."""
        load_options = validate_model(LoadOptions, options)
        with open_load_source(
            source, name, fingerprint_config, load_options, self.limits
        ) as opened:
            return preview_source(opened, fingerprint_config, self.limits)

    def copy(
        self,
        old: str,
        new: str,
        *,
        fingerprint: str | None = None,
        standardize: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Library | ShardedLibrary:
        """Create the library `new` from the compounds of `old`, as they were loaded.

        The copy has the same ids, fields, order and number of shards. `fingerprint` and
        `standardize` default to those of `old`. The name `new` appears only once it is complete.
        """
        config = self.validate_copy(old, new, fingerprint=fingerprint, standardize=standardize)
        source = self._data_directory.find_library(old)
        with create_staging_directory(self.path) as staging:
            if is_sharded(source):
                copy_shards(source, staging, config, self._executor, progress)
            else:
                progress("copying", 0.0)
                copy_library_database(source, staging / DATABASE_FILE_NAME)
                reindex_library(staging, config, progress)
            progress("publishing", 1.0)
            move_library_directory(staging, self._data_directory.get_library_path(new))
        return self.open(new)

    def validate_copy(
        self, old: str, new: str, *, fingerprint: str | None = None, standardize: str | None = None
    ) -> FingerprintConfig:
        """Return the configuration that `copy` would give `new`, or raise as it would."""
        old_config = self.open(old).fingerprint_config
        if is_library_directory(self._data_directory.get_library_path(new)):
            raise create_name_conflict_error(new)
        config = _override_config(old_config, fingerprint, standardize)
        if config.has_structures != old_config.has_structures:
            contents = "structures" if old_config.has_structures else "feature counts"
            raise InvalidInputError(
                f"the library {old!r} holds {contents}, so its copy cannot have the fingerprint "
                f"{config.fingerprint}"
            )
        return config

    def rename(
        self, old: str, new: str, *, progress: ProgressCallback = ignore_progress
    ) -> Library | ShardedLibrary:
        """Rename the library `old` atomically, after any running load, and return it."""
        self._data_directory.rename_library(old, new, progress)
        self._close_dropped_libraries()
        return self.open(new)

    def backup_all(self, directory: PathLike) -> list[Path]:
        """Write `NAME.backup` for every library to `directory`, and return the files.

        A library that fails does not stop the others: `StorageError` names it at the end.
        """
        output_directory, paths, errors = Path(directory), [], []
        try:
            output_directory.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidInputError(
                f"cannot create the directory {output_directory}: {error.strerror}"
            ) from None
        for name in self.list_names():
            path = output_directory / f"{name}.backup"
            try:
                self.open(name).backup(path)
            except CongenerError as error:
                errors.append(f"{name}: {error}")
            else:
                paths.append(path)
        if errors:
            raise StorageError(
                f"only {len(paths)} of {len(paths) + len(errors)} libraries were backed up. "
                + ". ".join(errors)
            )
        return paths

    def restore(
        self, name: str, backup: PathLike, *, replace: bool = False
    ) -> Library | ShardedLibrary:
        """Create the library `name` from `backup`. Only `replace` overwrites an existing one."""
        directory = self._data_directory.get_library_path(name)
        if is_sharded_backup(Path(backup)):
            progress = self._settings["progress"]
            restore_sharded_backup(Path(backup), directory, replace, self._executor, progress)
            return self.open(name)
        library = Library.restore(directory, backup, replace=replace, **self._settings)
        return self._register_library(library)

    def drop(self, name: str) -> None:
        """Delete the library `name` permanently, even if it is too corrupt to open."""
        drop_library(self._data_directory, name)
        self._close_dropped_libraries()

    @contextmanager
    def _open_or_create(
        self, name: str, fingerprint: str | None, standardize: str | None
    ) -> Iterator[Library | ShardedLibrary]:
        """Yield the library `name`. One that is created here is removed if the block fails."""
        try:
            created = self.create(name, fingerprint, standardize)
        except ConflictError:
            created = None
        if created is None:
            self.resolve_fingerprint_config(name, fingerprint, standardize)
            yield self.open(name)
            return
        try:
            with guard_first_load(created.path):
                yield created
        finally:
            self._close_dropped_libraries()

    def _register_library(self, library: AnyLibrary) -> AnyLibrary:
        library.open_sibling = self.open
        if (previous := self._libraries.get(library.name)) is not None:
            previous.close()
        self._libraries[library.name] = library
        return library

    def _close_dropped_libraries(self) -> None:
        """Close the libraries that any process has dropped, to free their disk space."""
        for name, library in list(self._libraries.items()):
            if not library.exists():
                self._libraries.pop(name, None)
                library.close()


def _override_config(
    config: FingerprintConfig, fingerprint: str | None, standardize: Any
) -> FingerprintConfig:
    return FingerprintConfig(fingerprint or config.fingerprint, standardize or config.standardize)
