"""PNG depictions for workbooks, drawn in worker processes because RDKit can crash or hang."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from congener.chemistry.depiction import draw_png
from congener.errors import InvalidInputError
from congener.limits import Limits
from congener.runtime.process_pool import get_shared_pool
from congener.runtime.thread_pool import get_core_count, map_ordered, split_into_chunks

_MAX_THREADS = 4
_BATCH_SIZE = 32
_DRAWING_ERRORS = (InvalidInputError, RuntimeError, ValueError)  # also a crash or a timeout


def draw_pictures(
    structures: Iterable[str], width: int, height: int, limits: Limits, deadline: float | None
) -> Iterator[bytes | None]:
    """Yield a PNG for each structure, or None if it is empty, too large or cannot be drawn.

    Raises:
        LimitError: If `time.monotonic()` passes `deadline`.
    """

    def draw_batch(batch: list[str]) -> list[bytes | None]:
        if deadline is not None and time.monotonic() > deadline:
            raise limits.create_error("max_request_seconds", "drawing the pictures takes too long")
        with suppress(*_DRAWING_ERRORS):
            return get_shared_pool().run_task(
                _draw_pngs, batch, width, height, limits, timeout_seconds=timeout
            )
        return [None] if len(batch) == 1 else [draw_batch([structure])[0] for structure in batch]

    timeout = limits.max_structure_seconds
    # A layout's time is at least quadratic in the SMILES length.
    batches = split_into_chunks(structures, lambda structure: len(structure) ** 2, _BATCH_SIZE)
    for pictures in map_ordered(draw_batch, batches, min(get_core_count(), _MAX_THREADS)):
        yield from pictures


def _draw_pngs(
    structures: list[str], width: int, height: int, limits: Limits
) -> list[bytes | None]:
    """Run in a worker."""
    return [draw_png(text, width, height, limits) if text else None for text in structures]
