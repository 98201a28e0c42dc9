"""Terminal I/O: results go to stdout; messages, prompts and progress go to stderr."""

import json
import re
import sys
from collections.abc import Iterable
from itertools import chain
from time import monotonic
from typing import TYPE_CHECKING, Any

import typer

from congener.errors import CancelledError
from congener.option_names import replace_option_names

if TYPE_CHECKING:
    from rich.progress import Progress

# C0 and C1 controls, Unicode line separators and bidirectional formatting characters.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_CONTROL_CHARACTERS_EXCEPT_TAB_AND_NEWLINE = re.compile(rf"(?![\t\n]){_CONTROL_CHARACTERS.pattern}")
_OPTION_NAMES = """all after alpha approximate avoid beta contains decimal_separator dim diverse
    dry_run exclude_alerts fingerprint fit force format id_column kind kmer lacks limit measure
    method min_count mode not_in num_blocks precompute probes replace scheduler seed shards
    skip_known standardize structure_column test_fraction threshold unique where"""
_FLAGS = {name: f"--{name.replace('_', '-')}" for name in _OPTION_NAMES.split()}
_FLAGS |= {"k": "-k", "n": "-n"}
_PROGRESS_BAR_DELAY_SECONDS = 0.3
_PROGRESS_LOG_INTERVAL_SECONDS = 10


def escape_control_characters(text: str) -> str:
    """Return `text` as one line, with control characters replaced by escape sequences."""
    return _CONTROL_CHARACTERS.sub(_escape_match, text)


def format_option_names(message: str) -> str:
    """Return a message of the library with each option name as its flag."""
    return replace_option_names(message, _FLAGS)


def format_count(count: int, noun: str) -> str:
    """Return `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def write_output(chunks: Iterable[str | bytes]) -> None:
    """Stream `chunks` to stdout. Control characters are escaped only if stdout is a terminal."""
    is_terminal = sys.stdout.isatty()
    for chunk in chunks:
        if is_terminal:
            hide_progress()
        if isinstance(chunk, bytes):
            sys.stdout.buffer.write(chunk)
        elif is_terminal:
            sys.stdout.write(_CONTROL_CHARACTERS_EXCEPT_TAB_AND_NEWLINE.sub(_escape_match, chunk))
        else:
            sys.stdout.write(chunk)
    sys.stdout.flush()


def write_formatted_output(chunks: Iterable[str | bytes], format: str) -> None:
    """Stream `chunks` of a file in `format`. JSON gets the final newline that it lacks."""
    write_output(chain(chunks, ["\n"] if format == "json" else []))


def write_lines(lines: Iterable[str]) -> None:
    """Write `lines` to stdout, with control characters escaped."""
    write_output(f"{escape_control_characters(line)}\n" for line in lines)


def write_json(value: Any) -> None:
    """Write `value` to stdout as one JSON document."""
    write_output([json.dumps(value, ensure_ascii=False, indent=2), "\n"])


def print_message(message: str) -> None:
    """Write `message` to stderr as one line."""
    hide_progress()
    print(escape_control_characters(format_option_names(message)), file=sys.stderr, flush=True)


def is_interactive() -> bool:
    """Return whether both stdin and stderr are terminals."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def prompt_confirmation(prompt: str) -> bool:
    """Show a yes/no `prompt`. The default is no."""
    hide_progress()
    return typer.confirm(escape_control_characters(format_option_names(prompt)), err=True)


def confirm_if_interactive(prompt: str) -> None:
    """Raise `CancelledError` if the user declines `prompt`. Do nothing without a terminal."""
    if is_interactive() and not prompt_confirmation(prompt):
        raise CancelledError("nothing was changed")


class _ProgressDisplay:
    """A progress bar on a terminal, otherwise periodic log lines. Both start after a delay."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._idle_since: float | None = None

    def show_progress(self, stage: str, fraction: float | None) -> None:
        stage, now = escape_control_characters(stage), monotonic()
        self._idle_since = self._idle_since or now
        if not self._bar and sys.stderr.isatty():
            if now - self._idle_since > _PROGRESS_BAR_DELAY_SECONDS:
                self._bar = _create_progress_bar()
        elif not self._bar and now - self._idle_since > _PROGRESS_LOG_INTERVAL_SECONDS:
            print_message(stage if fraction is None else f"{stage}: {fraction:.0%}")
        if bar := self._bar:
            [task] = bar.tasks
            task.total = None if fraction is None else 1  # None is indeterminate
            bar.update(task.id, description=stage, completed=fraction or 0)
            bar.start()

    def hide_progress(self) -> None:
        bar, self._bar, self._idle_since = self._bar, None, None
        if bar:
            bar.stop()


def _create_progress_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("")
    return bar


def _escape_match(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


_progress_display = _ProgressDisplay()
show_progress = _progress_display.show_progress
hide_progress = _progress_display.hide_progress
