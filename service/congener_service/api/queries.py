"""What the query routes share: a queue for each workload, and the response of a batch."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from fastapi import Response

from congener.library.base import BaseLibrary
from congener.limits import Limits
from congener.models.filters import FilterOptions
from congener.models.lookup import LookupResult
from congener.models.results import SearchResult
from congener.runtime.thread_pool import get_core_count
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.responses import (
    create_download_response,
    set_attachment_name,
    spool_chunks,
)
from congener_service.api.state import AppState

Result = TypeVar("Result", SearchResult, LookupResult)
Format = TypeVar("Format", bound=str)

_MAX_INTERACTIVE_HITS = 1_000
_INTERACTIVE_CONCURRENCY = get_core_count() + 1
_BULK_CONCURRENCY = 2


async def run_query(
    state: AppState,
    library_names: str,
    create_response: Callable[[BaseLibrary], Response],
    *,
    workload: Hashable,
    is_bulk: bool,
    column_names: Sequence[str] = (),
) -> Response:
    """Call `create_response` in a thread, and then schedule the builds of `column_names`.

    A query waits only for others with the same `library_names`, `workload` and `is_bulk`.
    """

    def open_and_respond() -> Response:
        libraries = state.catalog.open_libraries(library_names)
        response = create_response(libraries)
        # Not earlier, since starting a build's worker processes would delay this response.
        state.column_builder.schedule_builds(library_names, column_names)
        return response

    concurrency = _BULK_CONCURRENCY if is_bulk else _INTERACTIVE_CONCURRENCY
    limit = ConcurrencyLimit((library_names, workload, is_bulk), concurrency)
    return await state.limiter.run_in_thread(
        limit, state.build_progress.track_progress, library_names, open_and_respond
    )


def create_batch_response(
    state: AppState,
    libraries: BaseLibrary,
    results: Iterable[Result],
    write_results: Callable[
        [Iterable[Result], Sequence[str], Format, Limits], Iterator[str | bytes]
    ],
    format: Format,
) -> Response:
    """Return `results` as a file, with headers that count the failed and truncated queries."""
    failed_count = truncated_count = 0

    def iterate_and_count_results() -> Iterator[Result]:
        nonlocal failed_count, truncated_count
        for result in results:
            failed_count += result.error is not None
            truncated_count += result.truncated
            yield result

    field_names = libraries.get_field_names()
    chunks = write_results(iterate_and_count_results(), field_names, format, state.limits)
    response = create_download_response(spool_chunks(chunks, state.settings), format, "hits")
    if truncated_count:  # unlike a header, the name is preserved with the saved file
        set_attachment_name(response, format, "hits-truncated")
    response.headers["Congener-Failed-Queries"] = str(failed_count)
    response.headers["Congener-Truncated-Queries"] = str(truncated_count)
    return response


def is_bulk_response(hit_count: int, format: str) -> bool:
    """Return whether writing `hit_count` hits in `format` is too slow for an interactive queue."""
    return hit_count > _MAX_INTERACTIVE_HITS or format in ("sdf", "xlsx")


def create_filter_key(options: FilterOptions) -> Hashable:
    """Return the parts of `options` that can make a query slow: columns, patterns and `not_in`."""
    columns = *options.get_property_ranges(), *options.list_column_names(), *(options.fields or ())
    return tuple(map(frozenset, (columns, options.contains, options.lacks, options.not_in)))
