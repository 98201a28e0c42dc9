import pytest
from playwright.sync_api import expect

from congener import Catalog
from tests.support.browser import MARKUP, enter_key, expect_count, get_api_key, launch_chromium
from tests.support.servers import add_drugs, run_server_thread

STOCK = [
    ("CC(=O)Oc1ccccc1C(=O)[O-].[Na+]", "Sodium aspirin", "493-53-8"),
    ("C[C@H](N)C(=O)O", "Alanine", "56-41-7"),
    ("C[C@@H](N)C(=O)O", "Alanine", "338-69-2"),
    ("O=C1C=CC(=O)C=C1", "Benzoquinone", "106-51-4"),
]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    """`drugs`, `ethers` with 300 compounds, `markup`, whose text looks like HTML, and `stock`."""
    directory = tmp_path_factory.mktemp("page")
    add_drugs(directory)
    with Catalog(directory) as catalog:
        catalog.create("ethers").add(
            {"id": f"E-{left}-{right}", "smiles": f"{'C' * left}O{'C' * right}N"}
            for left in range(1, 16)
            for right in range(1, 21)
        )
        catalog.create("markup").add(
            [{"id": MARKUP, "smiles": "Oc1ccccc1", "fields": {MARKUP: MARKUP}}]
        )
        catalog.create("stock").add(
            {
                "id": f"S-{number}",
                "smiles": smiles,
                "fields": {"Name": name, "CAS registry no.": cas},
            }
            for number, (smiles, name, cas) in enumerate(STOCK, 1)
        )
    return directory


@pytest.fixture(scope="session")
def service(data_directory):
    with run_server_thread(data_directory) as client:
        yield client


@pytest.fixture(scope="module")  # while Playwright runs, no other test can start an event loop
def browser():
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def open_page(browser):
    """Open a URL in a new context. A script error or cross-origin request fails the test."""
    contexts, errors = [], []

    def open_url(url, **options):
        origin = "/".join(url.split("/")[:3])
        context = browser.new_context(permissions=["clipboard-read"], **options)
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda message: "Policy" in message.text and errors.append(message.text))
        page.on(
            "request", lambda request: f"{origin}/" in request.url or errors.append(request.url)
        )
        page.goto(url)
        return page

    yield open_url
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def home_url(service):
    return f"{service.base_url}/"


@pytest.fixture
def page(open_page, home_url, service):
    """The search view, with a write key entered."""
    page = open_page(home_url)
    enter_key(page, get_api_key(service))
    expect_count(page, "6 compounds")
    return page
