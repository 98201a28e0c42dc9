"""The progress callback of long-running operations."""

from collections.abc import Callable

ProgressCallback = Callable[[str, float | None], None]
"""Called with a stage name and its completed fraction, or None. Raising aborts the operation."""


def ignore_progress(stage: str, fraction: float | None) -> None:
    """Do nothing. This is the default `ProgressCallback`."""
