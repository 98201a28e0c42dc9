"""The pictures of a local library's hits in a notebook."""

from collections.abc import Sequence
from functools import partial

from congener.chemistry.depiction import create_placeholder, draw_structure
from congener.errors import InvalidInputError
from congener.models.notebook import PICTURE_SIZE
from congener.runtime.process_pool import get_shared_pool

_TIMEOUT_SECONDS = 2


def draw_structures(structures: Sequence[str]) -> list[str]:
    """Return an SVG for each SMILES, from a worker process, because a layout can hang."""
    return list(map(_draw_or_create_placeholder, structures))


def _draw_or_create_placeholder(smiles: str) -> str:
    width, height = PICTURE_SIZE
    draw = partial(draw_structure, width=width, height=height)
    try:
        return get_shared_pool().run_task(draw, smiles, timeout_seconds=_TIMEOUT_SECONDS)
    except (InvalidInputError, RuntimeError, ValueError):  # also a crash or a timeout
        return create_placeholder(width, height)
