import csv
from zipfile import ZipFile

import pytest

import congener
from congener.formats.sources import open_source
from congener.formats.spool import RejectSpool

HEADER = "name,id,smiles\nethanol,A-1,CCO\npropanol,A-2,CCCO\nbutanol,A-3,CCCCO\n"


@pytest.mark.parametrize("row", ["1,2-diamine,B-1,NCCN", "1,2,2-diamine,B-1,NCCN", "B-1,NCCN"])
def test_sync_keeps_compound_of_misaligned_row(tmp_path, row):
    path = tmp_path / "stock.csv"
    with congener.Library.create(tmp_path / "library") as library:
        path.write_text(f"{HEADER}diamine,B-1,NCCN\nthiol,C-1,CCS\n")
        library.load(path)
        path.write_text(f"{HEADER}{row}\n")
        report = library.load(path, mode="sync")
        assert (report.rejected, report.removed) == (1, 1)
        assert library.get("B-1")[0].smiles == "NCCN"


@pytest.mark.parametrize(
    ("header", "row", "expected_id"),
    [
        ("ID,Name,SMILES,Stock", "S-2,1,2-dichloroethane,ClCCCl,7", "S-2"),
        ("ID,Name,SMILES,Stock", 'S-2,1,2-dichloroethane,ClCCCl,"7,5"', "S-2"),
        ("ID,Name,SMILES,Stock", "S-2,1,2-dichloroethane,ClCCCl,", "S-2"),
        ("SMILES,ID,Name,Stock", "ClCCCl,S-2,1,2-dichloroethane,7", "S-2"),
        ("Name,ID,SMILES,Stock", "1,2-dichloroethane,S-2,ClCCCl,7", "stock.csv:3"),
    ],
)
def test_rejects_file_has_misaligned_row_as_it_was(tmp_path, header, row, expected_id):
    valid_cells = {"ID": "S-1", "Name": "ethanol", "SMILES": "CCO", "Stock": "5"}
    valid_row = ",".join(map(valid_cells.get, header.split(",")))
    (tmp_path / "stock.csv").write_text(f"{header}\n{valid_row}\n{row}\n")
    with open_source(tmp_path / "stock.csv") as source, RejectSpool() as rejects:
        _, record = source.records
        rejects.add_record(record, record.error)
        rejects.write_csv(tmp_path / "rejects.csv")
    names, cells = csv.reader((tmp_path / "rejects.csv").read_text().splitlines())
    assert names == ["id", "structure", "row", "reason", "Name", "Stock"]
    assert cells == [expected_id, row, "3", record.error, "", ""]


def test_reject_names_its_archive_member(library, tmp_path):
    with ZipFile(tmp_path / "stock.zip", "w") as archive:
        archive.writestr("first.csv", "id,smiles\nA-1,CCCO\nA-2,C(\n")
        archive.writestr("second.csv", "id,smiles\nB-1,C(\nB-2,CCCN\n")
    rejects = library.load(tmp_path / "stock.zip").rejects
    assert [(reject.file, reject.row) for reject in rejects] == [
        ("first.csv", 3),
        ("second.csv", 2),
    ]
