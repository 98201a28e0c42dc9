"""The commands `keys add`, `keys list` and `keys revoke`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from congener_service.auth.expiry import parse_expiry
from congener_service.cli.common_options import Data, read_settings
from congener_service.cli.table_output import write_table
from congener_service.cli.terminal import print_message, write_lines

if TYPE_CHECKING:
    from congener_service.auth.api_keys import ApiKeyStore, KeyInfo

_TIME_FORMAT = "%Y-%m-%d %H:%M %Z"

_Label = Annotated[str, typer.Argument(metavar="LABEL", help="The key's owner or purpose.")]

app = typer.Typer(help="Add, list and revoke API keys.", no_args_is_help=True)


@app.command("add")
def add_key(
    label: _Label,
    *,
    role: Annotated[
        Literal["read", "write"], typer.Option(help="A write key may also load, edit and drop.")
    ],
    library: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Scope the key to this library. Repeat it for several."),
    ] = None,
    expires: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="A duration such as 90d or 12h, or a date in UTC."),
    ] = None,
    data: Data = None,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    names = [name.strip() for text in library for name in text.split(",")] if library else None
    expiry = None if expires is None else parse_expiry(expires, datetime.now(UTC))
    write_lines([_open_key_store(data).add_key(label, role, names, expiry)])
    print_message("Keep this key: it cannot be shown again")


@app.command("list")
def list_keys(*, data: Data = None) -> None:
    """List the keys' labels, roles, libraries and expiry times."""
    store = _open_key_store(data)
    rows = [
        [
            key.label,
            key.role,
            key.created.strftime(_TIME_FORMAT),
            _format_scope(store.list_library_names(key)),
            _format_expiry(key),
        ]
        for key in store.list_keys()
    ]
    if rows:
        write_table(["label", "role", "created", "libraries", "expires"], rows)
    else:
        print_message("there are no keys. Create one with: congener keys add LABEL --role write")


@app.command("revoke")
def revoke_key(label: _Label, *, data: Data = None) -> None:
    """Revoke a key. A running service rejects it from the next request on."""
    _open_key_store(data).revoke_key(label)
    print_message(f"revoked {label}")


def _format_scope(library_names: list[str] | None) -> str:
    return "(all)" if library_names is None else ",".join(library_names) or "(none)"


def _format_expiry(key: "KeyInfo") -> str:
    if key.expires is None:
        return "never"
    return key.expires.strftime(_TIME_FORMAT) + (" (expired)" if key.is_expired else "")


def _open_key_store(data: Path | None) -> "ApiKeyStore":
    from congener_service.auth.api_keys import ApiKeyStore

    return ApiKeyStore(read_settings(data).data)
