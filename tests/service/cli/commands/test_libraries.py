from pathlib import Path

import pytest

from congener import Library


def test_list_and_info_print_library_metadata(run_cli, stock_library):
    assert run_cli("list").out.split()[5:9] == ["stock", "6", "morgan2", "parent"]
    assert "fields       Vendor, Price in USD\n" in run_cli("info", "stock").out
    assert "None" not in run_cli("info", "stock").out
    info = run_cli("info", "stock", "--json").parse_json()
    assert info == stock_library.info().model_dump()
    assert info["unreadable_compounds"] == 0
    summary = info | {"unreadable_compounds": None}
    assert run_cli("list", "--json").parse_json() == {"libraries": [summary], "unreadable": []}


def test_info_reports_shard_count(run_cli, stock_library):
    assert run_cli("load", "split", "stock.csv", "--shards", "2").code == 0
    info = run_cli("info", "split", "--json").parse_json()
    assert (info["compounds"], info["shards"]) == (6, 2)


def test_list_does_not_create_data_directory(run_cli):
    code, out, err = run_cli("list")
    assert (code, out) == (0, "")
    assert "congener load NAME FILE" in err
    assert not Path("congener-data").exists()


def test_list_reports_corrupt_library_and_drop_removes_it(run_cli, stock_library):
    Path("congener-data/corrupt").mkdir()
    Path("congener-data/corrupt/library.sqlite").write_text("not a database" * 100)
    code, out, err = run_cli("list")
    assert (code, "stock" in out, err.startswith("error: corrupt: ")) == (1, True, True)
    assert run_cli("drop", "corrupt").code == run_cli("list").code == 0


@pytest.mark.parametrize("format", ["csv", "sdf"])
def test_export_round_trips_through_load(run_cli, stock_library, format):
    Path("copy").write_text(run_cli("export", "stock", "--format", format).out)
    assert run_cli("load", "stock", "copy", "--json").parse_json()["unchanged"] == 6


def test_delete_is_atomic(run_cli, stock_library):
    assert "'A-9'" in run_cli("delete", "stock", "A-1", "A-9").get_error_line()
    assert run_cli("delete", "stock", "A-1", "A-2") == (0, "", "deleted 2 compounds\n")
    assert [compound.id for compound in stock_library] == ["A-3", "A-4", "A-5", "A-6"]


@pytest.mark.parametrize(
    ("reply", "options", "is_dropped"),
    [(None, [], True), ("", [], False), ("y", [], True), ("n", ["--yes"], True)],
)
def test_drop_prompts_only_on_terminal(run_cli, set_terminal_input, reply, options, is_dropped):
    Library.create("congener-data/old").close()
    if reply is not None:
        set_terminal_input(reply)
    assert run_cli("drop", "old", *options).code == (0 if is_dropped else 1)
    assert Path("congener-data/old").exists() != is_dropped
