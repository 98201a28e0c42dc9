"""Options that several commands share, and the settings and catalog that they select."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from congener.errors import InvalidInputError
from congener_service.cli.terminal import show_progress

if TYPE_CHECKING:
    from congener.catalog import Catalog
    from congener.storage.data_directory import DataDirectory
    from congener_service.settings import Settings

Data = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="The data directory. Default: CONGENER_DATA, or ./congener-data.",
    ),
]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="A service to use, with the key in CONGENER_KEY. Default: CONGENER_URL.",
    ),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The library name.")]
Names = Annotated[str, typer.Argument(metavar="NAME[,NAME...]", help="The libraries.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Skip the confirmation prompt.")]
StructureColumn = Annotated[
    str | None, typer.Option(metavar="C", help="Column name or 1-based number. Default: detect.")
]
IdColumn = StructureColumn
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, for sharded libraries.")
]


def read_settings(data: Path | None, **options: Any) -> "Settings":
    """Return the environment's settings, overridden by the options that are not None."""
    from pydantic import ValidationError

    from congener.models.validation import format_validation_errors
    from congener_service.settings import Settings

    options["data"] = data
    overrides = {name: value for name, value in options.items() if value is not None}
    try:
        return Settings(**overrides)
    except ValidationError as error:
        errors = [
            detail | {"loc": _get_option_names(detail["loc"], overrides)}
            for detail in error.errors()
        ]
        raise InvalidInputError(format_validation_errors(errors)) from None


def open_catalog(data: Path | None, scheduler: str | None = None) -> "Catalog":
    """Open the catalog of the data directory. The caller must close it."""
    return _read_catalog_settings(data, scheduler).open_catalog(show_progress)


def open_data_directory(data: Path | None) -> "DataDirectory":
    """Open the data directory without importing RDKit, numba or FAISS."""
    from congener.storage.data_directory import DataDirectory

    return DataDirectory(_read_catalog_settings(data).data)


def _read_catalog_settings(data: Path | None, scheduler: str | None = None) -> "Settings":
    settings = read_settings(data, scheduler=scheduler)
    if str(settings.data).startswith(("http:/", "https:/")):
        raise InvalidInputError("--data must be a directory: for a service, use --url")
    if settings.data.is_file():
        raise InvalidInputError(f"{settings.data} is a file: --data must be a directory")
    return settings


def _get_option_names(location: tuple[Any, ...], overrides: dict[str, Any]) -> list[str]:
    """Map a validation error's `location` to the option or environment variable that set it."""
    return [
        f"--{name.replace('_', '-')}" if name in overrides else f"CONGENER_{name.upper()}"
        for name in location[:1]
    ]
