"""Library metadata and integrity check reports."""

from typing import NamedTuple

from pydantic import BaseModel, Field


class LibraryInfo(BaseModel):
    """The size, settings and fields of a library."""

    name: str
    compounds: int
    unreadable_compounds: int | None = Field(
        None,
        description="The number that this RDKit cannot parse; null until the index is rebuilt.",
    )
    fingerprint: str
    standardize: str
    fields: list[str]
    segments: int
    shards: int | None = None
    disk_bytes: int
    format: int


class CheckReport(NamedTuple):
    """The result of an integrity check."""

    faults: list[str]  # errors that a rebuild cannot repair: corrupt or unreadable compounds
    repairs: list[str]  # segments that were rebuilt
