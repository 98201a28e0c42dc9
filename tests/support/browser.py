"""Launches Chromium, and provides actions and assertions for the web page."""

import csv
import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src="x" onerror="document.title=1"> & <b>bold</b>'

_OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def require_tool(is_available, description):
    """Skip the test unless `is_available`. In CI, fail it, since a skip would go unnoticed."""
    if not is_available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"requires {description}")


@contextmanager
def launch_chromium():
    executable_path = shutil.which("chromium")
    require_tool(executable_path, "chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=_OFFLINE_FLAGS)


def get_api_key(client):
    return client.headers["authorization"].removeprefix("Bearer ")


def enter_key(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_role("button", name="Continue").click()


def get_query_input(page):
    return page.get_by_role("textbox").first


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def select_mode(page, name):
    page.get_by_role("radio", name=name, exact=True).check()


def expect_count(page, heading):
    expect(page.locator("#results:not([inert]) #hit-count")).to_have_text(heading)


def expect_hits(page, ids):
    expect(page.locator("#results:not([inert]) .hit .id")).to_have_text(ids)


def expect_top_hit(page, id):
    expect(page.locator("#results:not([inert]) .hit .id").first).to_have_text(id)


def open_libraries(page):
    page.get_by_role("link", name="Libraries").click()
    expect(page.get_by_text("Drop a file here")).to_be_visible()


def add_filter(page, group, name, text=""):
    page.get_by_text("Add filter").click()
    page.get_by_role("group", name=group).get_by_role("button", name=name).click()
    page.keyboard.insert_text(text)


def download_file(page, button_name):
    return download_bytes(page, button_name).decode("utf-8-sig")


def download_bytes(page, button_name):
    with page.expect_download() as download:
        click_button(page, button_name)
    return download.value.path().read_bytes()


def download_ids(page):
    return [row["id"] for row in parse_csv_rows(download_file(page, "Download CSV"))]


def parse_csv_rows(text):
    return list(csv.DictReader(text.splitlines()))


def read_clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def drop_file(page, name, text):
    script = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, [name, text])
