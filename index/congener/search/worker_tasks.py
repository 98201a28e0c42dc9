"""The chemistry of filters. Worker processes import this module, so it avoids numba and FAISS."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.chemistry.alerts import has_alert
from congener.chemistry.descriptors import PROPERTIES
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.pattern_parsing import parse_pattern
from congener.chemistry.query_graphs import compile_query
from congener.errors import InvalidInputError
from congener.graphs import CompiledQuery
from congener.limits import STORED_LIMITS, Limits
from congener.models.filters import ALERT_SETS
from congener.runtime.process_pool import set_worker_timeout


class CompiledPattern(NamedTuple):
    """A pattern as the user gave it, as SMARTS alternatives, and as arrays for the matcher."""

    text: str
    smarts: tuple[str, ...]
    query: CompiledQuery


@lru_cache(maxsize=2_048)
def compile_pattern(text: str, limits: Limits) -> CompiledPattern:
    """Parse and compile `text`, or raise `InvalidInputError`."""
    pattern = parse_pattern(text, limits)
    alternatives = [(query, pattern.matches_loaded_form) for query in pattern.queries]
    return CompiledPattern(text, pattern.smarts, compile_query(alternatives))


def verify_pattern(config: FingerprintConfig, text: str, structures: Sequence[str]) -> list[bool]:
    """Return whether RDKit finds the pattern `text` in each of the stored `structures`."""
    pattern = parse_pattern(text, STORED_LIMITS)
    return [
        pattern.matches(*config.parse_searched_molecules(structure, STORED_LIMITS))
        for structure in structures
    ]


def verify_before_deadline(
    deadline: float, config: FingerprintConfig, text: str, structures: Sequence[str]
) -> list[bool]:
    """Run `verify_pattern` until the monotonic time `deadline`, so that time in a queue counts."""
    set_worker_timeout(max(0.001, deadline - time.monotonic()))  # 0 would disarm the timer
    return verify_pattern(config, text, structures)


def compute_property(
    config: FingerprintConfig, name: str, structures: Sequence[str]
) -> NDArray[np.float64]:
    """Return the property `name` of each stored structure, or NaN if RDKit cannot compute it."""
    values = np.full(len(structures), np.nan)
    compute_value = partial(has_alert, name) if name in ALERT_SETS else PROPERTIES[name]
    for index, structure in enumerate(structures):
        set_worker_timeout(STORED_LIMITS.max_structure_seconds)
        with suppress(InvalidInputError):  # stored under another RDKit version
            molecule = config.parse_standardized_molecule(structure, STORED_LIMITS)
            values[index] = compute_value(molecule)
    return values
