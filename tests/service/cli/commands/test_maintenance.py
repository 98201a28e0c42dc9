import sqlite3
from contextlib import closing
from pathlib import Path

from congener import Library


def test_check_reports_repaired_segments(run_cli):
    with Library.create("congener-data/bulk") as library:
        library.add((f"Z-{number}", "CCO") for number in range(300))
    expected = "bulk is sound, and holds 300 compounds\n"
    assert run_cli("check", "bulk") == (0, expected, "")

    for file in Path("congener-data/bulk/segments").iterdir():
        file.write_bytes(file.read_bytes()[:-100])
    code, out, _ = run_cli("check", "bulk")
    assert (code, out.startswith("repaired: segment "), out.endswith(expected)) == (0, True, True)
    assert run_cli("check", "bulk").out == expected


def test_check_exits_1_on_inconsistent_database(run_cli, stock_library):
    with closing(sqlite3.connect("congener-data/stock/library.sqlite")) as database, database:
        database.execute("UPDATE state SET compounds = 7")
    code, out, err = run_cli("check", "stock")
    assert (code, out) == (1, "fault: 7 compounds are recorded, 6 stored and 6 indexed\n")
    assert "congener restore stock FILE --replace" in err


def test_restore_overwrites_only_with_replace_and_confirmation(
    run_cli, stock_library, set_terminal_input
):
    assert run_cli("backup", "stock", "stock.backup").code == 0
    stock_library.delete("A-1")
    assert "add --replace" in run_cli("restore", "stock", "stock.backup").get_error_line()
    assert run_cli("restore", "copy", "stock.backup").err == "restored copy, with 6 compounds\n"
    assert run_cli("restore", "copy", "stock.backup", "--replace").code == 0

    set_terminal_input("n")
    assert run_cli("restore", "stock", "stock.backup", "--replace").code == 1
    assert len(stock_library) == 5
    set_terminal_input("y")
    assert run_cli("restore", "stock", "stock.backup", "--replace").code == 0
    assert len(stock_library) == 6


def test_backup_and_restore_reject_non_backup_file(run_cli, stock_library):
    assert "is not a backup" in run_cli("backup", "stock", "stock.csv").get_error_line()
    assert "not a valid backup" in run_cli("restore", "copy", "stock.csv").get_error_line()
    assert not Path("congener-data/copy").exists()


def test_restore_does_not_replace_sharded_library(run_cli, stock_library):
    assert run_cli("load", "split", "stock.csv", "--shards", "1").code == 0
    stock_library.backup("backup")
    assert (
        run_cli("restore", "split", "backup", "--replace")
        .get_error_line()
        .endswith("drop it first")
    )


def test_backup_takes_either_one_library_or_all(run_cli, stock_library):
    assert run_cli("backup", "--all", "nightly").err == "copied stock to nightly/stock.backup\n"
    assert run_cli("restore", "copy", "nightly/stock.backup").code == 0
    for arguments in [], ["stock"], ["stock", "--all", "nightly"]:
        assert run_cli("backup", *arguments).code == 2
