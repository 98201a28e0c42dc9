"""Assembly of the FastAPI application from its middleware and routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from congener_service import web
from congener_service.api.middleware.access_log import AccessLogMiddleware
from congener_service.api.middleware.authentication import AuthenticationMiddleware
from congener_service.api.middleware.body_limit import BodyLimitMiddleware
from congener_service.api.middleware.error_response import ErrorResponseMiddleware
from congener_service.api.middleware.root_path import RootPathMiddleware
from congener_service.api.middleware.security_headers import SecurityHeadersMiddleware
from congener_service.api.routes import (
    analysis,
    compounds,
    conversions,
    depictions,
    field_values,
    find,
    identities,
    jobs,
    libraries,
    lookup,
    maintenance,
    records,
    search,
    sketches,
    status,
    uploads,
)
from congener_service.api.routing import reject_unknown_path, validate_route_policies
from congener_service.api.state import AppState
from congener_service.settings import Settings

# In matching order, so that the latency-sensitive search route is the first one tried.
_ROUTE_MODULES = (
    search,
    find,
    lookup,
    conversions,
    field_values,
    libraries,
    compounds,
    records,
    identities,
    maintenance,
    uploads,
    analysis,
    jobs,
    depictions,
    sketches,
    status,
)


def create_app(settings: Settings) -> FastAPI:
    """Return the service as an ASGI application."""
    state = AppState(settings)

    @asynccontextmanager
    async def manage_lifespan(_: FastAPI) -> AsyncIterator[None]:
        with state.manage_lifespan():
            yield

    app = FastAPIOffline(
        title="Congener",
        summary="Exact chemical similarity search over unfolded count fingerprints.",
        version=version("congener"),
        lifespan=manage_lifespan,
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        # A trace would send ids and structures to any collector that the environment configures.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state["app_state"] = state
    # `include_router` would nest them behind the documentation routes, which slows matching.
    app.router.routes[:0] = [route for module in _ROUTE_MODULES for route in module.router.routes]
    app.router.default = reject_unknown_path
    web.mount_web_page(app)
    validate_route_policies(app.routes)
    app.middleware_stack = _build_middleware_stack(app.router, state)
    _add_security_scheme(app, settings)
    return app


def _build_middleware_stack(router: APIRouter, state: AppState) -> ASGIApp:
    """Wrap `router` in the middleware, innermost first.

    FastAPI's default stack would add four layers, for error pages, telemetry and a body limit,
    which these replace and which would slow every search.
    """
    settings = state.settings
    for route in router.routes:
        if isinstance(route, APIRoute):  # FastAPI's handlers require it, but the fast path does not
            route.app = AsyncExitStackMiddleware(route.app)
    app: ASGIApp = BodyLimitMiddleware(router, settings)
    app = AuthenticationMiddleware(app, settings)
    if settings.root_path:
        app = RootPathMiddleware(app, settings.root_path)
    app = ErrorResponseMiddleware(app)
    app = SecurityHeadersMiddleware(app)
    return AccessLogMiddleware(app, state.metrics)


def _add_security_scheme(app: FastAPI, settings: Settings) -> None:
    """Declare bearer authentication in the OpenAPI document, for the Authorize button of /docs."""
    document = app.openapi()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}] if settings.requires_auth else [{}, {"key": []}]
