"""Opening a load's inputs, and the errors and sizes that all kinds of load share."""

import os
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import InvalidInputError
from congener.formats.collection_files import restore_collection
from congener.formats.records import Loadable, Source
from congener.limits import Limits
from congener.loading.generated_ids import UNNAMED, assign_content_ids
from congener.models.export_settings import describe_settings, parse_export_name
from congener.models.loading import LoadOptions
from congener.models.records import DetectedSchema, Record
from congener.progress import ProgressCallback

SourceOpener = Callable[[], AbstractContextManager[Source]]

_FIELD_OVERHEAD_BYTES = 100  # what Python allocates for a field in addition to its text


@contextmanager
def open_load_source(
    source: Loadable,
    name: str | None,
    fingerprint_config: FingerprintConfig,
    options: LoadOptions,
    limits: Limits,
) -> Iterator[Source]:
    """Open `source` for a library of `fingerprint_config`. `name` overrides its file name."""
    from congener.formats.sources import open_source  # a search does not pay for the readers

    source, name = restore_collection(source, name, limits)
    is_unnamed = not name and not isinstance(source, str | os.PathLike)
    is_update = options.mode == "update"
    with open_source(
        source,
        name=UNNAMED if is_unnamed else name,
        structure_column=options.structure_column,
        id_column=options.id_column,
        profiles=not (fingerprint_config.has_structures or is_update),
        is_update=is_update,
        limits=limits,
    ) as opened:
        if is_unnamed:
            schema = replace(opened.schema, file="input")
            opened = replace(opened, schema=schema, records=assign_content_ids(opened.records))
        if is_update and (column := opened.schema.structure_column):
            opened.notes.append(f"the structures in {column} are ignored: an update changes fields")
            opened = replace(opened, schema=replace(opened.schema, structure_column=None))
        if not is_update and (settings := parse_export_name(name or _get_file_name(source))):
            opened.notes.append(_describe_export_settings(settings, fingerprint_config))
        yield opened


def find_export_settings(sources: Iterable[Loadable]) -> dict[str, str]:
    """Return the library settings in the file names of `sources`. The first name has priority."""
    return dict(ChainMap(*(parse_export_name(_get_file_name(source)) for source in sources)))


def create_progress_reporter(
    progress: ProgressCallback, source: Source, source_index: int, source_count: int
) -> Callable[[], None]:
    """Return a function that passes to `progress` the fraction of all sources that was read."""

    def report_progress() -> None:
        fraction = source.get_progress()
        progress("reading", None if fraction is None else (source_index + fraction) / source_count)

    return report_progress


def estimate_record_bytes(record: Record) -> int:
    """Return the approximate memory size of `record`."""
    size, fields = len(record.id) + len(record.structure), record.fields
    if not fields:
        return size
    return size + _FIELD_OVERHEAD_BYTES * len(fields) + sum(map(len, fields.values()))


def list_structures(records: Iterable[Record]) -> list[str]:
    """Return the structure of each record, or "" if the reader rejected the record."""
    return ["" if record.error else record.structure for record in records]


def create_unreadable_source_error(
    schema: DetectedSchema, first_error: str | None
) -> InvalidInputError:
    """Return the error for a source that has no rows, or only rejected rows."""
    return InvalidInputError(
        f"{schema.file} has no readable structure: {first_error or 'it has no rows'}"
    )


def _get_file_name(source: Loadable) -> str:
    return Path(source).name if isinstance(source, str | os.PathLike) else ""


def _describe_export_settings(settings: dict[str, str], config: FingerprintConfig) -> str:
    origin = f"the file was exported from a library with {describe_settings(settings)}"
    actual_settings = {name: getattr(config, name) for name in settings}
    if actual_settings == settings:
        return f"{origin}, which this library has too"
    return f"{origin}, but this library has {describe_settings(actual_settings)}"
