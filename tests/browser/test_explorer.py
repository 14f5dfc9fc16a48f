"""The matrix in a report's file and in a notebook, and that it agrees with the app."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from hierviz import Hierarchy, Review
from hierviz.metrics.confusion import matrix_axis
from hierviz.runs import launching
from hierviz.ui.errors.matrix_component import drawing_of
from tests.support.finding_scores import simulated_study
from tests.support.predictions import CHEST, simulated

CASES, NAMES = simulated(500), np.array(CHEST.classes)
TABLE = pd.DataFrame({"id": CASES.ids, "true": NAMES[CASES.true]})
TABLE["predicted"] = NAMES[CASES.predicted]
MARKUP = "</script><img src=x onerror=\"document.title='ran'\">"
VIEWS = [
    ({}, {}),
    ({"Level": "Level 2 (4 groups)"}, {"level": 1}),
    ({"Zoom": "finding"}, {"zoom": ("finding",)}),
    ({"Fold": "finding > lung"}, {"zoom": ("finding",), "folded": [("finding", "lung")]}),
    ({"Zoom": "Whole tree"}, {"folded": [("finding", "lung")]}),
    ({"Fold": "finding > heart"}, {"folded": [("finding", "lung"), ("finding", "heart")]}),
]


def findings_review():
    study, names = simulated_study(0, 150, findings=5), CHEST.classes[1:]
    return Review(study.scores, study.truth, CHEST, classes=names, specificity=0.8)


@pytest.fixture
def offline(browser):
    page, problems = browser.new_page(offline=True, viewport={"width": 1000, "height": 900}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: problems.append(line.text) if line.type == "error" else None)
    page.set_default_timeout(90_000)
    yield page
    page.close()
    assert problems == []


def click_cell(place, row, column):
    canvas = place.locator("#explorer canvas")
    side = canvas.bounding_box()["width"] / int(canvas.get_attribute("data-size"))
    canvas.click(position={"x": (column + 0.5) * side, "y": (row + 0.5) * side})


@pytest.mark.parametrize("kind", ["classes", "findings"])
def test_a_notebook_draws_what_the_app_draws(offline, kind):
    review = Review(TABLE, tree=CHEST) if kind == "classes" else findings_review()
    offline.set_content(review._repr_html_())
    frame, own = offline.frame_locator("iframe"), review._review
    expect(offline.get_by_text("once this notebook is trusted")).to_be_hidden()
    for at, (choices, view) in enumerate(VIEWS):
        scale, title = [("log", "Log"), ("shares", "Row shares"), ("counts", "Cases")][at % 3]
        for label, option in {**choices, "Colour by": title}.items():
            frame.get_by_role("combobox", name=label).select_option(label=option)
        frame.get_by_role("checkbox").set_checked(diagonal := at != 4)
        matrix = own.confusion(matrix_axis(CHEST, findings=own.matrix_findings, **view))
        app = drawing_of(matrix, CHEST, scale, diagonal, matrix.peak(scale, diagonal))
        expected = json.loads(app["json"])
        found = frame.locator("#explorer").evaluate("host => host.drawing")
        orders = np.argsort(found["cells"]), np.argsort(expected["cells"])
        for key in ("cells", "counts", "shares", "tones"):
            ours, theirs = np.take(found.pop(key), orders[0]), np.take(expected.pop(key), orders[1])
            assert ours == pytest.approx(theirs, abs=0.011 if key == "counts" else 1e-4), key
        assert np.allclose(found.pop("branches"), expected.pop("branches"), atol=1e-3)
        assert found == expected
        expect(frame.locator("canvas")).to_have_attribute("data-size", str(matrix.axis.size))


def test_the_file_zooms_switches_models_and_shows_cases_only_if_asked(
    offline, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (40, 40), "teal").save("film.png")
    table = TABLE.assign(id=MARKUP + TABLE["id"], path="film.png")
    review = Review(table, tree=CHEST, name=MARKUP)
    other = Review(table.assign(predicted="Edema"), tree=CHEST, name="Other")
    plain = review.report("plain.html", other).read_text("utf-8")
    assert not re.search(r"case-\d{3}|film\.png|data:image/jpeg;base64,/9j", plain)
    offline.goto(review.report(tmp_path / "cases.html", other, include_cases=True).as_uri())
    explorer, canvas = offline.locator("#explorer"), offline.locator("#explorer canvas")
    explorer.locator('circle[data-group="lung"]').first.click()
    expect(canvas).to_have_attribute("data-size", "4")
    true, said = explorer.evaluate("host => host.drawing.names")[:2]
    ids = table["id"][(table["true"] == true) & (table["predicted"] == said)]
    click_cell(offline, 0, 1)
    expect(explorer.locator(".cases li")).to_have_count(len(ids))
    assert set(explorer.locator(".cases b").all_text_contents()) == set(ids)
    expect(explorer.locator(".cases img")).to_have_count(len(ids))
    explorer.screenshot(path=tmp_path / "explorer.png")
    explorer.get_by_role("combobox", name="Model").select_option(label="Other")
    expect(explorer.locator(".said")).to_contain_text(f"{said}. 0 cases.")
    explorer.get_by_role("button", name="Zoom out").click()
    explorer.locator('circle[data-group="lung"]').first.click(modifiers=["Shift"])
    expect(canvas).to_have_attribute("data-size", "4")
    assert "lung" in explorer.evaluate("host => host.drawing.names")
    assert offline.title() == "Which mistakes matter"


def test_a_cell_between_findings_lists_the_cases_that_the_app_lists(offline, tmp_path):
    review = findings_review()
    offline.goto(review.report(tmp_path / "cases.html", include_cases=True).as_uri())
    own = review._review
    axis = matrix_axis(CHEST, findings=own.matrix_findings)
    for cell in [(1, 1), (0, 2), (3, 5), (5, 0), (5, 5)]:
        click_cell(offline, *cell)
        rows = own.cell_cases(axis, cell)
        expect(offline.locator("#explorer .said")).to_contain_text(f". {len(rows)} case")
        assert set(offline.locator("#explorer .cases b").all_text_contents()) <= {
            *map(str, own.cases.ids[rows])
        }


def test_open_shows_the_review_in_the_app(open_page, workspace):
    review = Review(TABLE, tree=CHEST, name="From Python")
    try:
        page = open_page(address := review.open(browser=False))
        expect(page.get_by_text(f"{review.scores.accuracy:.1%}").first).to_be_visible()
        assert review.open(browser=False) == address
    finally:
        server, _ = launching.running.pop(workspace.root)
        server.terminate()
        server.wait()


def test_a_hundred_classes_stay_under_ten_megabytes(tmp_path):
    tree = Hierarchy.from_paths((f"group {at // 5}", f"class {at}") for at in range(100))
    cases = simulated(10_000, hierarchy=tree)
    review = Review(cases.probabilities, cases.true, tree, classes=tree.classes)
    assert review.report(tmp_path / "report.html").stat().st_size < 10_000_000
