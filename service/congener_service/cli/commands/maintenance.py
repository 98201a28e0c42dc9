"""The commands `check`, `backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from congener.errors import ConflictError, NotFoundError, StorageError
from congener_service.cli.catalogs import select_catalog
from congener_service.cli.common_options import Data, Name, Url, Yes, open_catalog
from congener_service.cli.terminal import (
    confirm_if_interactive,
    format_count,
    print_message,
    write_lines,
)

_File = Annotated[Path, typer.Argument(metavar="FILE", help="The backup file.")]


def check_library(name: Name, *, data: Data = None, url: Url = None) -> None:
    """Verify a library's integrity, and rebuild any corrupt index segment."""
    with select_catalog(data, url) as catalog:
        library = catalog.open(name)
        faults, repairs = library.check()
        write_lines(f"fault: {fault}" for fault in faults)
        write_lines(f"repaired: {repair}" for repair in repairs)
        if faults:
            raise StorageError(
                f"{name} failed the check. If its database is corrupt, restore a backup with: "
                f"congener restore {name} FILE --replace"
            )
        write_lines([f"{name} is sound, and holds {format_count(len(library), 'compound')}"])


def back_up_library(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The library name.")] = None,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="The backup file.")] = None,
    *,
    output_directory: Annotated[
        Path | None,
        typer.Option("--all", metavar="DIRECTORY", help="Write NAME.backup for every library."),
    ] = None,
    data: Data = None,
) -> None:
    """Copy a library to one file. Searches and edits can run concurrently."""
    if output_directory is not None and name is None:
        with open_catalog(data) as catalog:
            if not (paths := catalog.backup_all(output_directory)):
                raise NotFoundError(f"there is no library to back up in {catalog.path}")
        for path in paths:
            print_message(f"copied {path.stem} to {path}")
    elif output_directory is None and name is not None and file is not None:
        with open_catalog(data) as catalog:
            catalog.open(name).backup(file)
        print_message(f"copied {name} to {file}")
    else:
        raise typer.BadParameter("pass either NAME and FILE, or --all DIRECTORY")


def restore_library(
    name: Name,
    file: _File,
    *,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace an existing library of that name.")
    ] = False,
    yes: Yes = False,
    data: Data = None,
) -> None:
    """Create a library from a backup, and build its index."""
    with open_catalog(data) as catalog:
        if replace and not yes and name in catalog.list_names():
            confirm_if_interactive(f"Replace all contents of the library {name} with {file}?")
        try:
            library = catalog.restore(name, file, replace=replace)
        except ConflictError as error:
            # With `replace`, the conflict is that only one of the two is sharded.
            remedy = "drop it first" if replace else "add --replace"
            raise ConflictError(f"{error}. Choose another name, or {remedy}") from None
        print_message(f"restored {name}, with {format_count(len(library), 'compound')}")
