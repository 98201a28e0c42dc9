"""The whole-library computations that local, sharded and grouped libraries have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from congener.models.analysis import (
    ClusterOptions,
    ClusterResult,
    PickOptions,
    PickResult,
    SplitOptions,
    SplitResult,
)
from congener.models.filters import FilterOptions
from congener.models.results import SearchResult
from congener.models.search import SearchOptions
from congener.progress import ProgressCallback, ignore_progress
from congener.search.searcher import Searcher

if TYPE_CHECKING:
    from scipy.sparse import csr_array

OptionsType = TypeVar("OptionsType", bound=FilterOptions)


class AnalysisMixin(ABC):
    """Part of `BaseLibrary`. Each method imports its algorithm, which a search does not need."""

    @abstractmethod
    def open_searcher(self) -> Searcher:
        """Return a searcher over the latest committed state, for use in a `with` block."""

    @abstractmethod
    def resolve_libraries(self, references: Iterable[Any]) -> list[Any]:
        """Return `references`, with each name replaced by its library."""

    @abstractmethod
    def resolve_options(
        self, model: type[OptionsType], options: OptionsType | None, keywords: Mapping[str, Any]
    ) -> OptionsType:
        """Return `options` updated with `keywords`, with the libraries of its filters resolved."""

    def cluster(
        self,
        options: ClusterOptions | float | None = None,
        *,
        progress: ProgressCallback | None = None,
        **keywords: Any,
    ) -> ClusterResult:
        """Return the Butina or leader clusters at `threshold`. See `ClusterOptions`."""
        from congener.analysis.clustering import cluster_compounds

        options = ClusterOptions.from_arguments(options, keywords)
        options = self.resolve_options(ClusterOptions, options, {})
        with self.open_searcher() as searcher:
            return cluster_compounds(searcher, options, progress or ignore_progress)

    def pick(
        self,
        options: PickOptions | int | None = None,
        *,
        progress: ProgressCallback | None = None,
        **keywords: Any,
    ) -> PickResult:
        """Return `n` diverse compounds by MaxMin, as in `pick(500)`. See `PickOptions`."""
        from congener.analysis.picking import pick_compounds

        options = PickOptions.from_arguments(options, keywords)
        options = self.resolve_options(PickOptions, options, {})
        options = options.model_copy(update={"avoid": self.resolve_libraries(options.avoid)})
        with self.open_searcher() as searcher:
            return pick_compounds(searcher, options, progress or ignore_progress)

    def split(
        self,
        options: SplitOptions | float | None = None,
        *,
        progress: ProgressCallback | None = None,
        **keywords: Any,
    ) -> SplitResult:
        """Return a training set and a test set with no pair at `threshold`. See `SplitOptions`."""
        from congener.analysis.splitting import split_compounds

        options = SplitOptions.from_arguments(options, keywords)
        options = self.resolve_options(SplitOptions, options, {})
        with self.open_searcher() as searcher:
            return split_compounds(searcher, options, progress or ignore_progress)

    def neighbors(
        self, options: SearchOptions | None = None, **keywords: Any
    ) -> Iterator[SearchResult]:
        """Yield each compound's `k` nearest neighbors, or all those at or above `threshold`."""
        from congener.analysis.neighbors import iterate_neighbors

        options = self.resolve_options(SearchOptions, options, keywords)
        with self.open_searcher() as searcher:
            yield from iterate_neighbors(searcher, options)

    def neighbor_matrix(self, options: SearchOptions | None = None, **keywords: Any) -> "csr_array":
        """Return the same scores as a sparse matrix, in the order of `for compound in library`."""
        from congener.analysis.neighbors import compute_neighbor_matrix

        options = self.resolve_options(SearchOptions, options, keywords)
        with self.open_searcher() as searcher:
            return compute_neighbor_matrix(searcher, options)
