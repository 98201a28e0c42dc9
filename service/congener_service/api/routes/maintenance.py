"""Operations on a whole library: iteration, deletion of several ids, checks and cached columns."""

from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from congener.formats.tables import join_into_chunks
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency, LibraryName, LibraryNames
from congener_service.api.request_parsing import RequestModel
from congener_service.api.responses import create_download_response, describe_file_responses
from congener_service.api.routes.compounds import DeleteResponse
from congener_service.api.routing import create_router, declare_policy
from congener_service.api.spooling import prefetch_chunks

router = create_router("libraries")


class DeleteRequest(RequestModel):
    """The ids to delete in one transaction."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"ids": []}]})

    ids: list[str] = Field(fail_fast=True)


class PrecomputeRequest(RequestModel):
    """The cached columns to build."""

    names: list[str] | None = Field(None, description="By default logp, qed, inchikey, parent.")


class CheckResponse(BaseModel):
    """The result of an integrity check."""

    faults: list[str] = Field(description="Errors that a rebuild cannot repair.")
    repairs: list[str] = Field(description="The segments that were rebuilt.")


@router.get(
    "/v1/libraries/{name}/compounds",
    operation_id="list_compounds",
    response_class=Response,
    responses=describe_file_responses("jsonl"),
)
@declare_policy(role="read")
async def list_compounds(state: AppStateDependency, name: LibraryName) -> Response:
    """Stream every compound as it was loaded, in load order. Unlike an export, it has SMILES."""

    def create_response() -> Response:
        lines = (f"{to_json(compound).decode()}\n" for compound in state.catalog.open(name))
        blocks = prefetch_chunks(join_into_chunks(lines), state.settings.create_spool_directory())
        return create_download_response(blocks, "jsonl", name)

    return await state.limiter.run_in_thread(ConcurrencyLimit("export", 2), create_response)


@router.post("/v1/libraries/{name}/deletions", operation_id="delete_ids")
@declare_policy(role="write")
async def delete_ids(
    state: AppStateDependency, name: LibraryName, request: DeleteRequest
) -> DeleteResponse:
    """Delete all compounds with any of the ids. If an id is unknown, nothing is deleted."""
    removed_count = await state.limiter.run_in_thread(
        ConcurrencyLimit(("write", name), 1), lambda: state.catalog.open(name).delete(*request.ids)
    )
    return DeleteResponse(removed=removed_count)


@router.post("/v1/libraries/{name}/check", operation_id="check_library")
@declare_policy(role="write")
async def check_library(state: AppStateDependency, name: LibraryName) -> CheckResponse:
    """Verify a library's integrity, and rebuild any corrupt index segment."""
    faults, repairs = await state.limiter.run_in_thread(
        ConcurrencyLimit("check", 1), lambda: state.catalog.open(name).check()
    )
    return CheckResponse(faults=faults, repairs=repairs)


@router.post("/v1/libraries/{name}/precompute", operation_id="precompute", status_code=204)
@declare_policy(role="read")
async def precompute_columns(
    state: AppStateDependency, name: LibraryNames, request: PrecomputeRequest
) -> None:
    """Build the cached columns that a query would otherwise build and wait for."""
    await state.limiter.run_in_thread(
        ConcurrencyLimit(("precompute", name), 1),
        lambda: state.catalog.open_libraries(name).precompute(request.names),
    )
