import csv
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("stock_library")


def parse_csv(result):
    assert result.code == 0, result.err
    return list(csv.reader(result.out.splitlines()))


@pytest.mark.parametrize(("name", "signature"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml")])
def test_cluster_writes_csv_and_plot(run_cli, name, signature):
    result = run_cli("cluster", "stock", "--threshold", 0.9, "--where", "mw<185", "--plot", name)
    assert parse_csv(result) == [
        ["id", "cluster", "is_centroid", "score"],
        ["A-1", "0", "true", "1.0"],
        ["A-2", "0", "false", "1.0"],
        ["A-3", "1", "true", "1.0"],
        ["A-5", "2", "true", "1.0"],
    ]
    assert "4 compounds in 3 clusters" in result.err
    assert Path(name).read_bytes().startswith(signature)


@pytest.mark.parametrize("name", ["a.jpg", "missing/a.png"])
def test_invalid_plot_path_is_rejected_before_clustering(run_cli, name):
    result = run_cli("cluster", "stock", "--threshold", 0.5, "--plot", name)
    assert (result.code, result.out, "--plot" in result.err) == (2, "", True)


def test_pick_writes_every_format(run_cli, stock_library):
    expected = stock_library.pick(2, seed=1)
    arguments = "pick", "stock", "-n", 2, "--seed", 1
    header, first, _ = parse_csv(run_cli(*arguments))
    assert header == ["id", "smiles", "score", "library", "Vendor", "Price in USD"]
    assert first == ["A-1", "CC(=O)Oc1ccccc1C(=O)O", "0.0", "stock", "Acme", "12.5"]
    assert run_cli(*arguments, "--format", "json").parse_json() == expected.to_dict()
    score = expected.hits[1].score
    assert f">  <score>\n{score}\n" in run_cli(*arguments, "--format", "sdf").out
    assert f"{score:.4f}" in run_cli(*arguments, "--format", "table").out
    assert parse_csv(run_cli(*arguments, "--avoid", "stock"))[1][2] == "1.0"


def test_split_writes_subsets(run_cli):
    result = run_cli("split", "stock", "--threshold", 0.3, "--test-fraction", 0.33)
    header, *rows = parse_csv(result)
    assert (header, [id for id, subset in rows if subset == "test"]) == (
        ["id", "subset"],
        ["A-5", "A-6"],
    )
    assert "4 train, 2 test, 0 dropped" in result.err
