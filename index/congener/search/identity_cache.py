"""What `not_in` and `unique` have computed about a segment's rows, kept while it is open."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from congener.storage.column_cache import ComputedValueCache
from congener.storage.segments import Segment


class IdentityCache:
    """The caches of one segment. Threads may race to fill them, but write equal values."""

    def __init__(self) -> None:
        self.token = object()  # identifies the segment in a key, without keeping its file mapped
        self.sorted_hashes: NDArray[np.uint32] | None = None
        self.parent_keys: NDArray[np.uint64] | None = None  # by position; 0 until computed
        self.has_parent_column = False  # whether `parent_keys` includes the cached column
        self.novelty_columns = ComputedValueCache(max_size=4)  # by the state of the other libraries


_caches: WeakKeyDictionary[Segment, IdentityCache] = WeakKeyDictionary()


def get_identity_cache(segment: Segment) -> IdentityCache:
    """Return the cache of `segment`."""
    return _caches.get(segment) or _caches.setdefault(segment, IdentityCache())


def get_sorted_hashes(segment: Segment) -> NDArray[np.uint32]:
    """Return the skeleton hashes of all rows of `segment`, deleted or not, in ascending order."""
    cache = get_identity_cache(segment)
    if cache.sorted_hashes is None:
        cache.sorted_hashes = np.sort(segment.skeleton_hashes)
    return cache.sorted_hashes
