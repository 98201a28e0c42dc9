"""Keys that identify rows across segments and shards, and reading the rows that they name."""

import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.inverted_index.top_k import HIT_DTYPE
from congener.search.searcher import FilteredSegment, Searcher
from congener.storage.compounds import StoredFields

RowKeys = NDArray[np.void]
"""Of `HIT_DTYPE`, of which `library_index` and `row` identify a compound."""


def create_keys(filtered: FilteredSegment, positions: NDArray[np.integer]) -> RowKeys:
    """Return the keys of a segment's rows at `positions`, with skeleton hashes as payloads."""
    keys, segment = np.zeros(len(positions), HIT_DTYPE), filtered.segment
    keys["library_index"] = filtered.library_index
    keys["row"] = segment.index.tokens.rows[positions]
    if len(segment.skeleton_hashes):
        keys["payload"] = segment.skeleton_hashes[positions]
    return keys


def sort_keys(keys: RowKeys) -> NDArray[np.int64]:
    """Return the indices that order `keys` by library and then in load order."""
    return np.lexsort((keys["row"], keys["library_index"]))


def read_stored_fields(searcher: Searcher, keys: RowKeys) -> StoredFields:
    """Return the id, SMILES and fields of each of `keys`, local or in a shard."""
    if not searcher.sharded_readers:
        return searcher.read_stored_fields(keys)
    parts = [_read_local_fields(searcher, keys), *searcher.run_on_shards(_read_local_fields, keys)]
    order = np.argsort(np.concatenate([indices for indices, _ in parts]))
    return StoredFields.concatenate([stored for _, stored in parts]).select_rows(order.tolist())


def read_fingerprints(searcher: Searcher, keys: RowKeys) -> Fingerprints:
    """Return the fingerprint of each of `keys`, local or in a shard. `keys` must not be empty."""
    parts = _read_local_fingerprints(searcher, keys)
    for shard_parts in searcher.run_on_shards(_read_local_fingerprints, keys):
        parts += shard_parts
    order = np.argsort(np.concatenate([indices for indices, _ in parts]))
    return Fingerprints.concatenate(batch for _, batch in parts).select_rows(order)


def _read_local_fields(searcher: Searcher, keys: RowKeys) -> tuple[NDArray[np.int64], StoredFields]:
    """Return the indices of those of `keys` that are local, and their stored fields."""
    found = [indices for _, indices, _ in searcher.locate_keys(keys)]
    indices = np.concatenate([np.empty(0, np.int64), *found])
    return indices, searcher.read_stored_fields(keys[indices])


def _read_local_fingerprints(
    searcher: Searcher, keys: RowKeys
) -> list[tuple[NDArray[np.int64], Fingerprints]]:
    """Return, for each local segment, the indices of its `keys` and their fingerprints."""
    return [
        (indices, filtered.segment.index.reconstruct_fingerprints(positions))
        for filtered, indices, positions in searcher.locate_keys(keys)
    ]
