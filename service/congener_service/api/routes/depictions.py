"""Depiction of structures as SVG or as molfiles with 2D coordinates."""

from functools import partial
from typing import Literal

from pydantic import BaseModel, Field

from congener_service.api import depiction
from congener_service.api.concurrency import ConcurrencyLimit
from congener_service.api.dependencies import AppStateDependency
from congener_service.api.request_parsing import RequestModel
from congener_service.api.routing import create_router, declare_policy

router = create_router("pictures")

_DEPICTION_CONCURRENCY = 3


class DepictionRequest(RequestModel):
    """Structures to draw."""

    structures: list[str] = Field(max_length=100, examples=[["CC(=O)Oc1ccccc1C(=O)O"]])
    like: str | None = Field(
        None,
        description="A reference structure. Depictions align to it and highlight differences.",
    )
    highlight: tuple[str, ...] = Field(
        (), fail_fast=True, description="Patterns whose matches are highlighted, not differences."
    )
    width: int = 300
    height: int = 220
    dark: bool = Field(False, description="For a dark background.")
    format: Literal["svg", "molfile"] = Field(
        "svg", description="A molfile has 2D coordinates, and ignores the other options."
    )


class DepictionResponse(BaseModel):
    """One depiction for each structure. A failure gives a placeholder SVG or an empty molfile."""

    pictures: list[str]


@router.post("/v1/pictures", operation_id="draw_pictures")
@declare_policy(role="read")
async def draw_depictions(
    state: AppStateDependency, request: DepictionRequest
) -> DepictionResponse:
    """Draw structures. The drawing stops if the client disconnects."""
    draw = partial(depiction.write_molfiles, request.structures)
    if request.format == "svg":
        style = request.highlight, request.width, request.height, request.dark
        draw = partial(depiction.draw_structures, request.structures, request.like or None, *style)
    # A slow pattern delays only the requests that have it.
    limit = ConcurrencyLimit(("draw", request.highlight), _DEPICTION_CONCURRENCY)
    return DepictionResponse(pictures=await state.limiter.run_in_thread(limit, draw, state.limits))
