"""The identity keys of structures, which relate the parts of a batch without RDKit."""

from collections.abc import Iterable, Sequence
from itertools import chain

from congener.client.connection import Connection
from congener.client.queries import QueryBody
from congener.client.splitting import BatchSplitter
from congener.models.identities import IdentityKind

_PART_SIZE = 2_000


def fetch_identity_keys(
    connection: Connection, queries: Iterable[QueryBody], kinds: Sequence[IdentityKind]
) -> list[list[str]]:
    """Return the keys of `kinds` for each query. An invalid query has none."""

    def request_keys(part: list[QueryBody]) -> list[list[str]]:
        body = {"queries": part, "kinds": kinds}
        return connection.request_json("POST", "/v1/identities", body)["keys"]  # type: ignore[no-any-return]

    return list(chain.from_iterable(BatchSplitter(_PART_SIZE).send_parts(queries, request_keys)))
