import pytest
from rdkit import Chem

from congener.chemistry.pattern_drawing import convert_pattern
from congener.chemistry.pattern_parsing import parse_pattern
from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS


def draw_pattern(text):
    return convert_pattern(text, DEFAULT_LIMITS).molfile


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("c1ccc2[nH]ccc2c1", "Cn1ccc2ccccc21", "c1ccc2occc2c1"),
        ("[F,Cl]c1ccccc1", "Clc1ccccc1", "Brc1ccccc1"),
        ("[O,S]1C=CC=C1", "c1ccsc1", "c1cc[nH]c1"),
        ("*C#N", "ClC#N", "C#N"),
        ("CC~O", "CC=O", "CCN"),
        ("C1=C~C=CC=C1", "Cc1ccccc1", "C1CCCCC1"),
        ("Oc1[c;D2]cccc1C", "Cc1ccccc1O", "Cc1cccc(C)c1O"),
        ("[18F]C", "CC[18F]", "CCF"),
        ("C[C@H](N)/C=C/[N,O]", "C[C@H](N)/C=C/OC", "C[C@@H](N)/C=C/OC"),
        ("C[C@H](N)/C=C/[N,O]", "C[C@H](N)/C=C/OC", "C[C@H](N)/C=C\\OC"),
    ],
)
def test_drawing_and_its_smarts_keep_the_meaning_of_the_pattern(pattern, matching, other):
    molfile = draw_pattern(pattern)
    smarts = convert_pattern(molfile, DEFAULT_LIMITS).smarts
    for text in (pattern, molfile, smarts, draw_pattern(smarts)):
        assert parse_pattern(text).matches(Chem.MolFromSmiles(matching))
        assert not parse_pattern(text).matches(Chem.MolFromSmiles(other))


@pytest.mark.parametrize(
    "pattern", ["[OH]C", "[C;R]", "[CD3]C", "C-,=N", "cC", "[A]C", "[C,N&+]C", "smarts:CC"]
)
def test_pattern_with_other_conditions_has_no_drawing(pattern):
    assert convert_pattern(pattern, DEFAULT_LIMITS) == (pattern, None, None)


def test_invalid_pattern_raises():
    with pytest.raises(InvalidInputError, match="not valid SMARTS"):
        draw_pattern("c1cc(")
