"""Sketch creation, sketch-based comparison, and the token frequencies that a fit needs."""

from typing import Annotated

from fastapi import Query, Response
from pydantic_core import to_json

from congener.library.base import BaseLibrary
from congener.limits import Limits
from congener.models.sketches import MAX_LISTED_TOKENS, Comparison, SketchResponse, TokenFrequencies
from congener.runtime.process_pool import WorkerTimeoutError, get_shared_pool
from congener.runtime.thread_pool import get_core_count
from congener.sketching.worker_tasks import CompareRequest, SketchRequest, compute_json_response
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency, LibraryNames
from congener_service.api.queries import run_query
from congener_service.api.responses import SerializedJsonResponse
from congener_service.api.routing import create_router, declare_policy

router = create_router("sketches")

# Half of the process pool stays available for depictions.
_SKETCH_LIMIT = ConcurrencyLimit("sketch", max(1, get_core_count() // 2))


@router.post("/v1/sketches", operation_id="make_sketches", response_model=SketchResponse)
@declare_policy(role="read")
async def create_sketches(state: AppStateDependency, request: SketchRequest) -> Response:
    """Convert structures or counts to fixed-width vectors. An invalid item gives null."""
    request.check_limits(state.limits)
    return await state.limiter.run_in_thread(
        _SKETCH_LIMIT, _compute_response_in_worker, request, state.limits
    )


@router.post("/v1/compare", operation_id="compare", response_model=Comparison)
@declare_policy(role="read")
async def compare_items(state: AppStateDependency, request: CompareRequest) -> Response:
    """Return the exact similarities of two items and the estimates from their sketches."""
    return await state.limiter.run_in_thread(
        _SKETCH_LIMIT, _compute_response_in_worker, request, state.limits
    )


@router.get(
    "/v1/libraries/{name}/tokens", operation_id="count_tokens", response_model=TokenFrequencies
)
@declare_policy(role="read")
async def count_tokens(
    state: AppStateDependency,
    name: LibraryNames,
    limit: Annotated[int, Query(ge=1, le=MAX_LISTED_TOKENS)] = 2048,
) -> Response:
    """List the tokens that the most compounds have, from which a sketch is fitted."""

    def create_response(libraries: BaseLibrary) -> Response:
        return SerializedJsonResponse(to_json(libraries.count_tokens(limit)))

    return await run_query(state, name, create_response, workload="tokens", is_bulk=True)


def _compute_response_in_worker(
    request: SketchRequest | CompareRequest, limits: Limits
) -> Response:
    try:
        body = get_shared_pool().run_task(
            compute_json_response, request, limits, timeout_seconds=limits.max_request_seconds
        )
    except WorkerTimeoutError:
        raise limits.create_error(
            "max_request_seconds", "sketching these items timed out"
        ) from None
    return SerializedJsonResponse(body)
