"""The stored result of a job.

It is a JSON Lines file: a `ResultHeader`, and then the `to_dict()` of each result. Only
`neighbors` has more than one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from congener.errors import InvalidInputError, LimitError
from congener.formats.analysis_results import AnalysisFormat, write_analysis_result
from congener.library.export import ResultFormat, write_results
from congener.limits import Limits
from congener.models.analysis import AnalysisResult, ClusterResult, PickResult, SplitResult
from congener.models.jobs import JobKind
from congener.models.results import SearchResult

JobResultFormat = Literal[AnalysisFormat, ResultFormat, "jsonl"]

_RESULT_CLASSES: dict[JobKind, type[AnalysisResult]] = {
    "cluster": ClusterResult,
    "pick": PickResult,
    "split": SplitResult,
}
_LINES_PER_CHUNK = 64


class ResultHeader(BaseModel):
    """What converting a result needs from its libraries, which may change after the job."""

    submitted_names: dict[str, str] = {}  # by the name that each library had while the job ran
    field_names: list[str] = []
    is_json_only: bool = False  # the description of a copy, or a matrix of neighbors


def write_result_file(
    path: Path, header: ResultHeader, results: Iterable[Mapping[str, Any]], max_bytes: int
) -> None:
    """Write `results` to `path`, or raise `LimitError` once the file exceeds `max_bytes`."""
    with path.open("wb") as file:
        size = 0
        for entry in chain([header], results):
            size += file.write(to_json(entry) + b"\n")
            if size > max_bytes:
                raise LimitError(
                    f"the result exceeds max_result_bytes = {max_bytes:,}. Request fewer hits, "
                    "or run the command on the data directory"
                )


def convert_result_file(
    path: Path,
    kind: JobKind,
    format: JobResultFormat,
    limits: Limits,
    get_current_name: Callable[[str], str],
) -> Iterator[str | bytes]:
    """Yield the result at `path` as chunks of a file in `format`, with current library names."""
    with path.open("rb") as file:
        header = ResultHeader.model_validate_json(file.readline())
        names = {name: get_current_name(first) for name, first in header.submitted_names.items()}
        is_renamed = any(name != current_name for name, current_name in names.items())
        results = (_rename_libraries(from_json(line), names) for line in file)
        if format in ("json", "jsonl"):
            lines = (to_json(result) + b"\n" for result in results) if is_renamed else file
            is_list = format == "json" and kind == "neighbors" and not header.is_json_only
            yield from _join_into_list(lines) if is_list else _join_into_chunks(lines, b"")
        elif header.is_json_only:
            raise InvalidInputError(f"this result is JSON, so it has no `format={format}`")
        elif kind == "neighbors":
            search_results = map(SearchResult.from_dict, results)
            yield from write_results(search_results, header.field_names, format, limits)
        else:
            result = _RESULT_CLASSES[kind].from_dict(next(results))
            yield from write_analysis_result(result, format, limits)


def _join_into_list(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Yield `lines` as the response of a batch search, without parsing them."""
    yield b'{"results":['
    for index, chunk in enumerate(_join_into_chunks(lines, b",")):
        yield b"," + chunk if index else chunk
    yield b"]}"


def _join_into_chunks(lines: Iterator[bytes], separator: bytes) -> Iterator[bytes]:
    while chunk := separator.join(islice(lines, _LINES_PER_CHUNK)):
        yield chunk


def _rename_libraries(result: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    for hit in result.get("hits", ()):
        hit["library"] = names[hit["library"]]
    if result.get("libraries"):
        result["libraries"] = [names[name] for name in result["libraries"]]
    return result
