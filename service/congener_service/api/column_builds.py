"""Background builds of the cached columns that requests have used."""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from math import inf
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread

from congener.catalog import Catalog
from congener.errors import CancelledError, CongenerError, NotFoundError
from congener.runtime.filesystem import acquire_lock, create_private_directory
from congener_service.api.build_progress import BuildProgressTracker
from congener_service.observability.log_config import log_unexpected_error

_ColumnKey = tuple[str, str]  # a library name and a column name

_logger = logging.getLogger(__name__)

_RETRY_DELAY_SECONDS = 600
_SHUTDOWN_TIMEOUT_SECONDS = 2


class ColumnBuilder:
    """Builds one column at a time, among all the worker processes that share `lock_path`."""

    def __init__(self, catalog: Catalog, tracker: BuildProgressTracker, lock_path: Path) -> None:
        self._catalog, self._tracker, self._lock_path = catalog, tracker, lock_path
        self._queue: SimpleQueue[_ColumnKey | None] = SimpleQueue()
        # The monotonic time until which a column is not queued again; infinite while it is queued.
        self._blocked_until: dict[_ColumnKey, float] = {}
        self._lock = Lock()
        self._thread = Thread(target=self._process_queue, daemon=True)

    def start_thread(self) -> None:
        """Begin processing the queue."""
        self._thread.start()

    def stop_thread(self) -> None:
        """Discard the queue, and wait for the running build. Call `cancel_builds` first."""
        self._queue.put(None)
        self._thread.join(_SHUTDOWN_TIMEOUT_SECONDS)

    def schedule_builds(self, library_names: str, column_names: Iterable[str]) -> None:
        """Queue each column of each library. The build of an existing column returns at once."""
        for column_name in column_names:
            for library_name in library_names.split(","):
                key = library_name.strip(), column_name
                with self._lock:
                    if self._blocked_until.get(key, 0) <= time.monotonic():
                        self._blocked_until[key] = inf
                        self._queue.put(key)

    def _process_queue(self) -> None:
        for key in iter(self._queue.get, None):
            try:
                self._build_column(*key)
            except CancelledError:
                return
            except Exception as error:
                if isinstance(error, CongenerError | OSError):
                    _logger.warning("%s: the column %s was not built: %s", *key, error)
                else:
                    log_unexpected_error(error)
                self._blocked_until[key] = time.monotonic() + _RETRY_DELAY_SECONDS
            else:
                del self._blocked_until[key]  # a later load adds rows that lack the column

    def _build_column(self, library_name: str, column_name: str) -> None:
        create_private_directory(self._lock_path.parent)
        with (
            acquire_lock(self._lock_path, self._tracker.raise_if_cancelled),
            suppress(NotFoundError),
        ):
            self._tracker.raise_if_cancelled()
            library = self._catalog.open(library_name)
            self._tracker.track_progress(library_name, library.precompute, [column_name])
