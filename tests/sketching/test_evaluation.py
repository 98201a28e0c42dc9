import numpy as np
import pytest

from congener.errors import InvalidInputError
from congener.sketching.evaluation import accuracy
from congener.sketching.plotting import plot_accuracy


def get_median_errors(report):
    return {row.method: row.median for row in report.errors if row.dim == 32}


def test_accuracy_reproduces_published_fpsketch_results(shared_data):
    path = shared_data / "sets" / "zinc_100.smi"
    giant = accuracy(path, fingerprint="giant", standardize="none", widths=[32])
    assert giant.features_per_compound == pytest.approx(1119.1, abs=0.05)
    assert giant.distinct_features == 50_631
    expected = {"sketching": 0.1, "folding": 0.95, "fitted": 0.1}
    assert get_median_errors(giant) == pytest.approx(expected, abs=0.05)
    smiles = path.read_text().split()[::2]
    morgan = accuracy(smiles, fingerprint="morgan6", standardize="none", widths=[32])
    assert get_median_errors(morgan) == pytest.approx(expected | {"folding": 0.4}, abs=0.05)


def test_report_shows_folding_collision_that_sketching_avoids():
    report = accuracy([{0: 1}, {64: 1, 7: 0}, {}, "C1C"], widths=[128, 64])
    assert (report.compounds, report.skipped, report.distinct_features) == (2, 2, 2)
    folding = [(row.dim, row.median, row.occupancy) for row in report.errors[1::3]]
    assert folding == [(64, 1, 1 / 64), (128, 0, 1 / 128)]
    assert report.find_min_width(0.01, "folding") == 128
    assert report.find_min_width(0.3) == 64
    assert report.find_min_width(-1) is None


def test_sample_is_uniform_over_input():
    lower_triangle = np.tri(200, dtype=int)  # row i has i + 1 features
    for items in (lower_triangle, iter(lower_triangle)):
        report = accuracy(items, sample=50, widths=[32])
        assert report.compounds == 50
        assert 80 < report.features_per_compound < 120


@pytest.mark.parametrize(
    ("options", "error_pattern"),
    [
        ({}, "two readable"),
        ({"sample": 1}, "sample"),
        ({"widths": []}, "width"),
        ({"dim": 8}, "dim"),
    ],
)
def test_accuracy_rejects_invalid_options(options, error_pattern):
    with pytest.raises(InvalidInputError, match=error_pattern):
        accuracy(["CCO", "C1C"], **options)


def test_plot_contains_report_values(tmp_path):
    report = accuracy(["CCO", "CCN", "c1ccccc1O"], widths=[32, 64])
    figure = plot_accuracy(report, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    plotted_errors = [list(line.get_ydata()) for line in figure.axes[0].lines]
    assert plotted_errors == [
        [row.median for row in report.errors[method_index::3]] for method_index in range(3)
    ]
    np.testing.assert_array_equal(figure.axes[3].images[0].get_array(), report.true_scores)


@pytest.mark.parametrize("sample", [20, 60])
def test_fitted_sketch_is_measured_on_compounds_outside_its_fit(sample):
    shared = [dict.fromkeys(range(index % 3, 12), 1) for index in range(60)]
    assert get_median_errors(accuracy(shared, sample=sample, widths=[32]))["fitted"] == 0
    # A fit that had seen this pair would give its tokens exact columns.
    pair = [dict.fromkeys(range(10), 1), dict.fromkeys(range(1, 11), 1)]
    errors = get_median_errors(accuracy(pair, widths=[32]))
    assert errors["fitted"] == errors["sketching"] > 0
