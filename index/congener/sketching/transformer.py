"""Sketching as a step of a scikit-learn pipeline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from congener.models.sketches import Kind, Standardize
from congener.sketching.fitted import FittedSketcher
from congener.sketching.input_validation import ErrorMode, Items, convert_to_collection
from congener.sketching.sketcher import sketch

try:
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError as error:
    raise ImportError(
        "SketchTransformer needs scikit-learn: pip install 'congener[sklearn]'"
    ) from error


@dataclass(eq=False, repr=False)
class SketchTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Transforms structures or profiles to sketches, with the parameters of `congener.sketch`.

    It is stateless unless `fitted` is set: `fit` then stores a `FittedSketcher` as `sketcher_`.
    """

    dim: int = 2048
    seed: int = 0
    num_blocks: int = 4
    scale: bool = True
    kind: Kind = "tanimoto"
    fingerprint: str = "morgan2"
    standardize: Standardize = "parent"
    generator: Any = None
    errors: ErrorMode = "raise"
    dtype: DTypeLike = "float64"
    feature_weights: Mapping[Any, float] | None = None
    fitted: bool = False

    def fit(self, X: Items, y: object = None) -> Self:  # noqa: N803
        """Validate the parameters, and with `fitted` choose the exact columns from `X`."""
        if self.fitted:
            self.sketcher_ = FittedSketcher.fit(convert_to_collection(X), **self._get_settings())
        else:
            sketch([], **self._get_settings())
        return self

    def transform(self, X: Items) -> NDArray[np.floating]:  # noqa: N803
        """Return an array of shape (item_count, dim)."""
        if not self.fitted:
            return sketch(X, **self._get_settings())
        check_is_fitted(self)
        return self.sketcher_.sketch(X)

    def fit_transform(self, X: Items, y: object = None) -> NDArray[np.floating]:  # noqa: N803
        """Fit on `X` and transform it. `X` may be an iterator, which can be read only once."""
        items = list(X) if isinstance(X, Iterator) else X
        return self.fit(items).transform(items)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the output column names, of shape (dim,)."""
        return np.array([f"sketch{column}" for column in range(self.dim)], object)

    def _get_settings(self) -> dict[str, Any]:
        parameters = self.get_params(deep=False)
        return {name: value for name, value in parameters.items() if name != "fitted"}

    def __sklearn_clone__(self) -> Self:
        # The default clone uses deepcopy, which RDKit's generators do not support.
        clone = type(self)(**self.get_params(deep=False))
        if hasattr(self, "_sklearn_output_config"):
            clone.set_output(**self._sklearn_output_config)
        return clone

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.fitted
        tags.input_tags.string = tags.input_tags.dict = tags.input_tags.sparse = True
        return tags
