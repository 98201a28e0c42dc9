import numpy as np
import pytest

from congener.models.analysis import SplitResult


@pytest.mark.parametrize(
    ("threshold", "fraction", "is_cut"), [(0.6, 0.2, False), (0.6, 0.7, False), (0.25, 0.3, True)]
)
def test_no_train_test_pair_reaches_threshold(compounds, threshold, fraction, is_cut):
    result = compounds.whole.split(threshold=threshold, test_fraction=fraction)
    is_train, is_test, is_dropped = (
        np.array(result.subsets) == name for name in ("train", "test", "dropped")
    )
    assert compounds.scores[np.ix_(is_train, is_test)].max() < threshold
    assert is_test.sum() / (~is_dropped).sum() == pytest.approx(fraction, abs=0.03)
    assert is_dropped.any() == is_cut
    assert len(set(zip(result.ids, result.subsets, strict=True))) == len(set(compounds.ids))
    assert sorted(result.train_ids + result.test_ids + result.dropped_ids) == sorted(compounds.ids)
    assert SplitResult.from_dict(result.to_dict()) == result


def test_split_depends_only_on_compounds_and_seed(compounds, library):
    for threshold in 0.6, 0.25:
        expected = compounds.whole.split(threshold, seed=3).subsets
        assert library.split(threshold, seed=3).subsets == expected
    assert library.split(0.6, seed=3).test_ids != library.split(0.6, seed=4).test_ids


def test_chain_is_cut_by_dropping_one_compound(make_library):
    rows = [{"id": str(index), "counts": {index: 1, index + 1: 1}} for index in range(51)]
    result = make_library(rows, fingerprint="counts").split(0.3)
    assert (len(result.train_ids), len(result.test_ids), len(result.dropped_ids)) == (40, 10, 1)


@pytest.mark.parametrize(("fraction", "test_count"), [(0.23, 24), (0.27, 36), (0.9, 108)])
def test_components_that_fit_are_not_cut(make_library, fraction, test_count):
    rows = [{"id": str(index), "counts": {index // 12: 1}} for index in range(120)]
    result = make_library(rows, fingerprint="counts").split(0.5, test_fraction=fraction)
    assert (len(result.test_ids), result.dropped_ids) == (test_count, [])
