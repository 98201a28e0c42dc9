import pytest

from congener.formats.missing_ids import escape_id

MISSING_MARKERS = ["NA", "N/A", "n.a.", "null", "NULL", "None", "NaN", "-", "?", "#N/A", "<NA>"]


def test_table_record_reports_generated_id(read_file):
    records = read_file("ID,smiles\nf:2,CCO\n,CCN\n")[1]
    assert [(record.id, record.has_generated_id) for record in records] == [
        ("f:2", False),
        ("f:3", True),
    ]


@pytest.mark.parametrize("marker", MISSING_MARKERS)
@pytest.mark.parametrize("header", ["id,smiles", "Catalog ID,SMILES"])
def test_missing_value_marker_gets_generated_id(read_file, header, marker):
    records = read_file(f"{header}\nZ10,CCO\n{marker},CCN\n{marker},CCC\nNa,[Na]\n")[1]
    assert [record.id for record in records] == ["Z10", "f:3", "f:4", "Na"]
    assert [record.has_generated_id for record in records] == [False, True, True, False]


@pytest.mark.parametrize("row_count", [3, 50])
@pytest.mark.parametrize("marker", ["NA", "-", ""])
def test_complete_code_outranks_database_id_with_missing_values(read_compounds, marker, row_count):
    cids = [marker, marker, *range(702, 700 + row_count)]
    rows = [f"LAB-K{i:04}\t{cid}\t{'C' * i}CO\n" for i, cid in enumerate(cids)]
    loaded = read_compounds("lab_sample\tpubchem_cid\tsmiles\n" + "".join(rows))
    assert [name for name, *_ in loaded] == [f"LAB-K{i:04}" for i in range(row_count)]
    assert loaded[0][2].get("pubchem_cid", "") == marker


@pytest.mark.parametrize("compound_id", [*MISSING_MARKERS, "id:NA", "id:7", "NA-1"])
def test_escaped_id_is_loaded_literally(read_compounds, compound_id):
    assert read_compounds(f"id,smiles\n{escape_id(compound_id)},CCO\n") == [
        (compound_id, "CCO", {})
    ]
