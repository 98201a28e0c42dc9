"""Compound reads and writes. An acknowledged write is durable and visible to the next search."""

from typing import Annotated, Any, Self

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field, StrictInt, model_validator
from starlette.convertors import PathConvertor, register_url_convertor

from congener.errors import InvalidInputError, NotFoundError
from congener.models.compounds import Compound
from congener.models.loading import LoadReport
from congener.models.records import EditMode
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency, LibraryName
from congener_service.api.request_parsing import RequestModel
from congener_service.api.routing import create_router, declare_policy

_MAX_SMALL_WRITE_COMPOUNDS = 1_000
_STRUCTURE_KEYS = "smiles", "molfile", "inchi", "counts"


class _TextConvertor(PathConvertor):
    regex = r"[\s\S]+"


register_url_convertor("text", _TextConvertor())

router = create_router("compounds")

CompoundId = Annotated[str, Path(description="Percent-encoded, if it has / # ? + or %.")]

_COMPOUND_PATH = "/v1/libraries/{name}/compounds/{id:text}"


class CompoundRequest(RequestModel):
    """A compound, given by one of `smiles`, `molfile`, `inchi` and `counts`."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"id": "A-1", "smiles": "CCO", "fields": {"Stock": "5 g"}}]}
    )

    id: str | StrictInt | None = None
    smiles: str | None = None
    molfile: str | None = None
    inchi: str | None = None
    counts: dict[str, Any] | None = None
    fields: dict[str, Any] | None = Field(None, description="Stored as text.")

    @model_validator(mode="after")
    def _validate_structure_count(self) -> Self:
        keys = [key for key in _STRUCTURE_KEYS if getattr(self, key) is not None]
        if len(keys) > 1:
            raise ValueError(f"the compound has {' and '.join(keys)}: send only one of them")
        return self


class AddCompoundsRequest(RequestModel):
    """Compounds to add in one transaction. Invalid compounds are rejected and reported."""

    compounds: list[CompoundRequest] = Field(fail_fast=True)
    mode: EditMode = Field("add", description="How to handle an existing id whose contents differ.")


class UpdateRequest(RequestModel):
    """The fields to set on the compounds with an id."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"fields": {"pIC50": "7.2"}}]})

    fields: dict[str, Any] = Field(description="Stored as text. An empty value changes nothing.")


class DeleteResponse(BaseModel):
    """The number of deleted compounds."""

    removed: int


@router.post("/v1/libraries/{name}/compounds", operation_id="add_compounds")
@declare_policy(role="write")
async def add_compounds(
    state: AppStateDependency, name: LibraryName, request: AddCompoundsRequest
) -> LoadReport:
    """Add compounds."""
    rows = (compound.model_dump(exclude_none=True) for compound in request.compounds)
    is_bulk = len(request.compounds) > _MAX_SMALL_WRITE_COMPOUNDS
    limit = _get_concurrency_limit("bulk write" if is_bulk else "write", name)
    return await state.limiter.run_in_thread(
        limit, lambda: state.catalog.open(name).add(rows, request.mode)
    )


@router.get(_COMPOUND_PATH, operation_id="get_compounds")
@declare_policy(role="read")
async def get_compounds(
    state: AppStateDependency, name: LibraryName, id: CompoundId
) -> list[Compound]:
    """List the compounds with an id, which need not be unique."""
    if compounds := await state.limiter.run_in_thread(
        _get_concurrency_limit("read", name), lambda: state.catalog.open(name).get(id)
    ):
        return compounds
    raise NotFoundError(f"no compound has the id {id[:100]!r}")


@router.put(_COMPOUND_PATH, operation_id="replace_compounds")
@declare_policy(role="write")
async def replace_compounds(
    state: AppStateDependency, name: LibraryName, id: CompoundId, request: CompoundRequest
) -> LoadReport:
    """Replace all compounds with an id by this compound."""
    if request.id is not None and str(request.id) != id:
        raise InvalidInputError("the id in the body differs from the id in the URL. Omit it")
    row = request.model_dump(exclude_none=True) | {"id": id}
    report = await state.limiter.run_in_thread(
        _get_concurrency_limit("write", name),
        lambda: state.catalog.open(name).add([row], "replace"),
    )
    if report.rejects:
        raise InvalidInputError(report.rejects[0].reason)
    return report


@router.patch(_COMPOUND_PATH, operation_id="update_compounds")
@declare_policy(role="write")
async def update_compounds(
    state: AppStateDependency, name: LibraryName, id: CompoundId, request: UpdateRequest
) -> LoadReport:
    """Set fields on all compounds with an id. Their structures, other fields and order stay."""
    return await state.limiter.run_in_thread(
        _get_concurrency_limit("write", name),
        lambda: state.catalog.open(name).update(id, request.fields),
    )


@router.delete(_COMPOUND_PATH, operation_id="delete_compounds")
@declare_policy(role="write")
async def delete_compounds(
    state: AppStateDependency, name: LibraryName, id: CompoundId
) -> DeleteResponse:
    """Delete all compounds with an id."""
    removed_count = await state.limiter.run_in_thread(
        _get_concurrency_limit("write", name), lambda: state.catalog.open(name).delete(id)
    )
    return DeleteResponse(removed=removed_count)


def _get_concurrency_limit(operation: str, library_name: str) -> ConcurrencyLimit:
    # A library has one writer at a time, and a read by id is a single index lookup.
    return ConcurrencyLimit((operation, library_name), 1)
