"""HTTP-specific exceptions, and the conversion of any exception to RFC 9457 problem details."""

import errno
import logging
import sqlite3
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from congener.errors import (
    ConflictError,
    CongenerError,
    InvalidInputError,
    NotFoundError,
    OverloadedError,
    PermissionDeniedError,
    get_error_type_name,
)
from congener.models.validation import format_validation_errors

EXPECTED_ERRORS = CongenerError, OSError, ClientDisconnect, RequestValidationError, HTTPException

_logger = logging.getLogger(__name__)

_MEDIA_TYPE = "application/problem+json"
_STATUS_BY_ERROR_TYPE = {
    PermissionDeniedError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    InvalidInputError: 422,
}
_TITLES = {413: "Content Too Large", 422: "Unprocessable Content"}  # Python 3.11 predates RFC 9110
_ROUTING_DETAILS = {
    404: "there is no such route. /docs lists all routes",
    405: "this route does not support that method. /docs lists its methods",
}


class HttpError(CongenerError):
    """An error with an explicit HTTP status and response headers."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = headers


class ContentTooLargeError(HttpError):
    """The request body exceeds the setting `setting_name`."""

    def __init__(self, setting_name: str, limit: int, remedy: str) -> None:
        super().__init__(413, f"the request exceeds the limit {setting_name} = {limit:,}. {remedy}")


class RequestTimeoutError(HttpError):
    """The request body was not received within `max_request_seconds`."""

    def __init__(self, timeout_seconds: float) -> None:
        detail = f"the request body did not arrive within max_request_seconds = {timeout_seconds:g}"
        super().__init__(408, detail, {"Connection": "close"})


class ProblemDetails(BaseModel):
    """The body of an error response."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause and the remedy.")
    error_type: str | None = Field(None, description="The name of the Python exception class.")


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {
        "description": description,
        "content": {_MEDIA_TYPE: {"schema": ProblemDetails.model_json_schema()}},
    }
    for status, description in {"4XX": "Client error.", "5XX": "Server or storage error."}.items()
}


def create_error_response(error: Exception) -> Response:
    """Return the response to a request that raised `error`."""
    if isinstance(error, CongenerError):
        error.__traceback__ = None  # its frames keep the request body alive in a reference cycle
    match error:
        case HttpError():
            return _create_problem_response(error.status, str(error), error.headers)
        case OverloadedError():
            return _create_problem_response(429, str(error), {"Retry-After": "1"}, error)
        case RequestValidationError():
            errors = [entry | {"loc": entry["loc"][1:]} for entry in error.errors()[:5]]
            return _create_problem_response(422, format_validation_errors(errors))
        case HTTPException():
            detail = _ROUTING_DETAILS.get(error.status_code, error.detail)
            return _create_problem_response(error.status_code, detail, error.headers)
        case ClientDisconnect():
            return _create_problem_response(400, "the client disconnected during the request")
        case CongenerError():
            for error_type, status in _STATUS_BY_ERROR_TYPE.items():
                if isinstance(error, error_type):
                    return _create_problem_response(status, str(error), error=error)
            return _create_unavailable_response(str(error), error.__cause__, error)
        case OSError():
            detail = f"the service's storage failed: {error.strerror}"
            return _create_unavailable_response(detail, error)
    return _create_problem_response(500, "internal error. The service's log has the traceback")


def _create_unavailable_response(
    detail: str, cause: BaseException | None, error: CongenerError | None = None
) -> Response:
    _logger.error("%s", detail)
    is_disk_full = getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if is_disk_full or getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
        return _create_problem_response(507, detail, error=error)
    return _create_problem_response(503, detail, {"Retry-After": "30"}, error)


def _create_problem_response(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    error: CongenerError | None = None,
) -> Response:
    detail = detail.encode(errors="backslashreplace").decode()
    title = _TITLES.get(status) or HTTPStatus(status).phrase
    error_type = None if error is None else get_error_type_name(error)
    problem = ProblemDetails(title=title, status=status, detail=detail, error_type=error_type)
    return Response(problem.model_dump_json(exclude_none=True), status, headers, _MEDIA_TYPE)
