"""Depiction in worker processes, because 2D coordinate generation holds the GIL and can hang."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from congener.chemistry.depiction import create_placeholder, draw_structure, validate_patterns
from congener.chemistry.molfile_writer import write_molfile
from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS, Limits
from congener.runtime.process_pool import get_shared_pool
from congener.runtime.thread_pool import get_core_count, map_ordered

_WORKER_COUNT = min(get_core_count(), 4)
_DEPICTION_TIMEOUT_SECONDS = 2


def draw_structures(
    structures: Sequence[str],
    reference: str | None,
    patterns: Sequence[str],
    width: int,
    height: int,
    dark: bool,
    limits: Limits,
) -> list[str]:
    """Return an SVG for each structure, or a placeholder on an error or a timeout."""
    if patterns:
        limits.check_limit("max_patterns", len(patterns), "the number of patterns")
        timeout = limits.max_structure_seconds
        get_shared_pool().run_task(validate_patterns, patterns, limits, timeout_seconds=timeout)
    draw = partial(draw_structure, width=width, height=height, dark=dark, limits=limits)
    references = dict.fromkeys([reference, None])  # retry unaligned, in case `reference` is invalid
    renderers = [partial(draw, reference=candidate, patterns=patterns) for candidate in references]
    if patterns:  # matching may exceed the timeout
        renderers.append(draw)
    return _render_structures(structures, renderers, create_placeholder(width, height), limits)


def write_molfiles(structures: Sequence[str], limits: Limits) -> list[str]:
    """Return a molfile for each structure, or an empty string on an error or a timeout."""
    return _render_structures(structures, [partial(write_molfile, limits=limits)], "", limits)


def start_depiction_workers() -> None:
    """Start the worker processes, so that the first request does not wait for their startup."""
    draw_structures(["c1ccccc1O"] * _WORKER_COUNT, "c1ccccc1N", (), 300, 220, False, DEFAULT_LIMITS)


def _render_structures(
    structures: Sequence[str],
    renderers: Sequence[Callable[[str], str]],
    fallback: str,
    limits: Limits,
) -> list[str]:
    """Return, for each structure, the output of the first renderer that succeeds, or `fallback`."""
    timeout = min(_DEPICTION_TIMEOUT_SECONDS, limits.max_structure_seconds)
    deadline = time.monotonic() + limits.max_request_seconds

    def render_structure(structure: str) -> str:
        for renderer in renderers:
            if time.monotonic() < deadline:
                with suppress(InvalidInputError, RuntimeError, ValueError):  # RDKit's error types
                    return get_shared_pool().run_task(renderer, structure, timeout_seconds=timeout)
        return fallback

    return list(map_ordered(render_structure, structures, _WORKER_COUNT))
