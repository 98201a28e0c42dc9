"""A sketch fitted to a sample: frequent tokens have exact columns, and the rest a CountSketch."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import BaseModel

from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.sketches import MAX_LISTED_TOKENS, SketchSettings, TokenFrequencies
from congener.sketching.archive import read_archive, write_archive
from congener.sketching.column_selection import TokenStatistics, select_exact_features
from congener.sketching.feature_weights import FeatureWeights
from congener.sketching.file_sketching import sample_file, write_file_sketches
from congener.sketching.fitted_vectors import attach_settings
from congener.sketching.input_validation import ErrorMode, Items, create_item_errors
from congener.sketching.linear_operator import SketchOperator, build_operator
from congener.sketching.persistence import FilePath, Sketches
from congener.sketching.sketcher import (
    CUSTOM_PREFIX,
    Sketcher,
    compute_digest,
    validate_float_dtype,
)

_MAX_FILE_SAMPLE_SIZE = 20_000  # the frequent tokens of a larger sample hardly differ


@runtime_checkable
class TokenSource(Protocol):
    """A library of any kind."""

    def count_tokens(self, limit: int) -> TokenFrequencies:
        """Return the `limit` most frequent tokens."""


class _Metadata(BaseModel):
    type: Literal["FittedSketcher"]
    format: Literal[1] = 1
    settings: SketchSettings
    errors: ErrorMode
    dtype: Literal["float32", "float64"]


class FittedSketcher:
    """Computes sketches that are linear and unbiased, with less error than `congener.sketch`.

    Create one with `fit` or `load`.
    """

    def __init__(self, sketcher: Sketcher, errors: ErrorMode, dtype: DTypeLike) -> None:
        self._sketcher = sketcher
        self._errors = errors
        self._dtype = validate_float_dtype(dtype)

    def __repr__(self) -> str:
        return f"FittedSketcher({self.settings}, exact_columns={len(self.exact_features)})"

    @property
    def settings(self) -> SketchSettings:
        """The settings of the sketches, whose `fit_digest` identifies the fit."""
        return self._sketcher.settings

    @property
    def exact_features(self) -> NDArray[np.uint64]:
        """The feature of each leading column. A feature's columns hold its count in unary."""
        assert self._sketcher.exact_features is not None
        return self._sketcher.exact_features.copy()

    @classmethod
    def fit(
        cls,
        source: Items | TokenSource | FilePath,
        dim: int = 2048,
        *,
        feature_weights: Mapping[Any, float] | None = None,
        generator: Any = None,
        errors: ErrorMode = "raise",
        dtype: DTypeLike = np.float64,
        structure_column: str | None = None,
        limits: Limits = DEFAULT_LIMITS,
        **keywords: Any,
    ) -> Self:
        """Choose the exact columns from the token frequencies of `source`.

        `source` is items, a library or a file path. A library determines `fingerprint` and
        `standardize`. A file contributes the valid rows among a sample of 20,000. The other
        parameters are those of `congener.sketch`; with `errors="nan"`, invalid items are ignored.
        """
        settings = SketchSettings.from_keywords(dim=dim, **keywords)
        weights = FeatureWeights.from_mapping(feature_weights)
        item_errors = create_item_errors(errors)
        if generator is not None and isinstance(source, TokenSource | str | os.PathLike):
            raise InvalidInputError("a fit with a generator needs items, not a library or a file")
        if isinstance(source, TokenSource):
            frequencies = source.count_tokens(min(4 * settings.dim, MAX_LISTED_TOKENS))
            settings = _adopt_fingerprint(settings, frequencies)
            statistics = TokenStatistics.from_frequencies(frequencies, settings.kind)
        elif isinstance(source, str | os.PathLike):
            statistics = TokenStatistics.from_rows(
                sample_file(source, _MAX_FILE_SAMPLE_SIZE, structure_column, settings, limits)
            )
        else:
            rows = Sketcher(settings, generator).read_items(source, limits, item_errors)
            statistics = TokenStatistics.from_rows(rows)
        if not len(statistics.features):
            raise InvalidInputError("nothing to fit: the source has no valid item with a feature")
        exact_features = select_exact_features(statistics, settings, weights)
        # Two fits that chose equal columns, such as none, still differ in their token count.
        token_count = statistics.frequencies.sum() + statistics.unlisted_mass
        fit_digest = compute_digest(exact_features, np.array(token_count, np.int64))
        settings = settings.model_copy(update={"fit_digest": fit_digest})
        return cls(Sketcher(settings, generator, weights, exact_features), errors, dtype)

    def sketch(
        self,
        items: Items,
        *,
        errors: ErrorMode | None = None,
        dtype: DTypeLike | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> NDArray[np.floating]:
        """Return an (item_count, dim) array that records the fit, for `tanimoto_matrix` to check.

        `errors` and `dtype` default to those of `fit`.
        """
        item_errors = create_item_errors(errors or self._errors)
        float_type = self._dtype if dtype is None else dtype
        vectors = self._sketcher.sketch_items(items, limits, item_errors, float_type)
        return attach_settings(vectors, self.settings)

    def create_sketches(
        self, items: Items, ids: Iterable[object] | None = None, *, limits: Limits = DEFAULT_LIMITS
    ) -> Sketches:
        """Sketch `items` with their `ids`, as `Sketches.of` does, so that they can be saved."""
        return Sketches.from_sketcher(self._sketcher, items, ids, self._dtype, limits)

    def sketch_file(self, path: FilePath, out: FilePath, **options: Any) -> Sketches:
        """Sketch a file. `options` are those of `congener.sketch_file`, less the settings."""
        return write_file_sketches(self._sketcher, path, out, **{"dtype": self._dtype, **options})

    def sketch_operator(self, items: Items, *, limits: Limits = DEFAULT_LIMITS) -> SketchOperator:
        """Factor `self.sketch(items)` as `congener.sketch_operator` does."""
        return build_operator(self._sketcher, items, limits)

    def save(self, path: FilePath) -> None:
        """Write the settings, the exact columns and the feature weights as one `.npz` file."""
        metadata = _Metadata(
            type="FittedSketcher",
            settings=self.settings,
            errors=self._errors,
            dtype="float32" if self._dtype is np.float32 else "float64",
        )
        write_archive(
            Path(path),
            metadata,
            exact_features=self.exact_features,
            weighted_features=self._sketcher.feature_weights.features,
            weights=self._sketcher.feature_weights.weights,
        )

    @classmethod
    def load(cls, path: FilePath, *, generator: Any = None) -> Self:
        """Read the output of `save`. A fit with a `generator` needs an equal one."""
        metadata, arrays = read_archive(Path(path), _Metadata, cls.__name__)
        settings = metadata.settings
        if generator is None and settings.fingerprint.startswith(CUSTOM_PREFIX):
            raise InvalidInputError(f"{path} was fitted with a generator: pass it as generator")
        weights = FeatureWeights(arrays["weighted_features"], arrays["weights"])
        sketcher = Sketcher(settings, generator, weights, arrays["exact_features"])
        settings.check_compatible(sketcher.settings)
        return cls(sketcher, metadata.errors, metadata.dtype)


def _adopt_fingerprint(settings: SketchSettings, frequencies: TokenFrequencies) -> SketchSettings:
    """Return `settings` with a library's fingerprint. Raise if the caller chose another."""
    library_settings = frequencies.model_dump(include={"fingerprint", "standardize"})
    for name, value in library_settings.items():
        if name in settings.model_fields_set and getattr(settings, name) != value:
            raise InvalidInputError(
                f"{name} is {getattr(settings, name)!r}, but the library's is {value!r}. "
                f"Omit {name}, or fit on the library's structures"
            )
    return settings.model_copy(update=library_settings)
