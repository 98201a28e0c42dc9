"""The options of each kind of job: the libraries that they name, and their validation."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from congener.catalog import Catalog
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.loading.sources import find_export_settings
from congener.models.analysis import ClusterOptions, PickOptions, SplitOptions
from congener.models.filters import FilterOptions
from congener.models.jobs import CopyRequest, JobKind, LoadForm, NeighborsRequest
from congener.search.filters import validate_filters
from congener.search.substructure import PatternMatcher

Options = TypeVar("Options", bound=BaseModel)

OPTIONS_MODELS: dict[JobKind, type[BaseModel]] = {
    "load": LoadForm,
    "copy": CopyRequest,
    "cluster": ClusterOptions,
    "pick": PickOptions,
    "split": SplitOptions,
    "neighbors": NeighborsRequest,
}
_LIBRARY_LIST_OPTIONS = ("skip_known", "not_in", "avoid")


def list_referenced_names(options: BaseModel) -> list[str]:
    """Return the names of the libraries that `options` compare the job's compounds with."""
    return [name.strip() for key in _LIBRARY_LIST_OPTIONS for name in getattr(options, key, ())]


def rename_references(options: Options, get_current_name: Callable[[str], str]) -> Options:
    """Return `options` with the current name of each library that they refer to."""
    updates = {
        key: type(names)(get_current_name(name.strip()) for name in names)
        for key in _LIBRARY_LIST_OPTIONS
        if (names := getattr(options, key, None))
    }
    return options.model_copy(update=updates)


def validate_load(
    catalog: Catalog, name: str, form: LoadForm, paths: Sequence[Path]
) -> FingerprintConfig:
    """Return the configuration for loading `paths`, or raise an error that needs no file read."""
    if form.mode == "update":
        catalog.open(name)
    for known_name in set(list_referenced_names(form)) - {name}:
        catalog.open(known_name)
    settings = {} if name in catalog.list_names() else find_export_settings(paths)
    settings |= form.model_dump(include={"fingerprint", "standardize"}, exclude_none=True)
    return catalog.resolve_fingerprint_config(name, **settings)


def validate_analysis(catalog: Catalog, names: str, options: FilterOptions) -> None:
    """Raise the error of an analysis of `names` that is known without reading any compound."""
    libraries = catalog.open_libraries(names)
    for name in list_referenced_names(options):
        catalog.open(name)
    if isinstance(options, NeighborsRequest):
        catalog.limits.check_limit("max_k", options.k or 1, "k")
    with libraries.open_searcher() as searcher:
        searcher.get_fingerprint_config()
        validate_filters(searcher, options)
        if options.contains or options.lacks:
            PatternMatcher(searcher, options)
        if isinstance(options, PickOptions) and options.avoid:
            from congener.analysis.picking import validate_avoided  # loads the pick's kernels

            with catalog.open_libraries(",".join(options.avoid)).open_searcher() as avoided:
                validate_avoided(searcher, avoided)
