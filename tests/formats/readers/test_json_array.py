import json

import pytest

from congener.errors import InvalidInputError
from congener.formats import streams

OBJECTS = [{"id": f"A-{row}", "smiles": "CCO", "Name": 'µ, "}]', "x": [1, 2]} for row in range(9)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("indent", [None, 2])
def test_array_in_small_chunks_equals_json_lines(read_compounds, monkeypatch, encoding, indent):
    expected = read_compounds("\n".join(map(json.dumps, OBJECTS)))
    monkeypatch.setattr(streams, "CHUNK_BYTES", 26)
    text = json.dumps(OBJECTS, indent=indent, ensure_ascii=False)
    assert read_compounds(text.encode(encoding)) == expected


def test_reads_strings_pairs_and_number_text(read_file):
    schema, records = read_file('["CCO", ["a", "CCN"], {"smiles": "C", "x": 1.50}, null]')
    assert [(record.id, record.structure, record.fields) for record in records[:3]] == [
        ("f:1", "CCO", {}),
        ("a", "CCN", {}),
        ("f:3", "C", {"x": "1.50"}),
    ]
    assert (schema.format, bool(records[3].error)) == ("json", True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[[5, "CCO"]]', ("5", "CCO", {})),
        ('[{"ID": 5.0, "smiles": "CCO", "x": 2.0}]', ("5", "CCO", {"x": "2.0"})),
        ('[{"ID": 5.10, "smiles": "CCO"}]', ("5.10", "CCO", {})),
    ],
)
def test_reads_numeric_ids(read_compounds, text, expected):
    assert read_compounds(text) == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"smiles": "C"}', "element 2"),
        ('[{"smiles": "C"}, {"smiles": "C', "element 2: Unterminated"),
        ('[{"smiles": "C"} {"smiles": "C"}]', "element 2"),
        ('[{"smiles": "C"}][{"smiles": "C"}]', "text follows"),
    ],
)
def test_invalid_array_is_an_error(read_file, text, message):
    with pytest.raises(InvalidInputError, match=message):
        read_file(text)
