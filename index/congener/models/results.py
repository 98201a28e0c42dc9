"""The results of a similarity search."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self

from congener.errors import CongenerError, create_named_error, serialize_query_error
from congener.models.hits import Hit, HitKey, HitSource
from congener.models.notebook import NO_HIT, format_hit_table

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

HIT_COLUMNS = ("query_id", "id", "score", "smiles", "library", "match")
_FIELD_PREFIX = "field:"


class SearchedPattern(NamedTuple):
    """A pattern as it was searched: a compound has it if it matches any of `smarts`."""

    filter: Literal["contains", "lacks"]
    text: str
    smarts: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the pattern as in an HTTP response."""
        return {"filter": self.filter, "text": self.text, "smarts": list(self.smarts)}


def parse_patterns(response: Mapping[str, Any]) -> list[SearchedPattern]:
    """Return the `patterns` of an HTTP response."""
    return [
        SearchedPattern(pattern["filter"], pattern["text"], tuple(pattern["smarts"]))
        for pattern in response.get("patterns", ())
    ]


class StandardizedStructure(Protocol):
    """A query structure whose SMILES is computed on first access."""

    @property
    def searched_smiles(self) -> str | None:
        """The canonical SMILES after standardization."""


class SearchedQuery:
    """A query as it was searched."""

    __slots__ = ("_structure", "name")

    def __init__(self, name: str | None, structure: StandardizedStructure | str | None) -> None:
        self.name = name
        self._structure = structure

    @property
    def smiles(self) -> str | None:
        """The structure after standardization."""
        if not isinstance(self._structure, str | None):
            self._structure = self._structure.searched_smiles
        return self._structure

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SearchedQuery) and (self.name, self.smiles) == (
            other.name,
            other.smiles,
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return SearchedQuery, (self.name, self.smiles)

    def __repr__(self) -> str:
        return f"SearchedQuery(name={self.name!r}, smiles={self.smiles!r})"


class _HitsField:
    """A dataclass field that accepts a `HitSource` too, and always reads as a list."""

    def __get__(self, result: "SearchResult | None", _: object = None) -> list[Hit]:
        if result is None:
            raise AttributeError("the field has no default")
        hits: list[Hit] | HitSource = vars(result)["hits"]
        return hits if isinstance(hits, list) else hits.get_hits()

    def __set__(self, result: "SearchResult", hits: list[Hit] | HitSource) -> None:
        vars(result)["hits"] = hits


@dataclass(frozen=True)
class SearchResult:
    """One query's hits, best first. In a batch, an invalid query has an `error` and no hits."""

    query: SearchedQuery
    hits: _HitsField = _HitsField()
    exact: bool = False
    truncated: bool = False  # `max_k` cut the hits of a threshold search
    error: CongenerError | None = None
    patterns: Sequence[SearchedPattern] = field(default_factory=list)

    @property
    def name(self) -> str | None:
        """The name that the query was given."""
        return self.query.name

    @property
    def hit_count(self) -> int:
        """The number of hits."""
        return len(self._stored_hits)

    @property
    def ids(self) -> "NDArray[np.object_]":
        """The hits' ids, as an array of `str`. For many hits, this is faster than `hits`."""
        import numpy as np  # the remote client does not otherwise need it

        return np.fromiter(self._iterate_values("id"), object, self.hit_count)

    @property
    def scores(self) -> "NDArray[np.float64]":
        """The hits' scores, as an array."""
        import numpy as np

        hits = self._stored_hits
        return (
            np.array([hit.score for hit in hits]) if isinstance(hits, list) else hits.get_scores()
        )

    @property
    def _stored_hits(self) -> list[Hit] | HitSource:
        return vars(self)["hits"]  # type: ignore[no-any-return]

    def to_dict(self, hit_keys: Sequence[HitKey] | None = None) -> dict[str, Any]:
        """Return the result as in an HTTP response. `hit_keys` selects the keys of a hit."""
        summary = self.create_summary()
        return summary if self.error else summary | {"hits": [*self.iterate_hit_dicts(hit_keys)]}

    def create_summary(self) -> dict[str, Any]:
        """Return `to_dict` without the hits."""
        name_entry = {} if self.name is None else {"name": self.name}
        if self.error:
            return name_entry | serialize_query_error(self.error)
        patterns = [pattern.to_dict() for pattern in self.patterns]
        return name_entry | {
            "query": {"smiles": self.query.smiles} | name_entry,
            "exact": self.exact,
            "truncated": self.truncated,
            **({"patterns": patterns} if patterns else {}),
        }

    def iterate_hit_dicts(self, keys: Sequence[HitKey] | None = None) -> Iterator[dict[str, Any]]:
        """Yield each hit as in an HTTP response, with only `keys` if they are given."""
        if keys is None:
            return map(Hit.to_dict, self.hits)
        rows = zip(*map(self._iterate_values, keys), strict=True)
        return (dict(zip(keys, row, strict=True)) for row in rows)

    def _iterate_values(self, key: HitKey) -> Iterable[Any]:
        hits = self._stored_hits
        if isinstance(hits, list) or key not in ("id", "score"):
            return map(attrgetter(key), self.hits)
        return hits.get_ids() if key == "id" else hits.get_scores().tolist()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"hits": self.hits}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Reverse `to_dict`."""
        if "error" in values:
            error = create_named_error(values.get("error_type"), values["error"])
            return cls(SearchedQuery(values.get("name"), None), [], exact=False, error=error)
        return cls(
            SearchedQuery(values.get("name"), values["query"]["smiles"]),
            list(map(Hit.from_dict, values["hits"])),
            values["exact"],
            values["truncated"],
            patterns=parse_patterns(values),
        )

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each hit."""
        return SearchResults([self]).to_pandas()

    def _repr_html_(self) -> str:
        if self.error:
            return SearchResults([self])._repr_html_()
        return format_hit_table([({}, hit) for hit in self.hits])


