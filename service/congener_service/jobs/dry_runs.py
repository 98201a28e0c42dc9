"""The steps of an upload's dry run that parse its files, each in a subprocess."""

import tempfile
from pathlib import Path

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import CancelledError, InvalidInputError
from congener.limits import Limits
from congener.loading.preview import preview_source
from congener.loading.sources import open_load_source
from congener.models.jobs import LoadForm
from congener.models.loading import LoadOptions, LoadReport, Preview
from congener.runtime.cancellation import call_on_cancel, shield_from_cancellation
from congener.runtime.process_pool import ProcessPool, WorkerCrashedError
from congener_service.jobs.store import JobDirectory
from congener_service.settings import Settings


def preview_files(
    paths: list[Path], fingerprint_config: FingerprintConfig, options: LoadOptions, limits: Limits
) -> list[Preview]:
    """Return the layout and the first rows of each file."""
    previews = []
    for path in paths:
        with open_load_source(path, None, fingerprint_config, options, limits) as source:
            previews.append(preview_source(source, fingerprint_config, limits))
    return previews


def simulate_load(
    settings: Settings, name: str, form: LoadForm, directory: JobDirectory
) -> LoadReport:
    """Return the report of a dry run of the whole upload into the library `name`."""
    # Cancellation signals the process and does not kill it, so that it discards its staged rows.
    with (
        call_on_cancel(directory.cancellation_path.touch),
        shield_from_cancellation(),
        ProcessPool(1) as pool,
    ):
        try:
            return pool.run_task(_load_until_cancelled, settings, name, form, directory)
        except WorkerCrashedError:
            raise InvalidInputError(
                "the dry run's process crashed or ran out of memory on this upload. "
                "Split the file, or save it in another format"
            ) from None


def _load_until_cancelled(
    settings: Settings, name: str, form: LoadForm, directory: JobDirectory
) -> LoadReport:
    def check_cancellation(_stage: str, _fraction: float | None) -> None:
        # The directory's lock is released if the server stops.
        if directory.cancellation_path.exists() or not directory.is_locked():
            raise CancelledError("the dry run was cancelled")

    tempfile.tempdir = str(directory.path)  # private, and removed even if this process crashes
    with settings.open_catalog() as catalog:
        return catalog.load(
            name,
            *directory.list_uploaded_files(),
            progress=check_cancellation,
            **form.to_load_keywords(),
        )
