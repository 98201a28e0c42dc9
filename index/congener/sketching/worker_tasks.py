"""Sketch and compare requests, which the HTTP service runs in a worker process."""

from typing import Any

from pydantic import Field
from pydantic_core import to_json

from congener.errors import InvalidInputError
from congener.limits import Limits
from congener.models.sketches import (
    Comparison,
    ItemError,
    SharedSettings,
    SketchItem,
    SketchOptions,
    SketchResponse,
    SketchSettings,
)
from congener.sketching.comparison import compare
from congener.sketching.feature_weights import FeatureWeights
from congener.sketching.input_validation import ItemErrors
from congener.sketching.sketcher import Sketcher


class SketchRequest(SketchOptions):
    """Items to sketch, and the settings."""

    items: list[SketchItem] = Field(fail_fast=True)
    feature_weights: dict[str, Any] | None = Field(
        default=None, description="Multipliers by feature, each 1 by default."
    )

    def check_limits(self, limits: Limits) -> None:
        """Raise `LimitError` if the request exceeds `max_batch_queries` or `max_sketch_values`."""
        limits.check_limit("max_batch_queries", len(self.items), "the number of items")
        limits.check_limit("max_sketch_values", len(self.items) * self.dim, "items times dim")

    def compute_response(self, limits: Limits) -> SketchResponse:
        """Sketch the items. Raise `InvalidInputError` if all of them are invalid."""
        settings = SketchSettings(**self.model_dump(include=set(SketchOptions.model_fields)))
        weights = FeatureWeights.from_mapping(self.feature_weights)
        sketcher = Sketcher(settings, feature_weights=weights)
        item_errors: ItemErrors = {}
        vectors = sketcher.sketch_items(
            [item.get_value() for item in self.items], limits, item_errors
        )
        if item_errors and len(item_errors) == len(self.items):
            raise InvalidInputError(f"item 0: {item_errors[0]}")
        return SketchResponse.model_construct(
            sketches=[None if i in item_errors else row.tolist() for i, row in enumerate(vectors)],
            settings=sketcher.settings,
            errors=[ItemError(index=i, reason=reason) for i, reason in sorted(item_errors.items())],
        )


class CompareRequest(SharedSettings):
    """Two items to compare, and the settings of their sketches."""

    a: SketchItem
    b: SketchItem
    confidence: float = Field(
        default=0.95, description="The confidence level of the interval and the KL bound."
    )

    def compute_response(self, limits: Limits) -> Comparison:
        """Compare the items."""
        options = self.model_dump(exclude={"a", "b"})
        return compare(self.a.get_value(), self.b.get_value(), limits=limits, **options)


def compute_json_response(request: SketchRequest | CompareRequest, limits: Limits) -> bytes:
    """Compute the response and serialize it, so that both run in the worker process."""
    return to_json(request.compute_response(limits))
