"""Films to look at, and what tests and benchmarks do in the viewer."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.support.chest_predictions import import_table
from tests.support.server import settle


def import_films(workspace, paths):
    """A result that misses every mass, ever less surely, so its worst cases are in this order."""
    sure = np.linspace(0.8, 0.5, len(paths))
    table = pd.DataFrame({"id": [path.stem for path in paths], "path": paths}).assign(
        true="Mass", predicted="No Finding", sex=["FM"[at % 2] for at in range(len(paths))]
    )
    odds = {"p:No Finding": sure, "p:Mass": 0.9 - sure, "p:Nodule": 0.1}
    return import_table(workspace, table.assign(**odds), "films")


def expect_tiles(page, cases):
    tiles = page.locator(".tile")
    expect(tiles).to_have_count(len(cases))
    for place, case in enumerate(cases):
        expect(tiles.nth(place)).to_have_attribute("data-case", case)


def open_case(page, case=None):
    """Open a case from the grid, or else the first. Returns the viewer's dialog."""
    settle(page)
    page.locator(f'.tile[data-case="{case}"]' if case else ".tile").first.click()
    dialog = page.locator(".viewer dialog[open]")
    expect(dialog.locator(".verdict dl")).to_be_visible()
    return dialog


def expect_saved(page):
    expect(page.locator(".viewer dialog[open] .status")).to_contain_text("Saved.")


def expect_film(page, case):
    expect(page.locator(".viewer dialog[open] canvas")).to_have_attribute("data-case", case)
