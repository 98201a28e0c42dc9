"""A consistent view of one or more libraries, on which each query type executes."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from types import TracebackType
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import InvalidInputError
from congener.inverted_index.bitset import Bitset
from congener.limits import Limits
from congener.models.compounds import Compound
from congener.progress import ProgressCallback
from congener.runtime.task_pool import Shared, TaskPool
from congener.storage.compounds import StoredFields, read_compounds, read_rows
from congener.storage.deferred_reads import DeferredReadGroup
from congener.storage.errors import create_storage_error
from congener.storage.field_names import read_field_names
from congener.storage.segments import Segment
from congener.storage.store import ReadTransaction

Result = TypeVar("Result")

RowKey = tuple[int, int]
"""A library index and a row number."""


class LibraryReader(NamedTuple):
    """One committed state of a library that is open in this process."""

    name: str
    fingerprint_config: FingerprintConfig
    transaction: ReadTransaction  # its snapshot has a `SegmentReader` for each segment
    progress: ProgressCallback  # for columns that a filter computes on first use
    generation: str = ""  # row numbers are never reused

    def get_field_names(self) -> list[str]:
        """Return the names of the library's fields."""
        return read_field_names(self.transaction.connection)

    def read_compounds(self, id: str) -> Iterator[Compound]:
        """Yield the compounds with `id`."""
        return read_compounds(self.transaction.connection, id)


class FilteredSegment(NamedTuple):
    """A segment, and the positions of those of its `rows` that may be hits."""

    library_index: int
    reader: LibraryReader
    segment: Segment
    rows: Bitset


class ShardedReader(Protocol):
    """One generation of a sharded library, whose shards may be open in other processes."""

    name: str
    fingerprint_config: FingerprintConfig
    generation: str  # row numbers are comparable only within one generation

    def get_field_names(self) -> list[str]:
        """Return the names of the library's fields."""

    def read_compounds(self, id: str) -> Iterator[Compound]:
        """Yield the compounds with `id`."""

    def run_on_shards(
        self, library_index: int, task: Callable[..., Result], *arguments: Any
    ) -> list[Result]:
        """Return `task(searcher, *arguments)` for a `Searcher` over each shard."""

    def create_task_pool(self, shared: Shared, thread_count: int) -> TaskPool[Shared]:
        """Return a pool whose tasks run where the shards' tasks do."""


class Searchable(Protocol):
    """A library, or a group of them."""

    def open_searcher(self) -> "Searcher":
        """Return a searcher over the latest committed state."""


class HasFields(Protocol):
    """A library or its reader."""

    def get_field_names(self) -> list[str]:
        """Return the names of the library's fields."""


