"""The security header of every response."""

from collections.abc import Awaitable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_NOSNIFF_HEADER = b"x-content-type-options", b"nosniff"


class SecurityHeadersMiddleware:
    """Stops browsers from interpreting a response that contains user data as HTML or script."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """Call the application, and add the header to its response."""

        def send_with_header(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), _NOSNIFF_HEADER]
            return send(message)

        return self._app(scope, receive, send_with_header)
