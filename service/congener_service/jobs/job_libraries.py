"""The libraries that a job involves, by id, so that a rename or a reused name cannot mislead."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from congener.errors import CongenerError
from congener.runtime.filesystem import write_private_text
from congener.storage.data_directory import DataDirectory
from congener.storage.library_id import assign_library_id, read_library_id
from congener.storage.library_scope import LibraryScope, current_scope, use_library_scope

_IdsByName = dict[str, str | None]  # an id is None until the job has created that library
_IDS_BY_NAME = TypeAdapter(_IdsByName)


class JobLibraries:
    """The record, in `job_directory`, of every library that a job reads, writes or creates."""

    def __init__(self, data_directory: Path, job_directory: Path) -> None:
        self._data_directory = DataDirectory(data_directory)
        self._path = job_directory / "libraries.json"

    def record_libraries(self, names: Sequence[str]) -> None:
        """Store the ids of `names`. Raise `NotFoundError` for one outside the current scope."""
        ids_by_name: _IdsByName = dict.fromkeys(map(str.strip, names))
        for name in ids_by_name:
            if current_scope.get() or self._data_directory.has_library(name):
                ids_by_name[name] = self._assign_id(name)
        self._write_ids(ids_by_name)

    def is_visible(self) -> bool:
        """Return whether all the job's libraries are in the current scope, if there is one."""
        if current_scope.get() is None:
            return True
        library_ids = set(self._read_ids().values())
        accessible_names = self._data_directory.find_names(set(filter(None, library_ids)))
        return 0 < len(library_ids) == len(accessible_names)

    def get_current_name(self, name: str) -> str:
        """Return the name that the recorded library `name` has now, or `name` if it was dropped."""
        library_id = self._read_ids().get(name)
        if library_id is None or read_library_id(self._data_directory.path / name) == library_id:
            return name
        return next(iter(self._data_directory.find_names({library_id})), name)

    @contextmanager
    def use_job_scope(self) -> Iterator[None]:
        """Scope the job to its libraries. One that creates a library records its id instead.

        A scoped key may read the outcome of any job on its libraries, whoever submitted it, so
        the job must neither name another library in an error nor open one that took a name.
        """
        ids_by_name = self._read_ids()
        new_names = [name for name, library_id in ids_by_name.items() if library_id is None]
        library_ids = frozenset(filter(None, ids_by_name.values()))
        scope = None if new_names else LibraryScope(self._data_directory.path, library_ids)
        with use_library_scope(scope):
            yield
        for name in new_names:
            with suppress(CongenerError, OSError):  # the job failed, or the disk is full
                ids_by_name[name] = self._assign_id(name)
                self._write_ids(ids_by_name)

    def _assign_id(self, name: str) -> str:
        return assign_library_id(self._data_directory.find_library(name))

    def _read_ids(self) -> _IdsByName:
        try:
            return _IDS_BY_NAME.validate_json(self._path.read_bytes())
        except (FileNotFoundError, ValidationError):  # earlier releases stored none
            return {}

    def _write_ids(self, ids_by_name: _IdsByName) -> None:
        write_private_text(self._path, _IDS_BY_NAME.dump_json(ids_by_name).decode())
