"""The web page: static files that require no API key and call only the public API."""

import re
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_INCLUDE_DIRECTIVE = re.compile(r"<!-- include (\S+) -->")
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' data:",  # depictions, and the structure editor's cursors
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "Cache-Control": "no-cache",  # so that a browser never mixes modules of two releases
    "Referrer-Policy": "no-referrer",
}


def mount_web_page(app: FastAPI) -> None:
    """Serve the page at `/` and its files under `/static/`."""
    files = StaticFiles(directory=_STATIC_DIRECTORY)

    def serve_page(request: Request) -> Response:
        return HTMLResponse(_read_markup("index.html"), headers=_HEADERS)

    async def serve_static_file(request: Request) -> Response:
        response = await files.get_response(request.path_params["path"], request.scope)
        response.headers.update(_HEADERS)
        return response

    app.add_route("/", serve_page, methods=["GET"], include_in_schema=False)
    app.add_route(
        "/static/{path:path}", serve_static_file, methods=["GET"], include_in_schema=False
    )


def _read_markup(path: str) -> str:
    """Return the file at `path`, with each `<!-- include PATH -->` replaced by that file."""
    markup = (_STATIC_DIRECTORY / path).read_text(encoding="utf-8")
    return _INCLUDE_DIRECTIVE.sub(lambda match: _read_markup(match[1]), markup)
