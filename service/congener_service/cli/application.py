"""The Typer application, and the table of its commands."""

from pkgutil import resolve_name
from typing import Annotated

import typer

from congener_service.cli.terminal import write_output

# The function or the Typer application of each command, in the package `commands`.
_COMMANDS = {
    "serve": "serve:serve_libraries",
    "load": "load:load_files",
    "search": "search:search_libraries",
    "find": "find:find_compounds",
    "lookup": "lookup:look_up_compounds",
    "neighbors": "search:list_neighbors",
    "cluster": "analysis:cluster_compounds",
    "pick": "analysis:pick_compounds",
    "split": "analysis:split_compounds",
    "list": "libraries:list_libraries",
    "info": "libraries:show_library_info",
    "export": "libraries:export_library",
    "delete": "libraries:delete_compounds",
    "copy": "copying:copy_library",
    "rename": "copying:rename_library",
    "drop": "libraries:drop_library",
    "check": "maintenance:check_library",
    "backup": "maintenance:back_up_library",
    "restore": "maintenance:restore_library",
    "sketch": "sketches:write_sketches",
    "compare": "sketches:compare_items",
    "accuracy": "sketches:measure_accuracy",
    "keys": "keys:app",
}


def create_app(command_name: str | None = None) -> typer.Typer:
    """Return the application. If `command_name` is a command, no other one is imported."""
    app = typer.Typer(
        callback=_parse_global_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"max_content_width": 100, "help_option_names": ["-h", "--help"]},
    )
    for name in [command_name] if command_name in _COMMANDS else _COMMANDS:
        command = resolve_name(f"{__package__}.commands.{_COMMANDS[name]}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, short_help=_summarize_help(command.info.help))
        else:
            app.command(name, short_help=_summarize_help(command.__doc__))(command)
    return app


def _summarize_help(text: str | None) -> str:
    return (text or "").partition(". ")[0].rstrip(".")


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        write_output([f"congener {version('congener')}\n"])
        raise typer.Exit


def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact chemical similarity search over unfolded count fingerprints."""
