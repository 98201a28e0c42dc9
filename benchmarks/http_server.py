"""A server for one library, and a client that sends a key over one persistent connection."""

import http.client
import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.servers import run_server_process

WARM_UP_SECONDS = 5  # a server verifies and maps its libraries in the background

RequestSender = Callable[[str, str, object], bytes]
"""Takes a method, a path relative to the library's, and a JSON body. Returns the response body."""


@contextmanager
def link_library(directory: Path) -> Iterator[Path]:
    """Yield a temporary data directory that links to one library, so the real one gains no key."""
    with TemporaryDirectory() as data_directory:
        Path(data_directory, directory.name).symlink_to(directory.absolute())
        yield Path(data_directory)


@contextmanager
def connect_to_library(port: int, authorization: str, name: str) -> Iterator[RequestSender]:
    """Connect to the loopback `port` with `http.client`, whose overhead is far below httpx's."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        headers = {"Authorization": authorization}

        def send_request(method: str, path: str, body: object) -> bytes:
            content = None if body is None else json.dumps(body).encode()
            connection.request(method, f"/v1/libraries/{name}{path}", content, headers)
            response = connection.getresponse()
            if response.status >= 400:
                raise SystemExit(response.read().decode())
            return response.read()

        yield send_request


@contextmanager
def serve_library(directory: Path) -> Iterator[RequestSender]:
    """Serve only the library in `directory`, from a subprocess."""
    with (
        link_library(directory) as data_directory,
        run_server_process(data_directory, data_directory / "serve.log") as (_, client),
        connect_to_library(
            client.base_url.port, client.headers["Authorization"], directory.name
        ) as send_request,
    ):
        time.sleep(WARM_UP_SECONDS)
        yield send_request
