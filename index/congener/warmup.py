"""Ahead-of-time compilation of every kernel, so that no search waits for numba."""

from itertools import filterfalse

import numpy as np

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.graph_properties import compile_property_queries
from congener.diversity.warmup import compile_diversity_kernels
from congener.fingerprints import Fingerprints
from congener.graph_index.decoding import decode_graphs
from congener.graph_index.index import GraphIndex, build_index_arrays
from congener.graph_index.morgan import fill_morgan_fingerprints
from congener.graph_index.properties import compute_properties
from congener.graph_index.skeleton_hash import compute_skeleton_hashes, hash_fast_path_smiles
from congener.inverted_index.ann_candidates import compute_unit_sketches
from congener.inverted_index.bitset import Bitset
from congener.inverted_index.builder import build_index
from congener.inverted_index.index import InvertedIndex
from congener.inverted_index.planner import SearchParameters
from congener.inverted_index.similarity import TANIMOTO
from congener.inverted_index.text_column import join_texts
from congener.inverted_index.top_k import BatchCollector, pop_sorted_hits
from congener.limits import DEFAULT_LIMITS
from congener.loading.worker_tasks import ParseTask, parse_structures
from congener.runtime.jit import create_readonly_views, run_if_cached
from congener.runtime.process_pool import ProcessPool
from congener.runtime.thread_pool import get_core_count, map_ordered
from congener.sketching.comparison import compare
from congener.sketching.kernels.kmers import count_canonical_kmers, merge_kmer_counts
from congener.sketching.linear_operator import sketch_operator
from congener.sketching.sketcher import sketch

_FINGERPRINTS = Fingerprints.from_counts([{1: 2}])
_POSITIONS = np.zeros(1, np.int64)


def compile_kernels() -> None:
    """Load every kernel. Compiling them all takes a minute of CPU time, on up to four cores."""
    slowest_first = (
        _run_similarity_kernels,
        _run_graph_kernels,
        _run_diversity_kernels,
        _run_sketch_kernels,
    )
    uncached_groups = list(filterfalse(run_if_cached, slowest_first))
    worker_count = min(len(uncached_groups), get_core_count())
    if worker_count > 1:  # numba compiles on one thread, so worker processes fill its cache
        with ProcessPool(worker_count, normal_priority=True) as pool:
            list(map_ordered(pool.run_task, uncached_groups, worker_count))
    for run_group in uncached_groups:
        run_group()


def _run_similarity_kernels() -> None:
    token_index, _ = build_index(_FINGERPRINTS, rows=_POSITIONS)
    index = InvertedIndex(token_index, ann_index=NotImplemented)
    collector = BatchCollector.create_empty(1, k=1)
    all_rows = Bitset.from_mask(np.ones(1, bool))
    queries = index.reconstruct_fingerprints(_POSITIONS)
    index.search(queries, SearchParameters(TANIMOTO), all_rows, collector, library_index=0)
    pop_sorted_hits(collector)
    Bitset.from_positions(_POSITIONS, 1).permute(_POSITIONS).list_positions()
    all_rows.test_positions(_POSITIONS)
    text, offsets = create_readonly_views([np.zeros(0, np.uint8), np.zeros(2, np.uint32)])
    join_texts(text, offsets, _POSITIONS)


def _run_graph_kernels() -> None:
    chunk = parse_structures(ParseTask(FingerprintConfig(), DEFAULT_LIMITS), ["CCO"])
    graphs, queries = decode_graphs(chunk.molecules), compile_property_queries()
    index = GraphIndex(build_index_arrays(graphs))
    index.search_range(index.plan_query(queries["hbd"]))
    compute_properties(graphs, queries)
    fill_morgan_fingerprints(chunk.fingerprints, graphs, radius=2)
    compute_skeleton_hashes(graphs)
    hash_fast_path_smiles("CCO")


def _run_diversity_kernels() -> None:
    compile_diversity_kernels(build_index(_FINGERPRINTS, rows=_POSITIONS)[0])


def _run_sketch_kernels() -> None:
    for use_sqrt in False, True:
        compute_unit_sketches(_FINGERPRINTS, 8, use_sqrt)
    for scale in False, True:
        sketch([{1: 2}], scale=scale)
    sketch([{1: 2}], kind="sqrt")
    compare({1: 2}, {1: 1})
    sketch([{1: 2}], feature_weights={1: 2})
    sketch_operator([{1: 2}])
    kmer_counts = count_canonical_kmers(b"AC", 1)
    merge_kmer_counts(kmer_counts, kmer_counts)
