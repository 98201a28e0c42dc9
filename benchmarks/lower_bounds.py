"""Lower bounds for a top-10 search: the time of each stage, and the bytes that it reads.

python -m benchmarks.lower_bounds time LIBRARY_DIRECTORY queries.smi
NUMBA_CACHE_DIR=$(mktemp -d) python -m benchmarks.lower_bounds bytes LIBRARY_DIRECTORY queries.smi
"""

import ctypes
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import typer
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

import congener
from benchmarks.datasets import read_smiles
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import measure_seconds, time_interleaved
from congener.fingerprints import Fingerprints
from congener.inverted_index import bitmap_scan, posting_scan, rerank
from congener.models.search import SearchOptions
from congener.runtime.jit import compile_inline
from congener.search.similarity import SimilaritySearch

app = typer.Typer()

READ_KINDS = "bitmaps", "postings", "reranked rows"


@app.command("time")
def time_stages(directory: Path, query_file: Path) -> None:
    """Print the time of a top 10 and of each stage alone, and the memory bandwidth."""
    library, structures = congener.Library.open(directory, threads=1), list(read_smiles(query_file))
    library.warm_up()
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2)
    fingerprints = {
        text: Fingerprints.from_counts(
            [library.fingerprint_config.compute_fingerprint(text).counts]
        )
        for text in structures
    }
    with library.open_searcher() as searcher:
        search = SimilaritySearch(searcher, SearchOptions())
        collected = {text: search.collect_hits(fingerprints[text], 10) for text in structures}
        stages = {
            "the whole search": library.search,
            "RDKit's default parser and Morgan": lambda text: generator.GetSparseCountFingerprint(
                Chem.MolFromSmiles(text)
            ).GetLength(),
            "parsing, standardization and Morgan": lambda text: (
                library.fingerprint_config.compute_fingerprint(text).counts
            ),
            "candidates, rerank and pruned scan": lambda text: search.collect_hits(
                fingerprints[text], 10
            ),
            "ten hits from SQLite": lambda text: search.fetch_hits(
                collected[text], [lambda _: None]
            ),
        }
        print_header("top 10", "ms")
        for name, timing in time_interleaved(stages, structures).items():
            print_row(name, timing.median)
        segment = searcher.local_readers[0].transaction.snapshot.segment_readers[0].segment
        bitmaps = segment.index.tokens.bitmaps
        bandwidth = bitmaps.nbytes / min(measure_seconds(bitmaps.max) for _ in range(5))
    print(f"\nOne core reads the bitmaps sequentially at {bandwidth / 1e9:.0f} GB a second.")


@app.command("bytes")
def count_bytes(directory: Path, query_file: Path) -> None:
    """Print what a top 10 reads of the index, from kernels that are compiled with counters."""
    byte_counts: Counter[int] = Counter()

    @ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)
    def record_read(kind: int, byte_count: int) -> None:
        byte_counts[kind] += byte_count

    add_eight_bitmaps = bitmap_scan.add_eight_bitmaps
    count_posting_list, compute_overlap = posting_scan._count_posting_list, rerank._compute_overlap

    def trace_bitmaps(counters, offset, plane_count, bitmaps, starts, word):  # noqa: ANN001, ANN202
        record_read(0, 8 * 64)
        add_eight_bitmaps(counters, offset, plane_count, bitmaps, starts, word)

    def trace_postings(postings, offset, stop, step, first, end, counts):  # noqa: ANN001, ANN202
        end_offset = count_posting_list(postings, offset, stop, step, first, end, counts)
        record_read(1, abs(end_offset - offset) * postings.itemsize)
        return end_offset

    def trace_overlap(index, query, position):  # noqa: ANN001, ANN202
        record_read(2, 2 * (index.row_starts[position + 1] - index.row_starts[position]))
        return compute_overlap(index, query, position)

    bitmap_scan.add_eight_bitmaps = compile_inline(trace_bitmaps)
    posting_scan._count_posting_list = compile_inline(trace_postings)
    rerank._compute_overlap = compile_inline(trace_overlap)
    warnings.filterwarnings("ignore", "Cannot cache")
    library, sizes = congener.Library.open(directory, threads=1), []
    for text in read_smiles(query_file):
        byte_counts.clear()
        library.search(text)
        sizes.append([*(byte_counts[kind] for kind in range(len(READ_KINDS))), byte_counts.total()])
    if not np.any(sizes):
        raise SystemExit("the kernels were cached: set NUMBA_CACHE_DIR to an empty directory")
    print_header("top 10 reads", "median kB")
    for name, size in zip([*READ_KINDS, "total"], np.median(sizes, axis=0), strict=True):
        print_row(name, size / 1e3)


if __name__ == "__main__":
    app()
