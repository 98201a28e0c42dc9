import json
from pathlib import Path

import pytest

from congener import Catalog, Library

pytestmark = pytest.mark.usefixtures("stock_library")

ACID_IDS = ["A-1", "A-2", "A-3", "A-4"]


@pytest.fixture(params=["stock", "sharded", "stock,sharded"])
def names(request, run_cli):
    """One library, a sharded copy of it, and both."""
    if "sharded" in request.param:
        assert run_cli("load", "sharded", "stock.csv", "--shards", 2).code == 0
    return request.param


def list_keys(result):
    return [(hit["library"], hit["id"]) for hit in result["hits"]]


def test_table_reports_smarts_total_and_cursor(run_cli, stock_library):
    cursor = stock_library.find(contains="CCCCO", limit=1).next
    assert run_cli("find", "stock", "--contains", "CCCCO", "--limit", 1) == (
        0,
        "id   smiles     Vendor  Price in USD\nA-5  CCCCCCCCO  Beta\n",
        "contains: searched as CCCCO\n"
        f"2 hits in total\nfor more hits, use --all, or --after {cursor}\n",
    )


def test_pages_stream_and_count_agree(run_cli, names, monkeypatch):
    monkeypatch.setattr("congener.library.base._STREAM_PAGE_SIZE", 3)
    expected = [(name, id) for name in names.split(",") for id in ACID_IDS]
    command = "find", names, "--contains", "C(=O)[O-]", "--format", "json"
    first = run_cli(*command, "--limit", 3).parse_json()
    assert (first["total"], list_keys(first)) == (len(expected), expected[:3])
    for paging in [], ["--all"]:
        remainder = run_cli(*command, "--after", first["next"], *paging).parse_json()
        assert (remainder["next"], list_keys(remainder)) == (None, expected[3:])
    assert run_cli(*command, "--all").parse_json() == run_cli(*command).parse_json()
    assert run_cli(*command, "--no-count").parse_json()["total"] is None
    assert run_cli(*command[:-2], "--count").out == f"{len(expected)}\n"


@pytest.mark.parametrize(
    ("arguments", "expected_ids"),
    [
        (["--where", "vendor~ACM", "--where", "130<mw<185"], ["A-1", "A-3"]),
        (["--where", "Price in USD=12.50"], ["A-1"]),
        (["--lacks", "c1ccccc1"], ["A-5", "A-6"]),
        (["--exclude-alerts", "PAINS, brenk", "--exclude-alerts", "nih"], ["A-3"]),
        (["--where", "Vendor~absent"], []),
    ],
)
def test_filters_select_compounds(run_cli, arguments, expected_ids):
    lines = run_cli("find", "stock", "--format", "jsonl", *arguments).out.splitlines()
    assert [json.loads(line)["id"] for line in lines] == expected_ids


@pytest.mark.parametrize("format", ["csv", "sdf", "smiles"])
@pytest.mark.parametrize("names", ["odd", "odd,empty"])
def test_file_loads_back_unchanged(run_cli, format, names):
    fields = {"library": "=1+1", "smiles": "x", "Catalog ID": "K-1", "Note": 'a,"b"\n\n$$$$'}
    compounds = [("1", "C[C@H](N)C(=O)O", fields), ("@2", "CCO", {"Note": "007"})]
    with Catalog("congener-data") as catalog:
        catalog.create("empty")
        catalog.create("odd").add(
            {"id": id, "smiles": smiles, "fields": fields} for id, smiles, fields in compounds
        )
    text = run_cli("find", names, "--format", format).out
    assert format == "sdf" or "'=1+1" in text
    Path("hits").write_text(text)
    assert run_cli("load", "copy", "hits").code == 0
    added_fields = {"congener_library": "odd"} if "," in names else {}
    with Library.open("congener-data/copy") as library:
        assert [(compound.id, compound.smiles, compound.fields) for compound in library] == [
            (id, smiles, fields | added_fields) for id, smiles, fields in compounds
        ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--contains", "c1ccccc1C("], "position"),
        (["--lacks", "PAINS"], "--exclude-alerts"),
        (["--exclude-alerts", "toxic"], "brenk"),
        (["--all", "--after", "page2"], "not a cursor"),
        (["--limit", 20_000], "max_k"),
    ],
)
def test_invalid_option_fails_before_output(run_cli, arguments, message):
    assert message in run_cli("find", "stock", "--format", "csv", *arguments).get_error_line()


def test_limit_and_all_are_mutually_exclusive(run_cli):
    assert run_cli("find", "stock", "--all", "--limit", 5).code == 2


def test_search_excludes_alerts_and_prints_only_rewritten_patterns(run_cli):
    command = "search", "stock", "OC(=O)c1ccccc1", "--format", "csv", "--exclude-alerts", "brenk"
    result = run_cli(*command, "--contains", "C1=CC=CC=C1", "--lacks", "Cl")
    assert [line.split(",")[1] for line in result.out.splitlines()] == ["id", "A-3"]
    [message] = result.err.splitlines()
    assert message.startswith("contains: searched as ")


@pytest.mark.parametrize("arguments", [[], ["--shards", 2]])
def test_load_precompute_builds_columns(run_cli, arguments):
    Path("chains.smi").write_text("".join(f"{'C' * (i % 9 + 1)}O C{i}\n" for i in range(1_200)))
    assert run_cli("load", "chains", "chains.smi", "--precompute", *arguments).code == 0
    assert list(Path("congener-data/chains").rglob("*.logp.npy"))
    assert run_cli("find", "chains", "--where", "logp<-0.1", "--count").out == "134\n"