class SearchResults(list[SearchResult]):
    """The results of a batch, in the order of its queries."""

    def to_dict(self) -> dict[str, Any]:
        """Return the results as in an HTTP response."""
        return {"results": [result.to_dict() for result in self]}

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each hit, with its query and its fields."""
        hits = list(iterate_hits_with_query_ids(self))
        rows = [
            (query_id, hit.id, hit.score, hit.smiles, hit.library, hit.match)
            for query_id, hit in hits
        ]
        return create_dataframe(HIT_COLUMNS, rows, [hit.fields for _, hit in hits])

    def _repr_html_(self) -> str:
        return format_hit_table(
            [
                ({"query": result.name or number, "error": result.error}, hit)
                for number, result in enumerate(self, 1)
                for hit in result.hits or NO_HIT
            ]
        )


def create_dataframe(
    columns: Sequence[str], rows: Sequence[Sequence[Any]], fields: Sequence[Mapping[str, str]]
) -> "pd.DataFrame":
    """Return `rows` under the fixed `columns`, followed by the `fields` of each row."""
    import pandas as pd  # optional

    field_frame = pd.DataFrame(fields).rename(columns=lambda name: escape_field_name(name, columns))
    return pd.concat([pd.DataFrame(rows, columns=columns), field_frame], axis=1)


def iterate_hits_with_query_ids(results: Iterable[SearchResult]) -> Iterator[tuple[str, Hit]]:
    """Yield each hit with its query's name, or for a query without one, its number from 1."""
    for number, result in enumerate(results, 1):
        query_id = str(number) if result.name is None else result.name
        for hit in result.hits:
            yield query_id, hit


def escape_field_name(name: str, fixed_columns: Collection[str]) -> str:
    """Return the column name for a field, prefixed if it is among `fixed_columns`."""
    return _FIELD_PREFIX + name if name in fixed_columns or name.startswith(_FIELD_PREFIX) else name


def unescape_field_name(header: str) -> str:
    """Undo `escape_field_name`."""
    return header.removeprefix(_FIELD_PREFIX)
