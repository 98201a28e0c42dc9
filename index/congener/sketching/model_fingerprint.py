"""A language model's next-token distributions on fixed probe texts, as square-root sketches."""

import json
import math
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from hashlib import sha256
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from congener.errors import InvalidInputError
from congener.models.sketches import SketchSettings
from congener.sketching.archive import read_archive, write_archive
from congener.sketching.distributions import SqrtSketch, create_sqrt_sketcher
from congener.sketching.kernels.sparse_weights import convert_dense_rows
from congener.sketching.persistence import FilePath

_BATCH_VALUES = 1_000_000


class _Metadata(BaseModel):
    type: Literal["ModelFingerprint"]
    format: Literal[1] = 1
    settings: SketchSettings
    probe_digest: str
    vocabulary_size: int


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """Estimates of how far the distributions of two models are apart."""

    mean_hellinger: float
    positions_moved: int  # the number whose Hellinger distance exceeds the threshold
    aggregate_kl_lower_bound: float  # in nats, between the distributions averaged over positions
    hellinger_distances: NDArray[np.float64] = field(repr=False)  # (position_count,)


@dataclass(frozen=True, eq=False)
class ModelFingerprint:
    """A sketch of the distribution at each position, and one of their mean."""

    vectors: NDArray[np.float32] = field(repr=False)  # (position_count, dim)
    aggregate: SqrtSketch = field(repr=False)
    probe_digest: str  # the SHA-256 of the probe texts
    vocabulary_size: int

    @property
    def settings(self) -> SketchSettings:
        """The settings of the sketches."""
        return self.aggregate.settings

    @classmethod
    def from_logits(
        cls, logits: ArrayLike, probe_texts: Iterable[str], dim: int = 256, **settings: Any
    ) -> Self:
        """Sketch the softmax of each row of `logits`, of shape (positions, vocabulary).

        A logit of -inf is a masked token. `probe_texts` are the texts that produced the logits,
        and only their hash is stored. `settings` are the keywords of `congener.sketch`.
        """
        sketcher = create_sqrt_sketcher({"dim": dim, **settings})
        probe_digest, matrix = _hash_probe_texts(probe_texts), _convert_logits(logits)
        position_count, vocabulary_size = matrix.shape
        vectors = np.empty((position_count, sketcher.settings.dim), np.float32)
        probability_sums = np.zeros((1, vocabulary_size))
        batch_size = max(1, _BATCH_VALUES // vocabulary_size)
        for start in range(0, position_count, batch_size):
            batch = slice(start, start + batch_size)
            probabilities = _compute_softmax(matrix[batch], start)
            probability_sums += probabilities.sum(axis=0)
            rows = convert_dense_rows(probabilities)
            vectors[batch] = sketcher.project_rows(rows, None, np.float32)
        [aggregate] = sketcher.project_rows(convert_dense_rows(probability_sums), None, np.float64)
        return cls(vectors, SqrtSketch(aggregate, sketcher.settings), probe_digest, vocabulary_size)

    def compare(
        self, other: "ModelFingerprint", *, threshold: float = 0.05, confidence: float = 0.95
    ) -> ModelComparison:
        """Estimate the distances to `other`, which must have the same probe texts and settings.

        A position has moved if its distance exceeds `threshold`. `confidence` applies to the KL
        lower bound.
        """
        self._check_compatible(other)
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InvalidInputError(f"threshold must be in [0, 1], not {threshold!r}")
        # This equals √(1 - cosine), but is exactly 0 for equal sketches.
        differences = _normalize_rows(self.vectors) - _normalize_rows(other.vectors)
        distances = np.minimum(np.linalg.norm(differences, axis=1) / math.sqrt(2), 1)
        return ModelComparison(
            mean_hellinger=float(distances.mean()),
            positions_moved=int(np.count_nonzero(distances > threshold)),
            aggregate_kl_lower_bound=self.aggregate.kl_lower_bound(other.aggregate, confidence),
            hellinger_distances=distances,
        )

    def save(self, path: FilePath) -> None:
        """Write one `.npz` file, of about 4 * dim bytes for each position."""
        metadata = _Metadata(
            type="ModelFingerprint",
            settings=self.settings,
            probe_digest=self.probe_digest,
            vocabulary_size=self.vocabulary_size,
        )
        write_archive(Path(path), metadata, vectors=self.vectors, aggregate=self.aggregate.vector)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read the output of `save`."""
        metadata, arrays = read_archive(Path(path), _Metadata, cls.__name__)
        aggregate = SqrtSketch(arrays["aggregate"], metadata.settings)
        return cls(arrays["vectors"], aggregate, metadata.probe_digest, metadata.vocabulary_size)

    def _check_compatible(self, other: "ModelFingerprint") -> None:
        if not isinstance(other, ModelFingerprint):
            raise InvalidInputError(f"other must be a ModelFingerprint, not {type(other).__name__}")
        self.settings.check_compatible(other.settings)
        if self.probe_digest != other.probe_digest:
            raise InvalidInputError(
                "the fingerprints have different probe_texts. "
                "Run both models on the same texts, in the same order"
            )
        shapes = [(len(side.vectors), side.vocabulary_size) for side in (self, other)]
        if shapes[0] != shapes[1]:
            raise InvalidInputError(
                f"the logits had different shapes (positions, vocabulary): {shapes[0]} and "
                f"{shapes[1]}. Both models must use the same tokenizer"
            )


def _hash_probe_texts(probe_texts: Iterable[str]) -> str:
    if isinstance(probe_texts, Set):  # its order, and so its hash, varies between processes
        raise InvalidInputError("probe_texts must be in the order of the logits, not a set")
    is_single = isinstance(probe_texts, str) or not isinstance(probe_texts, Iterable)
    texts = [probe_texts] if is_single else list(probe_texts)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InvalidInputError("probe_texts must be a non-empty list of strings")
    return sha256(json.dumps(texts).encode()).hexdigest()


def _convert_logits(logits: ArrayLike) -> NDArray[Any]:
    expectation = "logits must be a non-empty numeric array of shape (positions, vocabulary)"
    try:
        matrix = np.asarray(logits)
    except (RuntimeError, TypeError, ValueError) as error:  # a ragged list, or a tensor on a GPU
        raise InvalidInputError(f"{expectation}: {error}") from None
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "iuf":
        raise InvalidInputError(f"{expectation}, not {matrix.dtype} of shape {matrix.shape}")
    return (
        np.where(np.ma.getmask(logits), -np.inf, matrix) if np.ma.isMaskedArray(logits) else matrix
    )


def _compute_softmax(logits: NDArray[Any], first_position: int) -> NDArray[np.float64]:
    probabilities = np.array(logits, np.float64, order="C")
    maxima = probabilities.max(axis=1)
    for index in np.flatnonzero(~np.isfinite(maxima)):
        cause = "are all -inf" if maxima[index] < 0 else "contain NaN or +inf"
        raise InvalidInputError(f"the logits at position {first_position + index} {cause}")
    with np.errstate(over="ignore", under="ignore"):
        probabilities -= maxima[:, None]
        np.exp(probabilities, out=probabilities)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _normalize_rows(vectors: NDArray[np.float32]) -> NDArray[np.float64]:
    rows = vectors.astype(np.float64)
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(norms > 0, norms, 1)
