import datetime
import gzip
import io
import re
import zipfile

import openpyxl
import pytest

from congener.errors import LimitError
from congener.limits import Limits
from tests.formats.file_builders import build_workbook, build_zip

MAIN_SHEET = {"A1": ["ID", "SMILES"], "A2": ["A1", "CCO"]}
OTHER_SHEET = {"A1": ["ID", "SMILES"], "A2": ["B1", "CCN"]}


def test_sheets_preserve_row_numbers_and_display_formats(read_file):
    cells = {
        "B2": ["Our library"],
        "B4": ["ID", "SMILES", "a", "b", "c", "d", "e"],
        "B5": [1200, "CCO", 0.1, True, datetime.date(2020, 1, 2), "#N/A", "'=1"],
    }
    extra_cells = {"A1": ["CCN", "007"]}
    schema, records = read_file(
        build_workbook(cover={"A1": ["Thank you"]}, data=cells, empty={}, extra_cells=extra_cells)
    )
    assert (schema.format, schema.fields) == ("xlsx", ["a", "b", "c", "d", "e"])
    assert [
        (record.row, record.id, record.structure, list(record.fields.values()))
        for record in records
    ] == [
        (5, "1200", "CCO", ["0.1", "TRUE", "2020-01-02", "#N/A", "'=1"]),
        (1, "007", "CCN", []),
    ]


def test_formatted_empty_cells_do_not_count_toward_memory_limit(read_compounds):
    book = openpyxl.Workbook()
    book.active.append(["CCO", "A17"])
    book.active["XFD1048576"].number_format = "0.00"
    buffer = io.BytesIO()
    book.save(buffer)
    assert read_compounds(buffer.getvalue()) == [("A17", "CCO", {})]


def edit_members(content, edit_member):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return build_zip(
            {name: edit_member(name, archive.read(name)) for name in archive.namelist()}
        )


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_reported_with_its_ids(read_source, state):
    content = build_workbook(a=MAIN_SHEET, b=OTHER_SHEET, states={"b": state})
    ids, notes, possible_ids = read_source(content)
    assert (ids, possible_ids) == (["A1"], {'sheet "b"': {"B1"}})
    assert notes[1].startswith('skipped sheet "b": the sheet is hidden')
    assert read_source(gzip.compress(build_zip({"x.xlsx": content})))[2] == {
        'x.xlsx: sheet "b"': {"B1"}
    }


def test_skipped_workbook_in_a_zip_reports_each_sheet(read_source):
    content = build_workbook(a={"A1": ["Code"], "A2": [17]}, b=OTHER_SHEET, states={"b": "hidden"})
    assert read_source(build_zip({"x.xlsx": content, "a.smi": "CCO A1"}))[2] == {
        'x.xlsx: sheet "a"': {"Code", "17"},
        'x.xlsx: sheet "b"': {"B1"},
    }


@pytest.mark.parametrize(
    ("number_format", "value", "expected_id", "expected_field"),
    [
        ("000", 7, "007", "007"),
        ("000", 12345, "12345", "12345"),
        ('"CPD-"0000;[Red]0', 7, "CPD-0007", "CPD-0007"),
        ('\\Z0"-A"', 7, "Z7-A", "Z7-A"),
        ("#\\-00\\-0", 64175, "64-17-5", "64-17-5"),
        ('"Cpd "General', 7, "Cpd 7", "7"),
        ('0" mg"', 7, "7 mg", "7"),
        ("000", 7.25, "7.25", "7.25"),
        ("0.0", 7.25, "7.25", "7.25"),
        ('"$"#,##0.00', 1200, "1200", "1200"),
        ("0%", 1, "1", "1"),
    ],
)
def test_number_format_applies_to_codes_and_never_rounds(
    read_compounds, number_format, value, expected_id, expected_field
):
    cells = {"B2": ["ID", "SMILES", "x"], "B3": [value, "CCO", value]}
    content = build_workbook(a=cells, formats={"B3": number_format, "D3": number_format})
    assert read_compounds(content) == [(expected_id, "CCO", {"x": expected_field})]


@pytest.mark.parametrize("cached_value", [b"<v></v>", b"", b"<v>0</v>"])
def test_formula_without_cached_value_rejects_its_row(read_file, cached_value):
    cells = {"A1": ["ID", "SMILES", "x"], "A2": ["A1", "CCO", "=1+1"], "A3": ["B1", "CCN", 2]}
    content = edit_members(
        build_workbook(a=cells), lambda _, xml: re.sub(rb"<v ?/>|<v></v>", cached_value, xml)
    )
    rejected, accepted = read_file(content)[1]
    assert (rejected.id, accepted.error) == ("A1", None)
    assert "cell C2 has no cached value" in rejected.error


@pytest.mark.parametrize(("cached_value", "expected"), [(b"", {}), (b"two", {"x": "two"})])
def test_formula_with_cached_value_is_read(read_compounds, cached_value, expected):
    content = edit_members(
        build_workbook(a={"A1": ["ID", "SMILES", "x"], "A2": ["A1", "CCO", "=Z9"]}),
        lambda _, xml: re.sub(rb"><f>.*?</c>", b' t="str"><f/><v>%b</v></c>' % cached_value, xml),
    )
    assert read_compounds(content) == [("A1", "CCO", expected)]


@pytest.mark.parametrize("unknown_id", ["=A2", "#REF!"])
def test_unknown_id_rejects_row_and_has_unknown_possible_ids(read_file, read_source, unknown_id):
    content = build_workbook(a={**MAIN_SHEET, "A3": [unknown_id, "CCN"]})
    assert [record.error is None for record in read_file(content)[1]] == [True, False]
    ids, _, possible_ids = read_source(content)
    assert (ids, list(possible_ids.values())) == (["A1", "f:3"], [None])


@pytest.mark.parametrize(
    ("row_count", "column_count", "max_unpacked_bytes", "message"),
    [
        (1, 1000, 100_000_000_000, "over the limit max_record_bytes"),
        (1000, 99, 100_000_000_000, "over the limit of 1,000,000,000 for a workbook"),
        (1000, 99, 32_000_000, "over the limit max_unpacked_bytes = 32,000,000"),
    ],
)
def test_shared_string_counts_once_for_each_use(
    read_file, row_count, column_count, max_unpacked_bytes, message
):
    row = b"<row>" + b'<c t="s"><v>0</v></c>' * column_count + b"</row>"
    with zipfile.ZipFile(io.BytesIO(build_workbook(a=MAIN_SHEET))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["xl/sharedStrings.xml"] = b"<sst><si><t>%b</t></si></sst>" % (b"x" * 32_000)
    members["xl/worksheets/sheet1.xml"] = b"<worksheet><sheetData>%b</sheetData></worksheet>" % (
        row * row_count
    )
    with pytest.raises(LimitError, match=message):
        read_file(build_zip(members), limits=Limits(max_unpacked_bytes=max_unpacked_bytes))


def test_workbook_below_a_small_max_unpacked_bytes_is_read(read_source):
    limits = Limits(max_unpacked_bytes=100_000)
    assert read_source(build_workbook(a=MAIN_SHEET), limits=limits)[0] == ["A1"]
