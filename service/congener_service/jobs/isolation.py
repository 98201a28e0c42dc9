"""Parsing of users' files in a subprocess, so that no file can crash or stall the server."""

import os
import re
import resource
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any, TypeVar

from congener.errors import InvalidInputError, LimitError
from congener.runtime.process_pool import ProcessPool, WorkerCrashedError, WorkerTimeoutError

if TYPE_CHECKING:
    from congener_service.settings import Settings

Result = TypeVar("Result")

# Native code reports a failed allocation only on standard error: Rust, C++, then PyO3.
_ALLOCATION_FAILURE_PATTERN = re.compile(
    rb"memory allocation of \d+ bytes failed|bad_alloc|MemoryError"
)


def run_parser(settings: "Settings", parser: Callable[..., Result], *arguments: Any) -> Result:
    """Return `parser(*arguments)`, from a new process with a timeout and a memory cap."""
    timeout, max_bytes = settings.max_parse_seconds, settings.max_parse_memory_bytes
    with (
        NamedTemporaryFile(dir=settings.create_spool_directory()) as stderr,
        ProcessPool(1, normal_priority=True) as pool,
    ):
        try:
            result: Result = pool.run_task(
                _call_with_memory_cap,
                max_bytes,
                stderr.name,
                parser,
                arguments,
                timeout_seconds=timeout,
            )
        except WorkerTimeoutError:
            raise LimitError(
                f"parsing the file exceeded the timeout max_parse_seconds = {timeout:g}"
            ) from None
        except (MemoryError, InvalidInputError) as error:
            if isinstance(error, MemoryError) or _ALLOCATION_FAILURE_PATTERN.search(stderr.read()):
                raise LimitError(
                    f"parsing the file needs more memory than max_parse_memory_bytes = "
                    f"{max_bytes:,}. Split the file, or save a workbook as CSV"
                ) from None
            if isinstance(error, WorkerCrashedError):
                raise InvalidInputError(
                    "the parser process crashed on this file. Save it again, or in another format"
                ) from None
            raise
    return result


def limit_process_memory(max_bytes: int) -> None:
    """Make this process's allocations fail once its private memory exceeds `max_bytes`."""
    if sys.platform == "linux":  # macOS does not apply RLIMIT_DATA to mapped memory
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        if soft_limit == resource.RLIM_INFINITY or soft_limit > max_bytes:
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, hard_limit))


def _call_with_memory_cap(
    max_bytes: int, stderr_path: str, parser: Callable[..., Result], arguments: tuple[Any, ...]
) -> Result:
    with Path(stderr_path).open("ab") as stderr:
        os.dup2(stderr.fileno(), sys.stderr.fileno())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would contain the user's file
    limit_process_memory(max_bytes)
    try:
        return parser(*arguments)
    except InvalidInputError as error:
        if isinstance(error.__cause__, MemoryError):  # a reader reported it as a corrupt file
            raise MemoryError from None
        raise
