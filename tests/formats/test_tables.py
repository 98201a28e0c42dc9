import io
from types import SimpleNamespace

import openpyxl
import pyarrow.parquet as pq
import pytest

from congener.errors import LimitError
from congener.formats import parquet_writer, xlsx_writer
from congener.formats.tables import Table, write_table
from congener.formats.writers import write_compounds
from congener.limits import Limits

LIBRARY = [
    ("007", "CCO", {"Price": "12.50", "Note": "=1+1", "Lot": "007", "id": "µ°"}),
    ("NA", "c1ccccc1", {"Price": "-3", "Note": "{=SUM(A1)}", "Lot": "12", "=x": " a\r\nb\x01 "}),
    ("=A1", "CC(=O)[O-].[Na+]", {"Price": "0.00001", "Note": "<r><t>x</t></r>"}),
    ("1E5", "CCN", {"Note": "https://example.org/_x0041_", "Count": "12345678901234567"}),
]


def export_library(format, library=LIBRARY):
    compounds = (SimpleNamespace(id=i, smiles=s, fields=f) for i, s, f in library)
    names = list(dict.fromkeys(name for *_, fields in library for name in fields))
    chunks = write_compounds(compounds, names, format)
    return b"".join(chunk.encode() if isinstance(chunk, str) else chunk for chunk in chunks)


def open_sheet(content):
    return openpyxl.load_workbook(io.BytesIO(content)).active


@pytest.mark.parametrize("format", ["csv-bom", "xlsx", "parquet"])
def test_export_round_trips(read_compounds, read_file, format):
    content = export_library(format)
    assert read_compounds(content) == LIBRARY
    assert read_file(content)[0].fields == ["Price", "Note", "Lot", "id", "=x", "Count"]


def test_csv_for_excel_starts_with_byte_order_mark():
    assert export_library("csv-bom") == b"\xef\xbb\xbf" + export_library("csv")


def test_workbook_has_pictures_text_ids_numbers_and_no_formula():
    sheet = open_sheet(export_library("xlsx"))
    columns = {cells[0]: list(cells[1:]) for cells in sheet.iter_cols(values_only=True)}
    assert list(columns)[:4] == ["id", "smiles", "(picture)", "Price"]
    assert columns["id"] == ["007", "NA", "=A1", "1E5"]
    assert columns["Price"] == [12.5, -3, 0.00001, None]
    assert (columns["Lot"][:2], columns["Count"][3]) == (["007", "12"], "12345678901234567")
    assert "f" not in {cell.data_type for row in sheet.iter_rows() for cell in row}
    anchors = [(image.anchor._from.row, image.anchor.to.row) for image in sheet._images]
    assert anchors == [(row, row) for row in range(1, 5)]


def test_workbook_omits_only_pictures_that_cannot_be_drawn():
    rows = [(("a", smiles), {}) for smiles in ("C(", "", "CCO", "CCCCC")]
    chunks = write_table(Table(("id", "smiles"), (), rows), "xlsx", Limits(max_picture_atoms=4))
    sheet = open_sheet(b"".join(chunks))
    assert (sheet.max_row, [image.anchor._from.row for image in sheet._images]) == (5, [3])


def test_workbook_over_limit_is_refused(monkeypatch):
    with pytest.raises(LimitError, match="'Note' has a text of 32,768"):
        export_library("xlsx", [("a", "C", {"Note": "x" * 32_768})])
    monkeypatch.setattr(xlsx_writer, "MAX_WORKBOOK_ROWS", 3)
    with pytest.raises(LimitError, match="at most 3 rows"):
        export_library("xlsx")


@pytest.mark.parametrize("row_count", [0, 5])
def test_fixed_columns_have_their_types(monkeypatch, row_count):
    monkeypatch.setattr(parquet_writer, "_MAX_ROW_GROUP_ROWS", 2)
    types = {"score": float, "cluster": int, "is_centroid": bool}
    rows = [((f"00{row}", "0.5", str(row), "true"), {"x": "1.50"}) for row in range(row_count)]
    table = Table(("id", *types), ("x", "y"), rows, types)
    expected = [(f"00{row}", 0.5, row, True, "1.50", None) for row in range(row_count)]
    file = pq.ParquetFile(io.BytesIO(b"".join(write_table(table, "parquet"))))
    assert [tuple(row.values()) for row in file.read().to_pylist()] == expected
    assert file.num_row_groups == (row_count + 1) // 2
    sheet = open_sheet(b"".join(write_table(table, "xlsx")))
    assert list(sheet.values)[1:] == [(*row[:4], 1.5, None) for row in expected]
