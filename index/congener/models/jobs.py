"""The service's background jobs, and the requests that start them."""

from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from congener.models.filters import Options
from congener.models.loading import LoadOptions, LoadReport
from congener.models.search import SearchOptions

JobState = Literal["queued", "running", "done", "failed", "cancelled"]
AnalysisKind = Literal["cluster", "pick", "split", "neighbors"]
JobKind = Literal["load", "copy", AnalysisKind]


class LoadForm(LoadOptions):
    """The options of an upload, under the command line's names."""

    fingerprint: str | None = Field(None, description="For a new library; morgan2 if not given.")
    standardize: Literal["parent", "none"] | None = Field(None, description="For a new library.")
    shards: int | None = Field(None, ge=1, description="Build a read-only, sharded library.")
    precompute: bool = Field(False, description="Also build the columns that queries wait for.")
    dry_run: bool = Field(
        False, description="Store nothing: preview the file, and report what a named `mode` does."
    )
    preview: bool = Field(False, description="A dry run that reads only the first rows.")

    def to_load_keywords(self) -> dict[str, Any]:
        """Return the keywords of `Catalog.load`."""
        return self.model_dump(exclude={"precompute", "preview"})


class NeighborsRequest(SearchOptions):
    """The options of a search, and the form of the result."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"k": 3}]})

    matrix: bool = Field(False, description="Return `offsets`, `columns` and `scores`, as CSR.")

    def to_search_options(self) -> SearchOptions:
        """Return the options without `matrix`."""
        return SearchOptions(**{name: value for name, value in self if name != "matrix"})


class CopyRequest(Options):
    """The name of a copy, and the settings in which it differs from the original."""

    name: str = Field(description="Of the new library.", examples=["demo-copy"])
    fingerprint: str | None = Field(None, examples=["ecfp4"])
    standardize: Literal["parent", "none"] | None = None


class Job(BaseModel):
    """A job and its status."""

    id: str
    kind: JobKind = "load"
    library: str = Field(description="Its current name, or several with commas between them.")
    target: str | None = Field(None, description="The library that a copy creates.")
    mode: str | None = Field(None, description="The mode of a load.")
    files: list[str] = Field([], description="The names of a load's files.")
    state: JobState = "queued"
    stage: str | None = Field(None, description="The current stage of a running job.")
    progress: float = Field(0, description="The completed fraction of an upload, or of the stage.")
    cancel_requested: bool = Field(False, description="True while a cancelled job is stopping.")
    report: LoadReport | None = Field(None, description="Set when a load is done.")
    error: str | None = Field(None, description="Why it failed, and what to do.")
    error_type: str | None = Field(None, description="The name of the Python exception class.")
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def is_finished(self) -> bool:
        """Whether the state is final."""
        return self.state not in ("queued", "running")

    def copy_as_finished(self, state: JobState, **outcome: Any) -> Self:
        """Return this job in a final state."""
        return self.model_copy(update={"state": state, "stage": None, **outcome})

    def copy_as_interrupted(self) -> Self:
        """Return this job as failed, because its process exited."""
        if self.report:  # only `precompute` was interrupted
            return self.copy_as_finished("done", progress=1.0)
        if self.kind != "load":
            remedy = "Start it again"
        elif self.stage == "publishing":
            remedy = (
                "It was being published, so the library has either all of it or none. "
                "Upload it again"
            )
        else:
            remedy = "Nothing was loaded. Upload it again"
        cause = f"the {self.kind} job was interrupted, because the service or its process stopped"
        return self.copy_as_finished("failed", error=f"{cause}. {remedy}")


class JobListResponse(BaseModel):
    """Jobs, newest first. Their reports omit the rows of `rejects` and `skips`."""

    jobs: list[Job]
