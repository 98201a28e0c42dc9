"""The libraries of a service, by name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from pydantic import BaseModel

from congener.client.connection import Connection
from congener.client.group import RemoteLibraryGroup, get_library_path
from congener.client.jobs import run_job
from congener.client.library import RemoteLibrary
from congener.client.loads import Upload, open_upload
from congener.errors import InvalidInputError, NotFoundError
from congener.models.libraries import LibraryInfo
from congener.models.loading import LoadReport, Preview
from congener.progress import ProgressCallback, ignore_progress


class LibraryListing(BaseModel):
    """The description of each library, and the `name` and `error` of each unreadable one."""

    libraries: list[LibraryInfo]
    unreadable: list[dict[str, str]]


def connect(
    url: str,
    key: str | None = None,
    *,
    ca_bundle: str | os.PathLike[str] | None = None,
    timeout: float | None = 3600,
    retry_seconds: float = 60,
) -> "RemoteCatalog":
    """Return the libraries of the service at `url`. The first method call sends a request.

    Args:
        url: The address of the service's web page, such as `https://chem.example.org`.
        key: An API key, unless the service runs without keys.
        ca_bundle: A PEM file of the certificates to trust, in place of the system's.
        timeout: The seconds to wait for a response, or None for no limit.
        retry_seconds: The total time that one request may wait as `Retry-After` instructs.
    """
    return RemoteCatalog(Connection(url, key, ca_bundle, timeout, retry_seconds))


class RemoteCatalog:
    """The libraries of a service, with the methods of `Catalog`. It is thread-safe."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.url = connection, connection.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"RemoteCatalog({self.url!r})"

    def close(self) -> None:
        """Close the connections. Any later use opens one again."""
        self.connection.close()

    def list_libraries(self) -> LibraryListing:
        """Return the descriptions of the libraries, sorted by name."""
        return self.connection.request_model(LibraryListing, "GET", "/v1/libraries")

    def list_names(self) -> list[str]:
        """Return the libraries' names, sorted."""
        listing = self.list_libraries()
        names = [info.name for info in listing.libraries]
        return sorted(names + [entry["name"] for entry in listing.unreadable])

    def open(self, name: str) -> RemoteLibrary:
        """Return the library `name`."""
        library = RemoteLibrary(self.connection, name)
        library.info()
        return library

    def open_libraries(self, names: str) -> RemoteLibraryGroup:
        """Return one library, or several with commas between their names, to search."""
        if "," not in names:
            return self.open(names)
        group = RemoteLibraryGroup(self.connection, [name.strip() for name in names.split(",")])
        group.list_infos()
        return group

    def create(
        self, name: str, fingerprint: str | None = None, standardize: str | None = None
    ) -> RemoteLibrary:
        """Create an empty library, which must not exist."""
        settings = {"fingerprint": fingerprint, "standardize": standardize}
        body = {setting: value for setting, value in settings.items() if value}
        self.connection.request_json("PUT", get_library_path(name), body, is_write=True)
        return RemoteLibrary(self.connection, name)

    def load(self, name: str, *sources: Any, **options: Any) -> LoadReport:
        """Upload `sources`, and load them as `Catalog.load` does."""
        with self._open_upload(name, sources, options) as upload:
            return upload.execute_load()

    def load_sharded(self, name: str, *sources: Any, shards: int, **options: Any) -> LoadReport:
        """Make `sources` the whole of a read-only library of `shards` shards. See `load`."""
        return self.load(name, *sources, shards=shards, **options)

    def preview_sources(self, name: str, *sources: Any, **options: Any) -> list[Preview]:
        """Return how `load` would read the first rows of each source, and store nothing."""
        with self._open_upload(name, sources, options | {"dry_run": True}) as upload:
            response = upload.send_files(preview=True)
        return list(map(Preview.model_validate, [response, *response["others"]]))

    def copy(
        self,
        old: str,
        new: str,
        *,
        fingerprint: str | None = None,
        standardize: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> RemoteLibrary:
        """Create the library `new` from the compounds of `old`, as they were loaded."""
        body = {"name": new, "fingerprint": fingerprint, "standardize": standardize}
        run_job(self.connection, f"{get_library_path(old)}/copy", body, progress)
        return RemoteLibrary(self.connection, new)

    def rename(
        self, old: str, new: str, *, progress: ProgressCallback = ignore_progress
    ) -> RemoteLibrary:
        """Rename the library `old` atomically, after any running load, and return it."""
        progress("renaming", None)
        path = f"{get_library_path(old)}/rename"
        self.connection.request_json("POST", path, {"name": new}, is_write=True)
        return RemoteLibrary(self.connection, new)

    def restore(self, name: str, backup: str | os.PathLike[str], *, replace: bool = False) -> None:
        """Raise `InvalidInputError`: a backup is restored on the service's machine."""
        raise InvalidInputError("restore is local only: run it on the service's data directory")

    def drop(self, name: str) -> None:
        """Delete the library `name` permanently, even if it is too corrupt to open."""
        RemoteLibrary(self.connection, name).drop()

    @contextmanager
    def _open_upload(
        self, name: str, sources: tuple[Any, ...], options: dict[str, Any]
    ) -> Iterator[Upload]:
        with open_upload(self.connection, name, options) as upload:
            fingerprint = options.get("fingerprint")
            with suppress(NotFoundError):  # a wrong URL or key also fails here, before the upload
                fingerprint = RemoteLibrary(self.connection, name).info().fingerprint
            upload.add_sources(sources, None, fingerprint)
            yield upload
