from playwright.sync_api import expect

from tests.support.browser import (
    add_filter,
    click_button,
    download_file,
    drop_file,
    expect_top_hit,
    get_query_input,
    parse_csv_rows,
)
from tests.support.servers import ASPIRIN

PARACETAMOL = "CC(=O)Nc1ccc(O)cc1"


def get_rows(page):
    return page.locator("#batch-queries label")


def download_all(page, button_name):
    page.locator("#batch-download").click()
    return parse_csv_rows(download_file(page, button_name))


def test_list_shows_new_compounds_and_is_downloaded(page):
    get_query_input(page).fill(f"{ASPIRIN} Q-1\nC1CC( Q-2\nCCCCO Q-3\nOCCCC.Cl Q-4")
    expect(get_rows(page)).to_contain_text(
        ["identicalIn library: aspirin", "not valid", "newNearest: twice", "newRepeats Q-3"]
    )
    for button_name, names in ("New 2", ["Q-3", "Q-4"]), ("Failed 1", ["Q-2"]):
        click_button(page, button_name)
        expect(get_rows(page).locator("strong")).to_have_text(names)
    rows = download_all(page, "New or known as CSV")
    assert [(row["query_id"], row["match"], bool(row["error"])) for row in rows] == [
        ("Q-1", "identical", False),
        ("Q-1", "same parent", False),
        ("Q-2", "", True),
        ("Q-3", "", False),
        ("Q-4", "", False),
    ]

    add_filter(page, "Substructure", "Contains", "c1cc(")
    expect(page.locator("[data-hits]:enabled")).to_have_count(0)
    page.get_by_label("Contains", exact=True).fill("N")
    expect_top_hit(page, "paracetamol")
    pending_routes = []
    page.route("**/batch?*", lambda route: pending_routes.append(route))
    page.locator("#batch-download").click()
    with page.expect_download() as download:
        with page.expect_request("**/batch?*"):
            click_button(page, "Every query’s hits as CSV")
        expect(page.locator("#batch-download")).to_have_attribute("aria-busy", "true")
        pending_routes[0].continue_()
    rows = parse_csv_rows(download.value.path().read_text(encoding="utf-8-sig"))
    assert {row["id"] for row in rows} == {"paracetamol"}
    assert rows[0]["query_id"] == "Q-1"


def test_history_restores_a_list_at_its_selected_query(page):
    def expect_second_row():
        expect(get_rows(page).locator("input").nth(1)).to_be_checked()
        expect_top_hit(page, "paracetamol")

    drop_file(page, "queries.csv", f'Name,SMILES\n"acid, acetyl",{ASPIRIN}\nQ-2,{PARACETAMOL}\n')
    expect(get_rows(page).locator("strong")).to_have_text(["acid, acetyl", "Q-2"])
    get_rows(page).last.click()
    expect_second_row()
    click_button(page, "Search with salicylic")
    expect_top_hit(page, "salicylic")
    page.go_back()
    expect_second_row()

    get_query_input(page).fill("id:salicylic\nid:paracetamol\nBSYNRYMUTXBXSQ-UHFFFAOYSA-N\nid:no")
    expect(get_rows(page)).to_contain_text(
        [
            "library: salicylic",
            "library: paracetamol",
            "library: aspirin",
            "No compound has this id",
        ]
    )
    get_rows(page).nth(1).click()
    expect_second_row()
    page.reload()
    expect_second_row()
    get_query_input(page).fill("paracetamol\nabsent")
    expect(get_rows(page)).to_contain_text(["library: paracetamol", "has this id or name"])
    get_query_input(page).fill(f"{ASPIRIN} Q-1\n{PARACETAMOL} Q-2" + " " * 300_000)
    expect(get_rows(page).locator("strong")).to_have_text(["Q-1", "Q-2"])
    assert len(page.url) < 100
    drop_file(page, "prices.csv", "item,price\nx,1\ny,2\n")
    expect(page.locator("#query-error")).to_contain_text(
        "Give the structures a column named SMILES"
    )
