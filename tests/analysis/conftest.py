import random
from types import SimpleNamespace

import pytest

import congener
from congener.diversity import neighbor_graph
from tests.support.diversity import compute_score_matrix
from tests.support.full_scan import generate_random_counts


@pytest.fixture(scope="session")
def compounds(tmp_path_factory):
    """The same rows as the library `whole`, as three shards, and as the group `head,tail`."""
    rng = random.Random(1)
    counts = [counts for counts in generate_random_counts(rng, 260, 80) if counts]
    ids = [f"P{index - 150 if index % 40 == 39 else index}" for index in range(len(counts))]
    ids[200:210] = ids[:10]
    rows = [
        {"id": id, "counts": counts, "plate": str(index % 3)}
        for index, (id, counts) in enumerate(zip(ids, counts, strict=True))
    ]
    with congener.Catalog(tmp_path_factory.mktemp("analysis")) as catalog:
        whole = catalog.create("whole", fingerprint="counts")
        whole.load([{"id": "deleted", "counts": counts[0]}, *rows])
        whole.delete("deleted")
        catalog.load("shards", rows, fingerprint="counts", shards=3)
        catalog.load("head", rows[:100], fingerprint="counts")
        catalog.load("tail", rows[100:], fingerprint="counts", shards=2)
        scores = compute_score_matrix(counts, counts)
        yield SimpleNamespace(catalog=catalog, ids=ids, counts=counts, scores=scores, whole=whole)


@pytest.fixture(params=["whole", "shards", "head,tail"])
def library(request, compounds, monkeypatch):
    monkeypatch.setattr(neighbor_graph, "BATCH_SIZE", 70)
    return compounds.catalog.open_libraries(request.param)
