"""No page's first screen has an id, too many tabs, or a medical word that its data does not."""

import re

import pytest
from playwright.sync_api import expect

from hierviz.workspace.home import Workspace
from hierviz.workspace.models.bundles import import_run
from hierviz.workspace.models.examples import EXAMPLE_FOLDER
from tests.support.actions import choose, open_section
from tests.support.chest_predictions import chest_table, import_table
from tests.support.first_screen import first_screen
from tests.support.server import settle
from tests.support.viewer import open_case

IDS = re.compile(
    r"\b(?:top1|bcnn|nscl|scl|e2e|hxe|[a-z]+(?:_[a-z]+)+|\w+-[0-9a-f]{6}|\w?FLOPs?|Nested|Runs?)\b"
    r"(?! someone)"
)
MEDICAL = re.compile(
    r"diagnos|cohort|normal class|window|age band|patient|clinic|radiolog|disease", re.IGNORECASE
)
PAGES = ("data", "hierarchy", "train", "predict", "errors", "reading", "compare", "saliency")


@pytest.fixture(scope="module")
def run(server):
    home = Workspace.open(server.home)
    import_run(home, EXAMPLE_FOLDER / "e2e.zip")
    return import_run(home, EXAMPLE_FOLDER / "nscl.zip").id


def faults(page):
    settle(page)
    text, _ = first_screen(page)
    assert len(text.split()) > 20
    too_many = ["over six tabs"] if page.get_by_role("tab").count() > 6 else []
    return [*IDS.findall(text), *MEDICAL.findall(text), *too_many]


def test_no_first_screen_on_clothes_has_an_id_or_a_medical_word(server, open_page, run):
    page, found = open_page(f"{server.url}/data", width=1440), {}
    views = [f"errors?view={view}&" for view in ("severity", "worst", "remedies", "report")]
    for address in (*(f"{name}?" for name in PAGES), *views):
        page.goto(f"{server.url}/{address}run={run}")
        found[address] = faults(page)
        expect(page.get_by_text("hierviz is for research and teaching.")).to_be_attached()
    assert found == {address: [] for address in found}


def test_choosing_a_normal_class_brings_the_medical_controls(server, open_page, run):
    page = open_page(f"{server.url}/errors?run={run}&view=worst", width=1440)
    expect(page.locator(".tile").first).to_have_text(re.compile(r"^[^\d]+ → [^\d]+$"))
    dialog = open_case(page)
    expect(dialog.get_by_role("button", name="Actual size")).to_be_visible()
    expect(dialog.get_by_label("Window")).to_be_hidden()

    page.goto(f"{server.url}/errors?run={run}&view=severity")
    open_section(page, "If one class means that nothing is wrong")
    choose(page, "Normal class", "Bag")
    expect(page.get_by_text("not for diagnosis")).to_be_attached()
    page.goto(f"{server.url}/errors?run={run}&view=worst")
    expect(open_case(page).get_by_label("Window")).to_be_visible()


def test_the_same_check_finds_them_on_a_chest_model(server, open_page):
    chest = import_table(Workspace.open(server.home), chest_table(), "model_of_mine")
    page = open_page(f"{server.url}/errors?run={chest}", width=1440)
    assert {"Normal class", "model_of_mine"} <= set(faults(page))
    expect(page.get_by_text("not for diagnosis")).to_be_attached()
