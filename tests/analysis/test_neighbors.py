import random

import numpy as np
import pytest

from congener.analysis import neighbors
from congener.errors import LimitError
from congener.storage import segments
from tests.support.full_scan import generate_random_counts, run_full_scan


@pytest.mark.parametrize("options", [{"k": 1}, {"k": 4, "threshold": 0.3}, {"threshold": 0.2}])
def test_neighbors_and_matrix_match_full_scan(make_library, options, monkeypatch):
    monkeypatch.setattr(segments, "MAX_SEGMENT_ROWS", 130)
    monkeypatch.setattr(neighbors, "_INITIAL_FETCH_COUNT", 8)
    rows = [
        (f"P{index}", counts)
        for index, counts in enumerate(generate_random_counts(random.Random(0), 200))
    ]
    library = make_library(
        [{"id": id, "counts": counts} for id, counts in rows], fingerprint="counts"
    )
    library.delete(rows.pop(17)[0])
    index_by_id = {id: index for index, (id, _) in enumerate(rows)}
    matrix = np.zeros((len(rows), len(rows)))
    for (id, counts), result in zip(rows, library.neighbors(**options), strict=True):
        expected = run_full_scan(counts, [row for row in rows if row[0] != id], **options)
        assert (result.name, [(hit.id, hit.score) for hit in result.hits]) == (id, expected)
        for neighbor_id, score in expected:
            matrix[index_by_id[id], index_by_id[neighbor_id]] = score
    assert (library.neighbor_matrix(**options).toarray() == matrix).all()


def test_neighbors_report_match_classification(make_library):
    first, *_ = make_library([("acid", "CC(=O)O"), ("salt", "CC(=O)[O-].[Na+]")]).neighbors()
    assert (first.query.smiles, first.hits[0].match) == ("CC(=O)O", "same parent")


def test_matrix_that_exceeds_memory_is_refused(make_library, monkeypatch):
    rows = [{"id": str(index), "counts": {"shared": 1, index // 2: 9}} for index in range(200)]
    library = make_library(rows, fingerprint="counts")
    monkeypatch.setattr(neighbors, "read_memory_limit", lambda: 100_000)
    assert library.neighbor_matrix(threshold=0.5).nnz == 200
    with pytest.raises(LimitError, match="over 3,125 pairs"):
        library.neighbor_matrix(threshold=0.01)


def test_empty_library_has_no_neighbors(make_library):
    library = make_library([])
    assert (list(library.neighbors()), library.neighbor_matrix().shape) == ([], (0, 0))


@pytest.mark.parametrize("options", [{"k": 2}, {"threshold": 0.6}])
def test_shards_and_groups_match_full_scan(compounds, library, options, monkeypatch):
    monkeypatch.setattr(neighbors, "_INITIAL_FETCH_COUNT", 6)
    monkeypatch.setattr(neighbors, "_MAX_BATCH_SIZE", 90)
    scores = compounds.scores * (1 - np.eye(len(compounds.ids)))
    scores[scores < options.get("threshold", 0)] = 0
    matrix = np.zeros_like(scores)
    for index, result in zip(range(len(scores)), library.neighbors(**options), strict=True):
        order = np.argsort(-scores[index], kind="stable")[: options.get("k")]
        matrix[index, order] = scores[index, order]
        expected = [(compounds.ids[i], scores[index, i]) for i in order if scores[index, i]]
        assert (result.name, [(hit.id, hit.score) for hit in result.hits]) == (
            compounds.ids[index],
            expected,
        )
    assert (library.neighbor_matrix(**options).toarray() == matrix).all()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"k": 1}, [[3], [2], [1], [0], [0]]),
        ({"k": 2, "unique": "parent"}, [[1, 3], [0, 2], [0, 1], [0, 1], [0, 1]]),
    ],
)
def test_matrix_breaks_ties_by_match_as_neighbors_does(make_library, options, expected):
    left, right = "C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O"
    structures = [left, right, f"{right}.Cl", f"{left}.Cl", "CC(O)C(=O)O"]
    library = make_library([(str(index), smiles) for index, smiles in enumerate(structures)])
    results = library.neighbors(**options)
    assert [sorted(int(hit.id) for hit in result.hits) for result in results] == expected
    assert library.neighbor_matrix(**options).tolil().rows.tolist() == expected
