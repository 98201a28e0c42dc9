import csv
import io
from pathlib import Path

import pytest
from rdkit import Chem

from congener import Library

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"
OCTANOL = "CCCCCCCCO"

pytestmark = pytest.mark.usefixtures("stock_library")


def parse_csv_rows(result):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


def test_search_prints_table_by_default(run_cli):
    assert run_cli("search", "stock", ASPIRIN, "-k", 2) == (
        0,
        "score   id   match        smiles                          Vendor  Price in USD\n"
        "1.0000  A-1  identical    CC(=O)Oc1ccccc1C(=O)O           Acme    12.5\n"
        "1.0000  A-2  same parent  CC(=O)Oc1ccccc1C(=O)[O-].[Na+]  Beta    80\n",
        "",
    )


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ([], {}),
        (["--threshold", 0.4], {"threshold": 0.4}),
        (["--measure", "dice", "-k", 3], {"measure": "dice", "k": 3}),
        (
            ["--measure", "tversky", "--alpha", 1, "--beta", 0],
            {"measure": "tversky", "alpha": 1, "beta": 0},
        ),
        (["--approximate", "--probes", 4], {"approximate": True, "probes": 4}),
    ],
)
def test_json_output_matches_library_result(run_cli, stock_library, arguments, options):
    output = run_cli("search", "stock", ASPIRIN, "--format", "json", *arguments).parse_json()
    assert output == stock_library.search(ASPIRIN, **options).to_dict()


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ([Chem.MolToInchi(Chem.MolFromSmiles(OCTANOL)), "-k", 2], ["A-5", "A-6"]),
        (["--id", "A-6", "-k", 2], ["A-6", "A-5"]),
        ([ASPIRIN, "--where", 'Vendor in Beta,"Core, Inc"', "-k", 2], ["A-2", "A-4"]),
        ([ASPIRIN, "--where", "Price in USD>12.5", "--where", "Price in USD<=100"], ["A-2", "A-3"]),
        ([ASPIRIN, "--where", "mw>200"], ["A-4"]),
        ([ASPIRIN, "--contains", "CC(=O)Oc", "--lacks", "N(=O)=O"], ["A-1", "A-2"]),
    ],
)
def test_query_types_and_filters_return_expected_ids(run_cli, arguments, ids):
    rows = parse_csv_rows(run_cli("search", "stock", *arguments, "--format", "csv"))
    assert [row["id"] for row in rows] == ids


def test_multi_library_search_merges_hits_and_fields(run_cli):
    with Library.create("congener-data/mine") as mine:
        mine.add([{"id": "M-1", "smiles": OCTANOL, "fields": {"Shelf": "=1+1"}}])
    lines = run_cli("search", "mine,stock", OCTANOL, "-k", 2, "--format", "csv").out.splitlines()
    assert lines == [
        "query_id,id,score,smiles,library,match,Shelf,Vendor,Price in USD",
        "1,M-1,1.0,CCCCCCCCO,mine,identical,'=1+1,,",
        "1,A-5,1.0,CCCCCCCCO,stock,identical,,Beta,",
    ]
    assert "library" in run_cli("search", "mine,stock", OCTANOL).out


def test_sdf_output_contains_structures_and_fields(run_cli):
    text = run_cli("search", "stock", "--id", "A-5", "-k", 2, "--format", "sdf").out
    _, hit = Chem.ForwardSDMolSupplier(io.BytesIO(text.encode()))
    assert Chem.MolToSmiles(hit) == "CCCCCCCCCCCCO"
    assert [hit.GetProp(name) for name in ("query_id", "id", "Vendor")] == ["A-5", "A-6", "Acme"]
    assert float(hit.GetProp("score")) == 25 / 37


def test_counts_library_accepts_json_query(run_cli):
    with Library.create("congener-data/words", "counts") as words:
        words.add([{"id": "w", "counts": {"a": 3, "b": 1}}])
    [hit] = run_cli("search", "words", '{"a": 1}', "--format", "json").parse_json()["hits"]
    assert (hit["id"], hit["score"]) == ("w", 0.25)
    assert (
        "no structures"
        in run_cli("search", "words", '{"a": 1}', "--format", "sdf").get_error_line()
    )


