"""Python collections as files, so that a service reads an upload exactly as a local load would.

The file is JSON Lines: a header, and then each item of an iterable or each row of a DataFrame.
Writing it imports RDKit only for a collection that has RDKit molecules.
"""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import IO, Any

from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS, Limits

COLLECTION_FILE_NAME = "input.congener-collection"

_STRUCTURE_KEYS = "smiles", "molfile", "inchi", "counts"
_MAX_ENCODED_BYTES_PER_CHARACTER = 12  # an escaped surrogate pair


@dataclass(frozen=True)
class ValueTable:
    """The column names and the rows of a DataFrame. A missing value is ""."""

    header: list[str]
    rows: Iterable[Sequence[object]]


def normalize_collection(
    source: Any, *, profiles: bool, is_update: bool
) -> ValueTable | Iterable[object]:
    """Return a DataFrame as a table, and any other collection as an iterable of its compounds."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        return source.to_dict("records") if profiles else _convert_dataframe(source)
    if isinstance(source, Mapping):
        keys = ("id",) if is_update else _STRUCTURE_KEYS
        return [source] if any(key in source for key in keys) else source.items()
    if isinstance(source, bytes | io.IOBase) or not (
        isinstance(source, Iterable | ValueTable) or hasattr(source, "__getitem__")
    ):
        raise InvalidInputError(
            f"cannot load {type(source).__name__}: "
            "expected a path, a DataFrame or a list of compounds"
        )
    return source  # type: ignore[no-any-return]


def is_rdkit_molecule(value: object) -> bool:
    """Return whether `value` is an RDKit molecule, without importing RDKit."""
    module = sys.modules.get("rdkit.Chem")
    return module is not None and isinstance(value, module.Mol)


def is_missing_value(value: Any) -> bool:
    """Return whether `value` is None, a NaN of any float type, or `NA` or `NaT` of pandas."""
    if value is None or isinstance(value, Real):
        return value is None or bool(value != value)
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def write_collection_file(
    file: IO[bytes], collection: ValueTable | Iterable[object], name: str | None
) -> None:
    """Write the result of `normalize_collection`, which a load reports under `name`."""
    if isinstance(collection, ValueTable):
        header: list[str] | None = collection.header
        items: Iterable[object] = ([_format_cell(cell) for cell in row] for row in collection.rows)
    else:
        header, items = None, map(_convert_item, collection)
    for entry in chain([{"name": name, "header": header}], items):
        file.write(f"{json.dumps(entry)}\n".encode())


def restore_collection(source: Any, name: str | None, limits: Limits) -> tuple[Any, str | None]:
    """Return the collection and its name if `source` is such a file, or else the arguments."""
    if not isinstance(source, os.PathLike) or Path(source).name != COLLECTION_FILE_NAME:
        return source, name
    entries = _read_entries(Path(source), limits)
    match next(entries, None):
        case {"name": str() | None as stored_name, "header": None}:
            return entries, stored_name
        case {"name": str() | None as stored_name, "header": list() as header}:
            rows = (row if isinstance(row, list) else [row] for row in entries)
            return ValueTable(list(map(str, header)), rows), stored_name
    raise InvalidInputError(f"{COLLECTION_FILE_NAME} has no valid header")


def convert_to_json_value(value: Any) -> Any:
    """Return `value` with only JSON's types. A molecule becomes SMILES, and other objects text."""
    if value is None or isinstance(value, str | int | float):
        return value
    if is_missing_value(value):
        return None
    if isinstance(value, Mapping):
        return {str(key): convert_to_json_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(convert_to_json_value, value))
    return int(value) if isinstance(value, Integral) else _format_cell(value)


def _read_entries(path: Path, limits: Limits) -> Iterator[Any]:
    max_line_bytes = limits.max_record_bytes * _MAX_ENCODED_BYTES_PER_CHARACTER
    with path.open("rb") as file:
        while line := file.readline(max_line_bytes):
            if not line.endswith(b"\n"):
                raise limits.create_error("max_record_bytes", "an item of the collection is")
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):
                raise InvalidInputError(f"{COLLECTION_FILE_NAME} is not JSON Lines") from None


def _convert_dataframe(frame: Any) -> ValueTable:
    """A named or non-integer index becomes a column."""
    has_integer_columns = frame.columns.dtype.kind == "i"
    header = ["" if has_integer_columns else str(name) for name in frame.columns]
    columns = [_iterate_values(frame.iloc[:, index]) for index in range(len(header))]
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        levels = map(frame.index.get_level_values, range(frame.index.nlevels))
        header = ["" if name is None else str(name) for name in frame.index.names] + header
        columns = [_iterate_values(level.to_series()) for level in levels] + columns
    return ValueTable(header if any(header) else [], zip(*columns, strict=True))


def _iterate_values(series: Any) -> Iterator[object]:
    # One missing value makes pandas store a column of integers as floats.
    are_integers = series.dtype.kind == "f" and series.hasnans and (series.dropna() % 1 == 0).all()
    for value, is_missing in zip(series.array, series.isna(), strict=True):
        yield "" if is_missing else int(value) if are_integers else value


def _convert_item(item: Any) -> Any:
    if is_rdkit_molecule(item):
        from congener.formats.molecule_items import get_molecule_items

        try:
            item = get_molecule_items(item)
        except UnicodeDecodeError:
            item = _format_invalid_molecule("a property is not UTF-8")
    return convert_to_json_value(list(item) if isinstance(item, tuple) else item)


def _format_cell(value: Any) -> str:
    if not is_rdkit_molecule(value):
        return str(value)
    from congener.chemistry.parsing import compute_stored_smiles

    try:
        return compute_stored_smiles(value, DEFAULT_LIMITS, None)
    except InvalidInputError as error:
        return _format_invalid_molecule(error)


def _format_invalid_molecule(reason: object) -> str:
    """Return text in place of a structure, which the service rejects and quotes in its report."""
    return f"(invalid molecule: {reason})"
