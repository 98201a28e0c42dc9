"""Sketch settings and results, shared by the Python API, the CLI and the HTTP API."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from congener.errors import InvalidInputError
from congener.models.validation import validate_model

Kind = Literal["tanimoto", "sqrt"]
Standardize = Literal["parent", "none"]

MAX_LISTED_TOKENS = 2**20


class SharedSettings(BaseModel):
    """The settings that are common to both kinds of sketch."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    dim: int = Field(default=2048, ge=1, le=2**20, description="The sketch dimension.")
    num_blocks: int = Field(
        default=4, ge=1, le=1024, description="The number of independent hash blocks in `dim`."
    )
    seed: int = Field(
        default=0, ge=-(2**63), lt=2**63, description="The seed of the hash functions."
    )
    scale: bool = Field(
        default=True, description="Divide by √num_blocks, so that inner products are unbiased."
    )
    fingerprint: str = Field(default="morgan2", description="The fingerprint type of a structure.")
    standardize: Standardize = "parent"

    @model_validator(mode="after")
    def _validate_block_count(self) -> Self:
        if self.num_blocks > self.dim:
            raise ValueError(f"num_blocks ({self.num_blocks}) must not exceed dim ({self.dim})")
        return self

    @classmethod
    def from_keywords(cls, **values: Any) -> Self:
        """Return the validated settings, or raise `InvalidInputError` naming the invalid ones."""
        return validate_model(cls, values)


class SketchOptions(SharedSettings):
    """The settings that a caller chooses."""

    kind: Kind = Field(
        default="tanimoto",
        description="`tanimoto` preserves Tanimoto scores, `sqrt` Bhattacharyya coefficients.",
    )


class SketchSettings(SketchOptions):
    """Two sketches can be compared only if all of these are equal."""

    fit_digest: str | None = Field(
        default=None,
        exclude_if=lambda digest: digest is None,
        description="Identifies the fit of a fitted sketch.",
    )
    weights_digest: str | None = Field(
        default=None,
        exclude_if=lambda digest: digest is None,
        description="Identifies the feature weights, unless all of them are 1.",
    )

    def check_compatible(self, other: "SketchSettings") -> None:
        """Raise `InvalidInputError` if any setting differs from that of `other`."""
        differences = [
            f"{name} is {value!r} and {getattr(other, name)!r}"
            for name, value in self
            if value != getattr(other, name)
        ]
        if differences:
            raise InvalidInputError(
                f"the sketches were made with different settings ({'; '.join(differences)}). "
                "Sketch both sides with the same settings, fit and feature weights"
            )


class TokenFrequencies(BaseModel):
    """A library's most frequent tokens, in descending order, as three parallel lists."""

    fingerprint: str
    standardize: Standardize
    token_count: int = Field(description="The sum of the frequencies of all tokens, listed or not.")
    features: list[int]
    occurrences: list[int] = Field(description="A feature with count n has occurrences 0 to n - 1.")
    frequencies: list[int] = Field(description="The number of compounds that have each token.")


class ExactSimilarity(BaseModel):
    """Metrics computed from the complete profiles."""

    tanimoto: float
    bhattacharyya: float
    hellinger: float
    kl_divergence: float | None = Field(
        description="KL(a ‖ b) in nats. Null means infinite: a has a feature that b lacks."
    )


class EstimatedSimilarity(BaseModel):
    """Metrics estimated from the sketches."""

    tanimoto: float | None = Field(
        description="Null unless both profiles are integer counts within max_profile_tokens."
    )
    bhattacharyya: float
    hellinger: float
    confidence_interval: tuple[float, float] = Field(
        description="Of the Bhattacharyya coefficient."
    )
    kl_lower_bound: float
    confidence: float


class Comparison(BaseModel):
    """Exact metrics and their estimates."""

    exact: ExactSimilarity
    estimated: EstimatedSimilarity
    settings: SharedSettings


class SketchItem(BaseModel):
    """A structure or a profile. Exactly one field must be set."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"smiles": "CCO"}]})

    smiles: str | None = None
    molfile: str | None = None
    inchi: str | None = None
    counts: dict[str, Any] | None = Field(
        default=None, description="Counts by feature. Square-root sketches accept real weights."
    )

    @model_validator(mode="after")
    def _validate_single_value(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give exactly one of smiles, molfile, inchi and counts")
        return self

    def get_value(self) -> Any:
        """Return the structure or profile."""
        return next(value for _, value in self if value is not None)


class ItemError(BaseModel):
    """The reason that an item could not be sketched."""

    index: int
    reason: str


class SketchResponse(BaseModel):
    """A sketch for each item, in order, or null for an invalid item."""

    sketches: list[list[float] | None]
    settings: SketchSettings
    errors: list[ItemError]
