"""The API key store. It holds only the SHA-256 digests of the keys."""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, get_args

from pydantic import AliasChoices, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from congener.errors import ConflictError, InvalidInputError, NotFoundError, StorageError
from congener.runtime.filesystem import (
    acquire_directory_lock,
    create_private_directory,
    sync_path,
    write_private_text,
)
from congener.storage.data_directory import DataDirectory
from congener.storage.library_id import assign_library_id
from congener_service.settings import SERVICE_DIRECTORY_NAME

Role = Literal["read", "write"]

_LABEL_PATTERN = re.compile(r"\w[\w .@-]{0,63}")
# Release 0.2.0 ignores unknown fields, but rejects a key without `role`. A key with a scope or an
# expiry is stored this way, so that a rollback cannot remove its restrictions.
_RESTRICTED_ROLE_KEY = "restricted_role"


class KeyInfo(BaseModel):
    """The stored metadata of an API key."""

    # A restriction that a later release adds must make the key invalid here, not unrestricted.
    model_config = ConfigDict(extra="forbid")

    label: str
    role: Role = Field(validation_alias=AliasChoices("role", _RESTRICTED_ROLE_KEY))
    created: datetime
    library_ids: frozenset[str] | None = None  # None for every library
    expires: AwareDatetime | None = None

    @property
    def is_expired(self) -> bool:
        """Whether the expiry time has passed."""
        return self.expires is not None and self.expires <= datetime.now(UTC)

    def serialize_to_json(self) -> str:
        """Return the contents of the key's file."""
        values = self.model_dump(mode="json", exclude_none=True)
        if self.library_ids is not None or self.expires is not None:
            values[_RESTRICTED_ROLE_KEY] = values.pop("role")
        return json.dumps(values)


class ApiKeyStore:
    """The API keys of a data directory, shared by every process that uses it.

    Each key is a file named by its digest. Revocation unlinks the file, so validating a cached
    key takes one system call.
    """

    def __init__(self, data_directory: str | os.PathLike[str]) -> None:
        self._data_directory = DataDirectory(data_directory)
        self._directory = self._data_directory.path / SERVICE_DIRECTORY_NAME / "keys"
        self._cache: dict[bytes, tuple[str, KeyInfo]] = {}  # digest -> (path, metadata)

    def add_key(
        self,
        label: str,
        role: Role,
        library_names: Sequence[str] | None = None,
        expires: datetime | None = None,
    ) -> str:
        """Generate a key and return it. It cannot be retrieved later.

        With `library_names`, which must exist, the key is scoped to those libraries.
        """
        if not _LABEL_PATTERN.fullmatch(label):
            raise InvalidInputError(
                f"invalid key label {label[:100]!r}: use up to 64 letters, digits, spaces and "
                "_ . @ -, starting with a letter or a digit"
            )
        if role not in get_args(Role):
            raise InvalidInputError(f"invalid role {role!r}: use read or write")
        key = f"congener_{secrets.token_hex(24)}"
        created = datetime.now(UTC).replace(microsecond=0)
        info = KeyInfo(label=label, role=role, created=created, expires=expires)
        if library_names is not None:
            directories = map(self._data_directory.find_library, library_names)
            info.library_ids = frozenset(map(assign_library_id, directories))
        with (
            _translate_os_errors(),
            acquire_directory_lock(create_private_directory(self._directory)),
        ):
            if label in (existing.label for existing in self.list_keys()):
                raise ConflictError(
                    f"a key already has the label {label!r}. Revoke it, or choose another label"
                )
            path = self._get_key_path(_compute_digest(key.encode()))
            write_private_text(path, info.serialize_to_json())
        return key

    def list_keys(self) -> list[KeyInfo]:
        """Return the metadata of every key, sorted by label."""
        return sorted(self._read_key_files().values(), key=lambda info: info.label)

    def revoke_key(self, label: str) -> None:
        """Delete the key with `label`. Every process rejects it from the next request on."""
        info_by_path = self._read_key_files()
        # An earlier release cannot read a restricted key, so it may have reused the label.
        if not (paths := [path for path, info in info_by_path.items() if info.label == label]):
            labels = ", ".join(sorted(info.label for info in info_by_path.values()))
            hint = f"The labels are: {labels}" if labels else "There are no keys"
            raise NotFoundError(f"no key has the label {label[:100]!r}. {hint}")
        with _translate_os_errors(), acquire_directory_lock(self._directory):
            for path in paths:
                path.unlink(missing_ok=True)
            sync_path(self._directory)

    def find_key(self, key: bytes) -> KeyInfo | None:
        """Return the metadata of `key`, even if it has expired, or None if it is unknown."""
        digest = _compute_digest(key)
        if cached := self._cache.get(digest):
            cached_path, cached_info = cached
            return cached_info if os.access(cached_path, os.F_OK) else None
        path = self._get_key_path(digest)
        with _translate_os_errors():
            if info := _read_key_file(path):
                self._cache[digest] = str(path), info
        return info

    def list_library_names(self, info: KeyInfo) -> list[str] | None:
        """Return the current names of the libraries in a key's scope, or None if it has none."""
        if info.library_ids is None:
            return None
        return self._data_directory.find_names(info.library_ids)

    def _get_key_path(self, digest: bytes) -> Path:
        return self._directory / f"{digest.hex()}.json"

    def _read_key_files(self) -> dict[Path, KeyInfo]:
        with _translate_os_errors():
            paths = self._directory.iterdir() if self._directory.exists() else ()
            return {
                path: info
                for path in paths
                if path.suffix == ".json" and (info := _read_key_file(path))
            }


def _compute_digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()  # 192 random bits need no key-stretching hash


def _read_key_file(path: Path) -> KeyInfo | None:
    try:
        return KeyInfo.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"cannot access the API keys in the data directory: {error.strerror}. "
            "Run the service and the keys command as the directory's owner"
        ) from error
