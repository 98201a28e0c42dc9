"""Validation of options with pydantic, with its errors converted to `InvalidInputError`."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from congener.errors import InvalidInputError

Model = TypeVar("Model", bound=BaseModel)


def validate_model(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Return `model` built from `values`, or raise `InvalidInputError` naming the invalid ones."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InvalidInputError(format_validation_errors(error.errors())) from None


def format_validation_errors(errors: Sequence[Mapping[str, Any]]) -> str:
    """Join the first five of pydantic's `errors` into one message, without the input values."""

    def format_error(error: Mapping[str, Any]) -> str:
        location = ".".join(str(part)[:100] for part in error["loc"] if part != "[key]")
        if error["type"] == "extra_forbidden":
            return f"unknown option {location!r}"
        message = error["msg"].removeprefix("Value error, ")
        return f"{location}: {message[0].lower()}{message[1:]}" if location else message

    return "; ".join(map(format_error, errors[:5]))
