"""Computing sketches from items."""

import math
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from congener.chemistry.feature_counts import FeatureCounts, parse_json_weights
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import InvalidInputError
from congener.fingerprints import Fingerprints
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.sketches import Kind, SketchOptions, SketchSettings, Standardize
from congener.sketching.feature_weights import UNIT_WEIGHTS, FeatureWeights
from congener.sketching.input_validation import (
    ErrorMode,
    Item,
    ItemErrors,
    Items,
    create_item_errors,
    read_counts,
    read_weights,
)
from congener.sketching.kernels.count_sketch import write_scaled_count_sketches
from congener.sketching.kernels.fitted_sketch import (
    ExactColumnTable,
    build_exact_column_table,
    write_fitted_sketches,
    write_projection_entries,
)
from congener.sketching.kernels.hashing import derive_block_keys
from congener.sketching.kernels.sparse_weights import SparseWeights
from congener.sketching.kernels.sqrt_sketch import add_sqrt_sketches
from congener.sketching.tokens import Tokens, convert_to_valued_counts

CUSTOM_PREFIX = "custom: "
"""Starts the `fingerprint` setting of a sketch that is made with the caller's generator."""

_UNIT_VALUES = np.empty(0)


def sketch(
    items: Items,
    dim: int = 2048,
    *,
    seed: int = 0,
    num_blocks: int = 4,
    scale: bool = True,
    kind: Kind = "tanimoto",
    fingerprint: str = "morgan2",
    standardize: Standardize = "parent",
    generator: Any = None,
    feature_weights: Mapping[Any, float] | None = None,
    errors: ErrorMode = "raise",
    dtype: DTypeLike = np.float64,
    limits: Limits = DEFAULT_LIMITS,
) -> NDArray[np.floating]:
    """Return an array of shape (item_count, dim), with the sketch of item i in row i.

    Args:
        items: SMILES, InChI, molfiles, RDKit molecules or `{feature: count}` mappings, in any mix;
            or a dense or SciPy sparse array with a row of counts for each item.
        dim: The sketch dimension. The error is proportional to 1 / √dim.
        seed: The seed of the hash functions.
        num_blocks: The number of independent hash blocks in `dim`. More reduce large errors.
        scale: Divide by √num_blocks, so that inner products are unbiased.
        kind: `tanimoto` for integer counts, whose inner products estimate shared counts; or `sqrt`
            for any weights, whose inner products estimate the Bhattacharyya coefficient.
        fingerprint: The fingerprint of a structure, by name.
        standardize: Whether to fingerprint the `parent` compound, or the structure as given.
        generator: An RDKit fingerprint generator, instead of `fingerprint`.
        feature_weights: Multipliers by feature, each 1 by default. A shared token adds the square
            of its feature's weight to an inner product.
        errors: Whether an invalid item raises `InvalidInputError`, or becomes a row of NaN.
        dtype: float64 or float32.
        limits: The size limits on an item.
    """
    sketcher = _get_cached_sketcher(dim, num_blocks, seed, scale, fingerprint, standardize, kind)
    if generator is not None or feature_weights is not None:
        weights = FeatureWeights.from_mapping(feature_weights)
        sketcher = Sketcher(sketcher.settings, generator, weights)
    return sketcher.sketch_items(items, limits, create_item_errors(errors), dtype)


