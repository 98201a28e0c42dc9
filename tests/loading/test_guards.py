import zipfile

import openpyxl
import pytest

import congener
from congener.loading import rekey_detection

STRUCTURES = ["CCO", "CCN", "CCC", "CCCl", "CCBr", "CCS"]
ROWS = [(f"A-{index}", smiles) for index, smiles in enumerate(STRUCTURES)]
OVERWRITTEN_ROWS = [(id, f"{smiles}.O") for id, smiles in ROWS[:4]] + ROWS[4:]


@pytest.fixture
def catalog(tmp_path):
    with congener.Catalog(tmp_path / "data") as catalog:
        yield catalog


def list_contents(library):
    return [(compound.id, compound.smiles) for compound in library]


def format_csv(rows):
    return "id,smiles\n" + "".join(f"{id},{smiles}\n" for id, smiles in rows)


@pytest.mark.parametrize(("mode", "shards"), [("replace", None), ("sync", None), ("sync", 2)])
def test_changing_most_structures_requires_force(catalog, mode, shards):
    catalog.load("library", ROWS, shards=shards)
    with pytest.raises(congener.ConflictError, match=r"structure of 4 of the library's 6.*force"):
        catalog.load("library", OVERWRITTEN_ROWS, mode=mode)
    assert list_contents(catalog.open("library")) == ROWS
    report = catalog.load("library", OVERWRITTEN_ROWS, mode=mode, force=True)
    assert (report.added, report.changed, report.removed, report.unchanged) == (4, 4, 4, 2)


def test_guard_ignores_edits_field_changes_and_other_spellings(library):
    respelled = {"a": "OCC", "b": "NCC", "c": "C(C)C", "d": "CCCl"}
    rows = [{"id": id, "smiles": smiles, "price": "1"} for id, smiles in respelled.items()]
    assert library.load(rows, mode="sync").changed == 4
    assert library.add([(id, "CS") for id in respelled], mode="replace").changed == 4


def test_sharded_library_is_not_replaced_in_mode_add(catalog):
    catalog.load_sharded("library", ROWS, shards=2)
    with pytest.raises(congener.ConflictError, match=r"mode.sync"):
        catalog.load_sharded("library", [*ROWS[:5], ("B-1", "CO")], shards=2)
    assert list_contents(catalog.open("library")) == ROWS


def test_reordered_file_does_not_overwrite_generated_ids(catalog, tmp_path):
    path = tmp_path / "list.smi"
    path.write_text("\n".join(STRUCTURES))
    catalog.load("library", path)
    path.write_text("\n".join([STRUCTURES[1], STRUCTURES[0], *STRUCTURES[2:]]))
    with pytest.raises(congener.ConflictError, match=r"list\.smi:[12].*row number"):
        catalog.load("library", path, mode="replace")
    assert [compound.smiles for compound in catalog.open("library")] == STRUCTURES


@pytest.mark.parametrize("shards", [None, 2])
def test_sync_accepts_corrected_row_with_generated_id(catalog, tmp_path, shards):
    path = tmp_path / "list.smi"
    path.write_text("\n".join(STRUCTURES))
    catalog.load("library", path, shards=shards)
    path.write_text("\n".join([*STRUCTURES[:5], "CO"]))
    assert catalog.load("library", path, mode="sync").changed == 1
    assert catalog.open("library").get("list.smi:6")[0].smiles == "CO"


@pytest.mark.parametrize(("member", "expected_count"), [("README.txt", 6), ("more.dwar", 7)])
def test_sharded_sync_retains_the_same_compounds_as_unsharded(
    catalog, tmp_path, member, expected_count
):
    old_rows = [{"id": id, "smiles": smiles, "old": id} for id, smiles in ROWS[:2]] + ROWS[2:]
    with zipfile.ZipFile(tmp_path / "catalog.zip", "w") as archive:
        rows = [("A-0", "C("), ("A-1", "C("), ("A-1", "CO"), *ROWS[2:5]]
        archive.writestr("compounds.csv", format_csv(rows))
        archive.writestr(member, "<datawarrior-fileinfo>\n")
    results = []
    for name, shards in ("unsharded", None), ("sharded", 2):
        catalog.load(name, old_rows, shards=shards)
        report = catalog.load(name, tmp_path / "catalog.zip", mode="sync", shards=shards and 3)
        library = catalog.open(name)
        hits = sorted((hit.id, hit.score, hit.fields) for hit in library.search("CCO").hits)
        results.append((report, sorted(list_contents(library)), hits, library.get_field_names()))
        assert (len(library), library.check()) == (expected_count, ([], []))
    assert results[0] == results[1]


@pytest.mark.parametrize("shards", [None, 2])
def test_dry_run_reports_changes_and_stores_nothing(catalog, shards):
    catalog.load("library", ROWS, shards=shards)
    rows = [*ROWS[:2], ("A-2", "CO"), ("B-1", "CN"), ("B-2", "C(")]
    report = catalog.load("library", rows, mode="sync", dry_run=True)
    counts = report.added, report.changed, report.removed, report.unchanged, report.rejected
    assert counts == (2, 1, 4, 2, 1)
    assert "remove 3 and change the structure of 1" in report.refusal
    assert list_contents(catalog.open("library")) == ROWS
    assert catalog.open("library").check() == ([], [])


