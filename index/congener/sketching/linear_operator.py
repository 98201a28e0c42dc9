"""A sketch as a product of sparse matrices, through which feature weights can be learned."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.sketches import SketchSettings
from congener.sketching.input_validation import Items
from congener.sketching.sketcher import Sketcher
from congener.sketching.tokens import build_token_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class SketchOperator:
    """`tokens @ diag(weights) @ projection` is the sketch with a weight for each token."""

    tokens: "csr_array"  # (item_count, token_count)
    features: NDArray[np.uint64]  # (token_count,): ascending, with a repeat for each occurrence
    occurrences: NDArray[np.int64]  # (token_count,): the occurrence index within the feature
    projection: "csr_array"  # (token_count, dim)


def sketch_operator(
    items: Items,
    dim: int = 2048,
    *,
    generator: Any = None,
    limits: Limits = DEFAULT_LIMITS,
    **settings: Any,
) -> SketchOperator:
    """Factor `congener.sketch(items, dim, **settings)` into the tokens and their projection."""
    sketcher = Sketcher(SketchSettings.from_keywords(dim=dim, **settings), generator)
    return build_operator(sketcher, items, limits)


def build_operator(sketcher: Sketcher, items: Items, limits: Limits) -> SketchOperator:
    """Return the operator whose product is `sketcher.sketch_items(items)`."""
    from scipy.sparse import csr_array  # slow to import

    matrix = build_token_matrix(sketcher.read_items(items, limits))
    columns, values = sketcher.project_tokens(matrix.vocabulary)
    token_count, block_count = columns.shape
    projection = csr_array(
        (values.ravel(), columns.ravel(), block_count * np.arange(token_count + 1)),
        shape=(token_count, sketcher.settings.dim),
    )
    projection.eliminate_zeros()
    tokens = csr_array(
        (matrix.values, matrix.columns, matrix.offsets),
        shape=(len(matrix.offsets) - 1, token_count),
    )
    tokens.sort_indices()
    return SketchOperator(tokens, *matrix.vocabulary, projection)
