"""Authentication by API key or, if keys are disabled, by the Host and Origin headers."""

import base64
import binascii
import re
from collections.abc import Awaitable, Mapping
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from congener.storage.data_directory import DataDirectory
from congener.storage.library_scope import LibraryScope
from congener_service.api.errors import HttpError
from congener_service.auth.api_keys import ApiKeyStore
from congener_service.auth.permissions import Principal
from congener_service.settings import Settings

KEY_INFO_KEY = "congener.key_info"  # in the ASGI scope: the `KeyInfo` of a valid or expired key

_LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}
_WILDCARD_HOSTS = {"0.0.0.0", "::", ""}
_HOST_AND_PORT_PATTERN = re.compile(r"^([^:]*|\[.*\]):\d*$")
# A browser replays Basic credentials in requests from any site, so they must never allow a write.
_BASIC_METHODS = {"GET", "HEAD"}


class AuthenticationMiddleware:
    """Sets `scope["user"]` to the client's `Principal`, or to None if it has no valid key."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._data_path = DataDirectory(settings.data).path
        self._key_store = ApiKeyStore(settings.data) if settings.requires_auth else None
        self._anonymous_principal = Principal(
            "read" if settings.demo else "write", is_demo=settings.demo
        )
        self._allowed_hosts = {_parse_host_name(host) for host in settings.allowed_hosts}
        listening_hosts = {_parse_host_name(settings.host)} - _WILDCARD_HOSTS
        self._trusted_hosts = _LOOPBACK_HOSTS | self._allowed_hosts | listening_hosts

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """Identify the client, and call the application."""
        if scope["type"] == "http":
            scope["user"] = self._authenticate_request(scope)
        return self._app(scope, receive, send)

    def _authenticate_request(self, scope: Scope) -> Principal | None:
        headers = dict(scope["headers"])
        if self._key_store is None:
            self._validate_host_and_origin(headers)
            return self._anonymous_principal
        key = _parse_key(headers.get(b"authorization", b""), scope["method"])
        info = scope[KEY_INFO_KEY] = self._key_store.find_key(key) if key else None
        if info is None or info.is_expired:
            return None
        if info.library_ids is None:
            return Principal(info.role, info.label)
        return Principal(info.role, info.label, LibraryScope(self._data_path, info.library_ids))

    def _validate_host_and_origin(self, headers: Mapping[bytes, bytes]) -> None:
        """Reject cross-origin requests and DNS rebinding."""
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if _parse_host_name(host) not in self._trusted_hosts:
            raise _create_untrusted_header_error("Host")
        if (origin := headers.get(b"origin")) is not None:
            origin_host = origin.decode("latin-1").lower().partition("://")[2]
            if origin_host != host and _parse_host_name(origin_host) not in self._allowed_hosts:
                raise _create_untrusted_header_error("Origin")


def require_principal(scope: Scope) -> Principal:
    """Return the authenticated client of the request, or raise an `HttpError` with status 401."""
    principal: Principal | None = scope["user"]
    if principal is not None:
        return principal
    headers = Headers(scope=scope)
    scheme = headers.get("authorization", "").lower().partition(" ")[0]
    accepts_basic = scope["method"] in _BASIC_METHODS
    if expired_key := scope.get(KEY_INFO_KEY):
        detail = (
            f"this key expired on {expired_key.expires:%Y-%m-%d at %H:%M %Z}. "
            "Ask the administrator for a new one"
        )
    elif scheme == "bearer":
        detail = "this key is unknown or revoked. Ask the administrator for a new one"
    elif scheme == "basic" and accepts_basic:
        detail = "the password is an unknown or revoked key. Send the key, with any user name"
    elif scheme == "basic":
        detail = "only GET accepts Basic authentication: send 'Authorization: Bearer KEY'"
    else:
        detail = (
            "this service needs a key: send the header 'Authorization: Bearer KEY'. "
            "Its administrator creates one with 'congener keys add LABEL --role read'"
        )
    challenges = [b"Bearer"]
    if accepts_basic and scheme != "bearer" and "route" in scope and not _is_from_web_page(headers):
        challenges.insert(0, b'Basic realm="Congener", charset="UTF-8"')
    raise HttpError(401, detail, Headers(raw=[(b"www-authenticate", text) for text in challenges]))


def _parse_key(authorization: bytes, method: str) -> bytes | None:
    """Return the key in an Authorization header, if its scheme is allowed for `method`."""
    scheme, _, credentials = authorization.partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials.strip()
    if scheme.lower() == b"basic" and method in _BASIC_METHODS:
        with suppress(binascii.Error):
            return base64.b64decode(credentials).partition(b":")[2].strip()
    return None


def _is_from_web_page(headers: Headers) -> bool:
    """Return whether a page sent the request, so that a Basic challenge would open a login prompt.

    Browsers send Sec-Fetch-Dest only to HTTPS and localhost, so the web page adds its own header.
    """
    return "x-requested-with" in headers or headers.get("sec-fetch-dest", "document") != "document"


def _parse_host_name(host: str) -> str:
    return _HOST_AND_PORT_PATTERN.sub(r"\1", host.lower()).strip("[]")


def _create_untrusted_header_error(header_name: str) -> HttpError:
    return HttpError(
        403,
        f"API keys are disabled, so this service rejects an untrusted {header_name} header. "
        "Connect to localhost, or add the host name to CONGENER_ALLOWED_HOSTS",
    )
