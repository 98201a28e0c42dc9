"""The commands `list`, `info`, `export`, `delete` and `drop`."""

from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.filesize import decimal

from congener.errors import NotFoundError, StorageError
from congener_service.cli.catalogs import (
    connect_to_service,
    select_catalog,
)
from congener_service.cli.common_options import (
    Data,
    Json,
    Name,
    Url,
    Yes,
    open_catalog,
    open_data_directory,
    read_settings,
)
from congener_service.cli.output_file import Out, redirect_output, select_format
from congener_service.cli.table_output import write_table
from congener_service.cli.terminal import (
    confirm_if_interactive,
    format_count,
    print_message,
    write_json,
    write_lines,
    write_output,
)

if TYPE_CHECKING:
    from congener.chemistry.fingerprinter import FingerprintConfig
    from congener.client.group import FingerprintSettings
    from congener.storage.data_directory import DataDirectory

_ExportFormat = Literal["smiles", "csv", "sdf", "jsonl", "xlsx", "parquet"]


def list_libraries(*, json: Json = False, data: Data = None, url: Url = None) -> None:
    """List the libraries."""
    if service := connect_to_service(data, url):
        with service:
            listing, location = service.list_libraries(), service.url
        libraries, unreadable = (
            [info.model_dump() for info in listing.libraries],
            listing.unreadable,
        )
    else:
        directory = open_data_directory(data)
        (libraries, unreadable), location = _read_library_infos(directory), str(directory.path)
    if json:
        write_json({"libraries": libraries, "unreadable": unreadable})
    elif libraries:
        columns = ["name", "compounds", "fingerprint", "standardize", "disk"]
        write_table(columns, map(itemgetter(*columns), map(_format_info, libraries)))
    elif not unreadable:
        print_message(
            f"there is no library in {location}. Create one with: congener load NAME FILE"
        )
    if unreadable:
        raise StorageError("; ".join(f"{entry['name']}: {entry['error']}" for entry in unreadable))


def show_library_info(
    name: Name, *, json: Json = False, data: Data = None, url: Url = None
) -> None:
    """Describe a library."""
    with select_catalog(data, url) as catalog:
        info = catalog.open(name).info().model_dump()
    if json:
        write_json(info)
    else:
        write_lines(f"{key:<13}{value}" for key, value in _format_info(info).items())


def export_library(
    name: Name,
    *,
    format: Annotated[
        _ExportFormat | None,
        typer.Option(help="Default: csv, or jsonl for a counts library."),
    ] = None,
    out: Out = None,
    data: Data = None,
    url: Url = None,
) -> None:
    """Print a library as a file that loads back to the same ids, structures and fields."""
    from congener.models.export_settings import describe_settings, select_custom_settings

    format = select_format(format, out, _ExportFormat)
    with redirect_output(out):
        config = _write_export(name, format, data, url)
    if settings := select_custom_settings(config.fingerprint, config.standardize):
        print_message(f"to keep its settings, load it with {describe_settings(settings)}")


def delete_compounds(
    name: Name,
    ids: Annotated[list[str], typer.Argument(metavar="ID", help="The compounds' ids.")],
    *,
    data: Data = None,
    url: Url = None,
) -> None:
    """Delete every compound that the ids name. If an id is unknown, nothing is deleted."""
    with select_catalog(data, url) as catalog:
        print_message(f"deleted {format_count(catalog.open(name).delete(*ids), 'compound')}")


def drop_library(name: Name, *, yes: Yes = False, data: Data = None, url: Url = None) -> None:
    """Delete a library permanently."""

    def confirm_drop(names: list[str]) -> None:
        if name in names:
            confirm_if_interactive(f"Permanently delete the library {name}?")

    if service := connect_to_service(data, url):
        with service:
            confirm_drop([] if yes else service.list_names())
            service.drop(name)
    else:
        from congener.sharding import removal

        directory = open_data_directory(data)
        confirm_drop([] if yes else directory.list_names())
        removal.drop_library(directory, name)
    print_message(f"dropped {name}")


def _write_export(
    name: str, format: _ExportFormat | None, data: Path | None, url: str | None
) -> "FingerprintConfig | FingerprintSettings":
    """Print a library, and return its settings. An unsharded one is read without numba."""
    from congener.storage.library_directory import is_sharded, open_database

    service = connect_to_service(data, url)
    if service or is_sharded(path := open_data_directory(data).find_library(name)):
        with service or open_catalog(data) as catalog:
            library = catalog.open(name)
            config = library.fingerprint_config
            write_output(library.export(format))
            return config

    from congener.library.database_export import export_database, read_fingerprint_config

    with closing(open_database(path)) as database:
        write_output(export_database(database, format, read_settings(data).limits))
        return read_fingerprint_config(database)


def _read_library_infos(
    directory: "DataDirectory",
) -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    """Return the metadata of each library, and the name and the error of each unreadable one."""
    libraries, unreadable = [], []
    for name in directory.list_names():
        try:
            libraries.append(_read_library_info(directory, name))
        except NotFoundError:  # dropped concurrently
            continue
        except StorageError as error:
            unreadable.append({"name": name, "error": str(error)})
    return libraries, unreadable


def _read_library_info(directory: "DataDirectory", name: str) -> dict[str, Any]:
    """Read an unsharded library's metadata from its database, without importing numba."""
    from congener.storage.library_directory import is_sharded, open_database
    from congener.storage.library_info import describe_library

    path = directory.find_library(name)
    if is_sharded(path):
        with open_catalog(directory.path) as catalog:
            return catalog.open(name).info().model_dump()
    with closing(open_database(path)) as database:
        return describe_library(database).model_dump()


def _format_info(info: dict[str, Any]) -> dict[str, str]:
    values = {key: str(value) for key, value in info.items() if value is not None}
    del values["disk_bytes"]
    values.pop("unreadable_compounds", None)
    if unreadable_count := info["unreadable_compounds"]:
        values["unreadable"] = f"{unreadable_count:,}, which `congener check` lists"
    return values | {
        "compounds": f"{info['compounds']:,}",
        "fields": ", ".join(info["fields"]) or "none",
        "disk": decimal(info["disk_bytes"]),
    }
