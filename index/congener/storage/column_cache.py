"""Caches for data derived from a segment: array files on disk, and an LRU cache in memory."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from congener.runtime.cancellation import shield_from_cancellation
from congener.runtime.filesystem import acquire_lock
from congener.storage.array_file import ArrayFile, Arrays, InvalidArrayFileError, write_array_file

Value = TypeVar("Value")

_MISSING = object()


class ComputedValueCache:
    """An LRU cache whose callers supply the computation along with the key.

    It has no lock, so it is safe across forks. Concurrent misses may compute a value twice.
    """

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._values: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value cached for `key`, calling `compute` on a miss."""
        value: Value = self.get_if_cached(key, _MISSING)
        if value is _MISSING:
            self.set_value(key, value := compute())
        return value

    def set_value(self, key: Hashable, value: object) -> None:
        """Cache `value` for `key`, in place of any other."""
        self._values[key] = value
        with suppress(KeyError):  # another thread evicted the entry
            while len(self._values) > self._max_size:
                self._values.popitem(last=False)

    def get_if_cached(self, key: Hashable, default: object = None) -> Any:
        """Return the value cached for `key`, or `default`. A miss evicts nothing."""
        try:
            self._values.move_to_end(key)
            return self._values[key]
        except KeyError:
            return default


class ColumnCache:
    """A segment's derived columns, computed on first use and stored next to `segment_file`.

    The columns of an in-memory segment, whose `segment_file` is None, stay in memory.
    """

    def __init__(self, segment_file: ArrayFile | None) -> None:
        self._segment_file = segment_file
        self._columns: dict[tuple[str, str], tuple[Arrays, ArrayFile | None]] = {}

    def get_column(self, name: str, compute: Callable[[], Arrays], version: str = "") -> Arrays:
        """Return the arrays of column `name`. Call `compute` unless a file has this `version`."""
        arrays = self._get_open_column(name, version)
        if arrays is None:
            with shield_from_cancellation():  # other requests need the column too
                self._columns[name, version] = arrays, _ = self._load_column(name, compute, version)
        return arrays

    def has_column(self, name: str, version: str = "") -> bool:
        """Return whether `get_column` would return without computing the column."""
        return self.find_column(name, version) is not None

    def find_column(self, name: str, version: str = "") -> Arrays | None:
        """Return the arrays of column `name`, or None if it would have to be computed."""
        arrays = self._get_open_column(name, version)
        if arrays is not None or self._segment_file is None:
            return arrays
        path = _get_column_path(self._segment_file, name)
        try:
            file = ArrayFile(path, _get_column_metadata(self._segment_file, version))
        except InvalidArrayFileError:
            return None
        self._columns[name, version] = file.arrays, file
        return file.arrays

    def prefetch_files(self) -> None:
        """Read each page of the segment's file, and of the column files that are open."""
        for file in self._segment_file, *(file for _, file in list(self._columns.values())):
            if file:
                file.prefetch_pages()

    def _get_open_column(self, name: str, version: str) -> Arrays | None:
        arrays, file = self._columns.get((name, version), (None, None))
        return None if file and not file.is_unmodified() else arrays

    def _load_column(
        self, name: str, compute: Callable[[], Arrays], version: str
    ) -> tuple[Arrays, ArrayFile | None]:
        if self._segment_file is None:
            return compute(), None
        path = _get_column_path(self._segment_file, name)
        metadata = _get_column_metadata(self._segment_file, version)
        path.parent.mkdir(exist_ok=True)  # a mapped segment outlives its directory
        with acquire_lock(path.with_suffix(".lock")):
            try:
                file = ArrayFile(path, metadata)
            except InvalidArrayFileError:
                arrays = compute()
                try:
                    write_array_file(path, arrays, metadata)
                    file = ArrayFile(path, metadata)
                except (OSError, InvalidArrayFileError):  # a full disk must not fail a search
                    return arrays, None
        return file.arrays, file


def remove_corrupt_columns(directory: Path) -> list[str]:
    """Verify the column files in `directory`. Remove the corrupt ones and return their names."""
    removed_names = []
    for path in directory.glob("*.*.npy"):
        try:
            ArrayFile(path, {})
        except InvalidArrayFileError:
            path.unlink(missing_ok=True)
            removed_names.append(path.name)
    return removed_names


def _get_column_metadata(segment_file: ArrayFile, version: str) -> dict[str, object]:
    return {"segment": segment_file.checksum, "version": version}


def _get_column_path(segment_file: ArrayFile, name: str) -> Path:
    return segment_file.path.with_suffix(f".{name}.npy")
