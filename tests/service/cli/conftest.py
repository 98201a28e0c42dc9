import io
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from congener import Library
from congener.formats.sources import open_source
from congener_service.cli import main

STOCK_CSV = """\
Catalog No,SMILES,Vendor,Price in USD
A-1,CC(=O)Oc1ccccc1C(=O)O,Acme,12.5
A-2,CC(=O)Oc1ccccc1C(=O)[O-].[Na+],Beta,80
A-3,OC(=O)c1ccccc1O,Acme,100
A-4,CC(=O)Oc1ccc(cc1C(=O)O)[N+](=O)[O-],"Core, Inc",240
A-5,CCCCCCCCO,Beta,
A-6,CCCCCCCCCCCCO,Acme,7
"""


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str

    def parse_json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def get_error_line(self):
        """Assert exit code 1 and empty stdout, and return the only error line."""
        assert (self.code, self.out) == (1, "")
        assert "please report it" not in self.err
        [line] = [line for line in self.err.splitlines() if line.startswith("error: ")]
        return line


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("CONGENER_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def run_cli(capsys):
    """Return a function that runs a command in this process."""

    def run_command(*arguments):
        return CommandResult(
            main.run_command([str(argument) for argument in arguments]), *capsys.readouterr()
        )

    return run_command


@pytest.fixture
def stock_library():
    """A small library in the default data directory, loaded from stock.csv."""
    Path("stock.csv").write_text(STOCK_CSV)
    with Library.create("congener-data/stock") as library, open_source("stock.csv") as source:
        library.add({"id": r.id, "smiles": r.structure, "fields": r.fields} for r in source.records)
        yield library


@pytest.fixture
def set_terminal_input(monkeypatch, capsys):
    """Return a function that makes stdin a terminal with one line of input."""

    def set_input(text):
        stdin = io.StringIO(f"{text}\n")
        stdin.isatty = lambda: True
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)

    return set_input
