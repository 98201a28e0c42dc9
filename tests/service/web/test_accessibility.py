from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    add_filter,
    drop_file,
    enter_key,
    expect_top_hit,
    get_api_key,
    get_query_input,
    open_libraries,
    require_tool,
    select_mode,
)
from tests.support.servers import ASPIRIN

AXE_PATH = Path(__file__).parents[3] / "node_modules" / "axe-core" / "axe.min.js"
FIND_VIOLATIONS_SCRIPT = """async () => {
    const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] });
    const errors = violations.flatMap(({ id, nodes }) => nodes.map((node) => [id, node.html]));
    const { scrollWidth, clientWidth } = document.documentElement;
    return scrollWidth > clientWidth ? [...errors, "horizontal overflow"] : errors;
}"""


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 360)])
def test_page_has_no_axe_violations_or_overflow(open_page, home_url, service, theme, width):
    require_tool(AXE_PATH.exists(), "axe-core: run npm ci")
    viewport = {"width": width, "height": 800}
    page = open_page(home_url, color_scheme=theme, viewport=viewport, reduced_motion="reduce")
    page.evaluate(AXE_PATH.read_text())

    def assert_accessible(selector):
        expect(page.locator(selector).first).to_be_visible()
        expect(page.locator(".searching")).to_have_count(0)
        assert page.evaluate(FIND_VIOLATIONS_SCRIPT) == []

    enter_key(page, "wrong")
    assert_accessible("#key-error:not(:empty)")
    enter_key(page, get_api_key(service))
    get_query_input(page).fill(f"{ASPIRIN}.Cl")
    add_filter(page, "Field, as a number", "Price", "1")
    page.get_by_text("Add filter").click()
    assert_accessible(".hit")
    page.keyboard.press("Escape")
    page.locator(".hit .id").first.click()
    assert_accessible("#details")
    page.keyboard.press("Escape")
    get_query_input(page).fill(ASPIRIN)
    select_mode(page, "Substructure")
    expect(page.locator("#legend")).to_have_text("Matches the query")
    page.locator("#diverse summary").click()
    assert_accessible("#diverse-form")
    get_query_input(page).fill(f"{ASPIRIN} Q-1\nC1CC( Q-2")
    assert_accessible("#batch .query-error")
    open_libraries(page)
    drop_file(page, "new.csv", "id,smiles\nA-1,CCO\nA-2,C(\n")
    assert_accessible("#load-preview table")


def test_filters_and_hits_are_keyboard_accessible(page):
    page.keyboard.type(ASPIRIN)
    expect(page.locator("#query-smiles")).to_have_text(ASPIRIN)
    page.get_by_text("Add filter").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("N")
    expect_top_hit(page, "paracetamol")
    page.get_by_label("Select paracetamol").press("Tab")
    page.keyboard.press("Enter")
    expect(get_query_input(page)).to_have_value("CC(=O)Nc1ccc(O)cc1")
    expect(page.locator("#query-smiles")).to_have_text("CC(=O)Nc1ccc(O)cc1")
    expect(page.locator("#hit-count")).to_be_focused()


def test_theme_persists_and_rerenders_depictions(page):
    get_query_input(page).fill(ASPIRIN)
    bonds = page.locator(".hit svg path:not(.highlight)").first
    expect(bonds).to_have_attribute("stroke", "#1C2430")
    page.get_by_role("button", name="Dark theme").click()
    expect(bonds).to_have_attribute("stroke", "#E5E9F0")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
