import re

from playwright.sync_api import expect
from rdkit import Chem

from tests.support.browser import (
    click_button,
    expect_count,
    expect_hits,
    get_query_input,
    select_mode,
)
from tests.support.servers import wait_until

CENTER, CORNER = {"x": 150, "y": 150}, {"x": 15, "y": 15}
HALF_BOND_PIXELS = 12
MACROCYCLE = "Cc1nc2cccc3c2nc1N[C@H](C)/C=C/C[C@H]1CNC(=O)c2cc-3[nH]c21"
HAS_DARK_PIXEL_SCRIPT = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.some((value, index) => value < 99 && data[index | 3] === 255);
}"""
EXPECTED_SMILES_BY_TOOL = {
    "Bond": "CC",
    "Benzene": "c1ccccc1",
    **{f"Ring of {size}": f"C1{'C' * (size - 1)}1" for size in range(3, 8)},
    **{element: element for element in ("C", "N", "O", "S", "P", "F", "Cl", "Br", "I")},
}


def apply_tool(page, tool, position):
    click_button(page, tool)
    page.locator("#structure-editor").click(position=position)


def get_position_from_center(page, offset):
    box = page.locator("#structure-editor").bounding_box()
    return box["x"] + box["width"] / 2 + offset, box["y"] + box["height"] / 2


def is_layout_request(request):
    return request.url.endswith("/pictures") and "format" in request.post_data_json


def enter_structure(page, smiles):
    """Fill the query input with `smiles`, and wait until the editor draws it."""
    expect(page.get_by_role("button", name="Benzene")).to_be_visible()
    get_query_input(page).fill(smiles)
    wait_for_drawing(page)


def has_drawing(page):
    return page.locator("#structure-editor canvas").last.evaluate(HAS_DARK_PIXEL_SCRIPT)


def wait_for_drawing(page):
    wait_until(lambda: has_drawing(page))


def get_query_smiles(page):
    return Chem.MolToCXSmiles(Chem.MolFromSmiles(get_query_input(page).input_value()))


def add_bromine_fragment(smiles):
    fragments = Chem.MolFromSmiles(smiles), Chem.MolFromSmiles("Br")
    return Chem.MolToCXSmiles(Chem.CombineMols(*fragments))


def test_each_tool_produces_expected_smiles(page):
    for tool, smiles in EXPECTED_SMILES_BY_TOOL.items():
        apply_tool(page, tool, CENTER)
        expect(get_query_input(page)).not_to_be_empty()
        assert get_query_smiles(page) == smiles, tool
        click_button(page, "Undo")
        expect(get_query_input(page)).to_be_empty()


def test_undo_and_redo_restore_each_edit(page):
    get_query_input(page).fill("[NH3]")
    for index, smiles in enumerate(["CC.N", "CC.CC.N", "CC.CC.CC.N", "CC.CC.CC.CC.N"]):
        apply_tool(page, "Bond", {"x": 40 + 60 * index, "y": 50})
        expect(get_query_input(page)).to_have_value(smiles)
    for _ in range(3):
        click_button(page, "Undo")
    page.locator("#structure-editor").hover(position=CORNER)
    page.keyboard.press("Control+z")
    expect(get_query_input(page)).to_have_value("[NH3]")
    click_button(page, "Redo")
    expect(get_query_input(page)).to_have_value("CC.N")
    get_query_input(page).fill("CCO")
    click_button(page, "Undo")
    expect(get_query_input(page)).to_have_value("CC.N")


def test_editing_input_smiles_preserves_stereochemistry(page):
    """Each edit is made at once, while the editor still shows the previous structure."""
    click_button(page, "Br")
    for input_smiles in [
        "C[C@H](N)C(=O)O",
        "C[C@H](N)C(=O)O |o1:1|",
        "C/C=C\\[C@H](N)C=CC",
        "c1ccccc1C/C=C(\\C)CC(=O)[O-].[Na+]",
        "[H]/N=C(\\C)N",
        "*CC",
        MACROCYCLE,
    ]:
        get_query_input(page).fill(input_smiles)
        page.locator("#structure-editor").click(position=CORNER)
        expect(get_query_input(page)).to_have_value(re.compile("Br"))
        assert get_query_smiles(page) == add_bromine_fragment(input_smiles)


def test_drawn_pattern_has_query_features(page):
    apply_tool(page, "Benzene", CENTER)
    expect(page.locator("#query-smiles")).to_have_text("c1ccccc1")
    select_mode(page, "Substructure")
    expect_count(page, "4 compounds")
    select_mode(page, "Similar")
    expect(get_query_input(page)).to_have_value("c1ccccc1")

    select_mode(page, "Substructure")
    expect_count(page, "4 compounds")
    get_query_input(page).fill("CN")
    expect_hits(page, ["paracetamol"])
    page.get_by_label("Elements of the atom list").fill("n, o")
    for tool, offset, smarts, count in [
        ("Atom list", HALF_BOND_PIXELS, "[#6]-[#7,#8]", 6),
        ("Block position", HALF_BOND_PIXELS, "[#6]-[#7,#8;D1]", 6),
        ("Block position", -HALF_BOND_PIXELS, "[#6&D1]-[#7,#8;D1]", 0),
        ("Block position", -HALF_BOND_PIXELS, "[#6]-[#7,#8;D1]", 6),
        ("Any bond", 0, "[#6]~[#7,#8;D1]", 6),
        ("Any atom", -HALF_BOND_PIXELS, "[!#1]~[#7,#8;D1]", 6),
    ]:
        click_button(page, tool)
        page.mouse.click(*get_position_from_center(page, offset))
        expect(get_query_input(page)).to_have_value(smarts)
        expect(page.locator("#query-smiles")).to_have_text(smarts)
        expect_count(page, f"{count or 'No'} compounds")

    get_query_input(page).fill("*~[#7,#8;D1]")
    apply_tool(page, "Br", CORNER)
    expect(get_query_input(page)).to_have_value("[!#1]~[#7,#8;D1].[#35]")
    get_query_input(page).fill("[C;R]")
    expect(page.locator("#drawing-note")).to_have_text("The editor cannot show this query.")


def test_molfile_preserves_stereochemistry_without_standardization_note(page):
    molfile = Chem.MolToMolBlock(Chem.MolFromSmiles("C/C=C/[C@H](N)CO"))
    get_query_input(page).fill("CCN.Cl")
    expect(page.locator("#standardization-note")).to_contain_text("Standardized")
    get_query_input(page).fill(molfile)
    expect(page.locator("#standardization-note")).to_have_text("Searched as")
    apply_tool(page, "Br", CORNER)
    expect(get_query_input(page)).to_have_value(re.compile("Br"))
    assert get_query_smiles(page) == add_bromine_fragment("C/C=C/[C@H](N)CO")


def test_tidying_preserves_query_text_and_stereochemistry(page):
    enter_structure(page, MACROCYCLE)
    with page.expect_request_finished(is_layout_request):
        click_button(page, "Tidy")
    page.wait_for_timeout(200)
    expect(get_query_input(page)).to_have_value(MACROCYCLE)
    apply_tool(page, "Br", CORNER)
    expect(get_query_input(page)).to_have_value(re.compile("Br"))
    assert get_query_smiles(page) == add_bromine_fragment(MACROCYCLE)


def test_moving_atom_preserves_query_text(page):
    enter_structure(page, "[NH3]")
    editor = page.locator("#structure-editor")
    initial_screenshot = editor.screenshot()
    click_button(page, "Select")
    editor.drag_to(editor, target_position=CORNER, steps=3)
    page.wait_for_timeout(200)
    assert editor.screenshot() != initial_screenshot
    expect(get_query_input(page)).to_have_value("[NH3]")


def test_typing_goes_to_the_editor_only_at_an_atom(page):
    expect(page.get_by_role("button", name="Benzene")).to_be_visible()
    get_query_input(page).click()
    page.locator("#structure-editor").hover(position=CORNER)
    page.keyboard.type("CC")
    expect(get_query_input(page)).to_have_value("CC")
    wait_for_drawing(page)
    page.mouse.move(*get_position_from_center(page, HALF_BOND_PIXELS))
    page.keyboard.type("B")
    expect(get_query_input(page)).to_have_value("BC")
    get_query_input(page).fill("")  # removes the atom under the pointer
    wait_until(lambda: not has_drawing(page))
