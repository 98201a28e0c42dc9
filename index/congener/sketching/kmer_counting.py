"""The canonical k-mers of FASTA and FASTQ files, and their sketch."""

import os
from collections.abc import Iterable, Iterator
from functools import reduce
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from congener.errors import InvalidInputError
from congener.fingerprints import Fingerprints
from congener.formats.readers.sequences import read_base_batches
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.sketches import SketchSettings
from congener.sketching.kernels.kmers import (
    MAX_K,
    KmerCounts,
    count_canonical_kmers,
    merge_kmer_counts,
)
from congener.sketching.kernels.sparse_weights import SparseWeights
from congener.sketching.persistence import FilePath, Sketches
from congener.sketching.sketcher import Sketcher

_BATCH_BASES = 1 << 24


def count_kmers(
    path: FilePath | Iterable[FilePath],
    k: int = 21,
    min_count: int = 1,
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> KmerCounts:
    """Return `(features, counts)`: the canonical k-mers that occur at least `min_count` times.

    `path` is a FASTA or FASTQ file, plain or compressed, or several that are counted together.
    A feature is the lesser of a k-mer and its reverse complement, with two bits for each base.
    Letter case is ignored, and a window with an ambiguous base such as N is skipped.
    """
    if not (isinstance(k, Integral) and 1 <= k <= MAX_K):
        raise InvalidInputError(f"the k-mer length must be an integer from 1 to {MAX_K}, not {k!r}")
    if not (isinstance(min_count, Integral) and min_count >= 1):
        raise InvalidInputError(f"min_count must be a positive integer, not {min_count!r}")
    paths = list(path) if isinstance(path, Iterable) and not isinstance(path, str) else [path]
    if not (paths and all(isinstance(path, str | os.PathLike) for path in paths)):
        raise InvalidInputError("path must be a FASTA or FASTQ file's path, or a list of paths")
    total = _sum_counts(
        part for path in paths for part in _count_batches(Path(path), int(k), limits)
    )
    if min_count == 1:
        return total
    is_kept = total.counts >= min_count
    return KmerCounts(total.features[is_kept], total.counts[is_kept])


def sketch_kmers(
    path: FilePath,
    k: int = 21,
    min_count: int = 1,
    *,
    dtype: DTypeLike = np.float64,
    limits: Limits = DEFAULT_LIMITS,
    **settings: Any,
) -> Sketches:
    """Return one sketch of `count_kmers(path, k, min_count)`, whose id is the file's name.

    `settings` are the keywords of `congener.sketch`.
    """
    sketcher = Sketcher(SketchSettings.from_keywords(**settings))
    features, counts = count_kmers(path, k, min_count, limits=limits)
    if not len(features):
        raise InvalidInputError(f"{path} has no {k}-mer with a count of {min_count} or more")
    offsets = np.array([0, len(features)])
    rows = (
        SparseWeights(offsets, features, counts.astype(np.float64))
        if sketcher.settings.kind == "sqrt"
        else Fingerprints(offsets, features, counts.clip(max=2**32 - 1).astype(np.uint32))
    )
    vectors = sketcher.project_rows(rows, None, dtype)
    return Sketches(vectors, [Path(path).name], sketcher.settings, kmer=int(k))


def _count_batches(path: Path, k: int, limits: Limits) -> Iterator[KmerCounts]:
    try:
        with path.open("rb") as file:
            for bases in read_base_batches(file, _BATCH_BASES, limits):
                yield count_canonical_kmers(bases, k)
    except OSError as error:
        raise InvalidInputError(f"cannot read {path}: {error.strerror}") from None
    except InvalidInputError as error:
        raise type(error)(f"{path.name}: {error}") from None


def _sum_counts(parts: Iterable[KmerCounts]) -> KmerCounts:
    """Merge parts of similar length, so that each k-mer is copied a logarithmic number of times."""
    stack: list[KmerCounts] = []
    for part in parts:
        stack.append(part)
        while len(stack) > 1 and len(stack[-2].features) <= 2 * len(stack[-1].features):
            stack.append(merge_kmer_counts(stack.pop(), stack.pop()))
    return reduce(merge_kmer_counts, reversed(stack))
