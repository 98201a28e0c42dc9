"""Parsing and validation of JSON bodies."""

from typing import Self, TypeVar

from fastapi import Request
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders

from congener.errors import InvalidInputError
from congener.models.validation import format_validation_errors
from congener_service.api.errors import HttpError

Model = TypeVar("Model", bound=BaseModel)

_UTF8_BOM = b"\xef\xbb\xbf"
_MAX_FORMATTED_ERRORS = 20_000


class RequestModel(BaseModel):
    """A request body in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid")


class ParsedRequest(Request):
    """A request that gives FastAPI an already validated body."""

    _model: BaseModel

    @classmethod
    async def from_request(cls, request: Request, model: type[BaseModel]) -> Self:
        """Parse the body as `model`, for any content type: `curl -d` labels JSON as a form."""
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        parsed_request = cls(request.scope, request.receive)
        parsed_request._model = parse_json_body(model, await parsed_request.body())
        return parsed_request

    async def json(self) -> BaseModel:
        """Return the validated body."""
        return self._model


def parse_json_body(model: type[Model], body: bytes) -> Model:
    """Validate `body` as `model`. An error message never quotes a value from the body."""
    try:
        values = from_json(body.removeprefix(_UTF8_BOM) or b"{}")
    except ValueError as error:
        raise HttpError(400, f"the request body is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise InvalidInputError("the request body must be a JSON object")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        if (error_count := error.error_count()) > _MAX_FORMATTED_ERRORS:
            message = f"the request body has {error_count:,} validation errors: see /docs"
        else:
            message = format_validation_errors(error.errors(include_input=False))
        raise InvalidInputError(message) from None
