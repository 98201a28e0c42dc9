"""Sketches with their ids and settings, in memory and on disk.

On disk, the array is a standard `X.npy` file, and the manifest is `X.npy.json`.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import BaseModel, Field

from congener.chemistry.fingerprint_types import PROFILE_FINGERPRINT
from congener.chemistry.version import STANDARDIZATION_VERSION
from congener.errors import InvalidInputError, StorageError
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.sketches import SketchSettings
from congener.runtime.filesystem import write_atomically
from congener.sketching.feature_weights import FeatureWeights
from congener.sketching.input_validation import ItemErrors, Items
from congener.sketching.sketcher import Sketcher

FilePath = str | os.PathLike[str]


class SketchReject(BaseModel):
    """An item that could not be sketched. Its row of the array is NaN."""

    index: int  # zero-based, in the array
    row: int | None = None  # in the source file
    id: str
    reason: str


class SketchManifest(BaseModel):
    """The metadata that is stored beside the array."""

    format: Literal[1] = 1
    settings: SketchSettings
    ids: list[str] = []
    rejects: list[SketchReject] = []
    standardization_version: int = 1  # Congener 0.2.0 did not write this key
    kmer: int | None = Field(default=None, exclude_if=lambda k: k is None)


@dataclass(frozen=True, eq=False)
class Sketches:
    """The sketches of many items. NumPy and scikit-learn accept it as an array."""

    vectors: NDArray[np.floating] = field(repr=False)  # (item_count, dim)
    ids: list[str] = field(repr=False)
    settings: SketchSettings
    rejects: list[SketchReject] = field(default_factory=list)
    standardization_version: int = STANDARDIZATION_VERSION
    kmer: int | None = None  # the k-mer length, if the items are sequence files

    def __post_init__(self) -> None:
        if self.vectors.shape != (len(self.ids), self.settings.dim):
            raise InvalidInputError(
                f"{len(self.ids):,} ids and dim = {self.settings.dim} do not fit "
                f"sketches of shape {self.vectors.shape}"
            )

    def __len__(self) -> int:
        return len(self.ids)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.vectors, dtype, copy=copy)

    @classmethod
    def of(
        cls,
        items: Items,
        ids: Iterable[object] | None = None,
        *,
        generator: Any = None,
        feature_weights: Mapping[Any, float] | None = None,
        dtype: DTypeLike = np.float64,
        limits: Limits = DEFAULT_LIMITS,
        **settings: Any,
    ) -> Self:
        """Sketch `items` as `congener.sketch` does. Invalid items are NaN and in `rejects`."""
        weights = FeatureWeights.from_mapping(feature_weights)
        sketcher = Sketcher(SketchSettings.from_keywords(**settings), generator, weights)
        return cls.from_sketcher(sketcher, items, ids, dtype, limits)

    @classmethod
    def from_sketcher(
        cls,
        sketcher: Sketcher,
        items: Items,
        ids: Iterable[object] | None,
        dtype: DTypeLike,
        limits: Limits,
    ) -> Self:
        """Sketch `items` with `sketcher`. `ids` default to the indices."""
        item_errors: ItemErrors = {}
        vectors = sketcher.sketch_items(items, limits, item_errors, dtype)
        item_ids = list(map(str, range(len(vectors)) if ids is None else ids))
        sketches = cls(vectors, item_ids, sketcher.settings)
        sketches.rejects.extend(
            SketchReject(index=index, id=item_ids[index], reason=reason)
            for index, reason in item_errors.items()
        )
        return sketches

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open saved sketches. The array is memory-mapped, so it may be larger than memory."""
        path = Path(path)
        try:
            manifest = SketchManifest.model_validate_json(get_manifest_path(path).read_bytes())
            vectors = np.lib.format.open_memmap(path, mode="r")
        except OSError as error:
            raise InvalidInputError(
                f"cannot read {error.filename}: {error.strerror}. Saved sketches are two files, "
                f"{path.name} and {get_manifest_path(path).name}: keep them together"
            ) from None
        except ValueError:
            raise InvalidInputError(
                f"{path} or {get_manifest_path(path).name} is corrupt, or was not saved by this "
                "version of Congener. Sketch the source again"
            ) from None
        return cls(
            vectors,
            manifest.ids,
            manifest.settings,
            manifest.rejects,
            manifest.standardization_version,
            manifest.kmer,
        )

    def check_compatible(self, other: "Sketches") -> None:
        """Raise InvalidInputError if a compound could have a different sketch in `other`."""
        self.settings.check_compatible(other.settings)
        if self.kmer != other.kmer:
            raise InvalidInputError(
                f"the sketches have different k-mer lengths (kmer is {self.kmer} and {other.kmer})"
            )
        has_structures = self.settings.fingerprint != PROFILE_FINGERPRINT and self.kmer is None
        is_standardized = has_structures and self.settings.standardize == "parent"
        if is_standardized and self.standardization_version != other.standardization_version:
            raise InvalidInputError(
                "the sketches were made with different standardization rules "
                f"(standardization_version is {self.standardization_version} and "
                f"{other.standardization_version}). Sketch both sides with one version of Congener"
            )

    def save(self, path: FilePath) -> None:
        """Write the array to `path`, which ends in .npy, and the ids and settings beside it."""
        manifest = SketchManifest(
            settings=self.settings,
            ids=self.ids,
            rejects=self.rejects,
            standardization_version=self.standardization_version,
            kmer=self.kmer,
        )
        with write_sketch_files(Path(path), manifest) as file:
            np.save(file, self.vectors)


def get_manifest_path(path: Path) -> Path:
    """Return the path of the manifest of the array at `path`."""
    return path.with_name(f"{path.name}.json")


@contextmanager
def write_sketch_files(path: Path, manifest: SketchManifest) -> Iterator[BinaryIO]:
    """Yield a file for the array. On exit, commit it and the final state of `manifest`.

    A failure in the block preserves the existing files. An array is never paired with the manifest
    of another.
    """
    if path.suffix != ".npy" or path.is_dir():
        raise InvalidInputError(f"sketches are saved to a file whose name ends in .npy, not {path}")
    manifest_path = get_manifest_path(path)
    try:
        # The inner block exits first, so the array is replaced while it has no manifest.
        with (
            write_atomically(manifest_path, durable=False) as temporary_manifest_path,
            write_atomically(path, durable=False) as temporary_array_path,
        ):
            with temporary_array_path.open("wb") as file:
                yield file
            temporary_manifest_path.write_text(manifest.model_dump_json(), encoding="utf-8")
            manifest_path.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error
