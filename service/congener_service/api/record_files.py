"""Conversion of a file to its records. It runs in a parser process."""

from dataclasses import replace

from congener.formats.sources import open_source
from congener.limits import Limits
from congener.models.parsed_files import ParsedFile, ParseOptions


def serialize_records(path: str, options: ParseOptions, limits: Limits) -> bytes:
    """Return the file at `path` as the JSON of a `ParsedFile`, whose records have no fields."""
    records, text_size = [], 0
    with open_source(path, limits=limits, **options.model_dump()) as source:
        for record in source.records:
            text_size += len(record.id) + len(record.structure) + len(record.error or "")
            limits.check_limit("max_request_bytes", text_size, "the size of the file's queries")
            records.append(replace(record, fields={}))
    parsed = ParsedFile(layout=source.schema, records=records, notes=source.notes)
    return parsed.model_dump_json().encode()
