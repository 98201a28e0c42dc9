"""Input records, the modes that store them, and the schema that a reader detected."""

from dataclasses import dataclass
from typing import Literal

EditMode = Literal["add", "append", "replace", "update"]
LoadMode = Literal[EditMode, "sync"]


@dataclass(slots=True)
class Record:
    """One input row. Readers do not validate `structure`."""

    row: int  # 1-based line, sheet row or SDF record number
    id: str
    structure: str  # SMILES, InChI, a molblock through `M  END`, or feature counts as JSON
    fields: dict[str, str]  # empty cells are omitted
    error: str | None = None  # the rejection reason; if set, `structure` may be the raw row
    position: int | None = None  # index among all rows of a sharded load
    has_generated_id: bool = False  # the input has no id, so `id` is `FILE:ROW`
    file: str | None = None  # the name of its archive member, if any


@dataclass(frozen=True)
class DetectedSchema:
    """The detected format and columns of an input, which the user can confirm or override."""

    file: str
    format: str
    structure_column: str | None  # None in an update, which reads no structures
    id_column: str | None
    fields: list[str]  # those in the sample; later records may have more

    def __str__(self) -> str:
        return f"{self.file} ({self.format}): {self.describe_columns()}"

    def describe_columns(self) -> str:
        """Return a description of the structure column and the id column."""
        ids = f"ids from {self.id_column or 'row numbers'}"
        return f"structures from {self.structure_column}, {ids}" if self.structure_column else ids
