"""Conversion of queries, in any form that a local library accepts, to those of a request."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from congener.chemistry.notation import detect_notation
from congener.errors import InvalidInputError
from congener.formats.collection_files import convert_to_json_value, is_rdkit_molecule
from congener.limits import DEFAULT_LIMITS
from congener.models.lookup import LookupQuery
from congener.models.records import Record
from congener.models.search import Query
from congener.models.validation import validate_model

QueryBody = dict[str, Any]
"""One key, such as `smiles`, with its value. The query's name stays in the client."""


class BatchEntry(NamedTuple):
    """A query's name, and its body or the reason why it cannot be sent."""

    name: str | None
    outcome: QueryBody | InvalidInputError


def serialize_search_query(query: object) -> QueryBody:
    """Return the body of a similarity query."""
    if isinstance(query, Query):
        kind, value = query.get_kind_and_value()
        return {kind: convert_to_json_value(value) if kind == "counts" else _validate_text(value)}
    if not isinstance(query, str) and isinstance(query, Mapping):
        return {"counts": convert_to_json_value(query)}
    return _serialize_structure(query)


def serialize_lookup_query(query: object) -> QueryBody:
    """Return the body of a lookup. The service recognizes an InChIKey that is sent as `smiles`."""
    if isinstance(query, Query):
        query = query.model_dump(exclude_none=True)
    if isinstance(query, Mapping):
        query = validate_model(LookupQuery, query)
    if isinstance(query, LookupQuery):
        kind, value = query.get_kind_and_value()
        return {kind: _validate_text(value)}
    return _serialize_structure(query)


def get_query_name(query: object) -> str | None:
    """Return the name that `query` was given."""
    if isinstance(query, Record):
        return query.id
    if isinstance(query, Query | LookupQuery):
        return query.name
    name = query.get("name") if isinstance(query, Mapping) else None
    return name if isinstance(name, str) else None


def create_batch_entries(
    queries: Iterable[object], serialize: Callable[[object], QueryBody], single_method_name: str
) -> Iterator[BatchEntry]:
    """Yield an entry for each of `queries`."""
    if isinstance(queries, str | os.PathLike):
        raise InvalidInputError(
            f"a batch is a list of queries; for one query, use {single_method_name}"
        )
    for query in queries:
        outcome: QueryBody | InvalidInputError
        try:
            outcome = serialize(query)
        except InvalidInputError as error:
            outcome = error.with_traceback(None)
        yield BatchEntry(get_query_name(query), outcome)


def _serialize_structure(query: Any) -> QueryBody:
    if isinstance(query, Record):
        if query.error:
            raise InvalidInputError(query.error)
        query = query.structure
    if isinstance(query, str):
        return {detect_notation(query): _validate_text(query)}
    if not is_rdkit_molecule(query):
        raise InvalidInputError(
            "a structure must be SMILES, a molfile, an InChI or an RDKit molecule, "
            f"not {type(query).__name__}"
        )
    from congener.chemistry.parsing import compute_stored_smiles  # the caller has imported RDKit

    return {"smiles": compute_stored_smiles(query, DEFAULT_LIMITS, None)}


def _validate_text(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInputError("the query contains an unpaired Unicode surrogate") from None
    return text
