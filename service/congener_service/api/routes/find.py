"""Filters with no similarity query."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import ConfigDict
from pydantic_core import to_json

from congener.library.base import BaseLibrary
from congener.library.export import FindFormat, write_find_result
from congener.models.find import FindOptions, FindResponse
from congener_service.api.dependencies import AppStateDependency, BodySize, LibraryNames
from congener_service.api.middleware.body_limit import SMALL_BODY_BYTES
from congener_service.api.queries import create_filter_key, is_bulk_response, run_query
from congener_service.api.query_parameters import FindParameters, validate_url_encoding
from congener_service.api.responses import (
    SerializedJsonResponse,
    create_download_response,
    describe_file_responses,
    spool_chunks,
)
from congener_service.api.routing import create_router, declare_policy

router = create_router("search")

_FILE_RESPONSES = describe_file_responses("csv", "sdf", "smiles", "jsonl", "xlsx", "parquet")


class FindRequest(FindOptions):
    """Filters, and the page of their matches to return."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"contains": ["c1ccccc1O"]}]})


@router.post(
    "/v1/libraries/{name}/find",
    operation_id="find",
    response_model=FindResponse,
    responses=_FILE_RESPONSES,
)
@declare_policy(role="read", has_fast_path=True)
async def find_compounds(
    state: AppStateDependency,
    name: LibraryNames,
    request: FindRequest,
    body_size: BodySize,
    format: FindFormat = "json",
    all: Annotated[bool, Query(description="Return every hit, instead of one page.")] = False,
) -> Response:
    """List the compounds that pass the filters, a page at a time.

    A file has `total` and `next` in the headers `Congener-Total` and `Congener-Next`, unless null.
    """

    def create_response(libraries: BaseLibrary) -> Response:
        result = libraries.find(request, limit=0, count=True) if all else libraries.find(request)
        if all:
            state.limits.check_limit("max_batch_hits", result.total or 0, "the number of hits")
        elif format == "json":
            return SerializedJsonResponse(to_json(result.to_dict()))
        hits = libraries.find_each(request) if all else result.hits
        chunks = write_find_result(result, hits, libraries, format)
        response = create_download_response(spool_chunks(chunks, state.settings), format, "hits")
        for header, value in ("Congener-Total", result.total), ("Congener-Next", result.next):
            if value is not None:
                response.headers[header] = str(value)
        return response

    return await run_query(
        state,
        name,
        create_response,
        workload=("find", request.count, create_filter_key(request)),
        is_bulk=all or body_size > SMALL_BODY_BYTES or is_bulk_response(request.limit, format),
        column_names=request.list_column_names(),
    )


@router.get(
    "/v1/libraries/{name}/find",
    operation_id="find_by_url",
    response_model=FindResponse,
    responses=_FILE_RESPONSES,
)
@declare_policy(role="read")
async def find_by_url(
    state: AppStateDependency,
    name: LibraryNames,
    parameters: Annotated[FindParameters, Query()],
    request: Request,
) -> Response:
    """List the matches of filters. Percent-encode each value, and end the URL with `format`."""
    validate_url_encoding(request)
    options = await parameters.build_options(FindRequest, state, name)
    url_size = len(request.url.query)
    return await find_compounds(state, name, options, url_size, parameters.format, parameters.all)
