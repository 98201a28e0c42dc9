"""A stored compound, and the encoding of its fields."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from congener.errors import StorageError, create_corruption_error


def encode_fields(fields: Mapping[str, str]) -> str | None:
    """Return `fields` as JSON, or None if there are none."""
    return to_json(dict(fields)).decode() if fields else None


def decode_fields(stored: str | None) -> dict[str, str]:
    """Reverse `encode_fields`."""
    try:
        return from_json(stored) if stored else {}
    except ValueError:
        raise create_corrupt_row_error() from None


def create_corrupt_row_error() -> StorageError:
    """Return the error for a row that fails verification. It is logged, so it names no id."""
    return create_corruption_error(
        "a compound does not match its checksum; `congener check` lists which"
    )


@dataclass(frozen=True, slots=True)
class Compound:
    """A compound as it was loaded."""

    id: str
    smiles: str | None  # None for a count profile
    fields: dict[str, str]
    original: str | None  # the molfile, InChI or profile; None if it was given as SMILES
