import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from hierviz.workspace.home import Workspace
from hierviz.workspace.models.results import list_results
from tests.support.server import settle

FINDINGS = ["Cardiomegaly", "Edema", "Pleural Effusion", "Atelectasis", "Consolidation"]


@pytest.fixture
def page(server, open_page):
    return open_page(f"{server.url}/data?view=predictions")


def newest(server):
    return list_results(Workspace.open(server.home))[0]


def type_path(page, label, path):
    box = page.get_by_role("textbox", name=label, exact=True)
    box.fill(str(path))
    box.press("Enter")
    settle(page)


def import_and_review(page):
    settle(page)
    page.get_by_role("button", name="Import and review").click()
    expect(page.get_by_role("heading", name="Errors", exact=True)).to_be_visible()


def test_numbered_classes_under_odd_headings_are_uploaded_reviewed_and_removed(
    server, page, screenshot, tmp_path
):
    screenshot(page, "imports_empty")
    path = tmp_path / "site A.csv"
    path.write_text("Reader 1;Prediction;sex\n0;0;F\n1;2;M\n2;2;F\n2;2;M\n", encoding="utf-8")
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_role("combobox", name="Role of Reader 1")).to_have_value("truth")

    names = page.get_by_role("textbox", name="Class names, one a line")
    expect(names).to_be_visible()
    expect(page.get_by_role("button", name="Import and review")).to_have_count(0)
    names.fill("No Finding\nEdema\nAtelectasis")
    names.press("Control+Enter")
    expect(page.get_by_text("75.0% of them right")).to_be_visible()
    page.get_by_role("button", name="Import and review").scroll_into_view_if_needed()
    screenshot(page, "imports_class_list")
    import_and_review(page)
    predictions = newest(server).predictions()
    assert predictions.class_names[predictions.predicted[1]] == "Atelectasis"
    expect(page.get_by_role("combobox", name="Model").first).to_be_visible()

    page.goto(f"{server.url}/data?view=predictions")
    page.get_by_role("button", name=re.compile(r"\bDelete$")).first.click()
    screenshot(page, "imports_remove")
    page.get_by_role("button", name="Delete for good").click()
    expect(page.get_by_text("site A")).to_have_count(0)
    assert "site A" not in [r.name for r in list_results(Workspace.open(server.home))]


def test_a_chest_model_is_reviewed_finding_by_finding(server, open_page, screenshot, tmp_path):
    random = np.random.default_rng(0)
    truth = pd.DataFrame(random.random((300, 5)) < 0.15, columns=FINDINGS).astype(int)
    scores = (truth * 0.35 + random.beta(2, 4, truth.shape) * 0.65).round(3)
    truth.assign(**{"No Finding": 1 - truth.max(axis=1)}).to_csv(
        tmp_path / "truth.csv", index_label="id"
    )
    scores.to_csv(tmp_path / "densenet.csv", index_label="id")
    page = open_page(f"{server.url}/data?view=predictions", dark=True, height=1300)
    type_path(page, "Predictions file", tmp_path / "densenet.csv")
    type_path(page, "Truth table", tmp_path / "truth.csv")
    expect(page.get_by_text("300 of 300 rows of scores matched on 'id'")).to_be_visible()
    expect(page.get_by_text("unchecked by a clinician")).to_be_visible()
    screenshot(page, "imports_findings")
    import_and_review(page)
    assert newest(server).tree.group_counts == (2, 4, 6)

    expect(page.get_by_text(f"of the {truth.sum(axis=None)} true findings")).to_be_visible()
