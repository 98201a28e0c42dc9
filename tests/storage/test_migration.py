import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from congener.library.local import Library
from congener.models.compounds import encode_fields
from congener.storage.rows import compute_digest


def open_format_1_library(directory, values):
    """Open the sample library after setting the field `x` of two rows of one load to `values`."""
    shutil.copyfile(Path(__file__).with_name("formats") / "1.sqlite", directory / "library.sqlite")
    with closing(sqlite3.connect(directory / "library.sqlite")) as connection, connection:
        rows = connection.execute("SELECT row, smiles FROM compounds WHERE id = '007'").fetchall()
        for (row, smiles), value in zip(rows, values, strict=True):
            connection.execute(
                "UPDATE compounds SET id = ?, fields = ?, digest = ? WHERE row = ?",
                (value, encode_fields({"x": value}), compute_digest(smiles, {"x": value}), row),
            )
    return Library(directory)


def find_large_values(library):
    return [hit.id for hit in library.search("CC(=O)Oc1ccccc1", fields={"x": {"min": 1000}}).hits]


def create_row(library, id, **fields):
    return {"id": id, "smiles": library.get(id)[0].smiles, "x": id, **fields}


@pytest.mark.parametrize("mode", ["add", "replace"])
def test_reload_overrides_separator_that_migration_inferred(tmp_path, mode):
    with open_format_1_library(tmp_path, ["4.125", "6,5"]) as library:
        assert find_large_values(library) == ["4.125"]
        assert library.load([create_row(library, "4.125")], mode=mode).unchanged == 1
        assert find_large_values(library) == []
        library.load([create_row(library, "4.125"), create_row(library, "6,5")], mode=mode)
        assert find_large_values(library) == []


def test_reload_overrides_default_separator_after_migration(tmp_path):
    with open_format_1_library(tmp_path, ["1.200", "7.5"]) as library:
        library.load([create_row(library, "1.200"), {"id": "new", "smiles": "CO", "x": "6,5"}])
        assert find_large_values(library) == ["1.200"]


def test_edit_preserves_separator_that_migration_inferred(tmp_path):
    with open_format_1_library(tmp_path, ["1.200", "6,5"]) as library:
        library.add([create_row(library, "1.200", stock="1")], mode="replace")
        assert find_large_values(library) == ["1.200"]
        assert library.check() == ([], [])
