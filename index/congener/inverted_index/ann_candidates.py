"""Candidate generation by approximate nearest neighbor (ANN) search over sketches, with FAISS."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Self

import faiss
import numpy as np
from numpy.typing import NDArray

from congener.fingerprints import Fingerprints
from congener.runtime.thread_pool import get_core_count
from congener.sketching.kernels.count_sketch import add_count_sketches
from congener.sketching.kernels.hashing import derive_block_keys
from congener.sketching.kernels.sqrt_sketch import add_sqrt_sketches

MIN_ANN_ROWS = 32_768  # below this, an exact scan costs no more than an ANN search

_SMALL_DIM, _LARGE_DIM = 128, 512
_LARGE_DIM_SIZE_THRESHOLD = 256  # mean tokens per row from which _LARGE_DIM is used
_BLOCK_KEYS = derive_block_keys(seed=0, num_blocks=4)
_TRAINING_ROWS_PER_LIST = 40
_ADD_BATCH_SIZE = 16_384
_IMPORTING_PROCESS_ID = os.getpid()


class AnnIndex:
    """A FAISS IVF-PQ index over L2-normalized sketches. Its ids are row positions."""

    def __init__(
        self, index: Any, use_sqrt: bool, serialized: NDArray[np.uint8] | None = None
    ) -> None:
        self._index = index
        self._use_sqrt = use_sqrt
        self._serialized = serialized  # a deserialized index points into this buffer
        self._dim: int = index.d
        self.list_count: int = index.nlist
        # With rare-token candidates, these give a recall@10 of about 0.95 (0.99 for `giant`).
        self.default_probes = 4 if self._dim == _SMALL_DIM else 24

    @classmethod
    def build(
        cls,
        get_fingerprints: Callable[[NDArray[np.int64]], Fingerprints],
        row_count: int,
        mean_size: float,
        use_sqrt: bool = False,
    ) -> Self:
        """Train and fill an index of the rows that `get_fingerprints` numbers 0 to `row_count` - 1.

        `mean_size` is the mean token count of a row, and selects the sketch dimension. `use_sqrt`
        selects square-root sketches, for Bhattacharyya, instead of CountSketches.
        """
        dim = _SMALL_DIM if mean_size < _LARGE_DIM_SIZE_THRESHOLD else _LARGE_DIM
        list_count, encoding = math.isqrt(row_count), f"PQ{dim // 2}x4fs"
        # Quantized centroids are 1/16 of the size, so choosing a list reads less memory.
        index = faiss.index_factory(
            dim, f"IVF{list_count}({encoding}),{encoding}", faiss.METRIC_INNER_PRODUCT
        )
        index.quantizer_trains_alone = 2  # run k-means on exact vectors, then quantize centroids
        index.cp.niter, index.pq.cp.niter = 6, 10
        quantizer = faiss.downcast_index(index.quantizer)
        index.pq.cp.max_points_per_centroid = 256
        quantizer.pq.cp.min_points_per_centroid = 1  # suppresses a FAISS warning on stderr
        ann_index = cls(index, use_sqrt)
        training_rows = np.linspace(
            0, row_count - 1, list_count * _TRAINING_ROWS_PER_LIST, dtype=np.int64
        )
        with _create_openmp_executor() as executor:
            executor.submit(
                index.train, ann_index._compute_sketches(get_fingerprints(training_rows))
            ).result()
            for start in range(0, row_count, _ADD_BATCH_SIZE):
                positions = np.arange(start, min(row_count, start + _ADD_BATCH_SIZE))
                executor.submit(
                    index.add, ann_index._compute_sketches(get_fingerprints(positions))
                ).result()
        return ann_index

    @classmethod
    def from_bytes(cls, serialized: NDArray[np.uint8], use_sqrt: bool = False) -> Self:
        """Deserialize the output of `to_bytes` without copying it."""
        _disable_openmp_in_thread()
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(serialized), len(serialized))
        return cls(faiss.read_index(reader), use_sqrt, serialized)

    def to_bytes(self) -> NDArray[np.uint8]:
        """Serialize the index in FAISS's format."""
        return faiss.serialize_index(self._index)  # type: ignore[no-any-return]

    def renumber_rows(self, order: NDArray[np.intp]) -> None:
        """Replace each id `order[i]` by i."""
        new_ids, inverted_lists = np.empty_like(order), self._index.invlists
        new_ids[order] = np.arange(len(order))
        for list_index in range(self.list_count):
            if list_size := inverted_lists.list_size(list_index):
                ids = faiss.rev_swig_ptr(inverted_lists.get_ids(list_index), list_size)
                ids[:] = new_ids[ids]

    def find_nearest(
        self, queries: Fingerprints, candidate_count: int, probes: int
    ) -> NDArray[np.int64]:
        """Return positions of shape (query_count, candidate_count), padded with -1.

        `probes` is the number of inverted lists to search (FAISS's `nprobe`).
        """
        sketches = self._compute_sketches(queries)  # also disables OpenMP in this thread
        positions = np.empty((len(sketches), candidate_count), np.int64)
        inner_products = np.empty(positions.shape, np.float32)
        self._index.search_c(
            len(sketches),
            faiss.swig_ptr(sketches),
            candidate_count,
            faiss.swig_ptr(inner_products),
            faiss.swig_ptr(positions),
            _get_search_parameters(min(probes, self.list_count)),
        )
        return positions

    def _compute_sketches(self, fingerprints: Fingerprints) -> NDArray[np.float32]:
        return compute_unit_sketches(fingerprints, self._dim, self._use_sqrt)


def compute_unit_sketches(
    fingerprints: Fingerprints, dim: int, use_sqrt: bool
) -> NDArray[np.float32]:
    """Return L2-normalized sketches of shape (compound_count, dim)."""
    sketches = np.zeros((fingerprints.compound_count, dim), np.float32)
    (add_sqrt_sketches if use_sqrt else add_count_sketches)(fingerprints, _BLOCK_KEYS, sketches)
    _disable_openmp_in_thread()
    faiss.fvec_renorm_L2(dim, len(sketches), faiss.swig_ptr(sketches))
    return sketches


def _disable_openmp_in_thread() -> None:
    """Run FAISS serially in the calling thread, since searches have their own threads.

    OpenMP keeps a thread team for each calling thread. In a forked child the forking thread's team
    no longer exists, and a parallel region would deadlock.
    """
    faiss.omp_set_num_threads(1)


def _create_openmp_executor() -> ThreadPoolExecutor:
    """Return one new thread for parallel FAISS calls. Its OpenMP team ends with it."""
    # After a fork, OpenBLAS's parallel buffers may be marked busy by a thread that is gone.
    thread_count = get_core_count() if os.getpid() == _IMPORTING_PROCESS_ID else 1
    return ThreadPoolExecutor(1, "faiss", faiss.omp_set_num_threads, (thread_count,))


@cache
def _get_search_parameters(probes: int) -> Any:
    return faiss.SearchParametersIVF(nprobe=probes)
