"""Search options, requests and responses, shared by the command line, HTTP and Python."""

from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SkipValidation,
    StrictInt,
    model_validator,
)

from congener.errors import InvalidInputError
from congener.models.filters import HitOptions, Number, Options, PatternResponse
from congener.models.hits import HitKey, Match

DEFAULT_K = 10

MeasureName = Literal["tanimoto", "dice", "tversky", "bhattacharyya"]

_ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"


class Query(Options):
    """One query, given by exactly one of `smiles`, `molfile`, `inchi`, `id` and `counts`."""

    smiles: str | None = Field(None, examples=["CC(=O)Oc1ccccc1C(=O)O"])
    molfile: str | None = None
    inchi: str | None = None
    id: str | None = Field(None, description="A compound of the libraries that are searched.")
    counts: dict[str | int, Any] | None = Field(None, description="A count profile, by feature.")
    name: str | None = Field(None, description="Returned with the result.")

    def get_kind_and_value(
        self,
    ) -> tuple[Literal["smiles", "molfile", "inchi", "id", "counts"], Any]:
        """Return the name and the value of the one attribute that specifies the query."""
        kinds = "smiles", "molfile", "inchi", "id", "counts"
        specified = [(kind, value) for kind in kinds if (value := getattr(self, kind)) is not None]
        if len(specified) != 1:
            raise InvalidInputError(f"name the query with exactly one of {', '.join(kinds)}")
        return specified[0]  # type: ignore[return-value]


class SearchOptions(HitOptions):
    """The number of hits, the similarity measure and the filters."""

    k: StrictInt | None = Field(
        None, ge=1, description="The maximum hit count: 10, or with a threshold, max_k."
    )
    threshold: Number | None = Field(None, ge=0, le=1, description="The minimum score of a hit.")
    measure: MeasureName = "tanimoto"
    alpha: Number | None = Field(None, ge=0, description="Tversky's weight on the query: 0.9.")
    beta: Number | None = Field(None, ge=0, description="Tversky's weight on the hit: 0.1.")
    approximate: bool = Field(False, description="Rerank candidates, and skip the exact scan.")
    probes: StrictInt | None = Field(
        None, ge=1, description="With approximate: higher is slower, with higher recall."
    )
    diverse: StrictInt | None = Field(
        None, ge=1, description="Return a MaxMin pick of this many hits, starting from the best."
    )

    @property
    def needs_stored_rows(self) -> bool:
        """Whether the caller is sure to read more of each hit than its id and its score."""
        return False

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.measure != "tversky" and (self.alpha, self.beta) != (None, None):
            raise ValueError("alpha and beta are for the measure tversky")
        if self.alpha == self.beta == 0:
            raise ValueError("alpha and beta cannot both be 0")
        if self.probes and not self.approximate:
            raise ValueError("probes is for an approximate search")
        if self.diverse and self.threshold is None and (self.k or 0) <= self.diverse:
            raise ValueError(
                f"diverse={self.diverse} picks among the hits, so it needs a k above "
                f"{self.diverse} or a threshold"
            )
        return self


class RequestOptions(SearchOptions):
    """The options of a search over HTTP."""

    hit_keys: list[HitKey] | None = Field(
        None, min_length=1, max_length=6, description="The keys of each hit in JSON; all if unset."
    )

    @property
    def needs_stored_rows(self) -> bool:
        """Whether the response has more of each hit than its id and its score."""
        return not (self.hit_keys and {"id", "score"}.issuperset(self.hit_keys))


class SearchRequest(RequestOptions, Query):
    """One of `smiles`, `molfile`, `inchi`, `id` and `counts`, and any options."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"smiles": _ASPIRIN, "k": 10}]})


class BatchRequest(RequestOptions):
    """Queries that share their options."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"queries": [{"smiles": _ASPIRIN, "name": "aspirin"}]}]}
    )

    queries: SkipValidation[list[Query]]  # counted first, and then read off the event loop


class HitResponse(BaseModel):
    """A compound that was found. It has every key, unless `hit_keys` selects some."""

    model_config = ConfigDict(json_schema_extra={"required": []})

    library: str
    id: str
    score: float
    smiles: str | None = Field(description="As it was loaded; null in a counts library.")
    match: Match | None = Field(description="A score of 1 alone does not mean the same compound.")
    fields: dict[str, str]


class QueryResponse(BaseModel):
    """The query as it was searched."""

    smiles: str | None = Field(description="After standardization.")
    name: str | None = None


class SearchResponse(BaseModel):
    """A query's hits, best first."""

    name: str | None = None
    query: QueryResponse
    exact: bool = Field(description="Whether the hits equal those of a full scan.")
    truncated: bool = Field(description="Whether max_k cut the hits of a threshold search.")
    patterns: list[PatternResponse] | None = None
    hits: list[HitResponse]


class FailedQuery(BaseModel):
    """A query of a batch that could not be searched."""

    name: str | None = None
    error: str
    error_type: str | None = Field(
        None, description="The Python exception class, unless it is InvalidInputError."
    )


class BatchResponse(BaseModel):
    """A result for each query, in their order."""

    results: list[SearchResponse | FailedQuery]
