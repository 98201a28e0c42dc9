"""Find: the compounds that pass the filters, in load order, a page at a time."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from congener.errors import ConflictError, InvalidInputError
from congener.inverted_index.top_k import HIT_DTYPE, TopHits
from congener.models.find import FindOptions, FindResult
from congener.models.hits import CompoundHit
from congener.search.filters import RowFilter, validate_filters
from congener.search.parents import label_parents
from congener.search.row_keys import create_keys
from congener.search.searcher import RowKey, Searcher
from congener.search.top_hits import ShardHits, fetch_merged_hits
from congener.storage.compounds import StoredFields

_BEFORE_FIRST_ROW = 0, -1
_CURSOR = TypeAdapter(tuple[str, str, int])  # a library's name and generation, and a row number
_ROW_BITS = 48


class _Page(NamedTuple):
    """The first `limit + 1` rows past a cursor."""

    total: int  # only with `count`
    hits: NDArray[np.void]  # of HIT_DTYPE
    stored: StoredFields


def find_compounds(searcher: Searcher, options: FindOptions) -> FindResult:
    """Return the page of at most `options.limit` compounds that follows `options.after`."""
    searcher.limits.check_limit("max_k", options.limit, "limit")
    validate_filters(searcher, options)
    after = _decode_cursor(searcher, options.after) if options.after else _BEFORE_FIRST_ROW
    row_filter = RowFilter(searcher, options)
    find_page = _find_unique_page if options.unique else _find_page
    total, hits, stored = find_page(searcher, row_filter, options, after)
    keys = hits[["library_index", "row"]][: options.limit].tolist()
    names = [searcher.readers[library_index].name for library_index, _ in keys]
    has_next_page = keys and len(hits) > options.limit
    return FindResult(
        total=total if options.count else None,
        hits=list(map(CompoundHit, names, *stored)),
        next=_encode_cursor(searcher, keys[-1]) if has_next_page else None,
        patterns=row_filter.patterns,
        exact=not searcher.has_unreadable_rows,
    )


def _find_page(
    searcher: Searcher, row_filter: RowFilter, options: FindOptions, after: RowKey
) -> _Page:
    total, local_hits = _collect_page(row_filter, options, after)
    shard_results = searcher.run_on_shards(_find_in_shard, options, after)
    total += sum(shard_total for shard_total, _ in shard_results)
    shards = [shard_hits for _, shard_hits in shard_results]
    top_hits, stored = fetch_merged_hits(searcher, local_hits, shards, options.limit + 1)
    return _Page(total, top_hits.hits, stored)


def _find_unique_page(
    searcher: Searcher, row_filter: RowFilter, options: FindOptions, after: RowKey
) -> _Page:
    """Read pages without their repeated parents, until `options.limit + 1` rows remain."""
    first_rows = _find_first_rows(searcher, row_filter, options, None) if options.count else None
    pages, remaining_count, limit = [], options.limit + 1, options.limit
    while True:
        page_options = options.model_copy(update={"count": False, "limit": limit})
        _, hits, stored = _find_page(searcher, row_filter, page_options, after)
        page_first_rows = first_rows
        if page_first_rows is None:
            hashes = np.unique(hits["payload"])
            page_first_rows = _find_first_rows(searcher, row_filter, options, hashes)
        is_first = np.isin(_pack_keys(hits), page_first_rows)
        indices = np.flatnonzero(is_first)[:remaining_count].tolist()
        pages.append((hits[indices], stored.select_rows(indices)))
        remaining_count -= len(indices)
        if not remaining_count or len(hits) <= limit:
            return _Page(
                0 if first_rows is None else len(first_rows),
                np.concatenate([hits for hits, _ in pages]),
                StoredFields.concatenate([stored for _, stored in pages]),
            )
        after = int(hits["library_index"][-1]), int(hits["row"][-1])
        limit = min(2 * limit + 1, searcher.limits.max_k)


def _find_first_rows(
    searcher: Searcher,
    row_filter: RowFilter,
    options: FindOptions,
    hashes: NDArray[np.uint32] | None,
) -> NDArray[np.int64]:
    """Return `_pack_keys` of each parent's first passing row: with skeleton `hashes`, or of all."""
    shards = searcher.run_on_shards(_collect_shard_rows, options, hashes)
    hits = np.concatenate([_collect_rows(row_filter, hashes), *shards])
    hits = hits[np.argsort(_pack_keys(hits), kind="stable")]
    _, first_indices = np.unique(label_parents(searcher, hits), return_index=True)
    return _pack_keys(hits[first_indices])


