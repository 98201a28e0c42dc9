"""The options and the results of `cluster`, `pick` and `split`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictInt, field_validator

from congener.errors import InvalidInputError
from congener.models.filters import FilterOptions, LibraryReferences, Number, merge_options
from congener.models.hits import Hit
from congener.models.notebook import format_hit_table
from congener.models.results import create_dataframe

if TYPE_CHECKING:
    import pandas as pd

Subset = Literal["train", "test", "dropped"]


class AnalysisOptions(FilterOptions):
    """The filters that select the compounds to analyze."""

    positional_option: ClassVar[str] = "threshold"

    @classmethod
    def from_arguments(cls, options: Self | float | None, keywords: Mapping[str, Any]) -> Self:
        """Return `options` updated with `keywords`. Any other value is `positional_option`."""
        if options is None or isinstance(options, cls):
            return merge_options(cls, options, keywords)
        if cls.positional_option in keywords:
            raise InvalidInputError(f"{cls.positional_option} was given twice")
        return merge_options(cls, None, {cls.positional_option: options, **keywords})

    @field_validator("n", "seed", "threshold", "test_fraction", mode="before", check_fields=False)
    @classmethod
    def _convert_numpy_number(cls, value: Any) -> Any:
        return value.item() if isinstance(value, np.generic) else value

    @field_validator("threshold", mode="before", check_fields=False)
    @classmethod
    def _reject_zero_threshold(cls, value: Any) -> Any:
        if isinstance(value, Real) and value == 0:
            raise ValueError("it must be greater than 0, which every pair of compounds reaches")
        return value


class ClusterOptions(AnalysisOptions):
    """The threshold and the method of a clustering."""

    threshold: Number = Field(gt=0, le=1, description="A member's minimum score to its centroid.")
    method: Literal["butina", "leader"] = Field(
        "butina", description="Take centroids by descending neighbor count, or in load order."
    )


class PickOptions(AnalysisOptions):
    """The size of a MaxMin pick, and the libraries that it must be dissimilar to."""

    positional_option: ClassVar[str] = "n"

    n: StrictInt = Field(ge=1, description="The number of compounds to pick.")
    avoid: LibraryReferences = Field((), description="Libraries that count as already picked.")
    seed: StrictInt = Field(0, ge=0, description="Selects the first pick, unless `avoid` does.")


class SplitOptions(AnalysisOptions):
    """The threshold and the proportions of a train-test split."""

    threshold: Number = Field(gt=0, le=1, description="The score that no train-test pair reaches.")
    test_fraction: Number = Field(0.2, gt=0, lt=1, description="The test set's target share.")
    seed: StrictInt = Field(0, ge=0, description="Selects one of the valid splits.")


class ResultTable(NamedTuple):
    """A result as parallel columns by name, and the fields of each row if it has any."""

    columns: dict[str, Sequence[Any]]
    fields: Sequence[Mapping[str, str]] = ()

    def to_pandas(self) -> "pd.DataFrame":
        """Return the columns, followed by the fields."""
        rows = list(zip(*self.columns.values(), strict=True))
        return create_dataframe(list(self.columns), rows, self.fields)


class ClusterSummary(NamedTuple):
    """A cluster's label and compound count, and the `id` and `smiles` of its centroid."""

    cluster: int
    size: int
    id: str
    smiles: str | None


@dataclass(frozen=True, slots=True, eq=False)
class ClusterResult:
    """Arrays of shape (compound_count,), by library and then in load order."""

    ids: NDArray[np.object_]
    labels: NDArray[np.int64]  # from 0, in the order in which the centroids were taken
    is_centroid: NDArray[np.bool_]
    scores: NDArray[np.float64]  # to the cluster's centroid
    largest_clusters: list[ClusterSummary]  # by descending size
    libraries: list[str] | None = None  # each compound's library, if there are several
    exact: bool = True  # false if compounds that RDKit cannot parse were omitted

    @property
    def cluster_count(self) -> int:
        """The number of clusters, including singletons."""
        return int(self.is_centroid.sum())

    def to_dict(self) -> dict[str, Any]:
        """Return the result as in an HTTP response."""
        return {
            "cluster_count": self.cluster_count,
            "exact": self.exact,
            "largest_clusters": [summary._asdict() for summary in self.largest_clusters],
            "ids": self.ids.tolist(),
            "labels": self.labels.tolist(),
            "is_centroid": self.is_centroid.tolist(),
            "scores": self.scores.tolist(),
            "libraries": self.libraries,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Reverse `to_dict`."""
        return cls(
            np.array(values["ids"], object),
            np.array(values["labels"], np.int64),
            np.array(values["is_centroid"], bool),
            np.array(values["scores"], np.float64),
            [ClusterSummary(**summary) for summary in values["largest_clusters"]],
            values["libraries"],
            values["exact"],
        )

    def to_table(self) -> ResultTable:
        """Return the columns of the CSV file."""
        columns = {
            "id": self.ids.tolist(),
            "cluster": self.labels.tolist(),
            "is_centroid": self.is_centroid.tolist(),
            "score": self.scores.tolist(),
        }
        return ResultTable(columns | _create_library_column(self.libraries))

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each compound."""
        return self.to_table().to_pandas()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ClusterResult) and self.to_dict() == other.to_dict()

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"ClusterResult({len(self.ids):,} compounds, {self.cluster_count:,} clusters)"


