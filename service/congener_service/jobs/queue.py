"""Two FIFO queues of jobs: loads and copies, and analyses.

A job runs under the worker that received its request.
"""

import logging
import os
import secrets
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple

from pydantic import BaseModel

from congener.errors import create_overloaded_error
from congener.models.jobs import CopyRequest, Job, JobKind, LoadForm
from congener.runtime.filesystem import acquire_directory_lock, create_private_directory
from congener.storage.library_directory import remove_if_incomplete
from congener_service.jobs.history import JobHistory
from congener_service.jobs.job_libraries import JobLibraries
from congener_service.jobs.output import OutputDirectory
from congener_service.jobs.requests import list_referenced_names
from congener_service.jobs.store import JobDirectory, QueueName
from congener_service.settings import Settings

_logger = logging.getLogger(__name__)

_RUNNER_MODULE = "congener_service.jobs.runner"
_CAPACITY_SETTINGS = {"loads": "max_queued_jobs", "analyses": "max_queued_analyses"}
_NICENESS = 10
_POLL_INTERVAL_SECONDS = 0.05
_CANCEL_TIMEOUT_SECONDS = 5
_CLEANUP_INTERVAL_SECONDS = 3600


class JobReservation(NamedTuple):
    """A queue slot, reserved from the start of a request."""

    directory: JobDirectory
    exit_stack: ExitStack  # closing it deletes the temporary files and unlocks the directory


