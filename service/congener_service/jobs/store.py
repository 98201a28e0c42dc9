"""A job's directory: the only state that the workers and the job process share."""

import shutil
from pathlib import Path
from typing import Literal

from congener.models.jobs import Job
from congener.runtime.filesystem import is_locked, write_private_text

QueueName = Literal["loads", "analyses"]


class JobDirectory:
    """The worker that received the request holds the directory's lock until the job ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.record_path = path / "job.json"
        self.upload_directory = path / "uploads"  # contains INDEX/FILE_NAME for each file
        self.result_draft_path = path / "result.draft"
        self.cancellation_path = path / "cancel"
        self._analysis_marker_path = path / "analysis"  # contains the label of the submitting key

    @property
    def queue_name(self) -> QueueName:
        """The queue in which the job has a slot."""
        return "analyses" if self._analysis_marker_path.exists() else "loads"

    def mark_as_analysis(self, key_label: str | None) -> None:
        """Put the job in the queue of analyses, on behalf of the key with `key_label`."""
        write_private_text(self._analysis_marker_path, key_label or "", durable=False)

    def is_analysis_of(self, key_label: str | None) -> bool:
        """Return whether the job is an analysis that the key with `key_label` started."""
        path = self._analysis_marker_path
        return path.exists() and path.read_text(encoding="utf-8") == (key_label or "")

    def is_locked(self) -> bool:
        """Return whether a live worker is receiving, queueing or running the job."""
        return is_locked(self.path)

    def list_uploaded_files(self) -> list[Path]:
        """Return the uploaded files, in upload order."""
        return sorted(self.upload_directory.glob("*/*"), key=lambda file: int(file.parent.name))

    def read_job(self) -> Job:
        """Return the job's stored state. An unfinished job without a lock was interrupted."""
        is_active = self.is_locked()  # checked first, since a worker writes before it unlocks
        job = Job.model_validate_json(self.record_path.read_bytes())
        return job if is_active or job.is_finished else job.copy_as_interrupted()

    def write_job(self, job: Job) -> None:
        """Store the job's state, without the listed rows, which a drop must delete."""
        is_transient = job.state == "running" and job.stage != "publishing"
        text = job.model_dump_json(exclude={"report": {"rejects", "skips"}})
        write_private_text(self.record_path, text, durable=not is_transient)

    def delete_temporary_files(self) -> None:
        """Delete the upload and a partial result, or everything if the job was never submitted."""
        is_submitted = self.record_path.exists()
        shutil.rmtree(self.upload_directory if is_submitted else self.path, ignore_errors=True)
        self.result_draft_path.unlink(missing_ok=True)
