"""Compare searches with full scans that share no code with the pruned scan.

python -m benchmarks.exactness rdkit library.smi.gz queries.smi
python -m benchmarks.exactness scan LIBRARY_DIRECTORY queries.smi
"""

import tempfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import typer
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator
from scipy.sparse import csr_array

import congener
from benchmarks.datasets import get_scored_ids, read_smiles
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import time_interleaved
from congener.fingerprints import Counts
from congener.storage.compounds import read_rows
from congener.storage.snapshot import SegmentReader

app = typer.Typer()

OPTIONS = [{"k": 1}, {"k": 10}, {"k": 1000}, {"threshold": 0.4}, {"threshold": 0.7}]


@app.command("rdkit")
def compare_with_rdkit(
    library_file: Path, query_file: Path, compound_count: int = 100_000, query_count: int = 200
) -> None:
    """Compare ids, order and scores with BulkTanimotoSimilarity, on a library of two loads."""
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2)

    def compute_fingerprint(smiles: str) -> DataStructs.ULongSparseIntVect:
        return generator.GetSparseCountFingerprint(Chem.MolFromSmiles(smiles))

    rows = [
        (f"C{index}", smiles)
        for index, smiles in enumerate(islice(read_smiles(library_file), compound_count))
    ]
    fingerprints = [compute_fingerprint(smiles) for _, smiles in rows]
    texts = list(islice(read_smiles(query_file), query_count))
    [scan] = time_interleaved(
        {
            "rdkit": lambda text: np.array(
                DataStructs.BulkTanimotoSimilarity(compute_fingerprint(text), fingerprints)
            )
        },
        texts,
    ).values()
    print_header(f"{len(rows):,} compounds; RDKit takes {scan.median:.0f} ms", "identical results")
    with (
        tempfile.TemporaryDirectory() as directory,
        congener.Library.create(Path(directory, "two"), standardize="none") as library,
    ):
        split_index = len(rows) * 11 // 12  # unequal, so that the two segments stay unmerged
        library.load(rows[:split_index])
        library.load(rows[split_index:])
        for options in OPTIONS:
            equal_count = 0
            for text, scores in zip(texts, scan.results, strict=True):
                ranked = np.argsort(-scores, kind="stable")[: options.get("k", 10_000)]
                min_score = options.get("threshold", 1e-300)
                expected = [
                    (rows[index][0], scores[index])
                    for index in ranked
                    if scores[index] >= min_score
                ]
                equal_count += expected == [
                    (hit.id, hit.score) for hit in library.search(text, **options).hits
                ]
            print_row(options, f"{equal_count} of {len(texts)}")


def scan_segment(
    reader: SegmentReader, query_fingerprints: list[Counts]
) -> Iterator[list[list[tuple[float, int]]]]:
    """Yield, for each chunk of the segment, each query's ten best (negated score, row) pairs."""
    index = reader.segment.index
    features = np.array(
        sorted({feature for query in query_fingerprints for feature in query}), np.uint64
    )
    for positions in np.array_split(reader.live_rows.list_positions(), 10):
        offsets, row_features, counts = index.reconstruct_fingerprints(positions)
        columns = np.searchsorted(features, row_features) % len(features)
        relevant_counts = counts * (features[columns] == row_features)
        table = csr_array((relevant_counts, columns, offsets), (len(positions), len(features)))
        table.eliminate_zeros()
        table, rows, top_pairs = table.tocsc(), index.tokens.rows[positions], []
        for query in query_fingerprints:
            subtable = table[:, np.searchsorted(features, np.array(list(query), np.uint64))]
            minima = np.minimum(
                subtable.data, np.repeat(list(query.values()), np.diff(subtable.indptr))
            )
            overlaps = np.bincount(subtable.indices, minima, len(rows))
            scores = overlaps / (sum(query.values()) + index.tokens.sizes[positions] - overlaps)
            top = np.lexsort((rows, -scores))[:10]
            top_pairs.append(list(zip((-scores[top]).tolist(), rows[top].tolist(), strict=True)))
        yield top_pairs


@app.command("scan")
def compare_with_numpy_scan(directory: Path, query_file: Path, query_count: int = 50) -> None:
    """Compare the top 10 with a NumPy scan of every stored fingerprint, at any size."""
    library = congener.Library.open(directory)
    texts = list(islice(read_smiles(query_file), query_count))
    query_fingerprints = [
        library.fingerprint_config.compute_fingerprint(text).counts for text in texts
    ]
    equal_count = 0
    with library.open_searcher() as searcher:
        transaction = searcher.local_readers[0].transaction
        readers = transaction.snapshot.segment_readers
        chunks = [chunk for reader in readers for chunk in scan_segment(reader, query_fingerprints)]
        for text, *top_pairs in zip(texts, *chunks, strict=True):
            top = sorted(chain(*top_pairs))[:10]
            ids = read_rows(transaction.connection, [row for _, row in top]).ids
            expected = [(id, -score) for id, (score, _) in zip(ids, top, strict=True) if score]
            equal_count += expected == get_scored_ids(library.search(text))
    print(f"{equal_count} of {len(texts)} results match a full scan of {len(library):,} compounds")


if __name__ == "__main__":
    app()
