import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from congener import Library
from congener.storage.data_directory import DataDirectory
from congener_service.cli import terminal
from congener_service.cli.application import create_app

COMMAND = [sys.executable, "-m", "congener_service"]


def test_every_command_accepts_data_option():
    commands = typer.main.get_command(create_app()).commands
    for command in [*commands.pop("keys").commands.values(), *commands.values()]:
        assert "--data" in {name for parameter in command.params for name in parameter.opts}


def test_every_library_command_accepts_url_option():
    commands = typer.main.get_command(create_app()).commands
    local_names = {
        name
        for name, command in commands.items()
        if not any("--url" in parameter.opts for parameter in command.params)
    }
    assert local_names == {"keys", "backup", "restore", "serve"}


def test_option_names_are_shown_as_existing_flags():
    commands = typer.main.get_command(create_app()).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    assert set(terminal._FLAGS.values()) <= flags


def test_version_option_prints_package_version(run_cli):
    assert run_cli("--version") == (0, f"congener {version('congener')}\n", "")


@pytest.mark.parametrize(
    "arguments",
    [["frobnicate"], ["list", "--color"], ["load", "x"], ["search", "x", "C", "-k", "ten"]],
)
def test_usage_error_exits_2(run_cli, arguments):
    code, out, err = run_cli(*arguments)
    assert (code, out) == (2, "")
    assert "Usage" in err


@pytest.mark.parametrize(
    ("name", "value"),
    [("CONGENER_MAX_K", "many"), ("CONGENER_THREADS", "0"), ("CONGENER_MAX_ATOMS", "-1")],
)
def test_invalid_setting_error_names_environment_variable(run_cli, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert run_cli("list").get_error_line().startswith(f"error: {name}: ")


def test_data_option_overrides_environment(run_cli, stock_library, monkeypatch):
    monkeypatch.setenv("CONGENER_DATA", "elsewhere")
    assert "no library named 'stock'" in run_cli("info", "stock").get_error_line()
    assert (
        run_cli("info", "stock", "--json", "--data", "congener-data").parse_json()["compounds"] == 6
    )
    assert "is a file" in run_cli("list", "--data", "stock.csv").get_error_line()


@pytest.mark.parametrize(
    ("error", "code", "line"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (OSError(28, "No space left on device"), 1, "error: No space left on device"),
        (PermissionError(13, "Permission denied", "x"), 1, "error: x: Permission denied"),
        (MemoryError(), 1, "error: out of memory"),
        (KeyError(7), 1, "error: internal error in Congener, please report it: KeyError(7)"),
    ],
)
def test_exception_prints_one_line_and_sets_exit_code(run_cli, monkeypatch, error, code, line):
    def raise_error(_):
        raise error

    monkeypatch.setattr(DataDirectory, "list_names", raise_error)
    assert run_cli("list") == (code, "", f"{line}\n")


def list_imported_modules(*commands):
    """Run `commands` in one new process, and return the names of its modules."""
    script = (
        "import sys; from congener_service.cli.main import run_command;"
        "assert not any(run_command(command.split()) for command in sys.argv[1:]);"
        "print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *commands], text=True)
    return set(output.splitlines()[-1].split())


def test_metadata_commands_skip_numeric_and_web_imports(stock_library):
    modules = list_imported_modules("--help", "search --help", "keys list", "list")
    assert not {"numpy", "numba", "rdkit", "faiss", "fastapi"} & modules


def test_export_and_drop_import_no_kernels(stock_library):
    modules = list_imported_modules("export stock", "drop stock --yes")
    assert "congener.formats.writers" in modules
    assert not {"numba", "faiss"} & modules


def test_plain_search_imports_no_compiler_file_format_or_analysis(stock_library):
    stock_library.search("CCCCO")  # fills the kernel cache
    modules = list_imported_modules("search stock CCCCO")
    assert "congener.search.similarity" in modules
    assert not modules & {
        *("asyncio", "distributed", "fastapi", "httpx", "pandas", "pyarrow", "rich.progress"),
        *("numba.np.linalg", "scipy.linalg", "scipy.sparse"),
        *("congener.analysis.clustering", "congener.chemistry.depiction", "congener.diversity"),
        *("congener.formats.readers", "congener.formats.writers", "congener.sketching.sketcher"),
    }


def test_output_is_utf8_in_c_locale_and_ignores_broken_pipe(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Library.create("congener-data/big") as library:
        fields = {"note": "µ" * 10_000}
        library.add({"id": f"α-{n}", "smiles": "CCO", "fields": fields} for n in range(600))
    ascii_environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "export", "big"], env=ascii_environment, **pipes) as process:
        assert process.stdout.readline() == b"id,smiles,note\n"
        assert process.stdout.readline().startswith("α-0,CCO,µµ".encode())
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_full_stdout_device_prints_one_error_line(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Path("/dev/full").open("w") as full_device:
        process = subprocess.run(
            [*COMMAND, "--version"], stdout=full_device, stderr=subprocess.PIPE
        )
    assert (process.returncode, process.stderr) == (1, b"error: No space left on device\n")


def test_sigterm_during_load_removes_new_library():
    os.mkfifo("slow.smi")
    load = [*COMMAND, "load", "new", "slow.smi"]
    with subprocess.Popen(load, stderr=subprocess.PIPE) as process, Path("slow.smi").open("w"):
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stderr.read()) == (130, b"interrupted\n")
    assert not Path("congener-data/new").exists()


def test_load_after_sigkill_accepts_different_fingerprint(run_cli):
    os.mkfifo("slow.smi")
    load = [*COMMAND, "load", "new", "slow.smi"]
    with subprocess.Popen(load) as process, Path("slow.smi").open("w"):
        assert run_cli("info", "new", "--json").parse_json()["compounds"] == 0
        process.kill()
    Path("quick.smi").write_text("CCO a\n")
    assert run_cli("load", "new", "quick.smi", "--fingerprint", "atompair").code == 0
    assert run_cli("info", "new", "--json").parse_json()["fingerprint"] == "atompair"
