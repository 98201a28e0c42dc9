"""The option `--out`, and the format that its file name implies."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args

import typer

from congener.errors import InvalidInputError
from congener.runtime.filesystem import write_atomically

Format = TypeVar("Format", bound=str)

Out = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write here, by default in the format of its extension."),
]

_BINARY_FORMATS = "xlsx", "parquet"
_FORMAT_BY_EXTENSION = {"smi": "smiles", "ndjson": "jsonl"}


def select_format(format: Format | None, out: Path | None, choices: Any) -> Format | None:
    """Return `format`, or else the one of the `Literal` `choices` that `out` is named after."""
    if format in _BINARY_FORMATS and out is None:
        raise typer.BadParameter(f"--format {format} requires --out FILE")
    if format or out is None:
        return format
    extension = out.suffix.lower().removeprefix(".")
    if (name := _FORMAT_BY_EXTENSION.get(extension, extension)) not in get_args(choices):
        raise typer.BadParameter(
            f"the extension of --out {out.name} is not a format of this command: add --format"
        )
    return cast(Format, name)


@contextmanager
def redirect_output(out: Path | None, input_file: Path | None = None) -> Iterator[None]:
    """Send the block's stdout to `out`, if given. A file is replaced only if the block succeeds."""
    if out is None:
        yield
        return
    if input_file and input_file.is_file() and out.exists() and out.samefile(input_file):
        raise InvalidInputError(f"--out would overwrite {out}, which has the queries")
    with ExitStack() as stack:
        is_special = out.exists() and not out.is_file()  # a device or a pipe is not replaced
        path = out if is_special else stack.enter_context(write_atomically(out.resolve()))
        try:
            file = path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
        except OSError as error:
            raise InvalidInputError(f"cannot write --out {out}: {error.strerror}") from None
        with file, redirect_stdout(file):
            yield
