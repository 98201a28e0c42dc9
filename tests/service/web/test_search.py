import codecs
import io
import re
from urllib.parse import unquote

import openpyxl
from playwright.sync_api import expect
from rdkit import Chem

from congener import Catalog
from tests.support.browser import (
    MARKUP,
    add_filter,
    click_button,
    download_bytes,
    download_file,
    enter_key,
    expect_hits,
    expect_top_hit,
    get_api_key,
    get_query_input,
    parse_csv_rows,
    read_clipboard,
)
from tests.support.servers import ASPIRIN, DRUGS

PARACETAMOL = "CC(=O)Nc1ccc(O)cc1"
ASPIRIN_HIT_IDS = ["aspirin", "sodium salt", "salicylic", "paracetamol", "twice", "twice"]


def test_hit_cards_match_api_response(page, service):
    get_query_input(page).fill(ASPIRIN)
    expect_hits(page, ASPIRIN_HIT_IDS)
    hits = service.post("/v1/libraries/drugs/search", json={"smiles": ASPIRIN}).json()["hits"]
    expect(page.locator(".hit .score")).to_have_text([f"{hit['score']:.3f}" for hit in hits])
    expect(page.locator(".hit .badge")).to_have_text(["identical", "same parent"])
    expect(page.locator(".hit").first).to_contain_text("drugsVendorAcmePrice7")
    expect(page.locator(".hit svg")).to_have_count(len(hits))
    expect(page.get_by_role("img", name="Scores fall from 1.000 to")).to_be_visible()

    page.get_by_label("Select salicylic").check()
    click_button(page, "Search with paracetamol")
    expect(get_query_input(page)).to_have_value(PARACETAMOL)
    expect_top_hit(page, "paracetamol")
    expect(page.locator("#selection")).to_have_text("Select all")
    page.go_back()
    expect_top_hit(page, "aspirin")
    expect(page.get_by_label("Select salicylic")).to_be_checked()

    note = page.locator("#standardization-note")
    get_query_input(page).fill(DRUGS[1]["smiles"])
    expect(note).to_have_text("Standardized, and searched as")
    expect(page.locator("#query-smiles")).to_have_text(ASPIRIN)
    counter_ion = page.locator(".hit", has_text="identical").locator(".highlight")
    expect(counter_ion).to_have_css("display", "none")
    get_query_input(page).fill("OC(=O)C1=CC=CC=C1OC(C)=O")
    expect(note).to_have_text("Searched as")


def test_query_input_accepts_all_notations_and_ids(page):
    for text, expected_id in [
        (Chem.MolToMolBlock(Chem.MolFromSmiles(ASPIRIN)), "aspirin"),
        (Chem.MolToInchi(Chem.MolFromSmiles(PARACETAMOL)), "paracetamol"),
        ("salicylic", "salicylic"),
        (f"\u200b{ASPIRIN}\n", "aspirin"),
        ("id:paracetamol", "paracetamol"),
        ("BSYNRYMUTXBXSQ-UHFFFAOYSA-N", "aspirin"),
    ]:
        get_query_input(page).fill(text)
        expect_top_hit(page, expected_id)


def test_query_and_option_errors_render_separately(page):
    get_query_input(page).fill("C(")
    expect(page.locator("#query-error")).to_contain_text("a bracket is left open")
    expect(page.locator("#results")).to_have_css("opacity", "0.35")
    expect(page).to_have_url(re.compile("q=C%28&"))
    get_query_input(page).fill("[#6]~O")
    expect(page.locator("#query-error")).to_contain_text("Search it as a Substructure")
    get_query_input(page).fill(ASPIRIN)
    expect_hits(page, ASPIRIN_HIT_IDS)
    expect(page.locator("#results")).to_have_css("opacity", "1")
    add_filter(page, "Substructure", "Contains", "c1cc(")
    expect(page.locator("#options-error")).to_contain_text("not valid SMARTS")
    expect(page.locator("#query-error")).to_be_empty()
    expect_hits(page, [])
    page.get_by_label("Contains", exact=True).fill("PAINS")
    expect(page.locator("#options-error")).to_contain_text("use “Add filter, Triage”")
    click_button(page, "Remove filter: Contains")
    add_filter(page, "Property", "Molecular weight", "500")
    page.get_by_label("Molecular weight, max").fill("200")
    expect(page.locator("#options-error")).to_have_text(
        "Molecular weight: the minimum 500 is above the maximum 200."
    )


