"""Uploads, which start a load job or a dry run."""

import asyncio
from typing import Any

from fastapi import Request, Response
from pydantic import Field

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.models.jobs import Job, LoadForm
from congener.models.loading import LoadReport, Preview
from congener_service.api.concurrency import ConcurrencyLimit, cancellable_receive
from congener_service.api.dependencies import AppStateDependency, LibraryName
from congener_service.api.errors import (
    ContentTooLargeError,
    RequestTimeoutError,
)
from congener_service.api.multipart import MultipartUpload
from congener_service.api.routes.jobs import create_accepted_response
from congener_service.api.routing import create_router, declare_policy
from congener_service.api.state import AppState
from congener_service.jobs.dry_runs import preview_files, simulate_load
from congener_service.jobs.isolation import run_parser
from congener_service.jobs.requests import validate_load
from congener_service.jobs.store import JobDirectory

router = create_router("loads")

_START_LIMIT = ConcurrencyLimit("start an upload", 4)
_PREVIEW_LIMIT = ConcurrencyLimit("preview", 2)
_SIMULATION_LIMIT = ConcurrencyLimit("simulate a load", 1)


class DryRunResponse(Preview):
    """The detected layout and the first rows of the first file."""

    others: list[Preview] = Field(description="The previews of the other files.")
    report: LoadReport | None = Field(
        None, description="What the load would do, if the form has `mode` or `skip_known`."
    )


def _describe_upload_form() -> dict[str, Any]:
    file = {"type": "string", "format": "binary", "description": "Repeat it for several files."}
    options = LoadForm.model_json_schema()["properties"]
    options["skip_known"] = {
        "type": "string",
        "description": options["skip_known"]["description"] + " Separate the names with commas.",
    }
    for option in options.values():
        # Swagger UI fills a field that has no default with the word "string" or the first choice.
        if option.get("default") is None:
            option |= option.pop("anyOf", [{}])[0] | {"default": ""}
            if "enum" in option:
                option["enum"] = ["", *option["enum"]]
    schema = {"type": "object", "required": ["file"], "properties": {"file": file} | options}
    return {
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}
    }


@router.post(
    "/v1/libraries/{name}/loads",
    operation_id="upload",
    status_code=202,
    response_model=Job,
    responses={200: {"model": DryRunResponse, "description": "With `dry_run` or `preview`."}},
    openapi_extra=_describe_upload_form(),
)
@declare_policy(role="write", streams_body=True)
async def upload_files(state: AppStateDependency, name: LibraryName, request: Request) -> Response:
    """Load files in the background, in one transaction. A missing library is created."""
    _check_upload_size(state, int(request.headers.get("content-length", 0)))
    await state.limiter.run_in_thread(_START_LIMIT, state.catalog.resolve_fingerprint_config, name)
    reservation = await state.limiter.run_in_thread(_START_LIMIT, state.jobs.reserve_job)
    try:
        form = await _receive_upload(state, request, reservation.directory)
        paths = reservation.directory.list_uploaded_files()
        config = await asyncio.to_thread(validate_load, state.catalog, name, form, paths)
        if form.dry_run or form.preview:
            cancellable_receive.set(request.receive)  # a dry run writes nothing, so it may stop
            dry_run = await _execute_dry_run(state, name, form, config, reservation.directory)
            return Response(dry_run.model_dump_json(), media_type="application/json")
        job = await asyncio.to_thread(state.jobs.submit_job, reservation, "load", name, form)
    finally:
        await asyncio.to_thread(reservation.exit_stack.close)
    return create_accepted_response(state, job)


def _check_upload_size(state: AppState, size: int) -> None:
    if size > (limit := state.limits.max_upload_bytes):
        raise ContentTooLargeError(
            "max_upload_bytes", limit, "Compress the file, or split it into several loads"
        )


async def _receive_upload(state: AppState, request: Request, directory: JobDirectory) -> LoadForm:
    size, chunks, timeout_seconds = 0, request.stream(), state.limits.max_request_seconds
    with MultipartUpload(
        request.headers.get("content-type", ""), directory.upload_directory
    ) as upload:
        try:
            while chunk := await asyncio.wait_for(anext(chunks), timeout_seconds):
                _check_upload_size(state, size := size + len(chunk))
                await asyncio.to_thread(upload.write_chunk, chunk)
        except TimeoutError:
            raise RequestTimeoutError(timeout_seconds) from None
        return upload.finish_upload()


async def _execute_dry_run(
    state: AppState, name: str, form: LoadForm, config: FingerprintConfig, directory: JobDirectory
) -> DryRunResponse:
    arguments = directory.list_uploaded_files(), config, form, state.limits
    first, *others = await state.limiter.run_in_thread(
        _PREVIEW_LIMIT, run_parser, state.settings, preview_files, *arguments
    )
    dry_run = DryRunResponse(**dict(first), others=others)
    if form.model_fields_set & {"mode", "skip_known"} and not form.preview:
        dry_run.report = await state.limiter.run_in_thread(
            _SIMULATION_LIMIT, simulate_load, state.settings, name, form, directory
        )
    return dry_run
