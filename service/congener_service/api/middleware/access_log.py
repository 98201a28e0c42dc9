"""The access log and the request metrics. The only client text in either is a library's name."""

import logging
from collections.abc import Awaitable
from http import HTTPMethod, HTTPStatus
from time import perf_counter

from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from congener_service.api.middleware.authentication import KEY_INFO_KEY
from congener_service.observability.metrics import Metrics

_logger = logging.getLogger(__name__)

_STANDARD_METHODS = frozenset(HTTPMethod.__members__)
_MAX_CHECKED_NAMES = 10  # each check reads the disk, on the event loop


class AccessLogMiddleware:
    """Logs and counts each request after its response is sent, so that it adds no latency."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Call the application, and record the response status and the duration."""
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start_time, status = perf_counter(), 503

        def send_and_record_status(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            await self._app(scope, receive, send_and_record_status)
        finally:
            seconds = perf_counter() - start_time
            method = scope["method"] if scope["method"] in _STANDARD_METHODS else "OTHER"
            client = scope["client"][0] if scope.get("client") else "-"
            template = _get_route_template(scope)
            self._metrics.record_request(method, template, status, seconds)
            key_info = scope.get(KEY_INFO_KEY)
            _logger.info(
                '%s %s %s %d %.1f ms key="%s" library=%s',
                *(client, method, template, status, 1000 * seconds),
                key_info.label if key_info else "-",
                ",".join(_list_library_names(scope, status)) or "-",
            )


def _list_library_names(scope: Scope, status: int) -> list[str]:
    """Return the names in the path that are libraries. Other text may be a structure or an id."""
    if not (text := scope.get("path_params", {}).get("name")):
        return []
    names = list(dict.fromkeys(map(str.strip, text.split(","))))
    if status < HTTPStatus.BAD_REQUEST:
        return names
    has_library = scope["app"].state["app_state"].data_directory.has_library
    return list(filter(has_library, names[:_MAX_CHECKED_NAMES]))


def _get_route_template(scope: Scope) -> str:
    """Return a path template such as `/v1/jobs/{id}`, since the path itself may contain an id."""
    route = scope.get("route")
    if route is None:  # a static route, an unknown path, or a rejection before routing
        root_path = scope.get("app_root_path", scope.get("root_path", ""))  # a mount changes it
        app_scope = {**scope, "root_path": root_path}
        routes = scope["app"].routes
        route = next((entry for entry in routes if entry.matches(app_scope)[0] != Match.NONE), None)
    return route.path_format if route else "(unknown)"
