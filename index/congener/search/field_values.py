"""Queries over the distinct values of fields: suggestions, and compounds by name."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from congener.models.field_values import MAX_NAME_HITS, NameResult, SuggestOptions
from congener.models.find import CompoundHitResponse
from congener.models.hits import CompoundHit
from congener.runtime.cancellation import raise_if_cancelled
from congener.search.field_columns import get_field_columns
from congener.search.searcher import FilteredSegment, Searcher
from congener.storage.compounds import read_rows

_MAX_RANKED_VALUES = 10_000  # bounds the Python loops for a field of unique values


class _NameMatch(NamedTuple):
    """The compounds of one segment that have the case-folded `name` in a field."""

    name: str
    total: int
    hits: dict[tuple[int, int], CompoundHit]  # the first few, by library index and row


def suggest_values(searcher: Searcher, options: SuggestOptions) -> list[str]:
    """Return values of `options.field` that contain `options.substring`, best first."""
    counts = sum(searcher.run_on_shards(_count_values, options), _count_values(searcher, options))
    return _select_best_values(counts, options)


def resolve_names(searcher: Searcher, names: Sequence[str], ids_only: bool) -> list[NameResult]:
    """Return the compounds whose id is each of `names`, or else whose field is, in any case."""
    searcher.limits.check_limit("max_batch_queries", len(names), "the number of names")
    results = {name: _resolve_id(searcher, name) for name in names}
    unresolved_names = [name for name, result in results.items() if not result.total]
    if unresolved_names and not ids_only:
        folded_names = frozenset(map(str.casefold, unresolved_names))
        matches_by_name = defaultdict(list)
        shard_matches = searcher.run_on_shards(_match_names, folded_names)
        for matches in (_match_names(searcher, folded_names), *shard_matches):
            for match in matches:
                matches_by_name[match.name].append(match)
        for name in unresolved_names:
            if matches := matches_by_name[name.casefold()]:
                results[name] = _merge_matches(matches)
    return [results[name] for name in names]


def _count_values(searcher: Searcher, options: SuggestOptions) -> Counter[str]:
    """Return the live row counts of each local segment's best values."""
    total_counts = Counter[str]()
    for _, reader, segment, rows in searcher.list_segments():
        [column] = get_field_columns(reader, segment, [options.field])
        codes = column.codes[rows.list_positions()]
        row_counts = np.bincount(codes[codes >= 0], minlength=column.value_count)
        matching_codes = np.flatnonzero(row_counts * column.match_substring(options.substring))
        order = np.argsort(-row_counts[matching_codes], kind="stable")[:_MAX_RANKED_VALUES]
        counts = Counter[str]()
        for code in matching_codes[order].tolist():
            counts[column.texts[code]] += int(row_counts[code])
        total_counts.update({text: counts[text] for text in _select_best_values(counts, options)})
    return total_counts


def _select_best_values(counts: Counter[str], options: SuggestOptions) -> list[str]:
    prefix = options.substring.casefold()
    return heapq.nsmallest(
        options.limit,
        counts,
        key=lambda text: (not text.casefold().startswith(prefix), -counts[text], text),
    )


def _resolve_id(searcher: Searcher, id: str) -> NameResult:
    hits = [
        CompoundHitResponse(
            library=reader.name, id=id, smiles=compound.smiles, fields=compound.fields
        )
        for reader in searcher.readers.values()
        for compound in reader.read_compounds(id)
    ]
    return NameResult(field=None, total=len(hits), hits=hits[:MAX_NAME_HITS])


def _match_names(searcher: Searcher, folded_names: Collection[str]) -> list[_NameMatch]:
    segments = searcher.list_segments()
    return [match for filtered in segments for match in _match_segment(filtered, folded_names)]


def _match_segment(
    filtered: FilteredSegment, folded_names: Collection[str]
) -> Iterator[_NameMatch]:
    library_index, reader, segment, live_rows = filtered
    is_live = live_rows.test_positions(segment.positions)
    rows, positions = segment.sorted_rows[is_live], segment.positions[is_live]
    rows_by_name: dict[str, set[int]] = defaultdict(set)
    for column in get_field_columns(reader, segment, reader.get_field_names()):
        raise_if_cancelled()
        is_name = np.fromiter(map(folded_names.__contains__, map(str.casefold, column.texts)), bool)
        codes = column.codes[positions]
        is_match = np.append(is_name, False)[codes]
        for code, row in zip(codes[is_match].tolist(), rows[is_match].tolist(), strict=True):
            rows_by_name[column.texts[code].casefold()].add(row)
    for name, matching_rows in rows_by_name.items():
        first_rows = heapq.nsmallest(MAX_NAME_HITS, matching_rows)
        stored = read_rows(reader.transaction.connection, first_rows)
        hits = {
            (library_index, row): CompoundHit(reader.name, id, smiles, fields)
            for row, id, smiles, fields in zip(first_rows, *stored, strict=True)
        }
        yield _NameMatch(name, len(matching_rows), hits)


def _merge_matches(matches: Sequence[_NameMatch]) -> NameResult:
    hits_by_row = {key: hit for match in matches for key, hit in match.hits.items()}
    hits = [hits_by_row[key] for key in sorted(hits_by_row)[:MAX_NAME_HITS]]
    fields = hits[0].fields
    return NameResult(
        field=next(field for field in fields if fields[field].casefold() == matches[0].name),
        total=sum(match.total for match in matches),
        hits=[CompoundHitResponse(**hit.to_dict()) for hit in hits],
    )
