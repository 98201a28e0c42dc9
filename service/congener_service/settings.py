"""The service's settings, from command-line options and `CONGENER_` environment variables."""

import os
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator, model_validator

from congener.limits import Limits
from congener.progress import ProgressCallback, ignore_progress
from congener.runtime.filesystem import create_private_directory

SERVICE_DIRECTORY_NAME = ".service"

if TYPE_CHECKING:
    from congener.catalog import Catalog

    _LimitSettings = BaseModel
else:
    _LimitSettings = create_model(
        "LimitSettings",
        **{limit.name: (limit.type, Field(limit.default, gt=0)) for limit in fields(Limits)},
    )


class Settings(_LimitSettings):
    """The settings below, and one for each field of `congener.Limits`."""

    model_config = ConfigDict(extra="forbid", validate_default=True)

    data: Path = Field(Path("congener-data"), description="The data directory.")
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="The port to listen on.")
    workers: int | None = Field(
        None,
        ge=1,
        description="The number of processes that serve requests; by cores and memory if unset.",
    )
    demo: bool = Field(False, description="Serve only a demo library, read-only, without keys.")
    no_auth: bool = Field(False, description="Let every client read and write without a key.")
    root_path: str = Field("", description="The path prefix under a reverse proxy.")
    allowed_hosts: tuple[str, ...] = Field(
        (), description="Without API keys: the trusted host names, in addition to localhost."
    )
    threads: int | None = Field(
        None, ge=1, description="The maximum threads for one search or batch; all cores if unset."
    )
    scheduler: str | None = Field(
        None, description="The address of a Dask scheduler, whose workers search the shards."
    )
    max_requests: int = Field(
        1024, ge=1, description="The maximum concurrent requests in one worker process."
    )
    max_waiting: int = Field(
        128, ge=1, description="The maximum queued requests for one workload on one library."
    )
    max_buffered_bytes: int = Field(
        256_000_000, ge=1, description="The memory budget for large requests in one worker."
    )
    max_request_values: int = Field(
        2_000_000, ge=1, description="The maximum JSON keys and values; an object counts as 8."
    )
    max_parse_seconds: float = Field(
        60, gt=0, description="The timeout for parsing a file of queries or a load's preview."
    )
    max_parse_memory_bytes: int = Field(
        1_500_000_000, ge=1, description="The memory cap of the process that parses such a file."
    )
    verify_interval_seconds: float = Field(
        600, gt=0, description="The time between background verifications of every index."
    )
    max_queued_jobs: int = Field(32, ge=1, description="The maximum active loads and copies.")
    max_queued_analyses: int = Field(32, ge=1, description="The maximum active analysis jobs.")
    max_running_analyses: int = Field(2, ge=1, description="The maximum concurrent analysis jobs.")
    max_result_bytes: int = Field(
        10_000_000_000, ge=1, description="The maximum size of one job's stored result."
    )
    keep_jobs_days: float = Field(
        7, gt=0, description="The retention period of a finished job and its output."
    )

    @model_validator(mode="before")
    @classmethod
    def _add_environment_variables(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Default each setting to its variable, in any letter case, unless that is empty."""
        variables = {name.upper(): value for name, value in os.environ.items()}
        defaults = {name: variables.get(f"CONGENER_{name.upper()}") for name in cls.model_fields}
        return {name: value for name, value in defaults.items() if value} | values

    @field_validator("root_path")
    @classmethod
    def _normalize_root_path(cls, path: str) -> str:
        return f"/{path.strip('/')}".rstrip("/")

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_allowed_hosts(cls, hosts: Any) -> Any:
        return hosts.replace(",", " ").split() if isinstance(hosts, str) else hosts

    @property
    def limits(self) -> Limits:
        """The input limits."""
        return Limits(**{limit.name: getattr(self, limit.name) for limit in fields(Limits)})

    def open_catalog(self, progress: ProgressCallback = ignore_progress) -> "Catalog":
        """Open the catalog of the data directory."""
        from congener.catalog import Catalog  # slow to import, and `congener keys` does not need it

        return Catalog(
            self.data,
            limits=self.limits,
            threads=self.threads,
            progress=progress,
            scheduler=self.scheduler,
        )

    def create_spool_directory(self) -> Path:
        """Create and return the private directory for temporary request and response files."""
        return create_private_directory(self.service_directory / "spool")

    @property
    def service_directory(self) -> Path:
        """The directory of API keys, jobs and other files that belong to no library."""
        return self.data.absolute() / SERVICE_DIRECTORY_NAME

    @property
    def requires_auth(self) -> bool:
        """Whether a client must send an API key."""
        return not (self.demo or self.no_auth)
