"""The process that runs one job.

It reads the settings and the options from standard input, and stops when that pipe closes.
"""

import os
import select
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from pydantic import BaseModel

from congener.catalog import Catalog
from congener.errors import (
    CancelledError,
    CongenerError,
    LimitError,
    NotFoundError,
    get_error_type_name,
)
from congener.formats.spool import RejectSpool
from congener.models.jobs import CopyRequest, Job, LoadForm, NeighborsRequest
from congener.models.loading import LoadReport
from congener.models.records import Record
from congener.models.results import SearchResult
from congener.runtime.cancellation import CancellationToken, use_cancellation_token
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import is_library_directory
from congener_service.jobs.isolation import limit_process_memory
from congener_service.jobs.job_libraries import JobLibraries
from congener_service.jobs.output import OutputDirectory
from congener_service.jobs.requests import OPTIONS_MODELS, list_referenced_names, rename_references
from congener_service.jobs.results import ResultHeader, write_result_file
from congener_service.jobs.store import JobDirectory
from congener_service.observability.log_config import log_unexpected_error
from congener_service.settings import Settings

_WRITE_INTERVAL_SECONDS = 0.2
_POLL_INTERVAL_SECONDS = 0.2
_SHUTDOWN_TIMEOUT_SECONDS = 2


class JobRunner:
    """Runs one job, and writes its progress to the job's directory."""

    def __init__(self, directory: JobDirectory, settings: Settings, options: BaseModel) -> None:
        self._directory, self._settings, self._options = directory, settings, options
        self._job = Job.model_validate_json(directory.record_path.read_bytes())
        self._libraries = JobLibraries(settings.data, directory.path)
        self._token = CancellationToken()
        self._is_shutting_down = False
        self._last_write_time = 0.0

    def run_job(self) -> None:
        """Execute the job, and leave it in a final state."""
        with self._libraries.use_job_scope():
            try:
                self._execute_job()
                outcome = self._job.copy_as_finished("done", progress=1.0)
            except CongenerError as error:
                outcome = self._create_error_outcome(error)
            except MemoryError:
                message = f"the {self._job.kind} job needs more memory than it may use"
                outcome = self._create_error_outcome(LimitError(message))
        self._directory.result_draft_path.unlink(missing_ok=True)
        self._directory.write_job(outcome)

    def watch_for_cancellation(self) -> None:
        """Stop the job if it is cancelled, its library is dropped, or standard input closes."""
        while not select.select([sys.stdin], [], [], _POLL_INTERVAL_SECONDS)[0]:
            if self._directory.cancellation_path.exists() or self._is_dropped():
                self._token.cancel()
        self._is_shutting_down = True
        self._token.cancel()
        time.sleep(_SHUTDOWN_TIMEOUT_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)  # the group includes the job's workers

    def _execute_job(self) -> None:
        self._report_progress("starting", None)
        with self._settings.open_catalog(self._report_progress) as catalog:
            if isinstance(self._options, LoadForm):
                with self._block_rename() as name:
                    self._load_upload(catalog, name, self._options)
            elif isinstance(self._options, CopyRequest):
                with self._block_rename() as name:
                    self._copy_library(catalog, name, self._options)
            else:
                with use_cancellation_token(self._token):
                    self._analyze_across_renames(catalog)

    @contextmanager
    def _block_rename(self) -> Iterator[str]:
        """Yield the library's current name, which it keeps until the block ends."""
        with ExitStack() as stack:
            while not self._is_dropped():
                output = self._find_output()
                try:
                    stack.enter_context(output.acquire_lock())
                except FileNotFoundError:  # concurrently renamed
                    continue
                yield output.library_directory.name
                return
        raise CancelledError("the library was dropped")

    def _load_upload(self, catalog: Catalog, name: str, form: LoadForm) -> None:
        has_rejects = False

        def add_reject(record: Record, reason: str) -> None:
            nonlocal has_rejects
            has_rejects = True
            rejects.add_record(record, reason)

        form = rename_references(form, self._libraries.get_current_name)
        with (
            RejectSpool(self._directory.path) as rejects,
            TemporaryFile(dir=self._directory.path) as skips,
        ):
            try:
                self._job.report = report = catalog.load(
                    name,
                    *self._directory.list_uploaded_files(),
                    progress=self._report_progress,
                    on_reject=add_reject,
                    on_skip=lambda row: skips.writelines([row.model_dump_json().encode(), b"\n"]),
                    **form.to_load_keywords(),
                )
            finally:
                shutil.rmtree(self._directory.upload_directory, ignore_errors=True)  # frees space
                output = self._find_output()
                # The outcome must be reported even if the disk is full or the library was dropped.
                with suppress(OSError):
                    if has_rejects or is_library_directory(output.library_directory):
                        output.write_rejects(rejects)
                        output.write_skips(skips)
                        output.write_report_rows(self._job.report)
        if form.precompute:
            self._precompute_columns(catalog, name, report)

    def _precompute_columns(self, catalog: Catalog, name: str, report: LoadReport) -> None:
        """The load is committed, so a failure or a cancellation only adds a note to `report`."""
        try:
            self._report_progress("precomputing", None)
            catalog.open(name).precompute()
        except CongenerError as error:
            reason = "it was stopped" if isinstance(error, CancelledError) else error
            report.notes.append(f"precompute did not finish: {reason}")

    def _copy_library(self, catalog: Catalog, name: str, request: CopyRequest) -> None:
        library = catalog.copy(
            name,
            request.name,
            fingerprint=request.fingerprint,
            standardize=request.standardize,
            progress=self._report_progress,
        )
        with suppress(CongenerError):  # the copy exists, so the job is done
            self._store_result(ResultHeader(is_json_only=True), [library.info().model_dump()])

    def _analyze_across_renames(self, catalog: Catalog) -> None:
        """Run the analysis, and run it again if it fails after one of its libraries was renamed."""
        submitted_names = [*self._job.library.split(","), *list_referenced_names(self._options)]

        def get_current_names() -> dict[str, str]:
            return {name: self._libraries.get_current_name(name) for name in submitted_names}

        while True:
            current_names = get_current_names()
            try:
                return self._analyze_libraries(catalog, current_names)
            except CongenerError:
                if self._token.is_cancelled or get_current_names() == current_names:
                    raise

    def _analyze_libraries(self, catalog: Catalog, current_names: Mapping[str, str]) -> None:
        submitted_names = {current_names[name]: name for name in self._job.library.split(",")}
        libraries = catalog.open_libraries(",".join(submitted_names))
        options: BaseModel = rename_references(self._options, current_names.__getitem__)
        header = ResultHeader(
            submitted_names=submitted_names, field_names=libraries.get_field_names()
        )
        if not isinstance(options, NeighborsRequest):
            result = getattr(libraries, self._job.kind)(options, progress=self._report_progress)
            self._store_result(header, [result.to_dict()])
        elif options.matrix:
            self._report_progress("searching", None)
            matrix = libraries.neighbor_matrix(options.to_search_options())
            arrays = {"offsets": matrix.indptr, "columns": matrix.indices, "scores": matrix.data}
            self._store_result(
                ResultHeader(is_json_only=True),
                [{name: array.tolist() for name, array in arrays.items()}],
            )
        else:
            compound_count = sum(len(catalog.open(name)) for name in submitted_names)
            results = libraries.neighbors(options.to_search_options())
            self._store_result(header, self._serialize_with_progress(results, compound_count))

    def _serialize_with_progress(
        self, results: Iterable[SearchResult], expected_count: int
    ) -> Iterator[dict[str, Any]]:
        for count, result in enumerate(results, 1):
            self._report_progress("searching", count / max(count, expected_count))
            yield result.to_dict()

    def _store_result(self, header: ResultHeader, results: Iterable[Mapping[str, Any]]) -> None:
        draft_path = self._directory.result_draft_path
        with translate_storage_errors():
            write_result_file(draft_path, header, results, self._settings.max_result_bytes)
            self._find_output().store_result(draft_path)

    def _create_error_outcome(self, error: CongenerError) -> Job:
        if self._is_shutting_down:
            return self._job.copy_as_interrupted()
        if isinstance(error, CancelledError) and self._directory.cancellation_path.exists():
            return self._job.copy_as_finished("cancelled")
        if self._is_dropped():
            error = NotFoundError(f"the library was dropped before the {self._job.kind} job ended")
        message = str(error).encode(errors="backslashreplace").decode()
        output = self._find_output()
        # A message may quote an id or a structure, so a drop must delete it.
        if is_library_directory(output.library_directory) or output.rejects_path.exists():
            with suppress(OSError):  # the failure must be reported even if the disk is full
                output.write_error(message)
                message = "the cause was deleted, because the library was dropped"
        return self._job.copy_as_finished(
            "failed", error=message, error_type=get_error_type_name(error)
        )

    def _find_output(self) -> OutputDirectory:
        return OutputDirectory.from_job(self._settings.data, self._job)

    def _is_dropped(self) -> bool:
        # A concurrent rename can hide the directory from one search.
        return not (self._find_output().exists() or self._find_output().exists())

    def _report_progress(self, stage: str, fraction: float | None) -> None:
        job, now = self._job, time.monotonic()
        if self._token.is_cancelled or self._directory.cancellation_path.exists():
            raise CancelledError(f"the {job.kind} job was cancelled")
        if stage != job.stage or now - self._last_write_time > _WRITE_INTERVAL_SECONDS:
            # A load's progress is that of reading its upload, so later stages do not reset it.
            min_progress = job.progress if job.kind == "load" else 0
            job.state, job.stage, job.progress = "running", stage, max(min_progress, fraction or 0)
            self._directory.write_job(job)
            self._last_write_time = now


def _run_job_process() -> None:
    settings = Settings.model_validate_json(sys.stdin.buffer.readline())
    directory = JobDirectory(Path(sys.argv[1]))
    options_model = OPTIONS_MODELS[directory.read_job().kind]
    options = options_model.model_validate_json(sys.stdin.buffer.readline())
    if isinstance(options, NeighborsRequest) and options.matrix:  # it holds every pair in memory
        limit_process_memory(settings.max_result_bytes)
    runner = JobRunner(directory, settings, options)
    threading.Thread(target=runner.watch_for_cancellation, daemon=True).start()
    runner.run_job()


if __name__ == "__main__":
    sys.excepthook = lambda _type, error, _traceback: log_unexpected_error(error)
    _run_job_process()
