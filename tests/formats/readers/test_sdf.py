import pytest

from congener.chemistry.molfile_writer import write_molfile
from congener.limits import Limits

BODY = "\n" + write_molfile("CCO").partition("\n")[2].rstrip() + "\n"


def build_record(title="", **items):
    return title + BODY + "".join(f">  <{k}>\n{v}\n\n" for k, v in items.items()) + "$$$$\n"


SDF = build_record(ID="007", note="a\nb") + build_record(ID="1e5", note=">10")


@pytest.mark.parametrize(
    "text",
    [
        SDF,
        SDF.replace("\n", "\r\n"),
        SDF.replace("\n", "\r"),
        SDF.removesuffix("\n$$$$\n"),
        SDF.replace("\n\n$$$$", "\n$$$$"),
        SDF.replace("\n\n>", "\n>"),
        SDF.replace("$$$$\n", "$$$$  \n\n"),
        SDF.replace("$$$$\n", "$$$$\n$$$$\n"),
        SDF.replace(">  <ID>", "> 25 <ID> (MD-1)"),
        SDF.lstrip("\n"),
        "\n\n" + SDF + "\n\n",
    ],
    ids=range(11),
)
def test_sdf_formatting_variants_give_equal_records(read_compounds, text):
    assert read_compounds(text) == [("007", BODY, {"note": "a\nb"}), ("1e5", BODY, {"note": ">10"})]


@pytest.mark.parametrize(
    ("titles", "items", "ids"),
    [
        (["aspirin", "phenol"], {}, ["aspirin", "phenol"]),
        (["Compound 1", "Compound 2"], {}, ["f:1", "f:2"]),
        (["mol1", "mol2"], {}, ["mol1", "mol2"]),
        (["1", "2"], {}, ["1", "2"]),
        (["1", "2"], {"Name": ["acid", "base"]}, ["acid", "base"]),
        (["x.cdx", "y.cdx"], {"Name": ["acid", "base"]}, ["acid", "base"]),
        (["acid", "base"], {"Cat_No": ["S10", "S17"]}, ["S10", "S17"]),
        (["Z1011", "Z2077"], {"Plate_ID": ["P10", "P17"]}, ["Z1011", "Z2077"]),
        (["1", "2"], {"PUBCHEM_COMPOUND_CID": ["1", "2"]}, ["1", "2"]),
    ],
)
def test_id_is_selected_from_item_or_informative_title(read_compounds, titles, items, ids):
    text = "".join(
        build_record(t, **{k: v[i] for k, v in items.items()}) for i, t in enumerate(titles)
    )
    assert [name for name, *_ in read_compounds(text)] == ids


def test_options_override_detected_columns(read_compounds):
    text = build_record("Compound 1", ID="A1", SMILES="CCN")
    options = {"structure_column": "smiles", "id_column": "title"}
    assert read_compounds(text, **options) == [("Compound 1", "CCN", {"ID": "A1"})]


def test_empty_molblock_falls_back_to_smiles_item(read_compounds):
    empty = "\n\n\n  0  0  0  0  0  0  0  0  0  0999 V2000\nM  END\n"
    assert read_compounds(f"A17{empty}> <SMILES>\nCCN\n\n$$$$\n") == [("A17", "CCN", {})]


def test_repeated_items_and_items_after_sample_become_fields(read_compounds):
    last = f"{BODY}> <ID>\nB\n\n> <x>\n1\n\n> <x>\n2\n\n> <y>\n\n"
    assert read_compounds(build_record(ID="A") * 600 + last)[-1] == (
        "B",
        BODY,
        {"x": "1", "x (2)": "2"},
    )


def test_concatenated_molfiles_are_separate_records(read_compounds):
    assert read_compounds(f"a{BODY}b{BODY}") == [("a", f"a{BODY}", {}), ("b", f"b{BODY}", {})]


def test_csv_with_molfile_cell_is_not_detected_as_sdf(read_compounds):
    assert read_compounds(f'ID,Structure\nA1,"{BODY}"\n') == [("A1", BODY, {})]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (BODY[:90], "M  END"),
        (
            build_record(ID="B").replace("$$$$\n", "") + build_record(ID="C"),
            "contains the next record",
        ),
        (build_record(ID="B", note="x" * 2000), "max_record_bytes"),
    ],
    ids=range(3),
)
def test_malformed_record_rejects_only_that_record(read_file, second, message):
    _, (accepted, rejected) = read_file(
        build_record(ID="A") + second, limits=Limits(max_record_bytes=2000)
    )
    assert (accepted.id, accepted.error, rejected.row) == ("A", None, 2)
    assert message in rejected.error


def test_informative_title_becomes_field(read_file):
    schema, records = read_file(build_record("ethanol", ID="A1") + build_record("A2", ID="A2"))
    assert (schema.fields, [record.fields for record in records]) == (
        ["(title)"],
        [{"(title)": "ethanol"}, {}],
    )


def test_poses_of_one_ligand_share_its_id(read_compounds):
    poses = "".join(build_record("Z1077").replace("0.0000", f"0.{n:04}") for n in range(50))
    assert {name for name, *_ in read_compounds(poses)} == {"Z1077"}


def test_sdf_record_reports_generated_id(read_file):
    records = read_file(build_record(ID="f:1") + build_record())[1]
    assert [(record.id, record.has_generated_id) for record in records] == [
        ("f:1", False),
        ("f:2", True),
    ]


def build_sdf(titles, items):
    """Return an SDF with one distinct structure for each title."""
    return "".join(
        build_record(title, **{name: values[index] for name, values in items.items()}).replace(
            " O ", f" {'ONSP'[index]} "
        )
        for index, title in enumerate(titles)
    )


