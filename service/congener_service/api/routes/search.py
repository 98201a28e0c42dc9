"""Similarity search: single queries and batches."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import fastapi
from fastapi import Request, Response
from pydantic import BaseModel, Field

from congener.chemistry.cost_estimation import is_inexpensive
from congener.errors import InvalidInputError
from congener.library.base import BaseLibrary
from congener.library.export import ResultFormat, serialize_result, write_results
from congener.models.results import SearchResult
from congener.models.search import (
    DEFAULT_K,
    BatchRequest,
    BatchResponse,
    Query,
    RequestOptions,
    SearchOptions,
    SearchRequest,
    SearchResponse,
)
from congener.models.validation import validate_model
from congener_service.api.dependencies import AppStateDependency, BodySize, LibraryNames
from congener_service.api.middleware.body_limit import SMALL_BODY_BYTES
from congener_service.api.queries import (
    create_batch_response,
    create_filter_key,
    is_bulk_response,
    run_query,
)
from congener_service.api.query_parameters import SearchParameters, validate_url_encoding
from congener_service.api.responses import (
    SerializedJsonResponse,
    describe_file_responses,
)
from congener_service.api.routing import create_router, declare_policy
from congener_service.api.state import AppState

router = create_router("search")

_FILE_RESPONSES = describe_file_responses("csv", "sdf", "xlsx", "parquet")

# Bounds on a search that runs inline on the event loop, which saves two thread switches.
_MAX_INLINE_BODY_BYTES = 500
_MAX_INLINE_K = 100
_MIN_INLINE_THRESHOLD = 0.6


class _QueryList(BaseModel):
    queries: list[Query] = Field(fail_fast=True)


@router.post(
    "/v1/libraries/{name}/search",
    operation_id="search",
    response_model=SearchResponse,
    responses=_FILE_RESPONSES,
)
@declare_policy(role="read", has_fast_path=True)
async def search_libraries(
    state: AppStateDependency,
    name: LibraryNames,
    request: SearchRequest,
    body_size: BodySize,
    format: ResultFormat = "json",
) -> Response:
    """Find the compounds that are most similar to one query.

    With CSV or SDF, the header `Congener-Truncated-Queries` is 1 if `max_k` truncated the hits.
    """
    write = _create_writer(request, format)
    if format == "json" and body_size <= _MAX_INLINE_BODY_BYTES:
        library = state.catalog.get_open_library(name)
        if library is not None and _can_search_inline(library, request):
            return _create_json_response(library.search(request, request), request)

    def create_response(libraries: BaseLibrary) -> Response:
        result = libraries.search(request, request)
        if format == "json":
            return _create_json_response(result, request)
        return create_batch_response(state, libraries, [result], write, format)

    is_large = body_size > SMALL_BODY_BYTES
    return await _run_search(state, name, request, format, create_response, is_large=is_large)


@router.get(
    "/v1/libraries/{name}/search",
    operation_id="search_by_url",
    response_model=SearchResponse,
    responses=_FILE_RESPONSES,
)
@declare_policy(role="read")
async def search_by_url(
    state: AppStateDependency,
    name: LibraryNames,
    parameters: Annotated[SearchParameters, fastapi.Query()],
    request: Request,
) -> Response:
    """Search for one query. Percent-encode each value, and end the URL with `format`."""
    validate_url_encoding(request)
    options = await parameters.build_options(SearchRequest, state, name)
    return await search_libraries(state, name, options, len(request.url.query), parameters.format)


@router.post(
    "/v1/libraries/{name}/search/batch",
    operation_id="search_batch",
    response_model=BatchResponse,
    responses=_FILE_RESPONSES,
)
@declare_policy(role="read")
async def search_batch(
    state: AppStateDependency,
    name: LibraryNames,
    request: BatchRequest,
    format: ResultFormat = "json",
) -> Response:
    """Search many queries on all cores. The result of an invalid query has an `error`.

    CSV and SDF cannot represent errors, so the header `Congener-Failed-Queries` counts them.
    `Congener-Truncated-Queries` counts the queries whose hits `max_k` truncated.
    """
    query_count = len(request.queries) if isinstance(request.queries, list) else 0
    state.limits.check_limit("max_batch_queries", query_count, "the number of queries")
    write = _create_writer(request, format)

    def create_response(libraries: BaseLibrary) -> Response:
        queries = validate_model(_QueryList, {"queries": request.queries}).queries
        results = libraries.search_request(queries, request)
        return create_batch_response(state, libraries, results, write, format)

    return await _run_search(state, name, request, format, create_response, query_count)


def _can_search_inline(library: BaseLibrary, request: SearchRequest) -> bool:
    """Return whether the search is short, and needs neither a build nor a worker process."""
    if request.k is not None:
        has_few_hits = request.k <= _MAX_INLINE_K
    else:
        has_few_hits = request.threshold is None or request.threshold >= _MIN_INLINE_THRESHOLD
    may_need_build = (
        request.has_filters
        or request.unique
        or request.diverse
        or request.approximate
        or request.measure == "bhattacharyya"
    )
    if may_need_build or not has_few_hits or not library.is_search_fast():
        return False
    notation, value = request.get_kind_and_value()
    if notation == "id":  # the stored compound may have any size
        return False
    return notation == "counts" or is_inexpensive(library.fingerprint_config, value, notation)


async def _run_search(
    state: AppState,
    library_names: str,
    options: SearchOptions,
    format: ResultFormat,
    create_response: Callable[[BaseLibrary], Response],
    query_count: int = 1,
    is_large: bool = False,
) -> Response:
    hit_count = query_count * max(options.k or 0, DEFAULT_K)
    return await run_query(
        state,
        library_names,
        create_response,
        workload=("search", query_count > 1, create_filter_key(options)),
        is_bulk=is_large or is_bulk_response(hit_count, format),
        column_names=options.list_column_names(),
    )


def _create_writer(
    options: RequestOptions, format: ResultFormat
) -> Callable[..., Iterator[str | bytes]]:
    if options.hit_keys and format != "json":
        raise InvalidInputError(f"`hit_keys` applies to format=json, not to format={format}")
    return partial(write_results, hit_keys=options.hit_keys)


def _create_json_response(result: SearchResult, options: RequestOptions) -> Response:
    return SerializedJsonResponse(serialize_result(result, options.hit_keys))
