"""Serializing the results of queries, for HTTP and the command line alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal, Protocol

from pydantic_core import to_json

from congener.formats.writers import (
    ExportFormat,
    ResultFileFormat,
    write_compounds,
    write_hits,
    write_lookup_rows,
)
from congener.limits import Limits
from congener.models.compounds import Compound
from congener.models.find import CompoundHitResponse, FindResult
from congener.models.hits import CompoundHit, HitKey
from congener.models.lookup import LookupResult
from congener.models.results import SearchResult, iterate_hits_with_query_ids

ResultFormat = Literal["json", ResultFileFormat]
FindFormat = Literal["json", ExportFormat]
LookupFormat = Literal[ResultFormat, "jsonl"]

_JSON_BLOCK_ITEMS = 64


class QueriedLibraries(Protocol):
    """One library or several, local or remote."""

    @property
    def limits(self) -> Limits:
        """The limits on drawing and laying out their structures."""

    @property
    def is_group(self) -> bool:
        """Whether there are several."""

    def get_field_names(self) -> list[str]:
        """Return the names of their compounds' fields."""


def write_results(
    results: Iterable[SearchResult],
    field_names: Sequence[str],
    format: ResultFormat,
    limits: Limits,
    hit_keys: Sequence[HitKey] | None = None,
) -> Iterator[str | bytes]:
    """Yield `results` as chunks of a file in `format`. `hit_keys` applies to JSON."""
    if format == "json":
        return _write_json_results(results, hit_keys)
    return write_hits(iterate_hits_with_query_ids(results), field_names, format, limits)


def serialize_result(result: SearchResult, hit_keys: Sequence[HitKey] | None) -> bytes:
    """Return `result.to_dict` as JSON, without holding the dictionaries of all its hits."""
    return b"".join(map(str.encode, _write_json_result(result, hit_keys)))


def write_find_result(
    result: FindResult, hits: Iterable[CompoundHit], libraries: QueriedLibraries, format: FindFormat
) -> Iterator[str | bytes]:
    """Yield a file of `hits`, which replace those of `result`, so that they can be streamed.

    Formats other than JSON are written as an export. With several libraries, they gain a field
    that names each hit's library.
    """
    if format == "json":
        summary = {key: value for key, value in result.to_dict().items() if key != "hits"}
        return _write_json_list(summary, "hits", (hit.to_dict() for hit in hits))
    if format == "jsonl":
        return _write_json_lines(hits)
    return write_compound_hits(
        hits,
        libraries.get_field_names(),
        format,
        libraries.limits,
        has_library_field=libraries.is_group,
    )


def write_compound_hits(
    hits: Iterable[CompoundHit | CompoundHitResponse],
    field_names: Sequence[str],
    format: ExportFormat,
    limits: Limits,
    *,
    has_library_field: bool,
    are_stored: bool = True,
) -> Iterator[str | bytes]:
    """Yield `hits` as an export. For hits that a client sent, pass `are_stored=False`."""
    library_column = "library"
    while library_column in field_names:
        library_column = f"congener_{library_column}"
    added_names = [library_column] if has_library_field else []
    compounds = (
        Compound(hit.id, hit.smiles, dict.fromkeys(added_names, hit.library) | hit.fields, None)
        for hit in hits
    )
    names = [*added_names, *field_names]
    return write_compounds(compounds, names, format, limits, are_stored=are_stored)


def write_lookup_results(
    results: Iterable[LookupResult],
    field_names: Sequence[str],
    format: LookupFormat,
    limits: Limits,
) -> Iterator[str | bytes]:
    """Yield `results` as chunks of a file in `format`, in which every query has a record."""
    if format == "json":
        return _write_json_list({}, "results", (result.to_dict() for result in results))
    if format == "jsonl":
        return _write_json_lines(results)
    return write_lookup_rows(results, field_names, format, limits)


def _write_json_results(
    results: Iterable[SearchResult], hit_keys: Sequence[HitKey] | None
) -> Iterator[str]:
    yield '{"results":['
    for index, result in enumerate(results):
        yield "," * (index > 0)
        yield from _write_json_result(result, hit_keys)
    yield "]}"


def _write_json_result(result: SearchResult, hit_keys: Sequence[HitKey] | None) -> Iterator[str]:
    if result.error or result.hit_count <= _JSON_BLOCK_ITEMS:
        return iter([to_json(result.to_dict(hit_keys)).decode()])
    return _write_json_list(result.create_summary(), "hits", result.iterate_hit_dicts(hit_keys))


def _write_json_lines(items: Iterable[CompoundHit | LookupResult]) -> Iterator[str]:
    return (to_json(item.to_dict()).decode() + "\n" for item in items)


def _write_json_list(
    summary: Mapping[str, Any], key: str, items: Iterator[Mapping[str, Any]]
) -> Iterator[str]:
    """Yield the object `summary`, with the list `items` under `key`."""
    yield to_json({**summary, key: []}).decode().removesuffix("]}")
    separator = ""
    while block := list(islice(items, _JSON_BLOCK_ITEMS)):
        yield separator + to_json(block)[1:-1].decode()
        separator = ","
    yield "]}"
