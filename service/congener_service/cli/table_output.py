"""Aligned text tables. Cells are never truncated or wrapped, so that they can be copied."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, islice

from rich.cells import cell_len

from congener_service.cli.terminal import (
    escape_control_characters,
    format_count,
    print_message,
    write_output,
)

_COLUMN_SEPARATOR = "  "
_WIDTH_SAMPLE_SIZE = 1_000
_MAX_COLUMN_WIDTH = 100  # a longer cell misaligns only its own row


def write_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, optional: Sequence[str] = ()
) -> None:
    """Stream `rows` under `header`. A terminal omits `optional` columns that do not fit."""
    escaped_rows = (
        [escape_control_characters(cell) for cell in row]
        for row in chain([[*header, *optional]], rows)
    )
    sample = list(islice(escaped_rows, _WIDTH_SAMPLE_SIZE))
    columns = zip(*sample, strict=True)
    widths = [min(_MAX_COLUMN_WIDTH, max(map(cell_len, column))) for column in columns]
    visible_count = max(len(header), _count_visible_columns(widths))
    write_output(
        _format_row(cells[:visible_count], widths) for cells in chain(sample, escaped_rows)
    )
    if hidden_count := len(widths) - visible_count:
        print_message(
            f"{format_count(hidden_count, 'more field')} would not fit; "
            "CSV and JSON include all fields"
        )


def _count_visible_columns(widths: Sequence[int]) -> int:
    if not sys.stdout.isatty():
        return len(widths)
    available_width = shutil.get_terminal_size().columns + len(_COLUMN_SEPARATOR)
    return sum(
        end <= available_width
        for end in accumulate(width + len(_COLUMN_SEPARATOR) for width in widths)
    )


def _format_row(cells: Sequence[str], widths: Sequence[int]) -> str:
    padded = (
        cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=False)
    )
    return _COLUMN_SEPARATOR.join(padded).rstrip(" ") + "\n"
