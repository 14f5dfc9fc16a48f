import re

import pytest
from playwright.sync_api import expect

from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import delete_run, list_runs, rename_run
from tests.support.actions import open_section, type_in
from tests.support.runs import tiny_run
from tests.support.server import app_server, settle

COMPUTE = "Compute, in epochs of a flat model"
HOSTILE = "![x](http://127.0.0.1:9/x.png) <b>$y$</b>"


@pytest.fixture
def served(server):
    workspace = Workspace.open(server.home)
    for run in list_runs(workspace):
        delete_run(workspace, run.id)
    return workspace


def button(page, name):
    return page.get_by_role("button", name=re.compile(rf"(^|\s){name}(\s|$)")).first


def click(page, name):
    button(page, name).click()
    settle(page)


def statuses(workspace):
    return {run.method: run.status for run in list_runs(workspace)}


def test_a_double_click_queues_runs_once_that_outlive_a_reload_and_can_be_stopped_and_resumed(
    server, served, open_page, screenshot
):
    page = open_page(f"{server.url}/train")
    screenshot(page, "train-empty")
    open_section(page, "Choose the model yourself")
    open_section(page, "Settings")
    type_in(page, COMPUTE, 500)  # So that no run ends by itself.
    button(page, "Train E2E, SCL and NSCL").dblclick(delay=100)
    stops = page.get_by_role("button", name=re.compile(r"\bStop$"))
    expect(stops).to_have_count(3)
    for position, left in ((1, 2), (0, 1)):
        stops.nth(position).click()
        expect(stops).to_have_count(left)

    page.reload()
    expect(page.get_by_text("Stage 1: 2 groups")).to_be_visible()
    expect(page.get_by_text(re.compile(r"about [\d.]+ \w+ left"))).to_be_visible()
    assert statuses(served) == {"e2e": "stopped", "scl": "stopped", "nscl": "running"}
    settle(page)
    stops.click()
    expect(stops).to_have_count(0)
    click(page, "Resume")
    expect(stops).to_have_count(1)
    settle(page)
    stops.click()
    expect(stops).to_have_count(0)
    assert [run.status for run in list_runs(served)] == ["stopped"] * 3


def choose_only(page, kept):
    open_section(page, "Choose the model yourself")
    for method in sorted({"E2E", "SCL", "NSCL"} - {kept}):
        page.get_by_test_id("stButtonGroup").get_by_text(method, exact=True).click()
        settle(page)
    open_section(page, "Settings")
    type_in(page, COMPUTE, 0.1)


def test_a_finished_cascade_shows_its_stages_and_a_verdict(server, served, open_page, screenshot):
    page = open_page(f"{server.url}/train")
    choose_only(page, "NSCL")
    click(page, "Train NSCL")
    expect(page.get_by_text("See its errors")).to_be_visible()
    expect(page.get_by_text("Stage 4: 10 classes")).to_be_visible()
    expect(page.get_by_text("for always answering")).to_be_visible()
    screenshot(page, "train")
    assert statuses(served) == {"nscl": "done"}


def test_a_failed_run_shows_its_cause(server, served, open_page, screenshot):
    page = open_page(f"{server.url}/train", dark=True)
    choose_only(page, "E2E")
    type_in(page, "Learning rate", "1e30")
    open_section(page, "The same from the command line")
    expect(page.locator("code")).to_contain_text("--method e2e --seed 0 --budget 0.1 --learning")
    click(page, "Train E2E")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("failed.*learning rate"))
    screenshot(page, "train-failed-dark")
    assert statuses(served) == {"e2e": "failed"}


def test_a_run_is_renamed_exported_deleted_and_imported(
    server, served, open_page, screenshot, tmp_path
):
    run = rename_run(tiny_run(served, tmp_path, "conditional"), HOSTILE)
    page = open_page(f"{server.url}/train?run={run.id}", dark=True)
    expect(page.get_by_text("Head 2: 4 classes")).to_be_visible()

    click(page, "Rename")
    type_in(page, "Name", f"{HOSTILE} again")
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        button(page, "Export model").click()
    download.value.save_as(tmp_path / "run.zip")

    click(page, "Delete")
    expect(page.get_by_text("<b>$y$</b> again").last).to_be_visible()
    assert run.folder.exists()
    click(page, "Delete for good")
    expect(page.get_by_text("No models yet")).to_be_visible()
    assert not run.folder.exists()

    open_section(page, "Import a model")
    type_in(page, "An exported model", tmp_path / "run.zip")
    click(page, "Import")
    expect(page.get_by_text("See its errors")).to_be_visible()
    assert [one.settings.name for one in list_runs(served)] == [f"{HOSTILE} again"]


def test_a_classroom_refuses_a_long_run_and_offers_a_short_one(open_page, screenshot, tmp_path):
    with app_server(tmp_path, "--classroom") as server:
        page = open_page(f"{server.url}/train?custom=1")
        open_section(page, "Settings")
        type_in(page, "Compute, in epochs of a flat model", 50)
        expect(page.get_by_text("A classroom allows 8 epochs at most")).to_have_count(2)
        expect(button(page, "Train E2E, SCL and NSCL")).to_have_count(0)
        screenshot(page, "train-classroom")
        type_in(page, "Compute, in epochs of a flat model", 1)
        expect(button(page, "Train E2E, SCL and NSCL")).to_be_enabled()
        page.close()
