"""The `congener` command: process setup, and conversion of errors to exit codes."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import typer

from congener.errors import CongenerError, InvalidInputError
from congener_service.cli.application import create_app
from congener_service.cli.catalogs import URL_VARIABLE
from congener_service.cli.terminal import hide_progress, print_message

_EXIT_FAILURE = 1
_EXIT_INTERRUPTED = 130
_GC_THRESHOLD = 20_000
_FIRST_GC_THRESHOLD = 400_000  # more objects than the imports of a search allocate
_LOCAL_COMMANDS = {"keys", "backup", "restore", "serve"}


def __getattr__(name: str) -> typer.Typer:
    """Provide `app`, the application with all its commands, to tools that inspect it."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return create_app()


def run_command(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code. An error prints one line, without a traceback."""
    exit_code = 0
    try:
        _reject_service_for_local_command(arguments)
        create_app(next(iter(arguments), None))(arguments, prog_name="congener")
    except SystemExit as system_exit:  # typer handles usage errors, a broken pipe and Ctrl-C
        exit_code = system_exit.code if isinstance(system_exit.code, int) else _EXIT_FAILURE
        if exit_code == _EXIT_INTERRUPTED:
            print_message("interrupted")
    except Exception as error:
        exit_code = _EXIT_FAILURE
        print_message(f"error: {_format_error(error)}")
    hide_progress()
    return exit_code


def main() -> None:
    """Configure the process, run the command in `sys.argv` and exit."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # SIGTERM must roll back a load as SIGINT does. PID 1 in a container has no default handler.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _defer_first_collection()
    # OpenBLAS's idle threads otherwise spin for 2**28 cycles after it is loaded.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Looking for plugins reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    exit_code = run_command(sys.argv[1:])
    gc.freeze()  # skips the collection at interpreter exit
    with suppress(OSError):  # already reported; the flush at interpreter exit would raise it again
        sys.stdout.close()
    sys.exit(exit_code)


def _defer_first_collection() -> None:
    """Collect no garbage during imports, whose objects all stay alive."""

    def lower_threshold(*_: object) -> None:
        gc.set_threshold(_GC_THRESHOLD)
        gc.callbacks.remove(lower_threshold)

    gc.set_threshold(_FIRST_GC_THRESHOLD)
    gc.callbacks.append(lower_threshold)


def _reject_service_for_local_command(arguments: Sequence[str]) -> None:
    """Raise if a command that needs the data directory seems to be meant for a service."""
    options = {argument.partition("=")[0] for argument in arguments[1:]}
    if not arguments or arguments[0] not in _LOCAL_COMMANDS or options & {"-h", "--help"}:
        return
    has_directory = "--data" in options or os.environ.get("CONGENER_DATA")
    is_url_implied = os.environ.get(URL_VARIABLE) and not has_directory and arguments[0] != "serve"
    if "--url" in options or is_url_implied:
        raise InvalidInputError(
            f"{arguments[0]} is local only, and cannot use --url or {URL_VARIABLE}. Run it on the "
            "service's machine, with --data"
        )


def _format_error(error: Exception) -> str:
    if isinstance(error, CongenerError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"internal error in Congener, please report it: {error!r}"
