"""Conversion of a file to the queries of a batch. It runs in a parser process."""

from itertools import islice

from congener.chemistry.parsing import compute_stored_smiles
from congener.errors import InvalidInputError
from congener.formats.sources import open_source
from congener.limits import Limits
from congener.models.records import Record


def parse_query_file(path: str, name: str, limits: Limits) -> list[dict[str, str]]:
    """Return each row of the file at `path` as its `name` and either `smiles` or `error`."""
    with open_source(path, name=name, limits=limits) as source:
        records = list(islice(source.records, limits.max_batch_queries + 1))
    if len(records) > limits.max_batch_queries:
        raise limits.create_error("max_batch_queries", "the file has too many queries")
    queries = [_convert_to_query(record, limits) for record in records]
    # The client sends these queries back in one request.
    byte_count = sum(
        len(text.encode(errors="replace")) for query in queries for text in query.values()
    )
    limits.check_limit("max_request_bytes", byte_count, "the size of the file's queries")
    return queries


def _convert_to_query(record: Record, limits: Limits) -> dict[str, str]:
    if record.error:
        return {"name": record.id, "error": record.error}
    try:
        return {"name": record.id, "smiles": compute_stored_smiles(record.structure, limits, None)}
    except InvalidInputError as error:
        return {"name": record.id, "error": str(error)}
