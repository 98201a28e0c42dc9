"""The manifest, which names the current generation of shards. Replacing it commits a reload."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import NotFoundError, StorageError
from congener.runtime.filesystem import write_atomically
from congener.storage.errors import translate_storage_errors
from congener.storage.library_directory import SHARD_MANIFEST_FILE_NAME, acquire_creation_lock
from congener.storage.library_scope import require_in_scope
from congener.storage.rows import compute_crc
from congener.storage.schema import FORMAT_VERSION
from congener.storage.shard_generations import remove_generations
from congener.storage.shard_migration import migrate_shards


class _FormatHeader(BaseModel):
    format: int = FORMAT_VERSION


class ShardManifest(_FormatHeader):
    """One generation of a sharded library. The field names are stored keys."""

    generation: str  # the name of the directory that contains the shards
    shards: int
    compounds: int
    fingerprint: str
    standardize: Literal["parent", "none"]
    fields: list[str]
    checksum: int | None = None  # CRC-32 of the other values; format 1 has none

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Return the manifest in `directory`, after migrating it if its format is older."""
        with translate_storage_errors():
            manifest = cls.read_without_migration(directory)
            if manifest.format < FORMAT_VERSION:
                with acquire_creation_lock(directory):
                    if (manifest := cls.read_without_migration(directory)).format < FORMAT_VERSION:
                        manifest._migrate_generation(directory)
        require_in_scope(directory)
        return manifest

    @classmethod
    def read_without_migration(cls, directory: Path) -> Self:
        """Return the manifest in `directory`, in the format that it has."""
        try:
            text = (directory / SHARD_MANIFEST_FILE_NAME).read_bytes()
        except FileNotFoundError:
            raise NotFoundError(f"there is no library named {directory.name!r}") from None
        return cls.from_json(text, directory.name)

    @classmethod
    def from_json(cls, text: bytes, name: str) -> Self:
        """Return the manifest in `text`, after verifying it. `name` is for error messages."""
        with suppress(ValidationError):
            if _FormatHeader.model_validate_json(text).format > FORMAT_VERSION:
                raise StorageError(
                    f"the library {name!r} is from a newer Congener. Upgrade to open it"
                )
            manifest = cls.model_validate_json(text)
            if manifest.checksum == (manifest._compute_checksum() if manifest.format > 1 else None):
                return manifest
        raise StorageError(
            f"{SHARD_MANIFEST_FILE_NAME} of {name!r} is corrupt: restore, or drop and reload it"
        )

    def _migrate_generation(self, directory: Path) -> None:
        stored_names = migrate_shards(self.get_shard_directories(directory))
        self.fields = [name for name in self.fields if name in stored_names]
        self.format = FORMAT_VERSION
        self.write_manifest(directory)

    def _compute_checksum(self) -> int:
        return compute_crc(self.model_dump_json(exclude={"checksum"}))

    @property
    def fingerprint_config(self) -> FingerprintConfig:
        """The fingerprint and the standardization of every shard."""
        return FingerprintConfig(self.fingerprint, self.standardize)

    def write_manifest(self, directory: Path) -> None:
        """Atomically replace the manifest in `directory`, which commits this generation."""
        self.checksum = self._compute_checksum()
        with write_atomically(directory / SHARD_MANIFEST_FILE_NAME) as temporary_path:
            temporary_path.write_text(self.model_dump_json(indent=2), encoding="utf-8")

    def get_shard_directories(self, directory: Path) -> list[Path]:
        """Return the directory of each shard of the library in `directory`."""
        return [directory / self.generation / str(shard) for shard in range(self.shards)]


def compute_shard_index(id: str, shard_count: int) -> int:
    """Return the shard of `id`. Rows with one id share a shard, which can so detect duplicates."""
    return zlib.crc32(id.encode(errors="surrogatepass")) % shard_count


def remove_shards(directory: Path) -> None:
    """Remove the manifest and all generations in `directory`."""
    with translate_storage_errors():
        (directory / SHARD_MANIFEST_FILE_NAME).unlink(missing_ok=True)
        remove_generations(directory)
