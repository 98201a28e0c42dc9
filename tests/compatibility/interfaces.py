"""Clients of the documented interfaces, which work with any release from 0.2.0 on."""

import os
import re
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager
from importlib import import_module

import httpx
from typer.testing import CliRunner


def import_cli_app(checkout):
    """Return the Typer application in the module of the `congener` entry point."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    return import_module(project["scripts"]["congener"].partition(":")[0]).app


def run_cli(checkout, data_directory, *arguments):
    """Run a command that must succeed, and return its standard output."""
    arguments = [*map(str, arguments), "--data", str(data_directory)]
    result = CliRunner().invoke(import_cli_app(checkout), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def wait_until(condition, timeout_seconds=300):
    """Return the first truthy result of `condition`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition not met in {timeout_seconds} seconds"
        time.sleep(0.05)
    return result


def build_auth_header(api_key):
    return {"Authorization": f"Bearer {api_key}"}


@contextmanager
def run_server(data_directory, log_path):
    """Run `congener serve` on a free loopback port, and yield a client with no API key."""
    command = [sys.executable, "-m", "congener_service", "serve", "--port", "0", "--workers", "1"]
    environment = os.environ | {"CONGENER_DATA": str(data_directory)}
    with log_path.open("w") as log_file:
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stderr=log_file
        )

    def find_base_url():
        log = log_path.read_text()
        assert process.poll() is None, log
        return re.search(r"(http://127\.0\.0\.1:\d+)\D", log)

    try:
        base_url = wait_until(find_base_url)[1]
        with httpx.Client(base_url=base_url, timeout=300, trust_env=False) as client:
            yield client
    finally:
        process.terminate()
        process.wait()


@contextmanager
def run_service_with_library(checkout, directory):
    """Serve one empty library from `directory`, and yield a client with a write key."""
    data_directory = directory / "data"
    api_key = run_cli(checkout, data_directory, "keys", "add", "test", "--role", "write").strip()
    with run_server(data_directory, directory / "server.log") as client:
        client.headers.update(build_auth_header(api_key))
        client.put("/v1/libraries/empty").raise_for_status()
        yield client
