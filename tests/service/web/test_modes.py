from playwright.sync_api import expect

from tests.support.browser import (
    add_filter,
    click_button,
    download_ids,
    expect_count,
    expect_hits,
    expect_top_hit,
    get_query_input,
)
from tests.support.jobs import run_jobs_inline
from tests.support.servers import ASPIRIN

IS_TRUNCATED_SCRIPT = "element => element.scrollWidth > element.clientWidth"


def pick_diverse(page, count):
    page.locator("#diverse summary").click()
    page.get_by_label("Number of hits").fill(str(count))
    click_button(page, "Pick")


def test_substructure_counts_highlights_and_pages(page, home_url):
    page.goto(f"{home_url}#library=ethers&mode=substructure")
    expect_count(page, "300 compounds")
    get_query_input(page).fill("[CH3]COCCCCC")
    expected_ids = [f"E-2-{right}" for right in range(5, 21)]
    expect_hits(page, expected_ids)
    expect(page.locator(".hit .highlight")).to_have_count(16)

    get_query_input(page).fill("[CH3][CH2][CH2][CH2][CH2][CH2][CH2][CH2][CH2][CH2][CH2][CH2]")
    expected_ids = [f"E-{left}-{right}" for left in range(12, 16) for right in range(1, 21)]
    expect_count(page, "80 compounds")
    expect_hits(page, expected_ids[:48])
    assert download_ids(page) == expected_ids
    page.locator(".hit").last.scroll_into_view_if_needed()
    expect_hits(page, expected_ids)
    page.get_by_label("Select E-15-20").check()
    assert download_ids(page) == ["E-15-20"]


def test_names_and_same_compound_mode(page, home_url):
    page.goto(f"{home_url}#library=stock")
    expect_hits(page, ["S-1", "S-2", "S-3", "S-4"])
    assert not page.locator(".hit dt").last.evaluate(IS_TRUNCATED_SCRIPT)
    get_query_input(page).fill("106-51-4")
    expect_top_hit(page, "S-4")
    expect(page.locator("#query-hint")).to_have_text("The CAS registry no. of S-4 in stock.")
    get_query_input(page).fill("alanine")
    expect_hits(page, ["S-2", "S-3"])
    expect(page.locator("#choices-note")).to_contain_text("2 compounds have the Name “alanine”")

    get_query_input(page).fill(ASPIRIN)
    expect(page.locator("#relation-note")).to_have_text("In the library as a salt or parent. Show")
    click_button(page, "Show")
    expect_hits(page, ["S-1"])
    get_query_input(page).fill("QNAYBMKLOCPYGJ-UWTATZPHSA-N")
    expect_hits(page, ["S-3", "S-2"])
    expect(page.locator(".hit .badge")).to_have_text(["identical", "stereoisomer"])
    get_query_input(page).fill("CCN")
    expect(page.get_by_text("This compound is new")).to_be_visible()


def test_triage_options_and_diverse_pick(page, home_url):
    page.goto(f"{home_url}#q={ASPIRIN}&library=drugs")
    expect_count(page, "6 hits")
    add_filter(page, "Triage", "One hit per parent")
    expect_hits(page, ["aspirin", "salicylic", "paracetamol", "twice", "twice"])
    add_filter(page, "Triage", "Not in stock")
    expect_hits(page, ["salicylic", "paracetamol", "twice", "twice"])
    pick_diverse(page, 2)
    expect_hits(page, ["salicylic", "twice"])
    click_button(page, "Show all")
    expect_count(page, "4 hits")

    page.goto(f"{home_url}#library=stock")
    add_filter(page, "Triage", "No PAINS alerts")
    expect_hits(page, ["S-1", "S-2", "S-3"])
    with run_jobs_inline():
        pick_diverse(page, 2)
        expect_count(page, "2 diverse compounds")
    assert set(download_ids(page)) in ({"S-1", "S-2"}, {"S-1", "S-3"})
