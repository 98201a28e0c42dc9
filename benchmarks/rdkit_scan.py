"""RDKit's bulk Tanimoto over a library's own fingerprints: the baseline for an exact search."""

from itertools import pairwise

import numpy as np
from rdkit import DataStructs

import congener
from congener.fingerprints import Counts


class RDKitScan:
    """Every fingerprint as an RDKit vector, in load order."""

    def __init__(self, library: congener.Library) -> None:
        self._vectors = []
        with library.open_searcher() as searcher:
            for segment, _ in searcher.local_readers[0].transaction.snapshot.segment_readers:
                index = segment.index
                offsets, features, counts = index.reconstruct_fingerprints(index.positions_by_row)
                for start, end in pairwise(offsets):
                    pairs = zip(
                        features[start:end].tolist(), counts[start:end].tolist(), strict=True
                    )
                    self._vectors.append(_convert_to_vector(dict(pairs)))

    def find_top_k(self, query: Counts, k: int) -> list[int]:
        """Return the indices of the `k` most similar compounds, in any order."""
        scores = DataStructs.BulkTanimotoSimilarity(_convert_to_vector(query), self._vectors)
        return np.argpartition(scores, -k)[-k:].tolist()


def _convert_to_vector(counts: Counts) -> DataStructs.ULongSparseIntVect:
    vector = DataStructs.ULongSparseIntVect(2**64 - 1)
    for feature, count in counts.items():
        vector[feature] = count
    return vector
