import csv
import io

import pytest

from congener.errors import InvalidInputError
from congener.limits import Limits

TABLE = [
    ["Catalog No", "Name", "SMILES", "IC50 (µM)"],
    ["007", 'ethanol; "dry", 99%', "CCO", "1,5"],
    ["1e5", "two\nlines", "C[C@H](N)C(=O)O |&1:1,r|", ""],
    ["1-2", "phenol", "c1ccccc1O", "-1.50"],
]
LIBRARY = [
    ("007", "CCO", {"Name": 'ethanol; "dry", 99%', "IC50 (µM)": "1,5"}),
    ("1e5", "C[C@H](N)C(=O)O |&1:1,r|", {"Name": "two\nlines"}),
    ("1-2", "c1ccccc1O", {"Name": "phenol", "IC50 (µM)": "-1.50"}),
]


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_table_is_equal_across_dialects_and_encodings(
    read_compounds, delimiter, encoding, line_end, quoting
):
    text = format_csv(TABLE, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    assert read_compounds(text.encode(encoding)) == LIBRARY


@pytest.mark.parametrize(
    "preamble",
    [
        "Screening library\n\n",
        "SMILES export, March\n",
        "# made by a script\n# smiles, id\n",
        "sep=,\n",
        "Structure,,,\n,,,\n",
        "Format,SMILES\nVendor,ACME\nSalts,No\n\n",
        "Identity,,Structure,Assay\n",
        "\n\n   \n",
    ],
)
def test_preamble_above_header_is_skipped(read_compounds, preamble):
    assert read_compounds(preamble + format_csv(TABLE) + ",,,\n\n") == LIBRARY


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("CCO a1\nCCN a2\n", ["a1", "a2"]),
        ("CCO a1\rCCN a2\r", ["a1", "a2"]),
        ("  CCO   a1 \n\n# note\nCCN\ta2 \n", ["a1", "a2"]),
        ("CCO\nCCN", ["f:1", "f:2"]),
        ("CCO\nCCN amine", ["f:1", "amine"]),
        ('"smiles"\n"CCO"\n"CCN"', ["f:2", "f:3"]),
        ("SMILES\nCCO\nCCN", ["f:2", "f:3"]),
        ("a1 CCO\na2 CCN\n", ["a1", "a2"]),
        ("a1, CCO\na2, CCN\n", ["a1", "a2"]),
        ("a1|CCO\na2|CCN\n", ["a1", "a2"]),
        ("CCO,1\nCCN,2\n", ["1", "2"]),
        ("CCO mol\nCCN molecule\n", ["mol", "molecule"]),
        ("CCO\tC\nCCN\tN\n", ["C", "N"]),
        ("CCO ethyl alcohol\nCCN ethyl amine\n", ["ethyl alcohol", "ethyl amine"]),
        ("ethyl alcohol CCO\namine CCN\n", ["ethyl alcohol", "amine"]),
        ("CCO 1,2-x; y\nCCN 1,3-x; y\n", ["1,2-x; y", "1,3-x; y"]),
        ("CCO Compound 1\nCCN Compound 2\n", ["Compound 1", "Compound 2"]),
        ("# smiles id\nCCO a1\nCCN a2\n", ["a1", "a2"]),
        ("#SMILES\tID\nCCO\ta1\nCCN\ta2\n", ["a1", "a2"]),
        ("My list of SMILES\n\nsmiles id\nCCO a 1\nCCN a2\n", ["a 1", "a2"]),
        ("CNS library\nsmiles id\nCCO a1\nCCN a2\n", ["a1", "a2"]),
        ("\n" * 3000 + "CCO a1\nCCN a2\n", ["a1", "a2"]),
        ("# My list\nCCO a1\nCCN a2\n", ["a1", "a2"]),
        ('"smiles" "id"\n"CCO" "a 1"\n"CCN" "a2"\n', ["a 1", "a2"]),
        ("drawing,code\nCCO,a1\nCCN,a2\n", ["a1", "a2"]),
    ],
)
def test_smiles_list_variants_give_expected_ids(read_compounds, text, ids):
    assert read_compounds(text) == [(ids[0], "CCO", {}), (ids[1], "CCN", {})]


def test_aligned_words_are_read_as_columns(read_compounds):
    assert read_compounds("CCO Z1 46.07\nCCN Z2 45.08\n")[1] == (
        "Z2",
        "CCN",
        {"(column 3)": "45.08"},
    )


def test_cxsmiles_block_is_not_read_as_id(read_compounds):
    text = "C[C@H](N)O |&1:1| a 1\nC[C@H](N)O |o1:1|\nCCO a|3\n"
    assert [compound[:2] for compound in read_compounds(text)] == [
        ("a 1", "C[C@H](N)O |&1:1|"),
        ("f:2", "C[C@H](N)O |o1:1|"),
        ("a|3", "CCO"),
    ]


def test_inchi_commas_are_not_delimiters(read_compounds):
    inchi = "InChI=1S/C2H6O/c1-2-3/h3H,2H2,1H3"
    assert read_compounds(f"{inchi}\n{inchi}\n") == [("f:1", inchi, {}), ("f:2", inchi, {})]
    assert read_compounds(f"inchi\n{inchi}\n") == [("f:2", inchi, {})]


