"""Support for a path prefix behind a reverse proxy."""

from collections.abc import Awaitable

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class RootPathMiddleware:
    """Accepts each path with or without `root_path`, since a proxy may or may not strip it."""

    def __init__(self, app: ASGIApp, root_path: str) -> None:
        self._app = app
        self._root_path = root_path

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """Set `root_path` and the full `path` in `scope`, and call the application."""
        if scope["type"] == "http":
            root_path = scope["root_path"] = self._root_path
            if scope["path"] == root_path:  # the web page's relative URLs need the trailing slash
                return RedirectResponse(f"{root_path}/")(scope, receive, send)
            if not scope["path"].startswith(f"{root_path}/"):
                scope["path"] = root_path + scope["path"]
        return self._app(scope, receive, send)
