"""Back, Forward and reloads lose no choice and no text."""

import re

import pytest
from playwright.sync_api import expect

from hierviz.workspace.home import Workspace
from tests.support.actions import choose, go_to, type_in
from tests.support.chest_predictions import chest_table, import_table
from tests.support.server import settle


@pytest.fixture
def errors_url(server):
    run = import_table(Workspace.open(server.home), chest_table(), "Chest")
    return f"{server.url}/errors?run={run}"


def travel(page, step):
    step()
    settle(page)
    return page.url


def test_back_and_forward_take_one_press_for_each_action(errors_url, open_page):
    page = open_page(errors_url)
    visited = [page.url]
    page.get_by_role("tab", name="Worst cases").click()
    settle(page)
    visited.append(page.url)
    choose(page, "Tree", "none (all mistakes alike)")
    visited.append(page.url)
    go_to(page, "Learn")
    visited.append(page.url)
    assert len(set(visited)) == 4

    assert [travel(page, page.go_back) for _ in range(2)] == [visited[2], visited[1]]
    expect(page.get_by_role("tab", name="Worst cases")).to_have_attribute("aria-selected", "true")
    assert travel(page, page.go_back) == visited[0]
    assert [travel(page, page.go_forward) for _ in range(3)] == visited[1:]
    expect(page.get_by_role("heading", level=1)).to_have_text("Learn")

    go_to(page, "Errors")
    expect(page.get_by_role("tab", name="Worst cases")).to_have_attribute("aria-selected", "true")


def test_text_still_in_its_box_is_sent_on_back_and_asked_about_on_reload(errors_url, open_page):
    page = open_page(errors_url.replace("/errors", "/learn"))
    go_to(page, "Errors")
    page.get_by_test_id("stMain").get_by_role("button", name=re.compile("Report$")).click()
    settle(page)
    note = page.get_by_label("Conclusion", exact=True)
    note.press_sequentially("blurred")
    page.evaluate("history.go(-2)")
    expect(page.get_by_role("heading", level=1)).to_have_text("Learn")
    settle(page)
    page.evaluate("history.go(2)")
    expect(note).to_have_value("blurred")

    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    travel(page, page.reload)
    assert asked == []
    note.press_sequentially(" film")
    page.reload()
    assert asked == ["beforeunload"]


def test_a_file_is_chosen_by_browsing(server, open_page, screenshot, tmp_path):
    (tmp_path / "results [1]").mkdir()
    chest_table().to_csv(path := tmp_path / "results [1]" / "my_model.csv", index=False)
    page = open_page(f"{server.url}/data?view=add")
    type_in(page, "Folder or file", path.parent)
    page.get_by_role("button", name="Browse").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Up").click()
    dialog.get_by_role("button", name="results [1]").click()
    screenshot(page, "browsing")
    dialog.get_by_role("button", name="my_model.csv").click()
    expect(dialog).to_have_count(0)
    expect(page.get_by_label("Folder or file", exact=True)).to_have_value(str(path))
    settle(page)
    page.reload()
    expect(page.get_by_label("Folder or file", exact=True)).to_have_value(str(path))


def test_a_download_is_named_for_its_model_and_its_cases(server, open_page):
    home = Workspace.open(server.home)
    _, second = (import_table(home, chest_table(), "May films") for _ in range(2))
    page = open_page(f"{server.url}/errors?run={second}&true=Edema&predicted=No Finding")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download these cases").click()
    assert download.value.suggested_filename == "may-films-2_edema-called-no-finding.csv"
