"""Loads into a remote library: the upload, its job and the caller's callbacks."""

import csv
import io
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Self

import httpx

from congener.client.connection import Connection
from congener.client.group import get_library_path, get_reference_names
from congener.client.jobs import get_job_path, wait_for_job
from congener.errors import ConflictError, InvalidInputError, get_overwrite_warning
from congener.formats.collection_files import (
    COLLECTION_FILE_NAME,
    normalize_collection,
    write_collection_file,
)
from congener.formats.escaping import REJECT_COLUMNS, unescape_formula
from congener.formats.input_files import open_input_file
from congener.formats.missing_ids import parse_id
from congener.limits import DEFAULT_LIMITS
from congener.models.jobs import Job, LoadForm
from congener.models.loading import LoadReport, SkippedRow
from congener.models.records import Record
from congener.models.results import unescape_field_name
from congener.models.validation import validate_model
from congener.progress import ProgressCallback, ignore_progress


@dataclass(frozen=True)
class LoadCallbacks:
    """The callbacks of `Library.load`. `on_reject` and `on_skip` are called after the load."""

    progress: ProgressCallback = ignore_progress
    on_reject: Callable[[Record, str], None] | None = None
    on_skip: Callable[[SkippedRow], None] | None = None
    confirm: Callable[[str], bool] | None = None


class Upload:
    """The sources of a load as seekable files, for use in a `with` block."""

    def __init__(
        self, connection: Connection, path: str, form: LoadForm, callbacks: LoadCallbacks
    ) -> None:
        self._connection, self._path = connection, path
        self._form, self._callbacks = form, callbacks
        self._files: list[tuple[str, IO[bytes]]] = []
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def add_sources(
        self, sources: Sequence[Any], name: str | None, fingerprint: str | None
    ) -> None:
        """Add paths and collections for a library of `fingerprint`. `name` overrides file names."""
        if not sources:
            raise InvalidInputError("name something to load")
        is_update = self._form.mode == "update"
        for source in sources:
            if isinstance(source, str | os.PathLike):
                file_name = (name or Path(source).name).encode(errors="replace").decode()
                self._files.append((file_name, self._open_seekable(Path(source), file_name)))
                continue
            profiles = fingerprint == "counts" and not is_update
            collection = normalize_collection(source, profiles=profiles, is_update=is_update)
            file = self._create_temporary_file()
            write_collection_file(file, collection, name)
            file.flush()
            self._files.append((COLLECTION_FILE_NAME, file))

    def execute_load(self) -> LoadReport:
        """Upload the files, and return the report once the job is done."""
        if self._form.dry_run:
            response = self.send_files(mode=self._form.mode)  # a named mode requests the report
            job, report = None, self._connection.parse_model(LoadReport, response["report"])
        else:
            job = self._run_with_confirmation()
            report = self._connection.parse_model(LoadReport, job.report)
        if self._callbacks.on_reject and report.rejected:
            for record, reason in self._iterate_rejects(job, report):
                self._callbacks.on_reject(record, reason)
        if self._callbacks.on_skip:
            for skipped_row in self._iterate_skips(job, report):
                self._callbacks.on_skip(skipped_row)
        return report

    def send_files(self, **overrides: object) -> Any:
        """Send the files with the form and its `overrides`, and return the parsed response."""
        form = self._form.model_dump(exclude_unset=True, exclude_none=True) | overrides
        files = [("file", file) for file in self._files]
        request = self._connection.build_request("POST", self._path, data=form, files=files)
        request.stream = _ProgressStream(request, self._callbacks.progress)
        return self._connection.send_request(request, is_write=not self._form.dry_run)

    def _run_with_confirmation(self) -> Job:
        try:
            return self._run_job()
        except ConflictError as error:
            warning, confirm = get_overwrite_warning(error), self._callbacks.confirm
            if not (warning and confirm and confirm(warning)):
                raise
        return self._run_job(force=True)

    def _run_job(self, **overrides: object) -> Job:
        job = self._connection.parse_model(Job, self.send_files(**overrides))
        return wait_for_job(self._connection, job, self._callbacks.progress)

    def _iterate_rejects(self, job: Job | None, report: LoadReport) -> Iterator[tuple[Record, str]]:
        if job is None:
            for reject in report.rejects:
                yield Record(reject.row, reject.id, reject.text, {}), reject.reason
            return
        file = self._create_temporary_file()
        file.writelines(self._connection.stream_bytes("GET", f"{get_job_path(job)}/rejects"))
        file.seek(0)
        csv.field_size_limit(max(csv.field_size_limit(), DEFAULT_LIMITS.max_record_bytes))
        rows = csv.reader(io.TextIOWrapper(file, "utf-8", newline=""))
        header = list(map(unescape_formula, next(rows)))
        for row in rows:
            yield _parse_reject(dict(zip(header, map(unescape_formula, row), strict=True)))

    def _iterate_skips(self, job: Job | None, report: LoadReport) -> Iterator[SkippedRow]:
        if job is None or report.skipped == len(report.skips):
            return iter(report.skips)
        rows = self._connection.stream_json_lines(f"{get_job_path(job)}/skips")
        return map(SkippedRow.model_validate, rows)

    def _open_seekable(self, path: Path, file_name: str) -> IO[bytes]:
        """A pipe is copied, because a request states its length, and may be sent again."""
        file = self._exit_stack.enter_context(open_input_file(path, file_name))
        if file.seekable():
            return file
        copy = self._create_temporary_file()
        shutil.copyfileobj(file, copy)
        copy.flush()
        return copy

    def _create_temporary_file(self) -> IO[bytes]:
        return self._exit_stack.enter_context(TemporaryFile())


class _ProgressStream(httpx.SyncByteStream):
    """The body of a request, which reports the fraction that has been sent."""

    def __init__(self, request: httpx.Request, progress: ProgressCallback) -> None:
        assert isinstance(request.stream, httpx.SyncByteStream)
        self._stream, self._progress = request.stream, progress
        self._size = int(request.headers["content-length"])

    def __iter__(self) -> Iterator[bytes]:
        sent_size = 0
        for chunk in self._stream:
            # Before the chunk, so that the request is incomplete if the callback raises.
            self._progress("uploading", sent_size / self._size)
            sent_size += len(chunk)
            yield chunk


def open_upload(connection: Connection, library_name: str, keywords: Mapping[str, Any]) -> Upload:
    """Return an empty upload. `keywords` are the fields of `LoadForm` and of `LoadCallbacks`."""
    options = {name: value for name, value in keywords.items() if value is not None}
    callback_names = options.keys() & {field.name for field in fields(LoadCallbacks)}
    callbacks = LoadCallbacks(**{name: options.pop(name) for name in callback_names})
    if known := options.pop("skip_known", None):
        references = known if isinstance(known, list | tuple) else [known]
        options["skip_known"] = get_reference_names(connection, references)
    form = validate_model(LoadForm, options)
    return Upload(connection, f"{get_library_path(library_name)}/loads", form, callbacks)


def _parse_reject(cells: Mapping[str, str]) -> tuple[Record, str]:
    values = {
        unescape_field_name(name): value
        for name, value in cells.items()
        if value and name not in REJECT_COLUMNS
    }
    record = Record(int(cells["row"]), parse_id(cells["id"]), cells["structure"], values)
    return record, cells["reason"]
