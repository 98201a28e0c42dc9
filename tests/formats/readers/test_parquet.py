import datetime
import gzip
import io
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from congener.errors import InvalidInputError, LimitError
from congener.limits import Limits
from tests.formats.file_builders import build_zip


def build_parquet(columns, **options):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


CONTENT = build_parquet({"Catalog No": ["A-1", "A-2"], "SMILES": ["CCO", "CCN"]}, row_group_size=1)


def test_values_become_text(read_compounds):
    columns = {
        "Catalog No": [123456789012.0, None],
        "SMILES": pa.array(["CCO", "CCN"]).dictionary_encode(),
        "Price": [8.0, float("nan")],
        "Purity": pa.array([0.1, None], pa.float32()),
        "Lot": [2**62 + 1, None],
        "Available": [True, None],
        "Date": pa.array([datetime.datetime(2024, 5, 1), None], pa.timestamp("ns")),
        "Time": pa.array([1_500_001, None], pa.timestamp("ns")),
        "Tags": [["µ", "b"], None],
        "Dose": [Decimal("0.00000001"), None],
        "Blob": [b"\xff\x00", b"text"],
    }
    expected_fields = {
        "Price": "8.0",
        "Purity": "0.1",
        "Lot": "4611686018427387905",
        "Available": "True",
        "Date": "2024-05-01",
        "Time": "1970-01-01 00:00:00.001500",
        "Tags": '["µ", "b"]',
        "Dose": "0.00000001",
        "Blob": "ff00",
    }
    assert read_compounds(build_parquet(columns)) == [
        ("123456789012", "CCO", expected_fields),
        ("f:2", "CCN", {"Blob": "text"}),
    ]


@pytest.mark.parametrize(("index", "expected_id"), [([7, 3], "f:1"), (["Z100", "Z101"], "Z100")])
def test_unnamed_pandas_index_is_a_column_unless_it_is_integer(read_compounds, index, expected_id):
    content = pd.DataFrame({"smiles": ["CCO", "CCN"]}, index).to_parquet()
    assert read_compounds(content)[0] == (expected_id, "CCO", {})


def test_named_range_index_is_a_column(read_compounds):
    frame = pd.DataFrame({"smiles": ["CCO", "CCN", "C"]}, pd.RangeIndex(100, 130, 10, name="CID"))
    compounds = read_compounds(frame.to_parquet(row_group_size=2))
    assert compounds == [("100", "CCO", {}), ("110", "CCN", {}), ("120", "C", {})]


@pytest.mark.parametrize("ids", [[50.0, 7.0], [Decimal("50.00"), Decimal("7.00")]])
def test_integer_valued_ids_have_no_fraction(read_compounds, ids):
    content = build_parquet({"CID": ids, "smiles": ["CCO", "CCN"]})
    assert read_compounds(content) == [("50", "CCO", {}), ("7", "CCN", {})]


@pytest.mark.parametrize(
    "content", [gzip.compress(CONTENT), build_zip({"a.parquet": CONTENT})], ids=["gz", "zip"]
)
def test_reads_compressed_file(read_compounds, content):
    assert read_compounds(content) == [("A-1", "CCO", {}), ("A-2", "CCN", {})]


def test_reads_profiles(read_compounds):
    counts = pa.array([[("GATT", 2)]], pa.map_(pa.string(), pa.int64()))
    content = build_parquet({"id": ["a"], "counts": counts})
    assert read_compounds(content, profiles=True) == [("a", '{"GATT":2}', {})]


def test_truncated_file_and_limits(read_file):
    with pytest.raises(InvalidInputError, match="f: the file is truncated or corrupt"):
        read_file(CONTENT[:-20])
    content = build_parquet({"smiles": ["CCO", "C" * 5_000]})
    _, records = read_file(content, limits=Limits(max_record_bytes=100))
    assert [bool(record.error) for record in records] == [False, True]
    with pytest.raises(LimitError, match="max_unpacked_bytes"):
        read_file(content, limits=Limits(max_unpacked_bytes=4_000))


def test_pandas_periods_are_refused_by_name(read_compounds):
    frame = pd.DataFrame({"smiles": ["CCO"], "Quarter": pd.PeriodIndex(["2024Q1"], freq="Q")})
    with pytest.raises(InvalidInputError, match="'Quarter' has pandas periods"):
        read_compounds(frame.to_parquet())
