"""The load option `skip_known`: omitting the records that other libraries already hold."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from congener.loading.sources import estimate_record_bytes
from congener.models.loading import LoadReport, SkippedRow
from congener.models.lookup import LookupResult
from congener.models.records import Record
from congener.runtime.process_pool import ProcessPool
from congener.runtime.thread_pool import CHUNK_ROWS, split_into_chunks

SkipCallback = Callable[[SkippedRow], None]

KnownLookup = Callable[[Sequence[str], ProcessPool, Callable[[], None]], list[LookupResult]]
"""Takes structures, a pool and a heartbeat, and returns each structure's closest known compound."""


class KnownCompounds(NamedTuple):
    """The libraries of `skip_known`, and the callback for each skipped row."""

    lookup: KnownLookup
    on_skip: SkipCallback | None

    def select_new_records(
        self,
        records: Iterator[Record],
        file: str,
        report: LoadReport,
        pool: ProcessPool,
        heartbeat: Callable[[], None],
    ) -> Iterator[Record]:
        """Yield the records that are not known, and count the others in `report`.

        A record that cannot be compared gets an `error`, so that it is rejected and not added.
        """
        block_size = 2 * CHUNK_ROWS * pool.worker_count
        for block in split_into_chunks(records, estimate_record_bytes, block_size):
            structures = [record.structure for record in block if not record.error]
            results = iter(self.lookup(structures, pool, heartbeat))
            for record in block:
                result = None if record.error else next(results)
                if result and result.hits:
                    report.rows += 1
                    skipped_row = report.add_skip(file, record, result.hits[0])
                    if self.on_skip:
                        self.on_skip(skipped_row)
                    continue
                if result and result.error:
                    record.error = str(result.error)
                yield record
