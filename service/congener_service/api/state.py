"""The state that all requests of one worker process share."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from congener.errors import CancelledError, CongenerError
from congener.library.local import Library
from congener.runtime.cgroups import read_memory_limit
from congener.runtime.process_pool import get_shared_pool
from congener.sharding.library import ShardedLibrary
from congener.storage.data_directory import DataDirectory
from congener_service.api import depiction
from congener_service.api.build_progress import BuildProgressTracker
from congener_service.api.column_builds import ColumnBuilder
from congener_service.api.concurrency import ConcurrencyLimiter
from congener_service.jobs.queue import JobQueue
from congener_service.observability.metrics import Metrics
from congener_service.settings import Settings

_logger = logging.getLogger(__name__)

_PREFETCH_INTERVAL_SECONDS = 30  # a host may reclaim pages that are idle for two minutes


class AppState:
    """The catalog, the job queue, the concurrency limiter and the metrics."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.limits = settings.limits
        self.build_progress = BuildProgressTracker(settings.service_directory / "build-progress")
        self.catalog = settings.open_catalog(self.build_progress.report_progress)
        self.data_directory = DataDirectory(settings.data)
        self.column_builder = ColumnBuilder(
            self.catalog, self.build_progress, settings.service_directory / "column-build.lock"
        )
        self.jobs = JobQueue(settings)
        self.limiter = ConcurrencyLimiter(settings.max_waiting)
        self.metrics = Metrics()
        self.active_request_count = 0
        self._shutdown_event = threading.Event()

    @contextmanager
    def manage_lifespan(self) -> Iterator[None]:
        """Start the background threads. On exit, stop them and every subprocess."""
        for task in (
            self._maintain_libraries,
            self._keep_pages_resident,
            _warm_up_depiction_workers,
            self.jobs.run_periodic_cleanup,
        ):
            threading.Thread(target=task, daemon=True).start()
        self.column_builder.start_thread()
        try:
            yield
        finally:
            self._shutdown_event.set()
            self.build_progress.cancel_builds()
            self.jobs.close()
            self.column_builder.stop_thread()
            get_shared_pool().close()
            get_shared_pool.cache_clear()
            self.catalog.close()

    def _maintain_libraries(self) -> None:
        """Warm up every library, and then verify its index periodically."""
        self._run_task_on_libraries(lambda library: library.warm_up())
        while not self._shutdown_event.wait(self.settings.verify_interval_seconds):
            self._run_task_on_libraries(lambda library: library.repair_segments())

    def _keep_pages_resident(self) -> None:
        """Periodically read the pages of as many open libraries as fit in half of the memory."""
        while not self._shutdown_event.wait(_PREFETCH_INTERVAL_SECONDS):
            free_bytes = read_memory_limit() // 2
            for name in self.catalog.list_names():
                library = self.catalog.get_open_library(name)
                with suppress(CongenerError):  # a search reports it
                    if isinstance(library, Library):
                        free_bytes -= library.prefetch_pages(free_bytes)

    def _run_task_on_libraries(self, task: Callable[[Library | ShardedLibrary], None]) -> None:
        for name in self.catalog.list_names():
            try:
                self.build_progress.track_progress(name, task, self.catalog.open(name))
            except CancelledError:
                return
            except CongenerError as error:
                _logger.warning("the library %s cannot be searched: %s", name, error)


def _warm_up_depiction_workers() -> None:
    with suppress(CongenerError):  # the service is already shutting down
        depiction.start_depiction_workers()
