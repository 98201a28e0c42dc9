"""Markdown tables, printed one row at a time."""


def print_row(*cells: object) -> None:
    """Print a table row, with three decimals for floats under 10 and one for larger floats."""
    formatted = (
        f"{cell:,.{3 if cell < 10 else 1}f}" if isinstance(cell, float) else cell for cell in cells
    )
    print("|", " | ".join(map(str, formatted)), "|", flush=True)


def print_header(*column_names: str) -> None:
    """Start a table."""
    print()
    print_row(*column_names)
    print("|---" * len(column_names) + "|", flush=True)
