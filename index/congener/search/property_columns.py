"""Property columns that are too expensive to compute at load, and so are cached on demand."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from congener.chemistry.cost_estimation import is_inexpensive_structure
from congener.chemistry.version import get_toolkit_version
from congener.models.filters import EXPENSIVE_PROPERTIES
from congener.runtime.process_pool import ProcessPool, get_shared_pool
from congener.runtime.thread_pool import CHUNK_ROWS, get_core_count
from congener.search.searcher import LibraryReader, Searcher
from congener.search.worker_tasks import compute_property
from congener.storage.array_file import Arrays
from congener.storage.compounds import read_rows, read_structures
from congener.storage.segments import Segment

_MAX_INLINE_ROWS = 200  # fewer take less time than starting a worker
_MIN_CHUNK_SIZE = 16


def is_property_available(segment: Segment, name: str) -> bool:
    """Return whether `get_property_column` would return without a long computation."""
    return (
        name not in EXPENSIVE_PROPERTIES
        or segment.index.size <= CHUNK_ROWS
        or segment.has_column(name, get_toolkit_version())
    )


def get_property_column(reader: LibraryReader, segment: Segment, name: str) -> NDArray[Any]:
    """Return the property `name` by position, NaN if unknown. Compute it if it is not cached."""
    if name not in EXPENSIVE_PROPERTIES:
        return segment.get_property(name)

    def compute_column() -> Arrays:
        values, done_count = np.full(segment.index.size, np.nan), 0
        is_long = segment.index.size > CHUNK_ROWS
        structures = read_structures(
            reader.transaction.connection, segment.metadata.first_row, segment.metadata.last_row
        )
        with ProcessPool() as dedicated_pool:
            pool = dedicated_pool if is_long else get_shared_pool()
            for chunk, chunk_values in _map_structures(pool, reader, name, structures):
                rows = np.array([row for row, _ in chunk])
                values[segment.index.find_positions(rows)] = chunk_values
                done_count += len(rows)
                if is_long:
                    fraction = done_count / segment.index.size
                    reader.progress(f"computing {name} for {reader.name}", fraction)
        return {name: values}

    return segment.get_column(name, compute_column, get_toolkit_version())[name]


def build_columns(searcher: Searcher, names: Sequence[str]) -> None:
    """Compute and cache the columns `names` of every local segment that lacks them."""
    for _, reader, segment, _ in searcher.list_segments():
        for name in names if reader.fingerprint_config.has_structures else ():
            get_property_column(reader, segment, name)


def compute_property_values(
    reader: LibraryReader, name: str, rows: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return the property `name` of a few `rows`, without building its column."""
    smiles = list(map(str, read_rows(reader.transaction.connection, rows.tolist()).smiles))
    if len(rows) <= _MAX_INLINE_ROWS and all(map(is_inexpensive_structure, smiles)):
        return compute_property(reader.fingerprint_config, name, smiles)
    structures = zip(rows.tolist(), smiles, strict=True)
    chunk_size = max(_MIN_CHUNK_SIZE, -(-len(rows) // get_core_count()))
    chunks = _map_structures(get_shared_pool(), reader, name, structures, chunk_size)
    return np.concatenate([np.empty(0), *(values for _, values in chunks)])


def _map_structures(
    pool: ProcessPool,
    reader: LibraryReader,
    name: str,
    structures: Iterable[tuple[int, str]],
    chunk_size: int | None = None,
) -> Iterator[tuple[list[tuple[int, str]], NDArray[np.float64]]]:
    return pool.map_chunks(
        partial(compute_property, reader.fingerprint_config, name),
        structures,
        on_crash=lambda *_: np.full(1, np.nan),
        get_input=itemgetter(1),
        max_items=chunk_size,
    )
