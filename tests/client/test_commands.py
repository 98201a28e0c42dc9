"""A command prints the same with `--url` as with `--data`."""

import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from tests.service.cli.conftest import isolate_environment, run_cli  # noqa: F401
from tests.support.servers import ASPIRIN

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def set_service_variables(isolate_environment, service, monkeypatch):
    monkeypatch.setenv("CONGENER_URL", service.url)
    monkeypatch.setenv("CONGENER_KEY", service.key)
    rows = [ASPIRIN, "C1CC", "CCCCO", "CCN", "OCCCC"]
    Path("queries.smi").write_text("".join(f"{text} q{n}\n" for n, text in enumerate(rows)))


@pytest.mark.parametrize(
    "command",
    [
        f"search main,owned {ASPIRIN} --where price<5 --contains c1cnccc1 --not-in owned",
        "search main --id aspirin --format json",
        "search main --queries queries.smi -k 2 --format sdf",
        "search main C1CC",
        "search absent C",
        "find main --limit 2 --format csv",
        "find main,owned --all --unique parent --format csv",
        "lookup main --queries queries.smi --format csv",
        "neighbors sharded -k 1",
        "cluster main --threshold 0.5",
        "pick main -n 2 --avoid owned --format json",
        "split main --threshold 0.5",
        "list",
        "info main",
        "export main --format jsonl",
        "check main",
        "delete main aspirin absent",
        "rename main owned",
        "copy main owned",
        "load main absent.csv",
        "load main queries.smi --dry-run",
    ],
)
def test_output_equals_local_output(run_cli, service, command):
    expected = run_cli(*command.split(), "--data", service.local.path)
    assert (expected.code, "report it" in expected.err) in [(0, False), (1, False)]
    assert run_cli(*command.split()) == expected


def test_load_and_update_equal_local_commands(run_cli, service):
    Path("assay.csv").write_text("id,pIC50\nq0,7.5\nabsent,1\n")
    outputs = []
    for target in ["--data", service.local.path], ["--url", service.url]:
        load = run_cli("load", "new", "queries.smi", "--rejects", "rejects.csv", *target)
        update = run_cli("load", "new", "assay.csv", "--mode", "update", *target)
        outputs.append((load, update, Path("rejects.csv").read_text()))
        assert run_cli("drop", "new", *target) == (0, "", "dropped new\n")
    assert outputs[0] == outputs[1]
    assert "2 rows: 1 changed, 0 unchanged, 1 rejected\n" in update.out


def test_search_imports_no_chemistry():
    script = (
        "import sys; from congener_service.cli.main import run_command\n"
        "for options in '--queries queries.smi --out a.csv', 'CO --out a.xlsx', 'CO', \\\n"
        "        'CO --format sdf':\n"
        "    assert run_command(['search', 'main', '-k', '2', *options.split()]) == 0\n"
        "import congener, os\n"
        "catalog = congener.connect(os.environ['CONGENER_URL'], os.environ['CONGENER_KEY'])\n"
        "assert '<img' in catalog.open('main').lookup('CCCCCCO')._repr_html_()\n"
        "assert catalog.load('main', [('..', 'CCCCCCO')]).unchanged == 1\n"
        "assert not {'numpy', 'numba', 'rdkit', 'faiss'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(Path("a.csv").read_text().splitlines()) == 1 + 4 * 2
    assert openpyxl.load_workbook("a.xlsx").active.max_row == 3


@pytest.mark.parametrize("command", ["keys list", "backup main a", "serve --url http://a"])
def test_local_only_command_rejects_service(run_cli, command):
    assert "is local only" in run_cli(*command.split()).get_error_line()


def test_conflicting_targets_are_rejected(run_cli, service):
    assert run_cli("list", "--data", ".", "--url", service.url).code == 2
    assert "use --url" in run_cli("list", "--data", service.url).get_error_line()
