"""One library of a service."""

import codecs
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from congener.chemistry.notation import detect_notation
from congener.client.connection import Connection, add_url_parameters, encode_path_segment
from congener.client.group import RemoteLibraryGroup
from congener.client.loads import open_upload
from congener.client.splitting import is_request_limit
from congener.errors import InvalidInputError, LimitError, NotFoundError
from congener.formats.collection_files import convert_to_json_value
from congener.models.compounds import Compound
from congener.models.libraries import CheckReport, LibraryInfo
from congener.models.loading import LoadReport
from congener.models.records import EditMode

_BINARY_FORMATS = "xlsx", "parquet"
_STRUCTURE_KEYS = {"smiles", "molfile", "inchi"}
_MAX_EDIT_COMPOUNDS = 1_000


class RemoteLibrary(RemoteLibraryGroup):
    """A library of a service, with the methods of `Library`. It is thread-safe."""

    is_group = False

    def __init__(self, connection: Connection, name: str) -> None:
        super().__init__(connection, [name])
        self.name = name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self.info().compounds

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Compound]:
        for values in self.connection.stream_json_lines(f"{self._path}/compounds"):
            yield Compound(**values)

    def close(self) -> None:
        """Do nothing: the connections belong to the `RemoteCatalog`."""

    def info(self) -> LibraryInfo:
        """Return the library's size, settings and field names."""
        return self.list_infos()[0]

    def get(self, id: str) -> list[Compound]:
        """Return the compounds with `id`: none, one or several."""
        try:
            response = self.connection.request_json("GET", self._get_compound_path(id))
        except NotFoundError:
            self.info()  # raises if it is the library that is missing
            return []
        return [Compound(**values) for values in response]

    def load(self, *sources: Any, name: str | None = None, **options: Any) -> LoadReport:
        """Upload files, DataFrames or iterables, and load them as `Library.load` does."""
        fingerprint = self.info().fingerprint  # an upload would create a dropped library again
        with open_upload(self.connection, self.name, options) as upload:
            upload.add_sources(sources, name, fingerprint)
            return upload.execute_load()

    def add(self, records: Iterable[Any], mode: EditMode = "add") -> LoadReport:
        """Add compounds such as `{"id", "smiles", "fields"}`. A few take milliseconds."""
        if mode == "sync" or isinstance(records, str | os.PathLike):  # type: ignore[comparison-overlap]
            raise InvalidInputError("add takes a list of compounds; for a file or a sync, use load")
        if isinstance(records, Iterator | tuple):
            records = list(records)
        if isinstance(records, list) and len(records) <= _MAX_EDIT_COMPOUNDS:
            compounds = list(map(_convert_to_compound_request, records))
            if all(compounds):
                body = {"compounds": compounds, "mode": mode}
                try:
                    return self._write_compounds("POST", f"{self._path}/compounds", body)
                except LimitError as error:
                    if not is_request_limit(error):
                        raise
        return self.load(records, mode=mode, force=True)  # an edit has no overwrite guard

    def update(self, id: str, fields: Mapping[str, Any]) -> LoadReport:
        """Set `fields` on the compounds with `id`. Other fields stay; None and "" change none."""
        if not isinstance(fields, Mapping):
            raise InvalidInputError(f"fields={fields!r:.100} is not a mapping of names to values")
        body = {"fields": convert_to_json_value(fields)}
        return self._write_compounds("PATCH", self._get_compound_path(id), body)

    def delete(self, *ids: str) -> int:
        """Delete the compounds with `ids` and return their number; none if an id is unknown."""
        path, body = f"{self._path}/deletions", {"ids": list(map(str, ids))}
        return int(self.connection.request_json("POST", path, body, is_write=True)["removed"])

    def export(self, format: str | None = None) -> Iterator[str | bytes]:
        """Yield a file that loads back to the same compounds: bytes for xlsx and Parquet."""
        path = add_url_parameters(f"{self._path}/export", {"format": format})
        chunks = self.connection.stream_bytes("GET", path)
        yield from chunks if format in _BINARY_FORMATS else codecs.iterdecode(chunks, "utf-8")

    def check(self) -> CheckReport:
        """Verify the database and the index, and rebuild any segment that is invalid."""
        response = self._post_query("check", None)
        return CheckReport(response["faults"], response["repairs"])

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Raise `InvalidInputError`: a backup is written on the service's machine."""
        raise InvalidInputError(
            "backup is local only: run it on the service's data directory, or use export"
        )

    def drop(self) -> None:
        """Delete the library permanently."""
        self.connection.request_json("DELETE", self._path, is_write=True)

    def _get_compound_path(self, id: str) -> str:
        if id == "":
            raise NotFoundError("no compound has the id ''")
        return f"{self._path}/compounds/{encode_path_segment(str(id))}"

    def _write_compounds(self, method: str, path: str, body: object) -> LoadReport:
        return self.connection.request_model(LoadReport, method, path, body, is_write=True)


def _convert_to_compound_request(record: object) -> dict[str, Any] | None:
    """Return `record` as a compound of an edit request, or None if only a load can read it."""
    match record:
        case (str() as id, str() as structure):
            return {"id": id, detect_notation(structure): structure}
        case {"id": str(), **others} if isinstance(record, dict):
            fields = others.pop("fields", None) or {}
            has_text = all(isinstance(value, str) for value in others.values())
            is_standard = len(others) <= 1 and others.keys() <= _STRUCTURE_KEYS and has_text
            if is_standard and isinstance(fields, Mapping):
                return {**record, "fields": convert_to_json_value(fields)}
    return None
