"""A streaming parser that writes a multipart upload directly to its job's directory."""

import re
from pathlib import Path
from typing import IO, Self

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from congener.errors import InvalidInputError
from congener.models.jobs import LoadForm
from congener.models.validation import validate_model
from congener_service.api.errors import HttpError

_MAX_PARTS = 1_000
_MAX_TEXT_BYTES = 65_536  # of one part's headers, or of one option
_MAX_NAME_BYTES = 200
_USAGE_HINT = (
    "send multipart/form-data with the file in the field 'file', as curl -F file=@NAME does"
)


class MultipartUpload:
    """Consumes a request body in chunks. Each file keeps its name, which generated ids use."""

    def __init__(self, content_type: str, directory: Path) -> None:
        media_type, parameters = parse_options_header(content_type)
        if media_type != b"multipart/form-data" or not parameters.get(b"boundary"):
            raise HttpError(415, _USAGE_HINT)
        self._boundary = parameters[b"boundary"]
        self._directory = directory
        self._parser: MultipartParser | None = None
        self._fields: dict[str, str] = {}
        self._known_names: list[str] = []
        self._part_count = self._file_count = 0
        self._is_complete = False
        self._buffer = bytearray()  # the current part's headers, and then its field value
        self._field_name = ""
        self._file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def write_chunk(self, chunk: bytes) -> None:
        """Parse the next chunk of the body."""
        try:
            self._parser = self._parser or self._create_parser()
            self._parser.write(chunk)
        except FormParserError:
            raise HttpError(400, f"the upload is malformed: {_USAGE_HINT}") from None

    def finish_upload(self) -> LoadForm:
        """Return the validated form fields. Raise an error if the body is incomplete."""
        if not self._is_complete:
            raise HttpError(400, "the upload is truncated. Send it again")
        if not self._file_count:
            raise InvalidInputError(f"the upload has no file: {_USAGE_HINT}")
        lists = {"skip_known": self._known_names} if self._known_names else {}
        return validate_model(LoadForm, {**self._fields, **lists})

    def _create_parser(self) -> MultipartParser:
        return MultipartParser(
            self._boundary,
            {
                "on_header_field": self._append_data,
                "on_header_value": self._append_data,
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_content,
                "on_part_data": self._append_data,
                "on_part_end": self._end_part,
                "on_end": self._end_body,
            },
        )

    def _append_data(self, data: bytes, start: int, end: int) -> None:
        if self._file:
            self._file.write(memoryview(data)[start:end])
            return
        self._buffer += data[start:end]
        if len(self._buffer) > _MAX_TEXT_BYTES:
            raise InvalidInputError(
                f"a form field is too long (over {_MAX_TEXT_BYTES:,} bytes): {_USAGE_HINT}"
            )

    def _end_header(self) -> None:
        self._buffer += b"\n"

    def _begin_content(self) -> None:
        self._part_count += 1
        if self._part_count > _MAX_PARTS:
            raise InvalidInputError(f"an upload has at most {_MAX_PARTS:,} parts: send a zip")
        header = re.search(rb"(?im)^content-disposition(.*)", self._buffer)
        _, parameters = parse_options_header(bytes(header[1]) if header else b"")
        self._buffer = bytearray()
        self._field_name = parameters.get(b"name", b"").decode(errors="replace").replace("-", "_")
        if self._field_name == "file":
            directory = self._directory / str(self._file_count)
            directory.mkdir(parents=True)
            self._file = (directory / _sanitize_file_name(parameters.get(b"filename", b""))).open(
                "xb"
            )
            self._file_count += 1

    def _end_part(self) -> None:
        if self._file:
            self._file.close()
        elif self._buffer and self._field_name == "skip_known":
            self._known_names += self._buffer.decode(errors="replace").split(",")
        elif self._buffer:  # an empty field leaves its option unset
            if self._field_name in self._fields:
                raise InvalidInputError(
                    f"repeated form field {self._field_name[:100]!r}: send one value"
                )
            self._fields[self._field_name] = self._buffer.decode(errors="replace")
        self._file, self._buffer = None, bytearray()

    def _end_body(self) -> None:
        self._is_complete = True


def _sanitize_file_name(raw_name: bytes) -> str:
    name = re.split(rb"[/\\]", raw_name)[-1][-_MAX_NAME_BYTES:].decode(errors="ignore")
    name = "".join(filter(str.isprintable, name))
    return name if name.strip(".") else "upload"