def test_search_is_retried_after_a_network_error(page):
    page.route("**/search", lambda route: route.abort(), times=1)
    get_query_input(page).fill(PARACETAMOL)
    expect(page.locator("#options-error")).to_contain_text("cannot be reached")
    page.route("**/pictures", lambda route: route.abort())
    click_button(page, "Retry")
    expect_top_hit(page, "paracetamol")
    expect(page.locator("#hits-error")).to_contain_text("cannot be reached")
    page.unroute("**/pictures")
    click_button(page, "Retry")
    expect(page.locator(".hit svg")).to_have_count(6)

    page.context.set_offline(True)
    get_query_input(page).fill(ASPIRIN)
    expect(page.locator("#options-error")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect_hits(page, ASPIRIN_HIT_IDS)


def test_stale_response_does_not_replace_newer_result(page):
    pending_routes = []
    page.route("**/search", lambda route: pending_routes.append(route), times=1)
    with page.expect_request("**/search"):
        get_query_input(page).fill(ASPIRIN)
    with page.expect_event("requestfailed") as aborted_request:
        get_query_input(page).fill(PARACETAMOL)
    expect_top_hit(page, "paracetamol")
    pending_routes[0].continue_()
    assert aborted_request.value.post_data_json["smiles"] == ASPIRIN
    expect_top_hit(page, "paracetamol")


def test_filters_restrict_hits_and_round_trip_through_url(page, open_page, service):
    request_urls = []
    page.on("request", lambda request: request_urls.append(unquote(request.url)))
    get_query_input(page).fill(ASPIRIN)
    page.get_by_label("Threshold").fill("0.2")
    expect_hits(page, ASPIRIN_HIT_IDS[:4])
    add_filter(page, "Substructure", "Lacks", "[#7]")
    expect_hits(page, ASPIRIN_HIT_IDS[:3])
    add_filter(page, "Field, as text", "Vendor", "cm")
    expect(page.locator("#value-suggestions option")).to_have_attribute("value", "Acme")
    page.get_by_label("Vendor is", exact=True).fill("Acme")
    expect_hits(page, ["aspirin", "salicylic"])
    add_filter(page, "Field, as a number", "Price", "5")
    expect_hits(page, ["aspirin"])
    click_button(page, "Remove filter: Price")
    add_filter(page, "Property", "Molecular weight", "")
    page.get_by_label("Molecular weight, max").fill("150")
    page.get_by_label("Measure").select_option("tversky")
    page.get_by_label("Alpha").fill("0")
    options = {"smiles": ASPIRIN, "measure": "tversky", "alpha": 0}
    hits = service.post("/v1/libraries/drugs/search", json=options).json()["hits"]
    score = next(f"{hit['score']:.3f}" for hit in hits if hit["id"] == "salicylic")
    expect(page.locator(".hit .score")).to_have_text([score])

    click_button(page, "Share link")
    second_page = open_page(read_clipboard(page))
    enter_key(second_page, get_api_key(service))
    expect_hits(second_page, ["salicylic"])
    expect(second_page.locator(".hit .score")).to_have_text([score])
    expect(second_page.get_by_label("Lacks", exact=True)).to_have_value("[#7]")
    assert request_urls
    assert not any(ASPIRIN in url for url in request_urls)


def test_hits_are_copied_and_downloaded(page, service):
    get_query_input(page).fill(ASPIRIN)
    expect_hits(page, ASPIRIN_HIT_IDS)
    full_export = service.post("/v1/libraries/drugs/search?format=csv", json={"smiles": ASPIRIN})
    assert parse_csv_rows(download_file(page, "Download CSV")) == parse_csv_rows(full_export.text)

    page.get_by_label("Select sodium salt").check()
    page.get_by_label("Select salicylic").check()
    add_filter(page, "Property", "Molecular weight", "1000")
    expect_hits(page, [])
    page.get_by_label("Molecular weight, min").fill("100")
    expect_hits(page, ASPIRIN_HIT_IDS)
    assert download_bytes(page, "Download CSV").startswith(codecs.BOM_UTF8)
    sheet = openpyxl.load_workbook(io.BytesIO(download_bytes(page, "Download Excel"))).active
    assert [cell.value for cell in sheet["B"]] == ["id", "sodium salt", "salicylic"]
    assert (
        parse_csv_rows(download_file(page, "Download CSV")) == parse_csv_rows(full_export.text)[1:3]
    )
    molecules = Chem.SDMolSupplier()
    molecules.SetData(download_file(page, "Download SDF"))
    assert [molecule.GetProp("id") for molecule in molecules] == ["sodium salt", "salicylic"]
    for label, key in [("SMILES", "smiles"), ("ids", "id")]:
        page.locator("#copy summary").click()
        click_button(page, f"Copy {label}")
        assert read_clipboard(page).splitlines() == [drug[key] for drug in DRUGS[1:3]]


def test_long_result_loads_lazily_and_is_selected_whole(page, home_url):
    page.goto(f"{home_url}#q=CCCCOCCCN&library=ethers&k=1000")
    page.get_by_role("img", name="Scores fall").click()
    focused = page.locator(".hit:focus-within")
    expect(focused).to_be_in_viewport()
    index = focused.evaluate("card => [...document.querySelectorAll('.hit')].indexOf(card)")
    assert abs(index - 150) < 3
    page.get_by_label("Select all").check()
    expect(page.locator(".hit :checked")).to_have_count(300)

    last = page.locator(".hit").last
    expect(page.locator(".hit").nth(23).locator("svg")).to_be_attached()
    expect(last.locator("svg")).to_have_count(0)
    last.scroll_into_view_if_needed()
    expect(last.locator("svg")).to_be_visible()
    assert page.locator(".hit .structure:empty").count() > 100

    last.locator("input").uncheck()
    page.get_by_label("Most hits").select_option("24")
    expect(page.locator("#selection")).to_have_text("299 selected, 275 not shown")
    expect(page.locator(".hit :checked")).to_have_count(24)


def test_html_in_data_renders_as_text(page, home_url):
    page.goto(f"{home_url}#q=Oc1ccccc1&library=markup")
    expect_hits(page, [MARKUP])
    page.locator(".hit .id").click()
    expect(page.get_by_role("dialog").get_by_text(MARKUP)).to_have_count(3)
    page.keyboard.press("Escape")
    get_query_input(page).fill(f"{MARKUP}!")
    expect(page.locator("#query-error")).to_contain_text("<img src=")
    expect(page.locator("b, [onerror]")).to_have_count(0)


def test_counts_library_supports_id_query(page, home_url, data_directory):
    with Catalog(data_directory) as catalog:
        catalog.create("profiles", "counts").add(
            [{"id": "CO", "counts": {"a": 2}}, {"id": "other", "counts": {"a": 1}}]
        )
    page.goto(f"{home_url}#q=other&library=profiles")
    expect_hits(page, ["other", "CO"])
    click_button(page, "Search with CO")
    expect_hits(page, ["CO", "other"])
