import pytest

from congener.chemistry.inchi import is_inchikey_like, parse_inchikey
from congener.errors import InvalidInputError

ASPIRIN_KEY = "BSYNRYMUTXBXSQ-UHFFFAOYSA-N"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ASPIRIN_KEY, ASPIRIN_KEY),
        (f"\ufeff InChIKey={ASPIRIN_KEY}\r\n", ASPIRIN_KEY),
        (f"inchikey={ASPIRIN_KEY.lower()}", ASPIRIN_KEY),
        (ASPIRIN_KEY.lower(), ASPIRIN_KEY),
        ("BSYNRYMUTXBXSQ", "BSYNRYMUTXBXSQ"),
        ("bsynrymutxbxsq", "BSYNRYMUTXBXSQ"),
    ],
)
def test_parse_inchikey_normalizes_prefix_and_case(text, expected):
    assert is_inchikey_like(text)
    assert parse_inchikey(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "InChIKey=",
        "InChIKey=CCO",
        "BSYNRYMUTXBXS",
        "BSYNRYMUTXBXSQQ",
        "BSYNRYMUTXBXSQ-",
        "BSYNRYMUTXBXSQ-UHFFFAOYSA",
        "BSYNRYMUTXBXS-UHFFFAOYSA-N",
        "BSYNRYMUTXBXSQ-UHFFFAOYS-N",
        "BSYNRYMUTXBXSQ-UHFFFAOYSA-NN",
        "BSYNRYMUTXBXSQ-UHFFFA0YSA-N",
        "B5YNRYMUTXBXSQ-UHFFFAOYSA-N",
        "BSYNRYMUTXBXSQUHFFFAOYSAN",
        "BSYNRYMUTXBXSQ\u2013UHFFFAOYSA\u2013N",
        "bsynrymutxbxsq-uhfffaoys",
    ],
)
def test_malformed_inchikey_is_detected_and_rejected(text):
    assert is_inchikey_like(text)
    with pytest.raises(InvalidInputError, match="malformed InChIKey"):
        parse_inchikey(text)


@pytest.mark.parametrize(
    "text",
    [
        "CCCCCCCCCCCCCC",
        "OCCOCCOCCOCCCN",
        "ClCCCCCCCCCCBr",
        "CCCCCCCCCCCCCC-CCCCCCCCSC-N",
        "CCCCCCCCCC(",
        "InChI=1S/CH4/h1H4",
        "aspirin",
        "acetaminophen",
        "",
    ],
)
def test_structures_and_names_are_not_inchikeys(text):
    assert not is_inchikey_like(text)