def test_dry_run_creates_no_library(catalog):
    assert catalog.load("library", ROWS, dry_run=True).added == 6
    assert catalog.list_names() == []


def test_other_id_column_does_not_duplicate_stored_compounds(library):
    rows = [{"id": "X-1", "smiles": "CO", "cid": "887"}, {"id": "X-2", "smiles": "CN", "cid": "6"}]
    library.add([{"id": row["cid"], "smiles": row["smiles"], "code": row["id"]} for row in rows])
    with pytest.raises(congener.ConflictError, match=r"'887' again.*'X-1'.*`id_column`"):
        library.load(rows)
    assert library.load([{"id": "Y-1", "smiles": "CO", "cid": "887"}]).added == 1
    assert library.load(rows, force=True).added == 2


def test_zero_padded_id_does_not_duplicate_stored_compound(library):
    library.add([("7", "CO")])
    with pytest.raises(congener.ConflictError, match=r"'7' again under the id '007'.*`force`"):
        library.load([("007", "CO")])


def test_sync_keeps_compounds_of_a_hidden_sheet(catalog, tmp_path):
    catalog.load("library", ROWS)
    workbook = openpyxl.Workbook()
    for sheet, rows in (workbook.active, ROWS[:3]), (workbook.create_sheet("old"), ROWS[3:5]):
        for row in [("id", "smiles"), *rows]:
            sheet.append(row)
    workbook["old"].sheet_state = "hidden"
    workbook.save(tmp_path / "catalog.xlsx")
    report = catalog.load("library", tmp_path / "catalog.xlsx", mode="sync", force=True)
    assert list_contents(catalog.open("library")) == ROWS[:5]
    assert "kept 2 compounds" in report.notes[-1]


@pytest.mark.parametrize(("member", "expected"), [("more.dwar", ROWS), ("README.txt", ROWS[:5])])
def test_sync_removes_nothing_while_a_data_member_is_unread(catalog, tmp_path, member, expected):
    catalog.load("library", ROWS)
    with zipfile.ZipFile(tmp_path / "catalog.zip", "w") as archive:
        archive.writestr("compounds.csv", format_csv(ROWS[:5]))
        archive.writestr(member, "<datawarrior-fileinfo>\n")
    catalog.load("library", tmp_path / "catalog.zip", mode="sync")
    assert list_contents(catalog.open("library")) == expected


@pytest.mark.parametrize(("number", "format"), [(1007, "00-000"), (7, '"AB"0000'), (7, "0.00")])
def test_formatted_xlsx_id_does_not_duplicate_stored_compound(library, tmp_path, number, format):
    library.add([(str(number), "CO")])
    workbook = openpyxl.Workbook()
    workbook.active.append(["id", "smiles"])
    workbook.active.append([number, "CO"])
    workbook.active["A2"].number_format = format
    workbook.save(tmp_path / "catalog.xlsx")
    report = library.load(tmp_path / "catalog.xlsx", dry_run=True)
    assert report.unchanged or f"'{number}' again" in report.refusal


def test_id_without_misread_lines_does_not_duplicate_stored_compound(library):
    library.add([("A-1\n\n> 25 (MD-1) FROM ARCHIVES <MP>\n12", "CO")])
    with pytest.raises(congener.ConflictError, match="again under the id 'A-1'"):
        library.load([("A-1", "CO")])


def test_rekeyed_compounds_are_detected_after_many_new_ids(library, monkeypatch):
    monkeypatch.setattr(rekey_detection, "_IDS_PER_INTERVAL_STEP", 5)
    library.add([(str(number), "CO") for number in range(1, 17)])
    new_rows = [(f"new-{number}", "CN") for number in range(210)]
    with pytest.raises(congener.ConflictError, match="again under the id '0"):
        library.load(new_rows + [(f"{number:04}", "CO") for number in range(1, 17)])


@pytest.mark.parametrize("shards", [None, 2])
def test_sync_reports_dropped_fields(catalog, shards):
    rows = [{"id": id, "smiles": smiles, "shelf": "A", "lot": "1"} for id, smiles in ROWS]
    catalog.load("library", rows, shards=shards)
    del rows[0]["shelf"], rows[1]["shelf"], rows[1]["lot"]
    assert catalog.load("library", rows, mode="sync").dropped_fields == {"lot": 1, "shelf": 2}


@pytest.mark.parametrize(("smiles", "expected"), [("CCO", {"shelf": 1}), ("CCN", {})])
def test_dropped_fields_omit_rows_that_a_rejected_row_retains(catalog, smiles, expected):
    catalog.load("library", [{"id": "A", "smiles": "CCO", "shelf": "1"}])
    report = catalog.load("library", [("A", smiles), ("A", "C(")], mode="sync", force=True)
    assert report.dropped_fields == expected
    assert any(compound.fields for compound in catalog.open("library")) != bool(expected)
