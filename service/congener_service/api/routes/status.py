"""Health check, client role and metrics."""

from typing import Literal

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency
from congener_service.api.routes.libraries import describe_libraries
from congener_service.api.routing import create_router, declare_policy
from congener_service.auth.api_keys import Role
from congener_service.observability.metrics import render_library_metrics

router = create_router("service")


class HealthResponse(BaseModel):
    """The service is running."""

    status: Literal["ok"]


class ClientResponse(BaseModel):
    """The client's role."""

    role: Role
    auth: bool = Field(description="Whether this service requires API keys.")


@router.get("/healthz", operation_id="check_health", openapi_extra={"security": [{}]})
@declare_policy(role=None, ignores_unknown_parameters=True)
async def check_health() -> HealthResponse:
    """Report that the service is running. This requires no API key."""
    return HealthResponse(status="ok")


@router.get("/v1/me", operation_id="describe_client")
@declare_policy(role="read")
async def describe_client(state: AppStateDependency, request: Request) -> ClientResponse:
    """Return the role of the client's API key."""
    return ClientResponse(role=request.user.role, auth=state.settings.requires_auth)


@router.get("/metrics", operation_id="get_metrics", response_class=PlainTextResponse)
@declare_policy(role="read", ignores_unknown_parameters=True)
async def get_metrics(state: AppStateDependency, request: Request) -> Response:
    """Return the Prometheus metrics of all workers. A scoped key gets only its libraries' sizes."""

    def render_metrics() -> bytes:
        libraries = describe_libraries(state).libraries
        sizes = {library.name: library.compounds for library in libraries}
        if request.user.library_scope:
            return render_library_metrics(sizes)
        return state.metrics.render_metrics(sizes, state.jobs.count_active_jobs())

    text = await state.limiter.run_in_thread(ConcurrencyLimit("metrics", 1), render_metrics)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
