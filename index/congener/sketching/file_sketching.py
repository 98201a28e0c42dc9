"""Streaming a file's records through worker processes into saved sketches."""

import heapq
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from congener.chemistry.fingerprint_types import PROFILE_FINGERPRINT
from congener.chemistry.version import STANDARDIZATION_VERSION
from congener.errors import InvalidInputError
from congener.fingerprints import Fingerprints
from congener.formats.records import Source
from congener.formats.sources import open_source
from congener.limits import DEFAULT_LIMITS, Limits
from congener.models.records import Record
from congener.models.sketches import SketchSettings
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.process_pool import ProcessPool, WorkerCrashedError, set_worker_timeout
from congener.runtime.thread_pool import CHUNK_ROWS
from congener.sketching.feature_weights import FeatureWeights
from congener.sketching.input_validation import Item, ItemErrors
from congener.sketching.kernels.sparse_weights import SparseWeights
from congener.sketching.persistence import (
    FilePath,
    Sketches,
    SketchManifest,
    SketchReject,
    write_sketch_files,
)
from congener.sketching.sketcher import Sketcher, validate_float_dtype

Element = TypeVar("Element")

_MAX_BATCH_VALUES = 4_000_000


class RecordBatch(NamedTuple):
    """Consecutive records and their sparse rows. An invalid record's row is empty."""

    ids: list[str]
    file_rows: list[int]
    rows: Fingerprints | SparseWeights
    errors: ItemErrors


def sketch_file(
    path: FilePath,
    out: FilePath,
    *,
    structure_column: str | None = None,
    id_column: str | None = None,
    feature_weights: Mapping[Any, float] | None = None,
    dtype: DTypeLike = np.float64,
    limits: Limits = DEFAULT_LIMITS,
    progress: ProgressCallback = ignore_progress,
    **settings: Any,
) -> Sketches:
    """Sketch each record of `path` on all cores, save the array as `out`, and memory-map it.

    An invalid record becomes a row of NaN, and is listed in `rejects`. `settings` are the keywords
    of `congener.sketch`.
    """
    weights = FeatureWeights.from_mapping(feature_weights)
    return write_file_sketches(
        Sketcher(SketchSettings.from_keywords(**settings), feature_weights=weights),
        path,
        out,
        structure_column=structure_column,
        id_column=id_column,
        dtype=dtype,
        limits=limits,
        progress=progress,
    )


def write_file_sketches(
    sketcher: Sketcher,
    path: FilePath,
    out: FilePath,
    *,
    dtype: DTypeLike,
    structure_column: str | None = None,
    id_column: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    progress: ProgressCallback = ignore_progress,
) -> Sketches:
    """Do what `sketch_file` does, with the settings of `sketcher`."""
    dtype = validate_float_dtype(dtype)
    manifest = SketchManifest(
        settings=sketcher.settings, standardization_version=STANDARDIZATION_VERSION
    )
    with (
        _open_records(path, sketcher.settings, limits, structure_column, id_column) as source,
        write_sketch_files(Path(out), manifest) as file,
        ProcessPool() as pool,
    ):
        _write_npy_header(file, dtype, manifest)
        for batch in read_batches(source.records, sketcher.settings, limits, pool):
            file.write(sketcher.project_rows(batch.rows, batch.errors, dtype).data)
            manifest.rejects += [
                SketchReject(
                    index=len(manifest.ids) + i,
                    row=batch.file_rows[i],
                    id=batch.ids[i],
                    reason=reason,
                )
                for i, reason in sorted(batch.errors.items())
            ]
            manifest.ids += batch.ids
            progress("sketching", source.get_progress())
        if len(manifest.rejects) == len(manifest.ids):
            reasons = (f": row {reject.row}: {reject.reason}" for reject in manifest.rejects)
            raise InvalidInputError(f"nothing in {path} could be sketched{next(reasons, '')}")
        _write_npy_header(file, dtype, manifest)
    return Sketches.load(out)


def sample_file(
    path: FilePath,
    sample_size: int,
    structure_column: str | None,
    settings: SketchSettings,
    limits: Limits,
) -> Fingerprints | SparseWeights:
    """Return the rows of `draw_sample` of the records of `path`. An invalid record's is empty."""
    with _open_records(path, settings, limits, structure_column) as source:
        records = draw_sample(source.records, sample_size)
    empty_rows = Sketcher(settings).read_items([], limits)
    with ProcessPool() as pool:
        parts = [
            empty_rows,
            *(batch.rows for batch in read_batches(records, settings, limits, pool)),
        ]
    offsets, features, values = zip(*parts, strict=True)
    lengths = np.concatenate([[0], *map(np.diff, offsets)])
    return type(empty_rows)(np.cumsum(lengths), np.concatenate(features), np.concatenate(values))


def draw_sample(population: Iterable[Element], sample_size: int) -> list[Element]:
    """Return a seeded reservoir sample in random order, so that any prefix is also a sample."""
    random_generator = random.Random(0)
    return heapq.nsmallest(sample_size, population, key=lambda _: random_generator.random())


def _open_records(
    path: FilePath,
    settings: SketchSettings,
    limits: Limits,
    structure_column: str | None,
    id_column: str | None = None,
) -> AbstractContextManager[Source]:
    return open_source(
        path,
        structure_column=structure_column,
        id_column=id_column,
        profiles=settings.fingerprint == PROFILE_FINGERPRINT,
        weights=settings.kind == "sqrt",
        limits=limits,
    )


def _write_npy_header(file: BinaryIO, dtype: DTypeLike, manifest: SketchManifest) -> None:
    # NumPy pads the header, so its length does not depend on the row count.
    shape = (len(manifest.ids), manifest.settings.dim)
    file.seek(0)
    np.lib.format.write_array_header_1_0(
        file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    )


def read_batches(
    records: Iterable[Record], settings: SketchSettings, limits: Limits, pool: ProcessPool
) -> Iterator[RecordBatch]:
    """Fingerprint `records` in worker processes, in order. A crash rejects only its own record."""
    read_batch = partial(_read_batch, settings, limits)

    def reject_record(record: Record, error: WorkerCrashedError) -> RecordBatch:
        return read_batch([Record(record.row, record.id, "", {}, str(error))])

    max_items = max(1, min(CHUNK_ROWS, _MAX_BATCH_VALUES // settings.dim))
    records_without_fields = (
        Record(record.row, record.id, record.structure, {}, record.error) for record in records
    )
    results = pool.map_chunks(
        read_batch,
        records_without_fields,
        on_crash=reject_record,
        get_size=lambda record: len(record.structure),
        max_items=max_items,
    )
    return (batch for _, batch in results)


def _read_batch(settings: SketchSettings, limits: Limits, records: Sequence[Record]) -> RecordBatch:
    item_errors = {index: record.error for index, record in enumerate(records) if record.error}

    def iterate_items() -> Iterator[Item]:
        for index, record in enumerate(records):
            set_worker_timeout(limits.max_structure_seconds)
            yield {} if index in item_errors else record.structure

    rows = Sketcher(settings).read_items(iterate_items(), limits, item_errors)
    return RecordBatch(
        [record.id for record in records], [record.row for record in records], rows, item_errors
    )