class Sketcher:
    """Computes sketches with fixed settings.

    `exact_features` is the sorted feature of each exact column of a fitted sketch.
    """

    def __init__(
        self,
        settings: SketchSettings,
        generator: Any = None,
        feature_weights: FeatureWeights = UNIT_WEIGHTS,
        exact_features: NDArray[np.uint64] | None = None,
    ) -> None:
        derived_settings = {
            "fit_digest": None if exact_features is None else settings.fit_digest,
            "weights_digest": compute_digest(*feature_weights)
            if feature_weights.features.size
            else None,
        }
        fingerprint = settings.fingerprint
        if generator is not None:
            derived_settings["fingerprint"] = _describe_generator(generator)
            fingerprint = "morgan2" if fingerprint.startswith(CUSTOM_PREFIX) else fingerprint
        self.fingerprint_config = FingerprintConfig(fingerprint, settings.standardize)
        self.settings = settings.model_copy(update=derived_settings)
        self.feature_weights, self.exact_features = feature_weights, exact_features
        self._exact_column_table: ExactColumnTable | None = None
        self._block_keys = derive_block_keys(settings.seed, settings.num_blocks)
        self._divisor = math.sqrt(settings.num_blocks) if settings.scale else 1.0
        self._generator = generator

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled pipelines outlive a version, so they hold only the arguments.
        return Sketcher, (self.settings, self._generator, self.feature_weights, self.exact_features)

    def sketch_items(
        self,
        items: Items,
        limits: Limits = DEFAULT_LIMITS,
        item_errors: ItemErrors | None = None,
        dtype: DTypeLike = np.float64,
    ) -> NDArray[np.floating]:
        """Return an (item_count, dim) array. With `item_errors`, invalid items are rows of NaN."""
        return self.project_rows(self.read_items(items, limits, item_errors), item_errors, dtype)

    def read_items(
        self, items: Items, limits: Limits, item_errors: ItemErrors | None = None
    ) -> Fingerprints | SparseWeights:
        """Validate and fingerprint `items`, which is the slow step of sketching."""
        read_rows = read_counts if self.settings.kind == "tanimoto" else read_weights
        return read_rows(items, self.compute_counts, limits, item_errors)

    def project_rows(
        self, rows: Fingerprints | SparseWeights, item_errors: ItemErrors | None, dtype: DTypeLike
    ) -> NDArray[np.floating]:
        """Sketch the result of `read_items`. The rows listed in `item_errors` are NaN."""
        shape = len(rows.offsets) - 1, self.settings.dim
        if self.exact_features is not None or self.settings.weights_digest:
            vectors = np.empty(shape, validate_float_dtype(dtype))
            self._write_fitted_sketches(rows, vectors)
        elif isinstance(rows, Fingerprints):
            vectors = np.empty(shape, validate_float_dtype(dtype))
            write_scaled_count_sketches(rows, self._block_keys, self._divisor, vectors)
        else:
            sqrt_sketches, totals = np.zeros(shape), rows.compute_totals()
            add_sqrt_sketches(rows, self._block_keys, sqrt_sketches)
            sqrt_sketches /= self._divisor * np.sqrt(np.where(totals > 0, totals, 1))[:, None]
            vectors = sqrt_sketches.astype(validate_float_dtype(dtype), copy=False)
        if item_errors:
            vectors[list(item_errors)] = np.nan
        return vectors

    def project_tokens(self, tokens: Tokens) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the columns and the values that each token adds, as (token_count, num_blocks)."""
        shape = len(tokens.features), self.settings.num_blocks
        columns, values = np.zeros(shape, np.int64), np.zeros(shape)
        table, dim = self._get_exact_column_table(), self.settings.dim
        write_projection_entries(*tokens, table, self._block_keys, dim, columns, values)
        weights = self.feature_weights.look_up_weights(tokens.features)
        return columns, values / self._divisor * weights[:, None]

    def _write_fitted_sketches(
        self, rows: Fingerprints | SparseWeights, out: NDArray[np.floating]
    ) -> None:
        counts, values = convert_to_valued_counts(rows)
        if self.settings.weights_digest:
            weights = self.feature_weights.look_up_weights(rows.features)
            values = weights if values is None else weights * values
        values = _UNIT_VALUES if values is None else values
        table = self._get_exact_column_table()
        write_fitted_sketches(counts, values, table, self._block_keys, self._divisor, out)

    def _get_exact_column_table(self) -> ExactColumnTable:
        if self._exact_column_table is None:
            features = (
                np.empty(0, np.uint64) if self.exact_features is None else self.exact_features
            )
            self._exact_column_table = build_exact_column_table(features)
        return self._exact_column_table

    def compute_counts(self, structure: Item, limits: Limits) -> FeatureCounts:
        """Return the counts of a structure, or of a JSON object if the fingerprint is `counts`."""
        is_json = isinstance(structure, str) and not self.fingerprint_config.has_structures
        if is_json and self.settings.kind == "sqrt" and structure.lstrip().startswith("{"):
            return parse_json_weights(structure)
        if self._generator is None:
            return self.fingerprint_config.compute_fingerprint(structure, limits).counts
        molecule = self.fingerprint_config.parse_standardized_molecule(structure, limits)
        if self.settings.standardize == "none" and not isinstance(structure, str):
            molecule = structure  # parsing drops hydrogens and coordinates that it may need
        return dict(self._generator.GetSparseCountFingerprint(molecule).GetNonzeroElements())


def validate_float_dtype(dtype: DTypeLike) -> type[np.floating]:
    """Return `np.float64` or `np.float32`. Raise `InvalidInputError` for any other `dtype`."""
    for float_type in (np.float64, np.float32):
        if dtype is float_type or np.dtype(float_type) == dtype:
            return float_type
    raise InvalidInputError(f"dtype must be float64 or float32, not {dtype}")


def _describe_generator(generator: Any) -> str:
    if not hasattr(generator, "GetSparseCountFingerprint"):
        raise InvalidInputError("generator must come from RDKit's rdFingerprintGenerator")
    description = getattr(generator, "GetInfoString", lambda: type(generator).__name__)()
    return f"{CUSTOM_PREFIX}{description}"


def compute_digest(*arrays: NDArray[Any]) -> str:
    """Return a short hash of `arrays`, for `fit_digest` or `weights_digest`."""
    return blake2b(b"".join(array.tobytes() for array in arrays), digest_size=8).hexdigest()


@lru_cache(maxsize=64)
def _get_cached_sketcher(*values: Any) -> Sketcher:
    """Return a sketcher for settings in field order. Validation costs more than a small sketch."""
    return Sketcher(
        SketchSettings.from_keywords(**dict(zip(SketchOptions.model_fields, values, strict=True)))
    )
