import sys
from itertools import count

import pytest

from congener_service.cli import terminal


@pytest.fixture
def fake_clock(monkeypatch):
    """Advance the monotonic clock by six seconds on each call."""
    seconds = count(1, 6)
    monkeypatch.setattr(terminal, "monotonic", lambda: next(seconds))
    yield
    terminal.hide_progress()


def test_output_escapes_control_characters_only_on_terminal(capsys, monkeypatch):
    text = "a\t\x1b]0;title\x07\x9b\n"
    terminal.write_output([text])
    assert capsys.readouterr().out == text
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    terminal.write_output([text])
    assert capsys.readouterr().out == "a\t\\x1b]0;title\\x07\\x9b\n"


def test_progress_logs_periodically_without_terminal(capsys, fake_clock):
    for fraction in 0.1, 0.2, 0.3, 0.4:
        terminal.show_progress("reading", fraction)
    assert capsys.readouterr() == ("", "reading: 30%\n")


def test_message_clears_progress_bar(capsys, monkeypatch, fake_clock):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for fraction in None, None, 0.5:
        terminal.show_progress("[red]reading", fraction)
    terminal.print_message("done")
    out, err = capsys.readouterr()
    assert out == ""
    assert "[red]reading" in err
    assert "50%" in err
    assert err.endswith("\x1b[2Kdone\n")
