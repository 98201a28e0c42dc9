import json
import random

import openpyxl
import pandas as pd
import pytest

import congener
from congener.limits import Limits
from congener.storage import field_values

COMPOUNDS = [
    {"id": "A-1", "smiles": "CCO", "fields": {"Stock": "5 g", "pIC50": "4"}},
    {"id": "A-2", "smiles": "CCN", "fields": {"Stock": "1 g"}},
    {"id": "A-1", "inchi": "InChI=1S/C3H8/c1-3-2/h3H2,1-2H3"},
]
ASSAY = [{"Compound": "A-2", "pIC50": 7.5, "Unit": "mol"}, {"Compound": "B-9", "pIC50": 6.5}]


@pytest.fixture
def library(make_library):
    return make_library(COMPOUNDS)


def list_fields(library):
    return [compound.fields for compound in library]


def find_ids(library, **fields):
    return [hit.id for hit in library.find(fields=fields).hits]


def write_text(directory, text, name="assay.csv"):
    (directory / name).write_text(text)
    return directory / name


def test_update_merges_fields_and_preserves_structures_and_order(library, tmp_path):
    structures = [(compound.id, compound.smiles, compound.original) for compound in library]
    segment_paths = set(library.path.glob("segments/*"))
    path = write_text(tmp_path, "ID,pIC50,Stock\nA-2,7,\nA-1,8, \nB-9,9,\n,5,\nA-2,7,\n")
    report = library.load(path, mode="update")
    assert (report.rows, report.added, report.changed, report.unchanged) == (5, 2, 2, 1)
    assert [(reject.row, reject.reason) for reject in report.rejects] == [
        (4, "no compound in the library has this id"),
        (5, "the row has no id"),
    ]
    assert (report.repeated, str(report.files[0])) == (1, "assay.csv (csv): ids from ID")
    assert list_fields(library) == [
        {"Stock": "5 g", "pIC50": "8"},
        {"Stock": "1 g", "pIC50": "7"},
        {"pIC50": "8"},
    ]
    assert [(compound.id, compound.smiles, compound.original) for compound in library] == structures
    assert set(library.path.glob("segments/*")) == segment_paths
    assert library.check().faults == []
    assert library.load(path, mode="update").unchanged == 3
    # The stored digest covers the merged fields, so this is recognized as the same compound.
    assert library.add([COMPOUNDS[2] | {"fields": {"pIC50": "8"}}]).unchanged == 1


def test_other_handle_filters_by_new_values(library):
    with congener.Library.open(library.path) as second_handle:
        assert find_ids(second_handle, pIC50={"min": 5}) == []
        assert library.update("A-2", {"pIC50": 7.5, "Stock": None, "Batch": "b"}).changed == 1
        assert find_ids(second_handle, pIC50={"min": 5}) == ["A-2"]
        assert second_handle.get_field_names() == ["Stock", "pIC50", "Batch"]
    library.delete("A-2")
    assert library.get_field_names() == ["Stock", "pIC50"]


@pytest.mark.parametrize(
    "text",
    [
        "Compound,pIC50,Unit\nA-2,7.5,mol\nB-9,6.5,\n",
        "Plate 7;;\n\nMolecule;pIC50;Unit\nA-2;7.5;mol\nB-9;6.5;\n",
        "Name,Bob,\nDate,today,\n,,\nID,pIC50,Unit\nA-2,7.5,mol\nB-9,6.5,\n",
        "pIC50\tUnit\tSample ID\n7.5\tmol\tA-2\n6.5\t\tB-9\n",
        "id pIC50 Unit\nA-2 7.5 mol\nB-9 6.5 mol\n",
        "SMILES,Catalog No,pIC50,Unit\nCCCC,A-2,7.5,mol\nC(,B-9,6.5,\n",
        "\n".join(map(json.dumps, ASSAY)),
        json.dumps({"A-2": {"pIC50": 7.5, "Unit": "mol"}, "B-9": {"pIC50": 6.5}}),
        "A-2\n\n\n  0  0  0  0  0  0  0  0  0  0999 V2000\nM  END\n"
        "> <pIC50>\n7.5\n\n> <Unit>\nmol\n\n$$$$\n"
        "B-9\n\n\n  0  0  0  0  0  0  0  0  0  0999 V2000\nM  END\n$$$$\n",
    ],
)
def test_reads_text_formats(library, tmp_path, text):
    report = library.load(write_text(tmp_path, text), mode="update")
    assert (report.changed, [reject.id for reject in report.rejects]) == (1, ["B-9"])
    assert library.get("A-2") == [
        congener.Compound("A-2", "CCN", {"Stock": "1 g", "pIC50": "7.5", "Unit": "mol"}, None)
    ]


