"""The URL parameters of a GET search, find or lookup, and their conversion to a POST's body."""

from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, Field

from congener.errors import InvalidInputError
from congener.library.export import FindFormat, LookupFormat, ResultFormat
from congener.models.filters import HitOptions, Unique
from congener.models.hits import HitKey
from congener.models.search import MeasureName
from congener.models.validation import validate_model
from congener.models.where_parser import parse_conditions
from congener.runtime.thread_pool import get_core_count
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.state import AppState

OptionsType = TypeVar("OptionsType", bound=HitOptions)

_LINE_NOTATION_NAMES = ("smiles", "inchi", "contains", "lacks")
_UNSAFE_LAST_NAMES = (*_LINE_NOTATION_NAMES, "molfile", "where")


class FilterParameters(BaseModel):
    """`HitOptions` as a URL states them. A list is a repeated parameter."""

    where: list[str] = Field([], description="As in mw<=450, Name~aspirin or Vendor in A,B.")
    contains: list[str] = Field([], description="Patterns that must all match.")
    lacks: list[str] = Field([], description="Patterns that must not match.")
    exclude_alerts: list[str] = Field([], description="Alert sets: pains,brenk,nih.")
    not_in: list[str] = Field([], description="Libraries whose compounds are excluded.")
    unique: Unique | None = None

    async def build_options(
        self, model: type[OptionsType], state: AppState, library_names: str
    ) -> OptionsType:
        """Return these parameters as `model`. `where` may name the fields of `library_names`."""

        def parse_where() -> dict[str, Any]:
            field_names = state.catalog.open_libraries(library_names).get_field_names()
            return parse_conditions(self.where, field_names, "where")

        values = self.model_dump(exclude_none=True, exclude={"where", "format", "all"})
        if self.where:
            limit = ConcurrencyLimit((library_names, "where"), get_core_count())
            values |= await state.limiter.run_in_thread(limit, parse_where)
        return validate_model(model, values)


class SearchParameters(FilterParameters):
    """See `SearchRequest`."""

    smiles: str | None = None
    inchi: str | None = None
    molfile: str | None = None
    id: str | None = Field(None, description="A compound of the libraries that are searched.")
    k: int | None = None
    threshold: float | None = None
    measure: MeasureName | None = None
    alpha: float | None = None
    beta: float | None = None
    approximate: bool | None = None
    probes: int | None = None
    diverse: int | None = None
    hit_keys: list[HitKey] | None = None
    format: ResultFormat = "json"


class FindParameters(FilterParameters):
    """See `FindRequest`."""

    limit: int | None = None
    after: str | None = None
    count: bool | None = None
    all: bool = Field(False, description="Return every hit, instead of one page.")
    format: FindFormat = "json"


class LookupParameters(BaseModel):
    """Each structure or InChIKey is one query, in the order of the URL."""

    smiles: list[str] = []
    inchi: list[str] = []
    inchikey: list[str] = []
    molfile: list[str] = []
    format: LookupFormat = "json"


def validate_url_encoding(request: Request) -> None:
    """Raise `InvalidInputError` if an unencoded `+` or `#` may have changed a parameter."""
    parameters = request.query_params.multi_items()
    for name, value in parameters:
        if name in _LINE_NOTATION_NAMES and _has_space_for_plus(value):
            raise InvalidInputError(
                f"the URL parameter {name} has a space in place of a + sign: an unencoded + "
                "arrives as a space, so write it as %2B"
            )
    if parameters and (last_name := parameters[-1][0]) in _UNSAFE_LAST_NAMES:
        raise InvalidInputError(
            f"the URL ends in the parameter {last_name}, so it may be incomplete: a client cuts a "
            "URL at an unencoded #, such as a triple bond. Write each # as %23, and end the URL "
            "with &format=json or &format=csv"
        )


def _has_space_for_plus(text: str) -> bool:
    """Return whether `text` is an InChI with a space, or has its first space within brackets."""
    head, space, _ = text.lstrip().partition(" ")
    if not space or "\n" in text.strip():  # a molfile has spaces
        return False
    return head.startswith("InChI=") or head.count("[") > head.count("]")
