"""The commands `copy` and `rename`."""

from typing import Annotated, Literal

import typer

from congener_service.cli.catalogs import (
    connect_to_service,
    select_catalog,
)
from congener_service.cli.common_options import (
    Data,
    Scheduler,
    Url,
    open_data_directory,
)
from congener_service.cli.terminal import format_count, print_message, show_progress

_OldName = Annotated[str, typer.Argument(metavar="OLD", help="The library.")]
_NewName = Annotated[str, typer.Argument(metavar="NEW", help="A name that no library has.")]


def copy_library(
    old: _OldName,
    new: _NewName,
    *,
    fingerprint: Annotated[
        str | None, typer.Option(metavar="F", help="The copy's fingerprint. Default: that of OLD.")
    ] = None,
    standardize: Annotated[
        Literal["parent", "none"] | None,
        typer.Option(help="The copy's standardization. Default: that of OLD."),
    ] = None,
    scheduler: Scheduler = None,
    data: Data = None,
    url: Url = None,
) -> None:
    """Copy a library, optionally with another fingerprint. Ids, fields and order are kept."""
    with select_catalog(data, url, scheduler) as catalog:
        info = catalog.copy(
            old, new, fingerprint=fingerprint, standardize=standardize, progress=show_progress
        ).info()
    count = format_count(info.compounds, "compound")
    print_message(f"copied {old} to {new}, with {count} as {info.fingerprint}")
    if info.unreadable_compounds:
        print_message(
            f"warning: no search finds {format_count(info.unreadable_compounds, 'compound')} that "
            f"could not be fingerprinted. `congener check {new}` lists the ids"
        )


def rename_library(old: _OldName, new: _NewName, *, data: Data = None, url: Url = None) -> None:
    """Rename a library atomically. Its jobs and the keys that are scoped to it follow it."""
    if service := connect_to_service(data, url):
        with service:
            service.rename(old, new, progress=show_progress)
    else:  # unlike a catalog, this imports no RDKit, and renames a corrupt library too
        open_data_directory(data).rename_library(old, new, show_progress)
    print_message(f"renamed {old} to {new}")
