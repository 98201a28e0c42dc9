"""The queries, results, request and response of `lookup`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from congener.errors import (
    CongenerError,
    InvalidInputError,
    create_named_error,
    serialize_query_error,
)
from congener.models.filters import Options
from congener.models.find import CompoundHitResponse
from congener.models.hits import CompoundHit, HitFields, Match
from congener.models.notebook import NO_HIT, format_hit_table
from congener.models.results import create_dataframe
from congener.models.search import FailedQuery

if TYPE_CHECKING:
    import pandas as pd

LOOKUP_COLUMNS = ("query_id", "match", "id", "smiles", "library", "duplicate_of", "error")

LookupKind = Literal["smiles", "molfile", "inchi", "inchikey"]

_KINDS: tuple[LookupKind, ...] = "smiles", "molfile", "inchi", "inchikey"


class LookupQuery(Options):
    """One query, given by exactly one of `smiles`, `molfile`, `inchi` and `inchikey`."""

    smiles: str | None = Field(None, examples=["CC(=O)Oc1ccccc1C(=O)O"])
    molfile: str | None = None
    inchi: str | None = None
    inchikey: str | None = Field(None, description="A whole InChIKey, or its first block.")
    name: str | None = Field(None, description="Returned with the result.")

    def get_kind_and_value(self) -> tuple[LookupKind, str]:
        """Return the name and the value of the one attribute that specifies the query."""
        specified = [(kind, value) for kind in _KINDS if (value := getattr(self, kind)) is not None]
        if len(specified) != 1:
            raise InvalidInputError(f"specify the query with exactly one of {', '.join(_KINDS)}")
        return specified[0]


class LookupHit(CompoundHit):
    """A stored compound, and its relation `match` to the query."""

    __slots__ = ("match",)

    def __init__(
        self, library: str, id: str, smiles: str | None, stored_fields: HitFields, match: Match
    ) -> None:
        super().__init__(library, id, smiles, stored_fields)
        self.match = match

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Reverse `to_dict`."""
        return cls(*(values[key] for key in ("library", "id", "smiles", "fields", "match")))

    def to_dict(self) -> dict[str, Any]:
        """Return the hit as in an HTTP response."""
        return super().to_dict() | {"match": self.match}

    def __repr__(self) -> str:
        return f"LookupHit(id={self.id!r}, match={self.match!r}, smiles={self.smiles!r})"


@dataclass(frozen=True, slots=True)
class LookupResult:
    """One query's hits: closest match first, then by library and in load order.

    In a batch, an invalid query has an `error` and no hits. `duplicate_of` is the name of an
    earlier query with the same parent or a tautomer of it, or that query's number from 1.
    """

    name: str | None
    hits: list[LookupHit] = field(default_factory=list)
    duplicate_of: str | None = None
    error: CongenerError | None = None
    truncated: bool = False  # `max_k` cut the hits
    exact: bool = True  # false if the libraries have compounds that RDKit cannot parse

    @property
    def match(self) -> Match | None:
        """The closest hit's match. None for a new compound, and for a query with an `error`."""
        return self.hits[0].match if self.hits else None

    def to_dict(self) -> dict[str, Any]:
        """Return the result as in an HTTP response."""
        if self.error:
            return {"name": self.name} | serialize_query_error(self.error)
        return {
            "name": self.name,
            "match": self.match,
            "duplicate_of": self.duplicate_of,
            **({"truncated": True} if self.truncated else {}),
            **({} if self.exact else {"exact": False}),
            "hits": [hit.to_dict() for hit in self.hits],
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Reverse `to_dict`."""
        if "error" in values:
            error = create_named_error(values.get("error_type"), values["error"])
            return cls(values["name"], error=error)
        return cls(
            values["name"],
            list(map(LookupHit.from_dict, values["hits"])),
            values["duplicate_of"],
            truncated=values.get("truncated", False),
            exact=values.get("exact", True),
        )

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each hit, or one row if there is none."""
        return LookupResults([self]).to_pandas()

    def _repr_html_(self) -> str:
        return LookupResults([self])._repr_html_()


class LookupResults(list[LookupResult]):
    """The results of a batch, in the order of its queries."""

    def to_dict(self) -> dict[str, Any]:
        """Return the results as in an HTTP response."""
        return {"results": [result.to_dict() for result in self]}

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each hit, and for each query without hits."""
        rows = list(iterate_lookup_rows(self))
        return create_dataframe(LOOKUP_COLUMNS, [row for row, _ in rows], [row[1] for row in rows])

    def _repr_html_(self) -> str:
        rows = []
        for number, result in enumerate(self, 1):
            cells = {
                "query": result.name or number,
                "match": None if result.error else "new",  # a hit's own match replaces it
                "duplicate_of": result.duplicate_of,
                "error": result.error,
            }
            rows += [(cells, hit) for hit in result.hits or NO_HIT]
        return format_hit_table(rows)


def iterate_lookup_rows(
    results: Iterable[LookupResult],
) -> Iterator[tuple[tuple[str | None, ...], dict[str, str]]]:
    """Yield the `LOOKUP_COLUMNS` and the fields of each hit, and of each query without hits."""
    for number, result in enumerate(results, 1):
        query_id = str(number) if result.name is None else result.name
        for hit in result.hits:
            row = query_id, hit.match, hit.id, hit.smiles, hit.library, result.duplicate_of, None
            yield row, hit.fields
        if not result.hits:
            error = str(result.error) if result.error else None
            yield (query_id, None, None, None, None, result.duplicate_of, error), {}


class LookupRequest(Options):
    """The structures or InChIKeys to look up."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"queries": [{"smiles": "CC(=O)Oc1ccccc1C(=O)O", "name": "aspirin"}]}]
        }
    )

    queries: SkipValidation[list[LookupQuery]]  # counted first, and then read off the event loop


class LookupHitResponse(CompoundHitResponse):
    """A stored compound that is related to the query."""

    match: Match


class LookupResultResponse(BaseModel):
    """One query's hits, closest match first."""

    name: str | None
    match: Match | None = Field(description="That of the closest hit; null for a new compound.")
    duplicate_of: str | None = Field(
        description="An earlier query with the same parent or a tautomer of it: its name, or its "
        "number from 1 if it has none."
    )
    truncated: bool = Field(False, description="Present if max_k cut the hits.")
    exact: bool = Field(True, description="Present if RDKit cannot parse some stored compounds.")
    hits: list[LookupHitResponse]


class LookupResponse(BaseModel):
    """A result for each query, in their order."""

    results: list[LookupResultResponse | FailedQuery]