@dataclass(frozen=True, slots=True)
class PickResult:
    """Hits in pick order. A hit's score is its highest to any earlier pick or avoided compound."""

    hits: list[Hit]
    exact: bool = True  # false if compounds that RDKit cannot parse were omitted

    def to_dict(self) -> dict[str, Any]:
        """Return the result as in an HTTP response."""
        return {"exact": self.exact, "hits": [hit.to_dict() for hit in self.hits]}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Reverse `to_dict`."""
        return cls(list(map(Hit.from_dict, values["hits"])), values["exact"])

    def to_table(self) -> ResultTable:
        """Return the columns of the CSV file."""
        names = "id", "smiles", "score", "library"
        return ResultTable(
            {name: [getattr(hit, name) for hit in self.hits] for name in names},
            [hit.fields for hit in self.hits],
        )

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each hit, with its fields."""
        return self.to_table().to_pandas()

    def _repr_html_(self) -> str:
        return format_hit_table([({}, hit) for hit in self.hits])


@dataclass(frozen=True, slots=True)
class SplitResult:
    """Lists with an entry for each compound, by library and then in load order."""

    ids: list[str]
    subsets: list[Subset]
    libraries: list[str] | None = None  # each compound's library, if there are several
    exact: bool = True  # false if compounds that RDKit cannot parse were omitted

    @property
    def train_ids(self) -> list[str]:
        """The id of each compound of the training set."""
        return self._select_ids("train")

    @property
    def test_ids(self) -> list[str]:
        """The id of each compound of the test set."""
        return self._select_ids("test")

    @property
    def dropped_ids(self) -> list[str]:
        """The id of each compound that was removed to cut a connected component."""
        return self._select_ids("dropped")

    def to_dict(self) -> dict[str, Any]:
        """Return the result as in an HTTP response."""
        return {
            "exact": self.exact,
            "train_ids": self.train_ids,
            "test_ids": self.test_ids,
            "dropped_ids": self.dropped_ids,
            "ids": self.ids,
            "libraries": self.libraries,
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Reverse `to_dict`."""
        subset_by_id: dict[str, Subset] = dict.fromkeys(values["test_ids"], "test")
        subset_by_id.update(dict.fromkeys(values["dropped_ids"], "dropped"))
        subsets = [subset_by_id.get(id, "train") for id in values["ids"]]
        return cls(values["ids"], subsets, values["libraries"], values["exact"])

    def to_table(self) -> ResultTable:
        """Return the columns of the CSV file."""
        columns: dict[str, Sequence[Any]] = {"id": self.ids, "subset": self.subsets}
        return ResultTable(columns | _create_library_column(self.libraries))

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each compound."""
        return self.to_table().to_pandas()

    def format_counts(self) -> str:
        """Return the size of each subset, as in `800 train, 200 test, 0 dropped`."""
        return ", ".join(f"{self.subsets.count(name):,} {name}" for name in get_args(Subset))

    def __repr__(self) -> str:
        return f"SplitResult({self.format_counts()})"

    def _select_ids(self, subset: Subset) -> list[str]:
        return [id for id, name in zip(self.ids, self.subsets, strict=True) if name == subset]


AnalysisResult = ClusterResult | PickResult | SplitResult


def _create_library_column(libraries: list[str] | None) -> dict[str, Sequence[Any]]:
    return {} if libraries is None else {"library": libraries}
