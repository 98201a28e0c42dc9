"""The options and the result of `find`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, Field, StrictInt, model_validator

from congener.models.filters import HitOptions, PatternResponse
from congener.models.hits import CompoundHit
from congener.models.notebook import format_hit_table
from congener.models.results import SearchedPattern, create_dataframe, parse_patterns

if TYPE_CHECKING:
    import pandas as pd

FIND_COLUMNS = ("id", "smiles", "library")


class FindOptions(HitOptions):
    """Filters, and the page of their matches to return."""

    limit: StrictInt = Field(100, ge=0, description="The maximum number of hits in the page.")
    after: str | None = Field(None, description="The `next` cursor of the previous page.")
    count: bool = Field(True, description="Whether to count all matches in `total`.")

    @model_validator(mode="before")
    @classmethod
    def _reject_diverse(cls, values: Any) -> Any:
        if isinstance(values, dict) and "diverse" in values:
            raise ValueError(
                "diverse needs a similarity query: for a diverse subset of a library, use pick"
            )
        return values


@dataclass(frozen=True, slots=True)
class FindResult:
    """One page of the compounds that pass the filters, by library and then in load order."""

    total: int | None  # of all pages; None unless `count` was set
    hits: list[CompoundHit]
    next: str | None  # the `after` of the next page; None on the last
    patterns: list[SearchedPattern] = field(default_factory=list)
    exact: bool = True  # false if the libraries have compounds that RDKit cannot parse

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Reverse `to_dict`."""
        hits = list(map(CompoundHit.from_dict, values["hits"]))
        return cls(values["total"], hits, values["next"], parse_patterns(values), values["exact"])

    def _repr_html_(self) -> str:
        return format_hit_table([({}, hit) for hit in self.hits])

    def to_dict(self) -> dict[str, Any]:
        """Return the result as in an HTTP response."""
        response = {"total": self.total, "next": self.next, "exact": self.exact}
        patterns = {"patterns": [pattern.to_dict() for pattern in self.patterns]}
        hits = {"hits": [hit.to_dict() for hit in self.hits]}
        return {**response, **(patterns if self.patterns else {}), **hits}

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each hit, with its fields."""
        rows = [(hit.id, hit.smiles, hit.library) for hit in self.hits]
        return create_dataframe(FIND_COLUMNS, rows, [hit.fields for hit in self.hits])


class CompoundHitResponse(BaseModel):
    """A compound that passes the filters."""

    library: str
    id: str
    smiles: str | None = Field(description="As it was loaded; null in a counts library.")
    fields: dict[str, str]


class FindResponse(BaseModel):
    """One page of hits, by library and then in load order."""

    total: int | None = Field(description="The matches in all pages; null unless `count` is true.")
    next: str | None = Field(description="The `after` of the next page; null on the last.")
    exact: bool = Field(description="False if RDKit cannot parse some stored compounds.")
    patterns: list[PatternResponse] | None = None
    hits: list[CompoundHitResponse]
