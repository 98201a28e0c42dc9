import numpy as np
import pytest
from scipy.special import rel_entr, softmax

from congener.errors import InvalidInputError
from congener.sketching import model_fingerprint
from congener.sketching.model_fingerprint import ModelFingerprint

LOGITS = np.random.default_rng(0).normal(scale=2, size=(40, 2000)).astype(np.float32)
PROBES = ["ab", "c"]


@pytest.fixture
def reference(monkeypatch):
    monkeypatch.setattr(model_fingerprint, "_BATCH_VALUES", 14_000)
    return ModelFingerprint.from_logits(LOGITS, PROBES)


def test_saved_fingerprint_has_zero_distance_to_itself(reference, tmp_path):
    reference.save(tmp_path / "model")
    result = ModelFingerprint.load(tmp_path / "model").compare(reference)
    assert (result.mean_hellinger, result.positions_moved, result.aggregate_kl_lower_bound) == (
        0,
        0,
        0,
    )
    shifted = ModelFingerprint.from_logits(LOGITS.astype(float) + 5000, PROBES)
    assert shifted.compare(reference).mean_hellinger < 1e-6


def test_masked_array_masks_tokens():
    first, second = (
        ModelFingerprint.from_logits(logits, PROBES)
        for logits in (np.ma.masked_less(LOGITS, 0), np.where(LOGITS < 0, -np.inf, LOGITS))
    )
    assert first.compare(second).mean_hellinger == 0


def test_unordered_probe_texts_are_rejected():
    with pytest.raises(InvalidInputError, match="not a set"):
        ModelFingerprint.from_logits(LOGITS, set(PROBES))


def test_masked_tokens_give_the_exact_distances(reference):
    masked = LOGITS.copy()
    masked[:30, :1000] = -np.inf
    result = reference.compare(ModelFingerprint.from_logits(masked, PROBES))
    p, q = softmax(LOGITS, axis=1), softmax(masked, axis=1)
    expected = np.linalg.norm(np.sqrt(p) - np.sqrt(q), axis=1) / np.sqrt(2)
    assert result.mean_hellinger == pytest.approx(expected.mean(), abs=0.02)
    assert result.positions_moved == 30
    assert 0 < result.aggregate_kl_lower_bound < rel_entr(q.mean(axis=0), p.mean(axis=0)).sum()


@pytest.mark.parametrize(
    ("changes", "error_pattern"),
    [
        ({"probe_texts": ["a", "bc"]}, "probe_texts"),
        ({"probe_texts": ["c", "ab"]}, "probe_texts"),
        ({"dim": 128}, "dim is 256 and 128"),
        ({"seed": 1}, "seed is 0 and 1"),
        ({"logits": LOGITS[:5]}, "shapes"),
        ({"logits": LOGITS[:, :9]}, "shapes"),
    ],
)
def test_different_probes_or_settings_are_not_comparable(reference, changes, error_pattern):
    other = ModelFingerprint.from_logits(**{"logits": LOGITS, "probe_texts": PROBES} | changes)
    with pytest.raises(InvalidInputError, match=error_pattern):
        reference.compare(other)


@pytest.mark.parametrize(
    ("logits", "error_pattern"),
    [
        ([[0, 1], [np.nan, 1]], "position 1 contain NaN"),
        ([[np.inf, 1]], r"position 0 contain NaN or \+inf"),
        ([[-np.inf, -np.inf]], "all -inf"),
        ([0, 1], "shape"),
        ([[]], "shape"),
        ([[0], [0, 1]], "shape"),
    ],
)
def test_invalid_logits_are_rejected(logits, error_pattern):
    with pytest.raises(InvalidInputError, match=error_pattern):
        ModelFingerprint.from_logits(logits, PROBES)
