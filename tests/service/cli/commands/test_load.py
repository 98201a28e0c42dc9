import csv
from pathlib import Path

import pytest

from congener import Library
from congener_service.cli.terminal import format_option_names


@pytest.fixture(autouse=True)
def write_offer_file():
    Path("offer.csv").write_text("SMILES,ID,Price\nCCO,Z-1,5\nC1CC,Z-2,007\nCCN,Z-3,9\n")


def test_load_prints_report_and_writes_reloadable_rejects(run_cli):
    code, out, _ = run_cli("load", "new", "offer.csv", "--rejects", "bad.csv")
    layout, fields, counts, reject, _, total = out.splitlines()
    assert code == 0
    assert layout.endswith("structures from SMILES, ids from ID")
    assert (fields, total) == ("  fields: Price", "new holds 2 compounds")
    assert counts == "3 rows: 2 added, 0 unchanged, 1 rejected"
    assert reject.startswith("  offer.csv, row 3 (Z-2): ")

    rejects = Path("bad.csv")
    [row] = csv.DictReader(rejects.read_text().splitlines())
    assert (row["structure"], row["row"], row["Price"]) == ("C1CC", "3", "007")
    rejects.write_text(rejects.read_text().replace("C1CC", "C1CC1"))
    report = run_cli("load", "new", "offer.csv", rejects, "--json").parse_json()
    assert [report[key] for key in ("rows", "added", "unchanged", "rejected")] == [4, 1, 2, 1]
    with Library.open("congener-data/new") as library:
        assert library.get("Z-2")[0].fields == {"Price": "007"}


def test_load_applies_fingerprint_and_column_options(run_cli):
    options = "--fingerprint", "morgan3", "--standardize", "none", "--id-column", "price"
    assert run_cli("load", "new", "offer.csv", *options).code == 0
    with Library.open("congener-data/new") as library:
        assert (library.fingerprint_config.fingerprint, library.fingerprint_config.standardize) == (
            "morgan3",
            "none",
        )
        assert [compound.id for compound in library] == ["5", "9"]
    assert (
        "cannot change"
        in run_cli("load", "new", "offer.csv", "--fingerprint", "path").get_error_line()
    )


def test_dry_run_prints_preview_and_creates_no_files(run_cli):
    code, out, _ = run_cli("load", "new", "offer.csv", "--dry-run", "--rejects", "bad.csv")
    assert code == 0
    assert out.splitlines()[2:5] == [
        "row  id   smiles      Price",
        "2    Z-1  CCO         5",
        "3    Z-2  (rejected)  007",
    ]
    preview = run_cli("load", "new", "offer.csv", "--dry-run", "--json").parse_json()
    assert preview["layout"]["id_column"] == "ID"
    assert [path.name for path in Path().iterdir()] == ["offer.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new", "absent.smi"], "absent.smi: cannot open"),
        (["new", "prose.txt"], "prose.txt"),
        (["new", "offer.csv", "--structure-column", "Mol"], "SMILES, ID, Price"),
        (["new", "offer.csv", "--fingerprint", "ecfp"], "unknown fingerprint"),
        (["new", "offer.csv", "--rejects", "./offer.csv"], "would overwrite"),
        (["new", "offer.csv", "--rejects", "absent/bad.csv"], "No such file or directory"),
        (["../New", "offer.csv"], "cannot name a library"),
    ],
)
def test_failed_load_creates_no_library(run_cli, arguments, message):
    Path("prose.txt").write_text("Dear customer\nthe catalogue follows\n")
    assert message in run_cli("load", *arguments).get_error_line()
    assert list(Path().glob("congener-data/*")) == []
    assert Path("offer.csv").read_text().startswith("SMILES")


def test_conflicting_id_requires_mode(run_cli, stock_library):
    Path("change.smi").write_text("CCCl A-1\n")
    assert "Set --mode" in run_cli("load", "stock", "change.smi").get_error_line()
    replaced = run_cli("load", "stock", "change.smi", "--mode", "replace")
    assert "1 row: 1 added, 0 unchanged, 0 rejected; 1 old compound removed" in replaced.out
    assert [compound.smiles for compound in stock_library.get("A-1")] == ["CCCl"]


