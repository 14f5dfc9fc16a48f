"""Nested folders and a checklist, from the Data page to a tree."""

from playwright.sync_api import expect

from tests.support.actions import choose, open_section
from tests.support.images import write_class_folders
from tests.support.server import settle

CHECKLIST = """code,common_name,order,habitat,extinct
a,737,jets,long,no
b,747,jets,short,no
c,172,props,long,yes
d,182,props,short,no
"""


def fill(page, label, text):
    box = page.get_by_role("textbox", name=label)
    box.fill(str(text))
    box.press("Enter")
    settle(page)


def press(page, label):
    page.get_by_role("button").get_by_text(label, exact=True).click()
    settle(page)


def test_nested_folders_ask_then_give_their_tree_and_a_checklist_shows_its_roles(
    server, open_page, screenshot, tmp_path
):
    write_class_folders(tmp_path / "planes", ["jet/737", "jet/747", "prop/172", "prop/182"])
    (tmp_path / "list.csv").write_text(CHECKLIST)
    page = open_page(f"{server.url}/data?view=add")
    fill(page, "Folder or file", tmp_path / "planes")
    press(page, "Load")
    expect(page.get_by_text("Which folders are the classes?")).to_be_visible()
    screenshot(page, "data_class_level")
    choose(page, "name the classes", "2: '737', '747', '172' and 1 more")
    page.keyboard.press("Escape")
    press(page, "Load")
    expect(page.get_by_text("40 colour images in 4 classes")).to_be_visible()

    page.get_by_role("link", name="sort these classes into a tree").click()
    settle(page)
    open_section(page, "Start from another tree")
    expect(page.get_by_role("radio", name="Its own tree")).to_be_checked()
    screenshot(page, "hierarchy_own_tree")
    page.get_by_role("radio", name="File", exact=True).click()
    fill(page, "Tree file", tmp_path / "list.csv")
    expect(page.get_by_role("combobox", name="Role of order")).to_have_value("level")
    choose(page, "Role of habitat", "level")
    choose(page, "Role of order", "other")
    screenshot(page, "hierarchy_checklist")
    expect(page.get_by_text("short", exact=True).last).to_be_visible()

    page.goto(f"{server.url}/hierarchy?data=fashion")
    settle(page)
    open_section(page, "Start from another tree")
    expect(page.get_by_role("radio", name="Cluster the names")).to_be_checked()
