"""Keys that related structures share, with which a client relates the parts of a batch."""

import time
from collections.abc import Collection, Sequence
from functools import partial

from congener.chemistry.identity import CompoundIdentity
from congener.chemistry.inchi import FIRST_BLOCK_LENGTH, is_inchikey_like, parse_inchikey
from congener.errors import InvalidInputError
from congener.limits import Limits
from congener.models.identities import IdentityKind
from congener.models.lookup import LookupQuery
from congener.runtime.process_pool import get_shared_pool
from congener.runtime.thread_pool import get_core_count, map_ordered
from congener.search.lookup_tasks import map_items

_CHUNK_SIZE = 100


def compute_identity_keys(
    queries: Sequence[LookupQuery], kinds: Collection[IdentityKind], limits: Limits
) -> list[list[str]]:
    """Return the keys of each query, or none for an invalid one, using all cores."""
    limits.check_limit("max_batch_queries", len(queries), "the number of queries")
    deadline = time.monotonic() + limits.max_request_seconds
    compute_keys, pool = partial(_compute_query_keys, kinds), get_shared_pool()

    def compute_chunk(start: int) -> list[list[str] | InvalidInputError]:
        if time.monotonic() > deadline:
            cause = "the batch was stopped (send fewer queries at a time): it ran"
            raise limits.create_error("max_request_seconds", cause)
        chunk, timeout = queries[start : start + _CHUNK_SIZE], limits.max_structure_seconds
        return pool.run_task(map_items, compute_keys, limits, chunk, timeout_seconds=timeout)

    chunks = map_ordered(compute_chunk, range(0, len(queries), _CHUNK_SIZE), get_core_count())
    return [keys if isinstance(keys, list) else [] for chunk in chunks for keys in chunk]


def _compute_query_keys(
    kinds: Collection[IdentityKind], limits: Limits, query: LookupQuery
) -> list[str]:
    notation, text = query.get_kind_and_value()
    if notation == "inchikey" or (notation == "smiles" and is_inchikey_like(text)):
        return [parse_inchikey(text)[:FIRST_BLOCK_LENGTH]]
    identity, keys = CompoundIdentity(text, limits, notation), []
    if "parent" in kinds:
        keys.append(identity.parent_smiles)
    if "skeleton" in kinds:
        keys.append(str(identity.skeleton_hash))
    if "inchikey" in kinds:
        inchikeys = filter(None, (identity.inchikey, identity.parent_inchikey))
        keys += sorted({inchikey[:FIRST_BLOCK_LENGTH] for inchikey in inchikeys})
    return keys
