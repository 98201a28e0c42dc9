"""The `congener` command line: the Typer application and terminal output."""
