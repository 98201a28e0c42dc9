"""An array of fitted sketches that records its fit, so that two fits are never compared."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from congener.models.sketches import SketchSettings


class FittedVectors(np.ndarray):
    """A NumPy array with `settings`, which indexing, copies, stacking and pickling preserve.

    Arithmetic returns a plain array, and so does `np.asarray`.
    """

    settings: SketchSettings | None

    def __array_finalize__(self, source: NDArray[Any] | None) -> None:
        self.settings = getattr(source, "settings", None)

    def __array_wrap__(
        self, array: NDArray[Any], context: Any = None, return_scalar: bool = False
    ) -> Any:
        return array[()] if return_scalar else array

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Iterable[type],
        arguments: Iterable[Any],
        keywords: Mapping[str, Any],
    ) -> Any:
        result = super().__array_function__(function, types, arguments, keywords)
        is_stacking = function in (np.concatenate, np.stack, np.vstack)
        if not (is_stacking and self.settings and result.shape[1:] == (self.settings.dim,)):
            return result
        settings = find_shared_settings(next(iter(arguments), ()))
        return attach_settings(result, settings) if settings else np.asarray(result)

    def __reduce__(self) -> tuple[Any, ...]:
        return attach_settings, (np.asarray(self), self.settings)


def attach_settings(vectors: NDArray[np.floating], settings: SketchSettings) -> FittedVectors:
    """Return a view of `vectors` that records `settings`."""
    view = vectors.view(FittedVectors)
    view.settings = settings
    return view


def find_shared_settings(parts: Iterable[Any]) -> SketchSettings | None:
    """Return the settings that all `parts` record, or None. Raise if two of them differ."""
    recorded = [part.settings if isinstance(part, FittedVectors) else None for part in parts]
    for first, second in pairwise(filter(None, recorded)):
        first.check_compatible(second)
    return recorded[0] if recorded and all(recorded) else None
