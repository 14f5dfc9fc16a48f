"""On the Data and Train pages, what was chosen or typed is used, or the page says why not."""

import re

import pytest
from playwright.sync_api import expect

from hierviz.data.spec import DataSpec
from hierviz.workspace.data.listed import dataset_names, forget_spec, save_spec
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import delete_run, list_runs, open_run
from hierviz.workspace.reviews.marks import update_review
from hierviz.workspace.trees import save_tree
from tests.support.actions import choose, go_to, open_section, type_in
from tests.support.runs import TREE, stopped_run, tiny_run, write_images, write_table
from tests.support.server import settle


@pytest.fixture
def served(server):
    workspace = Workspace.open(server.home)
    for run in list_runs(workspace):
        delete_run(workspace, run.id)
    for name in dataset_names(workspace):
        forget_spec(workspace, name)
    return workspace


def press(page, label):
    page.get_by_role("button").get_by_text(label, exact=True).locator("visible=true").click()
    settle(page)


def test_train_keeps_its_run_and_settings_and_refuses_in_place(
    server, served, open_page, screenshot, tmp_path
):
    older, newer = tiny_run(served, tmp_path, "e2e"), tiny_run(served, tmp_path, "hxe")
    page = open_page(f"{server.url}/train?run=import-123456")
    expect(page.get_by_text("is no model that was trained here")).to_be_visible()
    expect(page.get_by_text("See its errors")).to_have_count(0)
    choose(page, "Model", older.label)
    press(page, "Rename")
    type_in(page, "Name", "Renamed")
    page.keyboard.press("Escape")
    assert older.id in page.get_by_role("link", name="Predict on new data").get_attribute("href")
    assert older.id in page.get_by_role("link", name="See its errors").get_attribute("href")
    assert [open_run(served, run.id).settings.name for run in (older, newer)] == ["Renamed", None]

    open_section(page, "Import a model")
    type_in(page, "An exported model", tmp_path / "tiny.toml")
    press(page, "Import")
    form = page.locator("details").filter(has_text="Import a model")
    expect(form.get_by_role("alert")).to_contain_text("not an exported run")
    expect(form.get_by_role("textbox")).to_have_value(str(tmp_path / "tiny.toml"))

    open_section(page, "Choose the model yourself")
    open_section(page, "Settings")
    type_in(page, "Seed", 7)
    go_to(page, "Data")
    go_to(page, "Train")
    expect(page.get_by_text("Changed under Settings: seed.")).to_be_visible()
    screenshot(page, "train-kept")


def test_deleting_counts_the_notes_and_survives_a_second_tab(
    server, served, open_page, screenshot, tmp_path
):
    other, run = stopped_run(served, tmp_path, 0), stopped_run(served, tmp_path, 0)
    update_review(served, run.id, "test-1", mark="harmful", note="look again")
    update_review(served, run.id, "test-2", mark="acceptable")
    tabs = [open_page(f"{server.url}/train?all_runs=1") for _ in range(2)]
    for page in tabs:
        press(page, "Delete")
        expect(page.get_by_text("2 marks and 1 note")).to_be_visible()
    screenshot(page, "train-delete")
    with page.expect_download() as download:
        press(page, "Download them first")
    assert "test-1,harmful,look again" in download.value.path().read_text("utf-8-sig")
    for page in tabs:
        press(page, "Delete for good")
        expect(page.get_by_text("Delete for good")).to_have_count(0)
    assert [left.id for left in list_runs(served)] == [other.id]


def test_the_latest_of_path_and_upload_wins_and_a_removed_upload_is_gone(
    server, served, open_page, screenshot, tmp_path
):
    table, uploads = write_table(tmp_path), served.folder("uploads")
    page = open_page(f"{server.url}/data?view=add")
    type_in(page, "Folder or file", "~Pictures/x")
    expect(page.get_by_text("There is no file or folder")).to_be_visible()

    def upload():
        page.locator("input[type=file]").set_input_files(table)
        expect(page.get_by_text("Using the upload tiny.csv")).to_be_visible()
        expect(page.get_by_text("Found a table")).to_be_visible()
        assert list(uploads.iterdir())

    upload()
    screenshot(page, "data_upload")
    type_in(page, "Folder or file", write_images(tmp_path))
    expect(page.get_by_text("Found images in arrays")).to_be_visible()
    assert not list(uploads.iterdir())
    go_to(page, "Hierarchy")
    page.go_back()
    expect(page.get_by_label("Folder or file", exact=True)).to_have_value(re.compile("tiny.npz"))

    upload()
    press(page, "Remove the upload")
    expect(page.get_by_text("Found a table")).to_have_count(0)
    assert not list(uploads.iterdir())
    upload()
    press(page, "Load")
    press(page, "Delete")
    press(page, "Delete for good")
    expect(page.get_by_text("12,000 grey images")).to_be_visible()
    assert not list(uploads.iterdir())


def test_data_is_moved_renamed_edited_and_trained_on_as_it_is(server, served, open_page, tmp_path):
    (tmp_path / "old").mkdir()
    run = stopped_run(served, tmp_path / "old", 0)
    save_spec(served, "tiny", DataSpec(source=run.settings.data.source))
    save_tree(served, "tiny", TREE, revision=None)
    page = open_page(f"{server.url}/data?data=tiny")
    moved = (tmp_path / "old").rename(tmp_path / "new") / "tiny.npz"
    page.reload()
    expect(page.get_by_text("give its new path under Change options")).to_be_visible()
    press(page, "Change options")
    type_in(page, "Where it is", moved)
    page.get_by_label("Name", exact=True).fill("moved")
    press(page, "Load")
    expect(page.get_by_text("160 grey images")).to_be_visible()
    assert dataset_names(served)[1:] == ["moved"]
    assert open_run(served, run.id).settings.data.source == str(moved)

    go_to(page, "Train")
    write_images(moved.parent, seed=1)
    press(page, "Train all three")
    expect(page.get_by_role("button", name="Compare them")).to_be_enabled()
    assert [one.status for one in list_runs(served)] == ["done", "done", "done", "stopped"]
