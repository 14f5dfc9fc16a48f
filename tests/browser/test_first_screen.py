"""What a visitor sees without scrolling, and whether it can be read."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.examples import example_import
from tests.support.chest_predictions import chest_table, import_table
from tests.support.legibility import legibility_faults
from tests.support.server import settle


def test_a_first_visit_shows_the_idea_and_a_later_one_the_users_work(server, open_page, screenshot):
    example_import(Workspace.open(server.home))  # The examples are not the user's work.
    page = open_page(server.url, width=1440)
    for matrix in (page.locator(".matrix").first, page.locator(".matrix").last):
        expect(matrix).to_be_in_viewport(ratio=1)
    assert legibility_faults(page) == []
    screenshot(page, "start")
    page.set_viewport_size({"width": 390, "height": 844})
    settle(page)
    expect(page.locator(".matrix").first.locator(".number", has_text="80")).to_have_count(6)

    import_table(Workspace.open(server.home), chest_table(), "Mine")
    page.reload()
    page.get_by_role("link", name="Mine").click()
    expect(page.get_by_text("The model was wrong in 5 of 60 cases")).to_be_visible()


def test_a_short_dendrogram_is_whole_in_a_low_window(server, open_page):
    page = open_page(f"{server.url}/hierarchy", width=1440, height=480)
    expect(page.locator(".editor .class")).to_have_count(10)
    board = page.locator(".editor .board")
    assert board.evaluate("board => board.scrollHeight - board.clientHeight") <= 0


@pytest.mark.parametrize("dark", [False, True])
def test_twenty_classes_and_the_editor_fit_and_can_be_read(server, open_page, screenshot, dark):
    tree = Hierarchy.from_paths((f"top {n // 10}", f"group {n // 5}", f"c{n}") for n in range(20))
    pairs = [(f"c{n}", f"c{(n + step) % 20}") for n in range(20) for step in [0] * 9 + [1] * n]
    table = pd.DataFrame(pairs, columns=["true", "predicted"])
    run = import_table(Workspace.open(server.home), table, "twenty", tree)
    page = open_page(f"{server.url}/errors?run={run}", width=1440, dark=dark)
    expect(page.locator(".matrix")).to_be_in_viewport(ratio=1)
    expect(page.locator(".matrix .number")).to_have_count(39)
    assert legibility_faults(page) == []

    page.get_by_role("tab", name="Edit the tree").click()
    expect(page.locator(".editor")).to_be_in_viewport(ratio=1)
    screenshot(page, f"twenty-{'dark' if dark else 'light'}")
    assert legibility_faults(page) == []

    page.goto(f"{server.url}/hierarchy")
    expect(page.locator(".editor .class").last).to_be_in_viewport()
    settle(page)
    assert legibility_faults(page) == []

    page.locator(".editor .name").first.evaluate("name => name.style.opacity = 0.3")
    assert "color-contrast" in legibility_faults(page)[0]
