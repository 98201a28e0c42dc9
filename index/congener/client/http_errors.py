"""Conversion of failed requests to the exceptions that a local library raises."""

import ssl
from contextlib import suppress

import httpx

from congener.errors import (
    AuthenticationError,
    ConflictError,
    CongenerError,
    InvalidInputError,
    LimitError,
    OverloadedError,
    PermissionDeniedError,
    StorageError,
    UnavailableError,
    create_named_error,
)

CONNECT_ERRORS = httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.PoolTimeout
"""Those that are raised before any part of the request is sent."""

_UNKNOWN_OUTCOME = "The change may or may not have been applied: check before you repeat it"
_CA_BUNDLE_REMEDY = (
    "If a private CA issued it, pass its PEM file as ca_bundle=, or in CONGENER_CA_BUNDLE for a "
    "command"
)
_HOST_NAME_REMEDY = "Use the host name for which it was issued"
_REMEDY_BY_VERIFY_CODE = {  # OpenSSL's X509_V_ERR codes
    10: "Ask the administrator to renew it",
    62: _HOST_NAME_REMEDY,
    64: _HOST_NAME_REMEDY,
}
_ERROR_TYPE_BY_STATUS: dict[int, type[CongenerError]] = {
    400: InvalidInputError,
    401: AuthenticationError,
    403: PermissionDeniedError,
    409: ConflictError,
    413: LimitError,
    415: InvalidInputError,
    422: InvalidInputError,
    429: OverloadedError,
    507: StorageError,
}


def convert_error_response(url: str, response: httpx.Response, is_write: bool) -> CongenerError:
    """Return the error for a `response` of the service at `url`, or of a proxy in front of it."""
    status, problem = response.status_code, _parse_problem(response)
    summary = f"HTTP {status} {response.reason_phrase}".strip()
    error_type = _ERROR_TYPE_BY_STATUS.get(status, UnavailableError)
    if response.has_redirect_location:
        target = response.headers["location"].partition("/v1/")[0][:200]
        return UnavailableError(f"{url} redirects to {target}: connect to the service's final URL")
    if status in (404, 405) and "error_type" not in problem:
        return create_wrong_url_error(url, summary)
    if status == 401 and problem and "authorization" not in response.request.headers:
        return AuthenticationError(
            f"{url} needs an API key: pass key= to connect, or set CONGENER_KEY for a command. "
            "Its administrator creates one with 'congener keys add LABEL --role read'"
        )
    if problem:
        return create_named_error(problem.get("error_type"), problem["detail"], error_type)
    if status == 413:
        return LimitError(f"the request exceeds the size limit of a proxy at {url} ({summary})")
    message = f"a proxy or another server at {url} responded with {summary}"
    return error_type(f"{message}. {_UNKNOWN_OUTCOME}" if is_write and status >= 500 else message)


def convert_transport_error(url: str, error: httpx.RequestError, is_write: bool) -> CongenerError:
    """Return the error for a request to `url` that got no complete response."""
    cause = _find_tls_error(error)
    if isinstance(cause, ssl.SSLCertVerificationError):
        remedy = _REMEDY_BY_VERIFY_CODE.get(cause.verify_code, _CA_BUNDLE_REMEDY)
        reason = cause.verify_message.rstrip(".")
        return UnavailableError(f"the TLS certificate of {url} is not trusted: {reason}. {remedy}")
    if isinstance(error, CONNECT_ERRORS):
        remedy = "Check whether the URL needs http://" if cause else "Check the URL and its port"
        return UnavailableError(f"cannot connect to {url}: {error}. {remedy}")
    is_timeout = isinstance(error, httpx.TimeoutException)
    reason = "the timeout expired" if is_timeout else str(error).rstrip(".") or "it was closed"
    message = f"the connection to {url} failed before a complete response: {reason}"
    if is_write:
        message += f". {_UNKNOWN_OUTCOME}"
    elif url.startswith("http://") and not is_timeout:
        message += ". If the port serves TLS, use https://"
    return UnavailableError(message)


def create_wrong_url_error(url: str, description: str) -> UnavailableError:
    """Return the error for a response that is not one of Congener's API."""
    return UnavailableError(
        f"{url} is not the URL of a Congener service, or of one that has this operation: it "
        f"responded with {description}. Use the address of its web page, without /v1"
    )


def _parse_problem(response: httpx.Response) -> dict[str, str]:
    """Return the RFC 9457 problem details of `response`, or an empty dictionary."""
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        with suppress(ValueError, AttributeError):
            problem = {key: text for key, text in response.json().items() if isinstance(text, str)}
            return problem if "detail" in problem else {}
    return {}


def _find_tls_error(error: BaseException | None) -> ssl.SSLError | None:
    if error is None or isinstance(error, ssl.SSLError):
        return error
    return _find_tls_error(error.__cause__ or error.__context__)
