from collections import Counter

import numpy as np
import pytest

import congener
from congener.models.analysis import ClusterResult
from congener.runtime.cancellation import CancellationToken, use_cancellation_token
from tests.support.diversity import cluster_by_brute_force


def list_assignments(result):
    return list(zip(result.labels, result.is_centroid, result.scores, strict=True))


@pytest.mark.parametrize("method", ["butina", "leader"])
def test_clusters_equal_brute_force(compounds, library, method):
    for threshold in 0.01, 0.25, 0.5, 1:
        result = library.cluster(threshold=threshold, method=method)
        assert result.ids.tolist() == compounds.ids
        assert list_assignments(result) == cluster_by_brute_force(
            compounds.scores, threshold, method
        )


def test_filters_select_compounds_before_clustering(compounds, library):
    result = library.cluster(0.3, fields={"plate": {"in": ["1"]}})
    assert result.ids.tolist() == compounds.ids[1::3]
    expected = cluster_by_brute_force(compounds.scores[1::3, 1::3], 0.3, "butina")
    assert list_assignments(result) == expected
    assert library.cluster(0.3, fields={"plate": {"in": ["4"]}}).to_pandas().shape[0] == 0


def test_result_lists_largest_clusters_and_round_trips(compounds):
    result = compounds.catalog.open_libraries("head,tail").cluster(np.float32(0.5))
    sizes = sorted(Counter(result.labels.tolist()).items(), key=lambda item: (-item[1], item[0]))
    centroid_ids = dict(
        zip(*(a[result.is_centroid] for a in (result.labels, result.ids)), strict=True)
    )
    assert result.largest_clusters == [
        (label, size, centroid_ids[label], None) for label, size in sizes[:24]
    ]
    assert ClusterResult.from_dict(result.to_dict()) == result
    frame = result.to_pandas()
    assert list(frame) == ["id", "cluster", "is_centroid", "score", "library"]
    assert frame["library"][99:101].tolist() == ["head", "tail"]


def test_identical_compounds_form_one_cluster(make_library):
    rows = [{"id": str(index), "counts": {1: 2, 5: 1}} for index in range(3_000)]
    library = make_library(rows, fingerprint="counts")
    assert list_assignments(library.cluster(1)) == [(0, True, 1)] + [(0, False, 1)] * 2_999
    assert [hit.score for hit in library.pick(3).hits] == [0, 1, 1]
    with pytest.raises(congener.InvalidInputError, match="no split of the 3,000 compounds"):
        library.split(0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({}, "threshold: field required"), ({"threshold": 0}, "greater than 0")],
)
def test_invalid_threshold_is_rejected(compounds, arguments, message):
    with pytest.raises(congener.InvalidInputError, match=message):
        compounds.whole.cluster(**arguments)


@pytest.mark.parametrize(
    ("method", "argument", "stage"),
    [("cluster", 0.5, "comparing"), ("pick", 50, "picking"), ("split", 0.25, "cutting")],
)
def test_cancellation_stops_analysis(compounds, method, argument, stage):
    token, stages = CancellationToken(), []

    def cancel_at_stage(current_stage, _):
        stages.append(current_stage)
        if current_stage == stage:
            token.cancel()

    with use_cancellation_token(token), pytest.raises(congener.CancelledError):
        getattr(compounds.whole, method)(argument, progress=cancel_at_stage)
    assert stages[-1] == stage
