"""The stored compounds that share a query's skeleton hash, or the first block of its InChIKey."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from congener.chemistry.inchi import FIRST_BLOCK_LENGTH
from congener.chemistry.version import get_toolkit_version
from congener.errors import InvalidInputError
from congener.graph_index.skeleton_hash import hash_fast_path_smiles
from congener.inverted_index.top_k import HIT_DTYPE, TopHits
from congener.limits import STORED_LIMITS
from congener.runtime.process_pool import ProcessPool, get_shared_pool
from congener.runtime.thread_pool import CHUNK_ROWS
from congener.search.lookup_tasks import list_inchikeys, map_items
from congener.search.searcher import LibraryReader, Searcher
from congener.search.top_hits import ShardHits, fetch_merged_hits
from congener.storage.array_file import Arrays
from congener.storage.compounds import StoredFields, read_structures
from congener.storage.segments import Segment

INCHIKEY_COLUMN = "inchikey"

_LOW_32_BITS = 2**32 - 1


class CandidateKey(NamedTuple):
    """A 32-bit hash, of a skeleton or of the first block of an InChIKey."""

    hash: int
    is_inchikey: bool = False

    @classmethod
    def from_inchikey(cls, inchikey: str) -> "CandidateKey":
        """Return the key of a whole InChIKey or of its first block."""
        return cls(crc32(inchikey[:FIRST_BLOCK_LENGTH].encode()), True)


def resolve_skeleton_hash(smiles: str, full_hash: int | None) -> int:
    """Return the hash as segments store it, given `compute_hash_unless_fast_path` of `smiles`."""
    return (hash_fast_path_smiles(smiles) if full_hash is None else full_hash) & _LOW_32_BITS


def fetch_candidates(
    searcher: Searcher, keys: Sequence[CandidateKey]
) -> tuple[TopHits, StoredFields]:
    """Return the live compounds of each key, by library and then in load order."""
    shards = searcher.run_on_shards(_fetch_shard_candidates, keys)
    return fetch_merged_hits(searcher, _collect_candidates(searcher, keys), shards, _LOW_32_BITS)


def build_inchikey_columns(searcher: Searcher) -> None:
    """Compute and cache the InChIKey column of each local or sharded segment that lacks it."""
    for _, reader, segment, _ in searcher.list_segments():
        if reader.fingerprint_config.has_structures:
            _get_inchikey_column(reader, segment)
    searcher.run_on_shards(build_inchikey_columns)


def _fetch_shard_candidates(searcher: Searcher, keys: Sequence[CandidateKey]) -> ShardHits:
    return ShardHits.from_searcher(searcher, _collect_candidates(searcher, keys))


def _collect_candidates(searcher: Searcher, keys: Sequence[CandidateKey]) -> TopHits:
    hit_lists: list[list[tuple[float, int, int, int]]] = [[] for _ in keys]
    for library_index, reader, segment, live_rows in searcher.list_segments():
        for key, hits in zip(keys, hit_lists, strict=True):
            if key.is_inchikey:
                ordinals = _find_first_block(_get_inchikey_column(reader, segment), key.hash)
            else:
                ordinals = segment.find_skeleton(key.hash)
            if len(ordinals):
                live_ordinals = ordinals[live_rows.test_positions(segment.positions[ordinals])]
                rows = segment.sorted_rows[live_ordinals].tolist()
                hits += [(0.0, row, library_index, 0) for row in rows]
    offsets = np.cumsum([0, *map(len, hit_lists)])
    return TopHits(offsets, np.array([hit for hits in hit_lists for hit in hits], HIT_DTYPE))


def _find_first_block(entries: NDArray[np.uint64], block_hash: int) -> NDArray[np.int64]:
    bounds = np.array([block_hash << 32, block_hash << 32 | _LOW_32_BITS], np.uint64)
    start, stop = entries.searchsorted(bounds).tolist()
    return entries[start:stop].astype(np.uint32).astype(np.int64)


def _get_inchikey_column(reader: LibraryReader, segment: Segment) -> NDArray[np.uint64]:
    """Return `first_block_hash << 32 | ordinal` for each loaded structure and parent, sorted."""
    compute_column = partial(_compute_inchikey_column, reader, segment)
    return segment.get_column(INCHIKEY_COLUMN, compute_column, get_toolkit_version())["entries"]


def _compute_inchikey_column(reader: LibraryReader, segment: Segment) -> Arrays:
    parts, done_count = [np.empty(0, np.uint64)], 0
    is_long = segment.index.size > CHUNK_ROWS
    task: Callable[[Sequence[str]], list[list[str] | InvalidInputError]]
    task = partial(map_items, list_inchikeys, STORED_LIMITS)
    with ProcessPool() as dedicated_pool:
        for chunk, key_lists in (dedicated_pool if is_long else get_shared_pool()).map_chunks(
            task,
            read_structures(
                reader.transaction.connection, segment.metadata.first_row, segment.metadata.last_row
            ),
            on_crash=_create_crash_result,
            get_input=itemgetter(1),
        ):
            ordinals = segment.find_ordinals(np.array([row for row, _ in chunk])).tolist()
            entries = {
                CandidateKey.from_inchikey(key).hash << 32 | ordinal
                for ordinal, keys in zip(ordinals, key_lists, strict=True)
                if isinstance(keys, list)
                for key in keys
            }
            parts.append(np.fromiter(entries, np.uint64))
            done_count += len(chunk)
            if is_long:
                fraction = done_count / segment.index.size
                reader.progress(f"computing {INCHIKEY_COLUMN} for {reader.name}", fraction)
    return {"entries": np.sort(np.concatenate(parts))}


def _create_crash_result(_: str, error: InvalidInputError) -> list[list[str] | InvalidInputError]:
    return [error]
