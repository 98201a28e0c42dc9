"""Authorization: the operations that an authenticated principal may perform."""

from dataclasses import dataclass

from congener.errors import PermissionDeniedError
from congener.storage.library_scope import LibraryScope
from congener_service.auth.api_keys import Role


@dataclass(frozen=True, slots=True)
class Principal:
    """An authenticated client.

    Attributes:
        role: `write` includes `read`.
        label: The label of its API key, or None if keys are disabled.
        library_scope: The libraries that exist for it, or None for all.
    """

    role: Role
    label: str | None = None
    library_scope: LibraryScope | None = None
    is_demo: bool = False


def require_permission(principal: Principal, library_name: str | None, role: Role) -> None:
    """Raise `PermissionDeniedError` unless `principal` has `role`.

    `library_name` is for the message, and None for an operation that names no library.
    """
    if role == "read" or principal.role == "write":
        return
    if principal.is_demo:
        raise PermissionDeniedError("the demo is read-only. Serve without --demo to load files")
    target = "" if library_name is None else f" on the library {library_name[:100]!r}"
    raise PermissionDeniedError(
        f"this key may only read, and the operation requires the role write{target}"
    )


def require_unscoped(principal: Principal) -> None:
    """Raise `PermissionDeniedError` for a scoped key, to which a name conflict would be a leak."""
    if principal.library_scope is not None:
        raise PermissionDeniedError(
            "this key is scoped to specific libraries, so it cannot create, copy or rename one"
        )
