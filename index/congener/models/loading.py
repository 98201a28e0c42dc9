"""The options, reports and previews of loads."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from congener.models.hits import Match
from congener.models.lookup import LookupHit
from congener.models.records import DetectedSchema, LoadMode, Record

MAX_LISTED_REJECTS = 10_000
_MAX_LISTED_CHARACTERS = 10_000


class LoadOptions(BaseModel):
    """The options of a load, shared by the Python API, the CLI and HTTP."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    mode: LoadMode = Field(
        "add", description="What to do with an id that is already stored with other contents."
    )
    structure_column: str | None = Field(
        None, description="By name or number; detected by default."
    )
    id_column: str | None = Field(None, description="By name or number; detected by default.")
    decimal_separator: Literal[".", ","] | None = Field(
        None, description="For values such as 1,200; inferred from their column if not given."
    )
    force: bool = Field(False, description="Allow a load that the overwrite guard would refuse.")
    dry_run: bool = Field(False, description="Report what the load would do, and store nothing.")
    skip_known: list[str] = Field(
        [],
        description="Skip the rows that are identical, the same parent or a tautomer in any of "
        "these libraries.",
    )

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.skip_known and self.mode not in ("add", "append"):
            raise ValueError(
                f"`skip_known` cannot be combined with `mode={self.mode}`, which changes stored "
                "compounds. Use `mode=add` or `mode=append`"
            )
        return self


class Reject(BaseModel):
    """A row that could not be loaded."""

    file: str
    row: int
    id: str
    text: str
    reason: str


class SkippedRow(BaseModel):
    """A row that `skip_known` omitted, and the closest compound that it matched."""

    file: str
    row: int
    id: str
    library: str
    matched_id: str
    match: Match


class LoadReport(BaseModel):
    """The outcome of a load: `rows = added + unchanged + skipped + rejected`."""

    rows: int = 0
    added: int = 0
    unchanged: int = 0
    skipped: int = Field(0, description="The rows that a library of `skip_known` holds.")
    rejected: int = 0
    repeated: int = Field(
        0, description="The unchanged rows that repeat an earlier row of this load's input."
    )
    changed: int = Field(0, description="The added rows that replaced or updated a compound.")
    removed: int = Field(0, description="The old compounds that were removed, and `changed`.")
    refusal: str | None = Field(None, description="In a dry run, why the load would be refused.")
    rejects: list[Reject] = Field([], description=f"The first {MAX_LISTED_REJECTS:,}.")
    skips: list[SkippedRow] = Field([], description=f"The first {MAX_LISTED_REJECTS:,}.")
    dropped_fields: dict[str, int] = Field(
        {}, description="For each field that replaced compounds lost, the number of their ids."
    )
    files: list[DetectedSchema] = Field([], description="The detected columns of each file.")
    notes: list[str] = Field([], description="Other sheets and archive members, read or skipped.")

    def add_reject(self, file: str, record: Record, reason: str) -> None:
        """Count a rejected row, and list it unless `rejects` has `MAX_LISTED_REJECTS` entries."""
        self.rejected += 1
        if len(self.rejects) < MAX_LISTED_REJECTS:
            id, text, reason = map(_format_excerpt, (record.id, record.structure, reason))
            file = record.file or file
            self.rejects.append(Reject(file=file, row=record.row, id=id, text=text, reason=reason))

    def add_skip(self, file: str, record: Record, hit: LookupHit) -> SkippedRow:
        """Count and return a skipped row, and list it under the same limit as `rejects`."""
        self.skipped += 1
        skipped_row = SkippedRow(
            file=record.file or file,
            row=record.row,
            id=_format_excerpt(record.id),
            library=hit.library,
            matched_id=hit.id,
            match=hit.match,
        )
        if len(self.skips) < MAX_LISTED_REJECTS:
            self.skips.append(skipped_row)
        return skipped_row


class PreviewRow(BaseModel):
    """One of a file's first rows, as it would be stored or rejected."""

    row: int
    id: str
    smiles: str | None
    fields: dict[str, str]
    reason: str | None


class Preview(BaseModel):
    """How a file would be read."""

    layout: DetectedSchema
    rows: list[PreviewRow]
    notes: list[str] = Field([], description="Sheets and archive members read or skipped so far.")
    settings: dict[str, str] = Field(
        {}, description="The `fingerprint` and `standardize` that an export's file name records."
    )


def _format_excerpt(text: str) -> str:
    return text[:_MAX_LISTED_CHARACTERS].encode(errors="backslashreplace").decode()
