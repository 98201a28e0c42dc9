"""The exception hierarchy. Each message names the cause and, where possible, the remedy."""


class CongenerError(Exception):
    """The base class of every exception that Congener raises deliberately."""


class InvalidInputError(CongenerError, ValueError):
    """A structure, file or option is invalid."""


class LimitError(InvalidInputError):
    """An input exceeds one of the `Limits`."""


class NotFoundError(CongenerError, LookupError):
    """The requested library or compound does not exist."""


class ConflictError(CongenerError):
    """A valid request conflicts with the stored data."""


class StorageError(CongenerError):
    """The library's files cannot be read or written, as on a full disk."""


class UnavailableError(CongenerError):
    """A shard or a remote service is unreachable. No partial result is returned."""


class CancelledError(CongenerError):
    """The caller cancelled the operation, and no data was modified."""


class AuthenticationError(CongenerError):
    """A remote service requires an API key, or the key is unknown, revoked or expired."""


class PermissionDeniedError(CongenerError):
    """The API key lacks the role or the scope that an operation requires."""


class OverloadedError(CongenerError):
    """A queue or a memory budget is full. The same request may succeed later."""


_ERROR_TYPES: dict[str, type[CongenerError]] = {
    error_type.__name__: error_type
    for error_type in [*CongenerError.__subclasses__(), *InvalidInputError.__subclasses__()]
}
_OVERWRITE_REMEDY = ". Nothing was changed. If that is intended, load it again with `force`"


def get_error_type_name(error: BaseException) -> str | None:
    """Return the name of the most specific class of this module that `error` is an instance of."""
    return next((cls.__name__ for cls in type(error).__mro__ if cls.__name__ in _ERROR_TYPES), None)


def serialize_query_error(error: CongenerError) -> dict[str, str]:
    """Return the entries for a failed query of a batch. `error_type` has a default."""
    type_name = get_error_type_name(error)
    is_default = type_name in (None, InvalidInputError.__name__)
    return {"error": str(error)} | ({} if is_default else {"error_type": str(type_name)})


def create_named_error(
    type_name: str | None, message: str, default: type[CongenerError] = InvalidInputError
) -> CongenerError:
    """Reverse `get_error_type_name`. An unknown `type_name` gives a `default`."""
    return _ERROR_TYPES.get(type_name or "", default)(message)


def create_overwrite_error(warning: str) -> ConflictError:
    """Return the error for a load that the overwrite guard rejects with `warning`."""
    return ConflictError(warning + _OVERWRITE_REMEDY)


def get_overwrite_warning(error: CongenerError) -> str | None:
    """Reverse `create_overwrite_error`, or return None for any other error."""
    message = str(error)
    return message.removesuffix(_OVERWRITE_REMEDY) if message.endswith(_OVERWRITE_REMEDY) else None


def create_overloaded_error(cause: str, setting_name: str, limit: int) -> OverloadedError:
    """Return the error for a request that exceeds the capacity set by `setting_name`."""
    return OverloadedError(f"{cause} (the limit is {setting_name} = {limit:,}). Retry later")


def reject_url(path: object) -> None:
    """Raise `InvalidInputError` if `path`, which must be local, is a service's URL."""
    if str(path).lower().startswith(("http:/", "https:/")):  # `Path` collapses the two slashes
        raise InvalidInputError(
            "the path is a URL. To use a service's libraries, call "
            "congener.connect(url, key=...).open(name)"
        )


def create_corruption_error(cause: object) -> StorageError:
    """Return the error for a corrupt library database."""
    return StorageError(f"the library's database is damaged ({cause}): restore it from a backup")
