"""Listing, creation, renaming, deletion and export of libraries."""

from typing import Literal

from fastapi import Response
from pydantic import BaseModel, Field

from congener.errors import CongenerError, NotFoundError
from congener.formats.writers import ExportFormat
from congener.models.export_settings import format_export_stem
from congener.models.libraries import LibraryInfo
from congener_service.api.build_progress import BuildProgress
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency, LibraryName
from congener_service.api.request_parsing import RequestModel
from congener_service.api.responses import (
    create_download_response,
    describe_file_responses,
)
from congener_service.api.routing import create_router, declare_policy
from congener_service.api.spooling import prefetch_chunks
from congener_service.api.state import AppState

router = create_router("libraries")

_DESCRIBE_LIMIT = ConcurrencyLimit("describe", 4)


class CreateLibraryRequest(RequestModel):
    """The immutable settings of a new library."""

    fingerprint: str = Field("morgan2", description="Such as morgan3, atompair, giant or counts.")
    standardize: Literal["parent", "none"] = "parent"


class RenameLibraryRequest(RequestModel):
    """The new name of a library."""

    name: str = Field(description="A name that no library has.", examples=["demo-2"])


class LibraryResponse(LibraryInfo):
    """A library's size, settings and running build."""

    preparing: BuildProgress | None = Field(description="The build that blocks a search, if any.")


class UnreadableLibrary(BaseModel):
    """A library that cannot be opened."""

    name: str
    error: str


class LibraryListResponse(BaseModel):
    """Every library, sorted by name."""

    libraries: list[LibraryResponse]
    unreadable: list[UnreadableLibrary]


@router.get("/v1/libraries", operation_id="list_libraries")
@declare_policy(role="read")
async def list_libraries(state: AppStateDependency) -> LibraryListResponse:
    """List the libraries that the key may read."""
    return await state.limiter.run_in_thread(_DESCRIBE_LIMIT, describe_libraries, state)


@router.get("/v1/libraries/{name}", operation_id="get_library")
@declare_policy(role="read")
async def get_library(state: AppStateDependency, name: LibraryName) -> LibraryResponse:
    """Describe a library."""
    return await state.limiter.run_in_thread(_DESCRIBE_LIMIT, _describe_library, state, name)


@router.put("/v1/libraries/{name}", operation_id="create_library", status_code=201)
@declare_policy(role="write", assigns_name=True)
async def create_library(
    state: AppStateDependency, name: LibraryName, request: CreateLibraryRequest | None = None
) -> LibraryResponse:
    """Create an empty library. If it exists, it is unchanged and the status is 409."""
    options = request or CreateLibraryRequest()
    create = state.catalog.create
    await state.limiter.run_in_thread(
        _get_management_limit(name), create, name, options.fingerprint, options.standardize
    )
    return await get_library(state, name)


@router.post("/v1/libraries/{name}/rename", operation_id="rename_library")
@declare_policy(role="write", assigns_name=True)
async def rename_library(
    state: AppStateDependency, name: LibraryName, request: RenameLibraryRequest
) -> LibraryResponse:
    """Rename a library atomically. The status is 409 if a load still runs after 30 seconds."""
    await state.limiter.run_in_thread(
        _get_management_limit(name), state.catalog.rename, name, request.name
    )
    return await get_library(state, request.name)


@router.delete("/v1/libraries/{name}", operation_id="drop_library", status_code=204)
@declare_policy(role="write")
async def drop_library(state: AppStateDependency, name: LibraryName) -> None:
    """Delete a library permanently."""
    await state.limiter.run_in_thread(_get_management_limit(name), state.catalog.drop, name)


@router.get(
    "/v1/libraries/{name}/export",
    operation_id="export_library",
    response_class=Response,
    responses=describe_file_responses("csv", "smiles", "sdf", "jsonl", "xlsx", "parquet"),
)
@declare_policy(role="read")
async def export_library(
    state: AppStateDependency, name: LibraryName, format: ExportFormat | None = None
) -> Response:
    """Download a file that loads back to the same library: CSV, or for counts JSON Lines."""

    def create_response() -> Response:
        library = state.catalog.open(name)
        export_format = format or ("csv" if library.fingerprint_config.has_structures else "jsonl")
        # The read transaction pins the WAL, so it must not last as long as a slow download.
        blocks = prefetch_chunks(
            library.export(export_format), state.settings.create_spool_directory()
        )
        config = library.fingerprint_config
        stem = format_export_stem(name, config.fingerprint, config.standardize)
        return create_download_response(blocks, export_format, stem)

    return await state.limiter.run_in_thread(ConcurrencyLimit("export", 2), create_response)


def describe_libraries(state: AppState) -> LibraryListResponse:
    """Describe every library. Unreadable libraries are listed separately."""
    response = LibraryListResponse(libraries=[], unreadable=[])
    for name in state.catalog.list_names():
        try:
            response.libraries.append(_describe_library(state, name))
        except NotFoundError:  # concurrently dropped
            continue
        except CongenerError as error:
            response.unreadable.append(UnreadableLibrary(name=name, error=str(error)))
    return response


def _describe_library(state: AppState, name: str) -> LibraryResponse:
    info = state.catalog.open(name).info()
    return LibraryResponse(**info.model_dump(), preparing=state.build_progress.get_progress(name))


def _get_management_limit(name: str) -> ConcurrencyLimit:
    return ConcurrencyLimit(("manage", name), 1)