def test_batch_reports_invalid_query_and_continues(run_cli):
    Path("hits.csv").write_text(f"smiles,name\n{OCTANOL},first\nC1CC,broken\n{ASPIRIN},last\n")
    batch = "search", "stock", "--queries", "hits.csv", "-k", 1, "--format"
    first, broken, last = run_cli(*batch, "json").parse_json()["results"]
    assert (first["name"], first["hits"][0]["id"]) == ("first", "A-5")
    assert (last["name"], last["hits"][0]["id"]) == ("last", "A-1")
    assert broken.keys() == {"name", "error"}

    result = run_cli(*batch, "csv")
    assert [(r["query_id"], r["id"]) for r in parse_csv_rows(result)] == [
        ("first", "A-5"),
        ("last", "A-1"),
    ]
    assert result.err.splitlines()[1:] == [
        f"query broken: {broken['error']}",
        "1 of 3 queries could not be answered",
    ]


def test_batch_applies_column_options(run_cli):
    Path("q.csv").write_text(f"smiles,product,id,note\nCCO,{OCTANOL},Q-1,mine\n")
    columns = "--structure-column", "product", "--id-column", "note"
    result = run_cli("search", "stock", "--queries", "q.csv", *columns, "--format", "csv")
    assert [parse_csv_rows(result)[0][name] for name in ("query_id", "score")] == ["mine", "1.0"]


def test_batch_exits_1_if_every_query_fails(run_cli, monkeypatch):
    monkeypatch.setenv("CONGENER_MAX_ATOMS", "3")
    code, _, err = run_cli("search", "stock", "--queries", "stock.csv")
    assert code == 1
    assert err.count("max_atoms = 3") == 6
    assert err.endswith("error: no query could be answered\n")


def test_truncated_or_empty_result_prints_warning(run_cli, monkeypatch):
    monkeypatch.setenv("CONGENER_MAX_K", "2")
    result = run_cli("search", "stock", ASPIRIN, "--threshold", 0.3, "--format", "csv")
    assert len(parse_csv_rows(result)) == 2
    assert "truncated at 2 hits" in result.err
    assert run_cli("search", "stock", "[Xe]").err == "no hits\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stocks", "C"], "The libraries are: stock"),
        (["stock", "c1ccccc1C(=O"], "not valid SMILES"),
        (["stock", ""], "empty"),
        (["stock", "--id", "A-9"], "no compound has the id 'A-9'"),
        (["stock", "C", "-k", 0], "k: input should be greater than or equal to 1"),
        (["stock", "C", "-k", 10_001], "max_k = 10,000"),
        (["stock", "C", "--threshold", "nan"], "threshold"),
        (["stock", "C", "--alpha", 1], "for the measure tversky"),
        (["stock", "C", "--where", "Color=red"], "The fields are: Vendor, Price in USD"),
        (["stock", "--queries", "absent.smi"], "absent.smi: cannot open"),
        (["stock", "--queries", "stock.csv", "--contains", "[", "--format", "json"], "SMARTS"),
    ],
)
def test_invalid_search_prints_specific_error(run_cli, arguments, message):
    assert message in run_cli("search", *arguments).get_error_line()


@pytest.mark.parametrize("arguments", [[], ["C", "--id", "A-1"], ["C", "--id-column", "1"]])
def test_search_requires_exactly_one_query(run_cli, arguments):
    assert run_cli("search", "stock", *arguments).code == 2


def test_neighbors_applies_threshold_and_filters(run_cli, stock_library):
    pairs = parse_csv_rows(run_cli("neighbors", "stock", "--threshold", 0.67, "--format", "csv"))
    expected = [("A-1", "A-2"), ("A-2", "A-1"), ("A-5", "A-6"), ("A-6", "A-5")]
    assert [(pair["query_id"], pair["id"]) for pair in pairs] == expected

    output = run_cli("neighbors", "stock", "-k", 1, "--where", "Vendor=Acme", "--format", "json")
    expected_results = stock_library.neighbors(k=1, fields={"Vendor": {"in": ["Acme"]}})
    assert output.parse_json() == {"results": [result.to_dict() for result in expected_results]}


def test_neighbors_returns_no_results_for_empty_library(run_cli):
    Library.create("congener-data/empty").close()
    assert run_cli("neighbors", "empty", "--format", "json").parse_json() == {"results": []}


def test_file_path_as_structure_suggests_queries_option(run_cli, stock_library):
    assert run_cli("search", "stock", "stock.csv").get_error_line().endswith("use --queries")
    assert "--queries" not in run_cli("search", "stock", "C1" + "C" * 5000).get_error_line()
