"""Ids for the rows of a collection that has neither ids nor a file name."""

import pickle
from collections.abc import Iterator
from hashlib import blake2b
from tempfile import SpooledTemporaryFile

from congener.models.records import Record

UNNAMED = "<input>"
"""The file name under which such a collection is read."""

_MAX_BUFFERED_BYTES = 64_000_000


def assign_content_ids(records: Iterator[Record]) -> Iterator[Record]:
    """Give each row without an id the id `input-DIGEST:ROW`, which is unique to the collection.

    The digest covers all rows, so the records from the first such row on are spooled until the end.
    """
    digest, spooled_count = blake2b(digest_size=6), 0
    with SpooledTemporaryFile(_MAX_BUFFERED_BYTES) as spool:
        for record in records:
            digest.update(
                ascii((record.id, record.structure, sorted(record.fields.items()))).encode()
            )
            if spooled_count or _has_placeholder_id(record):
                pickle.dump(record, spool)
                spooled_count += 1
            else:
                yield record
        spool.seek(0)
        prefix = f"input-{digest.hexdigest()}"
        for _ in range(spooled_count):
            record = pickle.load(spool)
            if _has_placeholder_id(record):
                record.id = f"{prefix}:{record.row}"
            yield record


def _has_placeholder_id(record: Record) -> bool:
    return record.id == f"{UNNAMED}:{record.row}"
