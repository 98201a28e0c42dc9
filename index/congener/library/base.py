"""The queries that local, sharded and grouped libraries have in common."""

import os
import sqlite3
import time
import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import congener
from congener.analysis.token_frequencies import count_tokens
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import InvalidInputError
from congener.library.analysis import AnalysisMixin
from congener.limits import Limits
from congener.models.filters import (
    EXPENSIVE_PROPERTIES,
    PARENT_COLUMN,
    FilterOptions,
    merge_options,
)
from congener.models.find import FindOptions, FindResult
from congener.models.hits import CompoundHit
from congener.models.lookup import LookupResult, LookupResults
from congener.models.results import SearchResult, SearchResults, create_dataframe
from congener.models.search import DEFAULT_K, Query, SearchOptions
from congener.models.sketches import TokenFrequencies
from congener.models.validation import validate_model
from congener.runtime.process_pool import ProcessPool
from congener.search.find import find_compounds
from congener.search.lookup import Lookup, LookupLike
from congener.search.lookup_candidates import INCHIKEY_COLUMN, build_inchikey_columns
from congener.search.parents import build_parent_columns
from congener.search.property_columns import build_columns
from congener.search.query_parser import QueryLike
from congener.search.searcher import Searcher
from congener.search.similarity import SimilaritySearch

if TYPE_CHECKING:
    import pandas as pd

_STREAM_PAGE_SIZE = 10_000
_DEFAULT_COLUMNS = ("logp", "qed", INCHIKEY_COLUMN, PARENT_COLUMN)
_COLUMNS = (*EXPENSIVE_PROPERTIES, INCHIKEY_COLUMN, PARENT_COLUMN)

Item = TypeVar("Item")
OptionsType = TypeVar("OptionsType", bound=FilterOptions)
Result = TypeVar("Result")
ResultWithHits = TypeVar("ResultWithHits", SearchResult, LookupResult)


