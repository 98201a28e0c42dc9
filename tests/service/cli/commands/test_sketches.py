import csv
import json
import sys

import numpy as np
import pytest

import congener

ALCOHOLS = ["CCCCCCCCO", "CCCCCCCCCCCCO"]


@pytest.fixture
def smiles_path(tmp_path):
    path = tmp_path / "in.smi"
    path.write_text(f"{ALCOHOLS[0]} a1\nC1CC a2\n{ALCOHOLS[1]} a3\n")
    return path


def test_sketch_writes_npy_array_and_reports_rejected_row(run_cli, smiles_path):
    output_path = smiles_path.with_name("x.npy")
    result = run_cli(
        "sketch", smiles_path, "--out", output_path, "--dim", 64, "--seed", 2, "--no-scale"
    )
    assert (result.code, result.out) == (0, "")
    assert "row 2: " in result.err
    items = [ALCOHOLS[0], None, ALCOHOLS[1]]
    expected = congener.sketch(items, 64, seed=2, scale=False, errors="nan")
    np.testing.assert_array_equal(np.load(output_path), expected, strict=True)


def test_compare_prints_exact_and_estimated_measures(run_cli):
    assert "0.6757" in run_cli("compare", *ALCOHOLS).out
    comparison = json.loads(run_cli("compare", '{"a": 0.25, "b": 0.75}', '{"a": 1}', "--json").out)
    assert comparison["exact"]["bhattacharyya"] == pytest.approx(0.5)
    assert comparison["exact"]["kl_divergence"] is None


def test_compare_requires_matching_sketch_settings(run_cli, tmp_path):
    a, b = tmp_path / "a.npy", tmp_path / "b.npy"
    congener.Sketches.of(ALCOHOLS, ["=1+1", "c,12"]).save(a)
    congener.Sketches.of(ALCOHOLS, seed=1).save(b)
    rows = list(csv.DictReader(run_cli("compare", a, a).out.splitlines()))
    assert (rows[1]["a"], rows[1]["b"]) == ("'=1+1", "c,12")
    assert [float(row["score"]) for row in rows] == pytest.approx([1, 0.676, 0.676, 1], abs=0.02)
    failure = run_cli("compare", a, b)
    assert (failure.code, failure.out) == (1, "")
    assert "seed is 0 and 1" in failure.err


def test_accuracy_prints_table_without_matplotlib(run_cli, smiles_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    monkeypatch.delitem(sys.modules, "congener.sketching.plotting", raising=False)
    monkeypatch.delitem(vars(congener), "plot_accuracy", raising=False)
    result = run_cli(
        "accuracy", smiles_path, "--error", 1, "--plot", smiles_path.with_name("x.png")
    )
    assert "2 compounds (1 skipped)" in result.out
    assert "within 1: sketching 32, folding 32" in result.out
    assert "congener[plot]" in result.err


def test_sketch_fits_on_a_file_and_saves_the_fit(run_cli, smiles_path):
    out, fit = smiles_path.with_name("x.npy"), smiles_path.with_name("fit.npz")
    options = "--fit", smiles_path, "--dim", 128, "--save-fit", fit
    assert run_cli("sketch", smiles_path, "--out", out, *options).code == 0
    expected = congener.FittedSketcher.fit(ALCOHOLS, 128).sketch(ALCOHOLS)
    np.testing.assert_array_equal(np.load(out)[::2], expected)
    assert congener.FittedSketcher.load(fit).settings == congener.Sketches.load(out).settings
    failure = run_cli("sketch", smiles_path, "--out", out, "--fit", fit, "--dim", 2048)
    assert "--dim is 2048, but" in failure.err


def test_sketch_writes_one_row_for_a_sequence_file(run_cli, tmp_path):
    path, out = tmp_path / "reads.fa", tmp_path / "x.npy"
    path.write_text(">a\nAAAC\n>b\nttt\n")
    run_cli("sketch", path, "--out", out, "--kmer", 3, "--min-count", 2, "--kind", "sqrt")
    saved = congener.Sketches.load(out)
    assert (saved.ids, saved.kmer) == (["reads.fa"], 3)
    np.testing.assert_array_equal(saved, congener.sketch([{0: 2}], kind="sqrt"))
    assert "add --kmer" in run_cli("sketch", path, "--out", out).err
    assert "needs --kmer" in run_cli("sketch", "x.smi", "--out", out, "--min-count", 2).err
    assert "--fit does not" in run_cli("sketch", path, "--out", out, "--kmer", 3, "--fit", path).err