@pytest.mark.parametrize(
    ("reply", "options", "expected_count"),
    [(None, [], 6), (None, ["--force"], 2), ("", [], 6), ("y", [], 2)],
)
def test_sync_prompts_before_removing_over_half(
    run_cli, stock_library, set_terminal_input, reply, options, expected_count
):
    if reply is not None:
        set_terminal_input(reply)
    code, _, err = run_cli("load", "stock", "offer.csv", "--mode", "sync", *options)
    assert (len(stock_library), code) == (expected_count, 1 if expected_count == 6 else 0)
    prompt = (
        "This sync would remove 6 of the library's 6 compounds; "
        "no stored id is in the input, so check --id-column. Continue?"
    )
    assert (prompt in err) == (reply is not None)


def test_sync_dry_run_reports_changes_and_stores_nothing(run_cli, stock_library):
    unchanged_rows = Path("stock.csv").read_text().splitlines()[:5]
    Path("next.csv").write_text("\n".join([*unchanged_rows, "A-5,CCCl,Beta,", "A-7,CCBr,Beta,3"]))
    original_compounds = list(stock_library)
    arguments = "load", "stock", "next.csv", "--dry-run", "--mode", "sync"
    code, out, err = run_cli(*arguments)
    assert (code, err) == (0, "a dry run: nothing was stored\n")
    assert out.endswith("6 rows: would add 1, change 1 and remove 1; 4 unchanged, 0 rejected\n")

    report = run_cli(*arguments, "--json").parse_json()["report"]
    expected = {"rows": 6, "added": 2, "changed": 1, "removed": 2, "unchanged": 4, "refusal": None}
    assert {key: report[key] for key in expected} == expected
    assert list(stock_library) == original_compounds


def test_sync_dry_run_reports_overwrite_guard_without_prompting(
    run_cli, stock_library, set_terminal_input
):
    set_terminal_input("y")
    arguments = "load", "stock", "offer.csv", "--dry-run", "--mode", "sync"
    code, out, err = run_cli(*arguments)
    assert (code, "Continue?" in err) == (0, False)
    message = run_cli(*arguments, "--json").parse_json()["report"]["refusal"]
    assert "6 of the library's 6 compounds" in message
    assert out.endswith(f"the load would be refused: {format_option_names(message)}\n")
    assert len(stock_library) == 6


@pytest.mark.parametrize(("separator", "expected_ids"), [(".", ["Z-1"]), (",", [])])
def test_decimal_separator_resolves_ambiguous_number(run_cli, separator, expected_ids):
    Path("prices.csv").write_text('SMILES,ID,Price\nCCO,Z-1,"1,200"\n')
    search = "search", "new", "CCO", "--where", "Price>1000", "--format", "json"
    assert run_cli("load", "new", "prices.csv").code == 0
    assert "--decimal-separator" in run_cli(*search).get_error_line()
    assert run_cli("load", "new", "prices.csv", "--decimal-separator", separator).code == 0
    assert [hit["id"] for hit in run_cli(*search).parse_json()["hits"]] == expected_ids


def test_sharded_reload_requires_sync_and_keeps_shard_count(run_cli, stock_library):
    assert run_cli("load", "split", "stock.csv", "--shards", 2).code == 0
    Path("next.csv").write_text(Path("stock.csv").read_text().replace("A-6,", "A-7,"))
    assert "--mode sync" in run_cli("load", "split", "next.csv", "--shards", 2).get_error_line()

    report = run_cli("load", "split", "next.csv", "--mode", "sync", "--json").parse_json()
    assert [report[key] for key in ("added", "unchanged", "removed")] == [1, 5, 1]
    info = run_cli("info", "split", "--json").parse_json()
    assert (info["compounds"], info["shards"]) == (6, 2)
    result = run_cli("search", "split", "CCCCCCCCCCCCO", "-k", 1, "--format", "json").parse_json()
    assert result["hits"][0]["id"] == "A-7"


def test_scheduler_without_shards_or_sync_exits_2(run_cli):
    assert run_cli("load", "new", "offer.csv", "--scheduler", "unused").code == 2
