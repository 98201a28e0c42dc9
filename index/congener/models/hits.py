"""A compound that a query found, and its relation to the query."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, get_args

from congener.models.compounds import decode_fields
from congener.models.notebook import Depicter, format_hit_table

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Match = Literal["identical", "same parent", "tautomer", "stereoisomer"]
MATCHES: tuple[Match, ...] = get_args(Match)  # closest first
HitKey = Literal["library", "id", "score", "smiles", "match", "fields"]
MatchClassifier = Callable[[str], Match | None]
"""Given a hit's SMILES, returns its relation to the query."""

HitFields = str | dict[str, str] | None
"""Fields as `encode_fields` stores them, or decoded."""

_get_hit_arguments = itemgetter("library", "score", "id", "smiles", "fields", "match")


class CompoundHit:
    """A compound that a query found. Its `smiles` is as it was loaded."""

    __slots__ = ("_fields", "depicter", "id", "library", "smiles")

    depicter: Depicter  # set only on the hits of a remote library

    def __init__(self, library: str, id: str, smiles: str | None, stored_fields: HitFields) -> None:
        self.library = library
        self.id = id
        self.smiles = smiles
        self._fields = stored_fields

    @property
    def fields(self) -> dict[str, str]:
        """The compound's other columns, as text."""
        fields = self._fields
        return fields.copy() if isinstance(fields, dict) else decode_fields(fields)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Reverse `to_dict`."""
        return cls(values["library"], values["id"], values["smiles"], values["fields"])

    def to_dict(self) -> dict[str, Any]:
        """Return the hit as in an HTTP response."""
        return {
            "library": self.library,
            "id": self.id,
            "smiles": self.smiles,
            "fields": self.fields,
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CompoundHit) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.library, self.id))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        return f"CompoundHit(id={self.id!r}, smiles={self.smiles!r})"

    def _repr_html_(self) -> str:
        return format_hit_table([({}, self)])


class Hit(CompoundHit):
    """A compound that a similarity search found."""

    __slots__ = ("_match", "score")

    def __init__(
        self,
        library: str,
        score: float,
        id: str,
        smiles: str | None,
        stored_fields: HitFields,
        match: Match | None = None,
    ) -> None:
        # Without `super().__init__`, since that call would add a third to the cost of a hit.
        self.library = library
        self.id = id
        self.score = score
        self.smiles = smiles
        self._fields = stored_fields
        self._match: MatchClassifier | Match | None = match

    @property
    def match(self) -> Match | None:
        """`identical`, `same parent`, `tautomer`, `stereoisomer`, or None for another compound."""
        if callable(self._match):
            self._match = self._match(self.smiles) if self.smiles else None
        return self._match

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Reverse `to_dict`."""
        return cls(*_get_hit_arguments(values))

    def set_match_classifier(self, classifier: MatchClassifier) -> None:
        """Compute `match` with `classifier` on first access."""
        self._match = classifier

    def to_dict(self) -> dict[str, Any]:
        """Return the hit as in an HTTP response."""
        return {
            "library": self.library,
            "id": self.id,
            "score": self.score,
            "smiles": self.smiles,
            "match": self.match,
            "fields": self.fields,
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Hit, (self.library, self.score, self.id, self.smiles, self._fields, self.match)

    def __repr__(self) -> str:
        return f"Hit(id={self.id!r}, score={self.score:.4f}, smiles={self.smiles!r})"


class HitSource(Protocol):
    """Hits whose objects are created on demand."""

    def __len__(self) -> int: ...

    def get_hits(self) -> list[Hit]:
        """Return the hits: the same list on every call."""

    def get_ids(self) -> list[str]:
        """Return their ids."""

    def get_scores(self) -> "NDArray[np.float64]":
        """Return their scores."""
