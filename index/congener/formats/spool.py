"""Temporary on-disk buffers of records: rows in transit to a shard, and rejected rows."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

from congener.models.records import Record

_get_values = attrgetter(*(field.name for field in fields(Record)))


def append_to_spool(path: Path, records: Iterable[Record]) -> None:
    """Append `records` to the spool at `path`."""
    with path.open("a", encoding="ascii") as file:
        file.write(json.dumps(list(map(_get_values, records))) + "\n")


def read_spool(path: Path) -> Iterator[Record]:
    """Yield the records of the spool at `path`."""
    with path.open(encoding="ascii") as lines:
        for line in lines:
            yield from (Record(*values) for values in json.loads(line))


class RejectSpool:
    """Buffers rejected rows on disk, since the CSV header must list the fields of all rows."""

    def __init__(self, directory: Path | None = None) -> None:
        self._spool = TemporaryFile("w+", dir=directory)  # noqa: SIM115  closed on exit
        self._fields: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add_record(self, record: Record, reason: str) -> None:
        """Append one rejected row. Usable as the `on_reject` callback of a load."""
        self._fields.update(record.fields)
        self._spool.write(f"{json.dumps([_get_values(record), reason])}\n")

    def write_csv(self, path: Path) -> None:
        """Write the rows to `path` as a CSV that can be corrected and loaded again."""
        from congener.formats.writers import write_rejects  # a search does not need the writers

        self._spool.seek(0)
        rows = ((Record(*record), reason) for record, reason in map(json.loads, self._spool))
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.writelines(write_rejects(rows, list(self._fields)))
