"""Response classes for serialized JSON, and for downloads that may exceed the memory."""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any

from anyio import move_on_after
from fastapi.responses import Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send
from typing_extensions import override

from congener.errors import CancelledError
from congener.runtime.cancellation import CancellationToken, use_cancellation_token
from congener_service.api.spooling import BLOCK_BYTES, encode_chunks, make_closable
from congener_service.settings import Settings

_logger = logging.getLogger(__name__)

_SEND_TIMEOUT_SECONDS = 600  # for one block
_JSON_CONTENT_TYPE_HEADER = b"content-type", b"application/json"
_MEDIA_TYPES = {
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "csv": "text/csv",
    "csv-bom": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "sdf": "chemical/x-mdl-sdfile",
    "smiles": "chemical/x-daylight-smiles",
}
_EXTENSIONS = {"smiles": "smi", "csv-bom": "csv"}


def describe_file_responses(*formats: str) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI `responses` entry of a route that returns files in `formats`."""
    content = {_MEDIA_TYPES[format]: {"schema": {"type": "string"}} for format in formats}
    return {200: {"content": content}}


class SerializedJsonResponse(Response):
    """A 200 response for the fast path, which skips Starlette's general header construction."""

    def __init__(self, body: bytes) -> None:
        self.status_code, self.body, self.background = 200, body, None
        self.raw_headers = [_JSON_CONTENT_TYPE_HEADER, (b"content-length", b"%d" % len(body))]


class _DownloadResponse(StreamingResponse):
    """A streaming response that always closes its source, and has a send timeout."""

    def __init__(self, chunks: Iterable[str | bytes], media_type: str) -> None:
        self._chunks, self._token = make_closable(chunks), CancellationToken()
        super().__init__(chain([next(self._chunks, b"")], self._chunks), media_type=media_type)

    @override
    async def listen_for_disconnect(self, receive: Receive) -> None:
        await super().listen_for_disconnect(receive)
        self._token.cancel()

    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_timeout(message: Message) -> None:
            with move_on_after(_SEND_TIMEOUT_SECONDS):
                return await send(message)
            raise _SendTimeoutError

        try:
            with use_cancellation_token(self._token):
                await super().__call__(scope, receive, send_with_timeout)
        except CancelledError:
            if not self._token.is_cancelled:
                raise
        except _SendTimeoutError:
            # The server then closes the connection without the final chunk.
            _logger.warning("aborted a download that was not read for %s s", _SEND_TIMEOUT_SECONDS)
        finally:
            with suppress(ValueError):  # at shutdown, a thread may still be running it
                await asyncio.to_thread(self._chunks.close)


class _SendTimeoutError(Exception):
    pass


def create_download_response(
    chunks: Iterable[str | bytes], format: str, stem: str
) -> StreamingResponse:
    """Stream a file. This call reads the first chunk, so an early error still sets the status."""
    response = _DownloadResponse(chunks, _MEDIA_TYPES[format])
    set_attachment_name(response, format, stem)
    return response


def set_attachment_name(response: Response, format: str, stem: str) -> None:
    """Set the file name in Content-Disposition, unless `format` is JSON."""
    if format != "json":
        name = f"{stem}.{_EXTENSIONS.get(format, format)}"
        response.headers["Content-Disposition"] = f'attachment; filename="{name}"'


def spool_chunks(chunks: Iterable[str | bytes], settings: Settings) -> Iterator[bytes]:
    """Buffer all `chunks` before the first yield, so that no error interrupts the response."""
    with SpooledTemporaryFile(BLOCK_BYTES, dir=str(settings.create_spool_directory())) as file:
        with closing(make_closable(chunks)) as source:
            for chunk in encode_chunks(source):
                file.write(chunk)
        file.seek(0)
        while block := file.read(BLOCK_BYTES):
            yield block
