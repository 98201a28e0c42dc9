import pytest

from tests.support.servers import get_problem_detail

URL = "/v1/libraries/drugs"
ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"


@pytest.mark.parametrize("format", ["json", "csv"])
@pytest.mark.parametrize(
    ("route", "parameters", "body"),
    [
        (
            "search",
            {"smiles": ASPIRIN, "k": 3, "where": ["mw<=200", "rings>0"], "unique": "parent"},
            {
                "smiles": ASPIRIN,
                "k": 3,
                "properties": {"mw": {"max": 200}, "rings": {"above": 0}},
                "unique": "parent",
            },
        ),
        (
            "search",
            {"id": "aspirin", "threshold": 0.1, "diverse": 2, "lacks": ["C#N", "[N+]"]},
            {"id": "aspirin", "threshold": 0.1, "diverse": 2, "lacks": ["C#N", "[N+]"]},
        ),
        (
            "find",
            {"contains": "C(=O)O", "limit": 2, "count": False, "exclude_alerts": "PAINS,nih"},
            {"contains": "C(=O)O", "limit": 2, "count": False, "exclude_alerts": ["pains", "nih"]},
        ),
        (
            "lookup",
            {"smiles": [ASPIRIN, "CC#N"], "inchikey": "BSYNRYMUTXBXSQ"},
            {"queries": [{"smiles": ASPIRIN}, {"smiles": "CC#N"}, {"inchikey": "BSYNRYMUTXBXSQ"}]},
        ),
    ],
)
def test_get_equals_post(client, route, parameters, body, format):
    expected = client.post(f"{URL}/{route}?format={format}", json=body)
    response = client.get(f"{URL}/{route}", params=parameters | {"format": format})
    assert (response.status_code, response.text) == (200, expected.text)
    assert "aspirin" in response.text


def test_find_all_returns_more_than_one_page(client):
    expected = client.get(f"{URL}/find").json()
    assert client.get(f"{URL}/find?limit=1&all=true").json() == expected
    assert expected["total"] > 1
    assert client.get(f"{URL}/find?not_in=drugs").json()["total"] == 0


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("search?smiles=CC#N&format=csv", "%23"),
        ("lookup?format=csv&smiles=CC", "%23"),
        ("find?contains=C", "%23"),
        ("find?where=mw<400", "%23"),
        ("search?smiles=C[N+](C)(C)C&format=csv", "%2B"),
        ("find?lacks=[$([N+])]&format=csv", "%2B"),
        ("lookup?inchi=InChI=1S/C4H8/c1-3-4-2/h3-4H,1-2H3/b4-3+&format=csv", "%2B"),
        ("find?where=size<4&format=csv", "where 'size<4': unknown property or field"),
        ("search?smiles=C&k=0", "k: input should be greater"),
        ("search?smiles=C&k=few", "k: input should be a valid integer"),
        ("search?smiles=C&smiles=N&k=1", "repeated URL parameter 'smiles'"),
        ("find?diverse=2", "unknown URL parameter 'diverse'"),
        ("search", "exactly one of smiles"),
        ("lookup", "specify a query"),
    ],
)
def test_invalid_url_is_rejected_with_its_cause(client, path, message):
    assert message in get_problem_detail(client.get(f"{URL}/{path}"), 422)


def test_space_before_cxsmiles_block_is_accepted(client):
    response = client.get(f"{URL}/search?smiles=C[C@H](N)c1ccccc1+|%261:1|&k=1")
    assert "&1:1" in response.json()["query"]["smiles"]
