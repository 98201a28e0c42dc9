"""The queries and analyses of one or several remote libraries."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from congener.client.connection import Connection, add_url_parameters, encode_path_segment
from congener.client.jobs import get_job_path, run_job
from congener.client.lookup_batch import LookupBatch
from congener.client.queries import (
    create_batch_entries,
    get_query_name,
    serialize_lookup_query,
    serialize_search_query,
)
from congener.client.search_batch import SearchBatch
from congener.client.splitting import parse_max_k
from congener.errors import InvalidInputError, LimitError
from congener.limits import DEFAULT_LIMITS
from congener.models.filters import FilterOptions, merge_options
from congener.models.find import FindOptions, FindResult
from congener.models.hits import CompoundHit
from congener.models.libraries import LibraryInfo
from congener.models.lookup import LookupResult, LookupResults
from congener.models.notebook import PICTURE_SIZE
from congener.models.results import SearchResult, SearchResults, create_dataframe
from congener.models.search import Query, SearchOptions
from congener.models.validation import validate_model
from congener.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

    from congener.models.analysis import (
        ClusterOptions,
        ClusterResult,
        PickOptions,
        PickResult,
        SplitOptions,
        SplitResult,
    )
    from congener.models.sketches import TokenFrequencies

Result = TypeVar("Result", SearchResult, LookupResult, FindResult, "PickResult")


class FingerprintSettings(NamedTuple):
    """The attributes of a `FingerprintConfig` that need no RDKit."""

    fingerprint: str
    standardize: str

    @property
    def has_structures(self) -> bool:
        """Whether the compounds are structures, not count profiles."""
        return self.fingerprint != "counts"


class RemoteLibraryGroup:
    """Libraries of a service, searched as one. The methods are those of `LibraryGroup`."""

    is_group = True
    limits = DEFAULT_LIMITS
    """For files that are written in this process. The service applies its own limits."""

    def __init__(self, connection: Connection, names: Sequence[str]) -> None:
        self.connection, self.names = connection, list(dict.fromkeys(names))
        self._path = get_library_path(",".join(self.names))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.connection.url!r}, {','.join(self.names)!r})"

    @property
    def fingerprint_config(self) -> FingerprintSettings:
        """The fingerprint type and the standardization of the first library."""
        info = self.list_infos()[0]
        return FingerprintSettings(info.fingerprint, info.standardize)

    def list_infos(self) -> list[LibraryInfo]:
        """Return the description of each library."""
        paths = map(get_library_path, self.names)
        return [self.connection.request_model(LibraryInfo, "GET", path) for path in paths]

    def get_field_names(self) -> list[str]:
        """Return the names of the compounds' fields, in order of first use."""
        return list({name: None for info in self.list_infos() for name in info.fields})

    def search(
        self, query: Any = None, options: SearchOptions | None = None, **keywords: Any
    ) -> SearchResult:
        """Return the compounds most similar to `query`, or to the stored compound `id=...`."""
        if query is None:
            query_keys = Query.model_fields.keys() & keywords.keys()
            query = validate_model(Query, {key: keywords.pop(key) for key in query_keys})
        body = self._serialize_options(merge_options(SearchOptions, options, keywords))
        response = self._post_query("search", body | serialize_search_query(query))
        result = SearchResult.from_dict(response)
        if (name := get_query_name(query)) is not None:
            result.query.name = name
        return self._set_depicter(result)

    def search_each(
        self, queries: Iterable[Any], options: SearchOptions | None = None, **keywords: Any
    ) -> Iterator[SearchResult]:
        """Yield each query's result in order, from as many requests as the limits require."""
        body = self._serialize_options(merge_options(SearchOptions, options, keywords))
        entries = create_batch_entries(queries, serialize_search_query, "search")
        batch = SearchBatch(self.connection, f"{self._path}/search/batch", body)
        yield from map(self._set_depicter, batch.execute_batch(entries))

    def search_many(
        self, queries: Iterable[Any], options: SearchOptions | None = None, **keywords: Any
    ) -> SearchResults:
        """Return each query's result. An invalid query has `error`, and does not stop the rest."""
        return SearchResults(self.search_each(queries, options, **keywords))

    def lookup(self, query: Any = None, **keywords: str) -> LookupResult:
        """Return the compounds that are `query`, its salts, its tautomers or its stereoisomers."""
        if query is not None and keywords:
            raise InvalidInputError(f"unknown option {next(iter(keywords))!r:.100}")
        query = keywords if query is None else query
        response = self._post_query("lookup", {"queries": [serialize_lookup_query(query)]})
        result = LookupResult.from_dict(response["results"][0])
        if result.error:
            raise result.error
        return self._set_depicter(replace(result, name=get_query_name(query)))

    def lookup_each(self, queries: Iterable[Any]) -> Iterator[LookupResult]:
        """Yield each query's result in order, after reading all `queries`."""
        entries = create_batch_entries(queries, serialize_lookup_query, "lookup")
        batch = LookupBatch(self.connection, f"{self._path}/lookup", entries)
        yield from map(self._set_depicter, batch.execute_batch())

    def lookup_many(self, queries: Iterable[Any]) -> LookupResults:
        """Return each query's result. An invalid query has `error`, and does not stop the rest."""
        return LookupResults(self.lookup_each(queries))

    def find(self, options: FindOptions | None = None, **keywords: Any) -> FindResult:
        """Return a page of the compounds that pass the filters. See `FindOptions`."""
        body = self._serialize_options(merge_options(FindOptions, options, keywords))
        return self._set_depicter(FindResult.from_dict(self._post_query("find", body)))

    def find_each(
        self, options: FindOptions | None = None, **keywords: Any
    ) -> Iterator[CompoundHit]:
        """Yield every compound that passes the filters."""
        paging: dict[str, Any] = {"limit": DEFAULT_LIMITS.max_k, "count": False}
        while True:
            try:
                page = self.find(options, **keywords | paging)
            except LimitError as error:
                if (max_k := parse_max_k(error)) in (None, paging["limit"]):
                    raise
                paging["limit"] = max_k
                continue
            yield from page.hits
            if page.next is None:
                return
            paging["after"] = page.next

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each compound, with its fields."""
        columns, hits = ("id", "smiles", *["library"] * self.is_group), list(self.find_each())
        rows = [[getattr(hit, column) for column in columns] for hit in hits]
        return create_dataframe(columns, rows, [hit.fields for hit in hits])

    def neighbors(
        self,
        options: SearchOptions | None = None,
        *,
        progress: ProgressCallback = ignore_progress,
        **keywords: Any,
    ) -> Iterator[SearchResult]:
        """Yield each compound's `k` nearest neighbors, or all those at or above `threshold`."""
        body = self._serialize_options(merge_options(SearchOptions, options, keywords))
        result_path = self._run_analysis("neighbors", body, progress)
        for response in self.connection.stream_json_lines(f"{result_path}?format=jsonl"):
            yield self._set_depicter(SearchResult.from_dict(response))

    def neighbor_matrix(self, options: SearchOptions | None = None, **keywords: Any) -> "csr_array":
        """Return the same scores as a sparse matrix, in load order."""
        from scipy.sparse import csr_array  # slow to import

        body = self._serialize_options(merge_options(SearchOptions, options, keywords))
        result_path = self._run_analysis("neighbors", body | {"matrix": True}, None)
        matrix = self.connection.request_json("GET", result_path)
        size = len(matrix["offsets"]) - 1
        arrays = matrix["scores"], matrix["columns"], matrix["offsets"]
        return csr_array(arrays, shape=(size, size), dtype=float)

    def cluster(
        self,
        options: "ClusterOptions | float | None" = None,
        *,
        progress: ProgressCallback | None = None,
        **keywords: Any,
    ) -> "ClusterResult":
        """Cluster the compounds. See `ClusterOptions`."""
        from congener.models.analysis import ClusterOptions, ClusterResult  # imports NumPy

        options = ClusterOptions.from_arguments(options, keywords)
        return ClusterResult.from_dict(self._fetch_analysis("cluster", options, progress))

    def pick(
        self,
        options: "PickOptions | int | None" = None,
        *,
        progress: ProgressCallback | None = None,
        **keywords: Any,
    ) -> "PickResult":
        """Pick diverse compounds by MaxMin. See `PickOptions`."""
        from congener.models.analysis import PickOptions, PickResult

        options = PickOptions.from_arguments(options, keywords)
        response = self._fetch_analysis("pick", options, progress)
        return self._set_depicter(PickResult.from_dict(response))

    def split(
        self,
        options: "SplitOptions | float | None" = None,
        *,
        progress: ProgressCallback | None = None,
        **keywords: Any,
    ) -> "SplitResult":
        """Split the compounds into a training set and a test set. See `SplitOptions`."""
        from congener.models.analysis import SplitOptions, SplitResult

        options = SplitOptions.from_arguments(options, keywords)
        return SplitResult.from_dict(self._fetch_analysis("split", options, progress))

    def count_tokens(self, limit: int = 2048) -> "TokenFrequencies":
        """Return the `limit` tokens that the most compounds have, for `FittedSketcher.fit`."""
        from congener.models.sketches import TokenFrequencies

        path = add_url_parameters(f"{self._path}/tokens", {"limit": limit})
        return self.connection.request_model(TokenFrequencies, "GET", path)

    def precompute(self, names: Sequence[str] | None = None) -> None:
        """Build the cached columns `names`, by default `logp`, `qed` and `inchikey`."""
        self._post_query("precompute", {"names": names})

    def _serialize_options(self, options: FilterOptions) -> dict[str, Any]:
        names = {
            option: get_reference_names(self.connection, references)
            for option in ("not_in", "avoid")
            if (references := vars(options).get(option))
        }
        values = options.model_dump(
            mode="json", by_alias=True, exclude_unset=True, exclude={*names}
        )
        return values | names

    def _post_query(self, route: str, body: object) -> Any:
        return self.connection.request_json("POST", f"{self._path}/{route}", body)

    def _run_analysis(self, kind: str, body: object, progress: ProgressCallback | None) -> str:
        """Run a job, and return the path of its result."""
        job = run_job(self.connection, f"{self._path}/{kind}", body, progress or ignore_progress)
        return f"{get_job_path(job)}/result"

    def _fetch_analysis(
        self, kind: str, options: FilterOptions, progress: ProgressCallback | None
    ) -> Any:
        result_path = self._run_analysis(kind, self._serialize_options(options), progress)
        return self.connection.request_json("GET", result_path)

    def _set_depicter(self, result: Result) -> Result:
        depicter = self._draw_structures
        for hit in result.hits:
            hit.depicter = depicter
        return result

    def _draw_structures(self, structures: Sequence[str]) -> list[str]:
        body = {"structures": structures, "width": PICTURE_SIZE[0], "height": PICTURE_SIZE[1]}
        return self.connection.request_json("POST", "/v1/pictures", body)["pictures"]  # type: ignore[no-any-return]


def get_library_path(names: str) -> str:
    """Return the path of the routes for one library, or for several with commas between them."""
    if not isinstance(names, str) or not names:
        raise InvalidInputError(f"{names!r:.100} cannot name a library")
    return f"/v1/libraries/{encode_path_segment(names)}"


def get_reference_names(connection: Connection, references: Iterable[Any]) -> list[str]:
    """Return the names in `references`, each a name or libraries of the same service."""
    names = []
    for reference in references:
        if isinstance(reference, str):
            names += reference.split(",")
        elif isinstance(reference, RemoteLibraryGroup) and (
            reference.connection.url == connection.url
        ):
            names += reference.names
        else:  # the service may have another library of the same name
            raise InvalidInputError(
                f"{reference!r:.100} is not a library of {connection.url}, or the name of one"
            )
    return names
