"""A library in a local directory."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import CongenerError, InvalidInputError, NotFoundError, reject_url
from congener.formats.records import Loadable
from congener.library.base import BaseLibrary
from congener.library.database_export import export_database, read_fingerprint_config
from congener.library.group import create_known_compounds
from congener.limits import DEFAULT_LIMITS, Limits
from congener.loading.fingerprinting import fingerprint_stored_rows
from congener.loading.guards import ConfirmCallback
from congener.loading.known_compounds import SkipCallback
from congener.loading.sources import open_load_source
from congener.loading.updater import UNKNOWN_ID_REASON, FieldUpdater
from congener.loading.writer import LibraryWriter, RejectCallback
from congener.models.compounds import Compound
from congener.models.libraries import CheckReport, LibraryInfo
from congener.models.loading import LoadOptions, LoadReport
from congener.models.records import EditMode
from congener.models.validation import validate_model
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.cgroups import read_memory_limit
from congener.runtime.thread_locks import create_thread_lock
from congener.runtime.thread_pool import get_core_count
from congener.search.searcher import LibraryReader, Searcher
from congener.storage import compounds
from congener.storage.backup import restore_backup, write_backup
from congener.storage.database import create_database
from congener.storage.deferred_reads import complete_deferred_reads
from congener.storage.errors import create_storage_error
from congener.storage.field_names import read_field_names
from congener.storage.integrity import MAX_LISTED_IDS, find_database_errors
from congener.storage.library_directory import (
    create_library_atomically,
    guard_first_load,
    has_database,
    open_database,
    remove_library,
)
from congener.storage.library_info import describe_library
from congener.storage.library_scope import require_in_scope
from congener.storage.merge import SegmentMerger
from congener.storage.store import Store

if TYPE_CHECKING:
    from congener.formats.writers import ExportFormat

PathLike = str | os.PathLike[str]

_MAX_FAST_TOKEN_COUNT = 200_000_000
_WARM_UP_SALT = "CC(=O)[O-].[Na+]"  # the first salt imports the standardization


class _OpenState(NamedTuple):
    store: Store
    fingerprint_config: FingerprintConfig
    merger: SegmentMerger


class Library(BaseLibrary):
    """An open library. It is thread-safe, and other processes may have it open too."""

    def __init__(
        self,
        path: PathLike,
        *,
        limits: Limits = DEFAULT_LIMITS,
        threads: int | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        reject_url(path)
        _check_settings(limits=limits, threads=threads, progress=progress)
        self.path = Path(os.path.abspath(path))  # noqa: PTH100  a symlink keeps its own name
        self.name = self.path.name
        self.limits = limits
        self.threads = threads or get_core_count()
        self._progress = progress
        self._reopen_lock = create_thread_lock()
        self._state = self._open_state()

    @classmethod
    def open(cls, path: PathLike, **settings: Any) -> Self:
        """Open a library.

        The settings are `limits`; `threads`, the maximum number of cores for one search or batch;
        and `progress`, a callback for index rebuilds and for columns that a filter computes.
        """
        return cls(path, **settings)

    @classmethod
    def create(
        cls,
        path: PathLike,
        fingerprint: str = "morgan2",
        standardize: Literal["parent", "none"] = "parent",
        **settings: Any,
    ) -> Self:
        """Create an empty library. `fingerprint` and `standardize` cannot be changed later."""
        reject_url(path)
        FingerprintConfig(fingerprint, standardize)
        _check_settings(**settings)
        with create_library_atomically(Path(path)) as database:
            create_database(database, {"fingerprint": fingerprint, "standardize": standardize})
        with guard_first_load(Path(path)):  # removes the library if opening it fails
            return cls(path, **settings)

    @classmethod
    def restore(
        cls, path: PathLike, backup: PathLike, *, replace: bool = False, **settings: Any
    ) -> Self:
        """Create a library from `backup`. An existing one is overwritten only with `replace`."""
        _check_settings(**settings)
        restore_backup(Path(backup), Path(path), replace)
        library = cls(path, **settings)
        store, _, merger = library._get_state()
        store.repair_segments(expected=True)
        merger.merge_segments()
        return library

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self._get_state().store.database.begin_read_transaction() as connection:
            return compounds.count_compounds(connection)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Compound]:
        with self._get_state().store.database.begin_read_transaction() as connection:
            yield from compounds.read_compounds(connection)

    def __repr__(self) -> str:
        return f"Library({str(self.path)!r})"

    def exists(self) -> bool:
        """Return whether the library has not been dropped."""
        return self._state.store.database.is_current() or has_database(self.path)

    def close(self) -> None:
        """Wait for any merge, and close the files. Any later use opens them again."""
        complete_deferred_reads()
        self._state.merger.wait_for_merge()
        self._state.store.close()

    @property
    def fingerprint_config(self) -> FingerprintConfig:
        """The fingerprint type and the standardization."""
        return self._get_state().fingerprint_config

    def get_field_names(self) -> list[str]:
        """Return the names of the compounds' fields, in order of first use."""
        with self._get_state().store.database.begin_read_transaction() as connection:
            return read_field_names(connection)

    def info(self) -> LibraryInfo:
        """Return the library's size, settings and field names."""
        store = self._get_state().store
        info = describe_library(store.database)
        if (unreadable_ids := store.find_unreadable_ids()) is not None:
            info.unreadable_compounds = len(unreadable_ids)
        return info

    def load(
        self,
        *sources: Loadable,
        name: str | None = None,
        progress: ProgressCallback = ignore_progress,
        on_reject: RejectCallback | None = None,
        confirm: ConfirmCallback | None = None,
        skip_known: BaseLibrary | Sequence[BaseLibrary] | None = None,
        on_skip: SkipCallback | None = None,
        **options: Any,
    ) -> LoadReport:
        """Load files, DataFrames or iterables of structures, on all cores, all or nothing.

        The options are those of `LoadOptions`. `name` overrides a source's file name,
        `on_reject` is called with every rejected record and its reason, and `confirm` is called
        with a warning before the overwrite guard rejects the load. Rows that the libraries
        `skip_known` already hold are not loaded, and are passed to `on_skip`.
        """
        libraries = [skip_known] if isinstance(skip_known, BaseLibrary) else list(skip_known or ())
        known = create_known_compounds(libraries, on_skip)
        names = [repr(library) for library in libraries]  # so that the mode is checked
        load_options = validate_model(LoadOptions, options | {"skip_known": names})
        if not sources:
            raise InvalidInputError("name something to load")
        store, fingerprint_config, merger = self._get_state()
        openers = [
            partial(open_load_source, source, name, fingerprint_config, load_options, self.limits)
            for source in sources
        ]
        callbacks: dict[str, Any] = {"progress": progress, "on_reject": on_reject}
        if load_options.mode == "update":
            updater = FieldUpdater(store.database, self.limits, load_options, **callbacks)
            return updater.load_sources(openers)
        callbacks |= {"confirm": confirm, "known": known}
        writer = LibraryWriter(store, fingerprint_config, self.limits, load_options, **callbacks)
        try:
            return writer.load_sources(openers)
        finally:
            merger.merge_segments()

    def add(self, records: Iterable[Any], mode: EditMode = "add") -> LoadReport:
        """Add compounds such as `{"id", "smiles", "fields"}`. A few take milliseconds."""
        if mode == "sync" or isinstance(records, str | os.PathLike):  # type: ignore[comparison-overlap]
            raise InvalidInputError("add takes a list of compounds; for a file or a sync, use load")
        store, fingerprint_config, merger = self._get_state()
        load_options = validate_model(LoadOptions, {"mode": mode})
        writer = (
            FieldUpdater(store.database, self.limits, load_options)
            if mode == "update"
            else LibraryWriter(store, fingerprint_config, self.limits, load_options)
        )
        try:
            with open_load_source(
                records, None, fingerprint_config, load_options, self.limits
            ) as source:
                return writer.add_records(source)
        finally:
            merger.schedule_merge()

    def update(self, id: str, fields: Mapping[str, Any]) -> LoadReport:
        """Set `fields` on the compounds with `id`. Other fields stay; None and "" change none."""
        if not isinstance(fields, Mapping):
            raise InvalidInputError(f"fields={fields!r:.100} is not a mapping of names to values")
        report = self.add([{"id": id, "fields": fields}], "update")
        if not report.rejects:
            return report
        if report.rejects[0].reason == UNKNOWN_ID_REASON:
            raise NotFoundError(f"no compound has the id {report.rejects[0].id[:100]!r}")
        raise InvalidInputError(report.rejects[0].reason)

    def get(self, id: str) -> list[Compound]:
        """Return the compounds with `id`: none, one or several."""
        with self._get_state().store.database.begin_read_transaction() as connection:
            return list(compounds.read_compounds(connection, id))

    def delete(self, *ids: str) -> int:
        """Delete the compounds with `ids` and return their number; none if an id is unknown."""
        store, _, merger = self._get_state()
        with store.database.begin_write_transaction() as connection:
            removed_count = sum(compounds.delete_by_id(connection, id) for id in dict.fromkeys(ids))
        merger.schedule_merge()
        return removed_count

    def export(self, format: "ExportFormat | None" = None) -> Iterator[str | bytes]:
        """Yield a file that loads back to the same compounds: bytes for xlsx and Parquet."""
        yield from export_database(self._get_state().store.database, format, self.limits)

    def check(self) -> CheckReport:
        """Verify the database and the index, and rebuild any segment that is invalid."""
        store, _, merger = self._get_state()
        with store.database.begin_read_transaction() as connection:
            faults = find_database_errors(connection)
        if faults:
            return CheckReport(faults, [])
        repairs = store.repair_segments()
        merger.merge_segments()
        if unreadable_ids := store.find_unreadable_ids():
            examples = ", ".join(repr(id[:100]) for id in unreadable_ids[:MAX_LISTED_IDS])
            faults.append(
                f"{len(unreadable_ids):,} compounds cannot be read by this RDKit, so no search "
                f"finds them. Replace or delete them: {examples}"
            )
        return CheckReport(faults, repairs)

    def repair_segments(self) -> None:
        """Verify every byte of the index, and rebuild any segment that is corrupt."""
        self._get_state().store.repair_segments()

    def backup(self, path: PathLike) -> None:
        """Copy the library to one file, while it is in use."""
        write_backup(self._get_state().store.database, Path(path))

    def drop(self) -> None:
        """Delete the library permanently."""
        remove_library(self.path)
        self.close()

    def warm_up(self) -> None:
        """Verify, map and prefetch everything that the first search would wait for."""
        store = self._get_state().store
        store.repair_segments()
        store.build_id_columns()
        store.prefetch_pages(read_memory_limit())
        if not self.fingerprint_config.has_structures:
            self.search({0: 1})
            return
        with self.open_searcher() as searcher:
            for filtered in searcher.list_segments():
                filtered.segment.find_skeleton(0)  # sorts the hashes
        self.search(_WARM_UP_SALT)

    def prefetch_pages(self, max_bytes: int) -> int:
        """Read the pages that searches read, unless they exceed `max_bytes`. Return the bytes."""
        return self._get_state().store.prefetch_pages(max_bytes)

    def is_search_fast(self) -> bool:
        """Return whether an unfiltered search is sure to take only about a millisecond."""
        store = self._state.store
        with suppress(CongenerError, OSError, sqlite3.Error):  # the search will raise it
            token_count = store.get_ready_token_count() if store.database.is_current() else None
            return token_count is not None and token_count <= _MAX_FAST_TOKEN_COUNT
        return False

    def open_searcher(self) -> Searcher:
        """Return a searcher over the latest committed state, for use in a `with` block."""
        return Searcher({0: self.open_reader()}, self.limits, self.threads)

    def open_reader(self) -> LibraryReader:
        """Begin a read transaction, which the `Searcher` that receives the reader ends."""
        try:
            store, fingerprint_config, _ = self._get_state()
            try:
                transaction = store.begin_read_transaction()
            except NotFoundError:  # restored concurrently; if dropped, the retry raises again
                store, fingerprint_config, _ = self._get_state()
                transaction = store.begin_read_transaction()
        except (OSError, sqlite3.DatabaseError) as error:
            raise create_storage_error(error) from error
        return LibraryReader(self.name, fingerprint_config, transaction, self._progress)

    def _get_state(self) -> _OpenState:
        """Return the open state, after reopening it if the database was closed or replaced."""
        if not self._state.store.database.is_current():
            with self._reopen_lock:
                if not self._state.store.database.is_current():
                    self._state.store.close()
                    self._state = self._open_state()
        state = self._state
        require_in_scope(self.path)  # after the read, since another library may have taken the name
        return state

    def _open_state(self) -> _OpenState:
        database = open_database(self.path)
        fingerprint_config = read_fingerprint_config(database)
        store = Store(
            database,
            fingerprint_config.compute_signature,
            partial(fingerprint_stored_rows, fingerprint_config, self._progress),
        )
        return _OpenState(store, fingerprint_config, SegmentMerger(store))


def _check_settings(
    *,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Raise for an unknown or invalid setting, before any file is created."""
    if not isinstance(limits, Limits):
        raise InvalidInputError(f"limits={limits!r:.100} is not a congener.Limits")
    if threads is not None and (not isinstance(threads, Integral) or threads < 0):
        raise InvalidInputError(f"threads={threads!r:.100} is not a positive integer")
    if not callable(progress):
        raise InvalidInputError(f"progress={progress!r:.100} is not callable")