class BaseLibrary(AnalysisMixin):
    """Each search takes the fields of `SearchOptions` as keywords, or the model as `options`."""

    limits: Limits
    threads: int
    path: Path
    is_group = False
    open_sibling: "Callable[[str], BaseLibrary] | None" = None
    """Opens a library of the same data directory by name. A `Catalog` sets it."""

    @property
    @abstractmethod
    def fingerprint_config(self) -> FingerprintConfig:
        """The fingerprint type and the standardization."""

    @abstractmethod
    def get_field_names(self) -> list[str]:
        """Return the names of the compounds' fields, in order of first use."""

    def is_search_fast(self) -> bool:
        """Return whether an unfiltered search is sure to take only about a millisecond."""
        return False

    def resolve_libraries(self, references: Iterable[Any]) -> "list[BaseLibrary]":
        """Return `references`, with each name replaced by that library of this data directory."""
        libraries = [
            self._open_library(reference) if isinstance(reference, str) else reference
            for reference in references
        ]
        for library in libraries:
            if not isinstance(library, BaseLibrary):
                raise InvalidInputError(f"{library!r:.100} is not a local library or its name")
        return libraries

    def resolve_options(
        self, model: type[OptionsType], options: OptionsType | None, keywords: Mapping[str, Any]
    ) -> OptionsType:
        """Return `merge_options`, with the libraries of `not_in` resolved."""
        options = merge_options(model, options, keywords)
        if not options.not_in:
            return options
        return options.model_copy(update={"not_in": tuple(self.resolve_libraries(options.not_in))})

    def search(
        self, query: QueryLike | None = None, options: SearchOptions | None = None, **keywords: Any
    ) -> SearchResult:
        """Return the compounds most similar to `query`, or to the stored compound `id=...`."""
        if query is None:
            query_keys = Query.model_fields.keys() & keywords.keys()
            query = validate_model(Query, {key: keywords.pop(key) for key in query_keys})
        options = self.resolve_options(SearchOptions, options, keywords)
        with self.open_searcher() as searcher:
            return SimilaritySearch(searcher, options).execute(query)

    def search_each(
        self, queries: Iterable[QueryLike], options: SearchOptions | None = None, **keywords: Any
    ) -> Iterator[SearchResult]:
        """Yield each query's result in order, using all cores and bounded memory."""
        options = self.resolve_options(SearchOptions, options, keywords)
        yield from self._execute_batch(
            lambda searcher: SimilaritySearch(searcher, options).execute_batch, queries, "search"
        )

    def search_many(
        self, queries: Iterable[QueryLike], options: SearchOptions | None = None, **keywords: Any
    ) -> SearchResults:
        """Return each query's result. An invalid query has `error`, and does not stop the rest."""
        return SearchResults(self.search_each(queries, options, **keywords))

    def search_request(
        self, queries: Sequence[QueryLike], options: SearchOptions
    ) -> Iterator[SearchResult]:
        """Yield as `search_each` does, within the limits on a request's queries, hits and time."""
        limits, options = self.limits, self.resolve_options(SearchOptions, options, {})
        limits.check_limit("max_batch_queries", len(queries), "the number of queries")
        if options.threshold is None:
            limits.check_limit("max_k", options.k or 1, "k")
            requested_count = len(queries) * (options.k or DEFAULT_K)
            limits.check_limit("max_batch_hits", requested_count, "the number of queries times k")
        pattern_count = len(queries) * (len(options.contains) + len(options.lacks))
        limits.check_limit("max_batch_hits", pattern_count, "the number of queries times patterns")
        with self.open_searcher() as searcher:
            search = SimilaritySearch(searcher, options)
            check_deadline = _create_deadline_check(searcher)
            results = search.execute_batch(queries, check_deadline)
            yield from _limit_results(results, limits, check_deadline)

    def lookup(self, query: LookupLike | None = None, **keywords: str) -> LookupResult:
        """Return the compounds that are `query`, its salts, its tautomers or its stereoisomers.

        `query` is a structure or an InChIKey. Otherwise, `keywords` are those of `LookupQuery`.
        """
        if query is not None and keywords:
            raise InvalidInputError(f"unknown option {next(iter(keywords))!r:.100}")
        with self.open_searcher() as searcher:
            return Lookup(searcher).execute(keywords if query is None else query)

    def lookup_each(self, queries: Iterable[LookupLike]) -> Iterator[LookupResult]:
        """Yield each query's result in order, using all cores, after reading all `queries`."""
        return self._execute_batch(
            lambda searcher: Lookup(searcher).execute_batch, queries, "lookup"
        )

    def lookup_many(self, queries: Iterable[LookupLike]) -> LookupResults:
        """Return each query's result. An invalid query has `error`, and does not stop the rest."""
        return LookupResults(self.lookup_each(queries))

    def lookup_request(self, queries: Sequence[LookupLike]) -> Iterator[LookupResult]:
        """Yield as `lookup_each` does, within the limits on a request's queries, hits and time."""
        self.limits.check_limit("max_batch_queries", len(queries), "the number of queries")
        with self.open_searcher() as searcher:
            check_deadline = _create_deadline_check(searcher)
            results = Lookup(searcher, None, check_deadline).execute_batch(queries)
            yield from _limit_results(results, self.limits, check_deadline)

    def find_known(
        self, structures: Sequence[str], pool: ProcessPool, heartbeat: Callable[[], None]
    ) -> list[LookupResult]:
        """Return for each structure the hit, if any, for which `skip_known` omits it."""
        with self.open_searcher() as searcher:
            return Lookup(searcher, pool, heartbeat).find_known(structures)

    def find(self, options: FindOptions | None = None, **keywords: Any) -> FindResult:
        """Return a page of the compounds that pass the filters. See `FindOptions`."""
        options = self.resolve_options(FindOptions, options, keywords)
        with self.open_searcher() as searcher:
            return find_compounds(searcher, options)

    def find_each(
        self, options: FindOptions | None = None, **keywords: Any
    ) -> Iterator[CompoundHit]:
        """Yield every compound that passes the filters. No transaction spans two pages."""
        paging = {"limit": min(_STREAM_PAGE_SIZE, self.limits.max_k), "count": False}
        page_options = merge_options(FindOptions, options, keywords | paging)
        while True:
            page = self.find(page_options)
            yield from page.hits
            if page.next is None:
                return
            page_options = page_options.model_copy(update={"after": page.next})

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each compound, in load order: `id`, `smiles` and the fields."""
        hits = list(self.find_each())
        rows = [(hit.id, hit.smiles) for hit in hits]
        return create_dataframe(("id", "smiles"), rows, [hit.fields for hit in hits])

    def count_tokens(self, limit: int = 2048) -> TokenFrequencies:
        """Return the `limit` tokens that the most compounds have, for `FittedSketcher.fit`."""
        with self.open_searcher() as searcher:
            return count_tokens(searcher, limit)

    def precompute(self, names: Sequence[str] | None = None) -> None:
        """Build the cached columns `names`, by default `logp`, `qed`, `inchikey` and `parent`."""
        names = _DEFAULT_COLUMNS if names is None else names
        for name in set(names) - set(_COLUMNS):
            raise InvalidInputError(
                f"unknown column {name!r:.100}. The columns are: {', '.join(_COLUMNS)}"
            )
        with self.open_searcher() as searcher:
            property_names = [name for name in names if name in EXPENSIVE_PROPERTIES]
            build_columns(searcher, property_names)
            searcher.run_on_shards(build_columns, property_names)
            if INCHIKEY_COLUMN in names:
                build_inchikey_columns(searcher)
            if PARENT_COLUMN in names:
                build_parent_columns(searcher)

    def _open_library(self, name: str) -> "BaseLibrary":
        if self.open_sibling is None:
            # Through the public name, because `Catalog` and sharded libraries are in higher layers.
            catalog = congener.Catalog(self.path.parent, limits=self.limits, threads=self.threads)
            weakref.finalize(self, catalog.close)
            self.open_sibling = catalog.open
        return self.open_sibling(name)

    def _execute_batch(
        self,
        prepare_batch: Callable[[Searcher], Callable[[Iterable[Item]], Iterator[Result]]],
        queries: Iterable[Item],
        single_method_name: str,
    ) -> Iterator[Result]:
        if isinstance(queries, str | os.PathLike):
            raise InvalidInputError(
                f"a batch is a list of queries; for one query, use {single_method_name}"
            )
        try:
            with self.open_searcher() as searcher:
                yield from prepare_batch(searcher)(_wrap_iterator_errors(queries))
            return
        except _QueryIteratorError as wrapper:
            error = wrapper.args[0]
        raise error  # outside the handler, so that its cause and context are unchanged


def _create_deadline_check(searcher: Searcher) -> Callable[[], None]:
    """Return a function that raises once `max_request_seconds` have passed, less column builds."""
    deadline = time.monotonic() + searcher.limits.max_request_seconds

    def check_deadline() -> None:
        if time.monotonic() - searcher.build_seconds > deadline:
            cause = "the batch was stopped (send fewer queries at a time): it ran"
            raise searcher.limits.create_error("max_request_seconds", cause)

    return check_deadline


def _limit_results(
    results: Iterator[ResultWithHits], limits: Limits, check_deadline: Callable[[], None]
) -> Iterator[ResultWithHits]:
    hit_count = 0
    for result in results:
        hit_count += result.hit_count if isinstance(result, SearchResult) else len(result.hits)
        limits.check_limit("max_batch_hits", hit_count, "the number of hits so far")
        check_deadline()
        yield result


class _QueryIteratorError(Exception):
    """Carries an error of the caller's iterator past the translation of storage errors."""


def _wrap_iterator_errors(queries: Iterable[Item]) -> Iterator[Item]:
    try:
        # Unlike `yield from`, this leaves the caller's generator open if the search ends early.
        for query in queries:  # noqa: UP028
            yield query
    except (OSError, sqlite3.Error) as error:
        raise _QueryIteratorError(error) from None
