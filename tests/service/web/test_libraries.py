import os

import pytest
from playwright.sync_api import expect

from congener import Catalog
from congener.runtime.filesystem import acquire_lock
from congener_service.auth.api_keys import ApiKeyStore
from tests.support.browser import (
    click_button,
    download_file,
    drop_file,
    enter_key,
    expect_hits,
    expect_top_hit,
    get_api_key,
    get_query_input,
    open_libraries,
    parse_csv_rows,
)
from tests.support.jobs import occupy_queue, run_jobs_inline
from tests.support.servers import (
    run_server_thread,
    upload_files,
    wait_for_job,
    wait_until,
)

CATALOG_CSV = "Catalog No,SMILES,Lot\nV-1,CCO,L7\nV-2,C1CC(,L8\nV-3,CCCO,L9\n"


@pytest.fixture(scope="module", autouse=True)
def avoid_subprocesses():
    """Previews and jobs run in the server's threads. Other modules test their isolation."""

    def run_parser_inline(_settings, parser, *arguments):
        return parser(*arguments)

    with run_jobs_inline(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("congener_service.api.routes.uploads.run_parser", run_parser_inline)
        yield


@pytest.fixture
def catalog(data_directory):
    """The served catalog. The libraries that a test creates are dropped after it."""
    with Catalog(data_directory) as catalog:
        initial_names = catalog.list_names()
        yield catalog
        for name in set(catalog.list_names()) - set(initial_names):
            catalog.drop(name)


@pytest.fixture
def open_view(open_page, home_url, service, catalog):
    def open_libraries_view():
        page = open_page(f"{home_url}#libraries")
        enter_key(page, get_api_key(service))
        expect(page.get_by_text("Drop a file here")).to_be_visible()
        return page

    return open_libraries_view


def format_table(numbers, suffix="O"):
    return "id,smiles\n" + "".join(f"A-{number},{'C' * number}{suffix}\n" for number in numbers)


def create_acme_library(catalog, compound_count, **settings):
    library = catalog.create("acme", **settings)
    library.add([(f"A-{number}", "C" * number + "O") for number in range(1, compound_count + 1)])
    return library


def choose_files(page, texts_by_name):
    files = [
        {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
        for name, text in texts_by_name.items()
    ]
    page.locator("#load-file").set_input_files(files)


def expect_counts(page, **counts):
    for name, count in counts.items():
        cell = page.locator(".report-counts div").filter(has=page.get_by_text(name, exact=True))
        expect(cell.locator("dd")).to_have_text(str(count))


def save_download(page, button_name, directory):
    with page.expect_download() as download:
        click_button(page, button_name)
    path = directory / download.value.suggested_filename
    download.value.save_as(path)
    return path


def test_page_previews_loads_exports_and_drops_library(open_view, service):
    page = open_view()
    drop_file(page, "Vendor stock.csv", CATALOG_CSV)
    expect(page.get_by_label("Id column")).to_have_attribute("placeholder", "Found: Catalog No")
    page.get_by_label("Id column").fill("Batch")
    expect(page.locator("#load-error")).to_contain_text("Batch")
    page.get_by_label("Id column").fill("Lot")
    expect(page.locator("#load-preview td:nth-child(2)")).to_have_text(["L7", "L8", "L9"])
    expect(page.locator("#load-error")).to_be_empty()

    click_button(page, "Load")
    expect_counts(page, Rows=3, New=2, Rejected=1)
    expect(page.get_by_role("region", name="Rejected rows")).to_contain_text("not valid SMILES")
    page.get_by_label("Export vendor-stock").click()
    assert [row["id"] for row in parse_csv_rows(download_file(page, "CSV"))] == ["L7", "L9"]
    page.get_by_role("link", name="Search vendor-stock").first.click()
    get_query_input(page).fill("CCO")
    expect_hits(page, ["L7", "L9"])

    open_libraries(page)
    expect(page.get_by_text("Loaded into")).to_be_hidden()
    page.get_by_role("button", name="Report", exact=True).first.click()
    click_button(page, "Drop vendor-stock")
    click_button(page, "Keep it")
    expect(page.get_by_text("Loaded into vendor-stock")).to_be_visible()
    assert service.get("/v1/libraries/vendor-stock").status_code == 200
    click_button(page, "Drop vendor-stock")
    click_button(page, "Drop library")
    expect(page.get_by_role("button", name="Drop vendor-stock")).to_be_hidden()
    expect(page.get_by_text("Loaded into")).to_be_hidden()
    assert service.get("/v1/libraries/vendor-stock").status_code == 404
    page.get_by_role("link", name="Search", exact=True).click()
    expect_top_hit(page, "twice")


def test_reopened_page_shows_progress_cancel_report_and_failure(
    open_view, catalog, service, data_directory
):
    catalog.create("acme")
    with acquire_lock(data_directory / "acme" / "load.lock"):  # as another load would hold it
        upload_files(service, "acme", ("first.csv", format_table([1, 2])))
        queued_job = upload_files(service, "acme", ("second.csv", format_table([3]))).json()
        page = open_view()
        running_jobs = page.locator("#active-jobs li")
        expect(running_jobs).to_contain_text(["another load", "Queued"])
        expect(page.locator("#library-list li", has_text="acme")).to_contain_text(
            "Loading… · morgan2"
        )
        expect(page.get_by_role("button", name="Drop acme")).to_have_count(0)
        running_jobs.last.get_by_role("button", name="Cancel").click()
        assert wait_for_job(service, queued_job)["state"] == "cancelled"
    expect_counts(page, Rows=2, New=2)
    expect(page.locator("#library-list li", has_text="acme")).to_contain_text("2 compounds")

    with occupy_queue(data_directory, "loads", 1):
        upload_files(service, "acme", ("third.csv", format_table([1], "N")))
        page.reload()
        expect(running_jobs).to_have_count(1)
    expect(page.locator("#libraries-error")).to_contain_text("The load into acme failed")
    expect(page.locator("#recent-jobs li:nth-child(-n+3)")).to_contain_text(
        ["Failed", "Canceled", "Done: 2 new"]
    )


def test_sync_of_two_files_is_one_load_with_new_changed_and_removed_counts(open_view, catalog):
    library, page = create_acme_library(catalog, 40), open_view()
    second_part = format_table(range(23, 31), "N") + format_table(range(41, 48)).partition("\n")[2]
    choose_files(page, {"acme.1.csv": format_table(range(1, 23)), "acme.2.csv": second_part})
    drop_file(page, "unrelated.csv", CATALOG_CSV)
    click_button(page, "Remove unrelated.csv")
    page.locator("#load-mode").select_option("sync")
    click_button(page, "Load")
    expect_counts(page, New=7, Changed=8, Unchanged=22, Removed=10)
    assert len(library) == 37


def test_corrected_rejects_return_to_their_library_without_sync(open_view, catalog, tmp_path):
    library, page = create_acme_library(catalog, 2), open_view()
    rows = "S-1,ethanol,CCO,5\nS-2,1,2-dichloroethane,ClCCCl,7\nA-1,,CO,\nA-2,,CCO,\n"
    drop_file(page, "acme.csv", f"id,name,smiles,price\n{rows}")
    page.locator("#load-mode").select_option("sync")
    click_button(page, "Load")
    rejected_row = "S-2,1,2-dichloroethane,ClCCCl,7"
    expect(page.get_by_role("region", name="Rejected rows")).to_contain_text(rejected_row)
    path = save_download(page, "Download as CSV", tmp_path)
    assert path.name == "acme.rejects.csv"
    corrected_text = path.read_text(encoding="utf-8").replace(rejected_row, "ClCCCl")
    choose_files(page, {"corrected.csv": corrected_text})
    expect(page.locator("#load-library")).to_have_value("acme")
    expect(page.locator("#load-mode")).to_have_value("replace")
    click_button(page, "Load")
    expect_counts(page, Rows=1, New=1, Removed=0)
    assert (len(library), library.get_field_names()) == (4, ["name", "price"])


def test_export_keeps_its_settings_and_a_changed_file_is_reported(open_view, catalog, tmp_path):
    create_acme_library(catalog, 3, fingerprint="atompair")
    page = open_view()
    page.get_by_label("Export acme").click()
    path = save_download(page, "CSV", tmp_path)
    click_button(page, "Drop acme")
    click_button(page, "Drop library")
    page.locator("#load-file").set_input_files(path)
    expect(page.locator("#load-fingerprint")).to_have_value("atompair")
    expect(page.locator("#load-fingerprint")).to_be_visible()

    path.write_text(format_table(range(1, 5)))
    os.utime(path, (0, 1))
    click_button(page, "Load")
    expect(page.locator("#load-error")).to_contain_text("changed")
    page.locator("#load-file").set_input_files(path)
    expect(page.locator("#load-error")).to_be_empty()
    click_button(page, "Load")
    expect_counts(page, New=4)
    assert catalog.open("acme").fingerprint_config.fingerprint == "atompair"


def test_force_applies_only_to_the_load_that_it_was_ticked_for(open_view, catalog):
    create_acme_library(catalog, 20)
    page = open_view()
    drop_file(page, "acme.csv", format_table(range(1, 21), "N"))
    page.locator("#load-mode").select_option("replace")
    click_button(page, "Load")
    expect(page.locator("#load-error")).to_contain_text("“Force a load”")
    page.get_by_label("Force a load").check()
    page.locator("#load-library").fill("drugs")
    expect(page.get_by_label("Force a load")).not_to_be_checked()
    page.locator("#load-library").fill("a/b")
    expect(page.locator("#load-error")).to_contain_text("“a/b” cannot name a library")
    page.locator("#load-library").fill("acme")
    page.get_by_label("Force a load").check()
    click_button(page, "Load")
    expect_counts(page, New=0, Changed=20, Removed=0)


def test_update_sets_fields_and_rename_moves_the_jobs(open_view, catalog):
    create_acme_library(catalog, 2)
    page = open_view()
    drop_file(page, "acme.csv", "id,IC50\nA-1,0.5\nA-9,7\n")
    page.locator("#load-mode").select_option("update")
    expect(page.locator("#load-preview")).to_contain_text("IC50")
    click_button(page, "Load")
    expect_counts(page, New=0, Changed=1, Rejected=1, Removed=0)

    click_button(page, "Rename acme")
    for name, cause in ("drugs", "exists already"), ("a/b", "cannot name a library"):
        page.get_by_label("New name").fill(name)
        click_button(page, "Rename")
        expect(page.locator("#rename-error")).to_contain_text(cause)
    page.get_by_label("New name").fill("assayed")
    click_button(page, "Rename")
    expect(page.locator("#recent-jobs li").first).to_contain_text("into assayed (update)")
    expect(page.get_by_text("Loaded into acme")).to_be_hidden()
    assert catalog.open("assayed").search("CO", k=1).hits[0].fields == {"IC50": "0.5"}


def test_cancel_shows_that_it_is_stopping_and_allows_retry(open_view, catalog, data_directory):
    library, page = create_acme_library(catalog, 1), open_view()
    drop_file(page, "acme.csv", format_table([2]))
    delayed_requests = []
    page.route("**/v1/jobs/*", lambda route: delayed_requests.append(route), times=1)
    with acquire_lock(data_directory / "acme" / "load.lock"):  # as another load would hold it
        click_button(page, "Load")
        expect(page.locator("#load-stage")).to_contain_text("another load")
        click_button(page, "Cancel")
        expect(page.locator("#load-stage")).to_have_text("Canceling…")
        wait_until(lambda: page.wait_for_timeout(10) or delayed_requests)[0].continue_()
        expect(page.locator("#toast")).to_have_text("Canceled. Nothing was loaded")
    assert len(library) == 1
    click_button(page, "Load")
    expect_counts(page, New=1)


@pytest.mark.usefixtures("catalog")
def test_upload_from_api_documentation_works_with_its_defaults(open_page, home_url, service):
    headers = {"Authorization": service.headers["authorization"]}
    page = open_page(f"{home_url}docs#/loads/upload", extra_http_headers=headers)
    page.get_by_placeholder("name", exact=True).fill("acme")
    file = {"name": "a.smi", "mimeType": "text/plain", "buffer": b"CCO ethanol"}
    page.locator("input[type=file]").set_input_files(file)
    with page.expect_response(lambda response: response.url.endswith("/loads")) as upload:
        click_button(page, "Execute")
    assert upload.value.status == 202, upload.value.text()
    assert wait_for_job(service, upload.value.json())["report"]["added"] == 1


def test_api_key_persists_until_revoked(open_page, home_url, data_directory):
    keys = ApiKeyStore(data_directory)
    page = open_page(f"{home_url}#q=aspirin")
    enter_key(page, "wrong")
    expect(page.get_by_role("dialog")).to_contain_text("this key is unknown or revoked")
    click_button(page, "Close")
    expect(page.get_by_role("dialog")).to_be_hidden()
    click_button(page, "Enter key")
    enter_key(page, keys.add_key("reader", "read"))
    expect_top_hit(page, "aspirin")
    page.reload()
    expect_top_hit(page, "aspirin")

    page.get_by_role("link", name="Libraries").click()
    expect(page.get_by_text("takes a write key")).to_be_visible()
    expect(page.get_by_role("button", name="Drop drugs")).to_have_count(0)
    keys.revoke_key("reader")
    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text("this key is unknown or revoked")


def test_empty_service_shows_instructions_under_root_path(open_page, tmp_path):
    with run_server_thread(tmp_path, no_auth=True, root_path="/chemistry") as client:
        page = open_page(f"{client.base_url}/chemistry/")
        expect(page.get_by_role("region", name="Hits")).to_contain_text("congener load NAME FILE")
        expect(page.get_by_role("button", name="Benzene")).to_be_visible()
        resource_urls = page.evaluate(
            "performance.getEntriesByType('resource').map(entry => entry.name)"
        )
        assert all(url.startswith(f"{client.base_url}/chemistry/") for url in resource_urls)
