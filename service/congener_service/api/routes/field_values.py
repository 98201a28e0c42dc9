"""Queries over the values of fields, for a search box and for the inputs of text filters."""

from fastapi import Response
from pydantic_core import to_json

from congener.library.base import BaseLibrary
from congener.models.field_values import (
    NamesRequest,
    NamesResponse,
    SuggestOptions,
    SuggestResponse,
)
from congener.search.field_values import resolve_names, suggest_values
from congener_service.api.dependencies import AppStateDependency, LibraryNames
from congener_service.api.queries import is_bulk_response, run_query
from congener_service.api.responses import SerializedJsonResponse
from congener_service.api.routing import create_router, declare_policy

router = create_router("search")


@router.post(
    "/v1/libraries/{name}/values", operation_id="suggest_values", response_model=SuggestResponse
)
@declare_policy(role="read")
async def suggest_field_values(
    state: AppStateDependency, name: LibraryNames, request: SuggestOptions
) -> Response:
    """List the values of a field that contain a text."""

    def create_response(libraries: BaseLibrary) -> Response:
        with libraries.open_searcher() as searcher:
            response = SuggestResponse(values=suggest_values(searcher, request))
        return SerializedJsonResponse(to_json(response))

    workload = "values", request.field
    return await run_query(state, name, create_response, workload=workload, is_bulk=False)


@router.post(
    "/v1/libraries/{name}/names", operation_id="resolve_names", response_model=NamesResponse
)
@declare_policy(role="read")
async def resolve_compound_names(
    state: AppStateDependency, name: LibraryNames, request: NamesRequest
) -> Response:
    """Find compounds by id, or else by the whole value of any field, in any letter case."""

    def create_response(libraries: BaseLibrary) -> Response:
        with libraries.open_searcher() as searcher:
            results = resolve_names(searcher, request.names, request.ids_only)
        return SerializedJsonResponse(to_json(NamesResponse(results=results)))

    return await run_query(
        state,
        name,
        create_response,
        workload=("names", request.ids_only),
        is_bulk=is_bulk_response(len(request.names), "json"),
    )
