"""The requests that start an analysis or a copy as a job."""

from collections.abc import Callable

from fastapi import Request, Response
from pydantic import ConfigDict

from congener.models.analysis import ClusterOptions, PickOptions, SplitOptions
from congener.models.filters import FilterOptions
from congener.models.jobs import AnalysisKind, CopyRequest, Job, NeighborsRequest
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency, LibraryName, LibraryNames
from congener_service.api.routes.jobs import create_accepted_response
from congener_service.api.routing import Endpoint, create_router, declare_policy
from congener_service.api.state import AppState
from congener_service.jobs.requests import validate_analysis

router = create_router("analysis")


class ClusterRequest(ClusterOptions):
    """The threshold, the method and any filters."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"threshold": 0.6}]})


class PickRequest(PickOptions):
    """The number of compounds, the libraries to avoid and any filters."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"n": 10}]})


class SplitRequest(SplitOptions):
    """The threshold, the test fraction and any filters."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"threshold": 0.5}]})


def _declare_job_route(kind: str, operation_id: str) -> Callable[[Endpoint], Endpoint]:
    path = f"/v1/libraries/{{name}}/{kind}"
    return router.post(path, operation_id=operation_id, status_code=202, response_model=Job)


@_declare_job_route("cluster", "cluster")
@declare_policy(role="read")
async def start_cluster(
    state: AppStateDependency, name: LibraryNames, options: ClusterRequest, request: Request
) -> Response:
    """Cluster the compounds by Butina's or the leader algorithm."""
    return await _start_analysis(state, request, "cluster", name, options)


@_declare_job_route("pick", "pick")
@declare_policy(role="read")
async def start_pick(
    state: AppStateDependency, name: LibraryNames, options: PickRequest, request: Request
) -> Response:
    """Pick diverse compounds by MaxMin."""
    return await _start_analysis(state, request, "pick", name, options)


@_declare_job_route("split", "split")
@declare_policy(role="read")
async def start_split(
    state: AppStateDependency, name: LibraryNames, options: SplitRequest, request: Request
) -> Response:
    """Split the compounds so that no train-test pair reaches the threshold."""
    return await _start_analysis(state, request, "split", name, options)


@_declare_job_route("neighbors", "neighbors")
@declare_policy(role="read")
async def start_neighbors(
    state: AppStateDependency, name: LibraryNames, options: NeighborsRequest, request: Request
) -> Response:
    """Find every compound's nearest neighbors, or all pairs at or above a threshold."""
    return await _start_analysis(state, request, "neighbors", name, options)


@_declare_job_route("copy", "copy_library")
@declare_policy(role="write", assigns_name=True)
async def start_copy(
    state: AppStateDependency, name: LibraryName, options: CopyRequest
) -> Response:
    """Copy a library, optionally with another fingerprint or standardization."""

    def submit_copy() -> Job:
        state.catalog.validate_copy(
            name, options.name, fingerprint=options.fingerprint, standardize=options.standardize
        )
        reservation = state.jobs.reserve_job()
        with reservation.exit_stack:
            return state.jobs.submit_job(reservation, "copy", name, options)

    job = await state.limiter.run_in_thread(ConcurrencyLimit(("manage", name), 1), submit_copy)
    return create_accepted_response(state, job)


async def _start_analysis(
    state: AppState, request: Request, kind: AnalysisKind, names: str, options: FilterOptions
) -> Response:
    def submit_analysis() -> Job:
        validate_analysis(state.catalog, names, options)
        reservation = state.jobs.reserve_job("analyses", request.user.label)
        with reservation.exit_stack:
            return state.jobs.submit_job(reservation, kind, names, options)

    limit = ConcurrencyLimit(("start an analysis", names), 2)
    return create_accepted_response(
        state, await state.limiter.run_in_thread(limit, submit_analysis)
    )
