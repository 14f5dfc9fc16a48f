"""A first visit, from the sample to its errors, through a closed tab and a restart."""

import re

from playwright.sync_api import expect

from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import list_runs
from tests.support.actions import go_to, open_section, rename, tree_node, type_in
from tests.support.server import app_server, settle


def test_labels_to_tree_to_training_to_errors(open_page, screenshot, tmp_path):
    with app_server(tmp_path) as server:
        page = open_page(f"{server.url}/data")
        expect(page.get_by_text("Ankle boot").first).to_be_attached()
        screenshot(page, "story-data")

        page.get_by_role("link", name="Next:").click()
        expect(page.locator(".editor .class")).to_have_count(10)
        open_section(page, "Start from another tree")
        type_in(page, "Groups per level", "2")
        expect(page.locator(".editor .group")).to_have_count(2)
        groups = page.locator(".editor .group")
        bag = page.locator(".editor .class", has_text="Bag")
        rename(groups.first, "first")
        expect(tree_node(page, "first")).to_be_visible()
        rename(groups.last, "second")
        expect(tree_node(page, "second")).to_be_visible()
        other = "second" if "first" in bag.get_attribute("data-key") else "first"
        bag.drag_to(tree_node(page, other))
        expect(tree_node(page, other, "Bag")).to_be_visible()
        screenshot(page, "story-hierarchy")

        go_to(page, "Train")
        open_section(page, "Choose the model yourself")
        open_section(page, "Settings")
        type_in(page, "Compute, in epochs of a flat model", 1)
        page.get_by_role("button", name="Train E2E, SCL and NSCL").click()
        expect(page.get_by_role("button", name=re.compile(r"\bStop$"))).to_have_count(3)
        address = page.url
        page.close()

        page = open_page(address)
        expect(page.locator(".js-plotly-plot")).to_be_visible()
        stops = page.get_by_role("button", name=re.compile(r"\bStop$"))
        expect(stops).to_have_count(0, timeout=600_000)  # Three runs.
        screenshot(page, "story-train")
        page.close()

    runs = [run for run in list_runs(Workspace.open(tmp_path)) if not run.is_example]
    assert {run.method: run.status for run in runs} == dict.fromkeys(("e2e", "scl", "nscl"), "done")
    assert all((other, "Bag") in run.tree.paths for run in runs)

    with app_server(tmp_path) as server:
        page = open_page(f"{server.url}/errors", height=1250)
        expect(page.locator(".matrix canvas")).to_have_attribute("data-size", "10")
        expect(page.locator('circle[data-group="second"]').first).to_be_visible()
        screenshot(page, "story-errors")
        page.goto(f"{server.url}/compare?{'&'.join(f'models={run.id}' for run in runs)}")
        settle(page)
        for run in runs:
            expect(page.locator(".st-key-figure_severity-per-level")).to_contain_text(run.label)
        screenshot(page, "story-severity")
        page.close()
