"""The chemistry of a load. Worker processes import this module, so it avoids numba and FAISS."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.chemistry.descriptors import PROPERTIES
from congener.chemistry.fingerprinter import FingerprintConfig, FingerprintedStructure
from congener.chemistry.graph_extraction import GraphBatchBuilder
from congener.compound_batch import INDEXED_PROPERTIES
from congener.errors import InvalidInputError
from congener.fingerprints import FingerprintBatchBuilder, Fingerprints
from congener.graphs import PickledMolecules
from congener.limits import Limits
from congener.runtime.process_pool import set_worker_timeout

_NON_KERNEL_PROPERTIES = ("mw", "tpsa", "rings", "aromatic_rings")
# Running one stage on several structures keeps its code in the CPU's caches, which saves 5%.
_STAGE_SIZE = 16


class ParseTask(NamedTuple):
    """What RDKit computes for each structure. The caller's kernels compute the rest."""

    config: FingerprintConfig
    limits: Limits
    use_kernels: bool = False  # for most properties and skeleton hashes
    morgan_radius: int | None = None  # if set, for most fingerprints too

    @property
    def property_names(self) -> Sequence[str]:
        """The columns of `ParsedChunk.properties`."""
        return _NON_KERNEL_PROPERTIES if self.use_kernels else INDEXED_PROPERTIES


class ParsedChunk(NamedTuple):
    """RDKit's results for a chunk of structures, in input order."""

    fingerprints: Fingerprints  # empty if rejected, or left to the kernel
    molecules: PickledMolecules
    properties: NDArray[np.float64]  # (compound_count, property_count); NaN if rejected
    skeleton_hashes: NDArray[np.uint64]  # 0 if rejected, or left to the kernel
    smiles: list[str | None]
    reasons: dict[int, str]  # the error message of each rejected structure, by index


class ParsedChunkBuilder:
    """Collects the results for consecutive structures."""

    def __init__(self, task: ParseTask) -> None:
        self._task = task
        self._descriptors = [PROPERTIES[name] for name in task.property_names]
        self._fingerprints, self._molecules = FingerprintBatchBuilder(), GraphBatchBuilder()
        self._properties: list[list[float]] = []
        self._skeleton_hashes: list[int] = []
        self._smiles: list[str | None] = []
        self._reasons: dict[int, str] = {}

    def add_structure(self, fingerprinted: FingerprintedStructure) -> None:
        """Add the results for one structure, or raise and add nothing."""
        config, _, use_kernels, _ = self._task
        if identity := fingerprinted.identity:
            parent, loaded_form = fingerprinted.compute_indexed_molecules()
            properties = [compute_descriptor(parent) for compute_descriptor in self._descriptors]
            # A structure of the fast path has the skeleton of its parent.
            is_hashed_by_kernel = use_kernels and (
                config.standardize == "parent" or identity.parsed.is_partially_sanitized
            )
            skeleton_hash = 0 if is_hashed_by_kernel else identity.skeleton_hash
            self._molecules.append(parent, loaded_form)
            self._properties.append(properties)
            self._skeleton_hashes.append(skeleton_hash)
        self._fingerprints.append(fingerprinted.counts)
        self._smiles.append(fingerprinted.smiles)

    def add_reject(self, reason: str) -> None:
        """Add a compound that matches nothing, and record the error message `reason`."""
        if self._task.config.has_structures:
            self._molecules.append(None)
            self._properties.append([np.nan] * len(self._descriptors))
            self._skeleton_hashes.append(0)
        self._fingerprints.append({})
        self._reasons[len(self._smiles)] = reason
        self._smiles.append(None)

    def build_chunk(self) -> ParsedChunk:
        """Return the results. None can be added afterwards."""
        return ParsedChunk(
            self._fingerprints.build_batch(),
            self._molecules.build_batch(),
            np.array(self._properties, np.float64).reshape(-1, len(self._descriptors)),
            np.array(self._skeleton_hashes, np.uint64),
            self._smiles,
            self._reasons,
        )


def parse_structures(task: ParseTask, structures: Sequence[str]) -> ParsedChunk:
    """Run `task` on each structure, or record its error message."""
    builder = ParsedChunkBuilder(task)
    for start in range(0, len(structures), _STAGE_SIZE):
        results = [
            _fingerprint_structure(task, text) for text in structures[start : start + _STAGE_SIZE]
        ]
        for result in results:
            if isinstance(result, str):
                builder.add_reject(result)
                continue
            try:
                builder.add_structure(result)
            except (ValueError, RuntimeError) as error:
                builder.add_reject(_describe_error(error))
    set_worker_timeout(0)  # the caller may go on to other work in this worker
    return builder.build_chunk()


def _fingerprint_structure(task: ParseTask, structure: str) -> FingerprintedStructure | str:
    """Return the fingerprinted `structure`, or its error message."""
    config, limits, _, morgan_radius = task
    set_worker_timeout(limits.max_structure_seconds)
    try:
        return config.compute_fingerprint(structure, limits, None, morgan_radius is not None)
    except (ValueError, RuntimeError) as error:  # RDKit raises these types too
        return _describe_error(error)


def _describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, InvalidInputError) else "RDKit failed on this structure"
