import re

import pandas as pd
import pytest

from congener.loading import generated_ids


@pytest.mark.parametrize("convert_rows", [list, iter, lambda rows: pd.DataFrame({"smiles": rows})])
@pytest.mark.parametrize("method", ["load", "add"])
def test_generated_ids_repeat_only_for_identical_collections(library, method, convert_rows):
    lists = [["CO"], ["CN"], ["CO"], ["CO", "CO"], ["CO", "CN"], ["CO", "CO"]]
    added = [getattr(library, method)(convert_rows(rows)).added for rows in lists]
    assert added == [1, 1, 0, 2, 2, 0]


def test_explicit_ids_names_and_row_order_are_preserved(library, monkeypatch):
    monkeypatch.setattr(generated_ids, "_MAX_BUFFERED_BYTES", 1)
    report = library.load([("x", "CO"), "CN", ("input:3", "CS")], ["CF"])
    library.load(["CO"], name="mine")
    ids = " ".join(compound.id for compound in library)
    assert re.fullmatch(r"a b c d x input-\w{12}:2 input:3 input-\w{12}:1 mine:1", ids)
    assert [schema.file for schema in report.files] == ["input", "input"]
