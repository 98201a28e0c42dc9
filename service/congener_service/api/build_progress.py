"""Progress of the one-time builds that block a search, such as an index rebuild."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from congener.errors import CancelledError
from congener.runtime.filesystem import create_private_directory, write_private_text

Result = TypeVar("Result")

_logger = logging.getLogger(__name__)

_WRITE_INTERVAL_SECONDS = 1
_STALE_SECONDS = 30  # an older status file was left by a crashed worker


class BuildProgress(BaseModel):
    """A build that blocks or slows some queries of a library."""

    stage: str
    progress: float | None = Field(description="The completed fraction, from 0 to 1, if known.")


@dataclass
class _TrackedCall:
    library_names: str = ""  # comma-separated
    last_write_time: float = 0.0


# Unlike a thread-local, it is inherited by the threads that process shards.
_tracked_call: ContextVar[_TrackedCall] = ContextVar("tracked_call")


class BuildProgressTracker:
    """Writes progress to one status file for each library, which every worker can read."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._untracked_call = _TrackedCall()
        self._is_cancelled = False

    def track_progress(
        self, library_names: str, function: Callable[..., Result], *arguments: Any
    ) -> Result:
        """Call `function(*arguments)`, and attribute its progress reports to `library_names`."""
        call = _TrackedCall(library_names)
        previous = _tracked_call.set(call)
        try:
            return function(*arguments)
        finally:
            if call.last_write_time:
                for path in self._list_status_paths(call):
                    path.unlink(missing_ok=True)
                _logger.info("%s: the build has ended", library_names)
            _tracked_call.reset(previous)

    def report_progress(self, stage: str, fraction: float | None) -> None:
        """Record a progress report. This is the catalog's progress callback."""
        self.raise_if_cancelled()
        call, now = _tracked_call.get(self._untracked_call), time.time()
        if now - call.last_write_time < _WRITE_INTERVAL_SECONDS:
            return
        call.last_write_time = now
        _logger.info("%s%s", stage, "" if fraction is None else f": {fraction:.0%}")
        with suppress(OSError):  # a full disk must not fail the search
            create_private_directory(self._directory)
            for path in self._list_status_paths(call):
                text = BuildProgress(stage=stage, progress=fraction).model_dump_json()
                write_private_text(path, text, durable=False)

    def get_progress(self, library_name: str) -> BuildProgress | None:
        """Return the library's running build, if there is one."""
        path = self._directory / library_name
        with suppress(OSError, ValueError):
            if time.time() - path.stat().st_mtime < _STALE_SECONDS:
                return BuildProgress.model_validate_json(path.read_bytes())
        return None

    def cancel_builds(self) -> None:
        """Make every build raise `CancelledError` at its next progress report."""
        self._is_cancelled = True

    def raise_if_cancelled(self) -> None:
        """Raise `CancelledError` if `cancel_builds` was called."""
        if self._is_cancelled:
            raise CancelledError("the service is shutting down. Retry later")

    def _list_status_paths(self, call: _TrackedCall) -> list[Path]:
        # Only opened libraries report progress, so these names are already validated.
        names = call.library_names.split(",")
        return [self._directory / name.strip() for name in names if name]
