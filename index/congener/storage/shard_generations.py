"""The directories of a sharded library that each hold one generation of shards."""

import re
import secrets
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

_GENERATION = re.compile(r"shards-[0-9a-f]{8}")


def create_generation(directory: Path) -> Path:
    """Create and return the directory of a new generation."""
    generation = directory / f"shards-{secrets.token_hex(4)}"
    generation.mkdir()
    return generation


def remove_generations(directory: Path, retained_names: Collection[str] = ()) -> None:
    """Remove every generation in `directory` except `retained_names`."""
    with suppress(FileNotFoundError):
        for path in directory.iterdir():
            if _GENERATION.fullmatch(path.name) and path.name not in retained_names:
                shutil.rmtree(path, ignore_errors=True)
