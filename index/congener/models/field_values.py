"""The requests and responses of queries over the values of fields."""

from pydantic import BaseModel, Field, StrictInt

from congener.models.filters import Options
from congener.models.find import CompoundHitResponse

MAX_NAME_HITS = 100


class SuggestOptions(Options):
    """A field, and the text that a user has typed for its value."""

    field: str
    substring: str = Field("", description="Text that each value contains, in any case.")
    limit: StrictInt = Field(20, ge=1, le=100)


class SuggestResponse(BaseModel):
    """Values that start with the text come first, and then the more frequent."""

    values: list[str]


class NamesRequest(Options):
    """Ids, or values of any field, such as names and CAS numbers."""

    names: list[str] = Field(fail_fast=True, examples=[["aspirin", "50-78-2"]])
    ids_only: bool = Field(False, description="Whether to ignore the fields.")


class NameResult(BaseModel):
    """The compounds with an id, or if there are none, those with that value in a field."""

    field: str | None = Field(description="The first hit's matching field; null for an id.")
    total: int
    hits: list[CompoundHitResponse] = Field(description=f"At most {MAX_NAME_HITS}.")


class NamesResponse(BaseModel):
    """A result for each name, in their order."""

    results: list[NameResult]
