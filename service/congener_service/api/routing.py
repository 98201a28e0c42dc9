"""The route class, which enforces each endpoint's declared policy before the body is read."""

import re
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, get_args
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute
from starlette.types import Receive, Scope, Send
from typing_extensions import override

from congener.errors import StorageError, UnavailableError, create_overloaded_error
from congener.storage.data_directory import validate_library_name
from congener.storage.library_scope import current_scope
from congener_service.api.concurrency import cancellable_receive
from congener_service.api.errors import ERROR_RESPONSES, HttpError
from congener_service.api.middleware.authentication import require_principal
from congener_service.api.middleware.body_limit import disable_body_buffering
from congener_service.api.request_parsing import ParsedRequest, parse_json_body
from congener_service.api.state import AppState
from congener_service.api.url_parameters import DeclaredParameters
from congener_service.auth.api_keys import Role
from congener_service.auth.permissions import require_permission, require_unscoped

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

# The only routes that may lack a policy: the web page and the API documentation.
_STATIC_PATHS = {
    "/",
    "/static/{path:path}",
    "/docs",
    "/docs/oauth2-redirect",
    "/docs/static",
    "/openapi.json",
}
_NAME_WITH_SLASH_PATTERN = re.compile(rb"/v1/libraries/([^/]*%2[Ff][^/]*)")


@dataclass(frozen=True, slots=True)
class RoutePolicy:
    """The permission that a route requires, and how its request is read.

    Attributes:
        role: The required role. None makes the route public.
        assigns_name: The route creates, copies or renames a library, which a scoped key cannot.
        has_fast_path: If the URL has no query string, call
            `endpoint(state, name, request, body_size)` directly, without FastAPI's dependency
            resolution. The endpoint must return a `Response`.
        streams_body: The endpoint reads and limits the request body itself.
        ignores_unknown_parameters: Accept any query string, such as a probe's cache buster.
    """

    role: Role | None
    assigns_name: bool = False
    has_fast_path: bool = False
    streams_body: bool = False
    ignores_unknown_parameters: bool = False


_policies: dict[Callable[..., Any], RoutePolicy] = {}


def declare_policy(*, role: Role | None, **options: bool) -> Callable[[Endpoint], Endpoint]:
    """Attach a `RoutePolicy` to an endpoint. Write this decorator below the router's."""

    def register_endpoint(endpoint: Endpoint) -> Endpoint:
        _policies[endpoint] = RoutePolicy(role, **options)
        return endpoint

    return register_endpoint


class PolicyRoute(APIRoute):
    """A route that enforces its `RoutePolicy`, and parses its body with `parse_json_body`.

    The endpoint runs in the `LibraryScope` of the client's key, so it cannot resolve the name of
    any other library, wherever in the request that name is.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        if endpoint not in _policies:
            raise TypeError(f"the route {path} declares no permission: add @declare_policy")
        self.policy = _policies[endpoint]
        super().__init__(path, endpoint, **options)
        methods = self.methods or set()
        self._accepted_methods = methods | {"HEAD"} if "GET" in methods else methods
        self._url_parameters = DeclaredParameters(self.dependant)
        annotation: Any = self.body_field and self.body_field.field_info.annotation
        # An optional body is annotated `Model | None`.
        self._body_model = next(iter(get_args(annotation)), annotation)

    @override
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        policy, role = self.policy, self.policy.role
        if role is None:
            return await self._call_endpoint(scope, receive, send)
        principal = require_principal(scope)
        _validate_encoded_name(scope)
        if scope["method"] not in self._accepted_methods:
            return await super().handle(scope, receive, send)  # responds with 405
        names = scope["path_params"].get("name")
        state: AppState = scope["app"].state["app_state"]
        if state.active_request_count >= (limit := state.settings.max_requests):
            raise create_overloaded_error(
                "too many requests are in progress", "max_requests", limit
            )
        if policy.streams_body:
            disable_body_buffering(scope)
        # A completely received write is applied even if its client disconnects.
        cancellable_receive.set(None if role == "write" or policy.streams_body else receive)
        state.active_request_count += 1
        scope_token = current_scope.set(principal.library_scope)
        try:
            if principal.library_scope:
                _require_libraries(state, names)
            require_permission(principal, names, role)
            if policy.assigns_name:
                require_unscoped(principal)
            if policy.has_fast_path and not scope["query_string"]:
                body = (await receive())["body"]  # `BodyLimitMiddleware` delivers one message
                request = parse_json_body(self._body_model, body)
                response = await self.endpoint(state, names, request, len(body))
                await response(scope, receive, send)
            else:
                await self._call_endpoint(scope, receive, send)
        except (StorageError, UnavailableError):
            if not (policy.assigns_name or policy.streams_body):  # those may name a new library
                _require_libraries(state, names)  # a concurrent drop or rename is a 404
            raise
        finally:
            current_scope.reset(scope_token)
            state.active_request_count -= 1

    @override
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def parse_and_handle_request(request: Request) -> Response:
            if self._body_model:
                request = await ParsedRequest.from_request(request, self._body_model)
            return await handle_request(request)

        return parse_and_handle_request

    async def _call_endpoint(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["query_string"] and not self.policy.ignores_unknown_parameters:
            self._url_parameters.validate_request(Request(scope))
        await super().handle(scope, receive, send)


def create_router(tag: str) -> APIRouter:
    """Return a router whose endpoints must each have `declare_policy`."""
    return APIRouter(tags=[tag], route_class=PolicyRoute, responses=ERROR_RESPONSES)


def validate_route_policies(routes: Iterable[BaseRoute]) -> None:
    """Raise `TypeError` for a route that would be served without a permission check."""
    for route in routes:
        if not isinstance(route, PolicyRoute) and getattr(route, "path", "") not in _STATIC_PATHS:
            raise TypeError(f"{route!r} declares no permission: register it with create_router")


async def reject_unknown_path(scope: Scope, _receive: Receive, _send: Send) -> None:
    """Respond with 404, or with 401 if the client is not authenticated."""
    require_principal(scope)
    _validate_encoded_name(scope)
    if "/v1/libraries/" in scope["path"]:
        raise HttpError(
            404,
            "there is no such route, or the library name is invalid because it contains '/'. "
            "/docs lists all routes",
        )
    raise HTTPException(404)


def _require_libraries(state: AppState, names: str | None) -> None:
    for name in [] if names is None else names.split(","):
        state.data_directory.find_library(name.strip())


def _validate_encoded_name(scope: Scope) -> None:
    """Reject a library name with an encoded slash, which routing has taken for a separator."""
    if b"%" in scope["raw_path"] and (match := _NAME_WITH_SLASH_PATTERN.search(scope["raw_path"])):
        validate_library_name(unquote(match[1]))
