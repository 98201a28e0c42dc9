"""Reading a file of queries for a client that has no RDKit, as the command line reads it."""

from tempfile import NamedTemporaryFile
from typing import Annotated

from fastapi import Query, Request, Response

from congener.models.parsed_files import ParsedFile, ParseOptions
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency
from congener_service.api.record_files import serialize_records
from congener_service.api.responses import SerializedJsonResponse
from congener_service.api.routing import create_router, declare_policy
from congener_service.jobs.isolation import run_parser

router = create_router("search")

_PARSE_LIMIT = ConcurrencyLimit("parse queries", 2)
_FILE_CONTENT = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post(
    "/v1/records",
    operation_id="read_records",
    response_model=ParsedFile,
    openapi_extra={"requestBody": {"required": True, "content": _FILE_CONTENT}},
)
@declare_policy(role="read")
async def read_records(
    state: AppStateDependency, request: Request, options: Annotated[ParseOptions, Query()]
) -> Response:
    """Return the detected columns and the rows of the body, a file in any loadable format."""
    contents = await request.body()

    def parse_contents() -> bytes:
        with NamedTemporaryFile(dir=state.settings.create_spool_directory()) as file:
            file.write(contents)
            file.flush()
            return run_parser(state.settings, serialize_records, file.name, options, state.limits)

    return SerializedJsonResponse(await state.limiter.run_in_thread(_PARSE_LIMIT, parse_contents))
