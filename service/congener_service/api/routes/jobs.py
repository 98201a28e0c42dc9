"""Listing, reading and cancelling jobs, and downloading their output."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, get_args

from fastapi import Query, Request, Response

from congener.formats.tables import BYTE_ORDER_MARK
from congener.models.jobs import Job, JobListResponse
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency
from congener_service.api.responses import create_download_response, describe_file_responses
from congener_service.api.routing import create_router, declare_policy
from congener_service.api.spooling import BLOCK_BYTES
from congener_service.api.state import AppState
from congener_service.auth.permissions import require_permission
from congener_service.jobs.results import JobResultFormat

router = create_router("jobs")

_READ_LIMIT = ConcurrencyLimit("read a job", 4)
_LIST_LIMIT = ConcurrencyLimit("list jobs", 2)
_CANCEL_LIMIT = ConcurrencyLimit("cancel", 8)
_RESULT_LIMIT = ConcurrencyLimit("download a result", 2)


@router.get("/v1/jobs", operation_id="list_jobs")
@declare_policy(role="read")
async def list_jobs(
    state: AppStateDependency,
    library: Annotated[str | None, Query(description="Only the jobs of this library.")] = None,
) -> JobListResponse:
    """List the active and the finished jobs, newest first."""
    jobs = await state.limiter.run_in_thread(_LIST_LIMIT, state.jobs.history.list_jobs, library)
    return JobListResponse(jobs=jobs)


@router.get("/v1/jobs/{id}", operation_id="get_job")
@declare_policy(role="read")
async def get_job(state: AppStateDependency, id: str) -> Job:
    """Return a job's progress and, once a load is done, its report."""
    return await state.limiter.run_in_thread(_READ_LIMIT, state.jobs.history.get_job, id)


@router.delete(
    "/v1/jobs/{id}",
    operation_id="cancel_job",
    responses={202: {"model": Job, "description": "Still stopping."}},
)
@declare_policy(role="read")
async def cancel_job(
    state: AppStateDependency, id: str, request: Request, response: Response
) -> Job:
    """Cancel a job. The response's `state` is `done` if it had already committed.

    This requires the role write, except for an analysis that the same key started.
    """

    def authorize_and_cancel() -> Job:
        if not state.jobs.history.find_directory(id).is_analysis_of(request.user.label):
            require_permission(request.user, None, "write")
        return state.jobs.cancel_job(id)

    job = await state.limiter.run_in_thread(_CANCEL_LIMIT, authorize_and_cancel)
    response.status_code = 200 if job.is_finished else 202
    return job


@router.get(
    "/v1/jobs/{id}/result",
    operation_id="download_result",
    response_class=Response,
    responses=describe_file_responses(*get_args(JobResultFormat)),
)
@declare_policy(role="read")
async def download_result(
    state: AppStateDependency, id: str, format: JobResultFormat = "json"
) -> Response:
    """Download the result of an analysis, or the description of a copy."""

    def create_response() -> Response:
        history = state.jobs.history
        chunks = history.read_result(id, format)
        return create_download_response(chunks, format, history.get_job(id).kind)

    return await state.limiter.run_in_thread(_RESULT_LIMIT, create_response)


@router.get(
    "/v1/jobs/{id}/rejects",
    operation_id="download_rejects",
    response_class=Response,
    responses=describe_file_responses("csv"),
)
@declare_policy(role="read")
async def download_rejects(
    state: AppStateDependency, id: str, format: Literal["csv", "csv-bom"] = "csv"
) -> Response:
    """Download every rejected row with its reason, as a file to correct and reload."""

    def create_response() -> Response:
        path = state.jobs.history.get_rejects_path(id)
        stem = f"{state.jobs.history.get_job(id).library}.rejects"
        return create_download_response(_read_blocks(path, format == "csv-bom"), format, stem)

    return await state.limiter.run_in_thread(_READ_LIMIT, create_response)


@router.get(
    "/v1/jobs/{id}/skips",
    operation_id="download_skips",
    response_class=Response,
    responses=describe_file_responses("jsonl"),
)
@declare_policy(role="read")
async def download_skips(state: AppStateDependency, id: str) -> Response:
    """Download every row that `skip_known` omitted, with the compound that it matched."""

    def create_response() -> Response:
        path = state.jobs.history.get_skips_path(id)
        return create_download_response(_read_blocks(path), "jsonl", "skips")

    return await state.limiter.run_in_thread(_READ_LIMIT, create_response)


def create_accepted_response(state: AppState, job: Job) -> Response:
    """Return the 202 response for a submitted job."""
    location = {"Location": f"{state.settings.root_path}/v1/jobs/{job.id}"}
    return Response(job.model_dump_json(), 202, location, "application/json")


def _read_blocks(path: Path, has_byte_order_mark: bool = False) -> Iterator[str | bytes]:
    with path.open("rb") as file:
        if has_byte_order_mark:
            yield BYTE_ORDER_MARK
        yield from iter(partial(file.read, BLOCK_BYTES), b"")
