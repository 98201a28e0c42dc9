"""The command `serve`."""

from contextlib import suppress
from typing import Annotated

import typer

from congener_service.cli.common_options import Data, Scheduler, read_settings


def serve_libraries(
    *,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Bind address. Default: 127.0.0.1.")
    ] = None,
    port: Annotated[int | None, typer.Option(metavar="N", help="Default: 8000.")] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Server processes. Default: one for each core and each 2 GB of memory, up to 8.",
        ),
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Serve only a demo library, read-only, without keys.")
    ] = False,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Let every client read and write without a key.")
    ] = False,
    root_path: Annotated[
        str | None, typer.Option(metavar="PREFIX", help="The path prefix under a reverse proxy.")
    ] = None,
    scheduler: Scheduler = None,
    data: Data = None,
) -> None:
    """Serve the libraries over HTTP. Each option is also a CONGENER_ environment variable."""
    settings = read_settings(
        data,
        host=host,
        port=port,
        workers=workers,
        demo=demo or None,
        no_auth=no_auth or None,
        root_path=root_path,
        scheduler=scheduler,
    )

    from congener_service import server

    with suppress(KeyboardInterrupt):  # SIGINT and SIGTERM are a normal shutdown
        server.run_server(settings)
