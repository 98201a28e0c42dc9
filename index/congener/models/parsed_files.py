"""A whole input file as records, which a remote client gets from the service."""

from pydantic import BaseModel, Field

from congener.models.filters import Options
from congener.models.records import DetectedSchema, Record


class ParsedFile(BaseModel):
    """The rows of a file. Their structures are not validated."""

    layout: DetectedSchema
    records: list[Record]
    notes: list[str] = Field(description="The sheets and archive members, read or skipped.")


class ParseOptions(Options):
    """How to read a file. The fields are arguments of `open_source`."""

    name: str = Field("list", min_length=1, max_length=255, description="For rows with no id.")
    structure_column: str | None = Field(None, description="By name or number.")
    id_column: str | None = Field(None, description="By name or number.")
    profiles: bool = Field(False, description="Whether the rows are count profiles.")
    accepts_inchikeys: bool = Field(False, description="Whether they may be InChIKeys.")
