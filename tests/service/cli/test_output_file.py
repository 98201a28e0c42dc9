from pathlib import Path

import pytest


def test_extension_selects_format(run_cli, stock_library):
    assert run_cli("find", "stock", "--out", "hits.CSV").out == ""
    assert Path("hits.CSV").read_text() == run_cli("find", "stock", "--format", "csv").out
    assert run_cli("export", "stock", "--out", "stock.parquet").code == 0
    assert Path("stock.parquet").read_bytes().startswith(b"PAR1")


@pytest.mark.parametrize("options", [["--format", "xlsx"], ["--out", "hits.tsv"]])
def test_binary_or_unknown_format_is_usage_error(run_cli, options):
    assert run_cli("search", "stock", "C", *options).code == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["C1CC", "--out", "stock.csv"], "SMILES"),
        (["--queries", "stock.csv", "--out", "stock.csv"], "would overwrite"),
        (["C", "--out", "absent/hits.csv"], "cannot write --out absent/hits.csv"),
    ],
)
def test_failure_preserves_files(run_cli, stock_library, options, message):
    contents = Path("stock.csv").read_text()
    assert message in run_cli("search", "stock", *options).get_error_line()
    assert Path("stock.csv").read_text() == contents
    assert sorted(path.name for path in Path().iterdir()) == ["congener-data", "stock.csv"]