class Searcher:
    """Readers by library index. Leaving the `with` block ends their transactions.

    Hits with equal scores are ordered by library index, and then by row.
    """

    def __init__(
        self,
        readers: Mapping[int, LibraryReader | ShardedReader],
        limits: Limits,
        thread_count: int,
    ) -> None:
        self.readers, self.limits, self.thread_count = readers, limits, thread_count
        self.local_readers: dict[int, LibraryReader] = {}
        self.sharded_readers: dict[int, ShardedReader] = {}
        self.has_unreadable_rows = False  # compounds that RDKit cannot parse, and no query finds
        self.build_seconds = 0.0  # spent on cached columns, to which no timeout applies
        self._dependents: list[Searcher] = []
        self._read_group: DeferredReadGroup | None = None
        for library_index, reader in readers.items():
            if isinstance(reader, LibraryReader):
                self.local_readers[library_index] = reader
                self.has_unreadable_rows |= reader.transaction.snapshot.has_unreadable_rows
            else:
                self.sharded_readers[library_index] = reader

    @classmethod
    def from_libraries(
        cls, libraries: Iterable[Searchable], limits: Limits, thread_count: int
    ) -> Self:
        """Return one searcher over the readers of all `libraries`."""
        readers: list[LibraryReader | ShardedReader] = []
        with ExitStack() as on_failure:
            for library in libraries:
                readers += on_failure.enter_context(library.open_searcher()).readers.values()
            on_failure.pop_all()
        return cls(dict(enumerate(readers)), limits, thread_count)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        transactions = [reader.transaction for reader in self.local_readers.values()]
        if self._read_group:
            self._read_group.adopt_transactions(transactions)
            self._read_group = None
        else:
            for transaction in transactions:
                transaction.close()
        for dependent in self._dependents:
            dependent.__exit__(None, None, None)
        if isinstance(error, OSError | sqlite3.DatabaseError):
            raise create_storage_error(error) from error

    def get_read_group(self) -> DeferredReadGroup:
        """Return the group whose pending reads keep the transactions open after the block."""
        self._read_group = self._read_group or DeferredReadGroup()
        return self._read_group

    def open_dependent(self, libraries: Iterable[Searchable], limits: Limits) -> "Searcher":
        """Return a searcher over other `libraries`, whose transactions end with this one's."""
        self._dependents.append(Searcher.from_libraries(libraries, limits, self.thread_count))
        return self._dependents[-1]

    def locate_keys(
        self, keys: NDArray[np.void]
    ) -> Iterator[tuple[FilteredSegment, NDArray[np.int64], NDArray[np.int64]]]:
        """Yield each local segment with the indices of those of `keys` in it, and their positions.

        `keys` are of `HIT_DTYPE`.
        """
        for filtered in self.list_segments():
            positions = filtered.segment.index.find_positions(keys["row"])
            is_found = (positions >= 0) & (keys["library_index"] == filtered.library_index)
            if len(indices := is_found.nonzero()[0]):
                yield filtered, indices, positions[indices]

    def list_segments(self) -> list[FilteredSegment]:
        """Return the local segments with their live rows, by library index and in row order."""
        return [
            FilteredSegment(library_index, reader, segment, live_rows)
            for library_index, reader in self.local_readers.items()
            for segment, live_rows in reader.transaction.snapshot.segment_readers
        ]

    def get_fingerprint_config(self) -> FingerprintConfig:
        """Return the configuration that the libraries share, or raise if they differ."""
        first, *others = self.readers.values()
        for other in others:
            if other.fingerprint_config != first.fingerprint_config:
                raise InvalidInputError(
                    "scores from these libraries cannot be compared: "
                    f"{describe_config(first.name, first.fingerprint_config)}, but "
                    f"{describe_config(other.name, other.fingerprint_config)}. "
                    "Search them separately"
                )
        return first.fingerprint_config

    def get_field_names(self) -> list[str]:
        """Return the names of the fields of any of the libraries."""
        return merge_field_names(self.readers.values())

    def read_compounds(self, id: str) -> list[Compound]:
        """Return the compounds with `id` in any of the libraries."""
        return [found for reader in self.readers.values() for found in reader.read_compounds(id)]

    def read_stored_fields(self, hits: NDArray[np.void]) -> StoredFields:
        """Return the id, SMILES and fields of local `hits`, which are of `HIT_DTYPE`."""
        if len(self.local_readers) == 1:
            [reader] = self.local_readers.values()
            return read_rows(reader.transaction.connection, hits["row"].tolist())
        stored = StoredFields.concatenate(
            [
                read_rows(
                    reader.transaction.connection,
                    hits["row"][hits["library_index"] == index].tolist(),
                )
                for index, reader in self.local_readers.items()
            ]
        )
        order = np.argsort(hits["library_index"], kind="stable")
        return stored.select_rows(np.argsort(order).tolist())

    def run_on_shards(self, task: Callable[..., Result], *arguments: Any) -> list[Result]:
        """Return `task(searcher, *arguments)` for a `Searcher` over each shard of each library."""
        return [
            result
            for library_index, reader in self.sharded_readers.items()
            for result in reader.run_on_shards(library_index, task, *arguments)
        ]


def merge_field_names(libraries: Iterable[HasFields]) -> list[str]:
    """Return the field names of any of `libraries`, in order of first use."""
    return list({name: None for library in libraries for name in library.get_field_names()})


def describe_config(name: str, config: FingerprintConfig) -> str:
    """Return the library `name` with its `config`, for an error message."""
    return f"{name!r} has the fingerprint {config.fingerprint} and standardize {config.standardize}"
