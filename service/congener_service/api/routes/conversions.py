"""Conversion of files, hits and patterns, so that clients need no chemistry or format code."""

from tempfile import NamedTemporaryFile
from typing import Annotated

from fastapi import Query as Parameter
from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field

from congener.chemistry.pattern_drawing import convert_pattern
from congener.errors import InvalidInputError
from congener.formats.writers import ResultFileFormat, write_hits
from congener.library.export import write_compound_hits
from congener.models.find import CompoundHitResponse
from congener.models.search import FailedQuery, HitResponse, Query
from congener.runtime.process_pool import get_shared_pool
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency
from congener_service.api.errors import HttpError
from congener_service.api.query_files import parse_query_file
from congener_service.api.request_parsing import RequestModel
from congener_service.api.responses import (
    create_download_response,
    describe_file_responses,
    spool_chunks,
)
from congener_service.api.routing import create_router, declare_policy
from congener_service.api.state import AppState
from congener_service.jobs.isolation import run_parser

router = create_router("search")

_EXPORT_LIMIT = ConcurrencyLimit("export hits", 2)
_PARSE_LIMIT = ConcurrencyLimit("parse queries", 2)
_PATTERN_LIMIT = ConcurrencyLimit("convert patterns", 3)
_FILE_CONTENT = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class _FindHit(CompoundHitResponse):
    """A hit without a score. An invalid search hit must not pass as one."""

    model_config = ConfigDict(extra="forbid", title="FindHit")


class ExportHitsRequest(RequestModel):
    """A subset of the hits in a response of search, or of find."""

    query_id: str = Field("1", description="The value of the file's `query_id` column.")
    query_ids: list[str] | None = Field(
        None, fail_fast=True, description="Each hit's `query_id`, for a batch."
    )
    fields: list[str] | None = Field(
        None, fail_fast=True, description="The field columns; by default, those of the hits."
    )
    hits: (
        Annotated[list[HitResponse], Field(fail_fast=True)]
        | Annotated[list[_FindHit], Field(fail_fast=True)]
    )


class QueriesResponse(BaseModel):
    """Each row of a file as SMILES, named by its id. An invalid row has an `error`."""

    queries: list[Query | FailedQuery]


class PatternRequest(RequestModel):
    """A pattern in any notation that `contains` takes."""

    pattern: str = Field(examples=["c1ccccc1[F,Cl]"])


class PatternNotationsResponse(BaseModel):
    """The pattern as text and as a drawing."""

    smarts: str
    molfile: str | None = Field(description="Null if a drawing would lose a condition.")
    smiles: str | None = Field(description="A molecule of the drawing's shape, to align to.")


@router.post(
    "/v1/hits",
    operation_id="write_chosen_hits",
    response_class=Response,
    responses=describe_file_responses("csv", "sdf", "xlsx", "parquet"),
)
@declare_policy(role="read")
async def export_hits(
    state: AppStateDependency, request: ExportHitsRequest, format: ResultFileFormat = "csv"
) -> Response:
    """Write the selected hits in the same file format as a search, or without scores, a find."""
    state.limits.check_limit("max_k", len(request.hits), "the number of hits")
    query_ids = request.query_ids or [request.query_id] * len(request.hits)
    if len(query_ids) != len(request.hits):
        raise InvalidInputError(
            f"query_ids has {len(query_ids)} items, but hits has {len(request.hits)}"
        )

    def create_response() -> Response:
        hits, limits = request.hits, state.limits
        fields = request.fields
        if fields is None:
            fields = list({name: None for hit in hits for name in hit.fields})
        if format != "sdf":  # quadratic if the hits share no fields
            limits.check_limit("max_request_bytes", len(fields) * len(hits), "the number of cells")
        if find_hits := [hit for hit in hits if isinstance(hit, _FindHit)]:
            is_group = len({hit.library for hit in hits}) > 1
            chunks = write_compound_hits(
                find_hits, fields, format, limits, has_library_field=is_group, are_stored=False
            )
        else:
            rows = zip(
                query_ids, (hit for hit in hits if isinstance(hit, HitResponse)), strict=True
            )
            chunks = write_hits(rows, fields, format, limits, are_stored=False)
        return create_download_response(spool_chunks(chunks, state.settings), format, "hits")

    return await state.limiter.run_in_thread(_EXPORT_LIMIT, create_response)


@router.post(
    "/v1/queries",
    operation_id="read_queries",
    response_model_exclude_none=True,
    openapi_extra={"requestBody": {"required": True, "content": _FILE_CONTENT}},
)
@declare_policy(role="read")
async def read_queries(
    state: AppStateDependency,
    request: Request,
    name: Annotated[str, Parameter(max_length=200, description="For rows with no id.")] = "list",
) -> QueriesResponse:
    """Parse the body, a file in any loadable format, as the queries of a batch."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise HttpError(415, "send the file itself as the body, as curl --data-binary @FILE does")
    contents = await request.body()
    return await state.limiter.run_in_thread(
        _PARSE_LIMIT, _parse_queries, state, contents, name or "list"
    )


@router.post("/v1/patterns", operation_id="convert_pattern")
@declare_policy(role="read")
async def convert_pattern_notation(
    state: AppStateDependency, request: PatternRequest
) -> PatternNotationsResponse:
    """Convert a drawing with query features to SMARTS, or a pattern to a drawing."""

    def create_response() -> PatternNotationsResponse:
        timeout = state.limits.max_structure_seconds
        drawing = get_shared_pool().run_task(
            convert_pattern, request.pattern, state.limits, timeout_seconds=timeout
        )
        return PatternNotationsResponse(**drawing._asdict())

    return await state.limiter.run_in_thread(_PATTERN_LIMIT, create_response)


def _parse_queries(state: AppState, contents: bytes, name: str) -> QueriesResponse:
    with NamedTemporaryFile(dir=state.settings.create_spool_directory()) as file:
        file.write(contents)
        file.flush()
        rows = run_parser(state.settings, parse_query_file, file.name, name, state.limits)
    return QueriesResponse(
        queries=[(FailedQuery if "error" in row else Query).model_validate(row) for row in rows]
    )
