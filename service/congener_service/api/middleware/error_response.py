"""Conversion of uncaught exceptions to error responses."""

import asyncio
from collections.abc import Awaitable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from congener.errors import CancelledError
from congener_service.api.errors import EXPECTED_ERRORS, create_error_response
from congener_service.observability.log_config import log_unexpected_error


class ErrorResponseMiddleware:
    """Propagates no exception, since the server would log its message, which may quote input."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Call the application. If it fails after its response starts, the server disconnects."""
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        has_started = False

        def send_and_record_start(message: Message) -> Awaitable[None]:
            nonlocal has_started
            has_started = True
            return send(message)

        try:
            return await self._app(scope, receive, send_and_record_start)
        except asyncio.CancelledError:  # the graceful shutdown timed out
            if not has_started:
                shutdown_error = CancelledError("the service shut down before it could respond")
                await create_error_response(shutdown_error)(scope, receive, send)
        except Exception as error:
            if has_started or not isinstance(error, EXPECTED_ERRORS):
                log_unexpected_error(error)
            if not has_started:
                await create_error_response(error)(scope, receive, send)
