import gzip
import random

import pytest

from congener.errors import InvalidInputError
from congener.formats.readers import container
from congener.formats.sources import open_source
from tests.formats.file_builders import build_workbook, build_zip

TABLE = "ID,SMILES\nB1,CCN\n"


def test_every_zip_member_is_read_or_reported_as_skipped(tmp_path):
    members = {
        "README.txt": "CO is a gas",
        "__MACOSX/._a.smi": b"\0\x81",
        "prices.csv": "Amount,Price\n1 mg,10\n",
        "a.smi.gz": gzip.compress(b"CCO\n"),
        "b.xlsx": build_workbook(a={"A1": ["ID", "SMILES"], "A2": ["B1", "CCN"]}),
    }
    (tmp_path / "all.zip").write_bytes(build_zip(members))
    with open_source(tmp_path / "all.zip") as source:
        assert [(record.id, record.structure) for record in source.records] == [
            ("a.smi.gz:1", "CCO"),
            ("B1", "CCN"),
        ]
        assert source.notes[2].startswith("skipped prices.csv: no structure column")


def test_concatenated_zip_archives_fail_the_file(read_file):
    with pytest.raises(InvalidInputError, match="concatenated"):
        read_file(build_zip({"a.smi": "CCO A1"}) + build_zip({"b.smi": "CCN B1"}))


@pytest.mark.parametrize(
    "name",
    [
        "licensed_compounds.csv",
        "readme_set.txt",
        "LICENSE",
        "compound_info.txt",
        ".data/b.csv",
        ".b.csv",
        "b.md",
        "b.db",
    ],
)
def test_member_with_compounds_is_read_under_any_name(read_source, name):
    ids, _, possible_ids = read_source(build_zip({"a.smi": "CCO A1", name: TABLE}))
    assert (ids, possible_ids) == (["A1", "B1"], {})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README", "Withdrawn this week: B1, B2\nAsk us for a quote.\n"),
        ("LICENSE-2.0.txt", "Permission is hereby granted, free of charge, to any person.\n"),
        ("notes.html", "<html>B1"),
        ("flyer", b"%PDF-1.4"),
        ("logo.png", b"\x89PNG\r\n\x1a\n\0\0"),
        ("letter.docx", build_zip({"word/document.xml": "<a/>"})),
        ("__MACOSX/._a.smi", b"\0\x05\x16\x07\0\x81"),
        (".DS_Store", b"\0\0\0\x01Bud1"),
        ("Thumbs.db", b"\xd0\xcf\x11\xe0\xa1\xb1"),
    ],
    ids=range(9),
)
def test_document_is_skipped_with_no_possible_ids(read_source, name, content):
    ids, notes, possible_ids = read_source(build_zip({name: content, "a.smi": "CCO A1"}))
    assert (ids, possible_ids) == (["A1"], {})
    assert notes[0].startswith(f"skipped {name}: ")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.dwar", '<datawarrior-fileinfo>\n<version="3.3">\n'),
        ("b.db", b"SQLite format 3\0"),
        ("b.xls", b"\xd0\xcf\x11\xe0\xa1\xb1"),
        ("b.bin", random.Random(0).randbytes(500)),
        ("b.csv", TABLE.encode("utf-16-le")),
    ],
    ids=range(5),
)
def test_opaque_member_has_unknown_possible_ids(read_source, name, content):
    ids, notes, possible_ids = read_source(build_zip({"a.smi": "CCO A1", name: content}))
    assert (ids, possible_ids) == (["A1"], {name: None})
    assert notes[1].startswith(f"skipped {name}: ")


def test_member_in_another_format_than_its_extension_fails_the_file(read_file):
    with pytest.raises(InvalidInputError, match=r"b\.csv: cannot read a web page"):
        read_file(build_zip({"a.smi": "CCO A1", "b.csv": "<html>404"}))


def test_table_without_structures_reports_its_cells_up_to_a_bound(read_source, monkeypatch):
    content = build_zip({"a.smi": "CCO A1", "b.csv": 'Code,Price\n"Z 1,2",10\nZ3,20\n'})
    assert read_source(content)[2]["b.csv"] >= {"Z 1,2", "Z3", "b.csv:2"}
    monkeypatch.setattr(container, "_MAX_POSSIBLE_ID_BYTES", 300)
    assert read_source(content)[2] == {"b.csv": None}


def test_backup_copy_is_skipped_with_its_ids(read_source):
    name = ".ipynb_checkpoints/a-checkpoint.csv"
    ids, _, possible_ids = read_source(build_zip({"a.smi": "CCO A1", name: TABLE}))
    assert (ids, possible_ids) == (["A1"], {name: {"B1"}})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Acme terms of use.txt", "I agree to terms\nNo warranty is given\nCO is a gas\n"),
        ("stock/~$a.xlsx", b"\x05admin \x05\0J\0\x81\0\x8d\xff"),
    ],
    ids=["prose", "excel-lock-file"],
)
def test_prose_and_lock_files_are_skipped_with_note(read_source, name, content):
    ids, notes, possible_ids = read_source(build_zip({"a.smi": "CCO A1", name: content}))
    assert ids == ["A1"]
    assert notes[1].startswith(f"skipped {name}: it is a document")
    assert None not in possible_ids.values()


@pytest.mark.parametrize(
    ("content", "may_contain_any_id"),
    [
        ('{"name": "stock", "version": 2}', False),
        ('{"columns": ["id", "smiles"], "data": [["B1", "CCN"]]}', True),
    ],
)
def test_json_member_without_records_is_skipped(read_source, content, may_contain_any_id):
    ids, notes, possible_ids = read_source(build_zip({"a.smi": "CCO A1", "b.json": content}))
    assert ids == ["A1"]
    assert notes[1].startswith("skipped b.json: ")
    assert (possible_ids["b.json"] is None) == may_contain_any_id
