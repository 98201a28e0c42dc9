import io
import os
import sys
import time
import zipfile

import openpyxl
import pytest

from congener.errors import InvalidInputError, LimitError
from congener_service.jobs.isolation import run_parser
from congener_service.settings import Settings
from tests.support.servers import get_problem_detail, run_server_thread, upload_files

requires_memory_cap = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")


def create_workbook(rows):
    workbook, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(stream)
    return stream.getvalue()


def create_shared_string_bomb():
    """Return a small workbook whose 99,000 cells share one string of 32 kB."""
    namespace = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    row = "<row>" + '<c t="s"><v>0</v></c>' * 99 + "</row>"
    source, stream = zipfile.ZipFile(io.BytesIO(create_workbook([["C"]]))), io.BytesIO()
    members = {name: source.read(name) for name in source.namelist()} | {
        "xl/sharedStrings.xml": f"<sst {namespace}><si><t>{'C' * 32_000}</t></si></sst>",
        "xl/worksheets/sheet1.xml": (
            f"<worksheet {namespace}><sheetData>{row * 1_000}</sheetData></worksheet>"
        ),
    }
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return stream.getvalue()


def test_crash_is_reported_as_invalid_input(tmp_path):
    with pytest.raises(InvalidInputError, match="parser process crashed"):
        run_parser(Settings(data=tmp_path), os.abort)


def test_timeout_names_its_setting(tmp_path):
    with pytest.raises(LimitError, match=r"max_parse_seconds = 0\.1"):
        run_parser(Settings(data=tmp_path, max_parse_seconds=0.1), time.sleep, 600)


@requires_memory_cap
def test_memory_cap_names_its_setting(tmp_path):
    with pytest.raises(LimitError, match="max_parse_memory_bytes = 1,500,000,000"):
        run_parser(Settings(data=tmp_path), bytes, 2_000_000_000)


@requires_memory_cap
def test_workbook_that_exhausts_memory_is_rejected(tmp_path):
    bomb = create_shared_string_bomb()
    with run_server_thread(
        tmp_path, max_parse_memory_bytes=400_000_000, max_unpacked_bytes=10**15
    ) as client:
        for response in (
            client.post("/v1/queries", content=bomb),
            upload_files(client, "new", ("a.xlsx", bomb), dry_run="true"),
        ):
            assert "max_parse_memory_bytes = 400,000,000" in get_problem_detail(response, 422)
        assert client.get("/healthz").status_code == 200


def test_small_workbook_is_parsed_as_queries(client):
    rows = [[f"A-{index}", "CCO", *range(20)] for index in range(1_000)]
    workbook = create_workbook([["id", "smiles", *"abcdefghijklmnopqrst"], *rows])
    queries = client.post("/v1/queries", content=workbook).json()["queries"]
    assert queries == [{"name": row[0], "smiles": "CCO"} for row in rows]
