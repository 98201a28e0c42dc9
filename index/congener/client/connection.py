"""Requests to a service: persistent connections, TLS, retries and JSON."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from os import PathLike, getpid
from time import sleep, time
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import getproxies, proxy_bypass

import httpx
from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from congener.client.http_errors import (
    convert_error_response,
    convert_transport_error,
    create_wrong_url_error,
)
from congener.errors import CongenerError, InvalidInputError, StorageError
from congener.models.validation import Model

_CONNECT_TIMEOUT_SECONDS = 10
_KEEP_ALIVE_SECONDS = 30  # below the idle timeouts of the service and of common proxies
_MIN_RETRY_DELAY_SECONDS = 0.1
_DEFAULT_RETRY_DELAY_SECONDS = 1
_DISCONNECT_ERRORS = httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError

_parse_url = lru_cache(maxsize=256)(httpx.URL)


class Connection:
    """A pool of connections to one service. It is thread-safe, and a forked child gets its own.

    Requests go directly to httpx's transport. `httpx.Client` would add cookies, redirects and
    authentication flows, which are not needed and take as long as a search.
    """

    def __init__(
        self,
        url: str,
        key: str | None,
        ca_bundle: str | PathLike[str] | None,
        timeout: float | None,
        retry_seconds: float,
    ) -> None:
        self.url = _normalize_url(url)
        self._headers = _create_headers(key)
        self._ssl_context = _create_ssl_context(self.url, ca_bundle)
        timeouts = httpx.Timeout(timeout, connect=_CONNECT_TIMEOUT_SECONDS)
        self._extensions = {"timeout": timeouts.as_dict()}
        self._retry_seconds = retry_seconds
        self._transport, self._process_id = self._create_transport(), getpid()

    def close(self) -> None:
        """Close the connections. Any later request opens one again."""
        self._get_transport().close()

    def build_request(self, method: str, path: str, **content: Any) -> httpx.Request:
        """Return a request for `path`, with the `content`, `data` or `files` of `httpx.Request`."""
        url = _parse_url(self.url + path)
        return httpx.Request(
            method, url, headers=self._headers, extensions=self._extensions, **content
        )

    def build_json_request(self, method: str, path: str, body: object) -> httpx.Request:
        """Return a request whose content is `body` as JSON, or is empty for None."""
        try:
            content = None if body is None else to_json(body)
        except PydanticSerializationError as error:
            raise InvalidInputError(f"the request cannot be sent as JSON: {error}") from None
        return self.build_request(method, path, content=content)

    def request_json(
        self, method: str, path: str, body: object = None, *, is_write: bool = False
    ) -> Any:
        """Send `body` as JSON, and return the parsed response."""
        return self.send_request(self.build_json_request(method, path, body), is_write=is_write)

    def request_model(
        self,
        model: type[Model],
        method: str,
        path: str,
        body: object = None,
        *,
        is_write: bool = False,
    ) -> Model:
        """Return the response of `request_json` as `model`."""
        return self.parse_model(model, self.request_json(method, path, body, is_write=is_write))

    def parse_model(self, model: type[Model], response: object) -> Model:
        """Return a parsed `response` as `model`."""
        try:
            return model.model_validate(response)
        except ValidationError:
            raise create_wrong_url_error(self.url, "unexpected JSON") from None

    def send_request(self, request: httpx.Request, *, is_write: bool = False) -> Any:
        """Return the parsed JSON response to `request`, or None if it has no content."""
        response = self._send_with_retries(request, is_write, is_streamed=False)
        try:
            return None if response.status_code == 204 else from_json(response.content)
        except ValueError:
            media_type = response.headers.get("content-type", "no content type")[:100]
            raise create_wrong_url_error(self.url, f"{media_type} instead of JSON") from None

    def stream_bytes(self, method: str, path: str, body: object = None) -> Iterator[bytes]:
        """Yield the chunks of the response to a read. An incomplete response raises."""
        request = self.build_json_request(method, path, body)
        response = self._send_with_retries(request, is_write=False, is_streamed=True)
        with closing(response), self._translate_transport_errors(is_write=False):
            yield from response.iter_bytes()

    def stream_json_lines(self, path: str) -> Iterator[Any]:
        """Yield each value of the JSON Lines file at `path`."""
        buffer = bytearray()
        for chunk in self.stream_bytes("GET", path):
            buffer += chunk
            if b"\n" in chunk:
                *lines, buffer = buffer.split(b"\n")
                yield from map(from_json, lines)

    def _send_with_retries(
        self, request: httpx.Request, is_write: bool, is_streamed: bool
    ) -> httpx.Response:
        """Return a successful response. A write is repeated only if the service refused it."""
        remaining_seconds = self._retry_seconds
        while True:
            with self._translate_transport_errors(is_write):
                try:
                    response = self._send_once(request, is_streamed)
                except _DISCONNECT_ERRORS:  # as when a proxy closes an idle connection
                    if is_write:
                        raise
                    response = self._send_once(request, is_streamed)
            if response.is_success:
                return response
            response.request = request
            error = convert_error_response(self.url, response, is_write)
            delay_seconds = _get_retry_delay(response, error, is_write)
            if delay_seconds is None or delay_seconds > remaining_seconds:
                raise error
            remaining_seconds -= delay_seconds
            sleep(delay_seconds)

    def _send_once(self, request: httpx.Request, is_streamed: bool) -> httpx.Response:
        response = self._get_transport().handle_request(request)
        if not (is_streamed and response.is_success):
            with closing(response):
                response.read()
        return response

    @contextmanager
    def _translate_transport_errors(self, is_write: bool) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            raise convert_transport_error(self.url, error, is_write) from error

    def _get_transport(self) -> httpx.HTTPTransport:
        if self._process_id != getpid():  # on a shared socket, responses would be mixed up
            self._transport, self._process_id = self._create_transport(), getpid()
        return self._transport

    def _create_transport(self) -> httpx.HTTPTransport:
        url = httpx.URL(self.url)
        proxy = None if proxy_bypass(url.netloc.decode()) else getproxies().get(url.scheme)
        return httpx.HTTPTransport(
            verify=self._ssl_context,
            limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE_SECONDS),
            proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"),
        )


def encode_path_segment(text: str) -> str:
    """Percent-encode a name or an id. Dots are encoded too, since `..` would leave the path."""
    return quote(text, safe=",", errors="backslashreplace").replace(".", "%2E")


def add_url_parameters(path: str, parameters: Mapping[str, object]) -> str:
    """Return `path` with those of `parameters` that are not None."""
    values = {name: value for name, value in parameters.items() if value is not None}
    return f"{path}?{urlencode(values, errors='replace')}" if values else path


def _get_retry_delay(
    response: httpx.Response, error: CongenerError, is_write: bool
) -> float | None:
    """Return the seconds to wait before a retry, or None if there must be none."""
    header = response.headers.get("retry-after", "")
    # Only a 429 guarantees that nothing was executed. Corrupt storage does not recover by itself.
    is_transient = response.status_code == 503 and header and not isinstance(error, StorageError)
    if response.status_code != 429 and (is_write or not is_transient):
        return None
    with suppress(ValueError):
        seconds = (
            int(header)
            if header.isdecimal()
            else parsedate_to_datetime(header).timestamp() - time()
        )
        return max(seconds, _MIN_RETRY_DELAY_SECONDS)
    return _DEFAULT_RETRY_DELAY_SECONDS


def _normalize_url(text: str) -> str:
    """Return the URL without a final slash. An error omits it, since it may have a password."""
    try:
        url = httpx.URL(str(text).strip())
    except httpx.InvalidURL as error:
        raise InvalidInputError(f"the URL is invalid: {error}") from None
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise InvalidInputError(
            "the URL must have the form https://HOST or http://HOST:PORT, as in "
            "https://chem.example.org"
        )
    if url.userinfo or url.query:
        raise InvalidInputError(
            "the URL must have no user name, password or parameters. Pass the API key separately"
        )
    return str(url.copy_with(query=None, fragment=None)).rstrip("/")


def _create_headers(key: str | None) -> httpx.Headers:
    if not key:
        return httpx.Headers()
    if not (isinstance(key, str) and key.isascii() and key.strip().isprintable()):
        raise InvalidInputError("the API key must be one line of ASCII text. Copy it again")
    return httpx.Headers({"Authorization": f"Bearer {key.strip()}".strip()})


def _create_ssl_context(url: str, ca_bundle: str | PathLike[str] | None) -> ssl.SSLContext:
    if ca_bundle:
        try:
            return ssl.create_default_context(cafile=ca_bundle)
        except OSError as error:
            raise InvalidInputError(
                f"cannot read PEM certificates from the CA bundle {ca_bundle}: {error.strerror}"
            ) from None
    if url.startswith("http:"):  # loading certificates takes longer than a whole command
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = httpx.create_ssl_context()
    context.load_default_certs()  # an organization's CA is in the operating system's store
    return context
