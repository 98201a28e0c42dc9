"""Which rows have the same parent.

Such rows share a skeleton hash and a **parent key**, 64 bits of a hash of the parent's canonical
SMILES. RDKit computes a key only for a row whose skeleton hash is repeated.
"""

import time
from functools import partial

import numpy as np
from numpy.typing import NDArray

from congener.chemistry.cost_estimation import is_inexpensive_structure
from congener.chemistry.version import get_toolkit_version
from congener.models.filters import PARENT_COLUMN
from congener.runtime.process_pool import ProcessPool, get_shared_pool
from congener.runtime.thread_pool import CHUNK_ROWS
from congener.search.identity_cache import get_identity_cache
from congener.search.lookup_tasks import compute_parent_keys, hash_text
from congener.search.searcher import LibraryReader, Searcher
from congener.storage.array_file import Arrays
from congener.storage.compounds import read_rows
from congener.storage.segments import Segment

_MAX_INLINE_ROWS = 200  # fewer take less time than starting a worker
_MAX_UNCACHED_ROWS = 5_000  # a request for more builds the column


def read_parent_keys(searcher: Searcher, keys: NDArray[np.void]) -> NDArray[np.uint64]:
    """Return the parent key of each of `keys`, which are of `HIT_DTYPE`, local or in a shard."""
    parent_keys = _read_local_parent_keys(searcher, keys)
    for shard_keys in searcher.run_on_shards(_read_local_parent_keys, keys):
        parent_keys |= shard_keys
    return parent_keys


def label_parents(searcher: Searcher, keys: NDArray[np.void]) -> NDArray[np.uint64]:
    """Return a number for each of `keys`, equal for equal parents. Payloads are skeleton hashes."""
    labels = keys["payload"].astype(np.uint64)
    if len(repeated := find_repeated_values(keys["payload"])):
        labels[repeated] = read_parent_keys(searcher, keys[repeated])
    return labels


def find_repeated_values(values: NDArray[np.uint32]) -> NDArray[np.int64]:
    """Return the ascending indices of the `values` that occur more than once."""
    order, is_repeated = values.argsort(), np.zeros(len(values), bool)
    sorted_values = values[order]
    is_equal = sorted_values[1:] == sorted_values[:-1]
    is_repeated[order[1:][is_equal]] = is_repeated[order[:-1][is_equal]] = True
    return is_repeated.nonzero()[0]


def build_parent_columns(searcher: Searcher) -> None:
    """Compute and cache the parent column of each local or sharded segment that lacks it."""
    for _, reader, segment, _ in searcher.list_segments():
        if reader.fingerprint_config.has_structures:
            _load_parent_column(reader, segment)
    searcher.run_on_shards(build_parent_columns)


def _read_local_parent_keys(searcher: Searcher, keys: NDArray[np.void]) -> NDArray[np.uint64]:
    """Return 0 for a row that is not local."""
    parent_keys = np.zeros(len(keys), np.uint64)
    for (_, reader, segment, _), indices, positions in searcher.locate_keys(keys):
        cached_keys = _get_cached_keys(segment)
        if missing_count := len(positions) - np.count_nonzero(cached_keys[positions]):
            started = time.monotonic()
            has_column = segment.has_column(PARENT_COLUMN, get_toolkit_version())
            if has_column or missing_count > _MAX_UNCACHED_ROWS:
                _load_parent_column(reader, segment)
                searcher.build_seconds += time.monotonic() - started
            missing = np.unique(positions[cached_keys[positions] == 0])
            cached_keys[missing] = _compute_keys(reader, segment, missing)
        parent_keys[indices] = cached_keys[positions]
    return parent_keys


def _get_cached_keys(segment: Segment) -> NDArray[np.uint64]:
    cache = get_identity_cache(segment)
    if cache.parent_keys is None:
        cache.parent_keys = np.zeros(segment.index.size, np.uint64)
    return cache.parent_keys


def _load_parent_column(reader: LibraryReader, segment: Segment) -> None:
    """Cache the keys of the rows whose skeleton hash is repeated within `segment`."""
    cache = get_identity_cache(segment)
    if not cache.has_parent_column:
        compute_column = partial(_compute_parent_column, reader, segment)
        column = segment.get_column(PARENT_COLUMN, compute_column, get_toolkit_version())
        _get_cached_keys(segment)[column["positions"]] = column["keys"]
        cache.has_parent_column = True


def _compute_parent_column(reader: LibraryReader, segment: Segment) -> Arrays:
    [live_rows] = [
        live_rows
        for other, live_rows in reader.transaction.snapshot.segment_readers
        if other is segment
    ]
    positions = live_rows.list_positions()
    positions = positions[find_repeated_values(segment.skeleton_hashes[positions])]
    return {"positions": positions, "keys": _compute_keys(reader, segment, positions)}


def _compute_keys(
    reader: LibraryReader, segment: Segment, positions: NDArray[np.int64]
) -> NDArray[np.uint64]:
    rows = segment.index.tokens.rows[positions].tolist()
    smiles = list(map(str, read_rows(reader.transaction.connection, rows).smiles))
    if len(rows) <= _MAX_INLINE_ROWS and all(map(is_inexpensive_structure, smiles)):
        return np.array(compute_parent_keys(smiles), np.uint64)
    parent_keys: list[int] = []
    is_long = len(rows) > CHUNK_ROWS
    with ProcessPool() as dedicated_pool:
        for _, chunk_keys in (dedicated_pool if is_long else get_shared_pool()).map_chunks(
            compute_parent_keys, smiles, on_crash=lambda text, _: [hash_text(text)]
        ):
            parent_keys += chunk_keys
            if is_long:
                fraction = len(parent_keys) / len(rows)
                reader.progress(f"computing {PARENT_COLUMN} for {reader.name}", fraction)
    return np.array(parent_keys, np.uint64)
