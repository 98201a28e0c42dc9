from contextlib import closing

import pytest

import congener
from congener.storage.export import read_export_compounds
from congener.storage.library_directory import open_database
from congener.storage.numeric_fields import normalize_number


def create_rows(values, prefix="", **other_fields):
    return [{"id": prefix + value, "smiles": "CCO", "x": value, **other_fields} for value in values]


def find_values(library, **test):
    return [hit.fields["x"] for hit in library.search("CCO", k=100, fields={"x": test}).hits]


@pytest.fixture
def catalog(tmp_path):
    with congener.Catalog(tmp_path) as catalog:
        yield catalog


@pytest.mark.parametrize(
    ("text", "expected"),
    [("-1.5", -1.5), (" 2,25 ", 2.25), ("1.234", 1.234), ("1,234.5", 1234.5), ("1.234,5", 1234.5),
     ("1 000 000", 1e6), ("\N{MINUS SIGN}3", -3), (".5E1", 5), ("0,125", 0.125)],
)  # fmt: skip
def test_normalize_number_accepts_regional_formats(text, expected):
    assert float(normalize_number(text)) == expected


@pytest.mark.parametrize(
    "text", ["", "nan", "inf", "1-2", "1_000", ">10", "1,2,3", "9" * 9999 + "x"]
)
def test_normalize_number_rejects_other_text(text):
    assert normalize_number(text) is None


@pytest.mark.parametrize(
    ("values", "below_twenty"),
    [
        (["1,200", "15"], ["15"]),
        (["1,200", "7.50", "1.200"], ["7.50", "1.200"]),
        (["1,200", "7,50", "1.200"], ["1,200", "7,50"]),
        (["1,200", "0,125"], ["1,200", "0,125"]),
        (["1.200", "15"], ["1.200", "15"]),
        (["1.200", "1.200.000"], []),
    ],
)
def test_column_of_the_same_load_determines_separator(catalog, values, below_twenty):
    catalog.create("library").add(create_rows(values))
    assert find_values(catalog.open("library"), below=20) == below_twenty


def test_shards_use_the_whole_column(catalog):
    values = [f"{number},200" for number in range(1, 9)] + ["7.50"]
    catalog.load("sharded", create_rows(values), create_rows(["1,250", "7,5"]), shards=3)
    assert find_values(catalog.open("sharded"), below=20) == ["7.50", "1,250", "7,5"]


def test_later_load_does_not_change_stored_numbers(catalog):
    library = catalog.create("library")
    library.add(create_rows(["4.125", "5.250", "8.375"]))
    library.add(create_rows(["6,5"]))
    assert find_values(library, min=7) == ["8.375"]


@pytest.mark.parametrize("method", ["load", "add"])
def test_replacing_other_fields_preserves_numbers(catalog, method):
    library = catalog.create("library")
    library.add(create_rows(["1.200", "7,50"]))
    library.add(create_rows(["4.125"]))
    write = getattr(library, method)
    write(create_rows(["1.200"], stock="1"), mode="replace")
    write(create_rows(["4.125", "6,5"], stock="1"), mode="replace")
    assert find_values(library, min=1000) == ["1.200"]
    assert library.check() == ([], [])


@pytest.mark.parametrize(("separator", "expected"), [(".", []), (",", ["1,200"])])
def test_ambiguous_number_is_an_error_until_separator_is_given(catalog, separator, expected):
    library, rows = catalog.create("library"), create_rows(["1,200", "on request"])
    library.add(rows)
    library.add(create_rows(["75.50"]))
    for test in {"below": 20}, {"in": ["1200"]}:
        with pytest.raises(congener.ConflictError, match=r"'1,200'.*decimal_separator"):
            find_values(library, **test)
    assert find_values(library, **{"in": ["1,200", "on request"]}) == ["1,200", "on request"]
    assert library.load(rows, decimal_separator=separator).unchanged == 2
    assert find_values(library, below=20) == expected


def test_deleted_ambiguous_number_is_ignored_by_an_open_handle(catalog):
    library = catalog.create("library")
    library.add(create_rows(["1,200", "7.5", "6,5"]) + create_rows(map(str, range(20, 200))))
    with pytest.raises(congener.ConflictError):
        find_values(library, below=20)
    library.delete("1,200")
    assert find_values(library, below=20) == ["7.5", "6,5"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12.5", ["12.50", "12.5"]),
        ("7", ["7", "7.0"]),
        ("007", ["007"]),
        ("100000", ["100000"]),
        ("1E5", ["1E5"]),
        ("1200", ["1,200"]),
        ("12345678901234567891", ["12345678901234567891"]),
    ],
)
def test_equality_compares_quantities_as_numbers_and_codes_as_text(catalog, text, expected):
    values = ["12.50", "12.5", "7", "7.0", "007", "1E5", "100000", "1,200"]
    catalog.create("library").add(
        create_rows([*values, "12345678901234567891", "12345678901234567892"])
    )
    assert find_values(catalog.open("library"), **{"in": [text]}) == expected


@pytest.mark.parametrize(
    ("loads", "expected"),
    [
        ([["4.125", "8.375"], ["7"]], ["4.125", "8.375", "7"]),
        ([["1.200", "2,500", "7,5"]], ["1.200", "2,500", "7,5"]),
        ([["4.125", "8.375"], ["6,5"]], ["4.1250", "8.3750", "6,5"]),
        ([["1,200", "15"], ["2,500", "1,5"]], ["1200", "15", "2,500", "1,5"]),
        ([["4.125"], ["2,500", "1.200", "1,5"]], ["4.1250", "2,5000", "1200", "1,5"]),
    ],
)
def test_export_rewrites_only_numbers_that_would_change(catalog, loads, expected):
    library = catalog.create("library")
    for values in loads:
        library.add(create_rows(values))
    with (
        closing(open_database(library.path)) as database,
        database.begin_read_transaction() as connection,
    ):
        exported = [compound.fields["x"] for compound in read_export_compounds([connection])]
    assert exported == expected
    catalog.create("copy").add(create_rows(exported))
    for limit in 3, 7, 1000:
        expected_count = len(find_values(library, min=limit))
        assert len(find_values(catalog.open("copy"), min=limit)) == expected_count


@pytest.mark.parametrize("shards", [None, 2])
def test_sync_preserves_repeated_numbers_unless_separator_is_given(catalog, shards):
    catalog.load("library", create_rows(["1,200", "4.125"]), shards=shards, decimal_separator=".")
    rows = create_rows(["1,200", "4.125", "6,5"])
    catalog.load("library", rows, mode="sync", shards=shards and 3)
    assert find_values(catalog.open("library"), min=7) == ["1,200"]
    catalog.load("library", rows, mode="sync", decimal_separator=",")
    assert find_values(catalog.open("library"), min=7) == ["4.125"]


@pytest.mark.parametrize("shards", [None, 2])
def test_export_reloads_with_the_same_numbers(catalog, tmp_path, shards):
    sources = create_rows(["4.125", "5.250", "8.375"]), create_rows(["6,5"])
    catalog.load("original", *sources, shards=shards)
    (tmp_path / "export.csv").write_text("".join(catalog.open("original").export()))
    catalog.load("copy", tmp_path / "export.csv")
    assert [
        hit.id for hit in catalog.open("copy").search("CCO", fields={"x": {"min": 7}}).hits
    ] == ["8.375"]
