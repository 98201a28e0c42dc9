"""The manual's examples run as written, and the manual covers every command and setting.

A page's `sh` and `python` blocks run in order in an empty directory, and keep their variables. An
`output` block is what the `sh` block before it prints. Any other language, such as `console`, is
only shown. A page whose examples call localhost:8000 is given a service on a free port: the demo
for the README, and otherwise the page's own data directory, with a write key in `KEY`.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import urlsplit

import pytest
import typer

import congener
from congener_service.auth.api_keys import ApiKeyStore
from congener_service.cli.main import app
from congener_service.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
CODE_BLOCK = re.compile(r"^```(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SERVICE_ADDRESS = re.compile(r"(?:localhost|127\.0\.0\.1):8000")
TIMEOUT_SECONDS = 300  # includes compiling the kernels


def extract_examples(page):
    blocks = CODE_BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in blocks if block[0] in ("sh", "python", "output")]


@pytest.fixture
def working_directory(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("CONGENER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CONGENER_WORKERS", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if sys.dont_write_bytecode:  # or every command would compile numba's sources again
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    return tmp_path


@contextmanager
def run_process_group(command, **options):
    """Run `command` in a new process group, and terminate the group on exit."""
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


@contextmanager
def run_service(*options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, port = listener.getsockname()
    with run_process_group(["congener", "serve", "--port", str(port), *options]) as server:
        for _ in range(10 * TIMEOUT_SECONDS):
            assert server.poll() is None, "the service stopped"
            with suppress(ConnectionRefusedError), socket.create_connection((host, port)):
                break
            time.sleep(0.1)
        yield f"{host}:{port}"


def run_shell(script, variables):
    """Return the stdout of `script`. Shell variables persist in the file `variables`."""
    full_script = f"set -aeo pipefail; source {variables}\n{script}\nexport -p > {variables}"
    with TemporaryFile() as output:
        with run_process_group(["bash", "-c", full_script], stdout=output) as shell:
            assert shell.wait(TIMEOUT_SECONDS) == 0, f"this example failed:\n{script}"
        output.seek(0)
        return output.read().decode()


@pytest.mark.parametrize("page", [*filter(extract_examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, working_directory, monkeypatch):
    examples, namespace, shell_output = extract_examples(page), {"__name__": "__main__"}, None
    variables = working_directory / ".variables"
    variables.touch()
    with ExitStack() as exit_stack:
        address = None
        if any(SERVICE_ADDRESS.search(code) for _, code in examples):
            monkeypatch.setenv(
                "KEY", ApiKeyStore("congener-data").add_key("reader of the manual", "write")
            )
            address = exit_stack.enter_context(
                run_service(*["--demo"] * (page.name == "README.md"))
            )
        for language, text in examples:
            code = SERVICE_ADDRESS.sub(address, text) if address else text
            if language == "python":
                exec(compile(code, f"an example in {page.name}", "exec"), namespace)
            elif language == "sh":
                shell_output = run_shell(code, variables)
            else:
                assert shell_output.strip() == code.strip()


def iterate_commands(group=None, prefix="congener"):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from iterate_commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def is_mentioned(name):
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", MANUAL)


def test_every_command_is_documented():
    assert [name for name, _ in iterate_commands() if not is_mentioned(name)] == []


def test_every_option_is_documented():
    """An option is documented by its flag, or by its name in Python and HTTP."""
    missing = [
        f"{name} {option.opts[0]}"
        for name, command in iterate_commands()
        for option in command.params
        if option.opts[0].startswith("-")
        and not any(map(is_mentioned, [*option.opts, f"`{option.name}`"]))
    ]
    assert missing == []


def test_every_setting_is_documented_with_its_default():
    rows = dict(re.findall(r"^\| `CONGENER_(\w+)` \| ([^|]*) \|", MANUAL, re.MULTILINE))
    assert [name for name in Settings.model_fields if name.upper() not in rows] == []
    for name, field in Settings.model_fields.items():
        if type(field.default) in (int, float):
            assert float(rows[name.upper()].replace(",", "")) == field.default, name


def test_every_public_python_name_is_documented():
    reference = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in congener.__all__ if not re.search(rf"`{name}\b", reference)] == []


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def has_link_target(page, link):
    target = page.parent / link.path if link.path else page
    return target.exists() and (not link.fragment or link.fragment in list_anchors(target))


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "ARCHITECTURE.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name
)
def test_relative_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", read_prose(page))
    links = map(urlsplit, re.findall(r"\]\(([^)\s]+)\)", prose))
    relative_links = [link for link in links if not link.scheme]
    assert [link.geturl() for link in relative_links if not has_link_target(page, link)] == []
