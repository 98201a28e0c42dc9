"""Arrays and their JSON metadata in one NumPy `.npz` file, which holds no pickle."""

import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray
from pydantic import BaseModel

from congener.errors import InvalidInputError, StorageError
from congener.runtime.filesystem import write_atomically

Metadata = TypeVar("Metadata", bound=BaseModel)

# What zipfile, NumPy and pydantic raise for corrupt content.
_CONTENT_ERRORS = (
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def write_archive(path: Path, metadata: BaseModel, **arrays: NDArray[Any]) -> None:
    """Replace `path` atomically. Its name need not end in .npz."""
    members: dict[str, Any] = {"metadata": np.array(metadata.model_dump_json()), **arrays}
    try:
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, **members, checksum=_compute_checksum(members))
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error


def read_archive(
    path: Path, metadata_type: type[Metadata], class_name: str
) -> tuple[Metadata, dict[str, NDArray[Any]]]:
    """Return the metadata and the arrays, or raise if they are not those that were written."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InvalidInputError(f"cannot read {path}: {error.strerror}") from None
    with suppress(*_CONTENT_ERRORS), file, NpzFile(file, allow_pickle=False) as archive:
        members = {name: np.asarray(member) for name, member in archive.items()}
        if str(members.pop("checksum")) == _compute_checksum(members):
            return metadata_type.model_validate_json(str(members.pop("metadata"))), members
    raise InvalidInputError(
        f"{path} is corrupt, or is not a {class_name} that this version of Congener can read"
    )


def is_archive(path: Path) -> bool:
    """Return whether `path` starts as the output of `write_archive` does, even if truncated."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(64)
    return header.startswith(b"PK") and b"metadata.npy" in header


def _compute_checksum(members: Mapping[str, NDArray[Any]]) -> str:
    """Return a SHA-256 of `members`. Unlike ZIP's CRC, it also detects an edited archive."""
    checksum = sha256()
    for name, array in sorted(members.items()):
        checksum.update(f"{name} {array.dtype.str} {array.shape}".encode())
        checksum.update(array.tobytes())
    return checksum.hexdigest()
