"""Waiting for a job of the service."""

import time
from contextlib import suppress

from congener.client.connection import Connection
from congener.errors import CancelledError, CongenerError, UnavailableError, create_named_error
from congener.models.jobs import Job
from congener.progress import ProgressCallback

_MIN_POLL_INTERVAL_SECONDS = 0.02
_MAX_POLL_INTERVAL_SECONDS = 1
_POLL_INTERVAL_FRACTION = 0.05  # of the elapsed time, so polling adds at most that to a job


def run_job(connection: Connection, path: str, body: object, progress: ProgressCallback) -> Job:
    """Start a job through the route `path`, and return it once it is done."""
    job = connection.request_model(Job, "POST", path, body, is_write=True)
    return wait_for_job(connection, job, progress)


def wait_for_job(connection: Connection, job: Job, progress: ProgressCallback) -> Job:
    """Return `job` once it is done, or raise its error. Ctrl-C or `progress` may cancel it."""
    path, started = get_job_path(job), time.monotonic()
    try:
        while not job.is_finished:
            progress(job.stage or job.state, job.progress or None)
            interval = (time.monotonic() - started) * _POLL_INTERVAL_FRACTION
            time.sleep(min(max(interval, _MIN_POLL_INTERVAL_SECONDS), _MAX_POLL_INTERVAL_SECONDS))
            job = _poll_job(connection, job)
    except _PollError as wrapper:
        raise wrapper.args[0] from None
    except BaseException as error:
        with suppress(CongenerError):
            job = connection.request_model(Job, "DELETE", path)
        if job.state != "cancelled" and job.kind in ("load", "copy"):
            error.add_note(f"the {job.kind} job {job.id} is not cancelled: it is {job.state}")
        raise
    if job.state == "cancelled":
        raise CancelledError(f"the {job.kind} job {job.id} was cancelled on the service")
    if job.state == "failed":
        raise create_named_error(job.error_type, job.error or "the job failed", UnavailableError)
    return job


def get_job_path(job: Job) -> str:
    """Return the path of the route for `job`."""
    return f"/v1/jobs/{job.id}"


class _PollError(Exception):
    """Carries the error of a status request, which is no reason to cancel the job."""


def _poll_job(connection: Connection, job: Job) -> Job:
    try:
        return connection.request_model(Job, "GET", get_job_path(job))
    except CongenerError as error:
        message = f"{error}. The {job.kind} job may still finish: see {get_job_path(job)}"
        raise _PollError(type(error)(message)) from None
