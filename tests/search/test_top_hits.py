import multiprocessing
import random

import pytest

import congener
from congener.search import top_hits
from congener.storage import segments
from tests.support.full_scan import assert_same_hits, generate_random_counts


@pytest.mark.parametrize("seed", range(12))
def test_random_options_libraries_and_deletions_match_full_scan(seed, make_library, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(segments, "MAX_SEGMENT_ROWS", 150)
    monkeypatch.setattr(top_hits, "_MIN_ROWS_PER_THREAD", rng.choice([10, 10**6]))
    libraries, stored = [], []
    for name in ["c", "a", "b"][: rng.randint(1, 3)]:
        compounds = [
            {
                "id": f"P{index}",
                "counts": counts,
                "fields": {"n": str(index % 10), "half": "ab"[index % 2]},
            }
            for index, counts in enumerate(generate_random_counts(rng, rng.choice([1, 40, 400])))
        ]
        libraries.append(make_library(compounds, name, fingerprint="counts"))
        deleted = {compound["id"] for compound in compounds if rng.random() < 0.1}
        libraries[-1].delete(*deleted)
        stored += [(name, compound) for compound in compounds if compound["id"] not in deleted]
    filters = [
        ({}, lambda fields: True),
        ({"n": {"min": 3, "below": 5}}, lambda fields: fields["n"] in "34"),
        ({"half": {"in": ["a"]}, "n": {"above": 6}}, lambda fields: fields["n"] == "8"),
    ]
    group = congener.LibraryGroup(libraries)
    for _ in range(25):
        options = {
            "k": rng.choice([1, 10, 2000]),
            "threshold": rng.choice([None, 0.25, 0.5, 1.0]),
            "measure": rng.choice(["tanimoto", "dice", "tversky", "bhattacharyya"]),
        }
        predicates, is_match = rng.choice(filters)
        rows = [
            ((name, compound["id"]), compound["counts"])
            for name, compound in stored
            if is_match(compound["fields"])
        ]
        queries = generate_random_counts(rng, 3)
        results = group.search_many(queries, fields=predicates, **options)
        assert results[0] == group.search(queries[0], fields=predicates, **options)
        for query, result in zip(queries, results, strict=True):
            actual = [((hit.library, hit.id), hit.score) for hit in result.hits]
            assert_same_hits(actual, query, rows, **options)
            assert result.exact


def test_forked_child_starts_new_search_threads():
    def run_in_search_thread():
        top_hits._get_thread_pool().submit(int).result(30)

    for _ in range(3):  # leaves an idle thread, which the child's pool would try to reuse
        run_in_search_thread()
    child = multiprocessing.get_context("fork").Process(target=run_in_search_thread)
    child.start()
    child.join()
    assert child.exitcode == 0
