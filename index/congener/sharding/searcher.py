"""Running a query's task on every shard of a library."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from congener.errors import NotFoundError, UnavailableError
from congener.limits import Limits
from congener.models.compounds import Compound
from congener.models.filters import FilterOptions
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.task_pool import Shared, TaskPool
from congener.search.searcher import LibraryReader, Searcher
from congener.sharding.executors import DaskExecutor, Executor
from congener.sharding.manifest import ShardManifest, compute_shard_index
from congener.sharding.tasks import open_shard
from congener.storage.library_directory import is_sharded

Result = TypeVar("Result")

_MIN_THREADED_ROWS = 4_000_000  # on fewer, starting threads costs more than it saves


class ShardDispatcher:
    """The `ShardedReader` of one committed generation. Its shards are immutable."""

    def __init__(
        self,
        directory: Path,
        manifest: ShardManifest,
        executor: Executor,
        limits: Limits,
        thread_count: int,
        progress: ProgressCallback,
    ) -> None:
        self.name, self.fingerprint_config = directory.name, manifest.fingerprint_config
        self.generation, self._directory = manifest.generation, directory
        self._manifest, self._executor, self._limits = manifest, executor, limits
        self.shard_directories = manifest.get_shard_directories(directory)
        # A callback cannot be sent to another machine.
        self._progress = ignore_progress if isinstance(executor, DaskExecutor) else progress
        self._thread_count = thread_count if manifest.compounds >= _MIN_THREADED_ROWS else 1

    def get_field_names(self) -> list[str]:
        """Return the names of the library's fields."""
        return self._manifest.fields

    def read_compounds(self, id: str) -> Iterator[Compound]:
        """Yield the compounds with `id`."""
        directory = self.shard_directories[
            compute_shard_index(str(id), len(self.shard_directories))
        ]
        with self._translate_missing_shard():
            return iter(open_shard(directory).get(id))

    def run_on_shards(
        self, library_index: int, task: Callable[..., Result], *arguments: Any
    ) -> list[Result]:
        """Return `task(searcher, *arguments)` for a `Searcher` over each shard."""
        if isinstance(self._executor, DaskExecutor):
            arguments = tuple(map(_replace_open_libraries, arguments))
        shared = library_index, self._limits, self._progress, task, arguments
        with self._translate_missing_shard():
            return self._executor.run_tasks(
                _run_on_shard, self.shard_directories, *shared, threads=self._thread_count
            )

    def create_task_pool(self, shared: Shared, thread_count: int) -> TaskPool[Shared]:
        """Return a pool whose tasks run where the shards' tasks do."""
        return self._executor.create_task_pool(shared, thread_count)

    @contextmanager
    def _translate_missing_shard(self) -> Iterator[None]:
        try:
            yield
        except NotFoundError:
            if not is_sharded(self._directory):
                raise NotFoundError(f"the library {self.name!r} was dropped or renamed") from None
            raise UnavailableError(
                f"a shard of {self.name!r} is missing, so there is no result. Every machine must "
                "mount the data directory at the same path; if they do, load the library again"
            ) from None


class _LibraryDirectory(NamedTuple):
    """An unsharded library or one shard, in a form that can be sent to another machine."""

    path: Path

    def open_searcher(self) -> Searcher:
        return open_shard(self.path).open_searcher()


def _replace_open_libraries(argument: Any) -> Any:
    """Return a task's `argument`, with the libraries of its `not_in` as their directories."""
    if not (isinstance(argument, FilterOptions) and argument.not_in):
        return argument
    paths: list[Path] = []
    for library in argument.not_in:
        with library.open_searcher() as searcher:
            for reader in searcher.readers.values():
                if isinstance(reader, LibraryReader):
                    paths.append(reader.transaction.database.path.parent)
                else:
                    paths += reader.shard_directories
    return argument.model_copy(update={"not_in": tuple(map(_LibraryDirectory, paths))})


def _run_on_shard(
    directory: Path,
    library_index: int,
    limits: Limits,
    progress: ProgressCallback,
    task: Callable[..., Result],
    arguments: tuple[Any, ...],
) -> Result:
    reader = open_shard(directory).open_reader()._replace(progress=progress)
    with Searcher({library_index: reader}, limits, 1) as searcher:
        return task(searcher, *arguments)