def _collect_shard_rows(
    searcher: Searcher, options: FindOptions, hashes: NDArray[np.uint32] | None
) -> NDArray[np.void]:
    return _collect_rows(RowFilter(searcher, options), hashes)


def _collect_rows(row_filter: RowFilter, hashes: NDArray[np.uint32] | None) -> NDArray[np.void]:
    """Return the passing local rows: those with one of the skeleton `hashes`, or all."""
    segments = row_filter.segments if hashes is None else row_filter.select_skeletons(hashes)
    blocks = [
        create_keys(filtered, filtered.segment.positions[ordinals])
        for filtered in segments
        for ordinals in row_filter.scan_segment(filtered, 0, None)
    ]
    return np.concatenate([np.empty(0, HIT_DTYPE), *blocks])


def _pack_keys(keys: NDArray[np.void]) -> NDArray[np.int64]:
    """Return one number for each of `keys`, which ascends in result order."""
    packed = keys["library_index"].astype(np.int64) << _ROW_BITS
    packed |= keys["row"]
    return packed


def _find_in_shard(
    searcher: Searcher, options: FindOptions, after: RowKey
) -> tuple[int, ShardHits]:
    total, top_hits = _collect_page(RowFilter(searcher, options), options, after)
    return total, ShardHits.from_searcher(searcher, top_hits)


def _collect_page(
    row_filter: RowFilter, options: FindOptions, after: RowKey
) -> tuple[int, TopHits]:
    """Return the local total, if `options.count`, and the first `limit + 1` rows past `after`."""
    total, remaining_count, pages = 0, options.limit + 1, [np.empty(0, HIT_DTYPE)]
    for filtered in row_filter.segments:
        rows = filtered.segment.sorted_rows
        first_ordinal = _find_first_ordinal(filtered.library_index, rows, after)
        if options.count:
            blocks = row_filter.scan_segment(filtered, 0, None)
        else:
            blocks = row_filter.scan_segment(filtered, first_ordinal, remaining_count)
        while (options.count or remaining_count) and (ordinals := next(blocks, None)) is not None:
            total += len(ordinals)
            ordinals = ordinals[np.searchsorted(ordinals, first_ordinal) :][:remaining_count]
            pages.append(create_keys(filtered, filtered.segment.positions[ordinals]))
            remaining_count -= len(ordinals)
    hits = np.concatenate(pages)
    return total, TopHits(np.array([0, len(hits)]), hits)


def _find_first_ordinal(library_index: int, rows: NDArray[np.int64], after: RowKey) -> int:
    if library_index != after[0]:
        return 0 if library_index > after[0] else len(rows)
    return int(np.searchsorted(rows, after[1], "right"))


def _encode_cursor(searcher: Searcher, key: RowKey) -> str:
    reader = searcher.readers[key[0]]
    encoded = _CURSOR.dump_json((reader.name, reader.generation, key[1]))
    return urlsafe_b64encode(encoded).decode().rstrip("=")


def _decode_cursor(searcher: Searcher, cursor: str) -> RowKey:
    try:
        name, generation, row = _CURSOR.validate_json(urlsafe_b64decode(f"{cursor}=="))
    except ValueError:
        name, generation, row = "", "", -1
    for library_index, reader in searcher.readers.items():
        if reader.name == name and 0 <= row <= np.iinfo(np.int64).max:
            if reader.generation != generation:  # a reload renumbers a sharded library's rows
                raise ConflictError(
                    f"the library {name!r} was reloaded since this cursor: start from page 1"
                )
            return library_index, row
    raise InvalidInputError(
        f"after={cursor[:100]!r} is not a cursor of these libraries: pass a page's `next` unchanged"
    )
