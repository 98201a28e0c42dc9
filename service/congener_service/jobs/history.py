"""Reading the active and finished jobs of a data directory, and expiring them."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from congener.errors import ConflictError, NotFoundError
from congener.models.jobs import Job
from congener.runtime.filesystem import acquire_directory_lock
from congener_service.jobs.job_libraries import JobLibraries
from congener_service.jobs.output import OutputDirectory, migrate_rejects
from congener_service.jobs.results import JobResultFormat, convert_result_file
from congener_service.jobs.store import JobDirectory
from congener_service.settings import Settings

_JOB_ID_PATTERN = re.compile("[0-9a-f]{24}")


class JobHistory:
    """The jobs of all workers. One that involves a library outside the scope does not exist."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.root = settings.service_directory / "jobs"

    def get_job(self, job_id: str) -> Job:
        """Return the job's current state."""
        job = self._read_current_job(self.find_directory(job_id))
        if job.report:
            OutputDirectory.from_job(self._settings.data, job).read_report_rows(job.report)
        return job

    def list_jobs(self, library_name: str | None = None) -> list[Job]:
        """Return all jobs or those of `library_name`, newest first, without their reports' rows."""
        jobs = []
        for directory in self.list_directories():
            with suppress(FileNotFoundError, ValidationError):  # uploading, expired or corrupt
                if self._get_libraries(directory).is_visible():
                    jobs.append(self._read_current_job(directory))
        if library_name is not None:
            jobs = [job for job in jobs if library_name in (*job.library.split(","), job.target)]
        return sorted(jobs, key=lambda job: job.created, reverse=True)

    def get_rejects_path(self, job_id: str) -> Path:
        """Return the CSV file of all the rows that a finished load rejected."""
        return _require_row_file(self._find_load_output(job_id).rejects_path, "rejected")

    def get_skips_path(self, job_id: str) -> Path:
        """Return the JSON Lines file of all the rows that a finished load skipped."""
        return _require_row_file(self._find_load_output(job_id).skips_path, "skipped")

    def read_result(self, job_id: str, format: JobResultFormat) -> Iterator[str | bytes]:
        """Return the chunks of a finished job's result in `format`. A load's is its report."""
        directory = self.find_directory(job_id)
        job = self._read_finished_job(directory)
        if job.state != "done":
            cause = f"it failed: {job.error}" if job.error else "it was cancelled"
            raise ConflictError(f"this {job.kind} job has no result, because {cause}")
        if job.kind == "load":
            raise NotFoundError("a load has no result. Its job has the `report`")
        path = OutputDirectory.from_job(self._settings.data, job).result_path
        if not path.exists():
            raise NotFoundError("this job's result was deleted, because its library was dropped")
        get_current_name = self._get_libraries(directory).get_current_name
        return convert_result_file(path, job.kind, format, self._settings.limits, get_current_name)

    def find_directory(self, job_id: str) -> JobDirectory:
        """Return the directory of a submitted job, or raise `NotFoundError`."""
        directory = JobDirectory(self.root / job_id)
        is_submitted = _JOB_ID_PATTERN.fullmatch(job_id) and directory.record_path.exists()
        if not (is_submitted and self._get_libraries(directory).is_visible()):
            days = self._settings.keep_jobs_days
            raise NotFoundError(f"there is no such job. Finished jobs expire after {days:g} days")
        return directory

    def list_directories(self) -> list[JobDirectory]:
        """Return every job's directory regardless of the scope, including unfinished uploads."""
        paths = self.root.glob("*")
        return [JobDirectory(path) for path in paths if _JOB_ID_PATTERN.fullmatch(path.name)]

    def delete_expired_jobs(self) -> None:
        """Delete jobs older than `keep_jobs_days`, and the temporary files of killed workers."""
        data_directory = self._settings.data
        with acquire_directory_lock(self.root):
            inactive = [entry for entry in self.list_directories() if not entry.is_locked()]
        expiry_time = time.time() - self._settings.keep_jobs_days * 86_400
        for directory in inactive:
            directory.delete_temporary_files()
            with suppress(OSError, ValidationError), acquire_directory_lock(self.root):
                migrate_rejects(data_directory, directory)
            with suppress(FileNotFoundError), acquire_directory_lock(self.root):
                if directory.record_path.stat().st_mtime < expiry_time:
                    with suppress(ValidationError):  # a corrupt job expires too
                        job = directory.read_job()
                        OutputDirectory.from_job(data_directory, job).delete_output()
                    shutil.rmtree(directory.path, ignore_errors=True)

    def _find_load_output(self, job_id: str) -> OutputDirectory:
        job = self._read_finished_job(self.find_directory(job_id))
        if job.kind != "load":
            raise NotFoundError(f"a {job.kind} job reads no file. Request its /result")
        return OutputDirectory.from_job(self._settings.data, job)

    def _get_libraries(self, directory: JobDirectory) -> JobLibraries:
        return JobLibraries(self._settings.data, directory.path)

    def _read_current_job(self, directory: JobDirectory) -> Job:
        """Return the stored job with the names that its libraries have now."""
        job, get_current_name = (
            directory.read_job(),
            self._get_libraries(directory).get_current_name,
        )
        names = [get_current_name(name) for name in job.library.split(",")]
        # Earlier releases recorded no library ids, but their output moves with a rename.
        if (output := OutputDirectory.from_job(self._settings.data, job)).exists():
            names[0] = output.library_directory.name
            job.error = job.error and (output.read_error() or job.error)
        job.library, job.target = ",".join(names), job.target and get_current_name(job.target)
        job.cancel_requested = not job.is_finished and directory.cancellation_path.exists()
        return job

    def _read_finished_job(self, directory: JobDirectory) -> Job:
        job = self._read_current_job(directory)
        if not job.is_finished:
            raise ConflictError(f"this {job.kind} job has not finished. Retry when it has")
        return job


def _require_row_file(path: Path, adjective: str) -> Path:
    if not path.exists():
        raise NotFoundError(
            f"this load has no list of {adjective} rows: its library was dropped, "
            "or it ended before it stored one"
        )
    return path