class JobQueue:
    """Starts and stops the jobs of a data directory. Any worker can cancel any job."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.history = JobHistory(settings)
        self._root = self.history.root
        self._shutdown_event = threading.Event()
        self._supervisor_threads: set[threading.Thread] = set()

    def reserve_job(
        self, queue_name: QueueName = "loads", key_label: str | None = None
    ) -> JobReservation:
        """Reserve a slot, or raise `OverloadedError` if the queue is full."""
        with acquire_directory_lock(create_private_directory(self._root)), ExitStack() as stack:
            setting_name = _CAPACITY_SETTINGS[queue_name]
            limit = getattr(self._settings, setting_name)
            if len(self._list_active_directories(queue_name)) >= limit:
                raise create_overloaded_error(
                    f"too many {queue_name} are active", setting_name, limit
                )
            directory = JobDirectory(create_private_directory(self._root / secrets.token_hex(12)))
            stack.enter_context(acquire_directory_lock(directory.path))
            stack.callback(directory.delete_temporary_files)
            if queue_name == "analyses":
                directory.mark_as_analysis(key_label)
            return JobReservation(directory, stack.pop_all())

    def submit_job(
        self, reservation: JobReservation, kind: JobKind, library_names: str, options: BaseModel
    ) -> Job:
        """Enqueue a validated job, which takes ownership of `reservation`."""
        directory, data_directory = reservation.directory, self._settings.data
        names = [name.strip() for name in library_names.split(",")]
        job = Job(
            id=directory.path.name,
            kind=kind,
            library=",".join(names),
            target=options.name if isinstance(options, CopyRequest) else None,
            mode=options.mode if isinstance(options, LoadForm) else None,
            files=[path.name for path in directory.list_uploaded_files()],
        )
        JobLibraries(data_directory, directory.path).record_libraries(
            [*names, *list_referenced_names(options), *filter(None, [job.target])]
        )
        with acquire_directory_lock(self._root):
            active = self._list_active_directories(directory.queue_name)
            predecessors = [other for other in active if other.record_path.exists()]
            OutputDirectory.from_job(data_directory, job).create_directory(names[1:])
            directory.write_job(job)
        owned_reservation = JobReservation(directory, reservation.exit_stack.pop_all())
        arguments = owned_reservation, options, predecessors
        thread = threading.Thread(target=self._supervise_job, args=arguments, daemon=True)
        self._supervisor_threads.add(thread)
        thread.start()
        return job

    def cancel_job(self, job_id: str) -> Job:
        """Request cancellation, and wait briefly for it. A job that is committing ends as done."""
        directory = self.history.find_directory(job_id)
        if directory.is_locked():
            directory.cancellation_path.touch()
        deadline = time.monotonic() + _CANCEL_TIMEOUT_SECONDS
        while directory.is_locked() and time.monotonic() < deadline:
            time.sleep(_POLL_INTERVAL_SECONDS)
        return self.history.get_job(job_id)

    def count_active_jobs(self) -> int:
        """Return the number of jobs that are uploading, queued or running."""
        return sum(directory.is_locked() for directory in self.history.list_directories())

    def run_periodic_cleanup(self) -> None:
        """Delete the expired jobs every hour, until `close`."""
        while not self._shutdown_event.is_set():
            with suppress(OSError):
                self.history.delete_expired_jobs()
            self._shutdown_event.wait(_CLEANUP_INTERVAL_SECONDS)

    def close(self) -> None:
        """Stop this worker's jobs, and wait for their processes to exit."""
        self._shutdown_event.set()
        for thread in list(self._supervisor_threads):
            thread.join()

    def _list_active_directories(self, queue_name: QueueName) -> list[JobDirectory]:
        return [
            directory
            for directory in self.history.list_directories()
            if directory.is_locked() and directory.queue_name == queue_name
        ]

    def _supervise_job(
        self, reservation: JobReservation, options: BaseModel, predecessors: list[JobDirectory]
    ) -> None:
        """Run the job once its queue has capacity, unless it is cancelled before."""
        directory = reservation.directory
        try:
            with reservation.exit_stack:
                if self._wait_for_predecessors(directory, predecessors):
                    self._run_job_process(directory, options)
                self._remove_unused_directories(directory.read_job())
            job = directory.read_job()
            _logger.info(
                "the %s job %s on %s has ended: %s", job.kind, job.id, job.library, job.state
            )
        except OSError as error:
            _logger.error("a job could not be run: %s", error.strerror)
        finally:
            self._supervisor_threads.discard(threading.current_thread())

    def _wait_for_predecessors(
        self, directory: JobDirectory, predecessors: list[JobDirectory]
    ) -> bool:
        """Return True when the job may start, or False after a cancellation or a shutdown."""
        is_analysis = directory.queue_name == "analyses"
        concurrency = self._settings.max_running_analyses if is_analysis else 1
        while sum(predecessor.is_locked() for predecessor in predecessors) >= concurrency:
            if directory.cancellation_path.exists():
                directory.write_job(directory.read_job().copy_as_finished("cancelled"))
                return False
            if self._shutdown_event.wait(_POLL_INTERVAL_SECONDS):
                return False
        return True

    def _run_job_process(self, directory: JobDirectory, options: BaseModel) -> None:
        """Run the job in a subprocess. Its stdin closes if this process dies, which stops it."""
        job = directory.read_job()
        directory.write_job(job.model_copy(update={"state": "running", "stage": "starting"}))
        command = [sys.executable, "-P", "-m", _RUNNER_MODULE, str(directory.path)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as process:
            assert process.stdin
            with suppress(PermissionError):  # the inherited niceness is already higher
                os.setpriority(os.PRIO_PROCESS, process.pid, _NICENESS)
            for model in self._settings, options:
                process.stdin.write(f"{model.model_dump_json()}\n".encode())
            process.stdin.flush()
            while process.poll() is None and not self._shutdown_event.wait(_POLL_INTERVAL_SECONDS):
                pass

    def _remove_unused_directories(self, job: Job) -> None:
        """Remove a library that a killed process left incomplete, and an empty output directory."""
        if job.kind == "load":
            remove_if_incomplete(self._settings.data / job.library)
        with acquire_directory_lock(self._root):  # `submit_job` creates the same parents
            OutputDirectory.from_job(self._settings.data, job).remove_if_empty()
