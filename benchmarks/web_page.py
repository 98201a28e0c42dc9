"""Time the web page in Chromium: from a keystroke to depicted hits, and a scroll through 1,000.

The similarity queries are those of the file. The substructures are their fragments that have at
least 24 matches. The two kinds alternate, so that both run under the same conditions.

Usage: python -m benchmarks.web_page DATA_DIRECTORY QUERIES.smi [--library NAME] [--count 50]
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, expect

from benchmarks.datasets import read_smiles
from benchmarks.http_server import link_library
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.pattern_sets import generate_fragments
from congener import Catalog
from tests.support.browser import (
    enter_key,
    get_api_key,
    get_query_input,
    launch_chromium,
    select_mode,
)
from tests.support.servers import run_server_process

TYPED_CHARACTER_COUNT = 6  # the rest of each query is pasted
KEYSTROKE_INTERVAL_MILLISECONDS = 150
PIXELS_PER_FRAME = 50

KEYSTROKE_TIMER_SCRIPT = """smiles => {
    const waitForFrame = () => new Promise(requestAnimationFrame);
    const getDepictions = () => [...document.querySelectorAll(".hit .structure")].slice(0, 24);
    const isShown = () =>
        new URLSearchParams(location.hash.slice(1)).get("q") === smiles &&
        !document.querySelector(".searching") &&
        getDepictions().every((depiction) => depiction.querySelector("svg"));
    let keystrokeTime;
    onkeydown = (event) => (keystrokeTime = event.timeStamp);
    window.latency = (async () => {
        while (!isShown()) await waitForFrame();
        await waitForFrame();  // starts after the previous frame is painted
        return performance.now() - keystrokeTime;
    })();
}"""

SCROLL_SCRIPT = """async pixels => {
    const frames = [];
    let last = await new Promise(requestAnimationFrame);
    for (let top = 0; top + innerHeight < document.documentElement.scrollHeight; top += pixels) {
        scrollTo(0, top);
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    return frames;
}"""


def time_typing(page: Page, mode: str, smiles: str) -> float | None:
    """Return the milliseconds from the last keystroke to the hit count and 24 depictions.

    Return None if there are fewer hits, which would take less time to depict.
    """
    get_query_input(page).fill("")
    select_mode(page, mode)
    expect(page.locator(".searching")).to_have_count(0, timeout=60_000)
    get_query_input(page).fill(smiles[:-TYPED_CHARACTER_COUNT])
    page.evaluate(KEYSTROKE_TIMER_SCRIPT, smiles)
    for character in smiles[-TYPED_CHARACTER_COUNT:]:
        page.wait_for_timeout(KEYSTROKE_INTERVAL_MILLISECONDS)
        page.keyboard.type(character)
    milliseconds = page.evaluate("latency")
    return milliseconds if page.locator("#results:not([inert]) .hit").count() >= 24 else None


def time_next_query(page: Page, mode: str, queries: Iterator[str]) -> float:
    """Return the time of the next of `queries` that has enough hits."""
    for smiles in queries:
        if (milliseconds := time_typing(page, mode, smiles)) is not None:
            return milliseconds
    raise SystemExit(f"too few queries have 24 hits in the mode {mode}: lower --count")


def time_scrolling(page: Page) -> list[float]:
    """Return the milliseconds of each frame, from the top of 1,000 hits to their end."""
    page.get_by_label("Most hits").select_option("1000")
    expect(page.locator(".hit")).to_have_count(1000)
    return page.evaluate(SCROLL_SCRIPT, PIXELS_PER_FRAME)


def main() -> None:
    """Serve the library, and print the measurements."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--library", help="By default, the first in the data directory.")
    parser.add_argument("--count", type=int, default=50)
    arguments = parser.parse_args()
    with Catalog(arguments.data) as catalog:
        library = arguments.library or catalog.list_names()[0]
    molecules = list(islice(read_smiles(arguments.queries), 4 * (arguments.count + 1)))
    queries = {"Substructure": iter(generate_fragments(molecules, 0)), "Similar": iter(molecules)}

    with (
        link_library(arguments.data / library) as data_directory,
        run_server_process(data_directory, data_directory / "serve.log") as (_, client),
        launch_chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(str(client.base_url))
        enter_key(page, get_api_key(client))
        expect(page.locator(".hit svg").first).to_be_visible(timeout=60_000)
        _, *samples = [  # the first pair opens the library's indexes
            [time_next_query(page, mode, smiles) for mode, smiles in queries.items()]
            for _ in range(arguments.count + 1)
        ]
        frames = time_scrolling(page)

    print_header("milliseconds", "samples", "median", "p95", "worst")
    substructure_times, similarity_times = zip(*samples, strict=True)
    rows = {
        "similarity: last keystroke to 24 depicted hits": similarity_times,
        "substructure: last keystroke to the total and 24 depicted hits": substructure_times,
        "a frame, scrolling 1,000 hits": frames,
    }
    for name, times in rows.items():
        print_row(name, len(times), *map(float, np.percentile(times, [50, 95, 100])))


if __name__ == "__main__":
    main()