def test_reads_workbook_dataframe_and_mappings(library, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Results of plate 7"])
    sheet = workbook.create_sheet()
    for row in ["Compound", "First"], ["A-2", 1]:
        sheet.append(row)
    workbook.save(tmp_path / "assay.xlsx")
    frame = pd.DataFrame({"id": ["A-2"], "Scaffold SMILES": ["c1ccccc1"]})
    sources = tmp_path / "assay.xlsx", frame, {"A-2": {"counts": 3}}
    assert library.load(*sources, mode="update").changed == 3
    expected = {"Stock": "1 g", "First": "1", "Scaffold SMILES": "c1ccccc1", "counts": "3"}
    assert library.get("A-2")[0].fields == expected


def test_each_field_keeps_decimal_separator_of_its_file(library, tmp_path):
    library.load(write_text(tmp_path, "ID;Mass, mg\nA-1;1,200\nA-2;2,5\n"), mode="update")
    library.load(write_text(tmp_path, 'ID,Price\nA-1,"1,200"\nA-2,2.5\n'), mode="update")
    library.update("A-1", {"Mass, mg": "1,200", "Stock": "none"})
    assert find_ids(library, **{"Mass, mg": {"max": 2}, "Price": {"min": 1000}}) == ["A-1", "A-1"]


def test_last_value_of_repeated_id_is_stored_and_noted(library):
    report = library.add([("A-2", {"x": 1, "y": 1}), ("A-2", {"x": 2})], "update")
    assert library.get("A-2")[0].fields == {"Stock": "1 g", "x": "2", "y": "1"}
    assert "last value" in report.notes[0]


@pytest.mark.parametrize("format", ["csv", "sdf", "jsonl"])
def test_unedited_export_changes_no_compound_of_shared_id(library, tmp_path, format):
    library.add([{"id": "A-1", "smiles": "CCO", "Stock": "9 g"}], "append")
    expected = list_fields(library)
    report = library.load(write_text(tmp_path, "".join(library.export(format))), mode="update")
    assert (report.unchanged, report.repeated, list_fields(library)) == (4, 0, expected)


def test_edited_export_updates_each_compound_of_shared_id(library):
    library.add([{"id": "A-1", "smiles": "CCO", "Stock": "9 g"}], "append")
    frame = library.to_pandas().assign(Shelf=list("abcd"))
    frame.loc[[2, 3], "Stock"] = "5 g", "8 g"
    report = library.load(frame[::-1], mode="update")
    expected = [("a", "5 g"), ("b", "1 g"), ("c", "5 g"), ("d", "8 g")]
    assert [(fields["Shelf"], fields["Stock"]) for fields in list_fields(library)] == expected
    assert not any("last value" in note for note in report.notes)
    with pytest.raises(congener.ConflictError, match="several compounds have the id 'A-1'"):
        library.load(frame.assign(Stock=list("wxyz")), mode="update")
    assert [(fields["Shelf"], fields["Stock"]) for fields in list_fields(library)] == expected


def test_failed_update_and_dry_run_change_nothing(library, tmp_path):
    expected = list_fields(library)
    valid_path = write_text(tmp_path, "ID,pIC50\nA-2,7\n")
    assert library.load(valid_path, mode="update", dry_run=True).changed == 1
    with pytest.raises(congener.InvalidInputError, match="no id column among: x, y"):
        library.load(valid_path, write_text(tmp_path, "x,y\n1.5,2.5\n", "b.csv"), mode="update")
    with pytest.raises(congener.InvalidInputError, match="has no header"):
        library.load(write_text(tmp_path, "A-1,7.5\nA-2,6.5\n"), mode="update", id_column="1")
    with pytest.raises(congener.NotFoundError, match="'B-9'"):
        library.update("B-9", {"pIC50": 7})
    with (
        congener.Library.open(library.path, limits=Limits(max_record_bytes=40)) as limited,
        pytest.raises(congener.LimitError, match="'A-1'"),
    ):
        limited.add([("A-2", {"x": "1"}), ("A-1", {"x": "1" * 20})], "update")
    assert list_fields(library) == expected
    assert library.get_field_names() == ["Stock", "pIC50"]


def test_update_preserves_concurrent_edits(library):
    def edit_before_commit(stage, _):
        if stage == "publishing":
            library.update("A-2", {"Stock": "2 g"})
            library.delete("A-1")

    library.load({"A-1": {"x": 1}, "A-2": {"x": 2}}, mode="update", progress=edit_before_commit)
    assert list_fields(library) == [{"Stock": "2 g", "x": "2"}]
    assert library.check().faults == []


def test_load_of_decimal_separator_preserves_concurrent_update(make_library):
    compounds = [{"id": "A-1", "smiles": "CCO", "Mass": "1,200"}]
    library = make_library(compounds)

    def update_before_commit(stage, _):
        if stage == "publishing":
            library.update("A-1", {"x": "1"})

    library.load(compounds, decimal_separator=",", progress=update_before_commit)
    assert list_fields(library) == [{"Mass": "1,200", "x": "1"}]


def test_updates_counts_library_from_table(make_library, tmp_path):
    library = make_library([{"id": "P-1", "counts": {1: 2}}], fingerprint="counts")
    library.load(write_text(tmp_path, "ID,Group\nP-1,a\n"), mode="update")
    assert library.search({1: 2}).hits[0].fields == {"Group": "a"}


def test_filters_match_reference_after_each_update(make_library, monkeypatch):
    monkeypatch.setattr(field_values, "_PAGE_SIZE", 3)
    generator = random.Random(0)
    library = make_library([{"id": f"A-{row}", "smiles": "CCO", "x": 0} for row in range(10)])
    for step in range(40):
        if step == 20:
            library.delete("A-3", "A-4", "A-5")
        ids = [compound.id for compound in library]
        library.update(generator.choice(ids), {generator.choice("xy"): generator.randrange(99)})
        names = generator.sample(library.get_field_names(), 1 + (step % 5 == 4))
        expected = [
            compound.id
            for compound in library
            if all(int(compound.fields.get(name, 99)) <= 50 for name in names)
        ]
        assert find_ids(library, **{name: {"max": 50} for name in names}) == expected
