"""Conversion of structures to `CompoundBatch`es: RDKit in workers, and kernels in this process."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from congener.chemistry.cost_estimation import is_inexpensive
from congener.chemistry.fingerprint_types import get_generator
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.graph_properties import compile_property_queries
from congener.compound_batch import INDEXED_PROPERTIES, CompoundBatch, IndexedRows
from congener.graph_index.decoding import decode_graphs
from congener.graph_index.morgan import fill_morgan_fingerprints
from congener.graph_index.properties import compute_properties
from congener.graph_index.skeleton_hash import compute_skeleton_hashes
from congener.limits import STORED_LIMITS, Limits
from congener.loading.worker_tasks import (
    ParsedChunk,
    ParsedChunkBuilder,
    ParseTask,
    parse_structures,
)
from congener.progress import ProgressCallback
from congener.runtime.cancellation import shield_from_cancellation
from congener.runtime.process_pool import ProcessPool, WorkerCrashedError, get_shared_pool
from congener.runtime.thread_pool import split_into_chunks

_log = logging.getLogger(__name__)

_MAX_INLINE_CHARACTERS = 20_000  # fingerprinting this much is faster than starting a worker
_MIN_KERNEL_ROWS = 16  # for fewer, RDKit computes everything faster than the kernels are set up
_MAX_MORGAN_KERNEL_RADIUS = 6
_MORGAN_PROBE_SMILES = ("C[C@H](N)/C=C/C#N", "[O-][n+]1ccc2[nH]ccc2c1Cl", "C12C3C1C23", "O")

_Parser = Callable[[ParseTask, Sequence[str]], list[ParsedChunk]]
"""Runs a task on structures, and returns the results for consecutive parts of them."""


class FingerprintedChunk(NamedTuple):
    """The results for a chunk of structures, in input order."""

    compounds: CompoundBatch
    smiles: list[str | None]
    reasons: dict[int, str]  # the error message of each rejected structure, by index


def fingerprint_in_subprocess(
    pool: ProcessPool, config: FingerprintConfig, limits: Limits, structures: Sequence[str]
) -> FingerprintedChunk:
    """Fingerprint `structures` in a worker. A crash or a timeout rejects one structure."""

    def parse_in_worker(task: ParseTask, texts: Sequence[str]) -> list[ParsedChunk]:
        def create_crash_result(_: str, error: WorkerCrashedError) -> ParsedChunk:
            builder = ParsedChunkBuilder(task)
            builder.add_reject(str(error))
            return builder.build_chunk()

        parse = partial(parse_structures, task)
        return pool.run_with_crash_isolation(parse, texts, create_crash_result)

    return _fingerprint_structures(parse_in_worker, ParseTask(config, limits), structures)


def fingerprint_inline_or_in_subprocess(
    pool: ProcessPool, config: FingerprintConfig, limits: Limits, structures: Sequence[str]
) -> FingerprintedChunk:
    """Fingerprint a small, inexpensive input in this process, and any other in a worker."""
    if sum(map(len, structures)) >= _MAX_INLINE_CHARACTERS:
        return fingerprint_in_subprocess(pool, config, limits, structures)
    if not all(is_inexpensive(config, structure, None) for structure in structures):
        # The workers of the shared pool are usually running already.
        return fingerprint_in_subprocess(get_shared_pool(), config, limits, structures)
    return _fingerprint_structures(_parse_inline, ParseTask(config, limits), structures)


def fingerprint_stored_rows(
    config: FingerprintConfig,
    progress: ProgressCallback,
    stored_structures: Iterable[tuple[int, str]],
) -> IndexedRows:
    """Fingerprint (row, structure) pairs. An unparsable structure gets an empty fingerprint."""

    def fingerprint_chunk(chunk: list[tuple[int, str]]) -> IndexedRows:
        rows, structures = zip(*chunk, strict=True)
        batch = fingerprint_inline_or_in_subprocess(pool, config, STORED_LIMITS, structures)
        unreadable_rows = np.array([rows[index] for index in batch.reasons], np.int64)
        return IndexedRows(batch.compounds, np.array(rows), unreadable_rows)

    def report_progress(parts: Iterable[IndexedRows]) -> Iterator[IndexedRows]:
        row_count = 0
        for part in parts:
            if row_count:
                progress(f"rebuilding the index: {row_count:,} compounds", None)
            row_count += len(part.rows)
            yield part

    with shield_from_cancellation(), ProcessPool() as pool:  # other requests need the result too
        chunks = split_into_chunks(stored_structures, lambda row: len(row[1]))
        result = IndexedRows.concatenate(
            report_progress(pool.map_ordered(fingerprint_chunk, chunks))
        )
    if len(result.unreadable_rows):
        _log.warning("this RDKit cannot read %d stored structures", len(result.unreadable_rows))
    return result


def _parse_inline(task: ParseTask, structures: Sequence[str]) -> list[ParsedChunk]:
    return [parse_structures(task, structures)]


def _fingerprint_structures(
    parse: _Parser, rdkit_task: ParseTask, structures: Sequence[str]
) -> FingerprintedChunk:
    """Compute with kernels what they support, and the rest with `rdkit_task`."""
    config = rdkit_task.config
    if len(structures) < _MIN_KERNEL_ROWS or not config.has_structures:
        return _run_task(parse, rdkit_task, structures)
    radius = _select_morgan_radius(config.fingerprint)
    kernel_task = rdkit_task._replace(use_kernels=True, morgan_radius=radius)
    compounds, smiles, reasons = _run_task(parse, kernel_task, structures)
    # The kernels give NaN properties, among other missing values, for an unsupported compound.
    is_incomplete = np.isnan(compounds.properties.sum(axis=1))
    is_incomplete[list(reasons)] = False
    if retried_indices := np.flatnonzero(is_incomplete).tolist():
        retried = _run_task(parse, rdkit_task, [structures[index] for index in retried_indices])
        indices = np.arange(len(structures))
        indices[is_incomplete] = len(structures) + np.arange(len(retried_indices))
        compounds = CompoundBatch.concatenate([compounds, retried.compounds]).select_rows(indices)
        for index, reason in retried.reasons.items():
            smiles[retried_indices[index]], reasons[retried_indices[index]] = None, reason
    return FingerprintedChunk(compounds, smiles, reasons)


def _run_task(parse: _Parser, task: ParseTask, structures: Sequence[str]) -> FingerprintedChunk:
    parts = parse(task, structures) if structures else []
    if len(parts) == 1:
        return FingerprintedChunk(_run_kernels(task, parts[0]), parts[0].smiles, parts[0].reasons)
    return FingerprintedChunk(  # after a crash, each structure is a part
        CompoundBatch.concatenate(_run_kernels(task, part) for part in parts),
        [part.smiles[0] for part in parts],
        {index: part.reasons[0] for index, part in enumerate(parts) if part.reasons},
    )


def _run_kernels(task: ParseTask, chunk: ParsedChunk) -> CompoundBatch:
    """Decode the graphs of `chunk`, and compute the values that `task` left to the kernels."""
    fingerprints, molecules, properties, hashes, _, _ = chunk
    if not task.config.has_structures:
        return CompoundBatch(fingerprints)
    graphs = decode_graphs(molecules)
    if task.use_kernels:
        columns = dict(zip(task.property_names, properties.T, strict=True))
        columns |= compute_properties(graphs, compile_property_queries())
        properties = np.column_stack([columns[name] for name in INDEXED_PROPERTIES])
        hashes = np.where(hashes, hashes, compute_skeleton_hashes(graphs))
    if task.morgan_radius is not None:
        fingerprints = fill_morgan_fingerprints(fingerprints, graphs, task.morgan_radius)
        if bit_count := get_generator(task.config.fingerprint).bit_count:
            fingerprints = fingerprints.fold_to_bits(bit_count)
    return CompoundBatch(fingerprints, graphs, properties, hashes.astype(np.uint32))


@cache
def _select_morgan_radius(fingerprint: str) -> int | None:
    """Return the radius of `fingerprint`, if the kernel reproduces the installed RDKit's result."""
    radius = get_generator(fingerprint).morgan_radius
    if radius is None or radius > _MAX_MORGAN_KERNEL_RADIUS:
        return None

    def list_entries(task: ParseTask) -> list[tuple[int, int]]:
        _, features, counts = _run_kernels(
            task, parse_structures(task, _MORGAN_PROBE_SMILES)
        ).fingerprints
        return sorted(zip(features.tolist(), counts.tolist(), strict=True))

    task = ParseTask(FingerprintConfig(fingerprint, "none"), STORED_LIMITS)
    is_equal = list_entries(task) == list_entries(task._replace(morgan_radius=radius))
    return radius if is_equal else None
