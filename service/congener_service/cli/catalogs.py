"""The catalog that `--data`, `--url` and the environment select: a directory's or a service's."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import typer

from congener_service.cli.common_options import open_catalog

if TYPE_CHECKING:
    from congener.catalog import Catalog
    from congener.client.catalog import RemoteCatalog
    from congener.client.connection import Connection
    from congener.client.group import RemoteLibraryGroup
    from congener.library.base import BaseLibrary

AnyCatalog: TypeAlias = "Catalog | RemoteCatalog"
AnyLibraries: TypeAlias = "BaseLibrary | RemoteLibraryGroup"

URL_VARIABLE = "CONGENER_URL"


def select_catalog(data: Path | None, url: str | None, scheduler: str | None = None) -> AnyCatalog:
    """Return the service's catalog, or else that of the data directory. The caller closes it."""
    return connect_to_service(data, url, scheduler) or open_catalog(data, scheduler)


def connect_to_service(
    data: Path | None, url: str | None, scheduler: str | None = None
) -> "RemoteCatalog | None":
    """Return the catalog at `url` or at CONGENER_URL, or None to use the data directory."""
    if data is not None and url is not None:
        raise typer.BadParameter("give only one of --data and --url")
    if url is None and (data is not None or not os.environ.get(URL_VARIABLE)):
        return None
    if scheduler:
        raise typer.BadParameter("--scheduler is for --data: a service uses its own scheduler")

    from congener.client.catalog import connect

    return connect(
        os.environ[URL_VARIABLE] if url is None else url,
        os.environ.get("CONGENER_KEY"),
        ca_bundle=os.environ.get("CONGENER_CA_BUNDLE"),
    )


def get_connection(libraries: AnyLibraries) -> "Connection | None":
    """Return the connection of remote `libraries`, without importing the client for local ones."""
    return getattr(libraries, "connection", None)
