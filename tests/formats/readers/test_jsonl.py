import json

import pytest

from congener.errors import InvalidInputError
from congener.limits import Limits


def test_preserves_number_text_and_rejects_invalid_lines(read_file):
    text = '{"id": 1e5, "smiles": "CCO", "fields": {"x": 1.50}}\n\n{"id": \n[1]\n'
    _, (accepted, truncated, array) = read_file(text)
    assert (accepted.id, accepted.fields) == ("1e5", {"x": "1.50"})
    assert (truncated.row, truncated.structure, array.row) == (3, '{"id":', 4)
    assert "not valid JSON" in truncated.error
    assert "not a JSON object" in array.error


def test_detects_nonstandard_structure_and_id_keys(read_compounds):
    assert read_compounds('{"zinc_id": 17, "SMILES": "CCO", "x": 2}') == [("17", "CCO", {"x": "2"})]


def test_counts_library_rejects_other_formats(read_file):
    with pytest.raises(InvalidInputError, match="JSON Lines"):
        read_file("CCO a\n", profiles=True)


def test_fraction_is_rejected_as_count_and_accepted_as_weight(read_file, read_compounds):
    text = '{"id": "p", "counts": {"the": 0.75}, "x": 1}\n{"a": 1e-3}\n'
    assert all("fractional" in record.error for record in read_file(text, profiles=True)[1])
    assert read_compounds(text, profiles=True, weights=True) == [
        ("p", '{"the": 0.75}', {"x": "1"}),
        ("f:2", '{"a": 0.001}', {}),
    ]


KEYED_COMPOUNDS = {"J-1": {"smiles": "CCO", "mp": "-114"}, "J-2": {"smiles": "CCN", "mp": -81}}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(KEYED_COMPOUNDS),
        json.dumps(KEYED_COMPOUNDS, indent=2),
        json.dumps(KEYED_COMPOUNDS).replace("smiles", "Canonical_SMILES"),
        "\n".join(json.dumps({key: value}) for key, value in KEYED_COMPOUNDS.items()),
    ],
    ids=range(4),
)
def test_object_keyed_by_id_gives_one_compound_for_each_entry(read_compounds, text):
    assert read_compounds(text) == [("J-1", "CCO", {"mp": "-114"}), ("J-2", "CCN", {"mp": "-81"})]


def test_reads_object_that_maps_ids_to_structures(read_compounds):
    assert read_compounds('{"J-1": "CCO", "J-2": "CCN"}') == [
        ("J-1", "CCO", {}),
        ("J-2", "CCN", {}),
    ]


def test_explicit_id_overrides_the_key(read_compounds):
    assert read_compounds('{"0": {"id": "a", "smiles": "C"}}') == [("a", "C", {"(key)": "0"})]


def test_repeated_key_discards_no_structure(read_file, read_compounds):
    assert read_compounds('{"a": {"smiles": "C"}, "a": {"smiles": "N"}}') == [
        ("a", "C", {}),
        ("a", "N", {}),
    ]
    assert '"smiles" occurs twice' in read_file('{"smiles": "C", "smiles": "N"}')[1][0].error


def test_multiline_object_above_limit_fails_the_file(read_file):
    with pytest.raises(InvalidInputError, match=r"one object on each line.*max_record_bytes"):
        read_file(
            json.dumps({**KEYED_COMPOUNDS, "x": ["y" * 1000] * 2000}, indent=2),
            limits=Limits(max_record_bytes=10),
        )


def test_truncated_first_line_rejects_only_that_line(read_file):
    records = read_file('{"id": "a", "smi\n{"id": "b", "smiles": "C"}\n{"smiles": "N"}\n')[1]
    assert [(record.id, record.has_generated_id, record.error is None) for record in records] == [
        ("f:1", True, False),
        ("b", False, True),
        ("f:3", True, True),
    ]


def test_name_of_a_nested_object_is_not_an_id(read_file):
    line = '{"name": "x", "parent": {"smiles": "C"}}\n'
    record, _ = read_file(line * 2)[1]
    assert "no structure" in record.error
    with pytest.raises(InvalidInputError, match="JSON layout"):
        read_file(line)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        {"compounds": [{"id": "J-1", "smiles": "CCO"}, {"id": "J-2", "smiles": "CCN"}], "n": 2},
        {"version": 1, "compounds": {"J-1": {"smiles": "CCO"}, "J-2": {"smiles": "CCN"}}},
        {"old": [{"id": "J-1", "smiles": "CCO"}], "new": [{"id": "J-2", "smiles": "CCN"}]},
        {"Name": {"0": "J-1", "1": "J-2"}, "SMILES": {"0": "CCO", "1": "CCN"}},
        {"smiles": {"J-1": "CCO", "J-2": "CCN"}},
    ],
)
def test_reads_nested_and_column_oriented_documents(read_compounds, document, indent):
    loaded = read_compounds(json.dumps(document, indent=indent))
    assert loaded == [("J-1", "CCO", {}), ("J-2", "CCN", {})]
