import re
from xml.etree import ElementTree

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem import rdMolTransforms

from congener.chemistry.depiction import (
    _compute_aligned_coordinates,
    _prepare_reference,
    create_placeholder,
    draw_structure,
)
from congener.errors import InvalidInputError
from congener.limits import DEFAULT_LIMITS

FOREGROUND = "#1C2430"
HIGHLIGHT = "#FFD98A"
OXYGEN = "#C81E1E"
NITROGEN = "#1D4ED8"


def find_label_position(color, svg):
    letters = [shape for shape in ElementTree.fromstring(svg) if shape.get("fill") == color]
    return np.array(re.findall(r"[\d.]+", letters[0].get("d"))[:2], float)


@pytest.mark.parametrize("dark", [False, True])
def test_svg_contains_only_paths(dark):
    svg = draw_structure(
        "*C[C@H](N)O |$<script>alert(1)</script>$|", reference="CCN", dark=dark, width=200
    )
    root = ElementTree.fromstring(svg)
    assert root.get("viewBox") == "0 0 200 220"
    assert {shape.tag.partition("}")[2] for shape in root} == {"path"}
    assert not any(word in svg for word in ("script", "alert", "style", "<rect"))


def test_only_differences_are_highlighted():
    assert HIGHLIGHT in draw_structure("Clc1ccccc1O", reference="c1ccccc1O")
    assert HIGHLIGHT not in draw_structure("Oc1ccccc1", reference="c1ccccc1O") + draw_structure(
        "Clc1ccccc1O"
    )


@pytest.mark.parametrize("core", ["c1ccc(cc1)", "/C=C/"])
def test_hit_is_aligned_to_reference(core):
    def compute_direction(svg):
        vector = find_label_position(NITROGEN, svg) - find_label_position(OXYGEN, svg)
        return vector / np.linalg.norm(vector)

    query, hit = f"OC{core}CCN", f"NCC{core}CO"
    assert (
        compute_direction(draw_structure(hit, reference=query))
        @ compute_direction(draw_structure(query))
        > 0.95
    )


def test_svg_has_one_path_per_style():
    paths = ElementTree.fromstring(draw_structure("OCC(O)CNC(=O)c1ccccc1N", reference="Nc1ccccc1"))
    styles = [tuple(path.get(name) for name in ("fill", "stroke")) for path in paths]
    assert styles[0] == (None, HIGHLIGHT)
    assert sorted(styles[1:], key=str) == sorted(
        [
            ("none", FOREGROUND),
            ("none", OXYGEN),
            ("none", NITROGEN),
            (OXYGEN, None),
            (NITROGEN, None),
        ],
        key=str,
    )


def test_highlight_is_positioned_on_differing_atom():
    svg = draw_structure("O=C1CCCCC1", reference="C1CCCCC1")
    dot = np.array(re.findall(r"[\d.]+", ElementTree.fromstring(svg)[0].get("d"))[:2], float)
    assert np.linalg.norm(dot - find_label_position(OXYGEN, svg)) < 10


def test_radical_is_not_black_in_dark_mode():
    assert "#000000" not in draw_structure("C[CH]C", dark=True)


def test_alignment_preserves_macrocycle_double_bond_geometry():
    cis, trans = "C1CCC/C=C\\CCCCCO1", "C1CCC/C=C/CCCCCO1"
    molecule = Chem.MolFromSmiles(trans)
    query, _ = _prepare_reference(cis, DEFAULT_LIMITS)
    _compute_aligned_coordinates(
        molecule, query, {atom: atom for atom in range(12)}, DEFAULT_LIMITS
    )
    assert abs(rdMolTransforms.GetDihedralDeg(molecule.GetConformer(), 3, 4, 5, 6)) > 170


def test_structure_above_limits_returns_placeholder(cage):
    assert draw_structure(cage) == draw_structure("C" * 301, reference="CC") == create_placeholder()
    assert draw_structure("CCO", reference=cage) == draw_structure("CCO")


def test_rejects_out_of_range_width():
    with pytest.raises(InvalidInputError, match="width and height"):
        draw_structure("CCO", width=0)
