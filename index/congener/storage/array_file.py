"""Named arrays in one immutable file, opened by mmap.

The file is a valid `.npy` of bytes: the arrays, each aligned to a cache line, then a JSON
manifest, then the manifest's length and checksum. A single file needs one fsync to write, one
rename to commit, and one `fstat` to detect modification.
"""

import json
import mmap
import os
import struct
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from congener.runtime.filesystem import write_atomically

Arrays = Mapping[str, NDArray[Any]]

_ALIGNMENT = 64
_HEADER_BYTES = 128
_FOOTER = struct.Struct("<QI")


class InvalidArrayFileError(Exception):
    """The file is missing, is corrupt or has unexpected metadata, and must be rebuilt."""


def write_array_file(path: Path, arrays: Arrays, metadata: Mapping[str, object]) -> None:
    """Write `arrays` atomically and durably. `metadata` identifies their source data."""
    # A past mtime makes any later write detectable, even at a timestamp resolution of 2 s.
    mtime = int(time.time()) // 2 * 2 - 2
    array_headers, checksum = {}, 0
    with write_atomically(path) as temporary_path:
        with temporary_path.open("wb") as file:
            file.seek(_HEADER_BYTES)
            for name, array in arrays.items():
                array_headers[name] = file.tell(), array.dtype.str, array.shape
                for chunk in (
                    array.reshape(-1).view(np.uint8).data,
                    bytes(-array.nbytes % _ALIGNMENT),
                ):
                    file.write(chunk)
                    checksum = zlib_ng.crc32(chunk, checksum)
            manifest = json.dumps(
                {"arrays": array_headers, "checksum": checksum, "facts": metadata}
            ).encode()
            file.write(manifest + _FOOTER.pack(len(manifest), zlib_ng.crc32(manifest)))
            shape = (file.tell() - _HEADER_BYTES,)
            file.seek(0)
            npy.write_array_header_1_0(
                file, {"descr": "|u1", "fortran_order": False, "shape": shape}
            )
        os.utime(temporary_path, (mtime, mtime))


class ArrayFile:
    """A memory-mapped array file. Opening verifies its checksum unless `verify` is false."""

    def __init__(
        self, path: Path, expected_metadata: Mapping[str, object], *, verify: bool = True
    ) -> None:
        self.path = path
        try:
            self._descriptor = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            raise InvalidArrayFileError("missing") from None
        weakref.finalize(self, os.close, self._descriptor)
        self._mtime_and_size = _, size = self._read_mtime_and_size()
        self.size = size
        if size < _HEADER_BYTES + _FOOTER.size:
            raise InvalidArrayFileError("corrupt")
        mapping = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)
        # Linux then reads a cold file several times faster, and searches miss the TLB less often.
        with suppress(AttributeError, OSError):
            mapping.madvise(mmap.MADV_HUGEPAGE)
        self._buffer = buffer = memoryview(mapping)
        manifest_size, manifest_checksum = _FOOTER.unpack(buffer[-_FOOTER.size :])
        arrays_end = max(0, size - _FOOTER.size - manifest_size)
        manifest_bytes = buffer[arrays_end : -_FOOTER.size]
        if not manifest_size or zlib_ng.crc32(manifest_bytes) != manifest_checksum:
            raise InvalidArrayFileError("corrupt")
        manifest = json.loads(bytes(manifest_bytes))
        self.checksum: int = manifest["checksum"]
        self.metadata: dict[str, Any] = manifest["facts"]
        if any(self.metadata.get(name) != value for name, value in expected_metadata.items()):
            raise InvalidArrayFileError("written by another version of Congener or RDKit")
        if verify and zlib_ng.crc32(buffer[_HEADER_BYTES:arrays_end]) != self.checksum:
            raise InvalidArrayFileError("corrupt")
        self.arrays: Arrays = {
            name: np.ndarray(shape, dtype, buffer, offset)
            for name, (offset, dtype, shape) in manifest["arrays"].items()
        }

    def is_unmodified(self) -> bool:
        """Return whether the mtime and size are unchanged. If not, `arrays` must not be read."""
        return self._read_mtime_and_size() == self._mtime_and_size

    def prefetch_pages(self) -> None:
        """Read a byte of each page, so that the system keeps it in memory or reads it again."""
        if self.is_unmodified():
            np.frombuffer(self._buffer, np.uint8)[:: mmap.PAGESIZE].max()

    def _read_mtime_and_size(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_mtime_ns, status.st_size
