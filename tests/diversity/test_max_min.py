import pytest

from congener.diversity import max_min
from congener.fingerprints import Fingerprints
from congener.runtime.task_pool import TaskPool
from tests.support.diversity import pick_by_brute_force


@pytest.mark.parametrize(("candidate_count", "pick_count"), [(304, 1), (304, 999), (100, 70)])
def test_picks_and_scores_equal_brute_force(sample, candidate_count, pick_count, monkeypatch):
    monkeypatch.setattr(max_min, "_MIN_TASK_SIZE", 40)
    monkeypatch.setattr(max_min, "_REFERENCES_PER_CALL", 128)
    monkeypatch.setattr(max_min, "_COMPARISONS_PER_CALL", 20)
    scores, avoided = sample.scores[:candidate_count, :candidate_count], None
    if candidate_count < len(sample.scores):
        avoided = sample.scores[:candidate_count, candidate_count:].max(axis=1)
    expected = pick_by_brute_force(scores, pick_count, 5 if avoided is None else None, avoided)
    picks = max_min.pick_max_min(TaskPool(sample.sets, 2), candidate_count, pick_count, 5)
    assert list(zip(*picks, strict=True)) == expected


@pytest.mark.parametrize("count", [0, 1, 200])
def test_pick_from_fingerprints_starts_from_first(sample, count):
    expected = pick_by_brute_force(sample.scores[:count, :count], 80, 0)
    picks = max_min.pick_from_fingerprints(Fingerprints.from_counts(sample.counts[:count]), 80)
    assert picks.tolist() == [index for index, _ in expected]