CODES = ["WP_A_001", "WP_A_002", "WP_B_001"]
CIDS = ["702", "6341", "6343"]
GENERATED_IDS = ["f:1", "f:2", "f:3"]


@pytest.mark.parametrize(
    "titles",
    [
        ["Chemistry 0", "Chemistry 1", "Chemistry 0"],
        ["Page_1", "Page_2", "Page_1"],
        ["0", "1", "0"],
        ["Untitled Document-1"] * 3,
        ["NONAME00", "NONAME01", "NONAME02"],
        ["my export"] * 3,
        ["N/A"] * 3,
    ],
)
def test_placeholder_titles_are_not_ids(read_compounds, titles):
    for items, expected in [({"Target ID": CODES}, CODES), ({}, GENERATED_IDS)]:
        assert [name for name, *_ in read_compounds(build_sdf(titles, items))] == expected


@pytest.mark.parametrize(
    ("titles", "items", "expected"),
    [
        (["Page 1", "Page 2", "Page 3"], {"Name": ["a", "b", "c"]}, ["a", "b", "c"]),
        (["Page 1", "Page 2", "Page 3"], {}, ["Page 1", "Page 2", "Page 3"]),
        (["ethanol", "Untitled", "thiol"], {}, ["ethanol", "f:2", "thiol"]),
        (["", "", ""], {"ID": ["A1", "NA", "null"]}, ["A1", "f:2", "f:3"]),
        (["", "", ""], {"Target ID": ["P00533", "P04626", "Q9Y243"]}, GENERATED_IDS),
        (["", "", ""], {"Target ID": ["TG-01", "TG-01", "TG-02"]}, GENERATED_IDS),
        (["ethanol", "amine", "thiol"], {"PUBCHEM_CID": CIDS}, CIDS),
        (["2-ol", "1-amine", "1-thiol"], {"PUBCHEM_CID": CIDS}, CIDS),
        (["64-17-5", "75-04-7", "75-08-1"], {"PUBCHEM_CID": CIDS}, CIDS),
        (["Z10", "Z11", "Z12"], {"Catalog ID": CODES}, CODES),
        (CODES, {"Supplier Cat No": CIDS, "Compound ID": CODES}, CODES),
    ],
)
def test_selects_id_between_title_and_items(read_compounds, titles, items, expected):
    assert [name for name, *_ in read_compounds(build_sdf(titles, items))] == expected


@pytest.mark.parametrize(
    ("reference", "values"),
    [
        ("PUBCHEM_CID", CIDS),
        ("CID", CIDS),
        ("ChEMBL ID", ["CHEMBL545", "CHEMBL14449", "CHEMBL25"]),
        ("Compound ID", ["CHEMBL545", "CHEMBL14449", "CHEMBL25"]),
        ("CAS", ["64-17-5", "75-04-7", "75-08-1"]),
        ("MDL number", ["MFCD00003568", "MFCD00008160", "MFCD00004887"]),
    ],
)
@pytest.mark.parametrize(
    ("codes", "item"),
    [
        (CODES, "Label"),
        (CODES, None),
        (["A-1", "A-2", "B-7"], "Name"),
        (["48", "7", "90"], "NSC"),
        (["1001", "1007", "1003"], "Sample"),
        (["A-1", "A-2", "B-7"], "Ref"),
    ],
)
def test_primary_code_in_title_outranks_cross_reference(
    read_compounds, reference, values, codes, item
):
    loaded = read_compounds(
        build_sdf(codes, {reference: values, **({item: codes} if item else {})})
    )
    assert [name for name, *_ in loaded] == codes
    assert [fields[reference] for *_, fields in loaded] == values


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("> 25 <MP>\n12\n\n> DT12 55\n13\n\n", {"MP": "12", "DT12": "13"}),
        ("> <MP>\n12\n \n> 55 (MD-1)\n13\n\n", {"MP": "12", "(unnamed)": "13"}),
        ("> 25 (MD-1) FROM ARCHIVES <MP>\n12\n\n> MD-08974 <BP>\n13\n\n", {"MP": "12", "BP": "13"}),
        ("> (MD-08974) <BP> DT12\n14\n\n", {"BP": "14"}),
        (
            "> <IC50>\n>10 <20>\n\n> <x>\n> 95% <HPLC>\n\n",
            {"IC50": ">10 <20>", "x": "> 95% <HPLC>"},
        ),
        ("> <x>\n> <LOQ>\n\n", {"x": "> <LOQ>"}),
        ("> <x>\n> 10 <uM>\n> 20 <uM>\n> DT50\n7\n\n", {"x": "> 10 <uM>\n> 20 <uM>\n> DT50\n7"}),
        ("> <x>\na\n\n> 95% pure\n\n", {"x": "a\n\n> 95% pure"}),
        ("> <empty>\n> <x>\n1\n> <y>\n2\n\n", {"x": "1", "y": "2"}),
        ("> 25 <x>\n1\n> 26 <y>\n2\n\n", {"x": "1", "y": "2"}),
    ],
)
def test_data_headers_are_distinguished_from_values(read_compounds, data, expected):
    assert read_compounds(f"{BODY}> <ID>\nA-1\n\n{data}$$$$\n") == [("A-1", BODY, expected)]


def test_items_without_blank_lines_are_split(read_compounds):
    data = "> <ID>\nA-1\n> <x>\n>10 <20>\n> DT12\n3\n> <empty>\n"
    assert read_compounds(f"{BODY}{data}$$$$\n") == [("A-1", BODY, {"x": ">10 <20>", "DT12": "3"})]