@pytest.mark.parametrize(
    ("text", "invalid"),
    [
        ("CC O\ta1\nCCN\ta2\n", "CC O"),
        ("CC O,a1\nCCN,a2\n", "CC O"),
        ("smiles\nCC O\nCCN\nCCC\n", "CC O"),
        ("smiles\nCC O\nCCN\n", "CC O"),
        ("NO DATA a1\nCCN a2\n", "NO DATA"),
        ("not_a_smiles a1\nCCN a2\n", "not_a_smiles"),
        ("N/A,1\nCCN,2\n", "N/A"),
        ("C1CC(,a1\nCCN,a2\n", "C1CC("),
    ],
)
def test_invalid_first_row_is_read_as_unsplit_record(read_compounds, text, invalid):
    assert [structure for _, structure, _ in read_compounds(text)][:2] == [invalid, "CCN"]


@pytest.mark.parametrize("header", ["", "key,smiles\n"])
def test_detects_columns_after_many_invalid_rows(read_compounds, header):
    rows = "".join(f"Z{n:03},broken{n}(\n" for n in range(900))
    loaded = read_compounds(f"{header}{rows}Z900,CC(=O)Oc1ccccc1\n")
    assert (len(loaded), loaded[-1]) == (901, ("Z900", "CC(=O)Oc1ccccc1", {}))


def test_unmatched_quote_does_not_consume_following_rows(read_compounds):
    text = 'id,smiles,note\na,CCO,"5 inch\nb,CCN,x\nc,CCC,"y,z"\nd,CCS,"so" pure\ne,CCF,"end\n'
    notes = [fields["note"] for *_, fields in read_compounds(text)]
    assert notes == ['"5 inch', "x", "y,z", '"so" pure', '"end']


def test_rows_are_numbered_by_their_first_line(read_file):
    assert [record.row for record in read_file("Title\n" + format_csv(TABLE))[1]] == [3, 4, 6]


def test_row_with_extra_cells_is_rejected(read_file):
    _, (shifted, short) = read_file("smiles,name,code\nCCO,1,2-diol,X1\nCCN,amine\n")
    assert "4 cells but the header has 3" in shifted.error
    assert (short.structure, short.error) == ("CCN", None)


def test_unnamed_and_repeated_columns_become_fields(read_compounds):
    text = "smiles\tID\tx\tx\t\nCCO\tA1\t 1 \t2\t3\t4\nCCN\tA2\t\t\t\n"
    fields = {"x": " 1 ", "x (2)": "2", "(column 5)": "3", "(column 6)": "4"}
    assert read_compounds(text) == [("A1", "CCO", fields), ("A2", "CCN", {})]


def test_unescapes_formulas_and_preserves_other_apostrophes(read_compounds):
    ((*_, fields),) = read_compounds("smiles,a,b,c,d\nCCO,'=1+1,'=','-1.5,'tis\n")
    assert list(fields.values()) == ["=1+1", "'='", "'-1.5", "'tis"]


@pytest.mark.parametrize("row", ["CCC,{}", 'CCC,"{}"', "CCC {}"])
def test_oversized_row_rejects_only_that_row(read_file, row):
    rows = [row.format(name) for name in ("a1", "x" * 500, "a3")]
    records = read_file("\n".join(rows), limits=Limits(max_record_bytes=100))[1]
    assert [record.id for record in records] == ["a1", "f:2", "a3"]
    assert "max_record_bytes = 100" in records[1].error


@pytest.mark.parametrize("text", ["C" * 3_000_000, 'id,smiles\n"' + "C\n" * 1_000_000], ids=len)
def test_unterminated_record_fails_the_file(read_file, text):
    with pytest.raises(InvalidInputError, match="max_record_bytes"):
        read_file(text, limits=Limits(max_record_bytes=100))


def test_spreadsheet_error_value_is_not_a_comment(read_compounds):
    assert [compound[:2] for compound in read_compounds("#N/A,a1\nCCN,a2\n#VALUE!,a3\n")] == [
        ("a1", "#N/A"),
        ("a2", "CCN"),
        ("a3", "#VALUE!"),
    ]


@pytest.mark.parametrize("text", ["id, smiles, x\na1, CCO, 1\n", "id ,smiles ,x \na1 ,CCO,1\n"])
def test_spaces_around_delimiters_are_stripped(read_compounds, text):
    assert read_compounds(text) == [("a1", "CCO", {"x": "1"})]


def test_invalid_row_is_not_selected_as_header(read_compounds):
    assert read_compounds("smiles,name\nC1(,Molecule\nCCO,ethanol\n") == [
        ("Molecule", "C1(", {}),
        ("ethanol", "CCO", {}),
    ]


def test_detects_header_with_unrecognized_names(read_compounds):
    assert read_compounds("drug1,dose,code\nCC(=O)O,5,A17\n") == [("A17", "CC(=O)O", {"dose": "5"})]


def test_second_structure_column_is_not_selected_as_id(read_compounds):
    assert read_compounds("CC(=O)Oc1ccccc1,c1ccccc1O,Z1\n") == [
        ("Z1", "CC(=O)Oc1ccccc1", {"(column 2)": "c1ccccc1O"})
    ]
