"""Lookup of compounds by structure or InChIKey."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from congener.errors import InvalidInputError
from congener.library.base import BaseLibrary
from congener.library.export import LookupFormat, write_lookup_results
from congener.models.lookup import LookupQuery, LookupRequest, LookupResponse
from congener.models.validation import validate_model
from congener_service.api.dependencies import AppStateDependency, BodySize, LibraryNames
from congener_service.api.middleware.body_limit import SMALL_BODY_BYTES
from congener_service.api.queries import create_batch_response, is_bulk_response, run_query
from congener_service.api.query_parameters import LookupParameters, validate_url_encoding
from congener_service.api.responses import describe_file_responses
from congener_service.api.routing import create_router, declare_policy

router = create_router("search")

_FILE_RESPONSES = describe_file_responses("csv", "sdf", "jsonl", "xlsx", "parquet")


class _QueryList(BaseModel):
    queries: list[LookupQuery] = Field(fail_fast=True)


@router.post(
    "/v1/libraries/{name}/lookup",
    operation_id="lookup",
    response_model=LookupResponse,
    responses=_FILE_RESPONSES,
)
@declare_policy(role="read", has_fast_path=True)
async def look_up_compounds(
    state: AppStateDependency,
    name: LibraryNames,
    request: LookupRequest,
    body_size: BodySize,
    format: LookupFormat = "json",
) -> Response:
    """Classify each query as identical, same parent, tautomer, stereoisomer or new.

    Every query has a row in every format. The headers are those of a batch search.
    """
    raw_queries: list[object] = [*request.queries] if isinstance(request.queries, list) else []
    state.limits.check_limit("max_batch_queries", len(raw_queries), "the number of queries")
    # The first lookup by InChIKey waits for a column, which must not delay lookups by structure.
    has_keys = any(isinstance(query, dict) and query.get("inchikey") for query in raw_queries)

    def create_response(libraries: BaseLibrary) -> Response:
        queries = validate_model(_QueryList, {"queries": request.queries}).queries
        results = libraries.lookup_request(queries)
        return create_batch_response(state, libraries, results, write_lookup_results, format)

    return await run_query(
        state,
        name,
        create_response,
        workload=("lookup", len(raw_queries) > 1, has_keys),
        is_bulk=body_size > SMALL_BODY_BYTES or is_bulk_response(len(raw_queries), format),
    )


@router.get(
    "/v1/libraries/{name}/lookup",
    operation_id="lookup_by_url",
    response_model=LookupResponse,
    responses=_FILE_RESPONSES,
)
@declare_policy(role="read")
async def look_up_by_url(
    state: AppStateDependency,
    name: LibraryNames,
    parameters: Annotated[LookupParameters, Query()],
    request: Request,
) -> Response:
    """Look up structures or InChIKeys. Percent-encode each value, and end the URL with `format`."""
    validate_url_encoding(request)
    items = request.query_params.multi_items()
    if not (queries := [{kind: value} for kind, value in items if kind != "format"]):
        raise InvalidInputError("specify a query with smiles, inchi, inchikey or molfile")
    body = validate_model(LookupRequest, {"queries": queries})
    return await look_up_compounds(state, name, body, len(request.url.query), parameters.format)
