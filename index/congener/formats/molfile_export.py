"""Molfiles for SDF output, laid out in worker processes because RDKit can crash or hang."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from congener.errors import InvalidInputError
from congener.limits import STORED_LIMITS, Limits
from congener.runtime.process_pool import get_shared_pool
from congener.runtime.thread_pool import get_core_count, map_ordered, split_into_chunks

Row = TypeVar("Row")

_MAX_THREADS = 4
_BATCH_SIZE = 64
_CONVERSION_ERRORS = (InvalidInputError, RuntimeError, ValueError)  # also a crash or a timeout


class ExportStructure(NamedTuple):
    """The structure of one SDF record."""

    smiles: str
    molfile: str | None = None  # as loaded, in which case no layout is needed


@dataclass(frozen=True)
class MolfileExporter:
    """Converts structures to molfiles. Each layout has `limits.max_structure_seconds`."""

    limits: Limits
    are_stored: bool
    """If false, the structures are a client's: `limits` bound their size and the total time."""

    def generate_molfiles(
        self, rows: Iterable[tuple[ExportStructure, Row]]
    ) -> Iterator[tuple[str | None, Row]]:
        """Yield each row with its molfile, or None for a stored SMILES that RDKit cannot read."""
        deadline = None if self.are_stored else time.monotonic() + self.limits.max_request_seconds

        def convert_batch(batch: list[tuple[ExportStructure, Row]]) -> list[tuple[str | None, Row]]:
            smiles = [structure.smiles for structure, _ in batch if not structure.molfile]
            molfiles = iter(self._convert_batch(smiles, deadline))
            return [(structure.molfile or next(molfiles), row) for structure, row in batch]

        batches = split_into_chunks(rows, lambda row: _estimate_cost(row[0]), _BATCH_SIZE)
        for batch in map_ordered(convert_batch, batches, min(get_core_count(), _MAX_THREADS)):
            yield from batch

    def _convert_batch(self, batch: list[str], deadline: float | None) -> Sequence[str | None]:
        if len(batch) > 1:  # if the batch fails, each structure is retried separately
            with suppress(*_CONVERSION_ERRORS):
                return self._call_worker(batch, deadline, with_coordinates=True)
        return [self._convert_structure(smiles, deadline) for smiles in batch]

    def _convert_structure(self, smiles: str, deadline: float | None) -> str | None:
        with suppress(*_CONVERSION_ERRORS):
            return self._call_worker([smiles], deadline, with_coordinates=True)[0]
        try:
            return self._call_worker([smiles], deadline, with_coordinates=False)[0]
        except _CONVERSION_ERRORS:
            if self.are_stored:
                return None
            raise

    def _call_worker(
        self, batch: list[str], deadline: float | None, *, with_coordinates: bool
    ) -> list[str]:
        input_limits = STORED_LIMITS if self.are_stored else self.limits
        timeout = (self.limits if with_coordinates else input_limits).max_structure_seconds
        if deadline is not None:
            timeout = min(timeout, self._get_remaining_seconds(deadline))
        layout_limits = self.limits if with_coordinates else None
        return get_shared_pool().run_task(
            _write_molfiles, batch, input_limits, layout_limits, timeout_seconds=timeout
        )

    def _get_remaining_seconds(self, deadline: float) -> float:
        if (remaining := deadline - time.monotonic()) <= 0:
            raise self.limits.create_error("max_request_seconds", "writing the SDF takes too long")
        return remaining


def _estimate_cost(structure: ExportStructure) -> int:
    """Return a size for batching. A layout's time is at least quadratic in the SMILES length."""
    return len(structure.molfile) if structure.molfile else len(structure.smiles) ** 2


def _write_molfiles(
    structures: list[str], input_limits: Limits, layout_limits: Limits | None
) -> list[str]:
    """Run in a worker, which alone imports RDKit. Without `layout_limits`, omit coordinates."""
    from congener.chemistry import molfile_writer
    from congener.chemistry.parsing import compute_stored_smiles, parse_smiles

    molfiles = []
    for structure in structures:
        smiles = compute_stored_smiles(structure, input_limits, None)
        molecule = parse_smiles(smiles, input_limits)
        if layout_limits is None:
            molfiles.append(molfile_writer.write_without_coordinates(molecule, smiles))
        else:
            molfiles.append(molfile_writer.write_with_coordinates(molecule, smiles, layout_limits))
    return molfiles
