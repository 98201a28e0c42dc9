"""A job's rejected rows, result or error, in the library's directory, so a drop deletes them."""

import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, Self, TypeVar

from pydantic import TypeAdapter

from congener.formats.spool import RejectSpool
from congener.models.jobs import Job
from congener.models.loading import LoadReport, Reject, SkippedRow
from congener.runtime.filesystem import acquire_directory_lock, write_atomically, write_private_text
from congener.storage.library_directory import (
    JOB_REJECTS,
    create_library_directory,
    is_library_directory,
)
from congener_service.jobs.store import JobDirectory

Row = TypeVar("Row")

_REJECT_LIST = TypeAdapter(list[Reject])
_SKIP_LIST = TypeAdapter(list[SkippedRow])


class OutputDirectory:
    """Created when the job is submitted and never again, so that no write can undo a drop."""

    def __init__(self, library_directory: Path, job_id: str) -> None:
        self.library_directory = library_directory
        self._path = library_directory / JOB_REJECTS / job_id
        self._report_rejects_path = self._path / "report-rejects.json"
        self._report_skips_path = self._path / "report-skips.json"
        self._error_path = self._path / "error.txt"
        self.rejects_path = self._path / "rejects.csv"
        self.skips_path = self._path / "skips.jsonl"
        self.result_path = self._path / "result.jsonl"

    @classmethod
    def from_job(cls, data_directory: Path, job: Job) -> Self:
        """Locate the directory of `job`, which a rename of its library may have moved."""
        output = cls(data_directory / job.library.partition(",")[0], job.id)
        if not output.exists():
            for path in data_directory.glob(f"*/{JOB_REJECTS}/{job.id}"):
                return cls(path.parent.parent, job.id)
        return output

    def exists(self) -> bool:
        """Return whether the directory exists, which it does not after a drop."""
        return self._path.exists()

    def acquire_lock(self) -> AbstractContextManager[None]:
        """Hold the lock that a rename waits for. Raises `FileNotFoundError` after a move."""
        return acquire_directory_lock(self._path)

    def create_directory(self, other_library_names: Sequence[str] = ()) -> None:
        """Create the directory, even if the library does not exist yet.

        Each of `other_library_names` gets a marker, by which its drop deletes the directory too.
        """
        create_library_directory(self.library_directory)
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in other_library_names:
            marker = self.library_directory.with_name(name) / JOB_REJECTS / self._marker_name
            marker.mkdir(mode=0o700, parents=True, exist_ok=True)

    def write_rejects(self, rejects: RejectSpool) -> None:
        """Store every rejected row. Raises `FileNotFoundError` after a drop."""
        with write_atomically(self.rejects_path) as temporary_path:
            rejects.write_csv(temporary_path)

    def write_skips(self, spool: IO[bytes]) -> None:
        """Store the JSON Lines of every skipped row. Raises `FileNotFoundError` after a drop."""
        spool.seek(0)
        with write_atomically(self.skips_path) as temporary_path, temporary_path.open("wb") as file:
            shutil.copyfileobj(spool, file)

    def write_report_rows(self, report: LoadReport | None) -> None:
        """Store the report's `rejects` and `skips`. Raises `FileNotFoundError` after a drop."""
        if report and report.rejects:
            write_private_text(
                self._report_rejects_path, _REJECT_LIST.dump_json(report.rejects).decode()
            )
        if report and report.skips:
            write_private_text(self._report_skips_path, _SKIP_LIST.dump_json(report.skips).decode())

    def read_report_rows(self, report: LoadReport) -> None:
        """Set `rejects` and `skips` of `report` to the stored rows. After a drop there are none."""
        report.rejects = _read_rows(self._report_rejects_path, _REJECT_LIST)
        report.skips = _read_rows(self._report_skips_path, _SKIP_LIST)

    def write_error(self, message: str) -> None:
        """Store the cause of a failure. Raises `FileNotFoundError` after a drop."""
        write_private_text(self._error_path, message)

    def read_error(self) -> str | None:
        """Return the stored cause of a failure, or None if there is none, as after a drop."""
        try:
            return self._error_path.read_text(encoding="utf-8")
        except FileNotFoundError:
            return None

    def store_result(self, draft_path: Path) -> None:
        """Move `draft_path` to `result_path`. Raises `FileNotFoundError` after a drop."""
        with write_atomically(self.result_path) as temporary_path:
            shutil.move(draft_path, temporary_path)

    def remove_if_empty(self) -> None:
        """Remove the directory, its markers and their parents, up to the first nonempty one."""
        if any(self._path.glob("*")):
            return
        markers = self.library_directory.parent.glob(f"*/{JOB_REJECTS}/{self._marker_name}")
        for path in self._path, *markers:
            with suppress(OSError):
                os.removedirs(path)

    def delete_output(self) -> None:
        """Delete the rejected rows, the result and the error."""
        for path in self._path.glob("*"):
            path.unlink(missing_ok=True)
        self.remove_if_empty()

    @property
    def _marker_name(self) -> str:
        return f"{self._path.name}.member"


def _read_rows(path: Path, adapter: TypeAdapter[list[Row]]) -> list[Row]:
    try:
        return adapter.validate_json(path.read_bytes())
    except FileNotFoundError:
        return []


def migrate_rejects(data_directory: Path, job_directory: JobDirectory) -> None:
    """Move the rejected rows that 0.2.0 stored in `job_directory`, or delete them after a drop."""
    old_csv_path = job_directory.path / "rejects.csv"
    if not old_csv_path.exists():
        return
    job, record_status = job_directory.read_job(), job_directory.record_path.stat()
    if job.state != "done" or is_library_directory(data_directory / job.library):
        output = OutputDirectory.from_job(data_directory, job)
        output.create_directory()
        output.write_report_rows(job.report)
        shutil.copyfile(old_csv_path, output.rejects_path)
    job_directory.write_job(job)
    os.utime(
        job_directory.record_path, (record_status.st_atime, record_status.st_mtime)
    )  # sets expiry
    old_csv_path.unlink(missing_ok=True)
