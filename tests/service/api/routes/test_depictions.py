import re

import pytest
from rdkit import Chem

from congener.chemistry.depiction import create_placeholder, draw_structure
from tests.support.servers import ASPIRIN, get_problem_detail, run_server_thread

SLOW_LAYOUT_SMILES = "c9(cc1)ccc1" + "c(cc1)ccc1" * 10 + "c(cc1)ccc19"


def test_each_structure_gets_svg_or_placeholder(client):
    style = {"like": "Oc1ccccc1", "width": 100, "height": 80, "dark": True}
    response = client.post(
        "/v1/pictures", json={"structures": ["C(", ASPIRIN, SLOW_LAYOUT_SMILES], **style}
    )
    placeholder = create_placeholder(100, 80)
    assert response.json() == {
        "pictures": [
            placeholder,
            draw_structure(ASPIRIN, reference="Oc1ccccc1", width=100, height=80, dark=True),
            placeholder,
        ]
    }


def test_molfile_preserves_stereochemistry(client):
    trans = "C1=C/CCCCCCCCCC/1"
    response = client.post("/v1/pictures", json={"structures": [trans, "C("], "format": "molfile"})
    molfile, invalid_molfile = response.json()["pictures"]
    assert Chem.MolToSmiles(Chem.MolFromMolBlock(molfile)) == Chem.CanonSmiles(trans)
    assert invalid_molfile == ""


def test_invalid_reference_gives_unaligned_depiction(client):
    response = client.post("/v1/pictures", json={"structures": [ASPIRIN], "like": "C("})
    assert response.json() == {"pictures": [draw_structure(ASPIRIN)]}


def test_depiction_timeout_gives_placeholder(tmp_path):
    with run_server_thread(tmp_path, max_picture_rings=10**9, max_structure_seconds=0.5) as client:
        response = client.post("/v1/pictures", json={"structures": [SLOW_LAYOUT_SMILES, "CCO"]})
    assert response.json() == {"pictures": [create_placeholder(), draw_structure("CCO")]}


def test_structure_count_and_image_size_limits_are_enforced(client):
    assert "100" in get_problem_detail(
        client.post("/v1/pictures", json={"structures": ["C"] * 101}), 422
    )
    assert "4096" in get_problem_detail(
        client.post("/v1/pictures", json={"structures": [], "width": 9999}), 422
    )


@pytest.mark.parametrize(
    ("structure", "patterns", "atom_count", "bond_count"),
    [
        (ASPIRIN, ["C1=CC=CC=C1"], 6, 6),
        (ASPIRIN, ["c1ccccc1", "[CH3]"], 7, 6),
        ("CC(=O)[O-].[Na+]", ["C(=O)[OH]"], 3, 2),  # only the parent matches
        (ASPIRIN, ["N"], 0, 0),
    ],
)
def test_highlight_marks_matching_atoms_and_bonds(
    client, structure, patterns, atom_count, bond_count
):
    request = {"structures": [structure], "highlight": patterns, "like": "CCCCN"}
    [picture] = client.post("/v1/pictures", json=request).json()["pictures"]
    outline = "".join(re.findall(r"d='([^']*)' stroke='#FFD98A'", picture))
    lines = [line.split() for line in outline.split("M")[1:]]
    assert sum(line[:2] == line[2:] for line in lines) == atom_count
    assert len(lines) == atom_count + bond_count


def test_invalid_highlight_pattern_is_rejected(client):
    response = client.post("/v1/pictures", json={"structures": [ASPIRIN], "highlight": ["C", "C("]})
    assert "position" in get_problem_detail(response, 422)


def test_highlight_timeout_gives_unmarked_depiction(client):
    structure, pattern = "C" * 40, "smarts:" + "*." * 12 + "N"
    response = client.post("/v1/pictures", json={"structures": [structure], "highlight": [pattern]})
    assert response.json() == {"pictures": [draw_structure(structure)]}
