"""Running a test server's jobs without a subprocess, and delaying them."""

from contextlib import contextmanager
from unittest.mock import patch

from congener_service.jobs.queue import JobQueue
from congener_service.jobs.runner import JobRunner
from congener_service.settings import Settings
from tests.support.servers import wait_until


@contextmanager
def run_jobs_inline(**settings):
    """Run each job in its supervisor thread, since starting a process costs seconds."""

    def run_job(queue, directory, options):
        JobRunner(directory, queue._settings.model_copy(update=settings), options).run_job()

    with patch.object(JobQueue, "_run_job_process", run_job):
        yield


@contextmanager
def occupy_queue(data_directory, queue_name, job_count):
    """Hold `job_count` slots of a queue, as running jobs of another worker would."""
    jobs = JobQueue(Settings(data=data_directory))
    directories = [
        entry for entry in jobs.history.list_directories() if entry.queue_name == queue_name
    ]
    wait_until(lambda: not any(directory.is_locked() for directory in directories))
    reservations = [jobs.reserve_job(queue_name) for _ in range(job_count)]
    for directory, _ in reservations:
        directory.record_path.touch()
    try:
        yield
    finally:
        for directory, exit_stack in reservations:
            directory.record_path.unlink()
            exit_stack.close()
