"""Reading and writing files on the service, for the formats that need RDKit."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import length_hint
from pathlib import Path
from typing import Any

from congener.client.connection import Connection, add_url_parameters
from congener.client.splitting import BatchSplitter
from congener.formats.input_files import open_input_file
from congener.formats.records import Source
from congener.models.hits import Hit
from congener.models.parsed_files import ParsedFile
from congener.models.results import SearchResult, iterate_hits_with_query_ids

_SDF_PART_SIZE = 1_000


def parse_file(connection: Connection, path: Path, **read_options: Any) -> Source:
    """Return the records of the file at `path`. See `open_source` for the options."""
    with open_input_file(path, path.name) as file:
        content = file.read()
    route = add_url_parameters("/v1/records", {"name": path.name, **read_options})
    response = connection.send_request(connection.build_request("POST", route, content=content))
    parsed = connection.parse_model(ParsedFile, response)
    records = iter(parsed.records)
    count = len(parsed.records) or 1
    return Source(parsed.layout, records, lambda: 1 - length_hint(records) / count, parsed.notes)


def write_sdf_file(
    connection: Connection, results: Iterable[SearchResult], fields: Sequence[str]
) -> Iterator[str]:
    """Yield the chunks of an SDF file of the hits of `results`."""
    request_file = partial(_request_hit_file, connection, "sdf", fields)
    rows = iterate_hits_with_query_ids(results)
    return map(bytes.decode, BatchSplitter(_SDF_PART_SIZE).send_parts(rows, request_file))


def write_workbook(
    connection: Connection, results: Iterable[SearchResult], fields: Sequence[str]
) -> bytes:
    """Return an xlsx file of the hits. It is one request, so it may raise `LimitError`."""
    return _request_hit_file(connection, "xlsx", fields, list(iterate_hits_with_query_ids(results)))


def _request_hit_file(
    connection: Connection, format: str, fields: Sequence[str], rows: list[tuple[str, Hit]]
) -> bytes:
    body = {
        "query_ids": [query_id for query_id, _ in rows],
        "hits": [hit.to_dict() for _, hit in rows],
        "fields": fields,
    }
    return b"".join(connection.stream_bytes("POST", f"/v1/hits?format={format}", body))
