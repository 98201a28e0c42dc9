"""Limits on the size, the duration and the total memory of request bodies."""

import asyncio
from collections.abc import Awaitable

import numpy as np
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from congener.errors import create_overloaded_error
from congener_service.api.errors import ContentTooLargeError, RequestTimeoutError
from congener_service.api.http_protocol import BODY_RECEIVED_KEY
from congener_service.settings import Settings

SMALL_BODY_BYTES = 16_384  # a body up to this size is exempt from `max_buffered_bytes`

_BUFFER_BODY_KEY = "congener.buffer_body"
_BYTES_PER_PARSED_VALUE = 100
_VALUES_PER_OBJECT = 8  # the relative time and memory of an object, which becomes a model
_REMEDY = "Send smaller requests, or upload a file to /loads"


class BodyLimitMiddleware:
    """Buffers the body of a POST, PUT or PATCH within the limits, and delivers it as one message.

    Nothing is read until the route first calls `receive`, which is after its permission check.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._limits = settings.limits
        self._reserved_bytes: dict[Receive, int] = {}  # keyed by each request's `receive`

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Call the application, and release the request's memory reservation afterward."""
        if scope.get("method") not in ("POST", "PUT", "PATCH"):
            return await self._app(scope, receive, send)
        scope[_BUFFER_BODY_KEY] = True

        def receive_within_limits() -> Awaitable[Message]:
            should_buffer = scope.pop(_BUFFER_BODY_KEY, False)
            return self._read_body(scope, receive) if should_buffer else receive()

        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._reserved_bytes.pop(receive, None)

    async def _read_body(self, scope: Scope, receive: Receive) -> Message:
        if BODY_RECEIVED_KEY in scope:  # the common case, in which a timer would only add latency
            chunks = await self._receive_chunks(receive, 0)
        else:
            content_length = int(dict(scope["headers"]).get(b"content-length", 0))
            if content_length > min(SMALL_BODY_BYTES, self._limits.max_request_bytes):
                self._reserve_memory(receive, content_length)
            try:
                async with asyncio.timeout(self._limits.max_request_seconds):
                    chunks = await self._receive_chunks(receive, content_length)
            except TimeoutError:
                raise RequestTimeoutError(self._limits.max_request_seconds) from None
        body = b"".join(chunks)
        if len(body) > min(SMALL_BODY_BYTES, self._settings.max_request_values):
            chunks.clear()
            value_count = await asyncio.to_thread(count_json_values, body)
            self._reserve_memory(receive, len(body), value_count)
        return {"type": "http.request", "body": body}

    async def _receive_chunks(self, receive: Receive, checked_size: int) -> list[bytes]:
        """Return the body's chunks. The limits already allow the first `checked_size` bytes."""
        chunks, size = [], 0
        while (message := await receive())["type"] != "http.disconnect":
            chunks.append(message.get("body", b""))
            if (size := size + len(chunks[-1])) > checked_size:
                self._reserve_memory(receive, size)
            if not message.get("more_body"):
                return chunks
        raise ClientDisconnect

    def _reserve_memory(self, receive: Receive, body_size: int, value_count: int = 0) -> None:
        """Check the limits, and replace the reservation of the request that `receive` reads."""
        max_bytes, max_values = self._limits.max_request_bytes, self._settings.max_request_values
        if body_size > max_bytes:
            raise ContentTooLargeError("max_request_bytes", max_bytes, _REMEDY)
        if value_count > max_values:
            raise ContentTooLargeError("max_request_values", max_values, _REMEDY)
        if body_size > SMALL_BODY_BYTES:
            self._reserved_bytes.pop(receive, None)
            required_bytes = 2 * body_size + _BYTES_PER_PARSED_VALUE * value_count
            other_bytes = sum(self._reserved_bytes.values())
            budget = self._settings.max_buffered_bytes
            if other_bytes and other_bytes + required_bytes > budget:
                cause = "too many large requests are in progress"
                raise create_overloaded_error(cause, "max_buffered_bytes", budget)
            self._reserved_bytes[receive] = required_bytes


def disable_body_buffering(scope: Scope) -> None:
    """Pass the request's body through in chunks, to a route that enforces its own limits."""
    scope[_BUFFER_BODY_KEY] = False


def count_json_values(body: bytes, block_bytes: int = 1 << 20) -> int:
    """Estimate the number of keys and values in unparsed JSON from its structural characters."""
    text = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    value_count, starts_in_string = 0, False
    for start in range(0, len(text), block_bytes):
        block = text[start : start + block_bytes]
        is_in_string = np.logical_xor.accumulate(block == ord('"')) ^ starts_in_string
        unquoted, starts_in_string = block[~is_in_string], is_in_string[-1]
        *other_counts, object_count = (int(np.count_nonzero(unquoted == byte)) for byte in b",:[{")
        value_count += sum(other_counts) + _VALUES_PER_OBJECT * object_count
    return value_count
