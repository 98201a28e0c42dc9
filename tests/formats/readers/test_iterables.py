import pandas as pd
import pytest
from rdkit import Chem

from congener.chemistry.parsing import parse_structure
from congener.errors import InvalidInputError
from congener.formats.sources import open_source


def read_rows(items, **options):
    with open_source(items, **options) as source:
        return [
            record.error or (record.id, record.structure, record.fields)
            for record in source.records
        ]


def build_molecule(smiles, **properties):
    molecule = parse_structure(smiles)
    for name, value in properties.items():
        molecule.SetProp(name, value)
    return molecule


def test_reads_every_supported_item_type():
    items = [
        "CCO",
        (7, "CCN"),
        build_molecule("OCC", _Name="m", code="007"),
        {"id": " d ", "inchi": "InChI=1S/CH4/h1H4", "fields": {"id": 1.5, "a": None, "b": ""}},
        {"smiles": "C", "vendor": "ACME"},
    ]
    assert read_rows(iter(items)) == [
        ("input:1", "CCO", {}),
        ("7", "CCN", {}),
        ("m", "CCO", {"code": "007"}),
        (" d ", "InChI=1S/CH4/h1H4", {"id": "1.5"}),
        ("input:5", "C", {"vendor": "ACME"}),
    ]


def test_molecule_with_placeholder_title_uses_id_property():
    items = [build_molecule("CCO", _Name="Compound 1", Catalog_ID="Z17")]
    assert read_rows(items) == [("Z17", "CCO", {})]


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (None, "no structure"),
        (3, "not int"),
        (Chem.MolFromSmiles("C" * 20_000, sanitize=False), "max_atoms"),
        ({"id": "a"}, "no structure"),
        ({"counts": {"a": 1}}, '"counts"'),
        (("\ud800", "C"), "surrogate"),
    ],
)
def test_invalid_item_rejects_only_that_row(item, message):
    rejected, accepted = read_rows([item, "C"])
    assert message in rejected
    assert accepted == ("input:2", "C", {})


@pytest.mark.parametrize("source", [None, 3, b"CCO"])
def test_rejects_non_collection_source(source):
    with pytest.raises(InvalidInputError, match="expected a path"):
        read_rows(source)


def test_reads_profiles_as_bare_mappings_pairs_and_records():
    items = [{"id": 2, 7: 1}, ("b", {"x": 1}), {"id": "c", "counts": {"x": 2}}, {"x": -1}, "CCO"]
    *accepted, negative, smiles = read_rows(items, profiles=True)
    assert accepted == [
        ("input:1", '{"7":1,"id":2}', {}),
        ("b", '{"x":1}', {}),
        ("c", '{"x":2}', {}),
    ]
    assert "negative" in negative
    assert "holds profiles" in smiles


def test_dataframe_index_is_detected_as_id_column():
    frame = pd.DataFrame(
        {"ROMol": [build_molecule("OCC"), None], "year": [1976, None], "pKa": [4.0, 5.5]},
        index=["Z17", "Z18"],
    )
    assert read_rows(frame) == [
        ("Z17", "CCO", {"year": "1976", "pKa": "4.0"}),
        ("Z18", "", {"pKa": "5.5"}),
    ]


def test_empty_dataframe_row_is_rejected():
    assert read_rows(pd.DataFrame({"smiles": ["C", None]})) == [
        ("input:1", "C", {}),
        "the row is empty",
    ]


def test_reads_mapping_of_ids_to_compound_mappings():
    assert read_rows({"J-1": {"smiles": "CCO", "mp": -114}}) == [("J-1", "CCO", {"mp": "-114"})]


def test_generated_ids_are_flagged():
    with open_source(["C", ("a", "N"), {"id": "", "smiles": "O"}]) as source:
        assert [record.has_generated_id for record in source.records] == [True, False, True]


@pytest.mark.parametrize(
    ("smiles", "inchi"),
    [
        ("CCO", "InChI=1S/C2H6O/c1-2-3/h3H,2H2,1H3"),
        ("CC(=O)[O-].CC(=O)[O-].[Ca+2]", "InChI=1S/C2H4O2/c1-2(3)4/h1H3,(H,3,4)"),
        ("O=c1cccc[nH]1", "InChI=1S/C5H5NO/c7-5-3-1-2-4-6-5/h1-4H,(H,6,7)"),
        ("CCO", "not available"),
    ],
)
def test_second_notation_of_the_same_compound_is_a_field(smiles, inchi):
    assert read_rows([{"id": "a", "smiles": smiles, "inchi": inchi}]) == [
        ("a", smiles, {"inchi": inchi})
    ]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("inchi", "InChI=1S/CH4/h1H4"),
        ("inchi", "InChI=1S/C2H6O/c1-3-2/h1-2H3"),
        ("molfile", Chem.MolToMolBlock(Chem.MolFromSmiles("CCN"))),
    ],
    ids=range(3),
)
def test_notations_of_different_compounds_reject_the_row(key, text):
    items = [{"id": "a", "smiles": "CCO", key: text}]
    assert f'"smiles" and "{key}" are different compounds' in read_rows(items)[0]
    assert read_rows(items, structure_column="smiles") == [("a", "CCO", {key: text})]


def test_counts_library_keeps_smiles_as_a_field():
    items = [{"id": "a", "smiles": "CCO", "counts": {"x": 1}}]
    assert read_rows(items, profiles=True) == [("a", '{"x":1}', {"smiles": "CCO"})]


def test_missing_value_marker_is_literal_only_under_id_key():
    assert read_rows([{"code": "NA", "smiles": "C"}], id_column="code") == [("input:1", "C", {})]
    assert read_rows([build_molecule("C", _Name="Untitled")]) == [("input:1", "C", {})]
    assert read_rows([{"id": "NA", "smiles": "C"}]) == [("NA", "C", {})]
