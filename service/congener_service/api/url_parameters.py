"""Rejecting the unknown and repeated URL parameters that FastAPI would ignore."""

from collections import Counter
from typing import Any, get_args, get_origin

from fastapi import Request, params
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import get_flat_params

from congener.errors import InvalidInputError

_MAX_LISTED_NAMES = 40
_MAX_NAME_LENGTH = 100


class DeclaredParameters:
    """The URL parameters of a route and its dependencies. Only a list may be repeated."""

    def __init__(self, dependant: Dependant) -> None:
        self._is_list_by_name = {
            field.alias: _is_list(field.field_info.annotation)
            for field in get_flat_params(dependant)
            if not isinstance(field.field_info, params.Path | params.Header | params.Cookie)
        }

    def validate_request(self, request: Request) -> None:
        """Raise `InvalidInputError` for an undeclared parameter, or a repeated scalar."""
        declared = self._is_list_by_name
        name_counts = Counter(name for name, _ in request.query_params.multi_items())
        if unknown_names := [name for name in name_counts if name not in declared]:
            accepted = f"only {_format_names(list(declared))}" if declared else "none"
            has_body = request.method in ("POST", "PUT", "PATCH")
            remedy = ". Send other options in the body, as JSON keys or form fields"
            raise InvalidInputError(
                f"unknown URL parameter {_format_names(unknown_names)}: this route accepts "
                f"{accepted}{remedy if has_body else ''}"
            )
        if repeated_names := [
            name for name, count in name_counts.items() if count > 1 and not declared[name]
        ]:
            raise InvalidInputError(
                f"repeated URL parameter {_format_names(repeated_names)}: send one value"
            )


def _is_list(annotation: Any) -> bool:
    """Return whether `annotation` is a list, an optional list or an annotated one."""
    return get_origin(annotation) in (list, tuple) or any(map(_is_list, get_args(annotation)))


def _format_names(names: list[str]) -> str:
    return ", ".join(repr(name[:_MAX_NAME_LENGTH]) for name in names[:_MAX_LISTED_NAMES])
