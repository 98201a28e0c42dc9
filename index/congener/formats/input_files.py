"""Opening a user's file. The remote client shares this, so it imports no reader."""

from pathlib import Path
from typing import IO

from congener.errors import InvalidInputError


def open_input_file(path: Path, file_name: str) -> IO[bytes]:
    """Open a user's file, or raise an `InvalidInputError` that begins with `file_name`."""
    try:
        return path.open("rb")
    except IsADirectoryError:
        cause = "the path is a directory. Pass the files in it"
    except (OSError, ValueError) as error:
        cause = f"cannot open the file: {getattr(error, 'strerror', None) or error}"
    raise InvalidInputError(f"{file_name or path}: {cause}")
