"""Parameter types that several endpoints share."""

from typing import Annotated

from fastapi import Depends, Path, Request

from congener_service.api.state import AppState


async def _get_app_state(request: Request) -> AppState:
    return request.app.state["app_state"]  # type: ignore[no-any-return]


async def _get_body_size(request: Request) -> int:
    return len(await request.body())


AppStateDependency = Annotated[AppState, Depends(_get_app_state)]
BodySize = Annotated[int, Depends(_get_body_size)]
LibraryName = Annotated[str, Path(description="The library's name.", examples=["demo"])]
LibraryNames = Annotated[
    str, Path(description="One library name, or a comma-separated list.", examples=["demo"])
]
