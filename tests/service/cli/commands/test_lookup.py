import csv
import io
import json
from pathlib import Path

import pytest
from rdkit import Chem

pytestmark = pytest.mark.usefixtures("stock_library")

ASPIRIN_KEY = "BSYNRYMUTXBXSQ-UHFFFAOYSA-N"
QUERIES = f"""\
Name,Structure
key,{ASPIRIN_KEY}
enol,C=C(O)Oc1ccccc1C(=O)O
=new,CCN
salt,CC[NH3+].[Cl-]
bad,C(
"""


@pytest.fixture
def look_up_file(run_cli):
    Path("queries.csv").write_text(QUERIES)
    return lambda format: run_cli("lookup", "stock", "--queries", "queries.csv", "--format", format)


def test_table_lists_hits_or_new(run_cli):
    assert run_cli("lookup", "stock", "OCCCCCCCC") == (
        0,
        "match      id   smiles     Vendor  Price in USD\nidentical  A-5  CCCCCCCCO  Beta\n",
        "",
    )
    assert run_cli("lookup", "stock", "CCN").out.splitlines()[1:] == ["new"]


@pytest.mark.parametrize("names", ["stock", "sharded", "sharded,stock"])
def test_inchikey_finds_compound_and_salt(run_cli, names):
    run_cli("load", "sharded", "stock.csv", "--shards", 2)
    [result] = run_cli("lookup", names, ASPIRIN_KEY, "--format", "json").parse_json()["results"]
    assert [(hit["match"], hit["id"], hit["library"]) for hit in result["hits"]] == [
        (match, id, name)
        for match, id in [("identical", "A-1"), ("same parent", "A-2")]
        for name in names.split(",")
    ]


def test_csv_has_row_for_every_query(look_up_file):
    result = look_up_file("csv")
    rows = list(csv.DictReader(io.StringIO(result.out)))
    assert [(row["query_id"], row["match"], row["id"], row["duplicate_of"]) for row in rows] == [
        ("key", "identical", "A-1", ""),
        ("key", "same parent", "A-2", ""),
        ("enol", "tautomer", "A-1", "key"),
        ("enol", "tautomer", "A-2", "key"),
        ("'=new", "", "", ""),
        ("salt", "", "", "'=new"),
        ("bad", "", "", ""),
    ]
    assert [bool(row["error"]) for row in rows] == [False] * 6 + [True]
    assert result.err.splitlines()[-1] == "2 new, 1 identical, 1 tautomer, 1 invalid"


def test_other_formats_have_every_query(look_up_file):
    row_names = ["key", "key", "enol", "enol", "=new", "salt", "bad"]
    results = look_up_file("json").parse_json()["results"]
    assert [result["name"] for result in results] == list(dict.fromkeys(row_names))
    assert list(map(json.loads, look_up_file("jsonl").out.splitlines())) == results
    molecules = list(Chem.ForwardSDMolSupplier(io.BytesIO(look_up_file("sdf").out.encode())))
    assert [molecule.GetProp("query_id") for molecule in molecules] == row_names
    assert [molecule.GetNumAtoms() for molecule in molecules] == [13, 14, 13, 14, 0, 0, 0]
    rows = [line.split() for line in look_up_file("table").out.splitlines()[1:]]
    assert [row[0] for row in rows] == row_names
    assert rows[4:] == [["=new", "new"], ["salt", "new", "=new"], ["bad", "invalid"]]


def test_invalid_query_is_error(run_cli):
    assert "malformed InChIKey" in run_cli("lookup", "stock", ASPIRIN_KEY[:-2]).get_error_line()
    assert "--queries" in run_cli("lookup", "stock", "stock.csv").get_error_line()
    assert run_cli("lookup", "stock").code == 2


@pytest.mark.parametrize("arguments", [[], ["--shards", 2]])
def test_load_skips_known_rows_and_lists_their_matches(run_cli, arguments):
    Path("new.smi").write_text("OCCCCCCCC N-1\nCCN N-2\nCCN N-2\n")
    command = "load", "new", "new.smi", "--skip-known", "stock", *arguments
    assert "1 unchanged, 1 skipped" in run_cli(*command, "--dry-run").out
    assert run_cli(*command).out.splitlines()[1:] == [
        "  new.smi, row 1 (N-1) skipped: matches A-5 in stock (identical)",
        "3 rows: 1 added, 1 unchanged, 1 skipped, 0 rejected",
        "  unchanged: 1 repeated within the input, 0 already stored",
        "new holds 1 compound",
    ]


def test_load_writes_skipped_rows_to_file(run_cli):
    Path("new.csv").write_text("Code,SMILES\n=N-1,OCCCCCCCC\nN-2,CCN\n")
    command = "load", "stock", "new.csv", "--skip-known", "stock"
    assert run_cli(*command, "--skipped", "known.csv").code == 0
    assert Path("known.csv").read_text() == (
        "file,row,id,library,matched_id,match\nnew.csv,2,'=N-1,stock,A-5,identical\n"
    )
    assert "would overwrite" in run_cli(*command, "--skipped", "new.csv").get_error_line()
    assert "replace" in run_cli(*command, "--mode", "replace").get_error_line()


def test_replace_lists_dropped_fields(run_cli):
    Path("new.csv").write_text("Catalog No,SMILES\nA-5,CCCCCCCCO\n")
    output = run_cli("load", "stock", "new.csv", "--mode", "replace").out
    assert "  dropped field: Vendor, from 1 id\n" in output
