"""Runs a batch over the queries of a file, with progress."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from congener.errors import InvalidInputError, LimitError
from congener_service.cli.catalogs import AnyLibraries, get_connection
from congener_service.cli.terminal import print_message, show_progress

if TYPE_CHECKING:
    from congener.formats.records import Source
    from congener.models.records import Record

Result = TypeVar("Result")

_QUERY_PREFETCH_COUNT = 10_000  # progress through a longer file is measured in bytes


def run_query_file(
    path: Path,
    libraries: AnyLibraries,
    run_batch: Callable[[Iterable["Record"]], Iterable[Result]],
    **read_options: Any,
) -> Iterator[Result]:
    """Yield the results of `run_batch` on the file's rows. See `open_source` for the options."""
    with _open_query_file(path, libraries, read_options) as source:
        print_message(str(source.schema))
        prefetched = list(islice(source.records, _QUERY_PREFETCH_COUNT))
        if not prefetched:
            raise InvalidInputError(f"{source.schema.file} has no queries")

        def compute_fraction(completed_count: int) -> float | None:
            read_fraction = 1 if len(prefetched) < _QUERY_PREFETCH_COUNT else source.get_progress()
            return read_fraction and read_fraction * min(1, completed_count / len(prefetched))

        yield from track_progress(run_batch(chain(prefetched, source.records)), compute_fraction)
        for note in source.notes:
            print_message(note)


def _open_query_file(
    path: Path, libraries: AnyLibraries, read_options: dict[str, Any]
) -> AbstractContextManager["Source"]:
    """Column detection needs RDKit, so a service reads any file that fits in one request."""
    connection = get_connection(libraries)
    if connection and path.is_file() and path.stat().st_size <= libraries.limits.max_request_bytes:
        from congener.client.conversions import parse_file

        with suppress(LimitError):
            return nullcontext(parse_file(connection, path, **read_options))

    from congener.formats.sources import open_source

    return open_source(path, limits=libraries.limits, **read_options)


@contextmanager
def suggest_queries_option(text: str) -> Iterator[None]:
    """Mention `--queries` in the block's `InvalidInputError` if the query `text` names a file."""
    try:
        yield
    except InvalidInputError as error:
        if os.path.isfile(text):  # noqa: PTH113  Path.is_file raises on a long name
            raise InvalidInputError(f"{error}. To search with that file, use --queries") from None
        raise


def track_progress(
    results: Iterable[Result], compute_fraction: Callable[[int], float | None]
) -> Iterator[Result]:
    """Yield `results`. `compute_fraction` converts the number so far to the completed fraction."""
    for completed_count, result in enumerate(results, 1):
        show_progress(f"searched {completed_count:,}", compute_fraction(completed_count))
        yield result
