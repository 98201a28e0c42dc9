"""The hits of one query as arrays, whose stored rows are read only if the caller needs them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from congener.models.hits import Hit
from congener.search.hit_classifier import HitClassifier
from congener.search.hit_fetcher import create_hits
from congener.search.searcher import Searcher
from congener.storage.deferred_reads import DeferredRead
from congener.storage.id_column import read_ids


class _HitReader(NamedTuple):
    searcher: Searcher
    keys: NDArray[np.void]
    classifier: HitClassifier | None

    def read_value(self) -> list[Hit]:
        stored = self.searcher.read_stored_fields(self.keys)
        return create_hits(self.searcher, self.keys, stored, self.classifier)

    def read_ids(self) -> list[str]:
        segments, rows = self.searcher.list_segments(), self.keys["row"]
        if len(segments) == 1:
            return read_ids(segments[0].reader.transaction.connection, segments[0].segment, rows)
        ids = np.empty(len(rows), object)
        for library_index, reader, segment, _ in segments:
            is_in_segment = self.keys["library_index"] == library_index
            is_in_segment &= (segment.metadata.first_row <= rows) & (
                rows <= segment.metadata.last_row
            )
            if len(indices := is_in_segment.nonzero()[0]):
                ids[indices] = read_ids(reader.transaction.connection, segment, rows[indices])
        return ids.tolist()


class DeferredHits:
    """The `HitSource` of local `keys`, which are of `HIT_DTYPE` and in result order."""

    __slots__ = ("_keys", "_read")

    def __init__(
        self, searcher: Searcher, keys: NDArray[np.void], classifier: HitClassifier | None
    ) -> None:
        self._keys = keys
        self._read = DeferredRead(searcher.get_read_group(), _HitReader(searcher, keys, classifier))

    def __len__(self) -> int:
        return len(self._keys)

    def get_hits(self) -> list[Hit]:
        """Return the hits, as they were stored when the search ran."""
        return self._read.get_value()

    def get_scores(self) -> NDArray[np.float64]:
        """Return the scores."""
        return self._keys["score"].copy()

    def get_ids(self) -> list[str]:
        """Return the ids, from the id columns unless the hits are read already."""
        return self._read.run_if_pending(_HitReader.read_ids) or [hit.id for hit in self.get_hits()]
